"""The reference authorities, on games whose best tolls are known."""

import gymnasium
import numpy as np
import pytest

import mce_envs
from mce_envs import authorities, games
from mce_envs.games import CongestionGame

# Road 1 costs (k / 100)², so the optimum has 100 / √3 drivers there, and a toll of 2/3.
PIGOU = {"game": games.pigou(100, 2), "tollable": [1], "max_toll": 2, "period": 3, "max_cycles": 60}


def last_step(authority, env):
    act, observation = authorities.policy(authority, env), env.reset(seed=0)[0]
    for _ in range(env.unwrapped.max_cycles):
        observation, reward, *_ = env.step(act(observation))
    return observation, reward


@pytest.mark.parametrize("authority", ["delta:beta=2", "marginal", "constant:amounts=[0.667]"])
def test_first_best_tolls_reach_pigous_optimum(authority):
    observation, reward = last_step(authority, mce_envs.toll_env(**PIGOU))
    assert reward == pytest.approx(-1 + 2 / 3 / 3**0.5, abs=0.002)
    assert observation[-1] * 2 == pytest.approx(2 / 3, abs=0.03)


def test_without_tolls_all_take_the_short_road():
    env = mce_envs.toll_env(**PIGOU, drivers="jsfp:willingness=0.2")  # the default takes longer
    assert last_step("no_tolls", env)[1] < -0.98


@pytest.mark.parametrize(
    ("authority", "toll"),
    [("delta:beta=2,rate=1", 2 * (14 - 5)), ("marginal:rate=1,scale=0.5", 0.5 * 2 * (4 - 1) * 3)],
)
def test_the_tolls_by_hand(authority, toll):
    road = CongestionGame([[2, 3]], n_players=4).with_tolls([0], values_of_time=[1, 1, 2, 4])
    envs = gymnasium.make_vec("mce_envs/TollAuthority-v0", 2, game=road, max_toll=100, max_cycles=2)
    assert np.allclose(last_step(authority, envs)[0][:, -1] * 100, toll)


def test_a_policy_starts_again_at_a_reset():
    env = mce_envs.toll_env(
        **PIGOU
        | {
            "game": mce_envs.Scenario(
                [CongestionGame([[1], [t, 0.1]], n_players=9) for t in (0.1, 0.5)]
            )
        }
    )
    act = authorities.policy("delta", env)
    for level in (0, 1):
        assert act(env.reset(options={"level": level})[0]) == 0


def test_the_best_constant_closes_braess_shortcut_and_leaves_the_rest_free():
    options = {"tollable": [4, 1], "max_toll": 30, "max_cycles": 6}
    best = authorities.best_constant("braess:n_players=30", episodes=4, generations=15, **options)
    assert best.amounts[0] > 13  # the shortcut's gain at the optimum
    assert best.amounts[1] < 5


def test_only_an_authority_that_asks_is_shown_the_game():
    class Peeking(authorities.NoTolls):
        def start(self, view):
            shown.append(view.game)

    shown = []
    last_step(Peeking(), mce_envs.toll_env(max_cycles=1))
    assert shown == [None]


@pytest.mark.parametrize(
    ("authority", "message"),
    [
        ("jsfp", "jsfp is for players"),
        ("constant", "amounts"),
        ("constant:amounts=[-1]", "each of amounts must be at least 0"),
        ("constant:amounts=[3]", "at most max_toll"),
        ("constant:amounts=[1,1]", "one toll per tollable resource"),
        ("delta:rate=0", "rate must be above 0"),
        (authorities.Delta, "not a class"),
        (mce_envs.agents.JSFP(), "JSFP is for players"),
        (lambda observations: observations, "actions must have shape"),
    ],
)
def test_bad_authorities_are_refused(authority, message):
    with pytest.raises((ValueError, TypeError), match=message):
        last_step(authority, mce_envs.toll_env(**PIGOU))
