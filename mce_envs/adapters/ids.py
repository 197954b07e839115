"""Each named game's ids in Gymnasium and PettingZoo, and its module in PettingZoo's usual form."""

import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType

import gymnasium
import pettingzoo

from mce_envs.adapters.aec import AECGameEnv
from mce_envs.adapters.parallel import ParallelGameEnv
from mce_envs.registry import GAMES

_SEAT_FORMS = "mce_envs.adapters.gym:SeatEnv", "mce_envs.adapters.gym:SeatVectorEnv"
_TOLL_FORMS = "mce_envs.adapters.tolls:TollEnv", "mce_envs.adapters.tolls:TollVectorEnv"


def register_games() -> dict[str, ModuleType]:
    """Register every named game; return the modules, such as `parallel_roads_v0`, by name."""
    modules = {}
    register_in_gymnasium("mce_envs/TollAuthority-v0", *_TOLL_FORMS)
    for entry in GAMES.values():
        name, full_id = f"{entry.name}_v{entry.version}", f"mce_envs/{entry.id}"
        forms = (partial(form, entry.name) for form in (AECGameEnv, ParallelGameEnv))
        modules[name] = register_module(name, full_id, entry.make.__doc__, *forms)
        register_in_gymnasium(full_id, *_SEAT_FORMS, game=entry.name)
    return modules


def register_in_gymnasium(full_id: str, single: str, vector: str, **kwargs: str) -> None:
    """Give an id to the entry points of an environment and of its vector form."""
    if full_id not in gymnasium.registry:  # else the package is being reloaded
        gymnasium.register(full_id, single, vector_entry_point=vector, kwargs=kwargs)


def register_module(
    name: str, full_id: str, doc: str | None, aec: Callable, parallel: Callable
) -> ModuleType:
    """Make the module `mce_envs.name` of two constructors, and give them an id in PettingZoo."""
    name = f"mce_envs.{name}"
    # PettingZoo 1.26 has no registry, and a reload of the package must not register twice.
    if hasattr(pettingzoo, "register") and name not in sys.modules:
        for form, creator in (("aec", "env"), ("parallel", "parallel_env")):
            pettingzoo.register(form, full_id, f"{name}:{creator}")  # type: ignore[call-overload]
    module = sys.modules[name] = module_from_spec(ModuleSpec(name, None))
    vars(module).update(__doc__=doc, env=aec, raw_env=aec, parallel_env=parallel)
    return module
