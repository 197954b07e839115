"""Resolving an entrant for a task, and holding it to what the task lets it see."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from mce_envs.agents import LEARNERS, Impaired, Learned, Learner, Random, Seats, Turn
from mce_envs.agents.base import Entrant, Trainer
from mce_envs.agents.entrants import FeedbackError, OwnLearner, resolve
from mce_envs.agents.mixtures import Mixture
from mce_envs.agents.tables import table_rule
from mce_envs.arrays import Array
from mce_envs.core.learners import checked_answer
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
from mce_envs.observations.parts import Loads, Zero, name_of
from mce_envs.statistics import Round
from mce_envs.tasks.oracles import oracle_of
from mce_envs.tasks.task import BUDGET, Task

_EVERYONES = ("last_action", "own_frequencies", "reward", "preferences", "time", "id")
# Exact classes, since a subclass can show anything.
_ALWAYS = {type(PARTS[name]) for name in _EVERYONES}
_ADDED: dict[str, set[type]] = {"regrets": {Regrets}, "centroid": {Centroid, Centroids, Loads}}
_ORDER_STREAM = 1  # keeps the shuffle apart from other consumers of the seed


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
    if isinstance(source, str) and source == "oracle":
        return oracle_of(task)
    entrant = resolve(source, task.observation, task.sets_tolls, f"the task {task.id}")
    if isinstance(entrant, Trainer):
        shown(task, entrant.in_task(task, BUDGET).observation or ())
    else:
        restricted(task, entrant)
    return entrant


def restricted(task: Task, entrant: Entrant, seed: int = 0) -> Entrant:
    """Return `entrant` as it plays in `task`, where it sees only the task's feedback."""

    def restrict(learner: Learner) -> Learner:
        if task.score == "gap":
            return _for_tables(task, learner, may_be_frozen=learner is entrant)
        if learner.needs_game:
            return learner
        # `learned` takes the task's weights, and zeros for the inputs that the task withholds.
        if adapts := isinstance(learner, Learned):
            learner = learner.in_task(task.name)
        parts = shown(task, learner.observation, or_zeros=adapts)
        # The classical rules pool nothing, and `log_linear` must draw one reviser in each episode.
        rule = learner.learner if type(learner) is Impaired else learner
        if type(rule) in LEARNERS.values():
            return OwnLearner(learner, parts)
        return Restricted(learner, parts, seed)

    if isinstance(entrant, Mixture):
        return entrant.with_each(restrict)
    return restrict(entrant) if isinstance(entrant, Learner) else entrant


def is_frozen(entrant: Entrant) -> bool:
    """Say whether `entrant` is a policy that no longer learns."""
    return isinstance(entrant, Learner) and entrant.acts_at_reset


def is_ranked(task: Task, entrant: Entrant) -> bool:
    """Say no for an entrant that reads the game, as all learners but `random` do to pick tables."""
    if task.score == "gap":
        return is_frozen(entrant) or type(entrant) is Random
    return not entrant.needs_game


def _for_tables(task: Task, learner: Learner, may_be_frozen: bool) -> Learner:
    """Return `learner`, if it has a table for each level of a Markov task."""
    try:
        if may_be_frozen and is_frozen(learner):
            learner.as_function()
            shown(task, learner.observation)
        else:
            table_rule(learner)
    except (TypeError, ValueError) as error:
        raise FeedbackError(f"in the task {task.id}: {error}") from None
    return learner


def shown(task: Task, observation: Observation, or_zeros: bool = False) -> tuple[Part, ...]:
    """Return the parts of `observation` as `task` shows them, after its noise and delay.

    A part that the task does not show raises `FeedbackError`, or with `or_zeros` is all zeros.
    """

    def one(part: Any) -> Part:
        if part in task.observation or type(part) in (Withheld, Zero):
            return part
        remembers = task.score != "gap"  # a table knows nothing of the past, nor who plays it
        if remembers and type(part) in (Noisy, Delayed, RunningMean):
            return replace(part, part=one(part.part))
        if remembers and type(part) in _ALWAYS | _ADDED.get(task.feedback, set()):
            return task.regrets(part.forgetting) if type(part) is Regrets else part
        if or_zeros:
            return Withheld(part)
        raise FeedbackError(
            f"the task {task.id} gives {task.feedback} feedback, which does not include "
            + name_of(part)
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
    """A learner whose players are kept apart, and that knows only the game's sizes.

    Each player's column of the batch has its games in an order of its own. So the players of one
    row come from different episodes, and a learner gains nothing by pooling what they see.
    """

    def __init__(self, learner: Learner, observation: Observation, seed: int) -> None:
        super().__init__(learner, observation)
        self._seed = seed

    @property
    def original(self) -> object:
        return self.learner.original

    def draws(self, seats: Seats) -> int:
        return super().draws(_without_payoffs(seats))

    def start(self, seats: Seats) -> tuple[np.ndarray, Any]:
        """Return the cell of the flat batch that each (game, player) gets, and the memory."""
        cells = np.arange(np.prod(seats.shape)).reshape(seats.shape)
        order = np.random.default_rng([self._seed, _ORDER_STREAM]).permuted(cells, axis=0)
        return order, super().start(_without_payoffs(seats))

    def act(self, memory: tuple[np.ndarray, Any], turn: Turn) -> tuple[Array, Any]:
        order, own = memory

        def shuffled(x: np.ndarray) -> np.ndarray:
            whole = np.broadcast_to(x, (*x.shape[:-2], *order.shape))
            return whole.reshape(*x.shape[:-2], order.size).take(order, axis=-1)

        observations = np.moveaxis(shuffled(turn.by_action), 0, -1)
        rewards = None if turn.known_rewards is None else shuffled(turn.rewards)
        told = observations, shuffled(turn.actions), shuffled(turn.random), rewards
        result = super().act(own, Turn(_without_payoffs(turn.seats), turn.round, *told))
        chosen, own = checked_answer(self, result, turn.seats)
        actions = np.empty_like(chosen)
        actions.put(order, chosen)
        return actions, (order, own)


def _without_payoffs(seats: Seats) -> Seats:
    sizes = Sizes(**{name: getattr(seats.game, name) for name in Sizes.__dataclass_fields__})
    return replace(seats, game=sizes)  # type: ignore[arg-type]
