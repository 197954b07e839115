"""The JaxMARL adapter under JaxMARL's own base class and wrappers."""

import jax
import numpy as np
import pytest

import mce_envs
from mce_envs import games

KEY = jax.random.key(0)
GAME = games.CongestionGame([[0, 1], [0.5, 1], [1, 0.3]], [[[0], [1]], [[1], [2]]], [9, 3])
ACTIONS = np.random.default_rng(0).integers(2, size=(7, 12))


def by_agent(env, values):
    return dict(zip(env.agents, values, strict=True))


def stacked(env, values):
    return np.stack([values[agent] for agent in env.agents], axis=-1)


def test_logged_episodes_equal_pettingzoos_across_automatic_resets():
    from jaxmarl.environments import MultiAgentEnv
    from jaxmarl.wrappers.baselines import LogWrapper

    options = {"observation": ("centroid", "regrets"), "max_cycles": 3}
    plain, reference = mce_envs.jaxmarl_env(GAME, **options), mce_envs.parallel_env(GAME, **options)
    assert isinstance(plain, MultiAgentEnv)
    env = LogWrapper(plain)

    def one_round(state, actions):
        observations, state, *results = env.step(KEY, state, by_agent(env, actions))
        return state, (observations, *results)

    steps = jax.lax.scan(one_round, env.reset(KEY)[1], ACTIONS)[1]
    reference.reset()
    for t, actions in enumerate(ACTIONS):
        observations, rewards, dones, info = jax.tree.map(lambda x, t=t: x[t], steps)
        seen, paid, _, truncated, infos = reference.step(by_agent(env, actions))
        assert dones == truncated | {"__all__": t % 3 == 2}
        if dones["__all__"]:
            seen = reference.reset()[0]
            returns = GAME.payoffs(ACTIONS[t - 2 : t + 1]).sum(axis=0)
            np.testing.assert_allclose(info["returned_episode_returns"], returns, rtol=1e-6)
        np.testing.assert_allclose(stacked(env, observations), stacked(env, seen), atol=1e-6)
        np.testing.assert_allclose(stacked(env, rewards), stacked(env, paid), rtol=1e-6)
        np.testing.assert_allclose(observations["world_state"], reference.state(), atol=1e-6)
        for name, value in infos["player_0"].items():
            assert info[name].tolist() == pytest.approx([value] * 12, rel=1e-6)
        assert all(env.observation_space(a).contains(observations[a]) for a in env.agents)


def test_the_rollout_manager_of_the_q_learning_baselines():
    from jaxmarl.wrappers.baselines import CTRolloutManager

    env = CTRolloutManager(mce_envs.jaxmarl_env(GAME), batch_size=4)
    env.global_state = lambda observations, state: observations["world_state"]  # for QMIX
    _, state = env.batch_reset(KEY)
    actions = by_agent(
        env, [env.batch_sample(key, "player_0") for key in jax.random.split(KEY, 12)]
    )
    observations, state, rewards, _, _ = env.batch_step(KEY, state, actions)
    assert observations["player_11"].shape == (4, env.obs_size) == (4, 2 + 12)
    assert observations["__all__"].shape == (4, env.state_size) == (4, 9)
    np.testing.assert_array_equal(observations["__all__"], jax.vmap(env.get_world_state)(state))
    total = GAME.payoffs(stacked(env, actions)).sum(axis=-1)
    np.testing.assert_allclose(rewards["__all__"], total, rtol=1e-6)


def test_a_given_reset_state_seats_and_classes():
    env = mce_envs.jaxmarl_env(GAME, max_cycles=2, others="jsfp", seats=[0, 10, 11])
    assert env.agent_classes == {
        "population_0": ["player_0"],
        "population_1": ["player_10", "player_11"],
    }
    actions = by_agent(env, [0, 1, 0])
    seen, middle, *_ = env.step(KEY, env.reset(KEY)[1], actions)
    again, state, _, dones, _ = env.step(KEY, middle, actions, middle)
    assert (dones["__all__"], state.step) == (True, 1)
    np.testing.assert_array_equal(stacked(env, again), stacked(env, seen))
    assert env.get_avail_actions(state)["player_10"].tolist() == [True, True]
    with pytest.raises(ValueError, match="player_10 has none"):
        env.step(KEY, middle, {"player_0": 0})


def test_a_scenario_draws_new_levels_and_takes_mixed_actions():
    levels = [mce_envs.games.CongestionGame([[c], [c + 0.5]], n_players=2) for c in range(1, 9)]
    scenario = mce_envs.Scenario(levels, [mce_envs.changes.Event(2, factor=10)])
    env = mce_envs.jaxmarl_env(scenario, max_cycles=2, action_mode="mixed")
    keys = jax.random.split(jax.random.key(0), (4, 16))
    _, state = jax.vmap(env.reset)(keys[0])
    first, step = state.game.level + 1, jax.jit(jax.vmap(env.step))
    actions = dict.fromkeys(env.agents, np.tile([1.0, 0.0], (16, 1)))
    for key, factor in zip(keys[1:], (1, 10), strict=False):
        _, state, rewards, *_ = step(key, state, actions)
        assert rewards["player_0"].tolist() == (-factor * first).tolist()
    assert (state.game.level + 1 != first).any()


@pytest.mark.parametrize("name", ["noisy", "centroid", "city"])
def test_a_task_gives_the_rewards_of_its_level(name):
    options = mce_envs.tasks.get(name).options("test")
    options["game"] = mce_envs.Scenario(options["game"].levels)  # its incidents would be unknown
    env = mce_envs.jaxmarl_env(**options)
    _, state = env.reset(KEY)
    observations, _, rewards, *_ = env.step(KEY, state, dict.fromkeys(env.agents, 0))
    wanted = options["game"].levels[state.game.level].payoffs([0] * env.num_agents)
    np.testing.assert_allclose([rewards[agent] for agent in env.agents], wanted, rtol=1e-6)
    assert env.observation_space("player_0").contains(observations["player_0"])


def test_a_markov_game_is_done_at_its_horizon_and_starts_again():
    """JaxMARL's algorithms never bootstrap where `done` is set."""
    from jaxmarl.wrappers.baselines import LogWrapper

    # Both start in room 0, and action a leads to room a. A room costs k for k players.
    rooms = games.MarkovCongestionGame([np.eye(2)] * 2, [[0, 1]] * 2, [1, 0], 2, n_players=2)
    env = LogWrapper(mce_envs.jaxmarl_env(rooms))
    _, state = env.reset(KEY)
    for is_last in [False, True] * 2:
        observations, state, rewards, dones, info = env.step(KEY, state, by_agent(env, [0, 1]))
        assert dones == dict.fromkeys([*env.agents, "__all__"], is_last)
        assert stacked(env, rewards).tolist() == [-1 if is_last else -2] * 2
        assert observations["world_state"].tolist() == ([1, 0, 0] if is_last else [0.5] * 3)
    assert info["returned_episode_returns"].tolist() == info["welfare"].tolist() == [-3, -3]
