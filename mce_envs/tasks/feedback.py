"""Resolving an entrant for a task, and holding it to what the task lets it see."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from mce_envs.agents import Learned, Learner, Seats, Turn
from mce_envs.agents.base import Entrant, Trainer
from mce_envs.agents.entrants import OwnLearner, RoleError, resolve
from mce_envs.agents.mixtures import Mixture
from mce_envs.arrays import Array
from mce_envs.games import Game
from mce_envs.observations import (
    PARTS,
    Centroid,
    Centroids,
    Delayed,
    Noisy,
    Observation,
    Part,
    Regrets,
    RunningMean,
    parts_of,
)
from mce_envs.observations.parts import Loads, Zero
from mce_envs.statistics import Round
from mce_envs.tasks.task import BUDGET, Task

_EVERYONES = ("last_action", "own_frequencies", "reward", "preferences", "time", "id")
# Exact classes, since a subclass can show anything.
_ALWAYS = {Zero, *(type(PARTS[name]) for name in _EVERYONES)}
_ADDED: dict[str, set[type]] = {"regrets": {Regrets}, "centroid": {Centroid, Centroids, Loads}}


class FeedbackError(ValueError):
    """A learner asks for more than its task shows."""


@dataclass(frozen=True)
class Withheld(Part):
    """Zeros in the place of `part`."""

    part: Part

    def length(self, game: Game) -> int:
        return self.part.length(game)

    def view(self, now: Round) -> Array:
        return now.engine.full((self.length(now.game), 1, 1), 0)


def entrant_of(task: Task, source: Any) -> Entrant:
    """Return what `source` stands for in `task`; raise `FeedbackError` if it cannot play there."""
    try:
        entrant = resolve(source, task.observation, task.sets_tolls)
    except RoleError as error:
        raise FeedbackError(error.message(f"the task {task.id}")) from None
    if isinstance(entrant, Trainer):
        shown(task, entrant.in_task(task, BUDGET).observation or ())
    else:
        restricted(task, entrant)
    return entrant


def restricted(task: Task, entrant: Entrant) -> Entrant:
    """Return `entrant` as it plays in `task`, where it sees only the task's feedback."""
    if isinstance(entrant, Mixture):
        return entrant.with_each(partial(_restricted_learner, task))
    return _restricted_learner(task, entrant) if isinstance(entrant, Learner) else entrant


def _restricted_learner(task: Task, learner: Learner) -> Learner:
    if isinstance(learner, Learned):  # it takes the task's weights, and zeros for what is withheld
        learner = learner.in_task(task.name)
        return Restricted(learner, shown(task, learner.observation, or_zeros=True))
    return learner if learner.needs_game else Restricted(learner, shown(task, learner.observation))


def shown(task: Task, observation: Observation, or_zeros: bool = False) -> tuple[Part, ...]:
    """Return the parts of `observation` as `task` shows them, after its noise and delay.

    A part that the task does not show raises `FeedbackError`, or with `or_zeros` is all zeros.
    """

    def one(part: Any) -> Part:
        if part in task.observation or type(part) is Withheld:
            return part
        if type(part) in (Noisy, Delayed, RunningMean):
            return replace(part, part=one(part.part))
        if type(part) in _ALWAYS | _ADDED.get(task.feedback, set()):
            return task.regrets(part.forgetting) if type(part) is Regrets else part
        if or_zeros:
            return Withheld(part)
        name = next((name for name, known in PARTS.items() if known == part), part)
        raise FeedbackError(
            f"the task {task.id} gives {task.feedback} feedback, which does not include {name!r}"
        )

    return tuple(map(one, parts_of(observation)))


@dataclass(frozen=True, eq=False)
class Sizes:
    """All that a task tells a learner about its game."""

    n_players: int
    n_actions: int
    n_populations: int
    population_sizes: np.ndarray
    population_of: np.ndarray

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"in a task, seats.game holds sizes only, and no {name!r}. A learner that reads the "
            "game must set needs_game = True, and is then not ranked"
        )


class Restricted(OwnLearner):
    """A learner that is given the game's sizes in place of the game."""

    @property
    def original(self) -> object:
        return self.learner.original

    def draws(self, seats: Seats) -> int:
        return super().draws(_without_payoffs(seats))

    def start(self, seats: Seats) -> Any:
        return super().start(_without_payoffs(seats))

    def act(self, memory: Any, turn: Turn) -> tuple[Array, Any]:
        return super().act(memory, replace(turn, seats=_without_payoffs(turn.seats)))


def _without_payoffs(seats: Seats) -> Seats:
    sizes = Sizes(**{name: getattr(seats.game, name) for name in Sizes.__dataclass_fields__})
    return replace(seats, game=sizes)  # type: ignore[arg-type]
