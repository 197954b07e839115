"""Versioned suites of games or of tasks. A suite never changes: other games make a new version."""

import itertools
import warnings
from typing import Any

import numpy as np

from mce_envs import specs
from mce_envs.checks import check_int
from mce_envs.games import Game


def instances(text: str, count: int) -> list[str]:
    """Return the texts of a random game with the seeds 0 to `count` - 1.

    >>> instances("parallel_roads:n_players=50", 2)
    ['parallel_roads:n_players=50,seed=0', 'parallel_roads:n_players=50,seed=1']
    """
    _, options = specs.parse(text)
    return [f"{text}{',' if options else ':'}seed={seed}" for seed in range(count)]


def grid_city(n_players: int = 120, size: int = 4, n_pairs: int = 1, seed: int = 0) -> Game:
    """Return a square grid of two-way streets, whose drivers cross it by up to eight routes.

    They are shared equally among `n_pairs` trips, at most six, between opposite corners and
    sides. `seed` draws free-flow times and capacities, and costs follow the BPR formula.
    """
    import pandas as pd

    from mce_envs import networks

    crossings = np.arange(check_int("size", size, 3, 100) ** 2).reshape(size, size)
    trips = [(0, size**2 - 1), (size - 1, size**2 - size), (size, 2 * size - 1)]
    trips = (trips + [trip[::-1] for trip in trips])[: check_int("n_pairs", n_pairs, 1, 6)]
    streets = [pair for line in (*crossings, *crossings.T) for pair in itertools.pairwise(line)]
    links = pd.DataFrame(streets + [pair[::-1] for pair in streets])
    links.columns = ["init_node", "term_node"]
    random = np.random.default_rng(check_int("seed", seed))
    per_trip = check_int("n_players", n_players, 1) / n_pairs
    links["free_flow_time"] = random.uniform(1, 2, len(links))
    links["capacity"] = random.uniform(0.5, 1.5, len(links)) * per_trip * n_pairs**0.5 / 4
    demand = dict.fromkeys(trips, per_trip)
    with warnings.catch_warnings(action="ignore", category=networks.RoutesCutWarning):
        return networks.from_tables(links, demand, max_routes=8, b=0.15, power=4)


def _games(*texts: str) -> dict[str, str]:
    return {text: f"{__name__}:{text}" if text.startswith("grid_city") else text for text in texts}


_QUICK = _games(
    *instances("parallel_roads:n_players=30,n_roads=4", 2),
    "braess:n_players=6",
    *instances("random_decomposable:n_players=12", 2),  # A.2
    "coordination:n_players=20",  # A.3
    "grid_city:n_players=30,size=3",
)
_CORE = _games(
    *instances("parallel_roads:n_players=20,n_roads=4", 2),
    *instances("parallel_roads:n_players=100,n_roads=10", 2),
    "braess:n_players=60",
    "el_farol:n_players=100",
    *instances("channel_selection:n_players=50", 2),  # A.2
    *instances("random_decomposable:n_players=12", 2),  # A.2
    *instances("random_decomposable:n_players=30,preference_scale=0", 2),  # A.3
    "coordination:n_players=100",  # A.3
    "beach:n_players=100",  # A.3
    *instances("grid_city:n_players=30,size=3", 2),
    *instances("grid_city:n_players=120,size=5", 2),
)
_LARGE = _games(
    *instances("parallel_roads:n_players=1000", 2),
    *instances("parallel_roads:n_players=10000", 2),
    "braess:n_players=6000",
    *instances("channel_selection:n_players=5000", 2),  # A.2
    *instances("random_decomposable:n_players=1000,preference_scale=0", 2),  # A.3
    "coordination:n_players=10000",  # A.3
    *instances("grid_city:n_players=3000,size=8,n_pairs=6", 2),
    "SiouxFalls:vehicles_per_player=100",
    "Anaheim:vehicles_per_player=20",
)
_LEARNERS_V1 = (
    *("adaptive_play", "best_reply", "better_reply", "distributed_ecfp", "ecfp", "exp3", "fp"),
    *("hedge", "jsfp", "log_linear", "proportional", "q_learning", "random", "regret_matching"),
    *("sampled_fp", "simple_experimentation"),
)
# Cities have many populations, and distributed ECFP is defined for one.
_FOR_CITIES = [name for name in _LEARNERS_V1 if name != "distributed_ecfp"]
_UNCHANGED_TASKS = [f"{name}-v1" for name in ("settle", "incidents", "noisy", "bandit", "centroid")]
_TASKS_V1 = [*_UNCHANGED_TASKS, "city-v1", "fleet-v1", "tolls-v1"]
_TASKS_V2 = [*_UNCHANGED_TASKS, "city-v2", "fleet-v1", "tolls-v1", "rides-v1", "evacuation-v1"]

SUITES: dict[str, dict[str, Any]] = {
    "quick-v1": {"games": _QUICK, "rounds": 500, "seeds": 5, "learners": _LEARNERS_V1},
    "core-v1": {"games": _CORE, "rounds": 2000, "seeds": 10, "learners": _LEARNERS_V1},
    "large-v1": {"games": _LARGE, "rounds": 2000, "seeds": 5, "learners": _FOR_CITIES},
    "tasks-v1": {"tasks": _TASKS_V1, "seeds": 5},
    "tasks-v2": {"tasks": _TASKS_V2, "seeds": 5},
}
"""The settings of each suite, by its id."""

SUITE_IDS = {name: id_ for id_ in SUITES for name in (id_.partition("-")[0], id_)}
"""Each id by itself, and the newest of each kind by its plain name too."""
