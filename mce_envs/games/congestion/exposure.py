"""Expected route costs, from one entry per (member, resource that its routes disagree on)."""

import numpy as np

from mce_envs.arrays import Array, Engine
from mce_envs.arrays.sparse import Incidence, offsets, ranges
from mce_envs.checks import check_size
from mce_envs.games.congestion.costs import ExpectationMaker, Users, changed
from mce_envs.games.congestion.routes import RouteSets
from mce_envs.games.params import Params

_MAX_ENTRIES = 50_000_000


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
            block = expected(e, params.common, players_last(e, probabilities[span], width))
            block = changed(params.effects, block, e.constant(rows))
            pieces.append(e.permute(block, (0, 2, 1)).reshape(-1, n_games))
        costs = e.xp.concat(pieces, axis=0)
        certain = e.take(e.gather_sums(self._from_proxies, costs), e.constant(self._route_of_slot))
        by_slot = e.gather_sums(self._from_entries, costs) + certain
        return players_last(e, e.take(by_slot, e.constant(self._slot_of)), members)


def players_last(e: Engine, x: Array, width: int) -> Array:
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
