"""Engines: an array namespace, and the few operations that the array API standard lacks."""

import functools
import sys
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
    lookup("engine", name, dict.fromkeys(("numpy", "jax", "torch")))
    lookup("precision", precision, dict.fromkeys(("float64", "float32")))
    if name == "numpy":
        return NumPyEngine(device, precision)
    return _engine_of_an_extra(name, device, precision)


@functools.cache
def _engine_of_an_extra(name: str, device: Any, precision: str) -> Engine:
    require(name, extra=name)
    if name == "jax":
        from mce_envs.arrays.jax_engine import JaxEngine

        return JaxEngine(device, precision)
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
