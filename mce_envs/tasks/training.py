"""Giving a trainer its budget on a task's training levels, and freezing what it returns."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from mce_envs.adapters.batch import BatchEnv
from mce_envs.adapters.parallel import ParallelGameEnv
from mce_envs.adapters.tolls import TollEnv, TollVectorEnv
from mce_envs.agents import Frozen, resolve
from mce_envs.agents.base import Trainer
from mce_envs.checks import check_int
from mce_envs.core.recorder import Recorder, RecorderFullError
from mce_envs.tasks.feedback import entrant_of, shown
from mce_envs.tasks.scores import SCORES, Episodes, anchors_of, ratio
from mce_envs.tasks.seeding import seeded
from mce_envs.tasks.table import get
from mce_envs.tasks.task import BUDGET, Task

_CURVE_POINTS = 20


@dataclass(frozen=True, eq=False)
class Training:
    """What a trainer learned, and its learning curve.

    Attributes:
        policy: The frozen policy, which goes wherever a learner does.
        steps: The agent-steps played at each point of the curve.
        scores: The score of the training episodes since the point before, exploration included.
            Their anchors are those of other episodes of the same levels, so it is an estimate.
    """

    policy: Any
    steps: np.ndarray
    scores: np.ndarray


def train(task: Task | str, trainer: Any, seed: int = 0, budget: int = BUDGET) -> Training:
    """Let `trainer` play whole episodes of the split "train", for at most `budget` agent-steps.

    It gets a `parallel_env`, or a `batch_env` if it has an attribute `n_games`. For `tolls` it gets
    a `toll_env` or its vector form, and an agent-step is a step of the authority.
    """
    task, seed = get(task), check_int("seed", seed)
    if not isinstance(entrant := entrant_of(task, trainer), Trainer):
        raise TypeError(f"trainer must have `observation` and `train`, got {trainer!r:.60}")
    # A trainer may keep what it learns, and no run may start from another's.
    trainer = copy.deepcopy(entrant).in_task(task, check_int("budget", budget))
    wanted, name = trainer.observation, type(trainer.original).__name__
    observation = task.observation if wanted is None else shown(task, wanted)
    options, n_games = task.options("train"), trainer.n_games
    games = 1 if n_games is None else check_int("n_games", n_games, 1)
    sets_tolls, steps = task.sets_tolls, options["max_cycles"]
    agents = 1 if sets_tolls else len(options.get("seats", range(options["game"].n_players)))
    steps_an_episode = games * agents * steps
    episodes = budget // steps_an_episode
    if not episodes:
        raise ValueError(
            f"budget must be at least {steps_an_episode:,}, for one episode with n_games={games}; "
            f"got {budget:,}"
        )
    rounds, metric = episodes * task.rounds, SCORES[task.score].metric
    ends = range(task.rounds, rounds + 1, task.rounds)
    # The recorder also refuses a round past the budget.
    recorder = Recorder(options["game"], rounds, metric, ends, n_games=games)
    env: Any
    if sets_tolls:
        env = TollEnv(**options) if n_games is None else TollVectorEnv(num_envs=games, **options)
        env.batch.recorders.append(recorder)
    else:
        options |= {"observation": observation, "recorder": recorder}
        env = ParallelGameEnv(**options) if n_games is None else BatchEnv(n_games=games, **options)

    try:
        with seeded(seed):
            policy = trainer.train(env, seed, episodes * steps)
    except RecorderFullError:
        raise RuntimeError(
            f"{name}.train played past its budget of {budget:,} agent-steps: "
            f"it may call env.step {episodes * steps:,} times, as its third argument says"
        ) from None
    try:
        entrant = resolve(policy, observation, task.sets_tolls)
    except TypeError:
        raise TypeError(
            f"in a task, {name}.train must return its policy: a function from observations to "
            f"actions, or a learner. It returned {policy!r:.60}"
        ) from None
    if isinstance(entrant, Frozen):  # a bare function would forget what it observes
        policy = entrant
    played, scores = _learning_curve(task, recorder, metric)
    return Training(policy, played * steps_an_episode, scores)


def _learning_curve(task: Task, recorder: Recorder, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the episodes played in each game at each point, and the score since the last."""
    if not (count := len(recorder.checkpoints)):
        return np.zeros(0, int), np.zeros(0)
    means = np.array([point.metrics[metric] for point in recorder.checkpoints])
    values = np.diff(means * np.arange(1, count + 1)[:, None], axis=0, prepend=0)
    levels = np.array([point.levels for point in recorder.checkpoints])
    each_level_once = Episodes(task, "train", 0, len(recorder.scenario.levels))
    zero, one = (anchor.mean(axis=1)[levels] for anchor in anchors_of(each_level_once)[:2])
    stretches = np.array_split(np.arange(count), min(count, _CURVE_POINTS))
    scores = [ratio((values - zero)[rows].sum(), (one - zero)[rows].sum()) for rows in stretches]
    return np.array([rows[-1] + 1 for rows in stretches]), np.array(scores)


in_task = entrant_of
