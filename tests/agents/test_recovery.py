"""Learners that scale their moves by past payoffs get over one huge cost."""

import pytest

import mce_envs
from mce_envs import Scenario, games
from mce_envs.changes import Event


@pytest.mark.parametrize("learner", ["proportional", "log_linear"])
@pytest.mark.parametrize(
    "event",
    [
        Event(40, 40, [0], extra=1e4),
        Event(1, 40, [0], extra=1e4),
        Event(20, 40, [3], factor=1e4),
        Event(20, 40, [0], extra=1e30),
    ],
    ids=["one round", "from round 1", "a factor", "past all rounding"],
)
def test_a_learner_settles_again_after_a_huge_cost(learner, event):
    scenario = Scenario(games.parallel_roads(60, 6), [event])
    run = mce_envs.play(scenario, learner, 300, n_games=4, metrics="pure_ne_gap", at=[41])
    disturbed, settled = run.metrics["pure_ne_gap"].mean(axis=0)
    assert settled < 0.1 < disturbed


def test_costs_that_tie_but_for_rounding_do_not_unsettle_proportional_switching():
    game = games.CongestionGame([[0.1, 0.1], [0, 0.1]], n_players=4)  # 0.1 + 0.2 against 0.3
    run = mce_envs.play(game, "proportional", 200, n_games=8, metrics=(), at=range(100, 200))
    assert (run.counts == run.counts[:, :1]).all()
