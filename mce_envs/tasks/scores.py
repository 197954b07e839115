"""What is measured in a task's episodes, and the two anchors that turn it into a score."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mce_envs.agents import Random
from mce_envs.agents.base import Entrant
from mce_envs.arrays import get_engine
from mce_envs.core.options import make_dynamics
from mce_envs.core.recorder import Recorder
from mce_envs.core.rollout import rollout
from mce_envs.games import Game
from mce_envs.games.optimum import highest_welfare
from mce_envs.tasks.task import METRICS, Task


class Rounds(NamedTuple):
    """What some episodes gave.

    Attributes:
        values: The scored metric of each round alone, (episodes, rounds).
        travel_times: If agents drive among learners, the means of the "fleet" and the "others".
        games: Each round's game, with the numbers of every episode.
    """

    values: np.ndarray
    travel_times: dict[str, float]
    games: list[Game]


@dataclass(frozen=True)
class Trial:
    """`count` episodes of a split, which take its levels in turn. All entrants meet the same."""

    task: Task
    split: str
    seed: int
    count: int

    def play(self, entrant: Entrant | None) -> Rounds:
        """Play them with `entrant` in the agents' seats; None leaves the task's drivers alone."""
        task, options = self.task, self.task.options(self.split) | {"metrics": ()}
        e, game, metric = get_engine(), options.pop("game"), METRICS[task.score]
        dynamics = make_dynamics(e, game, self.count, options, "rollout", task.dynamics)[1]
        levels = np.arange(self.count) % len(game.levels)
        every_round = range(1, task.rounds + 1)
        recorder = Recorder(
            dynamics.scenario, task.rounds, metric, every_round, None, self.count, e
        )
        run = rollout(dynamics, entrant, recorder, self.seed, levels)

        times, is_agent = (
            -run.returns / task.rounds,
            np.isin(range(game.n_players), dynamics.players),
        )
        groups = {"fleet": is_agent, "others": ~is_agent} if len({*is_agent}) == 2 else {}
        params = dynamics.params_of(levels) or dynamics.game.params
        return Rounds(
            np.diff(run.metrics[metric] * run.rounds, prepend=0),
            {name: float(times[:, seats].mean()) for name, seats in groups.items()},
            [dynamics.game_with(params._replace(effects=effects)) for effects in run.effects],
        )


class Anchors(NamedTuple):
    """The values of the metric that score 0 and 1, each (episodes, rounds).

    `travel_times` are those of the play that scores 0.
    """

    zero: np.ndarray
    one: np.ndarray
    travel_times: dict[str, float]


def _uniform_play_and_no_regret(trial: Trial) -> Anchors:
    uniform = trial.play(Random())
    return Anchors(uniform.values, np.zeros_like(uniform.values), {})


def _left_alone_and_optimum(trial: Trial) -> Anchors:
    alone = trial.play(None)
    return Anchors(alone.values, highest_welfare(alone.games, trial.count), alone.travel_times)


_ANCHORS = {"regret": _uniform_play_and_no_regret, "welfare": _left_alone_and_optimum}


@functools.lru_cache(maxsize=128)
def anchors_of(trial: Trial) -> Anchors:
    """Return the anchors of some episodes. Every entrant needs them, so they are kept."""
    return _ANCHORS[trial.task.score](trial)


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
