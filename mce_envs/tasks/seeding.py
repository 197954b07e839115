"""Entrants often draw on global generators. Lend them seeded ones, and give the caller's back."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import numpy as np


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the generators of Python, NumPy and torch on the CPU, even if torch is loaded later."""
    numpy_seed, torch_seed, python_seed = np.random.SeedSequence(seed).generate_state(3).tolist()

    def seed_torch(torch: ModuleType) -> None:
        restore.enter_context(torch.random.fork_rng(devices=[]))
        torch.default_generator.manual_seed(torch_seed)

    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(python_seed)
        np.random.seed(numpy_seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            seed_torch(torch)
        else:  # importing it here would cost seconds for entrants that never use it
            sys.meta_path.insert(0, hook := _AfterImport("torch", seed_torch))
            restore.callback(sys.meta_path.remove, hook)
        yield


class _AfterImport:
    """An import hook that calls `action` with the module `name` as soon as it has loaded."""

    def __init__(self, name: str, action: Callable[[ModuleType], None]) -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != self._name or not (spec := PathFinder.find_spec(name, path)) or not spec.loader:
            return None
        load = spec.loader.exec_module

        def load_and_act(module: ModuleType) -> None:
            load(module)
            self._action(module)

        vars(spec.loader)["exec_module"] = load_and_act
        return spec
