"""One small game of each family and kernel, and what the tests of the engines share."""

import numpy as np

import mce_envs
from mce_envs import games
from mce_envs.arrays import engine_of
from mce_envs.core.info import METRICS
from mce_envs.observations import PARTS, Centroid, Regrets

EVERY_METRIC = tuple(name for name in METRICS if name != "potential")  # some games have none
EVERY_PART = (*PARTS, Centroid(step_size=0.3), Regrets(forgetting=0.2), Regrets(forgetting=1))
_ROUTES = [[[0, 1], [2, 3], [0, 4, 3]], [[1, 2], [1, 4]]]


def _numbers(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def _tolled_polynomial_routes():
    return games.CongestionGame(_numbers(5, 4), _ROUTES, [3, 2], _numbers(5, 3)).with_tolls()


FAMILIES = {
    "parallel polynomial": lambda: games.parallel_roads(7, 3),
    "parallel table": lambda: games.CongestionGame([np.sqrt, np.cos, np.exp], n_players=4),
    "routed polynomial": _tolled_polynomial_routes,
    "routed table": lambda: games.CongestionGame([np.sqrt, np.log] * 2 + [np.sin], _ROUTES, [1, 2]),
    "separable": lambda: games.DecomposableGame(_numbers(3, 2), games.Separable([np.sqrt, np.cos])),
    "pairwise": lambda: games.DecomposableGame(
        _numbers(5, 3), games.Pairwise(np.cov(_numbers(3, 4)))
    ),
    "aggregative": lambda: games.DecomposableGame(
        _numbers(3, 3), games.Aggregative([0, 1, 3], np.sin)
    ),
    "plain function": lambda: games.DecomposableGame(
        _numbers(3, 3), lambda counts: np.sqrt(counts.max(axis=-1))
    ),
    "normal form": lambda: games.NormalFormGame(_numbers(3, 2, 2, 2)),
}


def random_actions(game, *batch, seed=0):
    return np.random.default_rng(seed).integers(game.n_actions, size=(*batch, game.n_players))


def random_profile(game, *batch):
    return np.random.default_rng(1).dirichlet(np.ones(game.n_actions), (*batch, game.n_players))


def assert_agree(actual, expected, tolerance=1e-9, where="result"):
    """Compare arrays of any engine, in nested tuples, lists and dicts, with NumPy's."""
    if expected is None:
        assert actual is None, where
    elif isinstance(expected, dict):
        assert list(actual) == list(expected), where
        for key in expected:
            assert_agree(actual[key], expected[key], tolerance, f"{where}[{key!r}]")
    elif isinstance(expected, tuple | list):
        for place, pair in enumerate(zip(actual, expected, strict=True)):
            assert_agree(*pair, tolerance, f"{where}[{place}]")
    else:
        actual = engine_of(actual).to_numpy(actual)
        assert actual.shape == np.shape(expected), where
        np.testing.assert_allclose(
            actual, expected, tolerance, tolerance, equal_nan=False, err_msg=where
        )


def episode(game, engine, rounds=3, **options):
    """Return all that a batch of two games gives in an episode of seeded random actions."""
    options = {"observation": EVERY_PART, "metrics": EVERY_METRIC, "dtype": "float64"} | options
    env = mce_envs.batch_env(game, 2, engine=engine, max_cycles=rounds, **options)
    actions = random_actions(game, rounds, 2)[..., env.players]
    return [env.reset(seed=0), *map(env.step, actions), env.final_metrics]
