"""Play the leaderboard's runs of `fleet` and `tolls`, and print the fleet's travel times.

python -m benchmarks.steering runs weights   # after benchmarks/learned.py
python benchmarks/leaderboard.py table runs

All tuning is on "train". The fleet's learners are tuned as in tuning.py. Delta-tolling and
marginal-cost tolls try 40 settings on 1,000 episodes, which is the trainers' budget of steps.
"""

import argparse
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import leaderboard, tuning
from benchmarks.leaderboard import SEEDS, Entry
from mce_envs import tasks
from mce_envs.agents import LEARNERS
from mce_envs.baselines.experiments.folder import read_json, write_json

FLEET, TOLLS = "fleet-v1", "tolls-v1"
TRAINING_SEEDS = 3
RATES = (0.05, 0.1, 0.2, 0.4, 0.8)


def fixed_split(counts: tuple[int, ...] = (6, 6, 6, 6)) -> Callable[[np.ndarray], np.ndarray]:
    """Return the blind policy that always sends that many agents down each route."""
    return lambda seen: np.broadcast_to(np.repeat(range(4), counts), seen.shape[:2])


def best(task: str, specs: Iterable[str], episodes: int) -> str:
    return max(specs, key=lambda x: tasks.evaluate(task, x, "train", episodes=episodes).score)


def tuned_settings() -> dict[str, dict[str, str]]:
    """Return, for each task, the spec string of each row that is tuned."""
    fleet = {}
    for name in tuning.SPACES:
        try:
            fleet[f"{name} tuned"] = tuning.tune(FLEET, name)
        except tasks.FeedbackError:
            continue
    counts = (x for x in itertools.product(range(0, 25, 4), repeat=4) if sum(x) == 24)
    splits = (f"benchmarks.steering:fixed_split:counts={x}".replace(" ", "") for x in counts)
    fleet["best fixed split"] = best(FLEET, splits, 200)
    deltas = (f"delta:beta={x},rate={r}" for x in (0.5, 0.75, 1, 1.5, 2, 3, 4, 8) for r in RATES)
    scales = (0.25, 0.35, 0.5, 0.7, 1, 1.5, 2, 4)
    marginals = (f"marginal:scale={x},rate={r}" for x in scales for r in RATES)
    tolls = {
        "delta tuned": best(TOLLS, deltas, 1000),
        "marginal tuned": best(TOLLS, marginals, 1000),
    }
    return {FLEET: fleet, TOLLS: tolls}


def entries(seed: int, tuned: dict[str, dict[str, str]], weights: Path) -> Iterator[Entry]:
    for task, rows in tuned.items():
        yield from (Entry(task, row, spec, seed) for row, spec in rows.items())
    yield Entry(FLEET, "even split", "benchmarks.steering:fixed_split", seed)
    yield from (Entry(FLEET, name, name, seed) for name in LEARNERS)
    yield from leaderboard.learned(FLEET, seed, weights)
    yield from (Entry(TOLLS, name, name, seed) for name in ("no_tolls", "delta", "marginal"))
    if seed < TRAINING_SEEDS:
        yield from leaderboard.trainers(FLEET, seed, weights)
        yield from (Entry(TOLLS, name, name, seed) for name in ("best_constant", "ppo", "sac"))


def travel_times(folder: Path) -> pd.DataFrame:
    """Return each row's means on "test", across seeds."""
    rows = [
        (run["learner"], who, *times)
        for run in map(read_json, folder.glob(f"{FLEET}/*.json"))
        for who, times in run["splits"]["test"]["travel_times"].items()
    ]
    frame = pd.DataFrame(rows, columns=["learner", "who", "before", "after"])
    return frame.pivot_table(["before", "after"], "learner", "who").round(3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("weights", type=Path)
    given = parser.parse_args()
    if not (saved := given.folder / "steering-tuned.json").exists():
        write_json(saved, tuned_settings())
    for seed in SEEDS:
        for entry in entries(seed, read_json(saved), given.weights):
            leaderboard.play(given.folder, entry)
    print(travel_times(given.folder).to_string())
