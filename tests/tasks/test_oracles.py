"""The oracles do what their definitions say, by enumeration, and are never ranked."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import mce_envs
from mce_envs import games, tasks
from mce_envs.baselines import compare
from mce_envs.tasks import oracles


def with_levels(name, *levels, **changes):
    return replace(tasks.get(name), levels=lambda split: levels, **changes)


@pytest.mark.parametrize("name", ["settle", "centroid"])
def test_in_a_fixed_game_the_oracle_has_no_regret_after_round_one(name):
    result = tasks.evaluate(name, "oracle", "validation", episodes=10)
    assert result.by_round[0] < 0.9
    np.testing.assert_allclose(result.by_round[1:], 1)
    assert not result.ranked


def test_it_splits_evenly_and_then_answers_a_change_one_round_late():
    roads = games.CongestionGame([[0, 1], [0, 1]], n_players=6)
    event = mce_envs.changes.Event(start=3, resources=(0,), factor=2)
    task = with_levels("settle", roads, changes=(event,), rounds=5)
    # In round 3, three players pay 6 where they could pay 4. From round 4 on the loads are 2 and 4.
    by_round = tasks.evaluate(task, "oracle", episodes=50).by_round
    assert (by_round == 1).tolist() == [True, True, False, True, True]


def test_a_game_in_which_best_replies_cycle_is_refused():
    pennies = games.NormalFormGame([[[1, -1], [-1, 1]], [[-1, 1], [1, -1]]])
    with pytest.raises(ValueError, match="potential"):
        tasks.evaluate(with_levels("settle", pennies), "oracle")


@pytest.mark.parametrize("seed", range(4))
def test_the_fleets_split_is_the_best_of_all_with_the_others_in_equilibrium(seed):
    costs = np.random.default_rng(seed).uniform(0, 1, (5, 3)) * [3, 0, 0.2]
    game = games.CongestionGame(costs.tolist(), [[0, 1], [2, 3], [0, 4, 3]], 7)
    joint = np.array(list(itertools.product(range(3), repeat=7)))
    gains = game.deviation_payoffs(joint).max(axis=-1) - game.payoffs(joint)
    welfare = np.where((gains[:, 3:] < 1e-9).all(axis=1), game.welfare(joint), -np.inf)

    pairs = [(oracles.BestSplit(), 3), ("random", 4)]
    fleet = mce_envs.play(game, pairs, rounds=2, metrics=()).actions[0, :3]
    assert welfare[(joint[:, :3] == fleet).all(axis=1)].max() == pytest.approx(welfare.max())


def test_the_best_toll_on_pigous_roads_halves_the_narrow_ones_load():
    # Left alone, 10 take the road that costs load / 10. A toll of about 0.5 leaves the optimal 5.
    pigou = games.CongestionGame([[1.05], [0, 0.1]], n_players=10)
    env = mce_envs.toll_env(pigou, tollable=[1], max_toll=1.0)
    act = mce_envs.authorities.policy(oracles.BestTolls(), env)
    assert 1.05 - 0.6 < act(env.reset(seed=0)[0])[0] < 1.05 - 0.5


def test_a_comparison_lists_the_oracle_without_a_rank(tmp_path):
    task = with_levels("bandit", games.parallel_roads(8, 3), rounds=5)
    results = compare(tasks=[task], learners=["oracle", "aspiration"], seeds=2, out=tmp_path)
    ranks = results.summary.set_index("learner")["rank"]
    assert ranks["aspiration"] == 1
    assert ranks.isna()["oracle"]
