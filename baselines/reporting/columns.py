"""Tables and their columns. A column of numbers is one quantity over one window of the rounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from mce_envs.baselines.experiments.folder import Record
from mce_envs.baselines.experiments.settings import gaps_among
from mce_envs.core.info import METRICS

LATE, WHOLE, LAST = "last fifth", "whole run", "last round"
NOTHING = "-"
WELFARES = ("mean_welfare", "welfare")
SCORE_FORMAT = "z.3f"


class Column(NamedTuple):
    """What a table's column holds.

    Attributes:
        name: The quantity.
        key: Its name in the data frames.
        window: The rounds that it covers, or a task's split.
        format: How its numbers are shown. A column of text has none.
    """

    name: str
    key: str
    window: str = ""
    format: str = ""

    @property
    def sign(self) -> int:
        """1 if more is better, and -1 if less is."""
        return 1 if self.name in ("score", *WELFARES, "revenue", "potential") else -1

    @property
    def is_gap(self) -> bool:
        return bool(gaps_among([self.name]))

    def __str__(self) -> str:
        return f"{self.name} ({self.window})" if self.window else self.name

    def text(self, value: float | None) -> str:
        """Show a value with as many digits as this column needs.

        >>> SCORE.text(0.98765), column_of("ne_gap", LATE).text(0.00012345), WELFARE.text(-16.92345)
        ('0.988', '0.000123', '-16.923')
        """
        if value is None or not math.isfinite(value):
            return "not counted" if self == STEPS else NOTHING
        return format(value, self.format if abs(value) < 999 or "," in self.format else "z.7g")

    def as_shown(self, value: float) -> float:
        """Return the value that a reader of `text` sees."""
        return float(self.text(value).replace(",", "")) if math.isfinite(value) else value


def column_of(name: str, window: str) -> Column:
    """Return the column of the score or a metric on games."""
    prefix = "whole_" if window == WHOLE else "last_" if (name, window) == ("score", LAST) else ""
    digits = SCORE_FORMAT if name == "score" else "z.3g" if gaps_among([name]) else "z.5g"
    return Column(name, prefix + name, window, digits)


def columns_of(name: str) -> list[Column]:
    """Return the columns of the score or a metric. One that keeps no history has only one."""
    has_history = name == "score" or (name in METRICS and METRICS[name].needs)
    return [column_of(name, window) for window in ((LATE, WHOLE) if has_history else (LAST,))]


def split_score(split: str) -> Column:
    """Return the column of the score on a task's split."""
    return Column("score", split, split, SCORE_FORMAT)


def text_columns(*names: str) -> list[Column]:
    return [Column(name, name) for name in names]


def with_ends(key: str) -> list[str]:
    """Return the names, in a data frame, of a value and of the two ends of its interval."""
    return [key, f"{key}_low", f"{key}_high"]


LEARNER, SEES = text_columns("learner", "sees")
RANK = Column("rank", "rank", format=",.0f")
SCORE, WELFARE = column_of("score", LATE), column_of("mean_welfare", LATE)
STEPS = Column("steps", "steps", "trained", ",.0f")
ROUNDS = Column("rounds", "rounds_to_target", "to target", ",.0f")
SECONDS = Column("seconds", "seconds", "per run", "z.3g")


@dataclass(frozen=True)
class Table:
    """Rows that map the columns' keys to values. Nothing is escaped yet.

    Attributes:
        note: What a reader must know. `details` is the rest, which a terminal leaves out.
        main: The column that matters most.
        n_labels: How many columns, from the left, name a row.
    """

    title: str
    columns: list[Column]
    rows: list[Record]
    note: str = ""
    main: Column | None = None
    n_labels: int = 1
    details: str = ""

    @property
    def caption(self) -> str:
        return f"{self.note} {self.details}".strip()

    def cell(self, row: Record, column: Column) -> tuple[str, str]:
        """Return a value as text, and its interval or another aside."""
        if not column.format:
            return row[column.key], ""
        value, low, high = (row.get(key, math.nan) for key in with_ends(column.key))
        aside = f"[{column.text(low)}, {column.text(high)}]" if math.isfinite(low) else ""
        if column == ROUNDS and row["reached_target"] < 1:
            aside = f"{aside} {row['reached_target']:.0%} reach it".strip()
        return column.text(value), aside

    def texts(self, column: Column, in_full: bool = False) -> list[str]:
        """Return a column's cells. The main one has intervals, and `in_full` so has every score."""
        cells = [self.cell(row, column) for row in self.rows]
        has_aside = column == self.main or (in_full and column.format == SCORE_FORMAT)
        return [" ".join(cell).strip() if has_aside else cell[0] for cell in cells]

    def text_rows(self, in_full: bool = False) -> list[tuple[str, ...]]:
        return list(zip(*(self.texts(column, in_full) for column in self.columns), strict=True))

    def without(self, column: Column) -> "Table":
        return replace(self, columns=[other for other in self.columns if other != column])

    def parts(self, room: int, width: Callable[[Column], int] = lambda column: 1) -> list["Table"]:
        """Split the columns into tables that each fit `room`.

        Every part names its rows, which takes none of the room.
        """
        parts: list[list[Column]] = [[]]
        for column in self.columns[self.n_labels :]:
            if parts[-1] and sum(map(width, [*parts[-1], column])) > room:
                parts.append([])
            parts[-1].append(column)
        return [replace(self, columns=self.columns[: self.n_labels] + part) for part in parts]
