"""Rebuild the leaderboard: tune on "validation", play "test" once, and write the data and the page.

python -m benchmarks.leaderboard runs --jobs 2

Each TOML file here is an experiment for `compare`. The same command resumes from the folder.
With --file or --task, those rows are added or replaced, and all other shipped rows stay.
"""

import argparse
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from benchmarks.leaderboard import page, plan
from mce_envs.baselines import compare
from mce_envs.baselines.reporting.leaderboard import LEADERBOARD

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("folder", type=Path)
parser.add_argument("--jobs", type=int, default=1)
parser.add_argument("--file", action="append", choices=plan.FILES, help="play only these files")
parser.add_argument("--task", action="append", help="play only these tasks")
parser.add_argument("--only", choices=["play", "publish"], help="do only one of the two steps")
given = parser.parse_args()

parts = plan.parts(given.folder, given.file or plan.FILES)
parts = [part for part in parts if part.task in (given.task or [part.task])]
is_whole = not given.file and not given.task

if given.only != "publish":
    # One process plays a whole part, so that its seeds and settings share compiled programs.
    Parallel(given.jobs, batch_size=1)(delayed(part.play)() for part in parts)
    if is_whole:
        compare(Path(__file__).with_name("core.toml"), out=given.folder / "core", jobs=given.jobs)
if given.only != "play":
    rows = plan.rows(parts, kept=None if is_whole else pd.read_csv(LEADERBOARD))
    rows.to_csv(LEADERBOARD, index=False, lineterminator="\n", float_format="%.10g")
    page.publish(given.folder / "core")
