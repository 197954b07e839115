"""Sparse and ragged index structures, such as which route uses which link."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return arange(start, start + length) for each pair, end to end."""
    return np.repeat(starts - offsets(lengths), lengths) + np.arange(lengths.sum())


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Return where each block begins when blocks of `lengths` lie end to end."""
    return np.cumsum(lengths) - lengths


def count_vectors(n: int, m: int) -> np.ndarray:
    """Return every way to count n players on m actions, (m, vectors).

    Those with fewer players before the last action come first.

    >>> count_vectors(2, 2).T.tolist()
    [[0, 2], [1, 1], [2, 0]]
    """
    totals = np.full((1, 1), n)  # running totals of the counts, the last one first
    for _ in range(m - 1):
        options = totals[-1] + 1
        totals = np.vstack([np.repeat(totals, options, axis=1), ranges(0 * options, options)])
    return np.diff(totals[::-1], axis=0, prepend=0)


@dataclass(frozen=True, eq=False)
class Incidence:
    """Ones at (rows[k], columns[k]). `Engine.gather_sums` multiplies by it."""

    rows: np.ndarray
    columns: np.ndarray
    shape: tuple[int, int]

    def transposed(self) -> "Incidence":
        return Incidence(self.columns, self.rows, self.shape[::-1])

    @cached_property
    def matrix(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array((np.ones(len(self.rows)), (self.rows, self.columns)), shape=self.shape)
