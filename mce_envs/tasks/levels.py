"""The games of each split. Any change to them needs new versions of their tasks."""

import itertools
import warnings

import numpy as np

from mce_envs.games import (
    CongestionGame,
    DecomposableGame,
    Game,
    Pairwise,
    evacuation,
    parallel_roads,
    rides,
)

SEEDS = {
    "train": range(1000),
    "test": range(10_000, 10_200),
    "transfer": range(20_000, 20_020),
    "validation": range(30_000, 30_200),
}
_PLAYERS = dict.fromkeys(SEEDS, 60) | {"transfer": 1000}
_ACTIONS = 6  # in every split, so that a policy with a fixed output fits them all

N_DRIVERS = 60  # on a diamond, in every split
# A diamond's links: start-left, left-end, start-right, right-end, left-right and right-left.
_ROUTES = [[0, 1], [2, 3], [0, 4, 3], [2, 5, 1]]
_MIRRORED = [2, 3, 0, 1, 5, 4]
_FREE_FLOW = np.array([0.1, 1.0, 1.0, 0.1, 0.05, 1.0])
_DELAY_WITH_ALL = np.array([1.0, 0.1, 0.1, 1.0, 0.05, 0.05])


def roads(split: str) -> list[Game]:
    """Return six parallel roads with random quadratic costs."""
    return [parallel_roads(_PLAYERS[split], _ACTIONS, seed) for seed in SEEDS[split]]


def crowded_choices(split: str) -> list[Game]:
    """Return A.2 games in which a player pays 1 for each mean load on its action.

    Its preference for an action is the sum of a common part, uniform from 0 to 3, and a private
    part, uniform from 0 to 2. Only the others' play tells the two apart.
    """
    n, m = _PLAYERS[split], _ACTIONS
    crowding = Pairwise((1 - m * np.eye(m)) / n)  # the 1 centres it at an even split

    def level(seed: int) -> Game:
        rng = np.random.default_rng(seed)
        return DecomposableGame(rng.uniform(0, 3, m) + rng.uniform(0, 2, (n, m)), crowding)

    return [level(seed) for seed in SEEDS[split]]


def surges(split: str) -> list[Game]:
    """Return games of `rides`."""
    return [rides(_PLAYERS[split], seed) for seed in SEEDS[split]]


def floors(split: str) -> list[Game]:
    """Return games of `evacuation`."""
    return [evacuation(_PLAYERS[split], seed) for seed in SEEDS[split]]


def cities(split: str) -> list[Game]:
    """Return 3 by 3 grids that 20 drivers cross from each corner; for "transfer", Sioux Falls.

    Links have BPR costs, with log-normal free-flow times and uniform capacities.
    """
    if split == "transfer":
        return [published_city("SiouxFalls", vehicles_per_player=100)]
    routes, n_links = _routes_across_a_grid()

    def level(seed: int) -> Game:
        rng = np.random.default_rng(seed)
        times, capacities = rng.lognormal(0, 0.5, n_links), rng.uniform(7, 20, n_links)
        costs = [[t, 0, 0, 0, 0.15 * t / c**4] for t, c in zip(times, capacities, strict=True)]
        return CongestionGame(costs, routes, [20] * len(routes))

    return [level(seed) for seed in SEEDS[split]]


def cities_with_shortest_routes(split: str) -> list[Game]:
    """Return `cities`, but with routes through Sioux Falls that are the same on every machine."""
    if split != "transfer":
        return cities(split)
    from mce_envs import networks  # it loads SciPy and pandas

    return [networks.load("SiouxFalls", vehicles_per_player=100, k_shortest=_ACTIONS)]


def published_city(name: str, vehicles_per_player: float) -> Game:
    """Return a published road network with as many actions as the other levels.

    Its routes are those of an assignment, in which the version of SciPy breaks ties.
    """
    from mce_envs import networks  # it loads SciPy and pandas

    with warnings.catch_warnings(action="ignore", category=networks.RoutesCutWarning):
        return networks.load(name, vehicles_per_player, max_routes=_ACTIONS)


def _routes_across_a_grid() -> tuple[list[list[list[int]]], int]:
    """Return each corner's six direct routes to the opposite one, and the number of links."""
    links: dict[tuple[tuple[int, ...], ...], int] = {}
    routes: list[list[list[int]]] = []
    for corner in itertools.product((0, 2), repeat=2):
        routes.append([])
        for axes in sorted(set(itertools.permutations((0, 0, 1, 1)))):
            steps = np.eye(2, dtype=int)[list(axes)] * (1 - np.array(corner))
            nodes = map(tuple, np.cumsum([corner, *steps], axis=0).tolist())
            routes[-1].append([links.setdefault(x, len(links)) for x in itertools.pairwise(nodes)])
    return routes, len(links)


def any_traffic(split: str) -> list[Game]:
    """Return diamonds with light to heavy traffic, on which selfish routing may waste nothing."""
    return [_diamond(np.random.default_rng(seed), 0.01, 2) for seed in _seeds(split)]


def wasteful_traffic(split: str) -> list[Game]:
    """Return diamonds on which selfish routing wastes much, with log-normal values of time."""

    def level(seed: int) -> Game:
        rng = np.random.default_rng(seed)
        game = _diamond(rng, 0.4, 3)
        values = rng.lognormal(rng.normal(0, 0.3), 0.5, N_DRIVERS)
        return game.with_tolls(np.zeros(game.n_resources), values_of_time=values)

    return [level(seed) for seed in _seeds(split)]


def _seeds(split: str) -> range:
    """Return the seeds of the levels; "transfer" has as many as "test", since they stay small."""
    first = SEEDS[split].start
    return range(first, first + max(len(SEEDS[split]), len(SEEDS["test"])))


def _diamond(rng: np.random.Generator, lightest: float, heaviest: float) -> CongestionGame:
    """Return a diamond with BPR costs, whose delays have a log-uniform factor between the two.

    Drivers cross it from its start by its left or right corner to its end, and may change sides on
    a bridge. As in Braess's network, two opposite links are narrow: fast until they fill up.
    """
    traffic = np.exp(rng.uniform(np.log(lightest), np.log(heaviest)))
    costs = np.zeros((len(_FREE_FLOW), 5))
    costs[:, 0] = _FREE_FLOW * rng.lognormal(0, 0.25, len(costs))
    costs[:, 4] = _DELAY_WITH_ALL * rng.lognormal(0, 0.25, len(costs)) * traffic / N_DRIVERS**4
    costs = costs[_MIRRORED] if rng.random() < 0.5 else costs
    return CongestionGame(costs.tolist(), _ROUTES, N_DRIVERS)
