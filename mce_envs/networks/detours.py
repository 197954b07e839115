"""The further routes that drivers need once costs change or tolls are charged."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np
from scipy import sparse

from mce_envs.games.congestion.routes import RouteSets
from mce_envs.networks.aliases import Floats, Ints
from mce_envs.networks.assignment import Paths, find_routes, merge_repeats
from mce_envs.networks.conditions import Conditions
from mce_envs.networks.drivers import Classes, Drivers
from mce_envs.networks.link_costs import LinkCosts
from mce_envs.networks.network import Network
from mce_envs.networks.shortest_paths import ShortestPaths

_MAX_CLASSES = 16  # more values of time than this are rounded, to find routes only
_MAX_FACTOR = 1e9  # it closes a link as well as a larger one, and nothing overflows


def extended(routes: RouteSets, found: Sequence[Paths], drivers: Drivers) -> RouteSets:
    """Return `routes` under their actions, and any new ones. Populations of a pair share them."""
    if not found:
        return routes
    pair_of = drivers.pairs[1]
    known, *more = (replace(p, pairs=pair_of[p.pairs]) for p in (Paths.of(routes), *found))
    union = merge_repeats(known.joined(*more)).repeated(pair_of)
    return union.route_sets(drivers.sizes).keeping_actions_of(routes)


def changed_routes(search: ShortestPaths, conditions: Conditions, max_routes: int | None) -> Paths:
    """Return the routes of the equilibrium and of the optimum, without fixed tolls."""
    costs, search = _link_costs(conditions), search.avoiding(conditions.closed)
    return find_routes(search, [costs, costs.marginal()], conditions.drivers.vehicles, max_routes)


def tolled_routes(network: Network, conditions: Conditions, max_routes: int | None) -> Paths:
    """Return the routes of the equilibrium in which each class weighs the fixed tolls."""
    drivers, tolled = conditions.drivers, np.flatnonzero(conditions.amounts)
    populations, values_of_time, sizes = _rounded(drivers.classes)
    values, value_of_class = np.unique(values_of_time, return_inverse=True)
    ends = drivers.origins[populations], drivers.destinations[populations]
    search = _TollBooths(network, *ends, value_of_class, tolled, conditions.closed)
    charges = (conditions.amounts[tolled] / values[:, None]).ravel()
    booths = charges, 0 * charges, np.ones(len(charges)), 0 * charges
    costs = LinkCosts(*np.hstack([astuple(_link_costs(conditions)), booths]))
    vehicles = sizes.astype(np.float64) * drivers.vehicles_per_player
    paths = find_routes(search, [costs], vehicles, max_routes)
    return Paths(paths.links[:, : len(network.tails)], populations[paths.pairs], paths.flows)


def _link_costs(conditions: Conditions) -> LinkCosts:
    """Return the changed costs. The assignment takes a negative one as 0."""
    calm, factor = conditions.calm, np.minimum(conditions.factor, _MAX_FACTOR)
    fixed = np.maximum(factor * calm.fixed + conditions.extra, 0)
    return replace(calm, fixed=fixed, delay=factor * calm.delay)


def _rounded(classes: Classes) -> Classes:
    """Return classes with at most `_MAX_CLASSES` values of time: quantiles, from first to last."""
    populations, values, sizes = classes
    kept = np.unique(values)
    if len(kept) <= _MAX_CLASSES:
        return classes
    kept = np.unique(np.quantile(np.repeat(values, sizes), np.linspace(0, 1, _MAX_CLASSES)))
    nearest = np.searchsorted(np.sqrt(kept[:-1] * kept[1:]), values)
    keys, merged = np.unique(populations * len(kept) + nearest, return_inverse=True)
    sizes = np.bincount(merged, sizes).astype(np.int64)
    return Classes(keys // len(kept), kept[keys % len(kept)], sizes)


class _TollBooths:
    """Searches for groups of pairs that weigh tolls differently.

    Each group has a booth of its own on each `tolled` link. Booths count as links of constant
    cost, numbered after the real ones, so the assignment of one class solves that of many.
    """

    def __init__(
        self,
        network: Network,
        origins: Ints,
        destinations: Ints,
        groups: Ints,
        tolled: Ints,
        closed: Floats,
    ) -> None:
        self._members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
        self._searches = [
            ShortestPaths(network, origins[i], destinations[i]).avoiding(closed)
            for i in self._members
        ]
        n_links = len(network.tails)
        booths = n_links + np.arange(len(self._members) * len(tolled)).reshape(-1, len(tolled))
        rows, shape = np.append(range(n_links), tolled), (n_links, n_links + booths.size)
        # For each group, from a link to itself and to its booth.
        self._passes = [
            sparse.csr_matrix((np.ones(len(rows)), (rows, np.append(range(n_links), own))), shape)
            for own in booths
        ]

    def cheaper_than(
        self, link_costs: Floats, bounds: Floats
    ) -> tuple[Floats, Ints, sparse.csr_matrix]:
        least, found, paths = np.empty(len(bounds)), [], []
        for pairs, search, passes in zip(self._members, self._searches, self._passes, strict=True):
            least[pairs], cheaper, links = search.cheaper_than(passes @ link_costs, bounds[pairs])
            found.append(pairs[cheaper])
            paths.append(links @ passes)
        pairs = np.concatenate(found)
        return least, np.sort(pairs), sparse.vstack(paths, format="csr")[np.argsort(pairs)]
