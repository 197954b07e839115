"""The published scores on the tasks. `python -m benchmarks.leaderboard` writes their file."""

import functools
from pathlib import Path

import pandas as pd

from mce_envs.baselines import stats
from mce_envs.baselines.reporting.columns import with_ends

LEADERBOARD = Path(__file__).with_name("leaderboard.csv")
_ROW = ["task", "learner", "budget"]
_CURVE = {"curve_steps": "steps", "curve_scores": "score"}  # each cell lists a run's points


def leaderboard(seeds: bool = False) -> pd.DataFrame:
    """Return the published scores: one row per task, entrant and budget, or per seed of those.

    `test` and `transfer` are scores, and `test_reward` and `transfer_reward` the mean rewards.
    `budget` is NaN for a rule or a reference, and `steps` are the agent-steps counted in training.
    `spec` names the entrant: of the settings `tried`, it had the best `validation` score. `compare`
    shows the `main` rows beside its own.

    Without `seeds`, scores are means over `runs` seeds, with 95% intervals from `test_low` to
    `test_high`, and `test_seed_0` is the first seed's score.
    """
    if seeds:
        return pd.read_csv(LEADERBOARD).drop(columns=["scored_on", *_CURVE])
    return _means().copy()


@functools.cache
def _means() -> pd.DataFrame:
    seeds = leaderboard(seeds=True).drop(columns="seed").groupby(_ROW, sort=False, dropna=False)
    table = seeds.first().assign(runs=seeds.size(), test_seed_0=seeds["test"].first())
    for split in ("test", "transfer"):
        table[with_ends(split)] = [stats.mean_across_seeds(x.to_numpy()) for _, x in seeds[split]]
        table[f"{split}_reward"] = seeds[f"{split}_reward"].mean()
    return table.reset_index()


def learning_curves() -> pd.DataFrame:
    """Return one row per published training and point, as `Results.learning_curves` does."""
    runs = pd.read_csv(LEADERBOARD).dropna(subset="scored_on")
    lists = {name: runs[column].str.split() for column, name in _CURVE.items()}
    points = runs[[*_ROW, "seed", "scored_on"]].assign(**lists).explode([*lists], ignore_index=True)
    return points.astype({"steps": int, "score": float})
