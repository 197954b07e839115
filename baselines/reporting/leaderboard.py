"""The published scores on the tasks."""

from pathlib import Path

import pandas as pd

LEADERBOARD = Path(__file__).with_name("leaderboard.csv")


def leaderboard() -> pd.DataFrame:
    """Return the published scores: one row per task and entrant, with 95% intervals.

    `spec` names the entrant, `runs` counts its seeds, and `test_seed_0` is the first one's score.
    """
    return pd.read_csv(LEADERBOARD).assign(budget=float("nan"), steps=float("nan"))
