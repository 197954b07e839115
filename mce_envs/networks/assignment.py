"""Find routes by solving the continuous traffic assignment with gradient projection.

The shortest paths of an empty network miss the equilibrium. The paths that carry flow in the
continuous equilibrium and in the system optimum contain it, with and without tolls.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from mce_envs.arrays.sparse import ranges
from mce_envs.checks import MAX_ACTIONS
from mce_envs.games.congestion.routes import RouteSets
from mce_envs.networks.aliases import Floats, Ints
from mce_envs.networks.link_costs import LinkCosts

_TARGET_GAP = 1e-6  # the relative gap: the share of all cost that shortest paths would save
_ACCEPTABLE_GAP = 1e-4  # once the usual searches are over
_USUAL_ROUTES = 8  # so many are cheap, and are kept even if fewer would do
_SEARCHES_PER_ROUTE = 5  # a search finds at most one new path for a pair, and not all stay in use
_USUAL_SEARCHES = _SEARCHES_PER_ROUTE * _USUAL_ROUTES
_TOTAL_TOLERANCE = 5e-4  # half of the promised 0.1%, because the solutions are not exact either
_PAIR_TOLERANCE = 1e-2  # so that a small pair is not lost in a large network's total
_SWEEPS_PER_SEARCH = 4
_BLOCKS = 16
_ROUNDING = 1e-12


class RoutesCutWarning(UserWarning):
    """`max_routes` has left out routes that carry flow."""


class Search(Protocol):
    """What the assignment needs of `ShortestPaths`."""

    def cheaper_than(
        self, link_costs: Floats, bounds: Floats
    ) -> tuple[Floats, Ints, sparse.csr_matrix]: ...


@dataclass(frozen=True)
class Paths:
    """Paths sorted by pair: a (path, link) matrix of ones, and each path's pair and flow."""

    links: sparse.csr_matrix
    pairs: Ints
    flows: Floats

    @classmethod
    def of(cls, routes: RouteSets) -> "Paths":
        """Return a game's routes, without flow."""
        pairs = routes.population_of_route
        entries = np.ones(len(routes.resources)), routes.resources, routes.route_starts
        links = sparse.csr_matrix(entries, shape=(len(pairs), routes.n_resources))
        return cls(links, pairs, np.zeros(len(pairs)))

    @classmethod
    def listed(cls, paths: Sequence[Sequence[Sequence[int]]], n_links: int) -> "Paths":
        """Return each pair's paths, given as lists of links, without flow."""
        flat = [sorted(path) for of_pair in paths for path in of_pair]
        used = np.array([link for path in flat for link in path], dtype=np.int64)
        entries = np.ones(len(used)), used, np.cumsum([0, *map(len, flat)])
        pairs = np.repeat(np.arange(len(paths)), [*map(len, paths)])
        return cls(sparse.csr_matrix(entries, (len(flat), n_links)), pairs, np.zeros(len(flat)))

    def route_sets(self, players: Ints) -> RouteSets:
        """Return the paths as the routes of so many `players` per pair."""
        starts, links = self.links.indptr.astype(np.int64), self.links.indices.astype(np.int64)
        return RouteSets(players, np.bincount(self.pairs), starts, links, self.links.shape[1])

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

    def repeated(self, pairs: Ints) -> "Paths":
        """Return paths whose pair k has those of `pairs[k]`."""
        counts = np.bincount(self.pairs)[pairs]
        chosen = self[ranges(self.starts()[pairs], counts)]
        return Paths(chosen.links, np.repeat(np.arange(len(pairs)), counts), chosen.flows)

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


def find_routes(
    search: Search,
    cost_cases: Sequence[LinkCosts],
    demand: Floats,
    max_routes: int | None = None,
    report: Callable[[float], None] = lambda done: None,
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
        report((len(solutions) + done) / len(cost_cases))

    for costs in cost_cases:
        paths = solve(search, costs, paths, max_searches, report_case)
        solutions.append(paths)
    paths = merge_repeats(solutions[0].joined(*solutions[1:]))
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
                stacklevel=5,
            )
            return kept
        if all(_suffice(kept, *case) for case in zip(cost_cases, solutions, strict=True)):
            return kept
        n_routes = math.ceil(1.25 * n_routes)
    return paths


def solve(
    search: Search,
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
    both = merge_repeats(Paths(routes.links, routes.pairs, 0 * routes.flows).joined(solution))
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


def merge_repeats(paths: Paths) -> Paths:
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
