"""From a round to the flat vectors that some players see."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from mce_envs.arrays import Array, Engine
from mce_envs.checks import check_size
from mce_envs.observations.parts import Part
from mce_envs.scenario import Scenario
from mce_envs.statistics import Round


class Observer:
    """Lays the `parts` of `players` end to end.

    With a `dtype`, the result is new, has that type, and lies within `bounds`, as an environment
    promises. Without one it is in the engine's reals, and may be a view of a statistic.
    """

    def __init__(
        self,
        scenario: Scenario,
        n_games: int,
        parts: Sequence[Part],
        players: np.ndarray,
        dtype: str | None = None,
    ) -> None:
        self.parts, self.players, self.dtype = tuple(parts), players, dtype
        self.statistics = [part.statistic for part in parts]
        self.lengths = [part.length(scenario.stacked) for part in parts]
        ends = zip(self.lengths, accumulate(self.lengths), strict=True)
        self.spans = [slice(end - length, end) for length, end in ends]
        self.shared = all(part.shared for part in parts)
        self.shape = (n_games, 1 if self.shared else len(players), sum(self.lengths))
        check_size(
            "the observations",
            np.prod(self.shape, dtype=float),
            "'id', 'frequencies' and 'last_actions' grow with the square of the number of "
            "players: observe 'centroid' or 'regrets' instead, or play fewer games at once. "
            "In a Markov game of many states, give it a few `features`",
        )
        first, last = int(players[0]), int(players[-1])
        self._slice = slice(first, last + 1) if last - first + 1 == len(players) else None
        self._bounds = [
            finite_bounds(p.bounds(scenario), dtype) if dtype else (0, 0) for p in parts
        ]

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the lowest and the highest observation, each (d,)."""
        low, high = np.repeat(np.array(self._bounds, self.dtype), self.lengths, axis=0).T
        return low.copy(), high.copy()

    def selection(self, e: Engine) -> Array:
        """Return what picks these players from an axis of all players."""
        return self._slice or e.constant(self.players)

    def observe(self, now: Round) -> Array:
        """Return the observations, (games or 1, players or 1, d): what is shared is held once."""
        e, pieces = now.engine, []
        players = self._slice or e.constant(self.players)
        dtype = getattr(e.xp, self.dtype) if self.dtype else e.real
        for place, part in enumerate(self.parts):
            piece, (low, high) = part.view_of(now, players), self._bounds[place]
            if low < 0:  # payoffs can pass their bound by rounding, and float32's range by size
                piece = e.clipped(piece, low, high, dtype)
            elif self.dtype or piece.dtype != dtype:
                piece = e.astype(piece, dtype)
            pieces.append(e.permute(piece, (1, 2, 0)))
        if len(pieces) < 2:
            return pieces[0] if pieces else e.full(self.shape, 0)
        rows = [e.broadcast(piece, (*self.shape[:2], piece.shape[-1])) for piece in pieces]
        return e.xp.concat(rows, axis=-1)


def finite_bounds(bounds: tuple[float, float], dtype: str) -> tuple[float, float]:
    """Return `bounds` with room for rounding, and within the range of `dtype`."""
    largest = float(np.finfo(dtype).max) / 4  # a space's width, high - low, must be finite too
    low, high = bounds
    return (low, high) if low >= 0 else (max(low * 1.001, -largest), min(high * 1.001, largest))
