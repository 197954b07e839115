"""Raw cells from any source become numbers and node names here, or an error that says where."""

import difflib
import math
import re
import unicodedata
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np

from mce_envs import checks
from mce_envs.networks.aliases import Bools, FilePath, Floats, Ints
from mce_envs.networks.io.formats import TEXT_COLUMNS, Heading

T = TypeVar("T")
Cells = Sequence[object]
Notation = Callable[[object], float]

_INTEGER = re.compile(r"(0|-?[1-9]\d{0,29})([.,]00?)?|[1-9](\.\d{1,20})?[eE]\+\d{1,2}")
_UNAMBIGUOUS = (
    "a number that is not ambiguous: the mark could separate decimals or thousands, "
    "so drop a thousands mark or add a fourth decimal"
)


def read_text(path: FilePath) -> str:
    """Read UTF-8. Other bytes become escapes, which keeps two node names apart."""
    return checks.check_path("a network's file", path).read_text(
        encoding="utf-8-sig", errors="backslashreplace"
    )


def _notation(decimal: str, thousands: str) -> Notation:
    """Return a reader of one way to write numbers, which gives NaN for anything else."""
    integer = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands}\s']\d{{3}})+"
    pattern = re.compile(
        rf"[-+]?(?:(?:{integer})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    )
    grouping = re.compile(rf"[{thousands}\s']")

    def read(cell: object) -> float:
        if not isinstance(cell, str):
            if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
                return float(cell)
            return math.nan
        if not pattern.fullmatch(cell.strip()):
            return math.nan
        return float(grouping.sub("", cell).replace(decimal, "."))

    return read


with_point = _notation(".", ",")
with_comma = _notation(",", ".")


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number in either notation."""
    return not (math.isnan(with_point(cell)) and math.isnan(with_comma(cell)))


def text_of(cell: object) -> str:
    """Return a cell as text, which is empty for a missing value."""
    return "" if cell is None else str(cell).strip()


def node_name(cell: object) -> Hashable:
    """Return a cell as a node's name, or None if it is empty.

    >>> [node_name(cell) for cell in (7, 7.0, "7", "7.0", "07", " ")]
    [7, 7, 7, 7, '07', None]
    """
    if isinstance(cell, str):
        text = unicodedata.normalize("NFC", cell.strip())
        if _INTEGER.fullmatch(text) and (value := Decimal(text.replace(",", "."))) == int(value):
            return int(value)
        return text or None
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def as_given(node: Hashable) -> Hashable:
    """Return the node of a graph or a mapping, which is a Python object already."""
    return node


def without_leading_zeros(cell: object) -> object:
    """Return "007" as "7", and any other cell as it is."""
    return re.sub(r"^\s*0+(?=\d+\s*$)", "", cell) if isinstance(cell, str) else cell


def node_number(cell: object) -> int | None:
    """Return the integer that a cell spells, with or without leading zeros, if it does."""
    name = node_name(without_leading_zeros(cell))
    return name if type(name) is int else None


@dataclass
class RawTable:
    """Named columns of raw cells. Problems are collected, so that one error lists each kind."""

    source: str
    columns: dict[str, Cells]
    row_names: Cells
    row_word: str = "line"
    headings: dict[str, Heading] = field(default_factory=dict)
    # Semicolons between cells are the mark of a locale in which 1.500 may mean 1500.
    semicolons: bool = False
    # None if 1.500 could mean either; `agree_on_notation` sets it.
    notation: Notation | None = with_point
    # Reads a cell as a node: `node_name`, `node_number` or `as_given`.
    name_of: Callable[[Any], Hashable] = node_name
    # Compares the sum of the trips with the total that the file declares, if it does.
    check_total: Callable[[float], None] | None = None
    # The rows that run against a two-way row's direction, and the headings of their cells.
    backward_rows: Container[int | None] = ()
    backward_headings: dict[str, Heading] = field(default_factory=dict)
    # For the summary: all headings of the source, the columns that were read, and what was found.
    all_headings: Sequence[Heading] = ()
    used: set[str] = field(default_factory=set)
    remarks: list[str] = field(default_factory=list)
    _problems: list[tuple[int, str]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.row_names)

    def where(self, row: int) -> str:
        """Return the source and the line of a row."""
        return f"{self.source}, {self.row_word} {self.row_names[row]}"

    def heading(self, column: str, row: int | None = None) -> Heading:
        """Return a column's heading in the source, where one row's cell has another."""
        headings = self.backward_headings if row in self.backward_rows else self.headings
        return headings.get(column) or Heading(column)

    def summary(self) -> list[str]:
        """Return lines that say which columns were used and left, followed by the remarks."""
        sides = (self.headings, self.backward_headings)
        used = {side[column] for side in sides for column in self.used & side.keys()}
        parts = []
        for verb, is_used in (("used", True), ("left", False)):
            if names := [h.text for h in self.all_headings if h.text and (h in used) == is_used]:
                parts.append(f"{verb} {', '.join(names)}")
        return [f"{PurePath(self.source).name}: {'; '.join(parts) or 'used'}", *self.remarks]

    def note(self, bad: Bools, cause: Callable[[int], str]) -> None:
        """Record the first of the `bad` rows, which `cause` describes."""
        rows = np.flatnonzero(bad)
        if rows.size:
            more = f" (and {rows.size - 1:,} more like it)" if rows.size > 1 else ""
            self._problems.append((int(rows[0]), cause(int(rows[0])) + more))

    def refuse_problems(self) -> None:
        """Raise one error for all that was noted, earliest row first."""
        if self._problems:
            problems = sorted(self._problems, key=lambda problem: problem[0])
            lines = dict.fromkeys(f"{self.where(row)}: {cause}" for row, cause in problems)
            raise ValueError("\n".join(lines))

    def expect(self, column: str, bad: Bools, expected: str) -> None:
        """Record the `bad` cells of a column."""

        def cause(row: int) -> str:
            text = text_of(self.cells(column)[row])
            name = self.heading(column, row).text
            return f"{name} is {repr(text[:40]) if text else 'empty'}, expected {expected}"

        self.note(bad, cause)

    def cells(self, column: str) -> Cells:
        """Return a column's cells, which are all empty if the table lacks it."""
        return self.columns[column] if column in self.columns else [None] * len(self)

    def filled(self, column: str) -> Bools:
        """Tell which cells of a column have a value. GMNS writes a missing one as NaN."""
        if column not in self.columns:
            return np.zeros(len(self), dtype=bool)
        return np.array([text_of(cell) not in ("", "NaN") for cell in self.cells(column)], bool)

    def texts(self, column: str) -> list[str]:
        """Return a column as text, which is empty for a missing value."""
        self.used.add(column)
        return ["" if text == "NaN" else text for text in map(text_of, self.cells(column))]

    def choices(self, column: str, meanings: Mapping[str, T]) -> list[T]:
        """Return what each cell of a column means, and refuse those that mean nothing."""
        words = [text_of(node_name(text)).casefold() for text in self.texts(column)]
        is_unknown = np.array([word not in meanings for word in words], dtype=bool)
        self.expect(column, is_unknown, f"one of {', '.join(filter(None, meanings))}")
        self.refuse_problems()
        return [meanings[word] for word in words]

    def nodes(self, column: str) -> list[Hashable]:
        """Return a column of node names."""
        self.used.add(column)
        names = list(map(self.name_of, self.columns[column]))
        expected = "a node's number" if self.name_of is node_number else "a node"
        self.expect(column, np.array([name is None for name in names]), expected)
        return names

    def numbers(self, column: str, rows: Bools | bool = True) -> Floats:
        """Return a column of numbers, and record the cells among `rows` that are none."""
        self.used.add(column)
        cells = self.cells(column)
        values = np.array([(self.notation or with_point)(cell) for cell in cells])
        if self.notation is None:
            other = np.array([with_comma(cell) for cell in cells])
            self.expect(column, rows & ((values < other) | (values > other)), _UNAMBIGUOUS)
        other_mark = rows & np.isnan(values)
        for i in np.flatnonzero(other_mark).tolist():
            other_mark[i] = isinstance(cell := cells[i], str) and is_number(cell)
        self.expect(column, other_mark, "the decimal mark of the other numbers")
        self.expect(column, rows & ~np.isfinite(values) & ~other_mark, "a finite number")
        return values


def agree_on_notation(*tables: RawTable) -> None:
    """Give each table the decimal mark that its own numbers show, or else that of the others."""
    marked = [_numbers_with_a_mark(table) for table in tables]
    shown = [_notation_of(cells) for cells in marked]
    has_commas = any("," in cell for cells in marked for cell in cells)
    in_doubt = has_commas or any(table.semicolons for table in tables)
    for table, notation in zip(tables, shown, strict=True):
        # Decimal points between commas say nothing about a file that was saved with semicolons.
        others = [
            theirs
            for other, theirs in zip(tables, shown, strict=True)
            if theirs is with_comma or (theirs and other.semicolons >= table.semicolons)
        ]
        table.notation = notation or next(iter(others), None if in_doubt else with_point)


def _numbers_with_a_mark(table: RawTable) -> list[str]:
    columns = [cells for name, cells in table.columns.items() if name not in TEXT_COLUMNS]
    texts = {cell for cells in columns for cell in cells if isinstance(cell, str)}
    return [text for text in texts if ("." in text or "," in text) and is_number(text)]


def _notation_of(cells: list[str]) -> Notation | None:
    """Return the notation that reads more of the cells, if one does."""
    lead = sum(math.isnan(with_comma(cell)) - math.isnan(with_point(cell)) for cell in cells)
    return None if lead == 0 else with_point if lead > 0 else with_comma


def spelling(name: Hashable) -> str:
    """Return what stays the same when a name is typed again: not its case, spacing or type.

    >>> spelling("Old  Bridge") == spelling("old bridge"), spelling("7") == spelling(7.0)
    (True, True)
    """
    return " ".join(str(node_name(name)).casefold().split())


def find_names(names: Iterable[Hashable], known: list[Hashable]) -> Ints:
    """Return the position of each name among the `known` ones, or -1.

    A spreadsheet drops leading zeros, so 7 stands for "007" unless another node is called 7.
    """
    exact = {name: i for i, name in enumerate(known)}
    spelt = {spelling(name): i for i, name in enumerate(known)}
    unpadded: dict[object, int] = {}
    for text, i in spelt.items():
        key = without_leading_zeros(text)
        unpadded[key] = -1 if key in unpadded else i

    def position(name: Hashable) -> int:
        text = spelling(name)
        return spelt.get(text, unpadded.get(without_leading_zeros(text), -1))

    return np.array([exact[name] if name in exact else position(name) for name in names], np.int64)


def suggestion(name: Hashable, known: list[Hashable]) -> str:
    """Return the end of a message that names the nearest of the `known` names, if one is near."""
    words = {word.casefold(): word for word in known if isinstance(word, str)}
    nearest = difflib.get_close_matches(str(name).casefold(), words, n=1)
    return f"; did you mean {words[nearest[0]]!r}?" if nearest else ""
