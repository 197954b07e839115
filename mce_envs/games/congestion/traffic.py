"""A congestion game's structure: from players on routes to loads and rewards.

Its `Params.common` holds the rewards of the resources, which are minus their costs.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mce_envs.arrays import Array, Engine
from mce_envs.arrays.sparse import Incidence, offsets, ranges
from mce_envs.checks import check_size
from mce_envs.games.base import Choices, Structure, Switches, SwitchTable
from mce_envs.games.congestion.costs import (
    Costs,
    ExpectationMaker,
    PolynomialCosts,
    Users,
    changed,
    expectation_for,
)
from mce_envs.games.congestion.routes import MAX_SWITCHES, RouteSets
from mce_envs.games.params import Params

_MAX_ENTRIES = 50_000_000  # of an `Exposure`


class Traffic(Structure, ABC):
    _on_host: Costs

    @abstractmethod
    def loads(self, e: Engine, counts: Array) -> Array:
        """Return the number of players on each resource, (resources, games, 1)."""

    def potential(self, e: Engine, params: Params, choices: Choices) -> Array:
        loads, effects = self.loads(e, choices.counts), params.effects
        if effects.extra is not None:
            effects = effects._replace(extra=effects.extra * loads)
        return e.sum(changed(effects, params.common.summed(e, loads, self._on_host))[..., 0], 0)


def traffic_for(routes: RouteSets, all_rewards: Sequence[Costs]) -> Traffic:
    """Return the structure that is exact for each of `all_rewards`, which are of one kind."""
    return (ParallelTraffic if routes.is_parallel else RoutedTraffic)(routes, all_rewards)


class ParallelSwitches:
    """A player who switches to b gets `join[b]` wherever it comes from: no table is needed."""

    def __init__(self, choices: Choices, stay: Array, join: Array, crowding_hurts: bool) -> None:
        self._choices, self._stay, self._join = choices, stay, join
        self._crowding_hurts = crowding_hurts
        self.payoffs = choices.engine.take(stay.reshape(-1), choices.cells)

    def deviations(self) -> Array:
        return self._choices.engine.set_chosen(self._join, self._choices.actions, self.payoffs)

    def gains(self) -> Array:
        e = self._choices.engine
        best = e.max(self._join, 0)
        if not self._crowding_hurts:  # else joining one's own action again is no gain anyway
            on_top = self._join == best
            second = e.max(e.xp.where(on_top, -e.xp.inf, self._join), 0)
            best = e.xp.where(on_top & (e.count_true(on_top) == 1), second, best)
        return best - self._stay


class ParallelTraffic(Traffic):
    """One population, in which action a is resource a."""

    def __init__(self, routes: RouteSets, all_rewards: Sequence[Costs]) -> None:
        expectation, self._on_host = expectation_for(all_rewards), all_rewards[0]
        everyone = routes.users.astype(np.float64).reshape(-1, 1, 1)
        self._of_players, self._of_all = expectation(Users()), expectation(Users(groups=everyone))
        self._crowding_hurts = all(rewards.never_rises() for rewards in all_rewards)

    def loads(self, e: Engine, counts: Array) -> Array:
        return counts

    def switches(self, e: Engine, params: Params, choices: Choices) -> Switches:
        both = changed(params.effects, params.common.now_and_joined(e, choices.counts))
        return ParallelSwitches(choices, both[0], both[1], self._crowding_hurts)

    def expected(self, e: Engine, params: Params, profile: Array) -> Array:
        return changed(params.effects, self._of_players(e, params.common, profile))

    def expected_under_centroids(self, e: Engine, params: Params, centroids: Array) -> Array:
        return changed(params.effects, self._of_all(e, params.common, centroids))


class RoutedTraffic(Traffic):
    """Populations whose routes are sets of resources."""

    def __init__(self, routes: RouteSets, all_rewards: Sequence[Costs]) -> None:
        self._routes, self._expectation = routes, expectation_for(all_rewards)
        self._on_host, (m, populations) = all_rewards[0], routes.route_of.shape
        self._can_pool = populations == 1 or isinstance(all_rewards[0], PolynomialCosts)
        n_routes = len(routes.population_of_route)
        check_size("the table of switches between routes", m * m * populations, "use fewer routes")
        self._to_routes = Incidence(
            routes.route_of.ravel(), np.arange(m * populations), (n_routes, m * populations)
        )
        switches = routes.routes_per_population[routes.population_of_route[routes.route_of_entry]]
        check_size("the switches between routes", switches.sum(), "use fewer routes", MAX_SWITCHES)

    @cached_property
    def _switch_tables(self) -> tuple[Incidence, np.ndarray, np.ndarray]:
        """The `_switch_matrix`, its rows for all switches, and its rows for staying."""
        to_switches, switch_of = _switch_matrix(self._routes)
        actions = np.arange(len(switch_of))
        return to_switches, switch_of.ravel(), switch_of[actions, actions].ravel()

    def loads(self, e: Engine, counts: Array) -> Array:
        by_action = e.permute(counts, (0, 2, 1)).reshape(-1, counts.shape[1])
        by_route = e.gather_sums(self._to_routes, by_action)
        return e.gather_sums(self._routes.uses, by_route)[..., None]

    def switches(self, e: Engine, params: Params, choices: Choices) -> Switches:
        m, n_games, populations = choices.counts.shape
        to_switches, switch_of, stay_of = self._switch_tables
        both = params.common.now_and_joined(e, self.loads(e, choices.counts))
        rewards = e.gather_sums(to_switches, changed(params.effects, both).reshape(-1, n_games))

        def at(places: np.ndarray) -> Array:
            return _players_last(e, e.take(rewards, e.constant(places)), populations)

        stay = at(stay_of)
        return SwitchTable(choices, stay, lambda: at(switch_of).reshape(m, *stay.shape))

    @cached_property
    def _of_players(self) -> "Exposure":
        return Exposure(self._routes, self._expectation, pooled=False)

    @cached_property
    def _of_populations(self) -> "Exposure":
        return Exposure(self._routes, self._expectation, pooled=True)

    def expected(self, e: Engine, params: Params, profile: Array) -> Array:
        return self._of_players(e, params, profile)

    def expected_under_centroids(self, e: Engine, params: Params, centroids: Array) -> Array:
        if self._can_pool:
            return self._of_populations(e, params, centroids)
        population_of, first_players = self._members
        profile = e.take(centroids, e.constant(population_of), -1)
        return e.take(self.expected(e, params, profile), e.constant(first_players), -1)

    @cached_property
    def _members(self) -> tuple[np.ndarray, np.ndarray]:
        sizes = self._routes.population_sizes
        return np.repeat(np.arange(len(sizes)), sizes), offsets(sizes)


def _switch_matrix(routes: RouteSets) -> tuple[Incidence, np.ndarray]:
    """Return the matrix from [c(load); c(load + 1)] to the cost of each switch, and its rows.

    A switch is an ordered pair of one population's distinct routes: the player already counts in
    the resources that the two share. Row `[b, a, population]` is the switch from a to b.
    """
    population, target = routes.population_of_route, routes.route_of_entry
    choices = routes.routes_per_population[population]
    first_switch = offsets(choices)
    repeats = choices[target]
    resource = np.repeat(routes.resources.astype(np.int64), repeats)
    origin = ranges(routes.first_route[population[target]], repeats)
    shared = np.isin(
        origin * routes.n_resources + resource, target * routes.n_resources + routes.resources
    )
    matrix = Incidence(
        ranges(first_switch[target], repeats),
        resource + routes.n_resources * ~shared,
        (int(choices.sum()), 2 * routes.n_resources),
    )
    return matrix, first_switch[routes.route_of][:, None] + (routes.route_of - routes.first_route)


class Exposure:
    """Maps members' mixed strategies to their expected route rewards, both (m, games, members).

    A member is a player or, if `pooled`, a whole population that plays one mixed strategy. A
    resource on all routes of a population is a certain load, and costs no work per member. The
    others get one entry per member. Resources with similar numbers of entries form a dense block.
    """

    def __init__(self, routes: RouteSets, expectation: ExpectationMaker, pooled: bool) -> None:
        sizes = routes.population_sizes
        members = np.ones_like(sizes) if pooled else sizes
        resource, population, pair_of_use = routes.reach
        certain = np.bincount(pair_of_use) == routes.routes_per_population[population]
        certain_load = np.bincount(resource, sizes[population] * certain, routes.n_resources)
        # One entry, whose probability is always 1, stands for all the certain users of a resource.
        proxy = (certain_load > 0).astype(np.int64)
        pair_entries = members[population] * ~certain
        uncertain = np.bincount(resource, pair_entries, routes.n_resources).astype(np.int64)
        use_entries = pair_entries[pair_of_use]
        check_size(
            "exact expectations on these routes",
            use_entries.sum(),
            "use fewer players or routes, or metrics=('pure_ne_gap', 'welfare') with a learner "
            "that needs no expectation, such as JSFP",
            _MAX_ENTRIES,
        )
        blocks, resource_start, n_entries = _blocks(uncertain + proxy)
        pair_start = offsets(pair_entries) + (resource_start + proxy - offsets(uncertain))[resource]

        self._always = np.zeros((n_entries, 1))
        self._always[resource_start[proxy > 0]] = 1
        groups = self._always[:, 0].copy()
        groups[pair_start[~certain]] = sizes[population[~certain]]
        skipped = certain_load.astype(np.int64) - proxy
        self._blocks = []
        for rows, width in blocks:
            span = slice(resource_start[rows[0]], resource_start[rows[-1]] + width)
            block_groups = groups[span].reshape(-1, 1, width) if pooled else None
            expected = expectation(Users(rows, skipped[rows], block_groups))
            self._blocks.append((span, width, rows, expected))

        # A slot is a (distinct route, member) pair.
        route_members = members[routes.population_of_route]
        first_slot, n_slots = offsets(route_members), int(route_members.sum())
        place = ranges(np.zeros_like(members), members)
        self._slot_of = (np.repeat(first_slot[routes.route_of], members, axis=1) + place).ravel()
        self._route_of_slot = np.repeat(np.arange(len(route_members)), route_members)
        cells = len(self._slot_of)
        self._to_slots = Incidence(self._slot_of, np.arange(cells), (n_slots, cells))
        self._to_entries = Incidence(
            ranges(pair_start[pair_of_use], use_entries),
            ranges(first_slot[routes.route_of_entry], use_entries),
            (n_entries, n_slots),
        )
        self._from_entries = self._to_entries.transposed()
        sure = certain[pair_of_use]
        self._from_proxies = Incidence(
            routes.route_of_entry[sure],
            resource_start[routes.resources[sure]],
            (len(route_members), n_entries),
        )

    def __call__(self, e: Engine, params: Params, profile: Array) -> Array:
        m, n_games, members = profile.shape
        if not self._blocks:
            return e.full((m, n_games, members), 0)
        slots = e.gather_sums(self._to_slots, e.permute(profile, (0, 2, 1)).reshape(-1, n_games))
        probabilities = e.gather_sums(self._to_entries, slots) + e.constant(self._always)
        pieces = []
        for span, width, rows, expected in self._blocks:
            block = expected(e, params.common, _players_last(e, probabilities[span], width))
            block = changed(params.effects, block, e.constant(rows))
            pieces.append(e.permute(block, (0, 2, 1)).reshape(-1, n_games))
        costs = e.xp.concat(pieces, axis=0)
        certain = e.take(e.gather_sums(self._from_proxies, costs), e.constant(self._route_of_slot))
        by_slot = e.gather_sums(self._from_entries, costs) + certain
        return _players_last(e, e.take(by_slot, e.constant(self._slot_of)), members)


def _players_last(e: Engine, x: Array, width: int) -> Array:
    """Return `x` (rows · width, games) as (rows, games, width), in that order in memory too."""
    n_games = x.shape[1]
    return (
        e.permute(x.reshape(-1, width, n_games), (0, 2, 1)).reshape(-1).reshape(-1, n_games, width)
    )


def _blocks(entries: np.ndarray) -> tuple[list[tuple[np.ndarray, int]], np.ndarray, int]:
    """Group resources by size; return (resources, width) pairs, each one's start, and the total."""
    size_class = np.frexp(entries)[1]
    blocks, starts, total = [], np.zeros_like(entries), 0
    for size in np.unique(size_class[entries > 0]):
        rows = np.flatnonzero(size_class == size)
        width = int(entries[rows].max())
        blocks.append((rows, width))
        starts[rows] = total + width * np.arange(len(rows))
        total += width * len(rows)
    return blocks, starts, total
