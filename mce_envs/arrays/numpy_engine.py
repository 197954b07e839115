"""The NumPy engine: the portable operations again, without temporaries or wrappers."""

import functools
import inspect
import math
from typing import Any

import numpy as np

from mce_envs.arrays.compiled import expectations, primitives
from mce_envs.arrays.compiled.jit import Jit, Loop, compiled
from mce_envs.arrays.engine import Array, Engine
from mce_envs.arrays.sparse import Incidence

if hasattr(np, "cumulative_sum"):
    namespace: Any = np  # from 2.1 on it meets the standard; the wrappers cost 20 µs a step
else:
    import array_api_compat.numpy as namespace

_einsum = inspect.unwrap(np.einsum)  # without the dispatch to other libraries, a microsecond a call
_ANY_SHAPE: Any = ("multi_index", "zerosize_ok")
_LONG_ROW = 256  # below this many players in all, a call's set-up costs more than its work
_CALL = 10_000  # a call of `regret` costs as much as this many more numbers in it
_WORTH_COMPILING = 200_000_000  # so many numbers: 10,000 small steps, or about half a second


class NumPyEngine(Engine):
    name = "numpy"
    chunk_cells = 1 << 16
    xp = namespace
    loops = expectations
    # Compiled functions, with no Python frame around them: in a small step, frames cost the most.
    astype: Any = staticmethod(np.ndarray.astype)
    permute: Any = staticmethod(np.ndarray.transpose)
    arange: Any = staticmethod(np.arange)
    maximum: Any = staticmethod(np.maximum)
    minimum: Any = staticmethod(np.minimum)
    sum_over_players: Any = staticmethod(functools.partial(np.add.reduce, axis=-1))
    dot_over_players: Any = staticmethod(functools.partial(_einsum, "...i,...i->..."))

    def __init__(self, device: Any, precision: str) -> None:
        if device not in (None, "cpu"):
            raise ValueError(
                f"device {device!r} needs engine='jax' or 'torch'; NumPy has only 'cpu'"
            )
        super().__init__(device, precision)
        if precision == "float64":  # nothing to convert, so spare a small step a dozen Python calls
            vars(self)["constant"] = np.asarray
        self._work = 0

    def compile_loops(self) -> None:
        """Put compiled loops in the place of some methods. A long run does so by itself."""
        for name, loop in inspect.getmembers(primitives, inspect.isfunction):
            vars(self).setdefault(name, functools.partial(self._first_call, name, loop))

    def _first_call(self, name: str, loop: Loop, *arguments: Any) -> Array:
        method = functools.partial(getattr(NumPyEngine, name), self)
        vars(self)[name] = compiled(loop, arguments) or method
        return vars(self)[name](*arguments)

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        return np.asarray(values, dtype or self.real)

    def as_indexes(self, values: Any) -> Array:
        return np.array(values, np.int64, order="C")

    def are_indexes(self, x: Array, length: int) -> bool:
        return x.dtype.kind in "iu" and x.item(x.argmin()) >= 0 and x.item(x.argmax()) < length

    def full(self, shape: tuple[int, ...], value: float, dtype: Any = None) -> Array:
        x = np.empty(shape, dtype or self.real)
        x.fill(value)
        return x

    def broadcast(self, x: Array, shape: tuple[int, ...]) -> Array:
        if x.shape != shape:  # what `broadcast_to` does, in half the time
            return np.nditer(x, _ANY_SHAPE, itershape=shape, order="C").itviews[0]
        view = x.view()
        view.setflags(False)
        return view

    def max(self, x: Array, axis: int) -> Array:
        if x.size == x.shape[axis]:  # in a lone row, this spares a reduction's set-up
            return x.take(x.argmax(axis))
        return np.maximum.reduce(x, axis)

    def max_per_game(self, x: Array, counts: Array) -> Array:
        return np.maximum.reduce(x, (0, 2), initial=0.0, where=counts.astype(bool))

    def sum(self, x: Array, axis: int) -> Array:
        if axis == 0 and x.size == len(x) > 0:
            # A lone column would be summed in pairs: a game must round alike in any batch.
            return np.add.accumulate(x, 0)[-1]
        return np.add.reduce(x, axis)

    def clipped(self, x: Array, low: float, high: float, dtype: Any) -> Array:
        return x.clip(low, high, np.empty_like(x, dtype))

    def dot_over_actions(self, x: Array, y: Array) -> Array:
        if x.size == y.size == len(x):
            return np.add.accumulate(x * y, 0)[-1]  # as in `sum`
        return _einsum("a...,a...->...", x, y)

    def accumulate(self, x: Array) -> Array:
        total = x.astype(np.int16) if x.dtype == bool else x.copy()
        if x.size < _LONG_ROW * len(x):
            return np.add.accumulate(total, 0, total.dtype, total)
        for action in range(1, len(x)):
            total[action] += total[action - 1]
        return total

    def count_true(self, mask: Array) -> Array:
        return np.add.reduce(mask, 0, np.int16).astype(np.int64)

    def regret(self, strategies: Array, payoffs: Array) -> Array:
        self._work += strategies.size + _CALL
        if (self._work > _WORTH_COMPILING or Jit.is_loaded) and "regret" not in vars(self):
            self.compile_loops()
            return self.regret(strategies, payoffs)
        lone = payoffs.size == len(payoffs)
        best = payoffs.item(payoffs.argmax()) if lone else np.maximum.reduce(payoffs, 0)
        terms = np.subtract(best, payoffs, payoffs)
        # Not einsum: on some processors it fuses products and sums, and rounds unlike the loop.
        terms = np.multiply(strategies, terms, terms if terms.size >= strategies.size else None)
        return (
            np.add.reduce(np.ascontiguousarray(terms), 0)
            if terms.size > len(terms)
            else self.sum(terms, 0)
        )

    def take(self, x: Array, indexes: Array, axis: int = 0) -> Array:
        return x.take(indexes, axis)

    def chosen(self, values: Array, actions: Array) -> Array:
        return values.take(_flat(actions))

    def set_chosen(self, values: Array, actions: Array, new: Array) -> Array:
        result = np.empty((len(values), *actions.shape), values.dtype)
        result[...] = values
        result.reshape(-1)[_flat(actions)] = new
        return result

    def add_chosen(self, values: Array, actions: Array, amounts: Array) -> Array:
        values, amounts = np.ascontiguousarray(values), np.asarray(amounts, values.dtype)
        if actions.size < _LONG_ROW:
            values.ravel()[_flat(actions)] += amounts
        else:
            np.add.at(values.ravel(), _flat(actions), amounts)
        return values

    def bincount(self, indexes: Array, length: int, weights: Array | None = None) -> Array:
        weights = None if weights is None else weights.ravel()
        return np.bincount(indexes.ravel(), weights, length).astype(self.real)

    def gather_sums(self, incidence: Incidence, x: Array) -> Array:
        return np.asarray(incidence.matrix @ x, self.real)


def _flat(actions: np.ndarray) -> np.ndarray:
    """Return where each chosen action lies in a flattened (m, games, n) array."""
    indexes = actions * actions.size
    indexes += (_kept_grid if actions.size < _LONG_ROW else _grid)(actions.shape)
    return indexes


def _grid(shape: tuple[int, ...]) -> np.ndarray:
    return np.arange(math.prod(shape)).reshape(shape)


_kept_grid = functools.cache(_grid)
