"""The games of each split. Any change to them needs new versions of their tasks."""

import itertools
import warnings

import numpy as np

from mce_envs.games import CongestionGame, DecomposableGame, Game, Pairwise, parallel_roads

SEEDS = {
    "train": range(1000),
    "test": range(10_000, 10_200),
    "transfer": range(20_000, 20_020),
    "validation": range(30_000, 30_200),
}
_PLAYERS = dict.fromkeys(SEEDS, 60) | {"transfer": 1000}
_ACTIONS = 6  # in every split, so that a policy with a fixed output fits them all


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


def published_city(name: str, vehicles_per_player: float) -> Game:
    """Return a published road network with as many actions as the other levels."""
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
