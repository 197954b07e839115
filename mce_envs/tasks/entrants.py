"""What the comparisons still call in place of `entrant_of`."""

from typing import Any

from mce_envs.agents import Frozen, entrants
from mce_envs.agents.base import Trainer
from mce_envs.agents.frozen import FrozenAuthority
from mce_envs.tasks.feedback import entrant_of as seated


def make_entrant(source: Any, task: Any) -> Any:
    return seated(task, source)


def toll_setters() -> dict[str, Any]:
    return entrants.names(for_authority=True)


def is_trainer(entrant: Any) -> bool:
    return (
        entrant is not None
        and isinstance(
            entrants.resolve(entrant, (), bool(getattr(entrant, "sets_tolls", False))), Trainer
        )
        if hasattr(entrant, "train")
        else False
    )


def is_function(entrant: object) -> bool:
    return isinstance(entrant, Frozen | FrozenAuthority)
