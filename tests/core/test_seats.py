"""Who sits where in a mixed population."""

import numpy as np
import pytest

import mce_envs
from mce_envs.agents import Frozen
from mce_envs.games import CongestionGame


def always(action):
    return Frozen(lambda observations: np.full(observations.shape[:2], action))


ROADS = mce_envs.games.parallel_roads(6, 3)


def test_a_list_names_seats_and_a_count_takes_the_first_free_ones():
    learners = [(always(0), 2), (always(1), [4, 0]), (always(2), 2)]
    assert mce_envs.play(ROADS, learners, 2).actions.tolist() == [[1, 0, 0, 2, 1, 2]]


def test_agents_take_the_seats_that_others_leave():
    env = mce_envs.batch_env(ROADS, others=[(always(1), [0, 3]), (always(2), 2)])
    env.reset(seed=0)
    env.step([[0, 0]])
    assert (env.players.tolist(), env.last_actions.tolist()) == ([1, 2], [[1, 0, 0, 1, 2, 2]])


def test_a_policy_gives_each_learner_its_own_seats():
    env = mce_envs.parallel_env(ROADS, observation="regrets", dtype="float64", max_cycles=9)
    learners = [("regret_matching", [1, 4]), ("jsfp:forgetting=None", 4)]
    act, observations, rewards = mce_envs.policy(learners, env), env.reset(seed=0)[0], None
    while env.agents:
        observations, rewards, *_ = env.step(actions := act(observations, rewards))
    assert [*actions.values()] == mce_envs.play(ROADS, learners, 9).actions[0].tolist()


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.2, 0.8), (0.1, 0.3, 0.6)])
def test_shares_are_spread_over_every_population(shares):
    sizes = np.random.default_rng(0).integers(1, 40, 30)
    game = CongestionGame([[0, 1]] * 3, [[[0], [1], [2]]] * len(sizes), sizes.tolist())
    groups = mce_envs.play(game, [(always(k), x) for k, x in enumerate(shares)], 1).actions[0]
    for k, share in enumerate(shares):
        members = np.bincount(game.population_of, groups == k)
        assert abs(members - share * sizes).max() < 1.5
        assert abs(members.sum() - share * sizes.sum()) <= 1


@pytest.mark.parametrize(
    ("learners", "cause"),
    [
        ("99% jsfp + 1% random", "the share of random is none of 6 players"),
        ([("jsfp", [0, 1]), ("random", [1, 2, 3, 4, 5])], "seat 1 is listed twice"),
        ([("jsfp", [6]), ("random", 5)], "seat 6 .* is not in the game"),
        ([("jsfp", [0]), ("random", 4)], "add up to 6 players, got 5"),
    ],
)
def test_seats_that_do_not_fit_are_refused(learners, cause):
    with pytest.raises(ValueError, match=cause):
        mce_envs.play(ROADS, learners, 1)
