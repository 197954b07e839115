"""Scoring an entrant on a split of a task."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mce_envs.agents.base import Trainer
from mce_envs.checks import MAX_GAMES, check_int
from mce_envs.tasks.feedback import entrant_of, is_ranked, restricted
from mce_envs.tasks.scores import Trial, anchors_of, ratio, ratio_of_sums
from mce_envs.tasks.seeding import seeded
from mce_envs.tasks.table import get
from mce_envs.tasks.task import BUDGET, Task
from mce_envs.tasks.training import Training, train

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
