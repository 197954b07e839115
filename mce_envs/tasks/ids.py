"""Each task's id in PettingZoo, such as "mce_envs/Bandit-v1", and its module, `bandit_v1`.

The one agent of `tolls` has its id in Gymnasium.
"""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, TypeVar

import gymnasium

from mce_envs.adapters.aec import AECGameEnv
from mce_envs.adapters.ids import register_module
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
            if full_id not in gymnasium.registry:  # else the package is being reloaded
                gymnasium.register(
                    full_id,
                    entry_point=f"{__name__}:toll_env",
                    vector_entry_point=f"{__name__}:toll_vector_env",
                    kwargs={"task": task.id},
                )
            continue
        forms = (partial(_made, form, task.id) for form in (AECGameEnv, ParallelGameEnv))
        modules[name] = register_module(name, full_id, task.summary, *forms)
    return modules


def _made(form: Callable[..., T], /, task: str, split: str = "train", **options: Any) -> T:
    return form(**get(task).options(split) | options)


toll_env, toll_vector_env = partial(_made, TollEnv), partial(_made, TollVectorEnv)
