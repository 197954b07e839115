import itertools

import numpy as np
import pytest

import mce_envs
from mce_envs import Scenario, changes
from mce_envs.games import CongestionGame
from mce_envs.games.optimum import highest_welfare


@pytest.mark.parametrize("preference_scale", [0, 2])
def test_the_optimum_under_closures_is_the_best_joint_action(preference_scale):
    rng, routes = np.random.default_rng(0), [[0, 1], [2, 3], [0, 4, 3]]
    costs = [np.sqrt, np.cos, np.log, np.sqrt, lambda load: load - 9]
    levels = [CongestionGame(costs, routes, 4, preference_scale * rng.random((4, 3))) for _ in "ab"]
    events = [changes.Incidents(0.3, 2, 3), changes.Closure(start=2, end=4, resources=[4])]
    env = mce_envs.batch_env(Scenario(levels, events), 2, metrics=())
    env.reset(seed=0, options={"level": [0, 1]})
    everything, rounds, expected = np.array([*itertools.product(range(3), repeat=4)]), [], []
    for _ in range(5):
        env.step(np.zeros((2, 4), int))
        rounds.append(env.game_in_play())
        expected.append([env.current_game(i).welfare(everything).max() for i in range(2)])
    np.testing.assert_allclose(highest_welfare(rounds, 2), np.transpose(expected))
