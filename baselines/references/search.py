"""Looking through joint actions in bounded memory: a sample, all of them, or a local search."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from mce_envs.games import Game, NormalFormGame
from mce_envs.games.optimum import is_anonymous
from mce_envs.metrics import pure_ne_gap

ROUNDING = 1000  # tolerances within which a value counts as exact: a relative 1e-9
_CHUNK = 2**21  # numbers in one array
_MAX_SAMPLED = 200_000_000  # joint actions × cells in one sample
_MAX_CLIMBED = 600_000_000  # steps × cells in one climb
_MAX_LISTED = 20_000_000  # players × joint actions
_MAX_WORK = 1_000_000_000  # joint actions × the numbers that scoring one of them takes


class Reference(NamedTuple):
    """A value, how far to trust it, and how it was obtained."""

    value: float
    status: Literal["exact", "bound", "best found", "estimate"]
    method: str


class ActionSearch:
    """One game, with a seeded generator, so that its reference values are always the same.

    `gap_unit` is the mean `pure_ne_gap` of a sample of random play: the size of a large gap.
    `cells` bounds the largest array that scoring one joint action takes.
    """

    def __init__(self, game: Game) -> None:
        n, m = game.n_players, game.n_actions
        # The game's own figure also covers expectations, which can take far more.
        switches = m**3 * game.n_populations + getattr(game, "n_resources", 0)
        self.game, self.cells = game, min(game.cells(), max(n * m, switches))
        self._random = np.random.default_rng(0)
        sample = self.random_actions(256)
        self.gap_unit = float(self.gaps(sample).mean())
        size = float(np.abs(self.each(game.payoffs, sample)).mean())
        self._rounding = 1e-12 * self.gap_unit + 1e-14 * size

    def each(self, function: Callable[[np.ndarray], np.ndarray], actions: np.ndarray) -> np.ndarray:
        """Return `function` of the joint actions (k, n), computed a chunk at a time."""
        return np.concatenate([function(chunk) for chunk in self.in_chunks(actions)])

    def gaps(self, actions: np.ndarray) -> np.ndarray:
        return self.each(lambda chunk: pure_ne_gap(self.game, chunk), actions)

    def in_chunks(self, joint_actions: Iterable[Iterable[int]]) -> Iterator[np.ndarray]:
        remaining = iter(joint_actions)
        while chunk := list(itertools.islice(remaining, max(1, _CHUNK // self.cells))):
            yield np.array(chunk)

    def tolerance(self, payoffs: np.ndarray) -> np.ndarray:
        """Return the gain that is only rounding beside `payoffs` (..., n), in any unit.

        Random play alone is no measure: with a steep cost it is far worse than any equilibrium.
        """
        return np.minimum(self._rounding, 1e-12 * np.abs(payoffs).max(axis=-1))

    def drawn_from(self, strategies: np.ndarray) -> np.ndarray:
        """Return a few joint actions drawn from each population's strategy, (m, populations)."""
        totals = np.cumsum(strategies, axis=0)[:-1, None, self.game.population_of]
        return (totals <= self._random.random((8, self.game.n_players))).sum(axis=0)

    def random_actions(self, at_most: int) -> np.ndarray:
        n, m = self.game.n_players, self.game.n_actions
        rounds = min(at_most, 4 * _CHUNK // (n * m), _MAX_SAMPLED // self.cells)
        return self._random.integers(m, size=(max(2, rounds), n))

    def starts(self) -> list[np.ndarray]:
        """Return joint actions to climb from: random ones, and everyone on one action."""
        crowds = [np.full(self.game.n_players, a) for a in range(min(self.game.n_actions, 12))]
        return [*self.random_actions(4), *crowds][: max(1, 400_000 // self.cells)]

    def climb(
        self,
        actions: np.ndarray,
        switches: Callable[[np.ndarray], np.ndarray],
        height: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Raise `height` until no lone switch does, or the budget ends.

        `switches` gives (n, m) values whose differences along a row tell how a lone switch changes
        the height. Many players move at once, and fewer whenever that overshoots.
        """
        players, movers, level = np.arange(len(actions)), len(actions), height(actions)
        for _ in range(min(5000, max(300, _MAX_CLIMBED // self.cells))):
            values = switches(actions)
            best = values.argmax(axis=1)
            now = values[players, actions]
            gains = values[players, best] - now
            willing = np.flatnonzero(gains > self.tolerance(now))
            if not willing.size:
                break
            # Random order, weighted by gain: those who gain most would all crowd one action.
            order = willing[
                np.argsort(self._random.exponential(size=willing.size) / gains[willing])
            ]
            movers = min(math.ceil(1.3 * movers), willing.size)
            while movers:
                moved = actions.copy()
                moved[order[:movers]] = best[order[:movers]]
                if (reached := height(moved)) > level or movers == 1:
                    break
                movers //= 2
            actions, level = moved, reached
        return actions

    def can_list(self, outcomes: int, width: int) -> bool:
        """Say whether there is time to list and score so many outcomes, of `width` numbers each."""
        return outcomes * width <= _MAX_LISTED and outcomes * self.cells <= _MAX_WORK

    def can_list_counts(self, width: int) -> bool:
        """Say the same of all vectors of counts, if the game is anonymous."""
        n, m = self.game.n_players, self.game.n_actions
        return is_anonymous(self.game) and self.can_list(math.comb(n + m - 1, m - 1), width)

    def all_outcomes(self) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """Return chunks of each outcome's welfare, and of whether it is an equilibrium.

        There are none if the outcomes are too many.
        """
        game, n, m = self.game, self.game.n_players, self.game.n_actions
        if isinstance(game, NormalFormGame):
            gaps = np.zeros(game.table.shape[1:])
            for player, payoffs in enumerate(game.table):
                gaps = np.maximum(gaps, payoffs.max(axis=player, keepdims=True) - payoffs)
            return [
                (game.table.mean(axis=0), gaps <= self.tolerance(np.moveaxis(game.table, 0, -1)))
            ]
        if game.params.own_payoffs is None and self.can_list_counts(n):
            chunks = self.in_chunks(itertools.combinations_with_replacement(range(m), n))
        elif n < 64 and self.can_list(m**n, 10 * n):
            chunks = self.in_chunks(itertools.product(range(m), repeat=n))
        else:
            return []
        return (
            (game.welfare(y), pure_ne_gap(game, y) <= self.tolerance(game.payoffs(y)))
            for y in chunks
        )
