"""When numba is loaded.

That takes about half a second, and the first compiling on a machine a few seconds more, so a short
run of a small game goes without it.
"""

import contextlib
import functools
import inspect
import logging
import time
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

Loop = Callable[..., np.ndarray]

_SMALL_INPUT = 1_000  # numbers
_log_once = functools.cache(logging.getLogger(__name__).warning)


def compiled(loop: Loop, arguments: tuple, fixed_types: bool = False) -> Loop | None:
    """Return `loop` in machine code, or None if numba is missing or fails.

    The loop may call the other functions of its module. numba notices edits in that file only.

    Args:
        loop: The function to compile.
        arguments: Those of a first call, for whose types it is compiled now.
        fixed_types: Whether all calls have these types, and write into no argument. One program
            then serves both read-only and writable arrays.
    """
    try:
        import numba

        from mce_envs.arrays.compiled.cache import SafeCache

        _register_helpers(inspect.getmodule(loop))
        Jit.is_loaded, program = True, numba.njit(loop)
        with contextlib.suppress(RuntimeError, OSError):  # no folder can hold a cache
            program._cache = SafeCache(loop)
        program.compile(tuple(map(_read_only_type if fixed_types else numba.typeof, arguments)))
        program.disable_compile(fixed_types)
    except Exception as error:  # a speed-up must never end a run
        _log_once(f"mce_envs runs without compiled loops, which is slower: {error!r:.200}")
        return None
    return program


class Jit:
    """Decorates a loop over C-contiguous arrays, whose types are the same in every call.

    Python itself runs it at first, on small inputs, which gives the very same numbers.
    """

    is_loaded: ClassVar[bool] = False
    seconds_left: ClassVar[float] = 0.2  # that this process may still spend in uncompiled loops

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self._compiled: Loop | None = None
        self._has_tried = False

    def __call__(self, *arguments: Any) -> np.ndarray | None:
        """Return the loop's result, or None if it needs compiling and that has failed."""
        if not self._has_tried:
            can_wait = Jit.seconds_left > 0 and not Jit.is_loaded
            if can_wait and sum(map(np.size, arguments)) <= _SMALL_INPUT:
                start, result = time.perf_counter(), self.loop(*arguments)
                Jit.seconds_left -= time.perf_counter() - start
                return result
            self._compiled = compiled(self.loop, arguments, fixed_types=True)
            self._has_tried = True
        return self._compiled(*arguments) if self._compiled else None


def _read_only_type(x: Any) -> Any:
    from numba import typeof

    return typeof(x).copy(readonly=True) if isinstance(x, np.ndarray) else typeof(x)


@functools.cache
def _register_helpers(module: Any) -> None:
    from numba.extending import register_jitable

    for _, helper in inspect.getmembers(module, inspect.isfunction):
        register_jitable(helper)
