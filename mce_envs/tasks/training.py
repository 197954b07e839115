"""Giving a trainer its budget on a task's training levels, and freezing what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mce_envs.adapters.batch import BatchEnv
from mce_envs.adapters.parallel import ParallelGameEnv
from mce_envs.adapters.tolls import TollEnv, TollVectorEnv
from mce_envs.agents import Frozen, resolve
from mce_envs.agents.base import Trainer
from mce_envs.checks import check_int
from mce_envs.observations import Part
from mce_envs.tasks.scores import Trial, anchors_of, ratio
from mce_envs.tasks.task import METRICS, Task

Progress = Callable[[int, float], object]

_CURVE_POINTS = 20
# What a trainer gets without `n_games` and with it: first for players, then for an authority.
_FORMS: tuple[tuple[Any, Any], ...] = (ParallelGameEnv, BatchEnv), (TollEnv, TollVectorEnv)


@dataclass(frozen=True, eq=False)
class Training:
    """What a trainer learned, and its learning curve.

    Attributes:
        policy: The frozen policy, which goes wherever a learner does.
        steps: The agent-steps played at each point of the curve.
        scores: The score at each point.
        split: Where those were scored. A compiled trainer's checkpoints play "validation". Any
            other's curve is that of its own episodes of "train" since the point before, exploration
            included; their anchors come from other episodes, so it is an estimate. On a Markov task
            it measures the regret in hindsight, and so stays below the policy's score.
    """

    policy: Any
    steps: np.ndarray
    scores: np.ndarray
    split: str = "train"


def train_in_environment(
    task: Task, trainer: Trainer, observation: tuple[Part, ...], seed: int, budget: int
) -> Training:
    """Hand `trainer` an environment of the split "train", which holds it to its budget."""
    name = type(trainer.original).__name__
    options = task.options("train") | ({"observation": observation} if task.observation else {})
    single, several = _FORMS[task.sets_tolls]
    if trainer.n_games is None:
        env = single(**options)
    else:
        env = several(options.pop("game"), check_int("n_games", trainer.n_games, 1), **options)
    meter = _Meter(env if isinstance(env, BatchEnv) else env.batch, budget, name)
    policy = trainer.train(env, seed, meter.allowed)
    try:
        entrant = resolve(policy, observation, task.sets_tolls)
    except TypeError:
        raise TypeError(
            f"in a task, {name}.train must return its policy: a function from observations to "
            f"actions, or a learner. It returned {policy!r:.60}"
        ) from None
    if isinstance(entrant, Frozen):  # a bare function would forget what it observes
        policy = entrant
    return Training(policy, *meter.learning_curve(task))


def episodes_within(budget: int, per_episode: int, n_games: int) -> int:
    """Return how many whole episodes fit `budget`; `per_episode` counts all games' agent-steps."""
    if budget < per_episode:
        raise ValueError(
            f"budget must be at least {per_episode:,}, for one episode with n_games={n_games}; "
            f"got {budget:,}"
        )
    return budget // per_episode


class _Meter:
    """Holds the trainer `name` to its budget on `batch`, and keeps each finished episode's metric.

    Attributes:
        allowed: How many steps it may take: as many whole episodes as fit the budget.
    """

    def __init__(self, batch: BatchEnv, budget: int, name: str) -> None:
        self._per_step, self._budget, self._name = batch.n_games * batch.n_agents, budget, name
        episodes = episodes_within(budget, self._per_step * batch.max_cycles, batch.n_games)
        self.allowed = episodes * batch.max_cycles
        self._steps = 0
        self._episodes: list[tuple[int, np.ndarray, dict[str, np.ndarray]]] = []
        batch.listeners.append(self)

    def __call__(self, batch: BatchEnv) -> None:
        if self._steps == self.allowed:
            raise RuntimeError(
                f"{self._name}.train played past its budget of {self._budget:,} agent-steps: "
                f"it may call env.step {self.allowed:,} times, as its third argument says"
            )
        self._steps += 1
        if batch.is_over and batch.final_metrics:
            self._episodes.append((self._steps * self._per_step, batch.levels, batch.final_metrics))

    def learning_curve(self, task: Task) -> tuple[np.ndarray, np.ndarray]:
        """Return the agent-steps played at each point, and the score since the point before."""
        if not self._episodes:
            return np.zeros(0, int), np.zeros(0)
        steps, levels, metrics = map(np.array, zip(*self._episodes, strict=True))
        values = np.array([one[METRICS[task.score]] for one in metrics])
        each_level_once = Trial(task, "train", 0, len(task.scenario("train").levels))
        zero, one = (anchor.mean(axis=1)[levels] for anchor in anchors_of(each_level_once)[:2])
        stretches = np.array_split(np.arange(len(steps)), min(len(steps), _CURVE_POINTS))
        scores = [ratio((values - zero)[x].sum(), (one - zero)[x].sum()) for x in stretches]
        return steps[[x[-1] for x in stretches]], np.array(scores)
