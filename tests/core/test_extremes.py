"""Extreme games give right answers."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import mce_envs
from mce_envs import games, metrics
from mce_envs.core.dynamics import State
from mce_envs.core.repeated import PlayMemory
from mce_envs.core.rng import Draws
from mce_envs.statistics import EmpiricalCentroids, EmpiricalFrequencies

GAPS = ("ne_gap", "mce_gap", "pure_ne_gap", "consensus_gap", "nash_conv", "cce_gap")
LEARNERS = pytest.mark.parametrize("learner", mce_envs.agents.LEARNERS)


@LEARNERS
@pytest.mark.parametrize(
    "game",
    [
        games.CongestionGame([[1, 2]], n_players=5),
        games.CongestionGame([[3]] * 3, n_players=5),
        games.DecomposableGame(np.zeros((5, 3)), lambda counts: 0 * counts[..., 0]),
        games.NormalFormGame([[4.0]]),
    ],
    ids=["one action", "equal payoffs", "zero payoffs", "one player, one action"],
)
def test_no_gap_where_nobody_can_gain(game, learner):
    run = mce_envs.play(game, learner, rounds=10, metrics=GAPS, at=[1])
    assert all((run.metrics[name] == 0).all() for name in GAPS)


@pytest.mark.parametrize("learner", ["fp", "ecfp", "jsfp"])
def test_a_lone_player_finds_the_cheapest_road(learner):
    run = mce_envs.play(
        games.CongestionGame([[3], [0, 1], [2]], n_players=1), learner, 50, n_games=8
    )
    assert (run.actions == 1).all()


@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize("tabulated", [False, True])
def test_gaps_are_in_the_games_own_unit(unit, tabulated):
    costs = [[0, unit], [0.5 * unit, unit]]
    game = games.CongestionGame(
        [np.polynomial.Polynomial(c) for c in costs] if tabulated else costs, n_players=2
    )
    assert metrics.mce_gap(game, [[1, 0], [0, 1]]) / unit == pytest.approx(0.5, rel=1e-12)
    assert metrics.ne_gap(game, [[1, 0], [0.5, 0.5]]) / unit == pytest.approx(0.25, rel=1e-12)


def test_frequencies_do_not_drift_at_ten_million_rounds():
    """This starts deep into a run; benchmarks/long_run.py plays all the rounds."""
    statistics, t = (EmpiricalFrequencies(), EmpiricalCentroids()), 9_999_999
    scenario, counts = mce_envs.Scenario(games.parallel_roads(1, 3)), np.full((3, 1, 1), t / 3)
    dynamics = mce_envs.batch_env(scenario, observation="own_frequencies", metrics=()).dynamics
    assert dynamics.statistics == statistics[::-1]
    state = State(t, t, None, PlayMemory(None, ((counts, None), counts.copy()), None))
    for action in [0, 1, 2] * 10:
        state, now = dynamics.step(state, np.array([[action]]), Draws(*np.empty((4, 1, 0))))
    assert all((now.read(statistic) == 1 / 3).all() for statistic in statistics)


def test_a_float32_softmax_is_a_profile():
    weights = np.exp(np.random.default_rng(0).normal(size=(100, 10))).astype(np.float32)
    q, game = weights / weights.sum(axis=1, keepdims=True), games.parallel_roads()
    exact = weights.astype(float) / weights.astype(float).sum(axis=1, keepdims=True)
    assert metrics.ne_gap(game, q) == pytest.approx(metrics.ne_gap(game, exact), rel=1e-5)


def test_a_cost_function_is_called_once_on_all_loads():
    calls = []
    game = games.CongestionGame([lambda k: calls.append(k.copy()) or k, [1]], n_players=3)
    mce_envs.play(game.with_tolls(), "fp", 3)
    assert [(call.dtype, call.tolist()) for call in calls] == [(np.float64, [1, 2, 3])]


def test_games_built_from_lambdas_go_to_another_process():
    built = [
        games.CongestionGame([lambda k: k**0.5, [9]], n_players=4),
        games.DecomposableGame(np.zeros((4, 2)), lambda c: c[..., 0] * 3),
        games.DecomposableGame(np.zeros((4, 2)), games.Aggregative([2, 5], lambda x: x + 1)),
        games.DecomposableGame(np.zeros((500, 9)), lambda c: c[..., 0] * 3),
    ]
    script = (
        "import pickle, sys; games = pickle.load(sys.stdin.buffer);"
        "print([g.payoffs([0] * g.n_players)[0].item() for g in games])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(built), capture_output=True, check=True
    )
    assert done.stdout.decode().strip() == "[-2.0, 12.0, 9.0, 1500.0]"


def test_a_plain_function_past_the_limit_plays_but_is_never_estimated():
    game = games.DecomposableGame(np.zeros((500, 9)), lambda counts: counts.max(axis=-1))
    y = np.arange(500) % 9
    assert game.deviation_payoffs(y)[8].tolist() == [57] * 5 + [56] * 4
    run = mce_envs.play(game, "jsfp", 3, metrics=("pure_ne_gap", "welfare"))
    assert run.metrics["welfare"][0, -1] == run.counts[0, -1].max()
    with pytest.raises(ValueError, match=r"Separable.*Pairwise.*Aggregative.*pure_ne_gap"):
        metrics.ne_gap(game, np.eye(9)[y])


def test_the_import_loads_no_heavy_library():
    script = "import mce_envs, sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    heavy = {"torch", "jax", "numba", "scipy", "pandas", "matplotlib", "networkx"}
    assert not heavy & set(loaded.stdout.split())


@pytest.mark.parametrize("sign", [1, -1])
def test_an_exponential_aggregative_term(sign):
    n, unit = 600, np.exp(300 * (sign < 0))
    shared = games.Aggregative([0, 1], lambda total: -unit * np.exp(sign * total))
    game = games.DecomposableGame(np.zeros((n, 2)), shared)
    # Each other player multiplies the expectation by (1 + e) / 2.
    e = np.exp(sign)
    gap = unit * ((1 + e) / 2) ** (n - 1) * abs(e - 1) / 2
    for metric in (metrics.ne_gap, metrics.mce_gap):
        assert metric(game, np.full((n, 2), 0.5)) / gap == pytest.approx(1, rel=1e-9)


def test_a_huge_separable_term_does_not_swallow_the_others():
    terms = [lambda k: -(k**2), lambda k: -2 * k**2, lambda k: -1e18 * (k > 0)]
    game = games.DecomposableGame(np.zeros((4, 3)), games.Separable(terms))
    y = [0, 0, 1, 2]
    assert game.deviation_payoffs(y)[3, :2].tolist() == [-11, -12]
    assert game.expected_payoffs(np.eye(3)[y])[3, :2].tolist() == [-11, -12]


@pytest.mark.parametrize("learner", ["fp", "ecfp", "jsfp"])
def test_a_large_common_payoff_does_not_stop_learning(learner):
    def frequencies(shift):
        game = games.CongestionGame([[shift + a, 1] for a in (0, 0.5, 3)], n_players=6)
        return mce_envs.play(game, learner, 40).frequencies

    np.testing.assert_array_equal(frequencies(1e10), frequencies(0))


@pytest.mark.parametrize("learner", ["fp", "ecfp"])
def test_float32_observations_change_no_move_of_fictitious_play(learner):
    game = games.CongestionGame([[1e7 + a, 1] for a in (0, 1, 3)], n_players=[4, 3])
    env = mce_envs.parallel_env(game, observation=("frequencies", "centroids"), max_cycles=150)
    act, observations, played = mce_envs.policy(learner, env, seed=0), env.reset()[0], []
    while env.agents:
        played.append(act(observations))
        observations = env.step(played[-1])[0]
    frequencies = np.eye(3)[[list(actions.values()) for actions in played]].mean(axis=0)
    np.testing.assert_array_equal(frequencies, mce_envs.play(game, learner, 150).frequencies[0])


def test_a_float32_centroid_stays_a_share():
    env = mce_envs.batch_env(n_players=10_003, precision="float32", metrics=(), max_cycles=4000)
    env.reset()
    assert max(env.step(np.zeros((1, 10_003), int))[0][0, 0, 0] for _ in range(4000)) == 1
