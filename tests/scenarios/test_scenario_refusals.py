import numpy as np
import pytest

import mce_envs
from mce_envs import Scenario, changes, games
from mce_envs.changes import Closure, Drift, Event, Incidents
from mce_envs.observations import Delayed, Noisy

ROADS = games.parallel_roads(4, 2)
TWO = Scenario([ROADS, games.parallel_roads(4, 2, seed=1)])


def with_routes(routes):
    return games.CongestionGame([[1], [2]], routes, 4)


def own_change(result, **bounds):
    members = {"apply": lambda self, memory, day: result} | bounds
    change = type("Mine", (changes.Change,), members)()
    return mce_envs.play(Scenario(ROADS, [change]), "random", 2)


REFUSALS = {
    r"levels\[1\] must have the family": lambda: Scenario([ROADS, games.beach(4, 2)]),
    r"levels\[1\] must have the players": lambda: Scenario([ROADS, games.parallel_roads(5, 2)]),
    r"levels\[2\] must have the number of actions": lambda: Scenario(
        [ROADS, ROADS, games.parallel_roads(4, 3)]
    ),
    r"levels\[1\] must have the routes": lambda: Scenario([ROADS, with_routes([[0], [0, 1]])]),
    r"levels\[1\] must have the form of the shared term": lambda: Scenario(
        [games.beach(4, 2), games.coordination(4, 2)]
    ),
    r"levels\[1\] must be a Game": lambda: Scenario([ROADS, "braess"]),
    "the number of levels must be from 1": lambda: Scenario([]),
    r"changes\[0\], Drift, needs a congestion game": lambda: Scenario(games.beach(), [Drift(1)]),
    r"changes\[1\] must be a Change": lambda: Scenario(ROADS, [Drift(1), "drift"]),
    "each of resources must be from 0 to 1, got 2": lambda: Scenario(ROADS, [Event(1, 2, [2], 3)]),
    "each of resources must be an integer": lambda: Scenario(ROADS, [Event(1, 2, [(0, 1)], 3)]),
    "resources must name at least one": lambda: Event(1, resources=[]),
    "needs a factor or an extra": lambda: Event(1, resources=[0]),
    "a Closure needs resources": lambda: Closure(1, 2),
    "a Closure leaves population 0 no open route": lambda: Scenario(
        ROADS, [Closure(1, 5, [0]), Closure(5, 9, [1])]
    ),
    r"Mine.planned\(\) must list events": lambda: own_change(None, planned=lambda self: [2.0]),
    "start must be from 1": lambda: Event(0),
    "end must be from 5": lambda: Event(5, 4),
    "factor must be at least 0": lambda: Event(1, factor=-1),
    "extra must be finite": lambda: Event(1, extra=np.inf),
    "rate must be from 0 to 1": lambda: Incidents(2, 3, 2),
    "duration must be at least 1": lambda: Incidents(0.1, 0.5, 2),
    "persistence must be from 0 to 1": lambda: Drift(0.1, 1.5),
    "changes must keep the costs below": lambda: Scenario(ROADS, [Event(1, factor=1e300)]),
    "level must be from 0 to 1, got 2": lambda: mce_envs.env(TWO).reset(options={"level": 2}),
    "level must hold one level per game, 1": lambda: mce_envs.play(TWO, "fp", level=[0, 1]),
    "Did you mean 'level'": lambda: mce_envs.batch_env(TWO).reset(options={"levels": [1]}),
    "options must be a dict": lambda: mce_envs.parallel_env(TWO).reset(0, 1),
    "level must be an integer": lambda: mce_envs.play(TWO, "fp", level=0.5),
    r"Mine.apply must keep its factor from 0 to largest_factor = 1": lambda: own_change(
        (2, 0, None)
    ),
    r"Mine.apply must keep its extra from -1": lambda: own_change((1, -2, None), largest_extra=1),
    r"Mine.apply must return a factor that broadcasts": lambda: own_change(([1] * 3, 0, None)),
    r"Mine.apply must return \(factor, extra, memory\)": lambda: own_change(1),
    "scale must be from 0": lambda: Noisy("regrets", -1),
    "rounds must be at least 0": lambda: Delayed("regrets", -1),
    "noise must be at least 0": lambda: mce_envs.play(ROADS, "jsfp:noise=-1"),
    "delay must be an integer": lambda: mce_envs.agents.Impaired("jsfp", delay=1.5),
    r"QLearning\(.*\) has none": lambda: mce_envs.agents.Impaired("q_learning", 0.1),
    "Noisy takes one part": lambda: Noisy(("regrets", "time"), 1),
    "Did you mean 'team'": lambda: mce_envs.batch_env(reward_mode="teams"),
    "Did you mean 'mixed'": lambda: mce_envs.batch_env(action_mode="mix"),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_input_is_refused_by_name(message):
    with pytest.raises((TypeError, ValueError), match=message):
        REFUSALS[message]()


def test_a_learner_must_ask_a_batchs_game_about_every_copy():
    class Planner(mce_envs.agents.Learner):
        def __init__(self, rows):
            self.rows = rows

        def act(self, memory, turn):
            payoffs = turn.seats.game.deviation_payoffs(turn.actions[self.rows])
            return payoffs.argmax(axis=-1), memory

    flat = Scenario([games.CongestionGame(c, n_players=2) for c in ([[1], [2]], [[2], [1]])])
    run = mce_envs.play(flat, Planner(slice(None)), 2, n_games=2, level=[0, 1])
    assert run.actions.tolist() == [[0, 0], [1, 1]]
    with pytest.raises(ValueError, match="needs one row for each"):
        mce_envs.play(flat, Planner(0), 2, n_games=2)


def test_only_a_reset_sets_the_levels():
    env = mce_envs.batch_env(TWO)
    env.reset(options={"level": 1, "of_a_wrapper": 0})
    with pytest.raises(AttributeError, match="levels"):
        env.levels = [0]
    with pytest.raises(ValueError, match="read-only"):
        env.levels[0] = 0
    assert env.current_game() is TWO.levels[1]


def test_events_widen_the_bounds_only_where_they_meet():
    road = games.CongestionGame([[1]], n_players=1)
    rush_hours = [Event(t, t, factor=10, extra=1) for t in range(1, 600, 2)]
    env = mce_envs.batch_env(
        Scenario(road, [*rush_hours, Event(3, factor=2)]), observation="reward"
    )
    env.reset()
    assert [env.step([[0]])[0].item() for _ in range(4)] == [-11, -1, -21, -2]
    assert env.single_observation_space.low == pytest.approx(-21, rel=0.01)


def test_a_recorder_compares_the_arrays_of_a_users_change():
    class Slower(changes.Change):
        largest_factor = 3

        def __init__(self, *factors):
            self.factors = np.array(factors)

        def apply(self, memory, day):
            return self.factors, 0, memory

    recorder = mce_envs.Recorder(Scenario(ROADS, [Slower(1, 2)]), 1)
    mce_envs.batch_env(Scenario(ROADS, [Slower(1, 2)]), recorder=recorder)
    with pytest.raises(ValueError, match="recorder must have this environment's game"):
        mce_envs.batch_env(Scenario(ROADS, [Slower(1, 3)]), recorder=recorder)


def test_a_batchs_game_gives_the_numbers_that_its_copies_share():
    class Spy(mce_envs.agents.Learner):
        def act(self, memory, turn):
            self.game = turn.seats.game
            return turn.actions, memory

    roads, spy = games.CongestionGame([[1], [2]], preferences=[[3, 4]]), Spy()
    mce_envs.play(Scenario([roads.with_tolls([0, 1], v) for v in (1, 2)]), spy, 1, n_games=2)
    assert spy.game.preferences.tolist() == [[3, 4]]
    with pytest.raises(ValueError, match="has its own values_of_time"):
        _ = spy.game.values_of_time
