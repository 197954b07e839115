"""Turn a table's rows into one-way links for cars, and its columns into their costs."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from mce_envs.networks.aliases import Bools, Floats
from mce_envs.networks.io import formats
from mce_envs.networks.io.cells import Cells, RawTable, text_of, with_comma, with_point
from mce_envs.networks.io.formats import LINKS, Conventions, NetworkOptions, conventions_of
from mce_envs.networks.io.tables import CsvFile, Sheet, read_sheet
from mce_envs.networks.link_costs import MAX_COST, LinkCosts


class TollsAsCostsWarning(UserWarning):
    """`toll_weight` has made a table's tolls part of the links' costs, and so of the welfare."""


# What each cell of these columns means: whether the link runs (forwards, backwards).
_ONE_WAY, _TWO_WAY = (True, False), (True, True)
_DIRECTIONS: dict[str, dict[str, tuple[bool, bool]]] = {
    "direction": {"1": _ONE_WAY, "0": _TWO_WAY, "-1": (False, True)},
    "directed": {
        word: (True, not one_way) for word, one_way in (formats.BOOLEANS | {"": True}).items()
    },
}
_COMPASS = re.compile(r"([nsew]{1,2}|(north|south|east|west)+)(b|bound)?|")
_GIVE_UNITS = (
    "pass length_unit= (m, km, ft or mi) and speed_unit= (km/h or mph), or give them in brackets "
    "in the headings"
)
# With a median length up to this, somebody may have converted osm2gmns's metres.
_SHORTEST_METRES = 5
_MPH = re.compile(r"(?i)(m\.?p\.?h\.?|mi(les?)?\s*(/|per)\s*h(r|our)?)$")


def read_links(
    sheet: Sheet, options: NetworkOptions, beside: Mapping[str, Path], two_way: bool = False
) -> tuple[RawTable, Conventions]:
    """Return a row per one-way link that cars may use, and the conventions of the table's format.

    A two-way row gives two links, forwards first. `beside` holds the tables of the links' folder,
    by their names without a suffix.
    """
    ab = sheet.table(LINKS, options.ignore_columns)
    ba = sheet.table(replace(LINKS, required=()), options.ignore_columns, "ba")
    for end, other in (("init_node", "term_node"), ("term_node", "init_node")):
        ba.columns[end], ba.headings[end] = ab.columns[other], ab.headings[other]
    if _ends_with_totals(sheet.columns[0], ab):
        raise ValueError(f"{ab.where(len(ab) - 1)}: a row of totals is no link; remove it")
    uses = Uses(ab, beside, options.car_uses)
    signs = {heading.key for heading in ab.all_headings}
    config = beside.get("config")
    units = CsvFile(config).known_columns(formats.GMNS_FILES["config"]) if config else set()
    if "long_length" in units or (Path(sheet.source).stem.lower() == "link" and "node" in beside):
        signs.add("gmns folder")
    if uses.are_letters("allowed_uses"):
        signs.add("mode letters")
    conventions = conventions_of(signs)
    if "GMNS" in conventions.formats and units:
        if not (rows := _read_gmns_file(ab, beside, "config")):
            raise ValueError(f"{config}: no row of units below the header")
        conventions = conventions._replace(config_units=rows[0])
    is_open = uses.open_to_cars("allowed_uses") & uses.open_to_cars("modes")
    ab.refuse_problems()
    runs = _directions(ab, ba, two_way) & is_open[:, None]
    if conventions.lists_both_directions:
        rows_with_id = Counter(ids := ab.texts("link_id"))
        runs[[bool(link_id) and rows_with_id[link_id] > 1 for link_id in ids], 1] = False
    if not (links := np.argwhere(runs).tolist()):
        advice = "; if a use there means cars, list it in car_uses=" if len(ab) else ""
        raise ValueError(f"{sheet.source}: no links below the header that cars may use{advice}")
    if not is_open.all():
        ab.remarks.append(f"Dropped: {(~is_open).sum():,} row(s) of links closed to cars.")

    def merged(forwards: Cells, backwards: Cells) -> Cells:
        return [(forwards, backwards)[side][row] for row, side in links]

    table = replace(
        ab,
        columns={name: merged(ab.cells(name), ba.cells(name)) for name in ab.columns | ba.columns},
        row_names=merged(ab.row_names, [f"{name}, backwards" for name in ab.row_names]),
        headings=ba.headings | ab.headings,
        backward_rows={link for link, (_, side) in enumerate(links) if side},
        backward_headings=ba.headings,
    )
    return table, conventions


def _ends_with_totals(first_column: Cells, links: RawTable) -> bool:
    """Tell a last row of totals from a link at a node called "Sum", which meets other links."""
    if len(links) < 2:
        return False
    ends = [list(map(text_of, links.columns[end])) for end in ("init_node", "term_node")]
    word, last = text_of(first_column[-1]), {nodes.pop() for nodes in ends}
    is_link = word in last and any(last.intersection(nodes) for nodes in ends)
    return not is_link and bool(re.fullmatch("(?i)(grand )?(total|sum)s?:?", word))


def _read_gmns_file(
    links: RawTable, beside: Mapping[str, Path], name: str
) -> list[tuple[str, ...]]:
    """Return the rows of one of the `GMNS_FILES`, if it is there, and tell the links' summary."""
    if name not in beside:
        return []
    table = read_sheet(beside[name], schema := formats.GMNS_FILES[name], name).table(schema)
    rows = list(zip(*map(table.texts, schema.aliases), strict=True))
    links.remarks += table.summary()
    return rows


def _directions(ab: RawTable, ba: RawTable, two_way: bool) -> Bools:
    """Tell whether each row runs forwards and backwards, (rows, 2)."""
    for column, meanings in _DIRECTIONS.items():
        if all(_COMPASS.fullmatch(text_of(cell).casefold()) for cell in ab.cells(column)):
            continue  # also if all are empty
        runs = np.array(ab.choices(column, meanings))
        ab.expect(column, two_way & (runs.sum(axis=1) < 2), "a two-way link in an undirected graph")
        ab.refuse_problems()
        return runs
    if any(heading.side and ba.filled(name).any() for name, heading in ba.headings.items()):
        raise ValueError(f"{ab.source}: missing column direction, which values per direction need")
    return np.tile(_TWO_WAY if two_way else _ONE_WAY, (len(ab), 1))


class Uses:
    """Tells whether a cell of `allowed_uses` or `modes` admits cars.

    A word means what the user says, or else use_group.csv, or else common use. Any other word
    that use_definition.csv lists is no car.

    AequilibraE writes a letter per mode. Its own letters are c, w, b and t; capitals and the
    letters that use_definition.csv defines count too. Only under AequilibraE's own headings does
    any other, since "camion" might be six modes or a word.
    """

    def __init__(self, links: RawTable, beside: Mapping[str, Path], cars: Collection[str] | None):
        self._links, self._cars = links, None if cars is None else set(map(_key, cars))
        groups = _read_gmns_file(links, beside, "use_group")
        definitions = _read_gmns_file(links, beside, "use_definition")
        self._groups = {_key(group): uses for group, uses in groups}
        self._letters = {_key(use): letter for use, letter in definitions}
        self._letter = f"[cwbtA-Z{re.escape(''.join(self._letters.values()))}]"

    def are_letters(self, column: str) -> bool:
        """Tell whether a column holds AequilibraE's letters, one per mode, of which c is cars."""
        cells = set(self._links.texts(column))
        sign = f"{self._letter}*c{self._letter}*"
        has_words = any(len(cell) > 2 and self._meaning(cell) is not None for cell in cells)
        return not has_words and any(re.fullmatch(sign, cell) for cell in cells)

    def open_to_cars(self, column: str) -> Bools:
        """Tell which links a column opens to cars, and refuse the cells that nobody defines."""
        cells, in_letters = self._links.texts(column), self.are_letters(column)
        admits = {cell: self._admits(cell, in_letters) for cell in set(cells)}
        expected = (
            "a use that is common or defined in use_definition.csv or use_group.csv; "
            "list the words that mean cars in car_uses=, which may be []"
        )
        is_unknown = np.array([admits[cell] is None for cell in cells], dtype=bool)
        self._links.expect(column, is_unknown & (self._cars is None), expected)
        return np.array([bool(admits[cell]) for cell in cells], dtype=bool)

    def _admits(self, text: str, in_letters: bool, within: tuple[str, ...] = ()) -> bool | None:
        """Tell whether any of a cell's uses is cars; None if that depends on an unknown word."""
        meanings, is_aequilibrae = [], self._links.heading("init_node").key == "anode"
        letters = "[a-zA-Z]+" if is_aequilibrae else f"{self._letter}+|[a-z]"
        for use in re.findall(r"[^,;|/]*\w[^,;|/]*", text):
            meaning = self._meaning(use := use.strip(), within)
            is_letters = re.fullmatch(letters if in_letters else "[cwbt]+", use)
            if is_letters and len(set(use)) == len(use) and (in_letters or meaning is None):
                meaning = "c" in use or use in (self._cars or ())
            elif meaning is None and len(words := use.split()) > 1:
                # An unknown word may turn the others round, as in "no auto".
                each = [self._admits(word, in_letters, within) for word in words]
                meaning = None if None in each else any(each)
            meanings.append(meaning)
        # An empty cell sets no limit.
        return True if any(meanings) or not text else None if None in meanings else False

    def _meaning(self, use: str, within: tuple[str, ...] = ()) -> bool | None:
        """Tell whether one word means cars. `within` holds the groups that led to it."""
        if (key := _key(use)) in (self._cars or ()):
            return True
        if key in self._groups and key not in within:
            return self._admits(self._groups[key] or "none", False, (*within, key))
        if formats.CAR_USES.fullmatch(key):
            return True
        return False if formats.OTHER_USES.fullmatch(key) or key in self._letters else None


def _key(use: str) -> str:
    return re.sub(r"[\W_]", "", use.casefold())


def read_costs(links: RawTable, options: NetworkOptions, conventions: Conventions) -> LinkCosts:
    """Return the cost of each link, and record in `links` the cells that are wrong."""
    stated = options.capacity_per_lane
    capacity = _capacities(links, conventions.capacity_per_lane if stated is None else stated)
    time = _times(links, options, conventions)
    b = _shape(links, "b", "vdf_alpha", options.b)
    power = _shape(links, "power", "vdf_beta", options.power)
    with np.errstate(over="ignore", invalid="ignore"):  # `check_cost_range` refuses what overflows
        fixed = time.copy()
        if options.toll_weight:
            if "vdf_toll" not in links.columns:
                _require(links, "toll", ", which is given a weight")
            fixed += options.toll_weight * _first_filled(links, "vdf_toll", "toll")[0]
        if options.distance_weight:
            _require(links, "length", ", which is given a weight")
            fixed += options.distance_weight * _checked(links, "length")
        delay = time * b
        capacity *= options.hours or 1
    return LinkCosts(fixed, delay, capacity, np.where(delay > 0, power, 0.0))


def read_transfers(links: RawTable, demand: RawTable, weight: float | None) -> Floats | None:
    """Return the tolls that are charged as transfers, which takes values of time and no weight.

    Otherwise warn of what becomes of the table's tolls, unless their weight is 0. The tools that
    write `vdf_toll` always charge it, so that is refused without either.
    """
    if weight is None and demand.filled("value_of_time").any():
        return _first_filled(links, "vdf_toll", "toll")[0]
    cells = {name: links.columns.get(name, ()) for name in ("vdf_toll", "toll")}
    tolled = [n for n in cells if any(with_point(c) > 0 or with_comma(c) > 0 for c in cells[n])]
    if tolled and weight is None:
        advice = "give the demand a value_of_time, or pass toll_weight=, which may be 0"
        cause = f"the toll has no effect (column {links.heading(tolled[0]).text})"
        if "vdf_toll" in tolled:
            raise ValueError(f"{links.source}: {cause}; {advice}")
        warnings.warn(f"{links.source}: {cause}; {advice}", stacklevel=4)
    elif tolled and weight:
        warnings.warn(
            f"{links.source}: toll_weight makes the tolls part of the links' costs, so they count "
            "as lost welfare; to charge them as transfers, leave it out, and give the demand a "
            "value_of_time or call with_tolls(amounts, values_of_time)",
            TollsAsCostsWarning,
            stacklevel=4,
        )
    return None


def _capacities(links: RawTable, per_lane: bool | None) -> Floats:
    """Return each link's whole capacity. `per_lane` is what the column `capacity` holds."""
    columns = [name for name in ("vdf_cap", "capacity", "lane_capacity") if name in links.columns]
    capacity, rest = _first_filled(links, *columns)
    links.expect(columns[-1], rest, "a positive number")
    is_plain = links.filled("capacity") & ~links.filled("vdf_cap")
    of_a_lane = ~(rest | is_plain | links.filled("vdf_cap"))
    if per_lane is not False and "lanes" in links.columns:
        of_a_lane |= is_plain
    if not of_a_lane.any():
        links.remarks.append("Capacities are those of whole links.")
        return capacity
    _require(links, "lanes", ", which a capacity per lane needs")
    lanes = _first_filled(links, "lanes", rows=of_a_lane)[0]
    if per_lane is None and (lanes[is_plain] > 1).any():
        raise ValueError(
            f"{links.source}: {links.heading('capacity').text} is of one lane in GMNS and osm2gmns "
            "0.7, and of the whole link in osm2gmns 1.x; pass capacity_per_lane=True or False"
        )
    links.remarks.append("Capacities are per lane, and were multiplied by the lanes.")
    return capacity * np.where(lanes > 0, lanes, 1)


def _times(links: RawTable, options: NetworkOptions, conventions: Conventions) -> Floats:
    """Return the free-flow times: in their own unit if they all share one, and else in minutes."""
    columns = [name for name in ("vdf_fftt", "free_flow_time") if name in links.columns]
    time, rest = _first_filled(links, *columns)
    units = np.full(len(links), "", dtype=object)
    for column in reversed(columns):
        for row in np.flatnonzero(links.filled(column)).tolist():
            units[row] = links.heading(column, row).note
    if "free_speed" in links.columns and rest.any():
        _require(links, "length", ", which a speed needs in place of free_flow_time")
        with np.errstate(all="ignore"):
            time[rest] = _minutes_at_speed(links, rest, options, conventions)
        units[rest] = "minutes"
    elif columns:
        links.expect(columns[-1], rest, "a finite number")
    if len(found := set(units)) > 1:
        for unit in found - {""}:
            time[units == unit] *= _size(links, "free_flow_time", unit, formats.MINUTES)
        found = {"minutes"}
    links.remarks.append(f"Times are in {found.pop() or 'the unit of the input'}.")
    return time


def _checked(links: RawTable, column: str, rows: Bools | bool = True) -> Floats:
    values = links.numbers(column, rows)
    if column in ("capacity", "lane_capacity", "vdf_cap", "lanes", "free_speed"):
        links.expect(column, rows & (values < 1 / MAX_COST), "a positive number")
    else:
        links.expect(column, rows & (values < 0), "a number that is not negative")
    return values


def _first_filled(
    links: RawTable, *columns: str, rows: Bools | bool = True
) -> tuple[Floats, Bools]:
    """Return each row's number in the first column that has one, or 0, and which have none."""
    values, rest = np.zeros(len(links)), np.ones(len(links), dtype=bool) & rows
    for column in columns:
        if (taken := rest & links.filled(column)).any():
            values[taken] = _checked(links, column, taken)[taken]
            rest &= ~taken
    return values, rest


def _require(links: RawTable, column: str, reason: str) -> None:
    if column not in links.columns:
        raise ValueError(f"{links.source}: missing column {column}{reason}")


def _shape(links: RawTable, column: str, vdf_column: str, given: float | None) -> Floats:
    """Return `b` or `power`, with the argument of that name where the table has none."""
    values, rest = _first_filled(links, vdf_column, column)
    if given is not None:
        if not rest.any():
            name = links.heading(vdf_column if vdf_column in links.columns else column).text
            raise ValueError(f"{links.source} has a column {name}, so do not pass {column}=")
        values[rest] = given
    elif vdf_column in links.columns:
        links.expect(vdf_column, rest, f"a number, or the option {column}=")
    else:
        advice = (
            f"add it, or pass {column}= for all links (the usual values are b=0.15 and power=4)"
        )
        _require(links, column, f"; {advice}")
        links.expect(column, rest, "a finite number")
    return values


def _minutes_at_speed(
    links: RawTable, rows: Bools, options: NetworkOptions, conventions: Conventions
) -> Floats:
    """Return the minutes that the lengths of some rows take at their speeds.

    A unit is the user's, or else the heading's, config.csv's or the format's. Without any, length
    and speed are taken to match. Only the user's word or a heading excuses an unlikely result.
    """
    length, speed = (_checked(links, column, rows)[rows] for column in ("length", "free_speed"))
    length_name, speed_name = (links.heading(column).text for column in ("length", "free_speed"))
    stated = (
        options.length_unit or links.heading("length").note,
        options.speed_unit or links.heading("free_speed").note,
    )
    is_given = stated[0] or conventions.config_units[0]
    if conventions.units[0] and not is_given and np.median(length) <= _SHORTEST_METRES:
        raise ValueError(
            f"{links.source}: osm2gmns writes metres, but the median of {length_name} is only "
            f"{np.median(length):g}; was it converted? To say what holds, {_GIVE_UNITS}"
        )
    sources = zip(stated, conventions.config_units, conventions.units, strict=True)
    length_unit, speed_unit = (str(next(filter(None, units), "")) for units in sources)
    raw = np.array(links.texts("free_speed_raw"), dtype=object)[rows]
    # Some versions of osm2gmns copy the number of "30 mph" without converting it.
    in_mph = speed == [with_point(_MPH.sub("", t)) if _MPH.search(t) else 0 for t in raw]
    if in_mph.any() and not all(raw) and not (stated[1] or conventions.config_units[1]):
        raise ValueError(
            f"{links.source}: {links.heading('free_speed_raw').text} shows that some values of "
            f"{speed_name} are in mph; pass speed_unit= (km/h or mph) for the links that have none"
        )
    minutes = 60 * length / speed
    units = f"{length_name} and {speed_name} in matching units"
    if length_unit or speed_unit or in_mph.any():
        # Beside such rows, a raw speed with another number, or without a unit, shows km/h.
        by_row = np.select([in_mph, in_mph.any() & (raw != "")], ["mph", "km/h"], speed_unit)
        found, index = np.unique(by_row, return_inverse=True)
        per_hour = np.array([_metres_per_hour(links, unit) for unit in found.tolist()])[index]
        minutes *= _size(links, "length", length_unit, formats.METRES) / per_hour
        units = f"{length_name} in {length_unit} and {speed_name} in {speed_unit or 'mph'}"
        units += f" ({in_mph.sum():,} in mph, as their raw speeds show)" if in_mph.any() else ""
    if not stated[0] and 60 < (typical := np.median(minutes)) < math.inf:
        raise ValueError(
            f"{links.source}: with {units}, the median link would take {typical / 60:.3g} hours; "
            f"are the lengths in metres or feet? To say what holds, {_GIVE_UNITS}"
        )
    links.remarks.append(f"Units: {units}.")
    return minutes


def _metres_per_hour(links: RawTable, unit: str) -> float:
    """Return the size of a speed's unit, such as "mph", "m/s" or "miles per hour"."""
    unit = formats.SPEEDS.get(unit.casefold().replace(".", "").strip(), unit)
    length, time, *_ = [*re.split(r"/|[\s_]per[\s_]", unit.casefold(), maxsplit=1), "h"]
    metres = _size(links, "free_speed", length, formats.METRES)
    return 60 * metres / _size(links, "free_speed", time, formats.MINUTES)


def _size(links: RawTable, column: str, unit: str, sizes: Mapping[str, float]) -> float:
    for pattern, size in sizes.items():
        if re.fullmatch(pattern, unit.casefold().strip(" .")):
            return size
    advice = "write s, min or h in its heading" if column == "free_flow_time" else _GIVE_UNITS
    raise ValueError(
        f"{links.source}: the times need converting, but the unit of "
        f"{links.heading(column).text} is {repr(unit) if unit else 'missing'}; {advice}"
    )
