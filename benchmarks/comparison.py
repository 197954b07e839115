"""Time the command `mce-envs compare`; exit with 1 if a result misses its bar.

python benchmarks/comparison.py bare    # the command alone: under 30 s
python benchmarks/comparison.py quick   # the suite `quick` on two cores: under 60 s
python benchmarks/comparison.py jobs    # the suite `core`: two jobs 1.6 times as fast as one
python benchmarks/comparison.py batch   # ten seeds as one batch, against one after another
python benchmarks/comparison.py resume  # repeating a finished comparison, against its first time

All but `batch` and `resume` take wall time, so they need two idle cores.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mce_envs import games, play
from mce_envs.agents import JSFP
from mce_envs.baselines import compare

COMMAND = "from mce_envs.baselines.cli import main; raise SystemExit(main())"


def timed(folder: Path, *options: str) -> float:
    """Run the command in a new process, and return its wall time."""
    command = [sys.executable, "-c", COMMAND, "compare", "--out", str(folder), *options]
    before, start = os.times(), time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds, after = time.perf_counter() - start, os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    print(" ".join(["mce-envs compare", *options]), f": {seconds:.1f} s, CPU {cpu:.1f} s", sep="")
    return seconds


def bare(folder: Path) -> bool:
    return timed(folder) < 30


def quick(folder: Path) -> bool:
    return timed(folder, "--suite", "quick", "--jobs", "2") < 60


def jobs(folder: Path) -> bool:
    one, two = (timed(folder / count, "--suite", "core", "--jobs", count) for count in "12")
    same = len({(folder / count / "results.csv").read_bytes() for count in "12"}) == 1
    print(f"two jobs are {one / two:.2f} times as fast; results.csv is the same: {same}")
    return same and one / two >= 1.6


def batch(folder: Path) -> bool:
    gains = []
    for n_players, rounds in ((10, 500), (100, 500), (1000, 200), (10_000, 50)):
        game, clock = games.parallel_roads(n_players), [time.process_time()]
        for batches in ([list(range(10))], [[seed] for seed in range(10)]):
            for seeds in batches:
                play(game, "jsfp", rounds, seeds)
            clock.append(time.process_time())
        gains.append((clock[2] - clock[1]) / (clock[1] - clock[0]))
        print(f"{n_players:,} players on 10 roads: a batch is {gains[-1]:.1f} times as fast")
    return min(gains[:2]) > 1


class Own(JSFP):
    """Stands for a user's learner, which needs `resume`."""


def resume(folder: Path) -> bool:
    compare(games="braess", rounds=1, out=folder / "imports")
    cases = {
        "the default learners on one game": {},
        "an own learner on one game": {"learners": Own()},
        "an own learner on the suite core": {"learners": Own(), "suite": "core"},
    }
    for name, settings in cases.items():
        clock = [time.process_time()]
        for _ in range(2):
            compare(**settings, out=folder / name, resume=True)
            clock.append(time.process_time())
        share = (clock[2] - clock[1]) / (clock[1] - clock[0])
        print(f"{name}: {clock[1] - clock[0]:.1f} s of CPU, and {share:.0%} of that to resume")
    return share < 0.25


if __name__ == "__main__":
    checks = {check.__name__: check for check in (bare, quick, jobs, batch, resume)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("check", choices=checks)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not checks[parser.parse_args().check](Path(scratch)))
