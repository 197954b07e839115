"""What the tables of a comparison say, as text. Others lay them out."""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from mce_envs.baselines.experiments.folder import Record
from mce_envs.baselines.reporting.columns import (
    LEARNER,
    NOTHING,
    RANK,
    ROUNDS,
    SCORE,
    SECONDS,
    SEES,
    WELFARE,
    WHOLE,
    Column,
    columns_of,
)
from mce_envs.baselines.reporting.results import Results

GAME, GROUP = Column("game"), Column("group")
TEXT_COLUMNS = (GAME, LEARNER, SEES, GROUP)
REFERENCE_NAMES = {
    "random": "random play",
    "mixed": "symmetric mixed equilibrium",
    "pure": "pure equilibrium",
    "worst_pure": "worst pure equilibrium",
    "optimum": "optimum",
    "optimum_bound": "upper bound on the optimum",
}


class Cell(NamedTuple):
    """A value, and its interval or another aside."""

    text: str
    aside: str = ""


Row = dict[Column, Cell]


@dataclass(frozen=True)
class Table:
    """Rows of learners. `main` is the column that matters most. Nothing is escaped yet."""

    title: str
    note: str
    columns: list[Column]
    rows: list[Row]
    main: Column | None = None

    @property
    def labels(self) -> list[Column]:
        """The columns that name a row."""
        return [column for column in self.columns if column in (RANK, LEARNER, GROUP)]

    def plain(self, row: Row, column: Column) -> str:
        """Return a cell as one string. Only the main column keeps its aside, to stay short."""
        return " ".join(row[column]).strip() if column == self.main else row[column].text

    def plain_rows(self) -> list[list[str]]:
        return [[self.plain(row, column) for column in self.columns] for row in self.rows]

    def parts(self, room: int, width: Callable[[Column], int] = lambda column: 1) -> list["Table"]:
        """Split the columns into tables that each fit `room`.

        Every part names its rows, which takes none of the room. A metric's windows stay together.
        """
        numbers = (column for column in self.columns if column not in self.labels)
        parts: list[list[Column]] = [[]]
        for _, windows in itertools.groupby(numbers, lambda column: column.name):
            together = list(windows)
            if parts[-1] and sum(map(width, parts[-1] + together)) > room:
                parts.append([])
            parts[-1] += together
        return [replace(self, columns=self.labels + part) for part in parts]


def all_tables(results: Results) -> list[Table]:
    """Return the ranking across games, if there is one, then each game's tables."""
    tables = [ranking_table(results)]
    for game in results.reference_records:
        tables += [game_table(results, game), groups_table(results, game)]
    return [table for table in tables if table]


def ranking_table(results: Results) -> Table | None:
    """Return the ranking across games, or None where there is one game or nobody to rank."""
    if len(results.games) == 1 or results.ranking.empty:
        return None
    by = results.ranked_column()
    note = (
        f"Interquartile means over all games and seeds. {_how_measured(results, by, None)} "
        "Gaps are in each game's gap unit: the mean pure_ne_gap of random play."
    )
    title = f"Ranking across {count(len(results.ranked_games), 'game')}"
    return ranked_table(title, note, results.ranking, by, _columns(results, by, results.gaps))


def game_table(results: Results, game: str) -> Table:
    """Return the table of one game, in that game's own units."""
    record, by = results.reference_records[game], results.ranked_column(game)
    references = ", ".join(
        f"{REFERENCE_NAMES[name]} {WELFARE.text(one['value'])} ({one['status']})"
        for name, one in record["welfare"].items()
    )
    is_scored = game in results.scored_games
    how = _how_measured(results, by, record["gap_unit"], is_scored)
    note = f"Means across seeds. {how}" + f" Welfare of {references}." * bool(references)
    if anarchy := results.price_of_anarchy(game):
        note += f" Price of anarchy: {anarchy_text(anarchy.value, anarchy.status)}."
    others = [name for name in results.metrics if name != "welfare"]
    rows = results.summary[results.summary["game"] == game]
    columns = [c for c in _columns(results, by, others) if is_scored or c.name != "score"]
    return ranked_table(game, note, rows, by, columns)


def groups_table(results: Results, game: str) -> Table | None:
    """Return the payoff of each group of the mixed populations in one game, if there are any."""
    payoff, players = Column("mean_payoff", WHOLE), Column("players")
    rows = [
        {
            LEARNER: Cell(row["learner"]),
            GROUP: Cell(row["group"]),
            players: Cell(f"{row['players']:,}"),
            payoff: estimate_cell(payoff, row, payoff.name),
        }
        for row in results.groups[results.groups["game"] == game].to_dict("records")
    ]
    note = (
        "Each group's payoff per player and round, tolls included. The groups are spread evenly "
        "over the players, unless they list their seats."
    )
    title = f"Groups of the mixed populations on {game}"
    return Table(title, note, list(rows[0]), rows, payoff) if rows else None


def ranked_table(
    title: str, note: str, frame: pd.DataFrame, by: Column, numbers: Iterable[Column]
) -> Table:
    """Return the rows of a ranked data frame, in its order."""
    rows, columns = [], list(numbers)
    for row in frame.to_dict("records"):
        sight = row["sees"] + "; reads the game" * row["reads_game"]
        rank = NOTHING if pd.isna(row["rank"]) else str(row["rank"])
        labels = {RANK: Cell(rank), LEARNER: Cell(row["learner"]), SEES: Cell(sight)}
        cells = {column: estimate_cell(column, row, column.key) for column in columns}
        rows.append(labels | cells)
    return Table(title, note, [RANK, LEARNER, SEES, *columns], rows, by)


def anarchy_text(value: float, status: str) -> str:
    return f"{value:.4g} (exact)" if status == "exact" else f"at least {value:.4g} (bound)"


def count(how_many: int, noun: str) -> str:
    """Return "1 game" or "2,000 games"."""
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


def _columns(results: Results, by: Column, metrics: list[str]) -> list[Column]:
    """Return what is ranked first, then welfare and speed, then the other `metrics`."""
    welfare = columns_of(WELFARE.name) if WELFARE.name in metrics else []
    speed = [ROUNDS, SECONDS] if results.target else [SECONDS]
    others = [column for name in metrics for column in columns_of(name)]
    columns = dict.fromkeys([*columns_of(SCORE.name), *welfare, *speed, *others, by])
    return sorted(columns, key=lambda column: column.name != by.name)


def _how_measured(results: Results, by: Column, gap_unit: float | None, scored: bool = True) -> str:
    settings, target, timed = results.settings, results.target, ""
    if target:
        level = f"{target.level:g} " + ("gap units" if target.relative else "in the game's units")
        if target.relative and gap_unit is not None:
            level += f" ({target.level * gap_unit:.3g})"
        timed = (
            f" Rounds: the median from which the curve of {target.metric} stays within "
            f"{level}; {NOTHING} if fewer than half get there."
        )
        if gap_unit is None:
            timed += " They are the interquartile mean of the games' own medians."
    score = " Score: mean_welfare scaled to 0 for random play and 1 for the optimum." * scored
    seeds = len(settings["seeds"])
    return f"{count(settings['rounds'], 'round')}, {how_ranked(seeds, by)}{score}{timed}"


def how_ranked(seeds: int, by: Column) -> str:
    """Say what the intervals and ranks of a table mean."""
    if seeds == 1:
        return f"1 seed, so there are no intervals, and the order by {by} may be luck."
    return (
        f"{seeds:,} seeds, with 95% intervals. Rank: 1 plus the number of rows that are clearly "
        f"better by {by}, and never better than the rank above."
    )


def estimate_cell(column: Column, row: Record, key: str) -> Cell:
    """Return the value `key` of a row, with its interval."""
    low, high = row.get(f"{key}_low", math.nan), row.get(f"{key}_high", math.nan)
    aside = f"[{column.text(low)}, {column.text(high)}]" if math.isfinite(low) else ""
    if column == ROUNDS and row["reached_target"] < 1:
        aside = f"{aside} {row['reached_target']:.0%} reach it".strip()
    return Cell(column.text(row[key]), aside)
