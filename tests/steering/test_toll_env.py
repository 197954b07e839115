"""`toll_env` in its three forms."""

import copy
import pickle

import gymnasium
import numpy as np
import pandas
import pytest
from gymnasium.utils.env_checker import check_env

import mce_envs
from mce_envs import Scenario, changes, games
from mce_envs.games import CongestionGame

ROUTES = [[[0, 1], [2, 3], [0, 4, 3]], [[1], [4, 3]]]
TOLLABLE, N = [4, 0], 7


def level(seed):
    rng = np.random.default_rng(seed)
    game = CongestionGame(rng.uniform(0, 2, (5, 3)).tolist(), ROUTES, [4, 3])
    return game.with_tolls(rng.uniform(0, 5, 5), values_of_time=rng.uniform(0.5, 3, N))


SCENARIO = Scenario([*map(level, range(3))], [changes.Incidents(0.3, 2, 3)])
OPTIONS = {"game": SCENARIO, "tollable": TOLLABLE, "max_toll": 40, "period": 3, "max_cycles": 4}
ACTIONS = np.random.default_rng(0).random((4, 2))


def episode(env, actions=ACTIONS):
    return [env.step(action) for action in actions]


def test_a_step_equals_the_sums_over_the_drivers_routes():
    roads = [[1, 2], [9, 1], [8, 0.5], [0, 3], [1, 0.1]]
    values = np.linspace(0.5, 3, N)
    game = CongestionGame(roads, ROUTES, [4, 3]).with_tolls([9] * 5, values_of_time=values)
    closure = Scenario(game, [changes.Event(2, resources=[1], factor=2, extra=1)])
    env = mce_envs.toll_env(**OPTIONS | {"game": closure, "period": 1})
    assert np.allclose(env.reset(seed=0)[0], [0] * 5 + [3, 10, 8.5, 3, 1.1] + [0, 0])
    for t, action in enumerate(ACTIONS, 1):
        observation, reward, _, _, info = env.step(action)
        chosen = env.batch.last_actions[0]
        routes = [ROUTES[i >= 4][a % len(ROUTES[i >= 4])] for i, a in enumerate(chosen)]
        loads = np.bincount(np.concatenate(routes), minlength=5)
        costs = np.array([a + b * max(k, 1) for (a, b), k in zip(roads, loads, strict=True)], float)
        costs[1] = costs[1] * 2 + 1 if t >= 2 else costs[1]
        tolls = np.array([40 * action[1], 9, 9, 9, 40 * action[0]])  # the game's own stay
        times, paid = (np.array([x[route].sum() for route in routes]) for x in (costs, tolls))
        assert np.allclose(observation, [*loads / N, *costs, *action])
        assert reward == pytest.approx(-times.mean())
        assert info["revenue"] == pytest.approx(paid.mean())
        assert np.allclose(env.current_game().payoffs(chosen), -times - paid / values)


def test_a_period_is_as_many_single_rounds_under_one_toll():
    long, short = (
        mce_envs.toll_env(**OPTIONS | {"period": p, "max_cycles": 12 // p}) for p in (3, 1)
    )
    long.reset(seed=5)
    short.reset(seed=5)
    steps, rounds = episode(long), episode(short, ACTIONS.repeat(3, axis=0))
    rewards = np.array([result[1] for result in rounds])
    assert np.allclose([result[1] for result in steps], rewards.reshape(4, 3).mean(axis=1))
    assert np.array_equal(steps[-1][0], rounds[-1][0])
    assert [result[2:4] for result in steps] == [(False, False)] * 3 + [(False, True)]
    assert long.final_metrics["mean_welfare"] == pytest.approx(rewards.mean())
    with pytest.raises(RuntimeError, match="call reset"):
        long.step(ACTIONS[0])


def test_a_toll_on_the_shortcut_undoes_braess_paradox():
    env = mce_envs.toll_env(games.braess(60), tollable=[4], max_toll=30, period=100)
    env.reset(seed=0)
    welfare = [info["welfare"] for *_, info in episode(env, [[0], [1]])]
    assert welfare == pytest.approx([-92, -83])
    assert "Round 200 of 10000" in env.render("ansi")


def test_observations_stay_in_bounds_under_steep_and_negative_costs():
    game = CongestionGame([[-5, 0, 0, 1e30], lambda k: -3.0 * k, [1e60]], n_players=5)
    env = mce_envs.toll_env(Scenario(game, [changes.Drift(1)]), drivers="random", period=1)
    seen = [env.reset(seed=0)[0], *(step[0] for step in episode(env, np.ones((20, 3))))]
    assert all(observation in env.observation_space for observation in seen)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copies_continue_alike(clone):
    env = mce_envs.toll_env(**OPTIONS)
    env.reset(seed=1)
    env.step(ACTIONS[0])
    twin = clone(env)
    assert twin.current_game().equals(env.current_game())
    np.testing.assert_equal(episode(twin, ACTIONS[1:]), episode(env, ACTIONS[1:]))
    np.testing.assert_equal(twin.reset(), env.reset())


@pytest.mark.parametrize("options", [{}, OPTIONS], ids=["default", "scenario"])
def test_gymnasiums_checker(options):
    check_env(gymnasium.make("mce_envs/TollAuthority-v0", **options).unwrapped)


def test_the_vector_form_equals_single_environments_and_resets_itself():
    envs = gymnasium.make_vec("mce_envs/TollAuthority-v0", 2, **OPTIONS)
    assert type(envs).__name__ == "TollVectorEnv"
    envs.reset(seed=3)
    together = episode(envs, np.stack([ACTIONS, 1 - ACTIONS], axis=1))
    for copy_, actions in enumerate([ACTIONS, 1 - ACTIONS]):
        env = mce_envs.toll_env(**OPTIONS)
        env.reset(seed=3 + copy_)
        for alone, results in zip(episode(env, actions), together, strict=True):
            np.testing.assert_equal(alone[:4], tuple(x[copy_] for x in results[:4]))
        assert envs.current_game(copy_).equals(env.current_game())
    observations, rewards, *_ = envs.step(np.ones((2, 2)))
    assert observations in envs.observation_space
    assert not rewards.any()
    assert not observations[:, -2:].any()


def test_a_time_limit_counts_the_authoritys_steps():
    envs = gymnasium.make_vec("mce_envs/TollAuthority-v0", 1, max_episode_steps=3, **OPTIONS)
    envs.reset(seed=0)
    assert [step[3].item() for step in episode(envs, ACTIONS[:3, None])] == [False, False, True]


def test_on_a_road_network_drivers_find_the_detour_around_a_toll():
    links = {"from": [1, 1, 3], "to": [2, 3, 2], "time": [1, 5, 5], "capacity": 1, "b": 0}
    city = mce_envs.networks.from_tables(pandas.DataFrame(links), {(1, 2): 4}, power=1)
    env = mce_envs.toll_env(city, tollable=[(1, 2)], max_toll=20, period=40)
    env.reset(seed=0)
    assert [step[4]["welfare"] for step in episode(env, [[1], [0.25]])] == pytest.approx([-10, -1])
    table = env.current_game().link_table(env.batch.last_actions[0])
    assert table["revenue"].tolist() == [20, 0, 0]


@pytest.mark.filterwarnings("ignore:We recommend you to use a symmetric")  # tolls are from 0 to 1
def test_sb3s_checker_and_vector_form():
    pytest.importorskip("stable_baselines3.common.env_checker").check_env(
        mce_envs.toll_env(**OPTIONS)
    )
    envs, env = mce_envs.sb3_toll_env(n_games=3, **OPTIONS), mce_envs.toll_env(**OPTIONS)
    envs.seed(2)
    assert np.array_equal(envs.reset()[0], env.reset(seed=2)[0])
    _, rewards, dones, infos = episode(envs, ACTIONS[:, None].repeat(3, axis=1))[-1]
    observation, reward, *_ = episode(env)[-1]
    assert np.array_equal(infos[0]["terminal_observation"], observation)
    assert rewards[0] == reward
    assert dones.all()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ([-0.1, 0], "tolls from 0 to 1.*-0.1 for resource 4"),
        ([0, 30], "shares of max_toll; got 30.0 for resource 0"),
        ([0, np.nan], "tolls of an action must be finite"),
        ([0.5], "one toll per tollable resource"),
        (0.5, "one toll per tollable resource"),
        (["a", "b"], "the authority must hold real numbers"),
    ],
)
def test_a_bad_action_is_refused_and_changes_nothing(action, message):
    env = mce_envs.toll_env(**OPTIONS)
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    with pytest.raises((ValueError, TypeError), match=message):
        env.step(action)
    np.testing.assert_equal(episode(env), episode(twin))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"game": "gaussian_squeeze"}, "tolls need a congestion game"),
        ({"tollable": [5]}, "each of tollable must be from 0 to 4"),
        ({"tollable": [1, 1]}, "tollable must name .* each once"),
        ({"tollable": []}, "tollable must name one or more"),
        ({"tollable": 4}, "tollable must be a list"),
        ({"max_toll": 0}, "max_toll must be above 0"),
        ({"max_toll": np.inf}, "max_toll must be finite"),
        ({"max_toll": 1e290}, "max_toll must be"),
        ({"period": 0}, "period must be at least 1"),
        ({"max_cycles": 0}, "max_cycles must be at least 1"),
        ({"drivers": "jsfq"}, "Did you mean 'jsfp'"),
        ({"drivers": None}, "drivers"),
        ({"metrics": "regret"}, "one number per game"),
        ({"others": "fp"}, "unexpected keyword argument 'others'"),
        ({"game": "braess", "tolls": True}, "sets the tolls itself"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mce_envs.toll_env(**OPTIONS | options)


def test_a_recorder_is_refused_for_the_true_reason():
    game = mce_envs.games.braess()
    with pytest.raises(ValueError, match="cannot follow an authority's tolls"):
        mce_envs.toll_env(game, recorder=mce_envs.Recorder(game, 10))
