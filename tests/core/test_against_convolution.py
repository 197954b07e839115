"""Expectations in games of 2,000 players equal direct convolution."""

import numpy as np
import pytest
from enumeration import as_function, law_of_sum

from mce_envs import games, metrics
from mce_envs.arrays import Engine, NumPyEngine

N = 2000
WATCHED = [0, 1, 2, 3, N - 1]
COSTS = {
    "quadratic": [1, 0.01, 1e-5],
    "sixth power": [0, 0, 0, 0, 0, 0, 1],
    "stepped": lambda k: 1 + 10 * (k > 3) + 100 * (k > 1000),
    "fractional": lambda k: 1 + 0.15 * (k / 300) ** 3.5,
    "power 17": lambda k: k**17,
    "power 17 as coefficients": [1, *[0] * 16, 1],
    "exponential": lambda k: np.exp(0.3 * k),
    "cliff": lambda k: 1 + 1e40 * (k > 1280),
}


@pytest.fixture(autouse=True, params=["loops", pytest.param("arrays", marks=pytest.mark.slow)])
def method(request, monkeypatch):
    """NumPy's compiled loops, or the array operations of JAX and torch."""
    if request.param == "arrays":
        monkeypatch.setattr(NumPyEngine, "by_loop", Engine.by_loop)


def chances(kind):
    rng = np.random.default_rng(0)
    p = {
        "mixed": rng.random(N),
        "rare": rng.random(N) * 1e-7,
        "seldom": rng.random(N) * 2e-3,
        "nearly sure": 1 - rng.random(N) * 1e-4,
        "0, 1/2 and 1": rng.integers(3, size=N) / 2,
        "all 1/2": np.full(N, 0.5),
    }.get(kind)
    if p is None:
        return np.full(N, float(kind))
    if kind != "all 1/2":
        p[:3] = 0, 0.5, 1
    return p


def expected_cost(cost, others):
    law = law_of_sum(np.stack([1 - others, others], axis=1))
    return law @ as_function(cost)(np.arange(1.0, len(law) + 1))


KINDS = ["mixed", "rare", "seldom", "nearly sure", "0, 1/2 and 1", "all 1/2", "0", "1"]


@pytest.mark.parametrize("kind", KINDS)
def test_expected_costs(kind):
    p = chances(kind)
    q = np.stack([p, 1 - p], axis=1)
    laws = [law_of_sum(np.delete(q, i, axis=0)[:, ::-1]) for i in WATCHED]
    for name, cost in COSTS.items():
        wanted = np.array(laws) @ as_function(cost)(np.arange(1.0, N + 1))
        parallel = games.CongestionGame([cost, [0]], n_players=N)
        two_populations = games.CongestionGame([[0], cost], [[[1], [0]]] * 2, [700, N - 700])
        for game in (parallel, two_populations):
            actual = -game.expected_payoffs(q)[WATCHED, 0]
            np.testing.assert_allclose(actual, wanted, rtol=1e-8, err_msg=name)


@pytest.mark.parametrize("kind", KINDS)
def test_expected_costs_against_the_centroid(kind):
    p = chances(kind)
    q = np.stack([p, 1 - p], axis=1)
    law = law_of_sum([[1 - p.mean(), p.mean()]] * (N - 1))
    for name, cost in COSTS.items():
        # The other road is free, so whoever uses this one most would save its share of the cost.
        wanted = p.max() * law @ as_function(cost)(np.arange(1.0, N + 1))
        game = games.CongestionGame([cost, [0]], n_players=N)
        np.testing.assert_allclose(metrics.mce_gap(game, q), wanted, rtol=1e-8, err_msg=name)


@pytest.mark.parametrize("name", ["quadratic", "fractional"])
def test_a_resource_that_some_populations_cannot_avoid(name):
    cost, p = COSTS[name], chances("mixed")
    game = games.CongestionGame([cost, [0]], [[[0], [1]], [[0], [0, 1]]], [N - 500, 500])
    used = np.where(np.arange(N) < N - 500, p, 1)
    actual = -game.expected_payoffs(np.stack([p, 1 - p], axis=1))[WATCHED, 0]
    wanted = [expected_cost(cost, np.delete(used, i)) for i in WATCHED]
    np.testing.assert_allclose(actual, wanted, rtol=1e-8)


def test_aggregative_term():
    values = np.array([0, 1, 3, 4])
    q = np.random.default_rng(0).dirichlet(np.ones(4), N)

    def squeeze(x):
        return x * np.exp(-(((x - 3900) / 200) ** 2))

    def expected(others):
        law = law_of_sum(np.insert(others, 2, 0, axis=1))
        return np.array([law @ squeeze(np.arange(len(law)) + v) for v in values])

    game = games.DecomposableGame(np.zeros((N, 4)), games.Aggregative(values, squeeze))
    wanted = [expected(np.delete(q, i, axis=0)) for i in (0, N - 1)]
    np.testing.assert_allclose(game.expected_payoffs(q)[[0, -1]], wanted, rtol=1e-10)
    against_centroid = expected(np.tile(q.mean(axis=0), (N - 1, 1)))
    gap = against_centroid.max() - (q @ against_centroid).min()
    np.testing.assert_allclose(metrics.mce_gap(game, q), gap, rtol=1e-8)


def test_separable_term():
    functions, p = [COSTS["stepped"], COSTS["fractional"]], chances("mixed")
    q = np.stack([p, 1 - p], axis=1)
    game = games.DecomposableGame(np.zeros((N, 2)), games.Separable(functions))
    on_first = np.arange(N)
    law = law_of_sum(q[:-1, ::-1])
    wanted = [law @ (functions[0](on_first + x) + functions[1](N - on_first - x)) for x in (1, 0)]
    np.testing.assert_allclose(game.expected_payoffs(q)[-1], wanted, rtol=1e-10)


@pytest.mark.parametrize("n", [3, 4, 7, 16, 33, 100, 129, 257, 600])
@pytest.mark.parametrize("mean", [0.02, 0.5, 0.8, 0.98])
def test_sizes_at_which_the_windows_begin_to_cut(n, mean):
    p = np.random.default_rng(n).beta(10 * mean, 10 * (1 - mean), n)
    q = np.stack([p, 1 - p], axis=1)

    def cost(k):
        return 2 + np.sin(k)

    game = games.CongestionGame([cost, [0]], n_players=n)
    np.testing.assert_allclose(-game.expected_payoffs(q)[0, 0], expected_cost(cost, p[1:]), 1e-11)
    pooled = expected_cost(cost, np.full(n - 1, p.mean()))
    np.testing.assert_allclose(metrics.mce_gap(game, q), p.max() * pooled, 1e-11)
