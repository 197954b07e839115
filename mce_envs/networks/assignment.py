"""Find a city's routes by solving the continuous traffic assignment with gradient projection.

The shortest paths of an empty network miss the equilibrium. The paths that carry flow in the
continuous equilibrium and in the system optimum contain it, with and without tolls.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial

import numpy as np
from rich.console import Console
from rich.progress import Progress
from scipy import sparse
from scipy.optimize import brentq

from mce_envs.arrays.sparse import ranges
from mce_envs.checks import MAX_ACTIONS
from mce_envs.games.congestion.routes import RouteSets
from mce_envs.networks.aliases import Floats, Ints
from mce_envs.networks.city import City, Conditions
from mce_envs.networks.link_costs import LinkCosts
from mce_envs.networks.shortest_paths import ShortestPaths, k_shortest_paths

_TARGET_GAP = 1e-6  # the relative gap: the share of all cost that shortest paths would save
_ACCEPTABLE_GAP = 1e-4  # once the usual searches are over
_USUAL_ROUTES = 8  # so many are cheap, and are kept even if fewer would do
_SEARCHES_PER_ROUTE = 5  # a search finds at most one new path for a pair, and not all stay in use
_USUAL_SEARCHES = _SEARCHES_PER_ROUTE * _USUAL_ROUTES
_TOTAL_TOLERANCE = 5e-4  # half of the promised 0.1%, because the solutions are not exact either
_PAIR_TOLERANCE = 1e-2  # so that a small pair is not lost in a large network's total
_SWEEPS_PER_SEARCH = 4
_BLOCKS = 16
_MAX_CLASSES = 16  # more values of time than this are rounded, to find routes only
_ROUNDING = 1e-12


class RoutesCutWarning(UserWarning):
    """`max_routes` has left out routes that carry flow."""


@dataclass(frozen=True)
class Paths:
    """Paths sorted by pair: a (path, link) matrix of ones, and each path's pair and flow."""

    links: sparse.csr_matrix
    pairs: Ints
    flows: Floats

    @classmethod
    def of(cls, routes: RouteSets, city: City) -> "Paths":
        """Return a game's routes, without flow; a pair of several populations has them repeated."""
        pairs = city.pair_of[routes.population_of_route]
        return cls(sparse.csr_matrix(routes.used_by.matrix), pairs, np.zeros(len(pairs)))

    def route_sets(self, city: City) -> RouteSets:
        """Return the paths as routes. The populations of a pair share them."""
        counts = np.bincount(self.pairs)[city.pair_of]
        links = self.links[ranges(self.starts()[city.pair_of], counts)]
        starts, used = links.indptr.astype(np.int64), links.indices.astype(np.int64)
        return RouteSets(city.sizes, counts, starts, used, links.shape[1])

    def __getitem__(self, index: Ints) -> "Paths":
        """Return some of the paths."""
        return Paths(self.links[index], self.pairs[index], self.flows[index])

    def joined(self, *others: "Paths") -> "Paths":
        """Return the paths of all; in each pair, these come first."""
        links, pairs, flows = zip(
            *((p.links, p.pairs, p.flows) for p in (self, *others)), strict=True
        )
        joined = Paths(sparse.vstack(links, "csr"), np.concatenate(pairs), np.concatenate(flows))
        return joined[np.argsort(joined.pairs, kind="stable")]

    def starts(self) -> Ints:
        """Return the first path of each pair."""
        return np.flatnonzero(np.diff(self.pairs, prepend=-1))

    def ranks(self) -> Ints:
        """Return each path's position within its pair."""
        return np.arange(len(self.pairs)) - self.starts()[self.pairs]

    def link_flows(self) -> Floats:
        """Return each link's flow."""
        return self.links.T @ self.flows

    def paid(self, costs: LinkCosts) -> Floats:
        """Return the total cost of each pair's vehicles."""
        return np.add.reduceat(self.flows * (self.links @ costs(self.link_flows())), self.starts())


def first_routes(city: City) -> RouteSets:
    """Return the routes of the equilibrium and the optimum, or the `k_shortest` paths."""
    console, costs = Console(stderr=True), city.network.costs
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(f"Finding routes for {len(city.pair_ends[0]):,} pairs", total=None)
        if city.k_shortest:
            pairs, links = k_shortest_paths(city.network, *city.pair_ends, city.k_shortest)
            return Paths(links, pairs, np.zeros(len(pairs))).route_sets(city)
        cases, report = [costs, costs.marginal()], partial(bar.update, task, total=1)
        paths = _assigned(city.search, cases, city.pair_vehicles, city.max_routes, report)
        return paths.route_sets(city)


def detours(conditions: Conditions) -> Paths:
    """Return the paths of the equilibrium and the optimum under changes, without fixed tolls."""
    city, costs = conditions.city, conditions.for_assignment()
    search = city.search.avoiding(conditions.closed)
    if (stranded := np.flatnonzero(np.isinf(search.costs(costs.fixed)))).size:
        origin, destination = (city.network.nodes[ends[stranded[0]]] for ends in city.pair_ends)
        raise ValueError(f"a Closure leaves no route from {origin!r} to {destination!r}")
    return _assigned(search, [costs, costs.marginal()], city.pair_vehicles, city.max_routes)


def toll_detours(conditions: Conditions, more: Sequence[Floats]) -> Iterator[Paths]:
    """Yield the paths of the equilibrium in which each class weighs the fixed tolls, if any.

    There is one such equilibrium for each of the amounts `more`, charged on top of those tolls.
    """
    city = conditions.city
    for amounts in filter(np.any, [conditions.amounts + x for x in more] or [conditions.amounts]):
        pairs, values, sizes = _with_few_values_of_time(city).classes
        search = _TollBooths(replace(conditions, amounts=amounts), pairs, values)
        vehicles = sizes.astype(np.float64) * city.vehicles_per_player
        paths = _assigned(search, [search.costs], vehicles, city.max_routes)
        yield Paths(paths.links[:, : len(amounts)], pairs[paths.pairs], paths.flows)


def extended(routes: RouteSets, found: Sequence[Paths], city: City) -> RouteSets:
    """Return `routes` under their actions, and any new ones among those `found`."""
    if not found:
        return routes
    union = _without_repeats(Paths.of(routes, city).joined(*found))
    return union.route_sets(city).keeping_actions_of(routes)


def _with_few_values_of_time(city: City) -> City:
    """Return `city` with at most `_MAX_CLASSES` values of time: quantiles, from first to last."""
    if len(np.unique(city.values_of_time)) <= _MAX_CLASSES:
        return city
    kept = np.unique(np.quantile(city.values_of_time, np.linspace(0, 1, _MAX_CLASSES)))
    nearest = np.searchsorted(np.sqrt(kept[:-1] * kept[1:]), city.values_of_time)
    return replace(city, values_of_time=kept[nearest])


class _TollBooths:
    """Searches for `pairs` that weigh tolls by their own `values_of_time`.

    Each value has a booth of its own on each tolled link. In `costs`, booths count as links of
    constant cost, numbered after the real ones, so the assignment of one class solves that of many.
    """

    def __init__(self, conditions: Conditions, pairs: Ints, values_of_time: Floats) -> None:
        city, tolled = conditions.city, np.flatnonzero(conditions.amounts)
        values = np.unique(values_of_time)
        charges = (conditions.amounts[tolled] / values[:, None]).ravel()
        booths = charges, 0 * charges, np.ones(len(charges)), 0 * charges
        self.costs = LinkCosts(*np.hstack([astuple(conditions.for_assignment()), booths]))
        links, self._groups = np.arange(len(conditions.amounts)), []
        rows, shape = np.append(links, tolled), (len(links), len(links) + len(charges))
        for place, value in enumerate(values):
            members = np.flatnonzero(values_of_time == value)
            search = ShortestPaths(city.network, *(ends[pairs[members]] for ends in city.pair_ends))
            # From a link to itself, and to this value's booth on it.
            columns = np.append(links, len(links) + place * len(tolled) + np.arange(len(tolled)))
            passes = sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), shape)
            self._groups.append((members, search.avoiding(conditions.closed), passes))

    def cheaper_than(
        self, link_costs: Floats, bounds: Floats
    ) -> tuple[Floats, Ints, sparse.csr_matrix]:
        least, found, paths = np.empty(len(bounds)), [], []
        for pairs, search, passes in self._groups:
            least[pairs], cheaper, links = search.cheaper_than(passes @ link_costs, bounds[pairs])
            found.append(pairs[cheaper])
            paths.append(links @ passes)
        pairs = np.concatenate(found)
        return least, np.sort(pairs), sparse.vstack(paths, format="csr")[np.argsort(pairs)]


def _assigned(
    search: ShortestPaths | _TollBooths,
    cost_cases: Sequence[LinkCosts],
    demand: Floats,
    max_routes: int | None,
    report: Callable[..., None] = lambda completed: None,
) -> Paths:
    """Return the routes that the equilibrium under each of `cost_cases` needs, busiest first.

    Pass `costs.marginal()` as a case for the system optimum. Routes with little flow are left out
    if no case's cost moves by 0.1%. `max_routes` sets a cap instead, and warns of the flow that it
    cuts. `report` hears the share of the work that is done.
    """
    max_searches = _SEARCHES_PER_ROUTE * max(max_routes or MAX_ACTIONS, _USUAL_ROUTES)
    _, pairs, links = search.cheaper_than(cost_cases[0](0.0), np.full(len(demand), np.inf))
    paths = Paths(links, pairs, demand.copy())
    solutions: list[Paths] = []

    def report_case(done: float) -> None:
        report(completed=(len(solutions) + done) / len(cost_cases))

    for costs in cost_cases:
        paths = _solve(search, costs, paths, max_searches, report_case)
        solutions.append(paths)
    paths = _without_repeats(solutions[0].joined(*solutions[1:]))
    paths = paths[np.lexsort((-paths.flows, paths.pairs))]
    ranks = paths.ranks()
    n_routes = max_routes or _USUAL_ROUTES
    while (cut := ranks >= n_routes).any():
        kept = paths[np.flatnonzero(~cut)]
        if max_routes:
            vehicles = paths.flows[cut].sum() / len(cost_cases)
            warnings.warn(
                f"max_routes={max_routes} cuts routes that carry {vehicles:,.6g} vehicles, "
                f"{100 * vehicles / demand.sum():.3g}% of the flow; without it, all routes that "
                "matter are kept",
                RoutesCutWarning,
                stacklevel=6,
            )
            return kept
        if all(_suffice(kept, *case) for case in zip(cost_cases, solutions, strict=True)):
            return kept
        n_routes = math.ceil(1.25 * n_routes)
    return paths


def _solve(
    search: ShortestPaths | _TollBooths,
    costs: LinkCosts,
    paths: Paths,
    max_searches: int,
    report: Callable[[float], None],
) -> Paths:
    """Return the paths that carry flow once no vehicle has a cheaper one, starting from `paths`."""
    demand = np.bincount(paths.pairs, paths.flows)
    done, objective = 0.0, math.inf
    for searches in range(max_searches):
        flows = paths.link_flows()
        link_costs = costs(flows)
        known = np.minimum.reduceat(paths.links @ link_costs, paths.starts())
        least, pairs, links = search.cheaper_than(link_costs, known * (1 - _ROUNDING))
        total = flows @ link_costs
        excess = total - demand @ least
        is_late = searches >= _USUAL_SEARCHES
        if excess <= total * (_ACCEPTABLE_GAP if is_late else _TARGET_GAP):
            break
        if searches % _USUAL_SEARCHES == 0:
            # The gap stays open on a link so steep that it is the cheapest only while empty.
            before, objective = objective, float(flows @ costs.averaged()(flows))
            if objective >= (1 - _TARGET_GAP) * before:
                break
        done = max(done, np.log(excess / total) / np.log(_TARGET_GAP))
        report(done)
        paths = paths.joined(Paths(links, pairs, np.zeros(len(pairs))))
        _equilibrate(paths, costs, flows, pairwise=is_late)
        paths = paths[np.flatnonzero(paths.flows > _ROUNDING * demand[paths.pairs])]
    report(1.0)
    return paths


def _suffice(routes: Paths, costs: LinkCosts, solution: Paths) -> bool:
    """Tell whether the equilibrium on `routes` alone costs what `solution` does."""
    # Start from the solution, with the flow of its other paths spread over the pair's routes.
    counts = np.bincount(routes.pairs)
    both = _without_repeats(Paths(routes.links, routes.pairs, 0 * routes.flows).joined(solution))
    is_route = both.ranks() < counts[both.pairs]
    routes = both[np.flatnonzero(is_route)]
    routes.flows[:] += (np.bincount(both.pairs, both.flows * ~is_route) / counts)[routes.pairs]
    for pairwise in (True, False) * 3:
        _equilibrate(routes, costs, routes.link_flows(), pairwise)
    paid, expected = routes.paid(costs), solution.paid(costs)
    return math.isclose(paid.sum(), expected.sum(), rel_tol=_TOTAL_TOLERANCE) and np.allclose(
        paid, expected, rtol=_PAIR_TOLERANCE, atol=0
    )


def _equilibrate(paths: Paths, costs: LinkCosts, flows: Floats, pairwise: bool) -> None:
    """Move flow between the known paths, in place, one block of pairs after another."""
    has_choice = np.bincount(paths.pairs) > 1
    # Neighbouring pairs share links and would overshoot together, so they go to different blocks.
    block_of_path = np.where(has_choice, np.cumsum(has_choice) % _BLOCKS, -1)[paths.pairs]
    members = [np.flatnonzero(block_of_path == block) for block in range(_BLOCKS)]
    blocks = [(index, paths[index]) for index in members if index.size]
    for _ in range(_SWEEPS_PER_SEARCH):
        for index, block in blocks:
            _shift(block, costs, flows, pairwise)
            paths.flows[index] = block.flows


def _shift(block: Paths, costs: LinkCosts, flows: Floats, pairwise: bool) -> None:
    """Move flow to each pair's cheapest path, in place: a Newton step, cut by a line search.

    With many paths that overshoots, so `pairwise` moves from the kth dearest to the kth cheapest.
    """
    link_costs = costs(flows)
    path_costs = block.links @ link_costs
    starts = block.starts()
    counts = np.diff(starts, append=len(path_costs))
    by_cost = np.lexsort((path_costs, block.pairs))
    target = np.repeat(by_cost[starts], counts)
    if pairwise:
        target[by_cost] = by_cost[np.repeat(2 * starts + counts - 1, counts) - range(len(target))]
    excess = path_costs - path_costs[target]
    movers = np.flatnonzero((excess > 0) & (block.flows > 0))
    if not movers.size:
        return
    detours = block.links[target[movers]] - block.links[movers]
    # A secant, because a power below 1 has an infinite slope on an empty link.
    nudge = 1e-3 * np.where(pairwise & (flows > 0), flows, block.flows.max())
    curvature = abs(detours) @ ((costs(flows + nudge) - link_costs) / nudge)
    moved = excess[movers] / np.maximum(curvature, excess[movers] / block.flows[movers])
    change = detours.T @ moved
    step = _line_search(costs, flows, change)
    flows[:] = np.maximum(flows + step * change, 0)
    block.flows[movers] = np.maximum(block.flows[movers] - step * moved, 0)
    np.add.at(block.flows, target[movers], step * moved)


def _line_search(costs: LinkCosts, flows: Floats, change: Floats) -> float:
    """Return the share of `change`, at most 1, that lowers the Beckmann objective most."""
    touched = np.flatnonzero(change)
    costs, flows, change = costs[touched], flows[touched], change[touched]

    def slope(step: float) -> float:
        return float(change @ costs(np.maximum(flows + step * change, 0)))

    if slope(1) <= 0:
        return 1.0
    return float(brentq(slope, 0, 1, rtol=1e-2, disp=False)) if slope(0) < 0 else 0.0


def _without_repeats(paths: Paths) -> Paths:
    """Return each path once, where it first stands, with the sum of its flows."""
    links = paths.links.sorted_indices()
    first: dict[tuple[int, bytes], int] = {}
    bounds = zip(paths.pairs.tolist(), links.indptr[:-1], links.indptr[1:], strict=True)
    original = [
        first.setdefault((pair, links.indices[start:end].tobytes()), path)
        for path, (pair, start, end) in enumerate(bounds)
    ]
    flows = np.bincount(original, paths.flows, len(original)).astype(np.float64)
    return Paths(links, paths.pairs, flows)[np.unique(original)]
