"""The sweeps of a comparison as curves: what is ranked, against the value of an option."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mce_envs import specs
from mce_envs.baselines.experiments.folder import Record
from mce_envs.baselines.reporting.columns import Column
from mce_envs.baselines.reporting.results import Results


class Sweep(NamedTuple):
    """One panel. Each line holds rows of a table of learners, indexed by the option's value."""

    title: str
    option: str
    column: Column
    lines: dict[str, pd.DataFrame]


def sweep_curves(results: Results) -> list[Sweep]:
    """Return a panel for each swept option of the learners, and one for each sweep of a game."""
    panels: dict[tuple[str, str, Column], dict[str, pd.DataFrame]] = {}

    def add(
        panel: tuple[str, str, Column], line: str, rows: pd.DataFrame, values: pd.Series
    ) -> None:
        rows = rows.set_index(values)[(values.notna() & np.isfinite(rows[panel[2].key])).to_numpy()]
        if len(rows):
            panels.setdefault(panel, {})[line] = rows.sort_index()

    game = results.played_games[0] if len(results.games) == 1 and results.runs else None
    table, title = (results.summary, game) if game else (results.ranking, f"across {results.kind}s")
    for (base, option), values in _swept(results.learners).items() if len(table) else ():
        add((title, option, results.ranked_column(game)), base, table, table["learner"].map(values))
    for (base, option), values in _swept(results.games).items():
        for learner, rows in results.summary.groupby("learner", sort=False):
            add((base, option, results.rank_by), learner, rows, rows["game"].map(values))
    return [
        Sweep(*key, lines) for key, lines in panels.items() if max(map(len, lines.values())) > 1
    ]


def _swept(entries: dict[str, Record]) -> dict[tuple[str, str], dict[str, float]]:
    """Find the spec strings that differ in one number. A game's `seed` does not count.

    >>> _swept({"few": {"source": "pigou:n_players=2"}, "many": {"source": "pigou:n_players=20"}})
    {('pigou', 'n_players'): {'few': 2, 'many': 20}}
    """
    found: dict[tuple[str, str], dict[str, float]] = {}
    for name, entry in entries.items():
        try:
            head, options = specs.parse(entry["source"])
        except ValueError:  # A mixed population may give one option to several groups.
            continue
        for option, value in options.items():
            if option != "seed" and type(value) in (int, float):
                rest = ",".join(f"{k}={v}" for k, v in sorted(options.items()) if k != option)
                found.setdefault((f"{head}:{rest}" if rest else head, option), {})[name] = value
    return {key: values for key, values in found.items() if len(set(values.values())) > 1}
