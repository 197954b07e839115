"""Pure `reset` and `step` inside a caller's own `jit`, `vmap` and `scan`, without float64."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from engine_cases import FAMILIES, assert_agree, episode, random_actions

import mce_envs
from mce_envs import games
from mce_envs.agents import LEARNERS

jax = pytest.importorskip("jax")
KEY = jax.random.key(0)
ROUNDING = 1.2e-7  # that of float32


def rollouts(env, actions):
    """Play `actions` (rounds, games, k), and select each state as an automatic reset would."""

    def one_game(key, actions):
        first, *at_reset = env.reset(key)

        def one_round(state, inputs):
            state, *results = env.step(inputs[0], state, inputs[1])
            state = jax.tree.map(lambda a, b: jax.numpy.where(results[2], a, b), first, state)
            return state, results

        keys = jax.random.split(key, len(actions))
        return at_reset, jax.lax.scan(one_round, first, (keys, actions))[1]

    keys = jax.random.split(KEY, actions.shape[1])
    return jax.jit(jax.vmap(one_game, (0, 1), (0, 1)))(keys, actions)


def assert_equals_the_batch_env(game, tolerance):
    options = {"observation": ("regrets", "centroid"), "metrics": (*game.default_metrics, "regret")}
    env = mce_envs.functional_env(game, max_cycles=3, dtype="float64", **options)
    at_reset, steps = rollouts(env, random_actions(game, 3, 2))
    expected = jax.tree.map(np.asarray, episode(game, "numpy", **options))  # sorts the keys too
    assert_agree(at_reset, expected[0], tolerance)
    for t, (observations, rewards, _, truncated, info) in enumerate(expected[1:-1]):
        actual = jax.tree.map(lambda x, t=t: np.asarray(x)[t], steps)
        assert_agree(actual, (observations, rewards, truncated, info), tolerance)


def test_it_equals_the_batch_env_where_float32_arithmetic_would_not():
    costs = [[1e6, 0.1], [1e6, 0.2], [1e6 + 0.1, 0.1]]
    assert_equals_the_batch_env(games.CongestionGame(costs, n_players=5), ROUNDING)
    assert not jax.config.jax_enable_x64


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(family):
    assert_equals_the_batch_env(FAMILIES[family](), ROUNDING)


@pytest.mark.slow
def test_a_caller_with_float64_gets_all_digits():
    with jax.enable_x64(True):
        assert_equals_the_batch_env(FAMILIES["parallel polynomial"](), 1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_learners_in_the_other_seats_follow_the_key_and_settle(precision):
    """Beside one driver who stays on the shortcut, Braess's equilibrium costs everyone 92."""
    env = mce_envs.functional_env("braess", others="jsfp", precision=precision)
    _, (_, rewards, _, info) = rollouts(env, np.full((200, 8, 1), 2))
    assert len(np.unique(rewards[0])) > 1
    assert_agree((rewards[-1], info["pure_ne_gap"][-1]), (np.full((8, 1), -92), np.zeros(8)))


@pytest.mark.slow
def test_every_learner_can_take_the_other_seats():
    game = games.parallel_roads(len(LEARNERS) + 1, 3)
    env = mce_envs.functional_env(game, others=[(name, 1) for name in LEARNERS], metrics="welfare")
    _, (*_, info) = rollouts(env, np.zeros((100, 16, 1), int))
    at_random = game.expected_payoffs(np.full((game.n_players, 3), 1 / 3)).mean()
    assert info["welfare"][50:].mean() > at_random


def test_bad_actions_are_refused_or_else_give_nan_until_the_reset():
    env = mce_envs.functional_env("braess", n_players=2, metrics="welfare", max_cycles=3)
    state = env.reset(KEY)[0]
    with pytest.raises(ValueError, match="player_1 needs an integer from 0 to 2, got 3"):
        env.step(KEY, state, [0, 3])
    with pytest.raises(ValueError, match=r"shape \(2,\), got \(1, 2\); jax.vmap"):
        env.step(KEY, state, [[0, 1]])
    actions = np.zeros((4, 4, 2), np.float32)
    actions[1, 1:, 0] = 3, -1, 0.5
    _, (_, rewards, _, info) = rollouts(env, actions)
    spoilt = np.outer([0, 1, 1, 0], [0, 1, 1, 1])
    np.testing.assert_array_equal(np.isnan(info["welfare"]), spoilt)
    np.testing.assert_array_equal(np.isnan(rewards).all(axis=-1), spoilt)


@pytest.mark.slow
def test_the_example_gains_most_of_what_an_equilibrium_gains_over_random_play():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "jax_training.py"))
    game = games.parallel_roads()
    random = game.expected_payoffs(np.full((100, 10), 0.1)).mean()
    equilibrium = mce_envs.play(game, "jsfp").metrics["welfare"][0, -1]
    welfare = example["train"](game, KEY)["welfare"]
    assert welfare[-1] - random > 0.9 * (equilibrium - random)


def test_the_global_state_is_that_of_the_other_forms():
    game, key = games.parallel_roads(5, 3), jax.random.key(0)
    env, other = mce_envs.functional_env(game, max_cycles=4), mce_envs.batch_env(game, max_cycles=4)
    state, _ = env.reset(key)[0], other.reset(seed=0)
    for actions in np.random.default_rng(0).integers(3, size=(3, 5)):
        np.testing.assert_array_equal(env.global_state(state), other.state()[0])
        state, _ = env.step(key, state, actions)[0], other.step(actions[None])
    assert env.state_size == len(other.state()[0])
