"""Shortest paths between many pairs at once, around zones and over parallel links."""

import copy
import heapq
import numbers
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import chain, islice
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import NegativeCycleError, dijkstra, johnson

from mce_envs.checks import check_size
from mce_envs.games.congestion.routes import MAX_SWITCHES
from mce_envs.networks.aliases import Floats, Ints
from mce_envs.networks.network import Network

# Origins are searched in groups, so that no table of origins by nodes has more cells than this.
_CELLS = 2_000_000


class ShortestPaths:
    """Searches a network between fixed pairs, at link costs that change."""

    def __init__(self, network: Network, origins: Ints, destinations: Ints) -> None:
        # Links leave a zone from a copy of it that no link enters, so no path passes through.
        n_nodes = len(network.nodes)
        exits = np.where(network.is_zone, n_nodes + np.cumsum(network.is_zone) - 1, range(n_nodes))
        self._size = n_nodes + int(network.is_zone.sum())
        # Parallel links share one arc of the graph.
        self._arcs, self._arc_of_link = np.unique(
            exits[network.tails] * self._size + network.heads, return_inverse=True
        )
        tails, heads = np.divmod(self._arcs, self._size)
        self._layout = (heads, np.searchsorted(tails, np.arange(self._size + 1)))
        self._sources, source_of_pair = np.unique(exits[origins], return_inverse=True)
        self._group_size = max(1, _CELLS // self._size)
        self._group_of_pair, self._tree_of_pair = np.divmod(source_of_pair, self._group_size)
        self._targets = np.where(origins == destinations, exits[origins], destinations)
        self._barriers = np.zeros(len(network.tails))

    def avoiding(self, closed: Floats) -> Self:
        """Return this search without the links where `closed` is not 0."""
        search = copy.copy(self)
        search._barriers = np.where(closed, np.inf, 0.0)
        return search

    def costs(self, link_costs: Floats) -> Floats:
        """Return each pair's least cost, which is infinite where no path exists.

        All are NaN if a change has made a round trip cost less than nothing.
        """
        least, link_costs = np.full(len(self._targets), np.nan), link_costs + self._barriers
        with suppress(NegativeCycleError):
            for pairs, distances, _ in self._search(link_costs[self._cheapest_links(link_costs)]):
                least[pairs] = distances
        return least

    def cheaper_than(
        self, link_costs: Floats, bounds: Floats
    ) -> tuple[Floats, Ints, sparse.csr_matrix]:
        """Return all least costs, the pairs below their bound, and their (path, link) matrix."""
        link_costs = link_costs + self._barriers
        link_of_arc = self._cheapest_links(link_costs)
        least = np.empty(len(self._targets))
        steps = [np.empty((2, 0), dtype=np.int64)]
        for pairs, distances, previous in self._search(link_costs[link_of_arc]):
            least[pairs] = distances
            steps.extend(self._walk_back(previous, pairs[distances < bounds[pairs]]))
        pair_of_step, arcs = np.concatenate(steps, axis=1)
        found = np.flatnonzero(least < bounds)
        paths = sparse.csr_matrix(
            (np.ones(len(arcs)), (np.searchsorted(found, pair_of_step), link_of_arc[arcs])),
            shape=(len(found), len(link_costs)),
        )
        return least, found, paths

    def _cheapest_links(self, link_costs: Floats) -> Ints:
        by_arc = np.lexsort((link_costs, self._arc_of_link))
        return by_arc[np.diff(self._arc_of_link[by_arc], prepend=-1) > 0]

    def _search(self, arc_costs: Floats) -> Iterator[tuple[Ints, Floats, Ints]]:
        """Yield, for each group of origins, its pairs, their least costs, and the search trees."""
        # Built from its parts, the matrix keeps explicit zeros, which SciPy takes as free arcs.
        graph = sparse.csr_matrix((arc_costs, *self._layout), shape=(self._size, self._size))
        method = johnson if arc_costs.min() < 0 else dijkstra
        for group, first in enumerate(range(0, len(self._sources), self._group_size)):
            sources = self._sources[first : first + self._group_size]
            distances, previous = method(graph, indices=sources, return_predecessors=True)
            pairs = np.flatnonzero(self._group_of_pair == group)
            yield pairs, distances[self._tree_of_pair[pairs], self._targets[pairs]], previous

    def _walk_back(self, previous: Ints, pairs: Ints) -> Iterator[Ints]:
        """Yield (pair, arc) for one step of all paths at a time, from their ends."""
        nodes = self._targets[pairs]
        while pairs.size:
            before = previous[self._tree_of_pair[pairs], nodes].astype(np.int64)
            on_the_way = before >= 0
            pairs, nodes, before = pairs[on_the_way], nodes[on_the_way], before[on_the_way]
            yield np.stack([pairs, np.searchsorted(self._arcs, before * self._size + nodes)])
            nodes = before


Arcs = list[list[tuple[int, int, int]]]  # for each node: (length, node at the other end, link)


def k_shortest_paths(
    network: Network, origins: Ints, destinations: Ints, k: int
) -> tuple[Ints, sparse.csr_matrix]:
    """Return each pair's k shortest paths without loops at free flow, shortest first.

    They come as the pair of each path, and a (path, link) matrix.

    Of equally long paths, the one whose nodes come first in the order of their names wins, and
    then the one whose links do. Lengths are added as integers, so that every machine agrees.
    """
    # Nodes are renumbered in the order of their names.
    order = sorted(range(len(network.nodes)), key=lambda node: _name_order(network.nodes[node]))
    rank, is_zone = np.argsort(order), network.is_zone[order].tolist()
    decimals = [Decimal(f"{cost:.13e}") for cost in network.costs(0.0)]
    places = 13 - min(cost.adjusted() for cost in decimals)
    entering: Arcs = [[] for _ in order]
    ends = zip(rank[network.tails].tolist(), rank[network.heads].tolist(), strict=True)
    for link, (tail, head) in enumerate(ends):
        entering[head].append((int(decimals[link].scaleb(places)), tail, link))
    found: list[list[tuple[int, ...]]] = [[] for _ in origins]
    switches = 0  # counted on the way, so that too large a k is refused early
    for target in np.unique(destinations):
        leaving = _arcs_towards(int(rank[target]), entering, is_zone)
        for pair in np.flatnonzero(destinations == target):
            paths = _paths_in_order(int(rank[origins[pair]]), int(rank[target]), leaving)
            found[pair] += islice(paths, k)
            switches += len(found[pair]) * sum(map(len, found[pair]))
            check_size("the switches between routes", switches, "lower k_shortest", MAX_SWITCHES)
    used = [sorted(path) for of_pair in found for path in of_pair]
    links = np.fromiter(chain.from_iterable(used), np.int64)
    entries = np.ones(len(links)), links, np.cumsum([0, *map(len, used)])
    pairs = np.repeat(np.arange(len(found)), [*map(len, found)])
    return pairs, sparse.csr_matrix(entries, (len(used), len(network.tails)))


def _name_order(name: Hashable) -> tuple[Any, ...]:
    """Return a key that sorts numbers as numbers, then text, and then tuples of those."""
    if isinstance(name, tuple):
        return 2, *map(_name_order, name)
    if isinstance(name, numbers.Real):
        return 0, name
    text = str(name)
    return (0, Decimal(text), text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else (1, text)


def _arcs_towards(target: int, entering: Arcs, is_zone: list[bool]) -> Arcs:
    """Return the arcs that leave each node for `target`, by Dijkstra's search back from there.

    An arc's length is here its excess: how much longer the shortest way becomes by taking it.
    """
    leaving: Arcs = [[] for _ in entering]
    distances: dict[int, int] = {}
    heap = [(0, target, target, -1)]
    while heap:
        distance, node, head, link = heapq.heappop(heap)
        is_new = node not in distances
        leaving[node].append((distance - distances.setdefault(node, distance), head, link))
        if is_new and (node == target or not is_zone[node]):
            for length, tail, link in entering[node]:
                heapq.heappush(heap, (distance + length, tail, node, link))
    return leaving


def _paths_in_order(origin: int, target: int, leaving: Arcs) -> Iterator[tuple[int, ...]]:
    """Yield the links of all paths without loops, in the order of `k_shortest_paths`.

    As in Lawler's form of Yen's method, the paths not yet found fall into classes by the stem with
    which they part from those found. Each class is searched by A*. All these searches share one
    heap, so a class is only searched while it may hold the next path.
    """
    # An entry: a path's excess, nodes and links, its stem's length, and the nodes that its class
    # has visited, or None if that search has not begun.
    heap: list[tuple[int, tuple[int, ...], tuple[int, ...], int, set[int] | None]]
    heap = [(0, (origin,), (), 0, None)]
    while heap:
        excess, nodes, links, stem, visited = heapq.heappop(heap)
        node, visited = nodes[-1], visited or set(nodes[:-1])
        if node in visited:
            continue
        visited.add(node)
        if node != target:
            for more, head, link in leaving[node]:
                if head not in visited:
                    entry = excess + more, (*nodes, head), (*links, link), stem, visited
                    heapq.heappush(heap, entry)
            continue
        yield links
        for step in reversed(range(stem, len(links))):
            arcs = leaving[nodes[step]]
            excess -= next(more for more, _, link in arcs if link == links[step])
            for more, head, link in arcs:
                if link != links[step] and head not in nodes[: step + 1]:
                    branch = (*nodes[: step + 1], head), (*links[:step], link)
                    heapq.heappush(heap, (excess + more, *branch, step + 1, None))
