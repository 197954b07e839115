"""The kinds of entrant: learners play, authorities set tolls, and trainers produce either."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mce_envs.arrays import Array, Engine
from mce_envs.games import CongestionGame, Game
from mce_envs.observations import Observation
from mce_envs.statistics import Count


@dataclass(frozen=True, eq=False)
class Seats:
    """The k `players` that one learner plays for, in each of `n_games` copies of `game`.

    In a scenario, `game` is that of the last round. It holds the numbers of every copy, so its
    methods take one row per copy.
    """

    game: Game
    players: np.ndarray
    n_games: int
    engine: Engine

    @property
    def shape(self) -> tuple[int, int]:
        """(games, k), the shape of the learner's actions and rewards."""
        return self.n_games, len(self.players)

    def select(self, x: Array) -> Array:
        """Return these players' part of `x` (..., n); what all share, (..., 1), stays as it is."""
        if x.shape[-1] == 1 or len(self.players) == self.game.n_players:
            return x
        return self.engine.take(x, self.engine.constant(self.players), -1)


@dataclass(slots=True)
class Turn:
    """What a learner knows when it chooses its next actions.

    Attributes:
        seats: Whom it plays for.
        round: The number of rounds played: at least 1, unless the learner `acts_at_reset`.
        observations: (games, k, d), read-only; (games, 1, d) if all players see the same.
        actions: Its own last actions, (games, k).
        random: Fresh uniform numbers in [0, 1), (draws, games, k).
    """

    seats: Seats
    round: Count
    observations: Array
    actions: Array
    random: Array
    known_rewards: Array | None

    @property
    def engine(self) -> Engine:
        return self.seats.engine

    @property
    def rewards(self) -> Array:
        """Its own last rewards, (games, k)."""
        if self.known_rewards is None:
            raise ValueError("this learner needs the last rewards: call act(observations, rewards)")
        return self.known_rewards

    @property
    def by_action(self) -> Array:
        """The observations in the core's layout, (d, games, k), in which reductions are fast."""
        return self.engine.permute(self.observations, (2, 0, 1))


class Entrant:
    """What can enter a game or a task. `entrants.resolve` turns all that users bring into one.

    Attributes:
        observation: What it must see. None takes what its environment or task shows by default.
        needs_game: Whether it reads the game's payoffs, and not just its sizes.
        sets_tolls: Whether it is for the authority of `toll_env`, and not for players.
    """

    observation: Observation | None = None
    needs_game: bool = False
    sets_tolls: bool | None = False

    @property
    def original(self) -> object:
        """The object that the user gave, which this entrant may stand in for."""
        return self


class Learner(Entrant, ABC):
    """A rule that plays many seats at once, on arrays. Its first actions are uniform.

    A learner keeps nothing in `self` while it plays: `start` returns its memory, and `act` the
    next memory. So one learner can sit in many games, and run under `jax.jit`.
    """

    observation: Observation = ()
    acts_at_reset: bool = False  # whether `act` chooses the first actions too, from one draw

    def draws(self, seats: Seats) -> int:
        """Return how many random numbers `act` needs for each player."""
        return 1

    def start(self, seats: Seats) -> Any:
        """Return the memory before the first round: arrays, a tuple of them, or None."""
        return None

    @abstractmethod
    def act(self, memory: Any, turn: Turn) -> tuple[Array, Any]:
        """Return the next actions, integers (games, k), and the next memory."""

    def as_function(self) -> Callable[[np.ndarray], Any]:
        """Return a frozen policy as a function of observations alone, which Markov tasks score."""
        raise TypeError(
            f"{type(self.original).__name__} has no table: a Markov task scores a function of the "
            "observation alone, or a learner that plays tables, such as ecfp"
        )


def draws_of(learner: Learner, seats: Seats) -> int:
    """Return a learner's `draws`, which a subclass may have replaced by a plain number."""
    return learner.draws(seats) if callable(learner.draws) else learner.draws


class View(NamedTuple):
    """What an authority knows when it sets its k tolls.

    Attributes:
        observations: Those of `toll_env`, (games, d).
        loads, costs, tolls: Their entries for the tollable resources, (games, k).
        tollable, max_toll: The environment's options.
        game: The last round's game, with the numbers of every copy; None without `needs_game`.
    """

    observations: np.ndarray
    loads: np.ndarray
    costs: np.ndarray
    tolls: np.ndarray
    tollable: list[int]
    max_toll: float
    game: CongestionGame | None


class Authority(Entrant, ABC):
    """A rule for the tolls of many games at once. Like a learner, it keeps nothing in `self`.

    With `needs_game` it may read the cost functions and the values of time.
    """

    sets_tolls = True

    def start(self, view: View) -> Any:
        """Return the memory, from the view at the reset."""
        return None

    @abstractmethod
    def act(self, memory: Any, view: View) -> tuple[np.ndarray, Any]:
        """Return the next actions, (games, k) from 0 to 1, and the next memory."""


class Trainer(Entrant, ABC):
    """Any stateful RL code that plays a given number of rounds. The environment scores them.

    An object of your own needs no base class: `observation` and `train` are enough.

    Attributes:
        n_games: If it is set, a task hands over a `batch_env` of that many games.
        sets_tolls: None, the default, trains for either role if `observation` is None.
    """

    n_games: int | None = None
    sets_tolls: bool | None = None

    def in_task(self, task: Any, budget: int) -> "Trainer":
        """Return this trainer with its settings for a `tasks.Task` and a budget of agent-steps."""
        return self

    @abstractmethod
    def train(self, env: Any, seed: int, rounds: int) -> Any:
        """Reset the `parallel_env` `env`, and step it exactly `rounds` times.

        In a task it returns what it learned: a learner, or a function as in `agents.Frozen`.
        """
