"""Running statistics of a repeated game, from which observations and metrics are read."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypeAlias, cast

from mce_envs.arrays import Array, Engine
from mce_envs.games.base import Game, Outcome
from mce_envs.games.markov import MarkovCongestionGame
from mce_envs.games.markov.plays import Plays, Step, Trace, first_states

Count: TypeAlias = int | Array  # a number of rounds, which is an array under `jax.jit`


class Round:
    """What is known after round `t`, counted from 1, or at the reset if `t` is 0.

    Attributes:
        game: The game of this round, on `engine`.
        outcome, rewards: What was played, and what each player got for it, (games, n). Neither
            exists at the reset.
        max_cycles: The length of the episode.
        noise: Uniform numbers (games, count) that no statistic has used yet.
    """

    outcome: Outcome
    rewards: Array
    max_cycles: Count = 1
    noise: Array = None

    def __init__(self, e: Engine, game: Game, n_games: int, t: Count) -> None:
        self.engine, self.game, self.n_games, self.t = e, game, n_games, t
        self.is_reset = isinstance(t, int) and t == 0
        self.values: dict[Any, Any] = {}
        self._readings: dict[Any, Array] = {}

    def start(self, statistics: Sequence["Statistic"]) -> tuple[Any, ...]:
        """Return the values of `statistics` at the reset, and keep them for `read`."""
        for statistic in statistics:
            self.values[statistic.key] = statistic.start(self)
        return tuple(self.values.values())

    def update(self, statistics: Sequence["Statistic"], values: Sequence[Any]) -> tuple[Any, ...]:
        """Return and keep the values after this round; may consume the earlier `values`."""
        for place, statistic in enumerate(statistics):
            self.values[statistic.key] = statistic.update(values[place], self)
        return tuple(self.values.values())

    def recall(self, statistics: Sequence["Statistic"], values: Sequence[Any]) -> None:
        """Keep `values` that include this round already."""
        self.values = {s.key: value for s, value in zip(statistics, values, strict=True)}

    def read(self, statistic: "Statistic") -> Array:
        """Return a statistic. It is read once, however many observations and metrics use it."""
        key = statistic.key
        if key not in self._readings:
            self._readings[key] = statistic.read(self.values[key], self)
        return self._readings[key]


@dataclass(frozen=True)
class Statistic(ABC):
    """A summary of the rounds so far. Equal statistics are kept once, whoever asks for them."""

    @cached_property
    def key(self) -> tuple[Any, ...]:
        """What equal statistics share, in a form that a dict looks up without calling Python."""
        return type(self), *(getattr(self, field.name) for field in fields(self) if field.compare)

    @property
    def source(self) -> "Statistic | None":
        """The statistic that this one reads, and which is therefore updated first."""
        return None

    def draws(self, game: Game) -> int:
        """Return how many numbers of `Round.noise` it takes, at the reset and in each round."""
        return 0

    @abstractmethod
    def start(self, now: Round) -> Any:
        """Return the value at the reset."""

    @abstractmethod
    def update(self, value: Any, now: Round) -> Any:
        """Return the value after this round; may consume `value`."""

    def read(self, value: Any, now: Round) -> Array:
        """Return the statistic, as an array that no later update changes."""
        return value


def in_order(statistics: Iterable[Statistic | None]) -> tuple[Statistic, ...]:
    """Return each of `statistics` once, after its source."""
    chains = [(*in_order([s.source]), s) for s in statistics if s]
    return tuple(dict.fromkeys(statistic for chain in chains for statistic in chain))


def running_mean(mean: Array, newest: Array, t: Count, forgetting: float | None) -> Array:
    """Return the mean after round t, or the discounted mean; the first round has weight 1."""
    return newest + 0.0 if forgetting == 1 else mean + (newest - mean) * _weight(t, forgetting)


def _weight(t: Count, forgetting: float | None) -> Any:
    return 1 / t if forgetting is None else forgetting + (1 - forgetting) * (t == 1)


Total: TypeAlias = tuple[Array, Array | None]  # a sum, and in float32 what rounding took from it


def zero_total(e: Engine, shape: tuple[int, ...]) -> Total:
    return e.full(shape, 0), None if e.precision == "float64" else e.full(shape, 0)


def added(total: Total, amount: Array) -> Total:
    """Return `total` plus `amount`. In float32 that needs Kahan's summation, or long runs drift."""
    value, lost = total
    if lost is None:
        return value + amount, None
    amount = amount + lost
    new = value + amount
    return new, amount - (new - value)


def averaged(mean: Total, newest: Array, t: Count, forgetting: float | None) -> Total:
    """Return `running_mean` as a `Total`; may consume `newest`, as fresh memory is slow."""
    if forgetting == 1:
        return newest, mean[1]
    newest -= mean[0]
    newest *= _weight(t, forgetting)
    if mean[1] is not None:
        return added(mean, newest)
    newest += mean[0]
    return newest, None


def _uniform(now: Round, like: Array) -> Array:
    e = now.engine
    return e.broadcast(e.full((1, 1, 1), 1 / now.game.n_actions), tuple(like.shape))


@dataclass(frozen=True)
class EmpiricalFrequencies(Statistic):
    """Every q_i, (m, games, n). It keeps counts, which cannot drift.

    In a Markov game they are mean occupancies. Only the first round shows how many columns these
    have, so they start as None.
    """

    def start(self, now: Round) -> Array:
        e, game = now.engine, now.game
        if isinstance(game, MarkovCongestionGame):
            return None
        return e.full((game.n_actions, now.n_games, game.n_players), 0, e.counter)

    def update(self, value: Array, now: Round) -> Array:
        if isinstance(now.outcome, Plays):
            return now.outcome.occupancy + (0.0 if value is None else value)
        return now.engine.add_chosen(value, now.outcome.actions, 1.0)

    def read(self, value: Array, now: Round) -> Array:
        if now.is_reset:
            return _uniform(now, value)
        e = now.engine
        return (value if e.counter is e.real else e.astype(value, e.real)) / now.t


@dataclass(frozen=True)
class EmpiricalCentroids(Statistic):
    """Every population's centroid, (m, games, populations); discounted if it has a step size."""

    step_size: float | None = None

    def start(self, now: Round) -> Total:
        return zero_total(
            now.engine, (*now.game.strategy_shape, now.n_games, now.game.n_populations)
        )

    def update(self, value: Total, now: Round) -> Total:
        if self.step_size is None:
            return added(value, now.outcome.counts)
        return averaged(value, now.outcome.counts + 0.0, now.t, self.step_size)

    def read(self, value: Total, now: Round) -> Array:
        e, game, counts = now.engine, now.game, value[0]
        if now.is_reset:
            return _uniform(now, counts)
        players = e.constant(game.headcounts) if game.n_populations > 1 else float(game.n_players)
        if self.step_size is None and e.precision == "float64":
            return counts / (players * now.t)
        # These sums are not exact, and a share must not pass 1.
        return e.minimum(counts / (players * now.t if self.step_size is None else players), 1.0)


@dataclass(frozen=True)
class MeanRegrets(Statistic):
    """The mean, or discounted mean, of u_i(a, y_-i) - u_i(y), (m, games, n)."""

    forgetting: float | None = None

    def start(self, now: Round) -> Total:
        return zero_total(now.engine, (now.game.n_actions, now.n_games, now.game.n_players))

    def update(self, value: Total, now: Round) -> Total:
        return averaged(value, now.outcome.deviations - now.outcome.payoffs, now.t, self.forgetting)

    def read(self, value: Total, now: Round) -> Array:
        return value[0]


@dataclass(frozen=True)
class MeanWelfare(Statistic):
    """The mean of the welfare over the rounds, (games,)."""

    def start(self, now: Round) -> Total:
        return zero_total(now.engine, (now.n_games,))

    def update(self, value: Total, now: Round) -> Total:
        return added(value, now.outcome.welfare)

    def read(self, value: Total, now: Round) -> Array:
        return value[0] / now.t


@dataclass(frozen=True)
class DynamicRegret(MeanWelfare):
    """The mean over players and rounds of max_a u_i(a, y_-i) - u_i(y), (games,)."""

    def update(self, value: Total, now: Round) -> Total:
        return added(value, now.outcome.mean_gain())


@dataclass(frozen=True)
class Returns(Statistic):
    """Each player's summed payoff, (games, n)."""

    def start(self, now: Round) -> Total:
        return zero_total(now.engine, (now.n_games, now.game.n_players))

    def update(self, value: Total, now: Round) -> Total:
        return added(value, now.outcome.payoffs)

    def read(self, value: Total, now: Round) -> Array:
        return value[0]


@dataclass(frozen=True)
class States(Statistic):
    """Where the players of a Markov game are, (games, n). It takes all of a step's noise."""

    def draws(self, game: Game) -> int:
        return game.n_players

    def start(self, now: Round) -> Array:
        return first_states(now.engine, cast(MarkovCongestionGame, now.game), now.noise)

    def update(self, value: Array, now: Round) -> Array:
        return cast(Step, now.outcome).next_states(now.noise)


@dataclass(frozen=True)
class History(Statistic):
    """The `Trace` of all steps of a Markov game."""

    def start(self, now: Round) -> Trace:
        e, game = now.engine, cast(MarkovCongestionGame, now.game)
        shape = game.horizon, now.n_games, game.n_players
        joined = e.full((game.horizon, game.n_resources + 1, now.n_games, 1), 0)
        return Trace(e.full(shape, 0, e.index), e.full(shape, 0, e.index), e.full(shape, 0), joined)

    def update(self, value: Trace, now: Round) -> Trace:
        steps = [now.t - 1] * len(value)
        return Trace(*map(now.engine.set_row, value, steps, cast(Step, now.outcome).trace))


STATES, HISTORY = States(), History()
FREQUENCIES, CENTROIDS, REGRETS = EmpiricalFrequencies(), EmpiricalCentroids(), MeanRegrets()
MEAN_WELFARE, DYNAMIC_REGRET, RETURNS = MeanWelfare(), DynamicRegret(), Returns()
