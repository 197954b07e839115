"""Read CSV files, databases, data frames and graphs as headings over raw cells."""

import csv
import io
import re
import sqlite3
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice, product
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd

from mce_envs import checks
from mce_envs.networks.aliases import FilePath
from mce_envs.networks.io import cells
from mce_envs.networks.io.cells import Cells, RawTable, is_number, node_name, text_of
from mce_envs.networks.io.formats import LINKS, NODES, Heading, Schema

if TYPE_CHECKING:
    from networkx import Graph

TableLike: TypeAlias = FilePath | pd.DataFrame
NodesLike: TypeAlias = TableLike | Mapping[Any, Sequence[float]]

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 50  # lines
_HEADER_WIDTH = 2000  # characters that are searched for names


@dataclass
class Sheet:
    """Columns of raw cells, under the headings that the user gave them."""

    source: str
    header: str  # where the headings are
    headings: Cells
    columns: list[Cells]
    row_names: Cells
    row_word: str
    semicolons: bool = False
    name_of: Callable[[Any], Hashable] = node_name  # as in `RawTable`

    def table(self, schema: Schema, ignored: Collection[str] = (), side: str = "ab") -> RawTable:
        """Return the schema's columns but the `ignored`; of values per direction, one `side`'s."""
        parsed = list(map(Heading.parse, self.headings))
        left_out = {Heading.parse(name).key for name in ignored}
        candidates: dict[str, list[int]] = {}
        for i, (text, key, own_side, _) in enumerate(parsed):
            if key not in left_out and own_side in ("", side) and (name := schema.column(text)):
                candidates.setdefault(name, []).append(i)
        missing = [
            names.partition("|")[0]
            for names in schema.required
            if candidates.keys().isdisjoint(names.split("|"))
        ]
        if missing:
            raise ValueError(
                f"{self.header}: missing column {', '.join(missing)}; expected {schema.expected}, "
                f"found {', '.join(f'{heading!r:.40}' for heading in self.headings[:20])}"
            )
        chosen = {name: self._choose(schema, name, found) for name, found in candidates.items()}
        columns = {name: self.columns[i] for name, i in chosen.items()}
        headings = {name: parsed[i] for name, i in chosen.items()}
        table = RawTable(
            self.source, columns, self.row_names, self.row_word, headings, self.semicolons
        )
        return replace(table, all_headings=parsed, name_of=self.name_of)

    def _choose(self, schema: Schema, name: str, found: list[int]) -> int:
        """Return the one column that stands for `name`. Tools export many that are empty."""
        found = [i for i in found if any(map(text_of, self.columns[i]))] or found[:1]
        best = max(schema.rank(self.headings[i]) for i in found)
        found = [i for i in found if schema.rank(self.headings[i]) == best]
        if len(found) > 1:
            both = " and ".join(repr(self.headings[i]) for i in found)
            raise ValueError(f"{self.header}: the columns {both} each mean {name}; keep one")
        return found[0]


def read_sheet(source: TableLike | Sheet, schema: Schema, argument: str) -> Sheet:
    """Read a data frame, a CSV file, or a database's table that is called as the `argument`."""
    if isinstance(source, Sheet):
        return source
    if isinstance(source, pd.DataFrame):
        if any(schema.column(name) and name not in source.columns for name in source.index.names):
            source = source.reset_index()
        return frame_sheet(source.dropna(how="all"), argument)
    if isinstance(source, str | PathLike):
        is_file = not is_database(source)
        return CsvFile(source).sheet(schema) if is_file else _database_sheet(source, argument)
    raise TypeError(
        f"{argument} must be the path of a CSV file or a data frame, got {type(source).__name__}"
    )


def is_database(source: object) -> bool:
    """Tell an SQLite file, such as AequilibraE's project_database.sqlite, by its name."""
    return isinstance(source, str | PathLike) and str(source).lower().endswith(".sqlite")


def _database_sheet(path: FilePath, name: str) -> Sheet:
    address = checks.check_path(name, path).resolve(strict=True).as_uri()
    try:
        with closing(sqlite3.connect(f"{address}?mode=ro", uri=True)) as database:
            frame = pd.read_sql(f"select * from {name}", database)
    except (sqlite3.Error, pd.errors.DatabaseError) as error:
        raise ValueError(f"{path}: expected a database of AequilibraE; {error}") from None
    return frame_sheet(frame, f"{path}, table {name}")


def frame_sheet(frame: pd.DataFrame, name: str) -> Sheet:
    """Return the cells of a data frame, with None for a missing value."""
    columns = frame.astype(object).where(frame.notna(), None).to_numpy().T.tolist()
    return Sheet(name, name, list(frame.columns), columns, frame.index.tolist(), "row")


class CsvFile:
    """The lines of a CSV file, whose header may stand below a title."""

    def __init__(self, path: FilePath) -> None:
        self.path, self.lines = path, cells.read_text(path).split("\n")
        if "\0" in self.lines[0]:
            raise ValueError(
                f"{path}, line 1: not UTF-8 text. Save a spreadsheet, or a table of a database, "
                "as CSV UTF-8"
            )

    def layouts(self) -> Iterator[tuple[int, str]]:
        """Yield each line that could be the header, with each separator that it could have."""
        for start, separator in product(range(len(self.lines[:_HEADER_WITHIN])), _SEPARATORS):
            if separator in self.lines[start] + ",":
                yield start, separator

    def peek(self, start: int, separator: str) -> list[list[str]]:
        """Return the first two rows of a layout, to compare; separators in quotes are masked."""
        lines = (line for line in islice(self.lines, start, None) if line.strip(_SEPARATORS + '"'))
        rows = (
            re.sub('"([^"]*)"', lambda quoted: quoted[1].replace(separator, "\0"), line)
            for line in islice(lines, 2)
        )
        return [row.split(separator) for row in rows]

    def header(self, schema: Schema) -> tuple[int, str] | None:
        """Return the layout with the most names of `schema`, if any line can be a header."""

        def score(layout: tuple[int, str]) -> tuple[int, int]:
            names, known = self._names(*layout), len(self.known_columns(schema, layout))
            # Without a known name, the widest line of words is shown as the header.
            is_words = not known and layout[1] != " " and not any(map(is_number, names))
            return known, is_words * sum(bool(name.strip()) for name in names)

        layout = max(self.layouts(), key=score, default=None)
        return layout if layout and any(score(layout)) else None

    def known_columns(self, schema: Schema, layout: tuple[int, str] | None = None) -> set[str]:
        """Return the columns of `schema` that a line names; by default the header."""
        names = self._names(*layout) if (layout := layout or self.header(schema)) else []
        return set(filter(None, map(schema.column, names)))

    def _names(self, start: int, separator: str) -> list[str]:
        return self.lines[start][:_HEADER_WIDTH].split(separator)

    def sheet(self, schema: Schema) -> Sheet:
        """Return the rows below the header."""
        if (layout := self.header(schema)) is None:
            raise ValueError(
                f"{self.path}, line 1: no header; expected UTF-8 text with the columns "
                f"{schema.expected}. Save a spreadsheet as CSV UTF-8"
            )
        return self.sheet_at(*layout)

    def sheet_at(self, start: int, separator: str, corner: bool = False) -> Sheet:
        """Return the rows below a line; `corner` adds a first heading that a matrix lacks."""
        (_, headings), *rows = self._rows(start, separator)
        while not headings[-1].strip():
            headings.pop()
        headings = [""] * corner + headings
        for line, row in rows:
            is_short = len(row) < len(headings)
            if is_short or any(cell.strip() for cell in row[len(headings) :]):
                raise ValueError(
                    f"{self.path}, line {line}: {len(row)} cells under {len(headings)} column "
                    f"names; {'is it cut off?' if is_short else 'is a separator inside a value?'}"
                )
        columns: list[Cells] = [[row[i] for _, row in rows] for i in range(len(headings))]
        header, lines = f"{self.path}, line {start + 1}", [line for line, _ in rows]
        return Sheet(str(self.path), header, headings, columns, lines, "line", separator == ";")

    def _rows(self, start: int, separator: str) -> list[tuple[int, list[str]]]:
        """Return the rows that are not empty, each with the line on which it starts."""
        text = "\n".join(self.lines[start:])
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows, line = [], start + 1
        limit = csv.field_size_limit(2**31 - 1)  # a link's geometry can be long
        try:
            for row in reader:
                if any(cell.strip() for cell in row):
                    # A quote that is never closed swallows every row after it.
                    if row[-1].endswith("\n") and text.count('"') % 2:
                        raise csv.Error("a quote is never closed")
                    rows.append((line, row))
                line = start + 1 + reader.line_num
        except csv.Error as error:
            raise ValueError(f"{self.path}, line {line}: {error}") from None
        finally:
            csv.field_size_limit(limit)
        return rows


def read_graphml(path: FilePath) -> "Graph":
    """Return the graph of a GraphML file."""
    import networkx  # slow to import, and only this needs it

    try:
        return networkx.read_graphml(path)
    except (ParseError, networkx.NetworkXError, ValueError, KeyError) as error:
        raise ValueError(f"{path}: not a GraphML file: {error}") from None


def read_graph(graph: "Graph") -> tuple[Sheet, Sheet, NodesLike | None]:
    """Return a graph's edges, its nodes' zones and marks, and their places if all have one."""
    if not hasattr(graph, "is_directed"):
        raise TypeError(f"graph must be a NetworkX graph, got {type(graph).__name__}")
    if not (ends := list(graph.edges())):
        raise ValueError("graph has no edges")
    # NetworkX keeps GraphML's <default> values beside the edges and nodes.
    edges = [graph.graph.get("edge_default", {}) | data for *_, data in graph.edges(data=True)]
    nodes = [graph.graph.get("node_default", {}) | data for _, data in graph.nodes(data=True)]
    places = [data.get("pos", (data.get("x"), data.get("y"))) for data in nodes]
    is_complete = all(np.shape(place) == (2,) and None not in place for place in places)
    return (
        _attribute_sheet("edge", ends, edges, LINKS, LINKS.required[:2]),
        _attribute_sheet("node", [(node,) for node in graph], nodes, NODES, NODES.required),
        dict(zip(graph, places, strict=True)) if is_complete else None,
    )


def _attribute_sheet(
    kind: str, keys: list[Any], rows: list[dict], schema: Schema, reserved: tuple[str, ...]
) -> Sheet:
    """Return edges or nodes: `keys` under the first `reserved` names, then the other attributes."""
    names = dict.fromkeys(name for row in rows for name in row)
    attributes = [name for name in names if schema.column(name) not in reserved]
    columns: list[Cells] = [*zip(*keys, strict=True)]
    headings = [*reserved[: len(columns)], *attributes]
    columns += [[row.get(name) for row in rows] for name in attributes]
    header = f"graph's {kind} attributes"
    return Sheet("graph", header, headings, columns, keys, kind, name_of=cells.as_given)
