"""Each task plays the same episode through every adapter, and has an id."""

import numpy as np
import pettingzoo
import pytest
from adapters.drivers import AEC, SB3, Gymnasium, Parallel, Vector, episode
from pettingzoo_checks import parallel_api_test

import mce_envs
from mce_envs import tasks

# tests/steering has the tasks with the welfare score.
pytestmark = pytest.mark.parametrize(
    "name", [name for name in tasks.NAMES if tasks.get(name).score == "regret"]
)


def short(name):
    return tasks.get(name).options("test") | {"max_cycles": 3}


@pytest.mark.parametrize("kind", [Parallel, AEC, Gymnasium, Vector, SB3])
def test_an_adapter_plays_what_the_array_environment_does(name, kind):
    driver = kind(**short(name) | {"others": "jsfp", "seats": list(kind.players)})
    seats = {"others": "jsfp", "seats": list(kind.players), "n_games": kind.n_games}
    env = mce_envs.batch_env(**short(name) | seats)
    env.reset(seed=[0, 1, 2] if kind is Vector else 0)  # Gymnasium's rule
    actions = np.random.default_rng(0).integers(env.game.n_actions, size=(3, driver.size))
    for ours, row in zip(episode(driver, 3)[1:], actions, strict=True):
        observations, rewards, *_ = env.step(row.reshape(kind.n_games, -1))
        np.testing.assert_array_equal(ours.observations, np.concatenate(observations))
        assert ours.rewards == pytest.approx(rewards.ravel())
    assert all(ours.truncated)


@pytest.mark.slow
def test_the_jax_environment_pays_as_the_level_does(name):
    jax = pytest.importorskip("jax")
    options = short(name)
    env, key = mce_envs.functional_env(**options), jax.random.key(0)
    game, actions = options["game"].levels[5], np.arange(env.n_agents) % env.n_actions
    _, observations, rewards, *_ = env.step(key, env.reset(key, 5)[0], actions)
    assert observations.shape == mce_envs.batch_env(**options).reset()[0].shape[1:]
    calm = mce_envs.functional_env(**options | {"game": mce_envs.Scenario(options["game"].levels)})
    exact = calm.step(key, calm.reset(key, 5)[0], actions)[2]
    np.testing.assert_allclose(exact, game.payoffs(actions), rtol=1e-6)
    # An incident may already have raised a cost, by at most its factor.
    factors = rewards / exact
    assert 1 - 1e-6 <= factors.min() <= factors.max() <= options["game"].largest_factor + 1e-6


def test_the_task_has_a_module_and_an_id(name):
    task = tasks.get(name)
    module = getattr(mce_envs, f"{name}_v{task.version}")
    env = module.parallel_env(split="test", max_cycles=2)
    assert env.game is task.scenario("test")
    parallel_api_test(env, num_cycles=2)
    if hasattr(pettingzoo, "make"):
        made = pettingzoo.make("aec", f"mce_envs/{name.title()}-v{task.version}", split="test")
        assert (made.unwrapped.game, made.unwrapped.max_cycles) == (env.game, task.rounds)
