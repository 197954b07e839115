"""A scenario, shared rewards and mixed actions work in every adapter."""

import copy
import pickle

import numpy as np
import pytest
from drivers import DRIVERS, SB3, Vector, episode, played, same
from gymnasium.utils.env_checker import check_env
from pettingzoo_checks import api_test, parallel_api_test, parallel_seed_test, seed_test

import mce_envs
from mce_envs import Scenario, changes, games
from mce_envs.adapters.gym import SeatEnv
from mce_envs.observations import Delayed, Noisy

SCENARIO = Scenario(
    [games.parallel_roads(6, 3, seed=seed) for seed in range(50)],
    [changes.Incidents(0.3, 2, 2.5), changes.Drift(0.2), changes.Event(2, 3, [1], extra=100)],
)
SEEN = ("centroid", Noisy(Delayed("regrets", 1), 0.2), "reward", "loads", "time")
every_adapter = pytest.mark.parametrize("adapter", DRIVERS)


@every_adapter
def test_rewards_are_those_of_the_current_game_of_the_chosen_level(adapter):
    driver = adapter(SCENARIO, observation=SEEN)
    driver.reset(0, {"level": 7})
    assert driver.env.current_game() is SCENARIO.levels[7]
    for t in range(1, 5):
        (result,) = played(driver, 1, seed=t)
        game, actions = driver.env.current_game(), driver.batch.last_actions[0]
        rewards = game.payoffs(actions)[list(driver.players)]
        assert result.rewards[: len(rewards)] == pytest.approx(rewards)
        assert (game.resource_costs([0] * 6)[1] > 100) == (t in (2, 3))
        assert all(driver.spaces()[0].contains(x) for x in result.observations) or adapter is Vector
        assert f"{game.resource_costs(actions)[1]:.5g}" in "".join(driver.env.render("ansi"))


@every_adapter
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_continues_alike_into_the_next_episode(adapter, duplicate):
    driver = adapter(SCENARIO, observation=SEEN)
    episode(driver, 2)
    twin = duplicate(driver)
    assert same(played(driver, 3), played(twin, 3))
    assert same(episode(driver, 2, seed=None), episode(twin, 2, seed=None))


@pytest.mark.parametrize("adapter", [Vector, SB3])
def test_automatic_resets_draw_new_levels(adapter):
    driver, met = adapter(SCENARIO, max_cycles=1), set()
    driver.reset(0, {"level": 7})
    for _ in range(8):
        played(driver, 1)
        met.add(tuple(driver.env.levels))
    assert len(met) >= 4


@every_adapter
@pytest.mark.parametrize("mode", ["team", "welfare"])
def test_shared_rewards_reach_the_agents_and_not_the_other_seats(adapter, mode):
    game = games.braess().with_tolls([5, 0, 1, 0, 2])
    driver, selfish = adapter(game, reward_mode=mode, observation="reward"), adapter(game)
    result, _ = episode(driver, 6)[-1], episode(selfish, 6)
    actions, agents = driver.batch.last_actions[0], list(driver.players)
    untolled = games.braess().payoffs(actions)
    wanted = game.payoffs(actions)[agents].mean() if mode == "team" else untolled.mean()
    assert result.rewards[: len(agents)] == pytest.approx([wanted] * len(agents))
    assert result.observations[0] == pytest.approx([wanted])
    assert actions.tolist() == selfish.batch.last_actions[0].tolist()


def test_all_agents_share_the_team_reward():
    env = mce_envs.batch_env("braess", reward_mode="team")
    env.reset()
    assert env.step([[0, 0, 0, 0, 0, 1]])[1].tolist() == [[-(5 * 105 + 61) / 6] * 6]


@every_adapter
def test_pure_weights_are_the_pure_actions_and_bad_weights_are_named(adapter):
    mixed, plain = adapter(SCENARIO, action_mode="mixed"), adapter(SCENARIO)
    mixed.reset(0), plain.reset(0)
    assert mixed.spaces()[1].shape[-1] == 3
    for bad in ([0, 1.5, 0], [np.nan, 0, 0], [-0.1, 1, 0]):
        with pytest.raises(ValueError, match="player_1 needs weights from 0 to 1"):
            mixed.step([bad] * mixed.size)
    with pytest.raises(ValueError, match="action"):
        mixed.step([1] * mixed.size)
    actions = np.arange(mixed.size) % 3
    assert same(mixed.step(list(np.eye(3)[actions])), plain.step(actions.tolist()))


@pytest.mark.parametrize("action_mode", ["discrete", "mixed"])
def test_the_libraries_checkers_pass(action_mode):
    options = {"observation": SEEN, "action_mode": action_mode, "max_cycles": 8}
    parallel_api_test(mce_envs.parallel_env(SCENARIO, **options), 20)
    parallel_seed_test(lambda: mce_envs.parallel_env(SCENARIO, **options), 20)
    api_test(mce_envs.env(SCENARIO, **options), 20)
    seed_test(lambda: mce_envs.env(SCENARIO, **options), 20)
    check_env(SeatEnv(SCENARIO, **options), skip_render_check=True)


@pytest.mark.slow
def test_a_jax_reset_compiles_nothing_and_a_pickle_continues_alike():
    jax = pytest.importorskip("jax")
    env, actions = (
        mce_envs.batch_env(SCENARIO, 3, observation=SEEN, engine="jax"),
        np.zeros((3, 6), int),
    )
    reference, compiled = mce_envs.batch_env(SCENARIO, 3, observation=SEEN), []
    env.reset(seed=0), env.step(actions), env.step(actions)
    jax.monitoring.register_event_duration_secs_listener(
        lambda name, *_, **__: compiled.append(name)
    )
    for options in (None, {"level": 3}, {"level": [4, 5, 6]}):
        env.reset(seed=1, options=options), env.step(actions)
    assert not [name for name in compiled if "compile" in name]
    env = pickle.loads(pickle.dumps(env))
    reference.reset(seed=1, options=options), reference.step(actions)
    for ours, theirs in zip(env.step(actions)[:2], reference.step(actions)[:2], strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-6)
    assert [name for name in compiled if "compile" in name]  # so the listener does see them
