"""numba's cache on disk, made safe. Importing this module loads numba."""

import contextlib
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba.core.caching import FunctionCache

_LOCK_TIMEOUT = 10  # seconds; after that, compiling is faster than waiting


class SafeCache(FunctionCache):
    """One function's cache. What cannot be read is compiled again, and a write may fail.

    numba names a program's file in an index, and then writes the file. Without the lock, two
    processes could give one name to different programs, or read an older program under that name.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._lock = FileLock(Path(self.cache_path, "numba.lock"), _LOCK_TIMEOUT)
        self._index_pattern = f"*.{function.__name__}-*.nbi"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            with self._lock:
                return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            self._discard_index()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            with self._lock:
                super().save_overload(sig, data)
        except Exception:  # such as a full disk, after which the index may name an older program
            self._discard_index()

    def _discard_index(self) -> None:
        with contextlib.suppress(OSError):
            for index in Path(self.cache_path).glob(self._index_pattern):
                index.unlink()
