"""The CPU time in which `learned` reaches the score on `settle` at which SB3's PPO ends.

python benchmarks/training_speed.py

For each of five seeds, `learned` is trained afresh for ever more updates, until it gets there.
Imports, building the levels and scoring are not timed.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from mce_envs import tasks
from mce_envs.baselines.trainers import learned

TASK, SEEDS, UPDATES = "settle", range(5), (25, 50, 100, 200, 400, 800, 1600)


def seconds_per_update(folder: Path) -> float:
    """Return the time of an update that is already compiled."""
    marks = []
    settings = learned.RuleSettings(updates=200)
    learned.train(
        TASK,
        folder / "timed.safetensors",
        settings,
        progress=lambda done, _: marks.append((done, time.process_time())),
    )
    (first, start), (last, end) = marks[-3], marks[-1]
    return (end - start) / (last - first)


def race(seed: int, folder: Path) -> tuple[float, float, int]:
    """Return the seconds of PPO, and the seconds and updates of `learned`."""
    start = time.process_time()
    policy = tasks.train(TASK, "ppo", seed).policy
    theirs = time.process_time() - start
    goal = tasks.evaluate(TASK, policy, seed=seed).score
    for updates in UPDATES:
        start = time.process_time()
        rule = learned.train(
            TASK, folder / f"{seed}-{updates}", learned.RuleSettings(seed=seed, updates=updates)
        )
        ours = time.process_time() - start
        if (score := tasks.evaluate(TASK, rule, seed=seed).score) >= goal:
            print(f"seed {seed}: PPO {goal:.3f} in {theirs:.1f} s;", end=" ")
            print(f"learned {score:.3f} in {ours:.1f} s, with {updates} updates", flush=True)
            return theirs, ours, updates
    raise RuntimeError(f"with seed {seed}, learned did not reach PPO's {goal:.3f}")


if __name__ == "__main__":
    tasks.train(TASK, "ppo", budget=50_000)  # loads torch, and builds the levels
    with tempfile.TemporaryDirectory() as folder:
        per_update = seconds_per_update(Path(folder))
        theirs, ours, updates = np.array([race(seed, Path(folder)) for seed in SEEDS]).T
    print(f"As fast as PPO, median: {np.median(theirs / ours):.1f} times with JAX's compilation,")
    print(f"and {np.median(theirs / (updates * per_update)):.1f} times without it.")
