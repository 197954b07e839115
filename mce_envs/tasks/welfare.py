"""Playing the episodes of `fleet` and `tolls`, with an entrant or with the drivers left alone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mce_envs.adapters.toll_batch import TollBatch
from mce_envs.agents.entrants import make_players
from mce_envs.arrays import NUMPY
from mce_envs.authorities import mean_welfare
from mce_envs.core.learners import Learners
from mce_envs.core.recorder import Recorder
from mce_envs.core.rng import Draws, Rng
from mce_envs.core.spec import Spec
from mce_envs.core.step import reset, step
from mce_envs.games import Game
from mce_envs.tasks.steering import FleetTask, TollTask


class Rounds(NamedTuple):
    """What some episodes gave.

    Attributes:
        values: The scored metric of each round alone, (episodes, rounds).
        travel_times: In `fleet`, the means over the seats of the "fleet" and of the "others".
        games: With the drivers left alone, each round's game, with the numbers of every episode.
    """

    values: np.ndarray
    travel_times: dict[str, float] | None = None
    games: Sequence[Game] = ()


def play_fleet(task: FleetTask, split: str, seed: int, levels: list[int], learner: Any) -> Rounds:
    """Seat `learner` after the warm-up; with None, the drivers keep their seats."""
    scenario, seats, count = task.scenario(split), np.array(task.seats), len(levels)
    fleet = Learners(NUMPY, scenario, count, make_players(learner or "random"), seats)
    options = {"warm_up": task.warm_up, "reward_mode": "welfare", "also_keep": fleet.statistics}
    spec = Spec(NUMPY, scenario, count, seats, task.drivers_of(split), **options)  # type: ignore[arg-type]
    rng = Rng("float64", count, spec.draws_at_reset, spec.draws_per_round)
    own_rng = Rng("float64", count, Draws(0, 0, 0, len(seats)), Draws(0, 0, 0, fleet.numbers), True)

    state, now = reset(spec, np.array(levels), task.rounds, rng.reset(seed, task.rounds))
    first = own_rng.reset(seed, task.rounds).learners
    actions, memories = fleet.start(now.game, first, lambda group: group.observer.observe(now))
    welfare, games, payoffs = [], [], np.zeros(scenario.n_players)
    for _ in range(task.rounds):
        state, now = step(spec, state, actions if learner else None, rng.next_round())
        inputs, random = [x.input_after(now) for x in fleet.groups], own_rng.next_round().learners
        actions, memories = fleet.act(now.game, memories, now.t, inputs, random)
        welfare.append(now.outcome.welfare)
        games.append(now.game)
        payoffs += now.outcome.payoffs.mean(axis=0) / task.rounds
    times = {"fleet": -payoffs[spec.is_agent].mean(), "others": -payoffs[~spec.is_agent].mean()}
    return Rounds(np.array(welfare).T, {name: float(x) for name, x in times.items()}, games)


def play_tolls(task: TollTask, split: str, seed: int, levels: list[int], authority: Any) -> Rounds:
    """Let `authority` set the tolls; with None, there are none."""
    options, count, games = task.options(split), len(levels), []
    if authority is None:  # a step for each round, to see its game
        options |= {"period": 1, "max_cycles": task.rounds}
    env = TollBatch(n_games=count, **options)
    every_round = range(1, task.rounds + 1)
    env.recorders.append(Recorder(env.scenario, task.rounds, "welfare", every_round, n_games=count))
    if authority is None:
        env.reset(seed, {"level": levels})
        while not env.is_over:
            env.step(np.zeros((count, 1, len(task.tollable))))
            games.append(env.game_in_play())
    else:
        mean_welfare(authority, env, seed, levels)
    return Rounds(env.recorders[0].run().metrics["welfare"], None, games)
