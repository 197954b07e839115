"""Each task's id in PettingZoo, such as "mce_envs/Bandit-v1", and its module, `bandit_v1`.

The one agent of `tolls` has its id in Gymnasium.
"""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, TypeVar

from mce_envs.adapters.aec import AECGameEnv
from mce_envs.adapters.ids import register_in_gymnasium, register_module
from mce_envs.adapters.parallel import ParallelGameEnv
from mce_envs.adapters.tolls import TollEnv, TollVectorEnv
from mce_envs.tasks.table import TASKS, get

T = TypeVar("T")


def register_tasks() -> dict[str, ModuleType]:
    """Register every task; return the modules by name."""
    modules = {}
    for task in TASKS:
        name, full_id = f"{task.name}_v{task.version}", f"mce_envs/{task.id.capitalize()}"
        if task.sets_tolls:
            entry_points = f"{__name__}:toll_env", f"{__name__}:toll_vector_env"
            register_in_gymnasium(full_id, *entry_points, task=task.id)
            continue
        forms = (partial(_make_env, form, task.id) for form in (AECGameEnv, ParallelGameEnv))
        modules[name] = register_module(name, full_id, task.summary, *forms)
    return modules


def _make_env(form: Callable[..., T], /, task: str, split: str = "train", **options: Any) -> T:
    return form(**get(task).options(split) | options)


toll_env, toll_vector_env = partial(_make_env, TollEnv), partial(_make_env, TollVectorEnv)
