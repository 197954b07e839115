"""Parts that are another part, made noisy, late or smooth."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any

from mce_envs.arrays import Array
from mce_envs.arrays.sampling import MAX_DEVIATIONS, gaussian
from mce_envs.checks import Fraction, check_float, check_int, check_size
from mce_envs.games.base import Game
from mce_envs.observations.parts import Part, Regrets, parts_of
from mce_envs.scenario import Scenario
from mce_envs.statistics import Round, Statistic, Total, averaged, zero_total


@dataclass(frozen=True)
class Filter(Part, Statistic):
    """A part that is its own statistic, and is computed from the views of another `part`."""

    part: Any

    def __post_init__(self) -> None:
        if isinstance(self.part, list | tuple):
            raise TypeError(f"{type(self).__name__} takes one part; wrap each of {self.part!r:.60}")
        vars(self)["part"] = parts_of(self.part)[0]
        super().__post_init__()

    @cached_property
    def statistic(self) -> Statistic:
        return self

    @property
    def source(self) -> Statistic | None:
        return self.part.statistic

    @property
    def shared(self) -> bool:  # type: ignore[override]
        return self.part.shared

    @property
    def original(self) -> Part:
        return self.part.original

    def length(self, game: Game) -> int:
        return self.part.length(game)

    def bounds(self, scenario: Scenario) -> tuple[float, float]:
        return self.part.bounds(scenario)

    def _copy_of_view(self, now: Round) -> Array:
        """Return a new array of the reals that `part` shows, (length, games, n or 1)."""
        e, view = now.engine, self.part.view(now)
        return e.astype(e.broadcast(view, (len(view), now.n_games, view.shape[-1])), e.real)


@dataclass(frozen=True)
class Noisy(Filter):
    """`part` plus Gaussian noise, drawn afresh for each player, entry and round.

    The noise has the standard deviation `scale`, and is clipped at 6 of them.
    """

    scale: Annotated[float, partial(check_float, low=0, high=1e30)]
    shared = False

    def bounds(self, scenario: Scenario) -> tuple[float, float]:
        (low, high), margin = self.part.bounds(scenario), MAX_DEVIATIONS * self.scale
        return low - margin, high + margin

    def draws(self, game: Game) -> int:
        return 2 * self.length(game) * game.n_players

    def start(self, now: Round) -> Array:
        e, count = now.engine, self.draws(now.game)
        random, now.noise = now.noise[:, :count], now.noise[:, count:]
        pairs = e.permute(random.reshape(now.n_games, 2, -1, now.game.n_players), (1, 2, 0, 3))
        return self.part.view(now) + self.scale * gaussian(e, *pairs)

    def update(self, value: Array, now: Round) -> Array:
        return self.start(now)


@dataclass(frozen=True)
class Delayed(Filter):
    """`part` as it was `rounds` rounds ago; until then, as it was at the reset."""

    rounds: Annotated[int, check_int]

    def start(self, now: Round) -> Array:
        e, view = now.engine, self._copy_of_view(now)
        check_size("the delayed rounds", (self.rounds + 1) * math.prod(view.shape), "delay less")
        return e.full((self.rounds + 1, 1, 1, 1), 0) + view

    def update(self, value: Array, now: Round) -> Array:
        return now.engine.set_row(value, now.t % len(value), self.part.view(now))

    def read(self, value: Array, now: Round) -> Array:
        return value[(now.t + 1) % len(value)] + 0.0  # a copy: this row is overwritten next


@dataclass(frozen=True)
class RunningMean(Filter):
    """The mean of `part` over the rounds so far; at the reset, `part` itself.

    With `forgetting`, each round after the first has that weight.
    """

    forgetting: Fraction | None = None

    @property
    def original(self) -> Part:
        if self.part.original == Regrets(1):
            return Regrets(self.forgetting)
        return RunningMean(self.part.original, self.forgetting)

    def start(self, now: Round) -> Total:
        view = self._copy_of_view(now)
        return view, zero_total(now.engine, tuple(view.shape))[1]

    def update(self, value: Total, now: Round) -> Total:
        return averaged(value, self._copy_of_view(now), now.t, self.forgetting)

    def read(self, value: Total, now: Round) -> Array:
        return value[0]
