"""Tabulated functions of how many players use something, and their exact expectations."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from mce_envs.arrays import Array, Engine
from mce_envs.expectations import convolutions

_FEW_TERMS = 128


def look_up(e: Engine, table: Array, places: Array) -> Array:
    """Return table[g, places[..., g, :]], for a `table` (games or 1, length)."""
    n_games, length = table.shape
    if n_games > 1:
        places = places + (e.arange(n_games) * length)[:, None]
    return e.take(table.reshape(-1), places)


class CountTables(NamedTuple):
    """One function f_r of a count per row r, constant past its last value.

    `values` (games or 1, length) holds f_r(0) at `starts[r]`, up to `ends[r]`; both (rows, 1, 1).
    """

    values: Array
    starts: Array
    ends: Array

    @classmethod
    def of(cls, rows: Sequence[np.ndarray]) -> Self:
        lengths = np.array([len(row) for row in rows], np.int64).reshape(-1, 1, 1)
        ends = lengths.cumsum(axis=0)
        return cls(np.concatenate(rows)[None], ends - lengths, ends - 1)

    def rows(self) -> list[np.ndarray]:
        """Return the first game's values, row by row."""
        return np.split(np.asarray(self.values[0]), np.asarray(self.starts).ravel()[1:])

    def log_tail_bound(self) -> float:
        return max(map(convolutions.log_tail_bound_for, self.rows()))

    def select(self, rows: Array, skipped: Array = 0) -> "CountTables":
        """Return the functions k -> f_r(skipped + k) of the given rows."""
        return CountTables(self.values, self.starts[rows] + skipped, self.ends[rows])

    def at(self, e: Engine, counts: Array) -> Array:
        """Return f_r(counts[..., r, :, :]), for integers that are not negative."""
        return look_up(e, self.values, e.xp.minimum(self.starts + counts, self.ends))

    def leaving_each_out(self, e: Engine, pmfs: Array, log_tail_bound: float) -> Array:
        """Return out[x, r, g, i] = E[f_r(x + the terms other than i)].

        Term i of row r equals x with the probability `pmfs[x, r, g, i]`.
        """
        result = self._by_loop(e, "leaving_each_out", pmfs, pmfs.shape[-1], log_tail_bound)
        if result is not None:
            return result
        return convolutions.leaving_each_out(e, pmfs, partial(self.at, e), log_tail_bound)

    def with_copies(self, e: Engine, pmf: Array, others: int, log_tail_bound: float) -> Array:
        """Return the same, (values, rows, games, 1), when the `others` all share one `pmf`."""
        result = self._by_loop(e, "with_copies", pmf, others, log_tail_bound, others)
        if result is not None:
            return result
        return convolutions.with_copies(e, pmf, others, partial(self.at, e), log_tail_bound)

    def with_binomial(
        self, e: Engine, others: np.ndarray, p: Array, log_tail_bound: float
    ) -> Array:
        """Return the same when `others` (rows, 1, 1) are each 1 with probability `p`, or else 0."""
        most = others.item(others.argmax())
        result = self._by_loop(e, "with_binomial", p, most, log_tail_bound, others)
        if result is not None:
            return result
        counts, probabilities = convolutions.binomial_pmf(e, others, p, log_tail_bound)
        values = self.at(e, counts + e.arange(2)[:, None, None, None])
        return e.dot_over_players(values, probabilities)[..., None]

    def _by_loop(
        self, e: Engine, name: str, x: Array, terms: int, bound: float, *rest: Any
    ) -> Array | None:
        """Return the result of the engine's compiled loop `name`, or None if it has none."""
        if e.loops is None:
            return None
        # A loop cuts a pmf at most twice per term, and with few terms cutting saves nothing.
        negligible = math.exp(-bound) / terms if terms > _FEW_TERMS else 0.0
        reals = np.ascontiguousarray(x, np.float64), np.ascontiguousarray(self.values, np.float64)
        result = getattr(e.loops, name)(*reals, self.starts, self.ends, negligible, *rest)
        return None if result is None else e.asarray(result)


def bernoulli_pmfs(e: Engine, p: Array) -> Array:
    """Return 1 - p and p, stacked, for probabilities that rounding may have taken past 1."""
    used = e.minimum(p, 1.0)[None]
    return e.xp.concat([1.0 - used, used])
