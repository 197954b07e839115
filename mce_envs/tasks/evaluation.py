"""Training an entrant on a task, and scoring it on a split."""

import copy
import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mce_envs.agents.base import Trainer
from mce_envs.agents.entrants import CompiledTrainer
from mce_envs.checks import MAX_GAMES, check_int, check_path, require
from mce_envs.tasks.feedback import entrant_of, is_ranked, restricted, shown
from mce_envs.tasks.scores import Trial, anchors_of, ratio, ratio_of_sums
from mce_envs.tasks.seeding import seeded
from mce_envs.tasks.table import get
from mce_envs.tasks.task import BUDGET, Task
from mce_envs.tasks.training import Progress, Training, train_in_environment

_FEWEST_EPISODES = 5  # for a split of few levels, such as one real city


@dataclass(frozen=True)
class Result:
    """A score, with its 95% interval over the episodes. With one episode both ends are NaN.

    Attributes:
        ranked: False for a learner that reads the game, and on a modified task.
        by_round: The score of each round alone, over all episodes.
        training: A trainer's frozen policy and learning curve; otherwise None.
        reward: The agents' mean reward per round, which is the welfare where that is scored; in a
            Markov task, their mean return.
        travel_times: In `fleet`, the mean of the "fleet" and of the "others", each as (before,
            after): with the settled drivers still in all seats, and with the agents in theirs.
    """

    task: str
    split: str
    score: float
    low: float
    high: float
    episodes: int
    ranked: bool
    by_round: np.ndarray = field(repr=False, compare=False)
    training: Training | None = field(repr=False, compare=False)
    reward: float = field(repr=False, compare=False)
    travel_times: dict[str, tuple[float, float]] | None = field(
        default=None, repr=False, compare=False
    )


def train(
    task: Task | str,
    trainer: Any,
    seed: int = 0,
    budget: int = BUDGET,
    *,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Training:
    """Let `trainer` play whole episodes of the split "train", for at most `budget` agent-steps.

    It gets a `parallel_env`, or a `batch_env` if it has an attribute `n_games`. For `tolls` it gets
    a `toll_env` or its vector form, and an agent-step is a step of the authority. A compiled
    trainer runs in the package's own loop, and only that can use the last two arguments.

    Args:
        checkpoint: A file from which the same call resumes, to the same weights. It is kept.
        progress: Called at each checkpoint, with the agent-steps so far and the score on
            "validation". Without it, a training of over 10 seconds prints them.
    """
    task, seed, budget = get(task), check_int("seed", seed), check_int("budget", budget)
    if not isinstance(entrant := entrant_of(task, trainer), Trainer):
        raise TypeError(
            "trainer must have `observation` and `train`, or `init`, `act` and `update`; "
            f"got {trainer!r:.60}"
        )
    # A trainer may keep what it learns, and no run may start from another's.
    trainer = copy.deepcopy(entrant).in_task(task, budget)
    wanted = trainer.observation
    observation = task.observation if wanted is None else shown(task, wanted)
    if not isinstance(trainer, CompiledTrainer):
        with seeded(seed):
            return train_in_environment(task, trainer, observation, seed, budget)
    require("jax", "jax")
    from mce_envs.tasks import compiled

    def score(policy: compiled.CompiledPolicy) -> float:
        return evaluate(task, policy, "validation", seed).score

    path = None if checkpoint is None else check_path("checkpoint", checkpoint)
    with seeded(seed):
        return compiled.train(task, trainer, observation, seed, budget, score, path, progress)


def evaluate(
    task: Task | str,
    learner: Any,
    split: str = "test",
    seed: int = 0,
    *,
    episodes: int | None = None,
    budget: int | None = None,
) -> Result:
    """Score `learner` on whole episodes of a split, with only the feedback that the task gives.

    Args:
        task: A task, its name or its id.
        learner: A learner, a trained policy or a trainer, or a spec string that names one; or a
            function from the task's observations to actions, as in `agents.Frozen`. For `tolls`,
            a trainer or an authority, as in `authorities.policy`.
        split: "test", "transfer", "train", or for tuning "validation".
        seed: It draws the changes, the noise and the learner's moves, and seeds a trainer.
        episodes: How many to play, level after level. By default each level once, and at least 5.
            A Markov task plays none, and scores the policy exactly on that many levels.
        budget: The agent-steps that a trainer plays on "train" first; by default `BUDGET`.

    Raises:
        FeedbackError: If the learner asks for more than the task shows.

    Examples:
        >>> result = evaluate("settle", "jsfp", episodes=20)
        >>> result.task, 0 < result.low < result.high < 1
        ('settle-v1', True)
    """
    task = get(task)
    entrant, training = entrant_of(task, learner), None
    n_levels = len(task.scenario(split).levels)
    is_exact = task.score == "gap"  # a level then has one score, however often it is played
    fewest, most = (1, n_levels) if is_exact else (_FEWEST_EPISODES, MAX_GAMES)
    count = max(n_levels, fewest) if episodes is None else check_int("episodes", episodes, 1, most)
    played = Trial(task, split, check_int("seed", seed), count)
    if isinstance(entrant, Trainer):
        training = train(task, entrant, seed, BUDGET if budget is None else budget)
        entrant = entrant_of(task, training.policy)
    elif budget is not None:
        raise ValueError(f"budget is for trainers, and {learner!r:.60} does not train")
    with seeded(seed):
        values, reward, after, _ = played.play(restricted(task, entrant, seed))
    zero, one, before = anchors_of(played)
    gained, possible = values - zero, one - zero
    return Result(
        task.id,
        split,
        *ratio_of_sums(gained.sum(axis=1), possible.sum(axis=1)),
        episodes=count,
        ranked=is_ranked(task, entrant) and not task.is_modified,
        by_round=ratio(gained.sum(axis=0), possible.sum(axis=0)),
        training=training,
        reward=float(reward),
        travel_times={who: (before[who], after[who]) for who in before} or None,
    )
