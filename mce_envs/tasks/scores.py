"""What is measured in a task's episodes, and the two anchors that turn it into a score."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mce_envs.core.play import play
from mce_envs.games.optimum import highest_welfare
from mce_envs.tasks.steering import FleetTask, TollTask
from mce_envs.tasks.task import Task
from mce_envs.tasks.welfare import Rounds, play_fleet, play_tolls


@dataclass(frozen=True)
class Episodes:
    """`count` episodes of a split, which take its levels in turn. All entrants meet the same."""

    task: Task
    split: str
    seed: int
    count: int

    @property
    def levels(self) -> list[int]:
        n_levels = len(self.task.scenario(self.split).levels)
        return [episode % n_levels for episode in range(self.count)]

    def play(self, learner: Any) -> Rounds:
        """Play them with a learner, or an authority; None leaves the drivers of a task alone."""
        if isinstance(self.task, FleetTask):
            return play_fleet(self.task, self.split, self.seed, self.levels, learner)
        if isinstance(self.task, TollTask):
            return play_tolls(self.task, self.split, self.seed, self.levels, learner)
        rounds, metric = range(1, self.task.rounds + 1), SCORES[self.task.score].metric
        episodes = self.task.scenario(self.split), learner, len(rounds), self.seed, self.count
        run = play(*episodes, level=self.levels, metrics=metric, at=rounds)
        return Rounds(np.diff(run.metrics[metric] * run.rounds, prepend=0))


class Anchors(NamedTuple):
    """The values of the metric that score 0 and 1, each (episodes, rounds).

    `travel_times` are those of the play that scores 0.
    """

    zero: np.ndarray
    one: np.ndarray
    travel_times: dict[str, float] | None = None


class Score(NamedTuple):
    """A `metric` that is a mean over the rounds so far, and its `anchors` in some episodes."""

    metric: str
    anchors: Callable[[Episodes], Anchors]


def _uniform_play_and_no_regret(episodes: Episodes) -> Anchors:
    uniform = episodes.play("random").values
    return Anchors(uniform, np.zeros_like(uniform))


def _left_alone_and_optimum(episodes: Episodes) -> Anchors:
    alone = episodes.play(None)
    return Anchors(alone.values, highest_welfare(alone.games, episodes.count), alone.travel_times)


SCORES = {
    "regret": Score("dynamic_regret", _uniform_play_and_no_regret),
    "welfare": Score("mean_welfare", _left_alone_and_optimum),
}


@functools.lru_cache(maxsize=128)
def anchors_of(episodes: Episodes) -> Anchors:
    """Return the anchors of some episodes. Every entrant needs them, so they are kept."""
    return SCORES[episodes.task.score].anchors(episodes)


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
