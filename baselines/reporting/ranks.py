"""Ranks that claim no more than a table shows."""

import numpy as np
import pandas as pd

from mce_envs.baselines.reporting.columns import Column, with_ends


def ranked(
    table: pd.DataFrame, by: Column, eligible: pd.Series, noise: float = 0.0
) -> pd.DataFrame:
    """Return `table`, best first, with a rank for each `eligible` row that has a value.

    A rank is 1 plus the number of rows that are clearly better: their whole interval is, in the
    digits that are shown, and by more than `noise`. It is never better than the rank of the row
    above, which a wide interval would otherwise allow. Rows without a rank come last.
    """
    table = table.assign(rank=eligible & table[by.key].notna())
    table = table.sort_values(["rank", by.key], ascending=[False, by.sign < 0], ignore_index=True)
    eligible, shown = table.pop("rank"), by.sign * table[with_ends(by.key)].map(by.as_shown)
    worst, best = shown.min(axis=1).to_numpy(), shown.max(axis=1).to_numpy()
    better = np.sum(worst[eligible] > best[:, None] + noise, axis=1)
    ranks = pd.Series(1 + better).cummax().where(eligible).astype("Int64")
    table.insert(table.columns.get_loc("learner"), "rank", ranks)
    return table
