"""Tabulated functions of how many players use something, and their exact expectations."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from mce_envs.arrays import Array, Engine, loops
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

        def portable(pmfs: Array, tables: CountTables) -> Array:
            return convolutions.leaving_each_out(e, pmfs, partial(tables.at, e), log_tail_bound)

        negligible = _negligible(pmfs.shape[-1], log_tail_bound)
        return e.by_loop(loops.leaving_each_out, portable, pmfs, self, negligible)

    def with_copies(self, e: Engine, pmf: Array, others: int, log_tail_bound: float) -> Array:
        """Return the same, (values, rows, games, 1), when the `others` all share one `pmf`."""

        def portable(pmf: Array, tables: CountTables) -> Array:
            return convolutions.with_copies(e, pmf, others, partial(tables.at, e), log_tail_bound)

        negligible = _negligible(others, log_tail_bound)
        return e.by_loop(loops.with_copies, portable, pmf, self, negligible, others)

    def with_binomial(
        self, e: Engine, others: np.ndarray, p: Array, log_tail_bound: float
    ) -> Array:
        """Return the same when `others` (rows, 1, 1) are each 1 with probability `p`, or else 0."""

        def portable(p: Array, tables: CountTables) -> Array:
            counts, probabilities = convolutions.binomial_pmf(e, others, p, log_tail_bound)
            values = tables.at(e, counts + e.arange(2)[:, None, None, None])
            return e.dot_over_players(values, probabilities)[..., None]

        negligible = math.exp(-log_tail_bound) / max(others.item(others.argmax()), 1)
        return e.by_loop(loops.with_binomial, portable, p, self, negligible, others)


def _negligible(terms: int, log_tail_bound: float) -> float:
    """Return the probability that a loop may cut from a pmf, which it does at most twice a term.

    With few terms, cutting saves nothing.
    """
    return math.exp(-log_tail_bound) / terms if terms > _FEW_TERMS else 0.0


def bernoulli_pmfs(e: Engine, p: Array) -> Array:
    """Return 1 - p and p, stacked, for probabilities that rounding may have taken past 1."""
    used = e.minimum(p, 1.0)[None]
    return e.xp.concat([1.0 - used, used])
