"""What is measured in a task's episodes, and the two anchors that turn it into a score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple, cast

import numpy as np

from mce_envs.agents import Random
from mce_envs.agents.base import Entrant, Learner
from mce_envs.agents.frozen import checked_result
from mce_envs.agents.mirror_descent import solve
from mce_envs.arrays import NUMPY, get_engine
from mce_envs.core.options import make_dynamics
from mce_envs.core.recorder import Recorder
from mce_envs.core.rollout import play, rollout
from mce_envs.games import Game
from mce_envs.games.inputs import checked_actions
from mce_envs.games.markov import MarkovCongestionGame
from mce_envs.games.markov.plays import Plays
from mce_envs.games.markov.process import regrets_of
from mce_envs.games.optimum import highest_welfare
from mce_envs.observations.parts import Features, Time, Zero, parts_of
from mce_envs.scenario import MAX_LEVELS
from mce_envs.tasks.feedback import is_frozen
from mce_envs.tasks.oracles import Solver, copies
from mce_envs.tasks.task import METRICS, Task

_PLAYS = 1000  # that learners have on each level of a Markov task
_PLAYERS_AT_ONCE = 3000  # in all levels that are scored together; each may have its own table


class Rounds(NamedTuple):
    """What some episodes gave.

    Attributes:
        values: The scored metric of each round alone, (episodes, rounds).
        reward: See `Result`.
        travel_times: If agents drive among learners, the means of the "fleet" and the "others".
        games: Each round's game, with the numbers of every episode.
    """

    values: np.ndarray
    reward: float
    travel_times: dict[str, float]
    games: list[Game]


@dataclass(frozen=True)
class Trial:
    """`count` episodes of a split, which take its levels in turn. All entrants meet the same."""

    task: Task
    split: str
    seed: int
    count: int

    def __hash__(self) -> int:
        # The scenario tells apart tasks that differ only in changes, which need not compare.
        return hash((self.task, self.task.scenario(self.split), self.seed, self.count))

    def play(self, entrant: Entrant | None) -> Rounds:
        """Play them with `entrant` in the agents' seats; None leaves the task's drivers alone."""
        if self.task.score == "gap":
            return self.score_tables(partial(self._tables, entrant))
        task, options = self.task, self.task.options(self.split)
        e, game, metric = get_engine(), options.pop("game"), METRICS[task.score]
        options["metrics"] = ()
        dynamics = make_dynamics(e, game, self.count, options, "rollout", task.dynamics)[1]
        levels = np.arange(self.count) % len(game.levels)
        every_round = range(1, task.rounds + 1)
        recorder = Recorder(
            dynamics.scenario, task.rounds, metric, every_round, None, self.count, e
        )
        run = rollout(dynamics, entrant, recorder, self.seed, levels)

        times = -run.returns / task.rounds
        is_agent = np.isin(range(game.n_players), dynamics.players)
        groups = {"fleet": is_agent, "others": ~is_agent} if len({*is_agent}) == 2 else {}
        params = dynamics.params_of(levels) or dynamics.game.params
        values = np.diff(run.metrics[metric] * run.rounds, prepend=0)
        return Rounds(
            values,
            values.mean() if task.score == "welfare" else -times[:, is_agent].mean(),
            {name: float(times[:, seats].mean()) for name, seats in groups.items()},
            [dynamics.game_with(params._replace(effects=effects)) for effects in run.effects],
        )

    def score_tables(self, tables_of: Callable[[MarkovCongestionGame], np.ndarray]) -> Rounds:
        """Score the policies that `tables_of` gives for a game of some levels of a Markov task.

        A value is one step's part of `nash_conv`, scaled so that the mean over the steps is the
        gap per player, which compares with `hindsight_regret`.
        """
        stacked = cast(MarkovCongestionGame, self.task.scenario(self.split).stacked)
        at_once, parts, welfare = max(1, _PLAYERS_AT_ONCE // stacked.n_players), [], 0.0
        for levels in np.split(np.arange(self.count), range(at_once, self.count, at_once)):
            game = cast(MarkovCongestionGame, copies(stacked, levels))
            plays = Plays(NUMPY, game, tables_of(game))
            regrets = regrets_of(NUMPY, game.process.action_values(NUMPY, plays.rewards))
            parts.append(game.sum_over_players(NUMPY, (plays.occupancy * regrets).sum((1, 2))).T)
            welfare += plays.welfare.sum() / self.count
        return Rounds(np.concatenate(parts) * stacked.horizon / stacked.n_players, welfare, {}, [])

    def _tables(self, entrant: Any, game: MarkovCongestionGame) -> np.ndarray:
        """Return the table of an entrant: for learners, that of their frequencies."""
        levels = [0] if game.params.level is None else game.params.level[:, 0].tolist()
        scenario = self.task.scenario(self.split)
        if type(entrant) is Random:
            return game.uniform_policy(NUMPY, len(levels))
        if isinstance(entrant, Solver):
            return solve(NUMPY, game)
        if is_frozen(entrant):
            policy = _answers(entrant, [scenario.levels[level] for level in levels])
        else:
            seeds = [self.seed * MAX_LEVELS + level for level in levels]
            policy = play(scenario, entrant, _PLAYS, seeds, metrics=(), at=(), level=levels).policy
        return game.checked_policy(NUMPY, policy, "the policy's answer")[0]


def _answers(learner: Learner, levels: Sequence[Any]) -> np.ndarray:
    """Return what a frozen policy answers everywhere, (levels, populations, horizon, S, m)."""
    seen, m = np.stack([level.observations() for level in levels]), levels[0].n_actions
    rows = seen.reshape(len(levels), -1, seen.shape[-1])
    columns = {Features(): rows[..., :-1], Time(): rows[..., -1:], Zero(): rows[..., -1:] * 0}
    rows = np.concatenate([columns[x] for x in parts_of(learner.observation) or [Zero()]], axis=-1)
    answers = checked_result(learner.as_function()(rows), rows, m)
    if answers.ndim == 2:
        answers = np.eye(m)[checked_actions(NUMPY, answers, rows.shape[1], m)]
    return answers.reshape(*seen.shape[:-1], m)


class Anchors(NamedTuple):
    """The values of the metric that score 0 and 1, each (episodes, rounds).

    `travel_times` are those of the play that scores 0.
    """

    zero: np.ndarray
    one: np.ndarray
    travel_times: dict[str, float]


@lru_cache(maxsize=128)
def anchors_of(trial: Trial) -> Anchors:
    """Return the anchors of some episodes. Every entrant needs them, so they are kept."""
    if trial.task.score == "welfare":  # from the drivers left alone to the optimum
        alone = trial.play(None)
        best = highest_welfare(alone.games, trial.count)
        # Where the drivers reach the optimum alone, rounding must not leave something to gain.
        best = np.where(np.isclose(best, alone.values, 1e-12, 0), alone.values, best)
        return Anchors(alone.values, best, alone.travel_times)
    uniform = trial.play(Random())  # from uniform play to no regret
    return Anchors(uniform.values, np.zeros_like(uniform.values), {})


def ratio(gained: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """Return gained / possible, or NaN where there is nothing to gain."""
    return gained / np.where(possible == 0, np.nan, possible) + 0.0


def ratio_of_sums(gained: np.ndarray, possible: np.ndarray) -> tuple[float, float, float]:
    """Return Σ gained / Σ possible over episodes, and its 95% interval by the delta method.

    >>> ratio_of_sums(np.array([1.0, 2.0]), np.array([2.0, 4.0]))
    (0.5, 0.5, 0.5)
    """
    from scipy.special import stdtrit

    count, score = len(gained), float(ratio(gained.sum(), possible.sum()))
    if count == 1:
        return score, np.nan, np.nan
    error = ratio((gained - score * possible).std(ddof=1) / count**0.5, abs(possible.mean()))
    margin = float(stdtrit(count - 1, 0.975) * error)
    return score, score - margin, score + margin
