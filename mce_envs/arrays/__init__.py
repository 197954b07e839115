"""Engines: an array namespace, and the few operations that the array API standard lacks."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from mce_envs.arrays.engine import Array, Engine
from mce_envs.arrays.numpy_engine import NumPyEngine
from mce_envs.arrays.sparse import Incidence
from mce_envs.checks import lookup, require

__all__ = ["NUMPY", "Array", "Engine", "Incidence", "engine_of", "get_engine"]


def get_engine(name: str = "numpy", device: Any = None, precision: str = "float64") -> Engine:
    """Return the engine `name` on `device`, computing in `precision`.

    A NumPy engine is a new one each time, since it decides for its own run whether to compile.
    """
    makers: dict[str, Callable[[Any, str], Engine]]
    makers = {"numpy": NumPyEngine, "jax": _jax_engine, "torch": _torch_engine}
    make = lookup("engine", name, makers)
    lookup("precision", precision, dict.fromkeys(("float64", "float32")))
    return make(device, precision)


@functools.cache
def _jax_engine(device: Any, precision: str) -> Engine:
    require("jax", extra="jax")
    from mce_envs.arrays.jax_engine import JaxEngine

    return JaxEngine(device, precision)


@functools.cache
def _torch_engine(device: Any, precision: str) -> Engine:
    require("torch", extra="torch")
    from mce_envs.arrays.torch_engine import TorchEngine

    return TorchEngine(device, precision)


NUMPY = get_engine()  # for single calls; an environment or a run gets its own


def engine_of(array: Any) -> Engine:
    """Return the engine that `array` belongs to. Lists belong to NumPy."""
    if "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor):
        return get_engine("torch", array.device)
    if "jax" in sys.modules and isinstance(array, sys.modules["jax"].Array):
        return get_engine("jax")
    return NUMPY
