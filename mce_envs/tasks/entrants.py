"""What can enter a task: a learner, a frozen policy as a plain function, or a trainer."""

import inspect
from importlib import import_module
from typing import Any

from gymnasium.spaces import Box

from mce_envs import authorities, specs
from mce_envs.agents import NAMED, Frozen, Learner, from_spec, make_learner
from mce_envs.tasks.feedback import FeedbackError, Restricted, shown
from mce_envs.tasks.steering import TollTask
from mce_envs.tasks.task import Task


def make_entrant(source: Any, task: Task | None = None) -> Any:
    """Return what a spec string names in `task`, or raise `FeedbackError`; an object passes."""
    if hasattr(source, "predict") and isinstance(getattr(source, "action_space", None), Box):
        return authorities.make_authority(source)
    if not isinstance(source, str):
        return _checked_trainer(source)
    # The trainers are built on this package, so it can know them only when it is called.
    players, setters = NAMED | import_module("mce_envs.baselines.trainers").TRAINERS, toll_setters()
    table, others = (setters, players) if isinstance(task, TollTask) else (players, setters)
    name, options = specs.parse(source)
    if task and name in others and name not in table:
        raise wrong_role(task, name)
    found = specs.find("authority" if table is setters else "learner", name, table)
    if not options and _takes_observations(found):
        return found
    if isinstance(found, type) and _is_meant_to_train(found):
        return _checked_trainer(specs.made(name, found, options))
    return specs.made(name, found, options) if table is setters else from_spec(source, table)


def _is_meant_to_train(source: Any) -> bool:
    # A torch module has `train` too.
    return hasattr(source, "train") and not any(hasattr(source, x) for x in ("act", "forward"))


def _checked_trainer(source: Any) -> Any:
    """Return `source`, unless it is nearly a trainer."""
    if not _is_meant_to_train(source):
        return source
    if isinstance(source, type):
        raise TypeError(f"a trainer must be an object, not its class: write {source.__name__}()")
    if not hasattr(source, "observation") and not callable(source):
        raise TypeError(
            f"the trainer {type(source).__name__} needs an attribute `observation`; "
            "`observation = None` takes the task's own"
        )
    return source


def wrong_role(task: Task, name: str) -> FeedbackError:
    """Return the refusal of a rule for players in `tolls`, or of an authority elsewhere."""
    if isinstance(task, TollTask):
        wanted = f"an authority, such as {', '.join(toll_setters())}"
        return FeedbackError(f"the task {task.id} takes {wanted}; {name} is for players")
    return FeedbackError(f"the task {task.id} takes a rule for players, and {name} sets tolls")


def toll_setters() -> dict[str, Any]:
    """Return, by name, the authorities and trainers that can enter `tolls`."""
    trainers = import_module("mce_envs.baselines.trainers.tolls").TOLL_TRAINERS
    return authorities.AUTHORITIES | {"best_constant": authorities.BestConstant} | trainers


def is_trainer(entrant: object) -> bool:
    """Say whether an object follows the protocol of trainers."""
    wanted = all(hasattr(entrant, name) for name in ("observation", "train"))
    return wanted and not hasattr(entrant, "act") and not isinstance(entrant, type)


def is_function(entrant: object) -> bool:
    """Say whether an object is a frozen policy, from observations to actions."""
    is_other = hasattr(entrant, "start") or isinstance(entrant, type) or is_trainer(entrant)
    return callable(entrant) and not is_other


def _takes_observations(found: Any) -> bool:
    """Tell a policy from a function that builds an entrant, and so needs no argument."""
    if not is_function(found):
        return False
    parameters = inspect.signature(found).parameters.values()
    return any(parameter.default is parameter.empty for parameter in parameters)


def seated(task: Task, entrant: Any) -> Learner | authorities.Authority:
    """Return a learner or a function as it plays in `task`, or raise `FeedbackError`."""
    is_authority, takes_one = isinstance(entrant, authorities.Authority), isinstance(task, TollTask)
    if is_authority != takes_one and hasattr(entrant, "act"):
        raise wrong_role(task, type(entrant).__name__)
    if takes_one:
        return authorities.make_authority(entrant)
    if is_function(entrant):
        entrant = Frozen(entrant, task.observation)
    learner = make_learner(entrant)
    # `learned` takes the task's weights, and zeros for the inputs that the task withholds.
    if adapts := hasattr(learner, "in_task"):
        learner = learner.in_task(task.name)  # type: ignore[attr-defined]
    if getattr(learner, "needs_game", False):
        return learner
    return Restricted(learner, shown(task, learner.observation, adapts))  # type: ignore[return-value]
