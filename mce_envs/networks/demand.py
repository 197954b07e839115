"""Check a table of trips against a network, and turn the trips into players."""

import math
import re
import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from mce_envs.checks import LARGEST_PAYOFF, MAX_PLAYERS
from mce_envs.networks.aliases import Bools, Floats, Ints
from mce_envs.networks.io import names
from mce_envs.networks.io.cells import Table
from mce_envs.networks.io.formats import NetworkOptions
from mce_envs.networks.network import Network
from mce_envs.networks.shortest_paths import ShortestPaths


@dataclass(frozen=True)
class Demand:
    """The rows that have trips, in the order of their table."""

    origins: Ints
    destinations: Ints
    trips: Floats
    values_of_time: Floats


def build_demand(table: Table, network: Network, options: NetworkOptions) -> tuple[Demand, Network]:
    """Return the demand of a table, which names the network's `zones`, or else its nodes.

    The network comes back too. Where every node is marked as a centroid, as in Sioux Falls, and
    trips have no path unless they cross one, the marks cannot mean that, so the nodes are opened.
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
    if network.is_zone.all() and not is_stated and (is_known & ~has_path).any():
        network = replace(network, is_zone=~network.is_zone)
        has_path = _has_path(network, starts, ends, is_known)
        table.remarks.append("Every node is a centroid, so routes pass through them.")

    def pair(row: int) -> str:
        return f"from {origins[row]!r} to {destinations[row]!r}"

    def why_no_path(row: int) -> str:
        cause = "links are one-way and must be open to cars"
        if not is_known[row]:
            name = origins[row] if starts[row] < 0 else destinations[row]
            place = f"a node of zone {name!r}" if network.zones else repr(name)
            hint = names.suggestion(name, list(network.zones or network.nodes))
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
    return Demand(starts[rows], ends[rows], trips[rows], values[rows]), network


def _has_path(network: Network, starts: Ints, ends: Ints, rows: Bools) -> Bools:
    has_path = rows.copy()
    search = ShortestPaths(network, starts[rows], ends[rows])
    has_path[rows] = np.isfinite(search.costs(np.ones(len(network.tails))))
    return has_path


def has_values_of_time(table: Table) -> bool:
    return bool(table.filled("value_of_time").any())


def _values_of_time(table: Table, trips: Floats) -> Floats:
    if not has_values_of_time(table):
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
        return names.find(places, network.nodes)
    return np.array([*network.zones.values(), -1])[names.find(places, list(network.zones))]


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
