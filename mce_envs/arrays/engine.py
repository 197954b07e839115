"""What the core asks of an engine. The methods here are the portable versions."""

import contextlib
import weakref
from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np

from mce_envs.arrays.sparse import Incidence

Array: TypeAlias = Any
Function: TypeAlias = Callable[..., Any]
Tables: TypeAlias = tuple[Array, Array, Array]  # values, and where each row of them starts and ends
State = TypeVar("State")
_NO_SCOPE = contextlib.nullcontext()
_constants: dict[tuple, dict[int, Array]] = {}  # engines that are alike share them


class Engine:
    """An array library on one device, at one precision.

    `xp` is its array API namespace. Operations "over actions" work on axis 0, since the core keeps
    arrays as (m, games, n). A method that "may consume" an argument is free to write into it.
    """

    name: ClassVar[str]
    chunk_cells: ClassVar[int | None] = None  # numbers per piece of work that suits the cache
    xp: Any

    def __init__(self, device: Any, precision: str) -> None:
        self._arguments = (self.name, device, precision)
        self._constants = _constants.setdefault(self._arguments, {})
        self.device: Any = device
        self.precision = precision
        self.real = getattr(self.xp, precision)
        self.index = self.xp.int64
        # Counts are fastest to keep as reals, but float32 stops counting at 2^24.
        self.counter = self.real if precision == "float64" else self.xp.int32

    def __reduce__(self) -> tuple[Any, ...]:
        from mce_envs.arrays import get_engine

        return get_engine, self._arguments

    def is_like(self, other: "Engine") -> bool:
        """Say whether `other` makes the same arrays, however its device was named."""
        return self is other or self._kind() == other._kind()

    def _kind(self) -> tuple[Any, ...]:
        with self.scope():
            return self.name, self.precision, getattr(self.full((1,), 0), "device", None)

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        """Return the context in which this engine's arithmetic must run."""
        return _NO_SCOPE

    def prepare(self, cells: int, rounds: int) -> None:
        """Get ready for an episode or a run of `rounds`; `cells` is games × players × actions.

        Once the rounds announced so far are worth the wait, a NumPy engine switches to compiled
        loops. No other engine is affected, and no result changes.
        """

    def by_loop(
        self, loop: Function, portable: Function, x: Array, tables: Tables, *settings: Any
    ) -> Array:
        """Return `loop(x, *tables, *settings)`, for one of the expectations in `arrays.loops`.

        An engine that cannot run the loop calls `portable(x, tables)`, which is the same up to
        rounding. The `settings` are numbers or NumPy arrays, on any engine.
        """
        return portable(x, tables)

    def compile(
        self, function: Function, n_static: int = 0, consumes: tuple[int, ...] = ()
    ) -> Function:
        """Return a pure `function` of arrays, ready to be called from outside `scope`.

        Its first `n_static` arguments are hashable values, each of which gets its own program.
        It may consume the arguments at the places `consumes`, whose arrays nobody else holds.
        """
        return function

    def compile_briefly(self, function: Function, n_static: int = 0) -> Function:
        """The same for a function that is made afresh for a few calls, perhaps as before."""
        return function

    def loop(
        self, step: Callable[[State, Any], State], state: State, begin: int, end: int
    ) -> State:
        """Return `state` after `step(state, i)` for each i from `begin` to `end` - 1."""
        for i in range(begin, end):
            state = step(state, i)
        return state

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        """Return `values` on this engine's device, as reals unless `dtype` says otherwise."""
        return self.xp.asarray(values, dtype=dtype or self.real, device=self.device)

    def to_numpy(self, x: Array) -> np.ndarray:
        return np.asarray(x)

    def as_indexes(self, values: Any) -> Array:
        """Return integers for a compiled function; later writes to `values` leave them be."""
        return self.astype(self.asarray(values, self.index), self.index)

    def are_indexes(self, x: Array, length: int) -> bool:
        """Say whether `x` has an integer type, and lies from 0 to `length` - 1."""
        integral = self.xp.isdtype(x.dtype, "integral")
        return integral and int(self.xp.min(x)) >= 0 and int(self.xp.max(x)) < length

    def is_concrete(self, x: Array) -> bool:
        """Say whether `x` has values yet, which it has not while it is being traced."""
        return True

    def hand_back(self, x: Array) -> Array:
        """Return `x` in a form that the caller can go on with outside `scope`."""
        return x

    def for_pickle(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """Return an object's `attributes` in a form from which its arrays come back exactly."""
        return attributes

    def constant(self, values: np.ndarray) -> Array:
        """Return a long-lived array on this engine; one of NumPy's is transferred only once."""
        if not isinstance(values, np.ndarray):
            return values
        key = id(values)
        if key not in self._constants:
            dtype = {"f": self.real, "b": self.xp.bool}.get(values.dtype.kind, self.index)
            self._constants[key] = self.asarray(values.copy(), dtype)
            weakref.finalize(values, self._constants.pop, key, None)
        return self._constants[key]

    def on_host(self, function: Callable[[np.ndarray], Any], x: Array, shape: tuple) -> Array:
        """Return `function(x)`, reals of shape `shape`, for a function that needs NumPy."""
        return self.asarray(function(self.to_numpy(x)))

    def full(self, shape: tuple[int, ...], value: float, dtype: Any = None) -> Array:
        return self.xp.full(shape, value, dtype=dtype or self.real, device=self.device)

    def arange(self, length: int) -> Array:
        return self.xp.arange(length, dtype=self.index, device=self.device)

    def astype(self, x: Array, dtype: Any) -> Array:
        """Return a copy of `x` in `dtype`; reals become integers by truncation."""
        return self.xp.astype(x, dtype)

    def permute(self, x: Array, axes: tuple[int, ...]) -> Array:
        return self.xp.permute_dims(x, axes)

    def broadcast(self, x: Array, shape: tuple[int, ...]) -> Array:
        return self.xp.broadcast_to(x, shape)

    def read_only(self, x: Array, shape: tuple[int, ...]) -> Array:
        """Return `x` broadcast to `shape`, in a form through which nobody can change `x`."""
        return self.broadcast(x, shape)

    def max(self, x: Array, axis: int) -> Array:
        return self.xp.max(x, axis=axis)

    def max_per_game(self, x: Array, counts: Array) -> Array:
        """Return the largest of 0 and `x` (m, games, k) where `counts` is not 0, (games,)."""
        return self.maximum(self.max(self.max(self.xp.where(counts > 0, x, 0.0), 0), -1), 0.0)

    def sum_over_players(self, x: Array) -> Array:
        return self.sum(x, -1)

    def sum(self, x: Array, axis: int) -> Array:
        return self.xp.sum(x, axis=axis)

    def maximum(self, x: Array, low: Array | float) -> Array:
        """The standard's `maximum`, which torch lacks for numbers."""
        return self.xp.clip(x, min=low)

    def minimum(self, x: Array, high: float) -> Array:
        return self.xp.clip(x, max=high)

    def clipped(self, x: Array, low: float, high: float, dtype: Any) -> Array:
        """Return a copy of `x` in `dtype`, kept from `low` to `high` before it is converted."""
        return self.astype(self.xp.clip(x, low, high), dtype)

    def dot_over_actions(self, x: Array, y: Array) -> Array:
        """Return Σ_a x[a] · y[a]; the other axes broadcast."""
        return self.sum(x * y, 0)

    def dot_over_players(self, x: Array, y: Array) -> Array:
        """Return Σ_i x[..., i] · y[..., i]; the other axes broadcast."""
        return self.sum_over_players(x * y)

    def accumulate(self, x: Array) -> Array:
        """Return the running sums over actions of reals or of booleans."""
        return self.xp.cumulative_sum(x, axis=0)

    def sums_of_the_rest(self, x: Array) -> Array:
        """Return Σ_{c≠a} x[c] for each a. Taking x[a] off the total would lose the small terms."""
        xp, nothing = self.xp, self.full((1, *x.shape[1:]), 0)
        before = self.accumulate(xp.concat([nothing, x[:-1]], axis=0))
        after = self.accumulate(xp.concat([nothing, xp.flip(x[1:], axis=0)], axis=0))
        return before + xp.flip(after, axis=0)

    def affine(self, terms: Array, weights: tuple[Array, ...]) -> Array:
        """Return terms[0] + Σ_j terms[j + 1] · weights[j], (k, rows, games, 1).

        `terms` is (1 + weights, k, rows, games or 1, 1), and each weight (rows, games).
        """
        total = terms[0]
        for j, weight in enumerate(weights, 1):
            total = total + terms[j] * weight[..., None]
        return total

    def polyval(self, coefficients: Array, x: Array) -> Array:
        """Return a new array of Σ_k coefficients[k] · x^k, for two or more coefficients.

        They are (powers, rows, games or 1, 1), and `x` is (..., rows, games, n).
        """
        total = coefficients[-1] * x
        for power in range(len(coefficients) - 2, 0, -1):
            total += coefficients[power]
            total *= x
        total += coefficients[0]
        return total

    def count_true(self, mask: Array) -> Array:
        """Return how many actions are true, as indexes."""
        return self.xp.sum(mask, axis=0, dtype=self.index)

    def regret(self, strategies: Array, payoffs: Array) -> Array:
        """Return Σ_a strategies[a] · (max(payoffs) - payoffs[a]); may consume `payoffs`.

        Each is (m, games, n or 1).
        """
        return self.dot_over_actions(strategies, self.max(payoffs, 0) - payoffs)

    def take(self, x: Array, indexes: Array, axis: int = 0) -> Array:
        """Return the slices of `x` along `axis`, for `indexes` of any shape, all in range."""
        axis %= x.ndim
        return x[(slice(None),) * axis + (indexes,)]

    def one_hot(self, actions: Array, m: int) -> Array:
        """Return booleans (m, games, n) that mark `actions` (games, n)."""
        return actions == self.arange(m)[:, None, None]

    def chosen(self, values: Array, actions: Array) -> Array:
        """Return values[actions[g, i], g, i], for `values` of shape (m, games, n)."""
        return self.xp.take_along_axis(values, actions[None], axis=0)[0]

    def set_chosen(self, values: Array, actions: Array, new: Array) -> Array:
        """Return a new array (m, games, n): `new` at the chosen actions, else `values`."""
        return self.xp.where(self.one_hot(actions, values.shape[0]), new, values)

    def set_row(self, values: Array, row: Any, new: Array) -> Array:
        """Return `values` with `new` at index `row` of axis 0; may consume `values`."""
        values[row] = new
        return values

    def add_chosen(self, values: Array, actions: Array, amounts: Array) -> Array:
        """Add `amounts` to `values` (m, games, n) at the chosen actions; may consume `values`."""
        chosen = self.one_hot(actions, values.shape[0])
        return values + self.astype(chosen, values.dtype) * self.asarray(amounts, values.dtype)

    def bincount(self, indexes: Array, length: int, weights: Array | None = None) -> Array:
        """Return how often each of 0 to `length` - 1 occurs in `indexes`, as reals.

        With `weights`, which have the shape of `indexes`, each occurrence counts as its weight.
        """
        raise NotImplementedError

    def gather_sums(self, incidence: Incidence, x: Array) -> Array:
        """Return the product of a matrix of zeros and ones with `x` (columns, games)."""
        raise NotImplementedError

    def correlate(self, values: Array, weights: Array) -> Array:
        """Return out[k] = Σ_j values[k + j] · weights[j], for every k that has all its terms."""
        length = values.shape[0] - weights.shape[0] + 1
        total = values[:length] * weights[0]
        for shift in range(1, weights.shape[0]):
            total += values[shift : shift + length] * weights[shift]
        return total
