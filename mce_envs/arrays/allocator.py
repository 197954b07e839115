"""glibc's allocator, which takes fresh pages from the kernel for each large array."""

import ctypes
import functools
import sys

import numpy as np

_MB = 1 << 20
_MAPPED, _SELF_TUNED, _MOST_KEPT = _MB // 8, 31 * _MB, 256 * _MB  # sizes of an array, in bytes
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # as in malloc.h


def keep_freed_memory(array_bytes: int) -> None:
    """Let the process reuse freed arrays of this size, or a batch mostly waits for pages."""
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
