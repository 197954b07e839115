"""A network's nodes, links and zones as arrays, built from their tables and checked once."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from itertools import compress
from os import PathLike

import numpy as np

from mce_envs.networks.aliases import Bools, Ints
from mce_envs.networks.io import cells, tntp
from mce_envs.networks.io.cells import RawTable, as_given, find_names, node_name, spelling
from mce_envs.networks.io.formats import BOOLEANS, MATRIX, NODES, Conventions
from mce_envs.networks.io.tables import NodesLike, read_sheet
from mce_envs.networks.link_costs import MAX_COST, LinkCosts

_CENTROID = re.compile(r"(zone[ _]?)?centroid", re.IGNORECASE)  # as a `node_type`


@dataclass(frozen=True)
class Network:
    """Directed links between nodes. `tails` and `heads` index `nodes`, which holds the names."""

    nodes: list[Hashable]
    tails: Ints
    heads: Ints
    costs: LinkCosts
    is_zone: Bools  # a route may start or end at such a node, but not pass through it
    labels: dict[str, list[Hashable]] = field(default_factory=dict)  # any `link_id` and `name`
    zones: dict[Hashable, int] = field(default_factory=dict)  # where zones have names of their own
    centroids: dict[int, Ints] = field(default_factory=dict)  # added nodes, and those they join
    summary: str = ""  # how the input was read

    def links_between(self, start: Hashable, end: Hashable) -> list[int]:
        """Return the links from one named node to another: several, if they run in parallel."""
        tail, head = self._node(start), self._node(end)
        # The two halves of a centroid that `with_zones` has split count as one node.
        tails, heads = self._namesakes[self.tails], self._namesakes[self.heads]
        if links := np.flatnonzero((tails == tail) & (heads == head)).tolist():
            return links
        onward = [self.nodes[node] for node in np.unique(heads[tails == tail])]
        hint = f"its links lead to {onward!r:.200}" if onward else "no link leaves it"
        if ((tails == head) & (heads == tail)).any():
            hint = f"links are one-way: did you mean {(end, start)!r}?"
        raise ValueError(f"no link from {start!r} to {end!r}; {hint}")

    def links_called(self, label: str) -> list[int]:
        """Return the links with that `link_id`, or else with that `name`."""
        if found := self.labelled("link_id", label) or self.labelled("name", label):
            return found
        hint = cells.suggestion(label, self.labels.get("name", []))
        hint = hint or "; give its end nodes, as in [(from, to)]"
        raise ValueError(f"no link with the link_id or name {label!r}{hint}")

    def labelled(self, column: str, label: Hashable) -> list[int]:
        """Return the links that have this `link_id`, or this `name`, if there are any."""
        return self._by_label.get((column, spelling(label)), [])

    def ends(self, link: int) -> tuple[Hashable, Hashable]:
        return self.nodes[self.tails[link]], self.nodes[self.heads[link]]

    def _node(self, name: Hashable) -> int:
        node = self._numbers[name] if name in self._numbers else find_names([name], self.nodes)[0]
        if node < 0:
            hint = cells.suggestion(name, self.nodes)
            raise ValueError(f"no link starts or ends at {name!r}{hint}")
        return int(node)

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return {name: node for node, name in enumerate(self.nodes)}

    @cached_property
    def _namesakes(self) -> Ints:
        return np.array([self._numbers[name] for name in self.nodes])

    @cached_property
    def _by_label(self) -> dict[tuple[str, str], list[int]]:
        found: dict[tuple[str, str], list[int]] = {}
        for column, labels in self.labels.items():
            for link, label in enumerate(labels):
                if label is not None:
                    found.setdefault((column, spelling(label)), []).append(link)
        return found


def build_network(
    links: RawTable,
    costs: LinkCosts,
    first_thru_node: int | None = None,
    zones: Iterable[Hashable] = (),
) -> Network:
    """Return the network of a table of links, or refuse all that is wrong with the table."""
    ends = list(zip(links.nodes("init_node"), links.nodes("term_node"), strict=True))
    links.refuse_problems()
    index: dict[Hashable, int] = {}
    tails, heads = np.array([[index.setdefault(n, len(index)) for n in pair] for pair in ends]).T
    nodes = list(index)
    first: dict[str, Hashable] = {}
    for node, name in enumerate(nodes):
        if (twin := first.setdefault(spelling(name), name)) is not name:
            where = links.where(int(np.argmax((tails == node) | (heads == node))))
            raise ValueError(
                f"{where}: the nodes {twin!r} and {name!r} are spelt almost alike; "
                "spell them the same if they are one node, or rename one"
            )

    is_zone = np.zeros(len(nodes), dtype=bool)
    if first_thru_node is not None:
        numbers = [cells.node_number(name) for name in nodes]
        is_word = np.array([number is None for number in numbers])
        links.expect("init_node", is_word[tails], "a node's number")
        links.expect("term_node", is_word[heads], "a node's number")
        links.refuse_problems()
        is_zone = np.array(numbers) < first_thru_node
    for name, node in zip(zones := list(zones), find_names(zones, nodes), strict=True):
        if node < 0:
            hint = cells.suggestion(name, nodes)
            raise ValueError(f"zones: no link starts or ends at {name!r}{hint}")
        is_zone[node] = True
    labels = {
        column: list(map(node_name, links.texts(column)))
        for column in ("link_id", "name")
        if links.filled(column).any()
    }
    return Network(nodes, tails, heads, costs, is_zone, labels)


def _with_zones(network: Network, nodes_of_zone: Mapping[Hashable, list[Hashable]]) -> Network:
    """Return the network with named zones, each of which has one node or several.

    Several nodes get a centroid, "zone 7", joined to each by a free link either way. If one of
    them is closed to through traffic, it is split in two: links arrive at one half, which leads
    only to "zone 7", and leave from the other, which only "zone 7" leads to.
    """
    nodes, is_zone = list(network.nodes), network.is_zone.tolist()
    zones, centroids, connectors, exits = {}, {}, [], np.arange(len(nodes))
    found = iter(find_names([n for members in nodes_of_zone.values() for n in members], nodes))
    for zone, members in nodes_of_zone.items():
        linked = np.setdiff1d([next(found) for _ in members], -1)
        if len(linked) == 1:
            zones[zone] = int(linked[0])
        elif len(linked) > 1:
            for node in linked[network.is_zone[linked]].tolist():
                exits[node], centroids[node], is_zone[node] = len(nodes), np.r_[len(nodes)], False
                nodes.append(nodes[node])
                is_zone.append(False)
            zones[zone], centroids[len(nodes)] = len(nodes), linked
            connectors += [e for n in linked for e in ((len(nodes), exits[n]), (n, len(nodes)))]
            nodes.append(f"zone {zone}")
            is_zone.append(True)
    if not zones:
        raise ValueError("no link starts or ends at any node that has a zone_id")
    tails, heads = np.array(connectors, dtype=np.int64).reshape(-1, 2).T
    free = LinkCosts(*np.outer([0.0, 0.0, np.inf, 0.0], np.ones(len(tails))))
    return Network(
        nodes,
        np.append(exits[network.tails], tails),
        np.append(network.heads, heads),
        LinkCosts(*np.hstack([astuple(network.costs), astuple(free)])),
        np.array(is_zone),
        {column: [*labels, *[None] * len(tails)] for column, labels in network.labels.items()},
        zones,
        centroids,
    )


def check_cost_range(links: RawTable, network: Network, vehicles: float) -> None:
    """Refuse links whose cost would overflow if all the vehicles took them."""
    with np.errstate(over="ignore", invalid="ignore"):
        highest = network.costs.marginal()(2.0 * vehicles)
    columns = ", ".join(links.heading(name).text for name in ("capacity", "b", "power"))
    links.note(
        ~(highest < MAX_COST),
        lambda _: f"the cost overflows at {vehicles:,.0f} vehicles; check {columns}",
    )
    links.refuse_problems()


def with_nodes(
    network: Network, nodes: RawTable, demand: RawTable, conventions: Conventions, closed: bool
) -> Network:
    """Return the network with the zones of a table of nodes, whose centroids may be `closed`.

    It is the same object if the table has neither.
    """
    names, types = nodes.nodes("node"), nodes.texts("node_type")
    is_centroid = np.array(nodes.choices("is_centroid", BOOLEANS | {"": False}), dtype=bool)
    is_centroid |= np.array([bool(_CENTROID.fullmatch(text)) for text in types], dtype=bool)
    if conventions.own_zone_is_centroid:
        ids = zip(map(spelling, names), map(spelling, nodes.texts("zone_id")), strict=True)
        is_centroid |= np.array([node == zone != "0" for node, zone in ids], dtype=bool)
    if is_centroid.any():
        found = find_names(compress(names, is_centroid), network.nodes)
        is_closed = closed & np.isin(np.arange(len(network.nodes)), found)
        network = replace(network, is_zone=network.is_zone | is_closed)
    zones = _nodes_of_zones(nodes, is_centroid, demand)
    return _with_zones(network, zones) if zones else network


def names_zones(demand: RawTable) -> bool:
    """Tell whether the demand has columns such as `o_zone_id`."""
    return bool(re.search("zone|taz", demand.heading("origin").key))


def _nodes_of_zones(
    nodes: RawTable, is_centroid: Bools, demand: RawTable
) -> dict[Hashable, list[Hashable]]:
    """Return the nodes where each zone's trips start and end, or nothing if the demand names nodes.

    Zones are what a matrix labels, and what columns such as `o_zone_id` hold. A zone's nodes are
    its centroids, or all that have its `zone_id` if it has none.
    """
    if not (names_zones(demand) or demand.heading("origin") == MATRIX):
        return {}
    ids = list(map(node_name, nodes.texts("zone_id")))
    if 0 in ids and 0 not in _places_with_trips(demand):  # Path4GMNS writes 0 for no zone
        ids = [zone or None for zone in ids]
    if all(zone is None for zone in ids):
        return {}
    zones: dict[Hashable, list[Hashable]] = {}
    centroids: dict[Hashable, list[Hashable]] = {}
    for node, zone, is_marked in zip(nodes.nodes("node"), ids, is_centroid, strict=True):
        if zone is not None:
            zones.setdefault(zone, []).append(node)
        if is_marked:
            centroids.setdefault(node if zone is None else zone, []).append(node)
    return zones | centroids


def _places_with_trips(demand: RawTable) -> set[Hashable]:
    rows = zip(*map(demand.cells, ("trips", "origin", "destination")), strict=True)
    return set(map(node_name, {end for trips, *ends in rows if node_name(trips) for end in ends}))


def read_coordinates(nodes: NodesLike) -> RawTable:
    """Read a TNTP node file, a table, or a mapping from node to (x, y)."""
    if isinstance(nodes, Mapping):
        x, y = ([place[axis] for place in nodes.values()] for axis in (0, 1))
        names = list(nodes)
        table = RawTable("nodes", {"node": names, "x": x, "y": y}, names, "node", name_of=as_given)
    elif isinstance(nodes, str | PathLike) and tntp.is_tntp(nodes):
        table = tntp.read_nodes(tntp.TntpFile.read(nodes))
    else:
        table = read_sheet(nodes, NODES, "nodes").table(NODES)
    cells.agree_on_notation(table)
    return table
