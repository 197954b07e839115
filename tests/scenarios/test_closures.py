"""Who drives where in a closure, and timetables of many changes. Gaps are tested by enumeration."""

import numpy as np
import pytest

import mce_envs
from mce_envs import Scenario, changes, games
from mce_envs.changes import Closure, Event


def driven_roads(scenario, action, rounds):
    """Return the resources that a lone player uses in each round, if it always chooses `action`."""
    env, used = mce_envs.batch_env(scenario), []
    env.reset(seed=0)
    for _ in range(rounds):
        env.step([[action]])
        used.append(np.flatnonzero(env.current_game().loads([action])).tolist())
    return used


def test_the_substitute_is_the_cheapest_when_alone_and_ignores_tolls_and_other_changes():
    game = games.CongestionGame([[1], [5], [0, 3, 0.5], [4]], None, 1, [[0, 9, 0, 0]])
    timetable = [Closure(2, 4, [0]), Event(1, None, [2], extra=50), Closure(4, 5, [2])]
    scenario = Scenario(game.with_tolls([0, 0, 100, 0]), timetable)
    assert driven_roads(scenario, 0, 6) == [[0], [2], [2], [3], [0], [0]]


def test_the_lowest_action_wins_a_tie_however_its_sum_rounds():
    game = games.CongestionGame([[0.1], [0.2], [0.3], [0]], [[3], [0, 1], [2]], 1)
    assert driven_roads(Scenario(game, [Closure(1, None, [3])]), 0, 1) == [[0, 1]]


def test_frequencies_and_last_actions_keep_what_was_chosen():
    scenario = Scenario(games.CongestionGame([[0, 1], [0, 2]], n_players=3), [Closure(1, 1, [0])])
    recorder = mce_envs.Recorder(scenario, 1)
    env = mce_envs.batch_env(scenario, observation="last_action", recorder=recorder)
    env.reset(seed=0)
    observations, rewards, *_ = env.step([[0, 0, 1]])
    run = recorder.run()
    assert observations.tolist() == run.frequencies.tolist() == [[[1, 0], [1, 0], [0, 1]]]
    assert (run.counts.tolist(), rewards.tolist()) == ([[[2, 1]]], [[-6, -6, -6]])
    assert run.game_at().resource_costs(run.actions).tolist() == [[1, 6]]


@pytest.mark.parametrize("learner", ["fp", "ecfp", "sampled_fp", "adaptive_play", "hedge"])
def test_learners_play_a_closure_as_a_game_that_repeats_the_open_route(learner):
    costs, closed = [[0, 0.1], [1, 1], [2, 0.7], [3, 0.3]], Closure(1, None, [0])
    preferences = np.random.default_rng(0).normal(size=(7, 3))
    routes = [[[0], [1], [2]], [[3], [0, 1], [2]]]
    repeated = [[[1], [1], [2]], [[3], [2], [2]]]
    copied = np.take_along_axis(preferences, np.repeat([[1, 1, 2], [0, 2, 2]], [4, 3], 0), 1)
    scenario = Scenario(games.CongestionGame(costs, routes, [4, 3], preferences), [closed])
    same = games.CongestionGame(costs, repeated, [4, 3], copied)
    ours, theirs = (mce_envs.play(g, learner, 12, n_games=2, metrics=()) for g in (scenario, same))
    assert ours.frequencies.tolist() == theirs.frequencies.tolist()


def test_a_change_of_the_users_can_plan_closures():
    class EveryThirdDay(changes.Change):
        def planned(self):
            return [Closure(day, day, [0]) for day in (3, 6)]

        def apply(self, memory, day):
            return 1, 0, memory

    scenario = Scenario(games.CongestionGame([[1], [2]], n_players=1), [EveryThirdDay()])
    assert driven_roads(scenario, 0, 6) == [[0], [0], [1]] * 2


def test_the_game_of_a_closed_round_can_be_closed_further():
    game = games.CongestionGame([[1], [2], [3]], n_players=1)
    closed = mce_envs.play(Scenario(game, [Closure(1, None, [0])]), "random", 1).game_at()
    assert driven_roads(Scenario(closed, [Closure(2, 2, [1])]), 0, 3) == [[1], [2], [1]]


def test_the_record_shows_a_short_closure():
    run = mce_envs.play(Scenario(games.pigou(4), Closure(303, 304, [0])), "random", 400, metrics=())
    assert {302, 303, 304, 305} <= set(run.rounds)


@pytest.mark.parametrize("seed", range(5))
def test_a_timetables_bounds_are_those_of_its_worst_round(seed):
    rng = np.random.default_rng(seed)
    factors, extras, events = np.ones((60, 3)), np.zeros((60, 3)), []
    for _ in range(25):
        start, end = sorted(rng.integers(1, 50, 2).tolist())
        end = None if rng.random() < 0.2 else end
        resource, factor, extra = int(rng.integers(3)), rng.choice([0, 0.5, 2, 3]), rng.normal()
        events.append(Event(start, end, [resource], float(factor), extra))
        factors[start : end and end + 1, resource] *= factor
        extras[start : end and end + 1, resource] += extra
    scenario = Scenario(games.parallel_roads(2, 3), events)
    assert scenario.largest_factor == factors.max()
    assert scenario.largest_extra == pytest.approx(abs(extras).max())


@pytest.mark.parametrize("cost", [[70, 5], lambda k: 70 + 5 * k], ids=["polynomial", "table"])
def test_a_resource_on_no_route_shows_its_cost(cost):
    game = games.CongestionGame([[1], [2], cost], [[0], [1]], 2)
    assert game.resource_costs([0, 1]).tolist() == [1, 2, 75]
    env = mce_envs.toll_env(Scenario(game, [Event(1, factor=2)]), tollable=[0])
    assert env.reset(seed=0)[0][3:6].tolist() == [1, 2, 75]
    assert env.step([0.0])[0][3:6].tolist() == [2, 4, 150]


@pytest.mark.parametrize("cost", [[0, 2], lambda k: 2 * k], ids=["polynomial", "table"])
def test_an_authority_leaves_marginal_cost_tolls_on_the_other_resources(cost):
    game = games.CongestionGame([[0, 1], cost], [[0, 1]], 3).with_tolls()
    env = mce_envs.toll_env(game, tollable=[0], max_toll=10)
    env.reset(seed=0)
    _, welfare, _, _, info = env.step([0.5])
    assert (welfare, info["revenue"]) == pytest.approx((-3 - 6, 5 + 2 * 2))
    assert env.current_game().resource_costs([0] * 3).tolist() == [3 + 5, 6 + 4]
