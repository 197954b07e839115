"""Which resources each population's routes use, as flat arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mce_envs.arrays.sparse import Incidence, offsets, ranges
from mce_envs.checks import MAX_PLAYERS, check_int, check_list, check_shape

MAX_SWITCHES = 100_000_000  # each route's resources, once for each route of its population


@dataclass(frozen=True, eq=False)
class RouteSets:
    """Routes numbered population by population.

    Route k uses `resources[route_starts[k]:route_starts[k + 1]]`, each at most once. Each route
    has at least one action.

    Attributes:
        numbering: Which of its own routes each action of a population takes, (m, populations).
            By default a population takes them in order, and repeats them to fill the actions.
    """

    population_sizes: np.ndarray
    routes_per_population: np.ndarray
    route_starts: np.ndarray
    resources: np.ndarray
    n_resources: int
    numbering: np.ndarray | None = None

    @cached_property
    def n_actions(self) -> int:
        return len(self.route_of)

    @cached_property
    def first_route(self) -> np.ndarray:
        return offsets(self.routes_per_population)

    @cached_property
    def route_of(self) -> np.ndarray:
        """The route behind each action, (m, populations)."""
        return self.first_route + (self._in_order() if self.numbering is None else self.numbering)

    @cached_property
    def action_of_route(self) -> np.ndarray:
        """The lowest action that takes each route."""
        return np.unique(self.route_of, return_index=True)[1] // len(self.population_sizes)

    def _in_order(self) -> np.ndarray:
        return np.arange(self.routes_per_population.max())[:, None] % self.routes_per_population

    def _numbered(self, numbering: np.ndarray) -> Self:
        is_default = np.array_equal(numbering, self._in_order())
        return replace(self, numbering=None if is_default else numbering)

    def keeping_actions_of(self, old: "RouteSets") -> Self:
        """Return these routes, of which each population's first are `old`'s, under its actions.

        The other routes get new actions, in whole blocks of the old m. A new action j · m + a that
        no route needs repeats action a.
        """
        m, added = old.n_actions, self.routes_per_population - old.routes_per_population
        numbering = np.tile(old.route_of - old.first_route, (1 + -(-added.max() // m), 1))
        places = np.arange(len(numbering) - m)[:, None]
        numbering[m:] = np.where(places < added, old.routes_per_population + places, numbering[m:])
        return self._numbered(numbering)

    def substituted(self, substitutes: np.ndarray) -> "RouteSets":
        """Return the routes that are left when each action is a copy of its substitute."""
        taken = np.take_along_axis(self.route_of, substitutes, 0)
        kept, route_of = np.unique(taken, return_inverse=True)
        lengths = np.diff(self.route_starts)[kept]
        counts = np.bincount(self.population_of_route[kept])
        used = self.resources[ranges(self.route_starts[kept], lengths)]
        starts = np.append(0, lengths.cumsum())
        routes = RouteSets(self.population_sizes, counts, starts, used, self.n_resources)
        return routes._numbered(route_of.reshape(substitutes.shape) - routes.first_route)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of the resources' `values` along each action's route, (m, populations)."""
        n_routes = len(self.population_of_route)
        return np.bincount(self.route_of_entry, values[self.resources], n_routes)[self.route_of]

    def equals(self, other: "RouteSets") -> bool:
        ours, theirs = self.definition(), other.definition()
        return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))

    @cached_property
    def population_of_route(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.population_sizes)), self.routes_per_population)

    @cached_property
    def route_of_entry(self) -> np.ndarray:
        """The route that each entry of `resources` belongs to."""
        return np.repeat(np.arange(len(self.route_starts) - 1), np.diff(self.route_starts))

    @cached_property
    def uses(self) -> Incidence:
        """Which route uses which resource, (resources, routes)."""
        shape = self.n_resources, len(self.population_of_route)
        return Incidence(self.resources, self.route_of_entry, shape)

    @cached_property
    def used_by(self) -> Incidence:
        """The same, (routes, resources)."""
        return self.uses.transposed()

    def definition(self) -> list[np.ndarray]:
        arrays = [self.routes_per_population, self.route_starts, self.resources]
        return arrays if self.numbering is None else [*arrays, self.numbering]

    @cached_property
    def reach(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct (resource, population) pairs, in that order, and the pair of each entry."""
        populations = len(self.population_sizes)
        keys = self.resources.astype(np.int64) * populations
        pairs, pair_of_entry = np.unique(
            keys + self.population_of_route[self.route_of_entry], return_inverse=True
        )
        return pairs // populations, pairs % populations, pair_of_entry

    @cached_property
    def users(self) -> np.ndarray:
        """The most players that can be on each resource; at least 1, so that each has a cost."""
        resource, population, _ = self.reach
        sizes = self.population_sizes[population]
        return np.bincount(resource, sizes, self.n_resources).astype(np.int64).clip(1)

    @cached_property
    def is_parallel(self) -> bool:
        """Whether there is one population, and action a is resource a."""
        return (
            len(self.population_sizes) == 1
            and self.numbering is None
            and np.array_equal(self.resources, np.arange(self.n_resources))
            and np.array_equal(self.route_starts, np.arange(self.n_resources + 1))
        )


def population_sizes_from(n_players: Any) -> list[int]:
    """Return the sizes that a user gave as one number, or as one per population."""
    if not _is_list(n_players):
        return [check_int("n_players", n_players, 1, MAX_PLAYERS)]
    if not len(n_players):
        raise ValueError("n_players must name at least one population")
    return [check_int(f"n_players[{p}]", n, 1, MAX_PLAYERS) for p, n in enumerate(n_players)]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def route_sets_from(routes: Any, n_players: Any, n_resources: int) -> RouteSets:
    """Return the route sets that a user gave as nested lists."""
    sizes, several = population_sizes_from(n_players), _is_list(n_players)
    suffixes = [f"[{p}]" for p in range(len(sizes))] if several else [""]
    if routes is None:
        given = [[[r] for r in range(n_resources)]] * len(sizes)
    else:
        given = check_list("routes", routes, "route sets") if several else [routes]
    check_shape("routes", (len(given),), (len(sizes),), "hold one list of routes per population")
    sets = [
        _checked_routes(f"routes{suffix}", one_set, n_resources)
        for suffix, one_set in zip(suffixes, given, strict=True)
    ]
    flat = [route for one_set in sets for route in one_set]
    return RouteSets(
        np.array(sizes),
        np.array([len(one_set) for one_set in sets]),
        np.cumsum([0, *map(len, flat)]),
        np.array([resource for route in flat for resource in route], dtype=np.int64),
        n_resources,
    )


def _checked_routes(name: str, routes: Any, n_resources: int) -> list[list[int]]:
    checked = []
    for k, route in enumerate(check_list(name, routes, "routes")):
        resources = [
            check_int(f"each resource in {name}[{k}]", resource, 0, n_resources - 1)
            for resource in check_list(f"{name}[{k}]", route, "resource numbers")
        ]
        if len(set(resources)) < len(resources):
            raise ValueError(f"{name}[{k}] must not repeat a resource, got {resources}")
        checked.append(resources)
    if not checked:
        raise ValueError(f"{name} must hold at least one route")
    return checked
