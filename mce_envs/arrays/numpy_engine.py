"""The NumPy engine: the portable operations again, without temporaries or wrappers.

Two speed-ups serve it, and neither changes a result. numba compiles the functions of `loops`, but
takes half a second to load, so a short run goes without it. And glibc is told to keep freed arrays.
"""

import contextlib
import ctypes
import functools
import inspect
import logging
import math
import sys
from collections import Counter
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from mce_envs.arrays import loops
from mce_envs.arrays.engine import Array, Engine, Function, Tables
from mce_envs.arrays.sparse import Incidence

if hasattr(np, "cumulative_sum"):
    namespace: Any = np  # from 2.1 on it meets the standard; the wrappers cost 20 µs a step
else:
    import array_api_compat.numpy as namespace

_einsum = inspect.unwrap(np.einsum)  # without the dispatch to other libraries, a microsecond a call
_ANY_SHAPE: Any = ("multi_index", "zerosize_ok")
_LONG_ROW = 256  # below this many players in all, a call's set-up costs more than its work

_METHODS_AS_LOOPS = ("affine", "polyval", "regret", "sums_of_the_rest", "add_chosen")
_ROUND_OVERHEAD = 10_000  # the calls of a round cost as much as this many more numbers in it
_WORTH_COMPILING = 200_000_000  # numbers; on so many, the loops save the time that loading takes
_SMALL_INPUT, _MOST_INTERPRETED = 1_000, 5_000  # numbers that Python loops over: at once, in all
_LOCK_TIMEOUT = 10  # seconds; after that, compiling is faster than waiting for the cache
_programs: dict[Function, Function | None] = {}  # each loop in machine code; None if that failed
_interpreted = Counter[Function]()
_log_once = functools.cache(logging.getLogger(__name__).warning)

_MB = 1 << 20
_MAPPED, _SELF_TUNED, _MOST_KEPT = _MB // 8, 31 * _MB, 256 * _MB  # sizes of an array, in bytes
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # as in malloc.h


class NumPyEngine(Engine):
    name = "numpy"
    chunk_cells = 1 << 16
    xp = namespace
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

    def prepare(self, cells: int, rounds: int) -> None:
        self._work += (cells + _ROUND_OVERHEAD) * rounds
        if self._work > _WORTH_COMPILING:
            for name in _METHODS_AS_LOOPS:
                vars(self).setdefault(name, functools.partial(self._first_call, name))

    def _first_call(self, name: str, *arguments: Any) -> Array:
        """Put a loop in its method's place, so that a game compiles only what it calls."""
        method = functools.partial(getattr(NumPyEngine, name), self)
        vars(self)[name] = compiled(getattr(loops, name), arguments) or method
        return vars(self)[name](*arguments)

    def by_loop(
        self, loop: Function, portable: Function, x: Array, tables: Tables, *settings: Any
    ) -> Array:
        reals = np.ascontiguousarray(x, np.float64), np.ascontiguousarray(tables[0], np.float64)
        arguments = *reals, *tables[1:], *settings
        if not _programs:  # Python is done with a few small inputs before numba has loaded
            _interpreted[loop] += (size := sum(map(np.size, arguments)))
            if size <= _SMALL_INPUT and _interpreted[loop] <= _MOST_INTERPRETED:
                return self.asarray(loop(*arguments))
        program = compiled(loop, arguments, fixed_types=True)
        return self.asarray(program(*arguments)) if program else portable(x, tables)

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


def compiled(loop: Function, arguments: tuple, fixed_types: bool = False) -> Function | None:
    """Return `loop` in machine code, or None if numba is missing or fails.

    Args:
        loop: The function to compile. It may call the functions of `loops`.
        arguments: Those of a first call, for whose types it is compiled now.
        fixed_types: Whether all calls have these types, and write into no argument. One program
            then serves both read-only and writable arrays.
    """
    if loop in _programs:
        return _programs[loop]
    try:
        numba = _load_numba()
        program, types = numba.njit(loop), [numba.typeof(x) for x in arguments]
        with contextlib.suppress(RuntimeError, OSError):  # no folder can hold a cache
            program.enable_caching()
            program._cache = _SafeCache(program._cache, loop.__name__)
        if fixed_types:
            types = [
                t.copy(readonly=True) if isinstance(t, numba.types.Array) else t for t in types
            ]
        program.compile(tuple(types))
        program.disable_compile(fixed_types)
    except Exception as error:  # a speed-up must never end a run
        _log_once(f"mce_envs runs without compiled loops, which is slower: {error!r:.200}")
        program = None
    return _programs.setdefault(loop, program)


@functools.cache
def _load_numba() -> ModuleType:
    import numba.extending

    for _, helper in inspect.getmembers(loops, inspect.isfunction):
        numba.extending.register_jitable(helper)
    return numba


class _SafeCache:
    """numba's `cache` of one function. What cannot be read is compiled again, and a write may fail.

    numba names a program's file in an index, and then writes the file. Without the lock, two
    processes could give one name to different programs, or read an older program under that name.
    """

    def __init__(self, cache: Any, name: str) -> None:
        self.cache_path, self._index_pattern = Path(cache.cache_path), f"*.{name}-*.nbi"
        self.load_overload = functools.partial(self._locked, cache.load_overload)
        self.save_overload = functools.partial(self._locked, cache.save_overload)

    def _locked(self, access: Function, *arguments: Any) -> Any:
        from filelock import FileLock  # slow to import

        try:
            with FileLock(self.cache_path / "numba.lock", _LOCK_TIMEOUT):
                return access(*arguments)
        except Exception:  # a damaged pickle can raise anything
            # After a failed write, too, the index may name a file that holds something else.
            with contextlib.suppress(OSError):
                for index in self.cache_path.glob(self._index_pattern):
                    index.unlink()
            return None


def keep_freed_memory(array_bytes: int) -> None:
    """Let the process reuse freed arrays of this size.

    Otherwise glibc takes fresh pages from the kernel for each, and a batch mostly waits for them.
    """
    if array_bytes >= _MAPPED:
        _keep_arrays_up_to(_MOST_KEPT if _SELF_TUNED < array_bytes <= _MOST_KEPT else _SELF_TUNED)


@functools.cache
def _keep_arrays_up_to(size: int) -> None:
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    # An older glibc refuses the first setting. The second alone would stop it from tuning itself.
    if size > _SELF_TUNED and mallopt and mallopt(_M_MMAP_THRESHOLD, size):
        mallopt(_M_TRIM_THRESHOLD, 2 * size)
    else:
        np.empty(_SELF_TUNED, np.uint8)  # glibc raises its limits to the largest block it has freed
