import itertools

import numpy as np
import pytest

import mce_envs
from mce_envs import Scenario, changes
from mce_envs.games import CongestionGame
from mce_envs.games.optimum import highest_welfare


def check_against_enumeration(scenario, copies, rounds, **options):
    env, n = mce_envs.batch_env(scenario, copies, metrics=()), scenario.n_players
    env.reset(seed=0, options=options)
    everything, played, expected = np.array([*itertools.product(range(3), repeat=n)]), [], []
    for _ in range(rounds):
        env.step(np.zeros((copies, n), int))
        played.append(env.game_in_play())
        expected.append([env.current_game(i).welfare(everything).max() for i in range(copies)])
    np.testing.assert_allclose(highest_welfare(played, copies), np.transpose(expected))


def test_the_optimum_is_the_best_joint_action_of_each_rounds_game():
    rng, routes = np.random.default_rng(0), [[0, 1], [2, 3], [0, 4, 3]]
    levels = [
        CongestionGame(rng.uniform(-1, 2, (5, 3)).tolist(), routes, 5).with_tolls(rng.random(5))
        for _ in range(3)
    ]
    events = [changes.Incidents(0.3, 2, 3), changes.Event(3, resources=[4], extra=-2)]
    check_against_enumeration(Scenario(levels, events), copies=4, rounds=6)


@pytest.mark.parametrize("preference_scale", [0, 2])
def test_the_optimum_under_closures_is_the_best_joint_action(preference_scale):
    rng, routes = np.random.default_rng(0), [[0, 1], [2, 3], [0, 4, 3]]
    costs = [np.sqrt, np.cos, np.log, np.sqrt, lambda load: load - 9]
    levels = [CongestionGame(costs, routes, 4, preference_scale * rng.random((4, 3))) for _ in "ab"]
    events = [changes.Incidents(0.3, 2, 3), changes.Closure(start=2, end=4, resources=[4])]
    check_against_enumeration(Scenario(levels, events), copies=2, rounds=5, level=[0, 1])
