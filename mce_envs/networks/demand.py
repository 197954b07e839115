"""From demand to players: read the trips, check them against a network, and round them.

Demand is a list of pairs, a square matrix, an OMX or TNTP file, or a mapping.
"""

import math
import re
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from itertools import compress
from os import PathLike
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from mce_envs import checks
from mce_envs.checks import LARGEST_PAYOFF, MAX_PLAYERS
from mce_envs.networks.aliases import Bools, FilePath, Floats, Ints
from mce_envs.networks.city import City
from mce_envs.networks.io import cells, tntp
from mce_envs.networks.io.cells import Cells, RawTable, find_names, node_name
from mce_envs.networks.io.formats import DEMAND, MATRIX, NetworkOptions
from mce_envs.networks.io.tables import CsvFile, Sheet, TableLike, frame_sheet, read_sheet
from mce_envs.networks.network import Network
from mce_envs.networks.shortest_paths import ShortestPaths

DemandLike: TypeAlias = TableLike | Mapping[tuple[Any, Any], float]

_NO_TRIPS = (None, 0, "", "0", "-")
_ZONE_LOOKUP = re.compile(
    r"(?i)((zone|[tm]az|centroid|node|main)s?[ _]?)?(id|no|num|number|name|label|index|mapping)?s?"
)


def read_demand(demand: DemandLike, options: NetworkOptions) -> RawTable:
    """Return the columns `origin`, `destination` and `trips`, and any `value_of_time`."""
    if isinstance(demand, str | PathLike) and str(demand).lower().endswith(".omx"):
        demand = read_omx(demand, options.matrix, options.lookup)
    elif (options.matrix, options.lookup) != (None, None):
        raise ValueError("matrix= and lookup= choose within an OMX file, and the demand is none")
    if isinstance(demand, Mapping):
        return _read_mapping(demand)
    if isinstance(demand, str | PathLike):
        if tntp.is_tntp(demand):
            return tntp.read_trips(tntp.TntpFile.read(demand))
        file = CsvFile(demand)
        matrix = _csv_matrix(file)
        return _unstack(matrix) if matrix else _read_list(file.sheet(DEMAND), options)
    if isinstance(demand, pd.DataFrame) and demand.size and not _is_list(list(demand.columns)):
        labels = set(map(node_name, demand.columns))
        if labels == set(map(node_name, demand.index)):
            return _unstack(_frame_matrix(demand))
        if _is_matrix(list(demand.columns), demand.iloc[0, 0]):
            return _unstack(frame_sheet(demand, "demand"))
    return _read_list(read_sheet(demand, DEMAND, "demand"), options)


def read_omx(
    path: FilePath, matrix: str | None = None, lookup: str | Literal[False] | None = None
) -> pd.DataFrame:
    """Return a matrix of an OMX file as a data frame, which can be the demand of any network.

    `matrix` needs a name only if the file has several. `lookup` names the labels of the zones,
    and False numbers them from 1. By default it is the file's one lookup of zones, if it has one.
    Cells that hold the matrix's missing value `NA` become NaN. It needs the extra `omx`.
    """
    h5py = checks.require("h5py", "omx")
    try:
        with h5py.File(checks.check_path("path", path), "r") as file:
            matrices = dict(file.get("data", {}))
            if matrix is None and len(matrices) != 1:
                cause = f"expected one matrix, found {', '.join(matrices) or 'none'}"
                raise ValueError(f"{path}: {cause}; name it with matrix=")
            matrix = next(iter(matrices)) if matrix is None else str(matrix)
            data = checks.lookup("matrix", matrix, matrices)
            checks.check_size(f"{path}: the matrix", data.size, "use fewer zones")
            trips, missing = data[:], pd.to_numeric(np.ravel(data.attrs.get("NA", [])), "coerce")
            lookups = {
                name: (found if found.dtype.kind in "iuf" else found.asstr("utf-8"))[:].tolist()
                for name, found in file.get("lookup", {}).items()
            }
    except FileNotFoundError:
        raise
    except OSError as error:
        raise ValueError(f"{path}: not a readable OMX file: {error}") from None
    lookup = _lookup_of_zones(path, lookups) if lookup is None else lookup
    labels = checks.lookup("lookup", str(lookup), lookups) if lookup else range(1, len(trips) + 1)
    if trips.shape != (len(set(labels)),) * 2 or len(labels) != len(trips):
        cause = f"expected a square matrix of {len(set(labels))} different zones, got {trips.shape}"
        raise ValueError(f"{path}: {cause}")
    frame = pd.DataFrame(trips, labels, labels)
    for value in missing:
        frame = frame.mask(np.isclose(trips, value, rtol=1e-7, atol=0))
    frame.attrs["source"] = f"{path} (matrix {matrix}, zones from {lookup or 1})"
    return frame


def _lookup_of_zones(path: FilePath, lookups: Mapping[str, Cells]) -> str | Literal[False]:
    """Return the lookup that labels the zones. One that repeats a value, as districts do, can't."""
    names = [
        name
        for name, labels in lookups.items()
        if len(set(labels)) == len(labels) or _ZONE_LOOKUP.fullmatch(name)
    ]
    if all(lookups[name] == list(range(1, len(lookups[name]) + 1)) for name in names):
        return False
    if len(names) > 1 or not _ZONE_LOOKUP.fullmatch(names[0]):
        raise ValueError(
            f"{path}: expected one lookup of zones, found {', '.join(names)}; name it with "
            "lookup=, or number the zones from 1 with lookup=False"
        )
    return names[0]


def _read_list(sheet: Sheet, options: NetworkOptions) -> RawTable:
    """Return a list of pairs, unless it tells trips apart in a way that the game cannot."""
    table = sheet.table(DEMAND, options.ignore_columns)
    columns = ("pce", "departure_time", "period", "mode")
    values = [set(map(node_name, table.columns.get(name, ()))) - {None} for name in columns]
    pces, times, periods, modes = values
    matter = (pces - {1}, times, len(periods) > 1, len(modes) > 1)
    if names := [table.heading(name).text for name in compress(columns, matter)]:
        raise ValueError(
            f"{sheet.header}: cannot use {' and '.join(names)}, as every trip is one car and all "
            f"travel in one period; to read the trips so, pass ignore_columns={names}"
        )
    return table


def _read_mapping(demand: Mapping[tuple[Hashable, Hashable], float]) -> RawTable:
    pairs = list(demand)
    for pair in pairs:
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise ValueError(
                f"demand must map (origin, destination) to trips, got the key {pair!r}"
            )
    columns: dict[str, Cells] = {
        "origin": [pair[0] for pair in pairs],
        "destination": [pair[1] for pair in pairs],
        "trips": list(demand.values()),
    }
    return RawTable("demand", columns, pairs, "pair", name_of=cells.as_given)


def _is_list(headings: Cells) -> bool:
    return set(DEMAND.required) <= set(map(DEMAND.column, headings[:100]))


def _is_matrix(headings: Cells, first_label: object) -> bool:
    """Tell a matrix by its first row's label, which heads a column too.

    A number in the corner is the start of a list or a matrix that has no labels.
    """
    labels = set(map(node_name, headings[1:])) - {None}
    return node_name(first_label) in labels and not cells.is_number(str(headings[0]))


def _csv_matrix(file: CsvFile) -> Sheet | None:
    for start, separator in file.layouts():
        if len(rows := file.peek(start, separator)) < 2:
            continue
        headings, first = rows
        if _is_list(headings):
            break
        # R writes no corner cell, and spaces between cells leave no trace of an empty one.
        widths = [sum(map(bool, row)) if separator == " " else len(row) for row in rows]
        corner = widths[0] + 1 == widths[1]
        if (corner or widths[0] == widths[1]) and _is_matrix([""] * corner + headings, first[0]):
            return file.sheet_at(start, separator, corner)
    return None


def _frame_matrix(frame: pd.DataFrame) -> Sheet:
    sheet = frame_sheet(frame, frame.attrs.get("source", "demand"))
    axes = [str(axis.name) for axis in frame.axes if axis.name is not None]
    if len(axes) == 1 and frame.columns.name is not None:
        axes.insert(0, "zone")
    sheet.headings = ["/".join(axes), *sheet.headings]
    sheet.columns.insert(0, sheet.row_names)
    return sheet


def _has_origins_as_columns(matrix: Sheet) -> bool:
    """Read a matrix's corner, which names the rows and then the columns, as in from/to."""
    corner = cells.text_of(matrix.headings[0])
    if axes := re.fullmatch(r"([\w ]+)[/\\|]([\w ]+)", corner):
        rows, columns = map(DEMAND.column, axes.groups())
        is_transposed = rows == "destination" or columns == "origin"
        if is_transposed != (rows == "origin" or columns == "destination"):
            return is_transposed
        is_unclear = axes[1].strip() != axes[2].strip()  # zone/zone claims no order
    else:
        roles = "".join(str(DEMAND.column(word)) for word in re.findall(r"[^\W_]+", corner))
        is_unclear = (
            DEMAND.column(corner) == "destination" or "origin" in roles.partition("destination")[2]
        )
    if is_unclear:
        raise ValueError(
            f"{matrix.header}: the rows of a matrix are origins, but they are headed {corner!r}; "
            "write origin/destination in that cell, or destination/origin if they are not"
        )
    return False


def _unstack(matrix: Sheet) -> RawTable:
    """Return a matrix, with labels in its first column, as a list of the pairs that have trips."""
    (_, *destinations), (origins, *columns) = matrix.headings, matrix.columns
    is_transposed = _has_origins_as_columns(matrix)
    if odd := set(map(node_name, origins)) ^ set(map(node_name, destinations)):
        raise ValueError(
            f"{matrix.header}: {min(map(cells.text_of, odd))!r} labels only a row or only a "
            "column, expected a square matrix; is it cut off?"
        )
    trips = pd.DataFrame(columns, dtype=object).T
    rows, to = np.argwhere(~trips.isin(_NO_TRIPS).to_numpy()).T.tolist()
    ends = ("destination", "origin") if is_transposed else ("origin", "destination")
    pairs: dict[str, Cells] = {
        ends[0]: [origins[row] for row in rows],
        ends[1]: [destinations[column] for column in to],
        "trips": trips.to_numpy()[rows, to].tolist(),
    }
    lines = [matrix.row_names[row] for row in rows]
    headings = {"origin": MATRIX}
    table = RawTable(matrix.source, pairs, lines, matrix.row_word, headings, matrix.semicolons)
    table.remarks.append(f"The demand is a matrix, with {ends[0]}s as rows.")
    return table


def build_city(table: RawTable, network: Network, options: NetworkOptions) -> City:
    """Return a network with the players of a demand, which names its `zones`, or else its nodes.

    The network may change. Where every node is marked as a centroid, as in Sioux Falls, and most
    pairs have no path unless they cross one, the marks cannot mean that, so the nodes are opened.
    """
    origins, destinations = table.nodes("origin"), table.nodes("destination")
    trips = table.numbers("trips")
    table.expect("trips", trips < 0, "a demand that is not negative")
    table.expect("trips", np.isfinite(trips) & (trips > 1e15), "at most 1e15")
    values = _values_of_time(table, trips)
    table.refuse_problems()
    starts, ends = _nodes(origins, network), _nodes(destinations, network)
    # Pairs whose few trips will round to no player need a path too.
    is_known = (trips > 0) & (starts >= 0) & (ends >= 0)
    has_path = _has_path(network, starts, ends, is_known)
    is_stated = options.first_thru_node is not None or list(options.zones)
    if network.is_zone.all() and not is_stated:
        opened = replace(network, is_zone=~network.is_zone)
        has_open_path = _has_path(opened, starts, ends, is_known)
        if 2 * (has_open_path & ~has_path).sum() > (is_known & (starts != ends)).sum():
            network, has_path = opened, has_open_path
            table.remarks.append("Every node is a centroid, so routes pass through them.")

    def pair(row: int) -> str:
        return f"from {origins[row]!r} to {destinations[row]!r}"

    def why_no_path(row: int) -> str:
        cause = "links are one-way and must be open to cars"
        if not is_known[row]:
            name = origins[row] if starts[row] < 0 else destinations[row]
            place = f"a node of zone {name!r}" if network.zones else repr(name)
            hint = cells.suggestion(name, list(network.zones or network.nodes))
            cause = f"no link starts or ends at {place}{hint}"
        elif network.is_zone.any():
            cause += ", and no path may cross a zone (see zones= and through_centroids=)"
        return f"no path {pair(row)}: {cause}; drop_unreachable=True leaves such pairs out"

    lost, rows = (trips > 0) & ~has_path, np.flatnonzero(has_path)
    if not (options.drop_unreachable and rows.size):
        table.note(lost, why_no_path)
    elif lost.any():
        share = f"{trips[lost].sum():,.10g} of {trips.sum():,.10g} trips"
        dropped = f"{share}, of {lost.sum():,} pair(s) without a path"
        table.remarks.append(f"Dropped: {dropped}.")
        warnings.warn(f"{table.source}: dropped {dropped}", stacklevel=4)
    keys = np.column_stack([starts, ends, values])[rows]
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True, axis=0)
    earliest = np.arange(len(table))
    earliest[rows] = rows[first[inverse.ravel()]]
    table.note(
        earliest != np.arange(len(table)),
        lambda row: (
            f"the pair {pair(row)} repeats {table.row_word} {table.row_names[earliest[row]]}; "
            "add the two up, remove one, or give each its own value_of_time"
        ),
    )
    table.refuse_problems()
    if table.check_total:
        table.check_total(float(trips.sum()))
    if not rows.size:
        raise ValueError(f"{table.source}: no trips; expected a row with a demand above 0")
    vehicles_per_player = float(options.vehicles_per_player)
    players = count_players(trips[rows], vehicles_per_player, table.source)
    played, values = rows[players > 0], np.repeat(values[rows], players)
    sizes = players[players > 0]
    drivers = starts[played], ends[played], sizes, values, vehicles_per_player
    return City(network, *drivers, options.max_routes, options.k_shortest)


def _has_path(network: Network, starts: Ints, ends: Ints, rows: Bools) -> Bools:
    has_path = rows.copy()
    search = ShortestPaths(network, starts[rows], ends[rows])
    has_path[rows] = np.isfinite(search.costs(np.ones(len(network.tails))))
    return has_path


def _values_of_time(table: RawTable, trips: Floats) -> Floats:
    if not table.filled("value_of_time").any():
        return np.ones(len(table))
    if re.search(r"(/|per)\s*(h|hr|hour)\b", (heading := table.heading("value_of_time")).note):
        raise ValueError(
            f"{table.source}: {heading.text} is per hour, expected money per unit of link cost, "
            "which is usually a minute; convert it, and drop that unit from its heading"
        )
    values = table.numbers("value_of_time", trips > 0)
    in_range = (values > 1 / LARGEST_PAYOFF) & (values < LARGEST_PAYOFF)
    table.expect(
        "value_of_time", (trips > 0) & np.isfinite(values) & ~in_range, "a positive number"
    )
    return values


def _nodes(places: list[Hashable], network: Network) -> Ints:
    """Return the node at which each place's trips start and end, or -1."""
    if not network.zones:
        return find_names(places, network.nodes)
    return np.array([*network.zones.values(), -1])[find_names(places, list(network.zones))]


def count_players(trips: Floats, vehicles_per_player: float, source: str) -> Ints:
    """Return the number of players per pair, by rounding the running total of trips, halves up.

    Any stretch of pairs, such as one origin's, then keeps its total to within one player.

    >>> count_players(np.array([0.4, 0.4, 0.4, 2.0]), 1, "demand").tolist()
    [0, 1, 0, 2]
    """
    total = float(trips.sum())
    if total >= (MAX_PLAYERS + 0.5) * vehicles_per_player:
        raise ValueError(
            f"{source}: {total:,.0f} trips at vehicles_per_player={vehicles_per_player:g} pass the "
            f"limit of {MAX_PLAYERS:,} players; "
            f"vehicles_per_player={math.ceil(total / MAX_PLAYERS)} would fit"
        )
    # The small extra keeps a half that the sum's rounding error left just short.
    running = np.floor(np.cumsum(trips) / vehicles_per_player + 0.5 + 1e-7).astype(np.int64)
    if not running[-1]:
        raise ValueError(
            f"{source}: {total:g} trips make no player at "
            f"vehicles_per_player={vehicles_per_player:g}; lower it"
        )
    return np.diff(running, prepend=0)
