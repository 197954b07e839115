"""The JAX engine. It computes in float64 without touching the user's global settings."""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from mce_envs.arrays.engine import Array, Engine, Function, State, Tables
from mce_envs.arrays.numpy_engine import compiled
from mce_envs.arrays.sparse import Incidence
from mce_envs.checks import check_size

_IN_RANGE: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
_MOST_UNROLLED = 32  # XLA fuses an unrolled reduction with its neighbours, but compiles each term
_LARGE = 1 << 21  # an array of so many numbers is worth computing twice, rather than storing
_SLICES = 8
_PROGRAMS_KEPT = 8
_recent_programs: dict[Any, Function] = {}  # the most recently used one last


class JaxEngine(Engine):
    name = "jax"
    xp = jnp

    def __init__(self, device: Any, precision: str) -> None:
        super().__init__(device, precision)
        self.index = self.counter = jnp.int32
        self.target = _find_device(device)
        self.device = None  # `scope` places the arrays, which also works while tracing

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        x64 = jax.enable_x64(self.precision == "float64")
        return x64 if self.target is None else _both(x64, jax.default_device(self.target))

    def compile(
        self, function: Function, n_static: int = 0, consumes: tuple[int, ...] = ()
    ) -> Function:
        return _Program(self, function, n_static, consumes)

    def compile_briefly(self, function: Function, n_static: int = 0) -> Function:
        return _ReusedProgram(self, function, n_static)

    def loop(
        self, step: Callable[[State, Any], State], state: State, begin: int, end: int
    ) -> State:
        return jax.lax.fori_loop(begin, end, lambda i, state: step(state, i), state)

    def by_loop(
        self, loop: Function, portable: Function, x: Array, tables: Tables, *settings: Any
    ) -> Array:
        # On a CPU, XLA takes up to 14 times as long over these convolutions as numba does.
        examples = (
            np.zeros((1,) * np.ndim(a), jnp.result_type(a)) for a in (x, *tables, *settings)
        )
        program = compiled(loop, tuple(map(_widened, examples)), fixed_types=True)
        if program is None:
            return portable(x, tables)
        portable = jax.jit(portable)  # so that it is traced only once
        result = portable.eval_shape(x, tables)

        def fill(context: Any, out: Any, *buffers: Any) -> None:
            out, arrays = np.asarray(out), [_widened(buffer) for buffer in buffers]
            for place in np.ndindex(out.shape[: -result.ndim]):  # the axes that `jax.vmap` adds
                out[place] = program(*(array[place] for array in arrays))

        def on_cpu(x: Array, tables: Tables) -> Array:
            # Unlike `pure_callback`, this calls no JAX from within JAX, which can deadlock.
            return buffer_callback(fill, result, vmap_method="broadcast_all")(x, *tables, *settings)

        @jax.custom_jvp
        def expectation(x: Array, tables: Tables) -> Array:
            return jax.lax.platform_dependent(x, tables, cpu=on_cpu, default=portable)

        expectation.defjvp(functools.partial(jax.jvp, portable))
        return expectation(x, tables)

    def as_indexes(self, values: Any) -> Array:
        if isinstance(values, np.ndarray):  # a compiled function moves it faster than `asarray`
            return values.astype(np.int32, order="C")
        return values if values.dtype == self.index else values.astype(self.index)

    def are_indexes(self, x: Array, length: int) -> bool:
        return jnp.issubdtype(x.dtype, jnp.integer) and bool(_all_below(x, length))

    def is_concrete(self, x: Array) -> bool:
        return not isinstance(x, jax.core.Tracer)

    def hand_back(self, x: Array) -> Array:
        # Unless the caller has switched float64 on, JAX warns at each use of it, and argmax fails.
        if x.dtype != np.float64 or jax.enable_x64.value:
            return x
        with self.scope():
            return x.astype(jnp.float32)

    def for_pickle(self, attributes: dict[str, Any]) -> dict[str, Any]:
        def wrapped(x: Any) -> Any:
            if isinstance(x, dict):  # JAX would sort its keys
                return self.for_pickle(x)
            return _Pickled(self, x) if isinstance(x, jax.Array) else x

        return {
            name: jax.tree.map(wrapped, value, is_leaf=lambda x: isinstance(x, dict))
            for name, value in attributes.items()
        }

    def constant(self, values: np.ndarray) -> Array:
        with self.scope(), jax.ensure_compile_time_eval():
            return super().constant(values)

    def on_host(self, function: Callable[[np.ndarray], Any], x: Array, shape: tuple) -> Array:
        # A callback runs outside `scope`, where JAX would round float64: send the bits instead.
        def on_bits(bits: Array) -> np.ndarray:
            result = function(np.array(bits).view(self.precision)[..., 0])
            return np.array(result, self.precision, order="C")[..., None].view(np.uint16)

        bits = jax.lax.bitcast_convert_type(x.astype(self.real), jnp.uint16)
        result = jax.ShapeDtypeStruct((*shape, bits.shape[-1]), jnp.uint16)
        bits = jax.pure_callback(on_bits, result, bits, vmap_method="sequential")
        return jax.lax.bitcast_convert_type(bits, self.real)

    def broadcast(self, x: Array, shape: tuple[int, ...]) -> Array:
        check_size(
            f"an array of shape {shape}, such as every agent's copy of a shared observation,",
            math.prod(shape),
            "JAX has no views: observe 'centroid' or 'regrets', or use another engine",
        )
        return super().broadcast(x, shape)

    def max(self, x: Array, axis: int) -> Array:
        if axis == -1 and x.shape[-1] <= _SLICES:
            x, axis = jnp.moveaxis(x, -1, 0), 0
        if not _unrolls(x, axis) or x.dtype != self.real:
            return super().max(x, axis)
        # Unrolled, it would be worked out again for each action that is compared with it.
        return jax.lax.reduce(x, np.array(-np.inf, x.dtype), _larger, (0,))

    def sum(self, x: Array, axis: int) -> Array:
        return _summed(x) if _unrolls(x, axis) else super().sum(x, axis)

    def sum_over_players(self, x: Array) -> Array:
        if 1 < x.shape[-1] <= _SLICES:  # XLA's library is slow on many short rows
            return _summed(jnp.moveaxis(x, -1, 0))
        if x.size < _LARGE or x.shape[-1] < 4 * _SLICES:
            return super().sum_over_players(x)
        # XLA stores all that it hands to its library's sum. It adds slices as it computes them.
        length = x.shape[-1] // _SLICES
        slices = [x[..., k * length : (k + 1) * length] for k in range(_SLICES)]
        return _summed(slices).sum(-1) + x[..., _SLICES * length :].sum(-1)

    def accumulate(self, x: Array) -> Array:
        if not _unrolls(x, 0):
            return super().accumulate(x)
        return jnp.stack([*itertools.accumulate(x.astype(self.index) if x.dtype == bool else x)])

    def polyval(self, coefficients: Array, x: Array) -> Array:
        if x.size < _LARGE or x.ndim > 3 or not _unrolls(x, 0):
            return super().polyval(coefficients, x)
        # Row by row, as `regret` reads it, so that XLA need not store `x` either.
        return jnp.stack([Engine.polyval(self, coefficients[:, r], row) for r, row in enumerate(x)])

    def regret(self, strategies: Array, payoffs: Array) -> Array:
        if not _unrolls(payoffs, 0):
            return super().regret(strategies, payoffs)
        # Row by row, XLA makes this one loop; from whole arrays it finds the best m times over.
        rows = list(payoffs)
        best = functools.reduce(_larger, rows)
        return _summed([p * (best - row) for p, row in zip(strategies, rows, strict=True)])

    def take(self, x: Array, indexes: Array, axis: int = 0) -> Array:
        return x.at[(slice(None),) * (axis % x.ndim) + (indexes,)].get(**_IN_RANGE)

    def set_row(self, values: Array, row: Any, new: Array) -> Array:
        return values.at[row].set(new)

    def bincount(self, indexes: Array, length: int, weights: Array | None = None) -> Array:
        dtype, amounts = (self.counter, 1) if weights is None else (self.real, weights)
        return jnp.zeros(length, dtype).at[indexes].add(amounts, **_IN_RANGE).astype(self.real)

    def gather_sums(self, incidence: Incidence, x: Array) -> Array:
        terms = x[self.constant(incidence.columns)]
        return jax.ops.segment_sum(terms, self.constant(incidence.rows), incidence.shape[0])

    def correlate(self, values: Array, weights: Array) -> Array:
        length = values.shape[0] - weights.shape[0] + 1

        def add_term(shift: Array, total: Array) -> Array:
            return total + jax.lax.dynamic_slice_in_dim(values, shift, length) * weights[shift]

        return jax.lax.fori_loop(1, weights.shape[0], add_term, values[:length] * weights[0])


@dataclasses.dataclass(eq=False)
class _Program:
    """A jitted function that runs in its engine's scope, and pickles as the plain function."""

    engine: JaxEngine
    function: Function
    n_static: int
    consumes: tuple[int, ...] = ()

    @functools.cached_property
    def _jitted(self) -> Any:
        # Results that are not committed to their device move to the default one when next used.
        target = self.engine.target
        return jax.jit(
            self.function,
            static_argnums=range(self.n_static),
            donate_argnums=self.consumes,
            out_shardings=target and jax.sharding.SingleDeviceSharding(target),
        )

    def __call__(self, *arguments: Any) -> Any:
        with self.engine.scope():
            return self._jitted(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.engine, self.function, self.n_static, self.consumes)


class _ReusedProgram(_Program):
    """It is traced afresh, but takes the program of a recent function with the very same code.

    `jax.jit` knows a function by its identity, and compiling takes ten times as long as tracing.
    """

    @functools.cached_property
    def _programs(self) -> dict[Any, Function]:
        return {}

    def __call__(self, *arguments: Any) -> Any:
        static, traced = arguments[: self.n_static], arguments[self.n_static :]
        with self.engine.scope():
            leaves, tree = jax.tree.flatten(traced)
            signature = static, tree, *map(jax.typeof, leaves)
            if (program := self._programs.get(signature)) is None:
                program = self._programs[signature] = self._program(self._jitted.lower(*arguments))
            return program(*traced)

    def _program(self, lowered: Any) -> Function:
        code = lowered.as_text()
        # The code does not show a user's function, nor numbers that are kept elsewhere. It does
        # show the loops of `by_loop`: all that they read is an operand, and no two have the same.
        if "callback" in code.replace("buffer_python_cpu_callback", "") or "jax.const" in code:
            return lowered.compile()
        digest, device = hashlib.sha256(code.encode()).digest(), jax.default_device.value
        key = digest, lowered.in_tree, lowered.out_tree, self.engine, device
        program = _recent_programs.pop(key) if key in _recent_programs else lowered.compile()
        _recent_programs[key] = program
        if len(_recent_programs) > _PROGRAMS_KEPT:
            del _recent_programs[next(iter(_recent_programs))]
        return program


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Words:
    """A 64-bit array as an exact pair of 32-bit arrays."""

    high: Array
    low: Array
    dtype: str = dataclasses.field(metadata={"static": True})


def to_words(tree: Any) -> Any:
    """Return `tree` with its 64-bit leaves split. Call it in the engine's scope.

    A JAX program that has not enabled float64 would round a state at its first `jnp.where`.
    """

    def split(leaf: Any) -> Any:
        x = jnp.asarray(leaf)
        if x.dtype.itemsize < 8:
            return x.astype(x.dtype)  # no longer weakly typed, so that `step` compiles once
        bits = jax.lax.bitcast_convert_type(x, jnp.uint64)
        return _Words((bits >> 32).astype(jnp.uint32), bits.astype(jnp.uint32), x.dtype.name)

    return jax.tree.map(split, tree)


def from_words(tree: Any) -> Any:
    """Undo `to_words`."""

    def join(leaf: Any) -> Array:
        if not isinstance(leaf, _Words):
            return leaf
        bits = leaf.high.astype(jnp.uint64) << 32 | leaf.low.astype(jnp.uint64)
        return jax.lax.bitcast_convert_type(bits, leaf.dtype)

    return jax.tree.map(join, tree, is_leaf=lambda leaf: isinstance(leaf, _Words))


class _Pickled:
    """Loads as its array, in the engine's scope: outside it, JAX would round float64."""

    def __init__(self, engine: JaxEngine, array: Array) -> None:
        self.engine, self.array = engine, array

    def __reduce__(self) -> tuple[Any, ...]:
        return _loaded, (self.engine, np.asarray(self.array))


def _loaded(engine: JaxEngine, values: np.ndarray) -> Array:
    with engine.scope():
        return jax.device_put(values, engine.target)


@contextlib.contextmanager
def _both(first: Any, second: Any) -> Iterator[None]:
    with first, second:
        yield


@jax.jit
def _all_below(x: Array, length: int) -> Array:
    return ((x >= 0) & (x < length)).all()


def _widened(values: Any) -> Any:
    """Return `values` as the 64-bit NumPy array, or the number, that a compiled loop takes."""
    values = np.asarray(values)
    return np.asarray(values, np.float64 if values.dtype.kind == "f" else np.int64)[()]


def _unrolls(x: Array, axis: int) -> bool:
    return axis == 0 and 0 < x.shape[0] <= _MOST_UNROLLED


def _larger(x: Array, y: Array) -> Array:
    return jnp.where(x > y, x, y)  # `maximum` spends as long again on NaNs and signed zeros


def _summed(rows: Any) -> Array:
    result = functools.reduce(jnp.add, rows)
    if not jnp.issubdtype(result.dtype, jnp.floating):
        return result
    # This changes no value. It ends the loop here: a later reduction over players would take the
    # last operations into its own library call, and XLA would then store every row for it.
    info = jnp.finfo(result.dtype)
    return jax.lax.reduce_precision(result, info.nexp, info.nmant)


def _find_device(device: Any) -> Any:
    if not isinstance(device, str):
        return device
    platform, _, number = device.partition(":")
    try:
        return jax.devices(platform)[int(number or 0)]
    except (RuntimeError, IndexError, ValueError):
        raise ValueError(f"JAX has no device {device!r}; it has {jax.devices()}") from None
