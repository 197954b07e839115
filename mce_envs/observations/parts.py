"""The parts that an observation is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, TypeAlias, cast

import numpy as np

from mce_envs.arrays import Array, Engine
from mce_envs.checks import CheckedFields, Fraction, lookup
from mce_envs.games.base import Game
from mce_envs.games.markov import MarkovCongestionGame
from mce_envs.games.markov.plays import counts_of
from mce_envs.scenario import Scenario
from mce_envs.statistics import (
    FREQUENCIES,
    STATES,
    EmpiricalCentroids,
    MeanRegrets,
    Round,
    Statistic,
)


@dataclass(frozen=True)
class Part(CheckedFields):
    """A view of a round, often of a running `statistic`.

    A shared part is the same for all players, and is stored once.
    """

    shared: ClassVar[bool] = False

    def __getstate__(self) -> dict[str, Any]:
        # Saved policies hold parts, and must not depend on the core's own classes.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def statistic(self) -> Statistic | None:
        return None

    @property
    def original(self) -> "Part":
        """This part without noise or delay."""
        return self

    def length(self, game: Game) -> int:
        return game.n_actions

    def bounds(self, scenario: Scenario) -> tuple[float, float]:
        return 0.0, 1.0

    def counted(self, game: Game, players: np.ndarray) -> Any:
        """Return c if each entry is an integer over c · t after t rounds, and otherwise 0.

        It broadcasts to (len(players), length).
        """
        return 0

    def view(self, now: Round) -> Array:
        """Return the part, (length, games or 1, n or 1)."""
        assert self.statistic is not None
        return now.read(self.statistic)

    def view_of(self, now: Round, players: Array) -> Array:
        """Return the part of `players`, a slice or an array of indexes."""
        view = self.view(now)
        return view if view.shape[-1] == 1 else view[..., players]


def _end_to_end(e: Engine, rows: Array) -> Array:
    """Return (m, games, k) as one vector per game, row after row: (k · m, games, 1)."""
    return e.permute(rows, (2, 0, 1)).reshape(-1, rows.shape[1], 1)


@dataclass(frozen=True)
class Centroid(Part):
    """The mean empirical frequency of the player's population; uniform before the first round.

    With a `step_size`, each round after the first has that weight, so that old rounds fade.
    """

    step_size: Fraction | None = None

    @cached_property
    def statistic(self) -> Statistic:
        return EmpiricalCentroids(self.step_size)

    def counted(self, game: Game, players: np.ndarray) -> Any:
        return game.headcounts[game.population_of[players], None] * (self.step_size is None)

    def view(self, now: Round) -> Array:
        return now.game.to_players(now.engine, now.read(self.statistic))


@dataclass(frozen=True)
class Centroids(Centroid):
    """Every population's centroid, one after another."""

    shared = True

    def length(self, game: Game) -> int:
        return game.n_populations * game.n_actions

    def counted(self, game: Game, players: np.ndarray) -> Any:
        return game.headcounts.repeat(game.n_actions) * (self.step_size is None)

    def view(self, now: Round) -> Array:
        return _end_to_end(now.engine, now.read(self.statistic))


@dataclass(frozen=True)
class Regrets(Part):
    """The mean over rounds of u_i(a, y_-i) - u_i(y); 0 before the first round.

    With `forgetting`, each round after the first has that weight; 1 keeps only the last round.
    """

    forgetting: Fraction | None = None

    @cached_property
    def statistic(self) -> Statistic:
        return MeanRegrets(self.forgetting)

    def bounds(self, scenario: Scenario) -> tuple[float, float]:
        spread = scenario.payoff_spread() or 1.0
        return -spread, spread


@dataclass(frozen=True)
class OwnFrequencies(Part):
    """The player's own empirical frequency."""

    @cached_property
    def statistic(self) -> Statistic:
        return FREQUENCIES

    def counted(self, game: Game, players: np.ndarray) -> Any:
        return 1


@dataclass(frozen=True)
class LastAction(Part):
    """The player's own last action, one-hot; zeros before the first round."""

    def view(self, now: Round) -> Array:
        e, game = now.engine, now.game
        if now.is_reset:
            return e.full((game.n_actions, 1, game.n_players), 0)
        return e.astype(e.one_hot(now.outcome.actions, game.n_actions), e.real)


@dataclass(frozen=True)
class _OfEveryPlayer(Part):
    shared = True

    def length(self, game: Game) -> int:
        return game.n_players * game.n_actions

    def view(self, now: Round) -> Array:
        return _end_to_end(now.engine, super().view(now))


@dataclass(frozen=True)
class Frequencies(_OfEveryPlayer, OwnFrequencies):
    """Every player's empirical frequency, one after another."""


@dataclass(frozen=True)
class LastActions(_OfEveryPlayer, LastAction):
    """Every player's last action, one-hot, one after another."""


@dataclass(frozen=True)
class Loads(Part):
    """The shares of the actions in the player's population in the last round; 0 at reset.

    In a Markov game it is the share of all players in each state.
    """

    def length(self, game: Game) -> int:
        return game.n_states if isinstance(game, MarkovCongestionGame) else game.n_actions

    def view(self, now: Round) -> Array:
        e, game = now.engine, now.game
        if isinstance(game, MarkovCongestionGame):
            return counts_of(e, now.read(STATES), game.n_states) / game.n_players
        if now.is_reset:
            return game.to_players(e, e.full((game.n_actions, 1, game.n_populations), 0))
        return game.to_players(e, now.outcome.counts / e.constant(game.headcounts))


@dataclass(frozen=True)
class Preferences(Part):
    """The player's own payoffs f_i; zeros in a game without them."""

    def bounds(self, scenario: Scenario) -> tuple[float, float]:
        own = scenario.stacked.params.without_tolls().own_payoffs
        largest = 1.0 if own is None else float(abs(own).max())
        return -largest, largest

    def view(self, now: Round) -> Array:
        e, game, own = now.engine, now.game, now.game.params.without_tolls().own_payoffs
        return e.full((game.n_actions, 1, 1), 0) if own is None else game.as_chosen(e, own)


@dataclass(frozen=True)
class Id(Part):
    """The player's index, one-hot."""

    def length(self, game: Game) -> int:
        return game.n_players

    def view(self, now: Round) -> Array:
        return self.view_of(now, slice(None))

    def view_of(self, now: Round, players: Array) -> Array:
        e, n = now.engine, now.game.n_players
        return e.one_hot(e.arange(n)[None, players], n)


@dataclass(frozen=True)
class Zero(Part):
    """One constant 0, for agents that observe nothing: libraries refuse an empty space."""

    shared = True

    def length(self, game: Game) -> int:
        return 1

    def view(self, now: Round) -> Array:
        return now.engine.full((1, 1, 1), 0)


@dataclass(frozen=True)
class Time(Zero):
    """The share of the episode that has passed."""

    def view(self, now: Round) -> Array:
        return now.engine.minimum((super().view(now) + now.t) / now.max_cycles, 1.0)


@dataclass(frozen=True)
class Reward(Part):
    """The player's own last reward; 0 at reset."""

    def length(self, game: Game) -> int:
        return 1

    def bounds(self, scenario: Scenario) -> tuple[float, float]:
        largest = scenario.largest_payoff() or 1.0
        return -largest, largest

    def view(self, now: Round) -> Array:
        return now.engine.full((1, 1, now.game.n_players), 0) if now.is_reset else now.rewards[None]


@dataclass(frozen=True)
class Features(Part):
    """A Markov game's features of the player's state; after the last step, still that step's."""

    def length(self, game: Game) -> int:
        if not isinstance(game, MarkovCongestionGame):
            raise ValueError("the observation 'features' needs a Markov congestion game")
        return game.n_features

    def bounds(self, scenario: Scenario) -> tuple[float, float]:
        if (table := cast(MarkovCongestionGame, scenario.stacked).process.features) is None:
            return 0.0, 1.0
        largest = float(max(table.max(), -table.min())) or 1.0
        return -largest, largest

    def view_of(self, now: Round, players: Array) -> Array:
        e, game = now.engine, cast(MarkovCongestionGame, now.game)
        t = now.t - (now.t == game.horizon) * 1
        populations = e.constant(game.population_of)[players]
        states, games = now.read(STATES)[:, players], e.arange(now.n_games)[:, None]
        return e.permute(game.features_at(e, t, populations, states, games), (2, 0, 1))


Observation: TypeAlias = str | Part | Sequence[str | Part]

PARTS: dict[str, Part] = {
    "centroid": Centroid(),
    "centroids": Centroids(),
    "regrets": Regrets(),
    "frequencies": Frequencies(),
    "own_frequencies": OwnFrequencies(),
    "last_action": LastAction(),
    "last_actions": LastActions(),
    "loads": Loads(),
    "preferences": Preferences(),
    "reward": Reward(),
    "time": Time(),
    "id": Id(),
}
IN_MARKOV_GAMES = Features, Time, Loads, LastAction, Reward, Id, Zero
_NAMED = PARTS | {"features": Features()}


def parts_of(observation: Any) -> tuple[Part, ...]:
    """Return the parts that a name, a part, or a tuple of them stands for."""
    given = observation if isinstance(observation, list | tuple) else (observation,)
    return tuple(p if isinstance(p, Part) else lookup("observation", p, _NAMED) for p in given)


def name_of(part: Part) -> str:
    """Return how a message calls `part`."""
    return repr(next((name for name, known in _NAMED.items() if known == part), part))
