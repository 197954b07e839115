"""Read the TNTP format: `<TAG> value` lines, `~` comments, then links, trips or nodes."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial

import numpy as np

from mce_envs.networks.aliases import FilePath
from mce_envs.networks.io import cells
from mce_envs.networks.io.cells import Cells, RawTable, node_number, with_comma, with_point
from mce_envs.networks.io.formats import LINKS, NODES, Heading

_STANDARD_ORDER = tuple(LINKS.aliases)[:10]
_NEEDED = _STANDARD_ORDER[:7]
_PADDING = ' \t,;"\xa0\x1a'
_TAG = re.compile(r"<([^<>]*)>(.*)")
_ORIGIN = re.compile(r"origin[\s,;:\"]*(\d+)(?![\d.])(.*)", re.IGNORECASE)
_ENTRY = re.compile(r"[\s,;]*(\d+)[\s,]*:[\s,]*([^\s;:]*?)(?=,*(?:[\s;]|$))")
# A total that misses by less is only warned about: it may have been summed before rounding.
_TOTAL_TOLERANCE = 1e-4


@dataclass
class TntpFile:
    """The tags and the other lines of a file, each with its line number."""

    path: str
    tags: dict[str, tuple[int, str]] = field(default_factory=dict)
    comments: list[tuple[int, str]] = field(default_factory=list)
    lines: list[tuple[int, str]] = field(default_factory=list)

    @classmethod
    def read(cls, path: FilePath) -> "TntpFile":
        """Sort a file's lines into tags, comments and the rest."""
        file = cls(str(path))
        for number, line in enumerate(cells.read_text(path).split("\n"), 1):
            text, _, comment = line.partition("~")
            text = text.strip(_PADDING)
            if tag := _TAG.match(text):
                name = " ".join(tag[1].replace("_", " ").upper().split())
                value = tag[2].strip(_PADDING)
                if name == "END OF METADATA":
                    file.comments.append((number, comment))
                    text = value if value[:1].isdecimal() or _ORIGIN.match(value) else ""
                elif name == "ORIGINAL HEADER":  # it describes an earlier layout
                    continue
                elif file.tags.setdefault(name, (number, value))[1] != value:
                    raise file.error(number, f"<{name}> is given twice, with different values")
                else:
                    continue
            elif comment and not text:
                file.comments.append((number, comment))
            if text.strip():
                file.lines.append((number, text))
        return file

    def error(self, line: int, cause: str) -> ValueError:
        """Return an error that names the file and the line."""
        return ValueError(f"{self.path}, line {line}: {cause}")

    def int_tag(self, name: str) -> int | None:
        """Return the value of a tag that holds an integer, if the file has it."""
        if name not in self.tags:
            return None
        line, text = self.tags[name]
        if (value := node_number(text)) is None:
            raise self.error(line, f"<{name}> is {text[:40]!r}, expected an integer")
        return value

    def rows(self, kind: str, columns: Sequence[str]) -> list[tuple[int, list[str]]]:
        """Return the rows of values. Words above the first row are a title or a header."""
        rows: list[tuple[int, list[str]]] = []
        for number, text in self.lines:
            values = re.findall(r'[^\s;"]+', text)
            if len(values) < len(columns) <= text.count(",") + 1 or ", " in text:
                values = [value.strip('"') for value in re.findall(r'"[^"]*"|[^\s,;"]+', text)]
            numbers = 0 if rows else sum(map(cells.is_number, values))
            if rows or 2 * numbers > len(values):
                rows.append((number, values))
            else:
                self.comments.append((number, text))
        if not rows:
            raise self.error(1, f"no {kind}; expected UTF-8 text with rows of {' '.join(columns)}")
        width = Counter(len(values) for _, values in rows).most_common(1)[0][0]
        if width < len(columns):
            cause = f"{width} values a row, expected {' '.join(columns)}; is a column missing?"
            raise self.error(rows[0][0], cause)
        return rows

    def table(self, rows: list[tuple[int, list[str]]], positions: dict[str, int]) -> RawTable:
        """Return the given columns of the rows, which must be equally long."""
        widths = np.array([len(values) for _, values in rows])
        usual = Counter(widths.tolist()).most_common(1)[0][0]
        # An uneven row is refused as a whole, so its cells must not be reported as well.
        even = [values if len(values) == usual else ["1"] * usual for _, values in rows]
        columns: dict[str, Cells] = {
            name: [values[i] for values in even] for name, i in positions.items() if i < usual
        }
        table = RawTable(self.path, columns, [line for line, _ in rows])
        table.note(
            widths != usual,
            lambda row: (
                f"{widths[row]} values where other rows have {usual}; "
                "a cell is empty or extra, or the file is cut off"
            ),
        )
        return table


def is_tntp(path: FilePath) -> bool:
    """Tell a TNTP file by its name; older copies of the collection end in .txt."""
    return str(path).lower().endswith((".tntp", "_net.txt", "_trips.txt", "_node.txt"))


def read_links(file: TntpFile) -> RawTable:
    """Return the links of a network file."""
    if any(_ORIGIN.match(text) for _, text in file.lines[:5]):
        raise file.error(file.lines[0][0], "this is a trips file, expected the network file")
    rows = file.rows("links", _NEEDED)
    declared = file.int_tag("NUMBER OF LINKS")
    if declared not in (None, len(rows)):
        raise file.error(
            rows[-1][0],
            f"the file ends after {len(rows)} links, but <NUMBER OF LINKS> on line "
            f"{file.tags['NUMBER OF LINKS'][0]} says {declared}; is it cut off, or was it edited?",
        )
    positions, header = _link_positions(file, *rows[0])
    table = file.table(rows, positions)
    table.all_headings = list(map(Heading.parse, header))
    table.headings = {name: table.all_headings[positions[name]] for name in table.columns}
    table.name_of = node_number
    return table


def _link_positions(
    file: TntpFile, first_line: int, first_row: list[str]
) -> tuple[dict[str, int], Sequence[str]]:
    """Return the columns' positions and headings: the standard, unless a header clearly differs."""
    standard = {name: i for i, name in enumerate(_STANDARD_ORDER)}
    for line, text in sorted(file.comments, reverse=True):
        headings = _headings(text.strip(_PADDING + "~"))
        names = [name if name in standard else None for name in map(LINKS.column, headings)]
        if line >= first_line or not {"init_node", "term_node"} <= set(names[: len(first_row)]):
            continue
        named = {name: i for i, name in enumerate(names) if name}
        if set(_NEEDED) <= set(named):
            last_needed = max(named[name] for name in _NEEDED)
            if None in names[:last_needed] and len(headings) != len(first_row):
                unknown = headings[names.index(None)]
                cause = f"cannot tell whether {unknown!r} is a column; separate the names by tabs"
                raise file.error(line, cause)
            if (width := max(named.values()) + 1) > len(first_row):
                cause = f"{len(first_row)} values under {width} column names"
                raise file.error(first_line, f"{cause}; is a column missing?")
            if len(headings) < len(first_row) and named.get("toll") != standard["toll"]:
                # A short header may lack any name. Only one that ends early leaves no doubt.
                named.pop("toll", None)
                if tuple(names) == _STANDARD_ORDER[: len(names)]:
                    return standard, [*headings, *_STANDARD_ORDER[len(names) :]]
            return named, headings
        if len(headings) == len(first_row) and any(standard[n] != i for n, i in named.items()):
            missing = ", ".join(name for name in _NEEDED if name not in named)
            raise file.error(line, f"missing column {missing}")
        break
    return standard, _STANDARD_ORDER


def _headings(header: str) -> list[str]:
    """Split a header. Between spaces, the longest run of words that names a column is one name."""
    if re.search("[\t,;]", header):
        return re.split(r"\s*[\t,;]\s*", header)
    words, headings = re.sub(r"\(.*?\)|\[.*?\]", " ", header).split(), []
    while words:
        length = next((k for k in (4, 3, 2) if LINKS.column("".join(words[:k]))), 1)
        headings.append(" ".join(words[:length]))
        del words[:length]
    return headings


def read_trips(file: TntpFile) -> RawTable:
    """Return the entries of a trips file, one row per pair."""
    entries = []
    origin = None
    for number, line in file.lines:
        text = line.replace('"', " ")
        if start := _ORIGIN.match(text):
            origin, text = start[1], start[2]
        position = 0
        while entry := _ENTRY.match(text, position):
            if origin is None:
                raise file.error(number, "trips come before the first 'Origin' line")
            entries.append((number, origin, entry[1], entry[2]))
            position = entry.end()
        # Words above the first origin are a title.
        rest = text[position:].strip(_PADDING)
        if rest and (origin is not None or re.search(r"\d\s+:\s*\d", rest)):
            raise file.error(
                number,
                f"cannot read {rest[:40]!r}, expected 'Origin N' or 'destination : trips;'. "
                "Is the file cut off?",
            )
    if not entries:
        raise file.error(
            1, "no trips; expected UTF-8 text with 'Origin N', then 'destination : trips;'"
        )
    lines, origins, destinations, trips = zip(*entries, strict=True)
    columns: dict[str, Cells] = {"origin": origins, "destination": destinations, "trips": trips}
    check_total = partial(_check_total, file)
    return RawTable(file.path, columns, lines, name_of=node_number, check_total=check_total)


def _check_total(file: TntpFile, total: float) -> None:
    """Compare the trips read with `<TOTAL OD FLOW>`, the one sign of a file cut between rows."""
    if "TOTAL OD FLOW" not in file.tags:
        return
    line, text = file.tags["TOTAL OD FLOW"]
    readings = [value for value in (with_point(text), with_comma(text)) if math.isfinite(value)]
    if not readings or len(text) > 60:
        raise file.error(line, f"<TOTAL OD FLOW> is {text[:40]!r}, expected a number")
    declared = min(readings, key=lambda value: abs(value - total))
    mark = "." if declared == with_point(text) else ","
    digits = re.sub(rf"[^\deE+\-{mark}]", "", text).replace(mark, ".")
    last_digit = min(int(Decimal(digits).as_tuple().exponent), 18) if declared else 0
    miss = abs(declared - total)
    if miss <= 0.5 * 10.0**last_digit + 1e-9 * total:
        return
    error = file.error(
        file.lines[-1][0],
        f"the file ends after {total:,.10g} trips, but <TOTAL OD FLOW> on line {line} says {text}; "
        "is it cut off, or was it edited? Correct or remove that line",
    )
    if miss > _TOTAL_TOLERANCE * total:
        raise error
    warnings.warn(str(error), stacklevel=5)


def check_weights(file: TntpFile, toll_weight: float | None, distance_weight: float | None) -> None:
    """Warn of a cost weight that the file's tags give and the caller left out."""
    for name, weight in (("toll", toll_weight), ("distance", distance_weight)):
        line, text = file.tags.get(f"{name.upper()} FACTOR", (0, "0"))
        if not weight and with_point(text) != 0:
            cause = f"the {name} factor {text[:40]} is not applied; pass it as {name}_weight"
            warnings.warn(str(file.error(line, cause)), stacklevel=3)


def read_nodes(file: TntpFile) -> RawTable:
    """Return the coordinates in a node file."""
    rows = file.rows("nodes", NODES.required)
    return file.table(rows, {name: i for i, name in enumerate(NODES.required)})
