"""RL baselines from Stable-Baselines3 (SB3), and the loader of all trained policies.

Each row of `table.py` becomes a subclass of `SB3Trainer`, such as `PPO`, which takes that row's
`SB3Settings` as keywords. Importing this package loads no torch. Training needs the extra `rl`.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

from gymnasium.spaces import Box

from mce_envs import checks
from mce_envs.agents import policy_file
from mce_envs.agents.base import Entrant
from mce_envs.agents.base import Trainer as Trainer
from mce_envs.baselines.trainers.table import ALGORITHMS, Algorithm, SB3Settings
from mce_envs.games import CongestionGame
from mce_envs.observations import PARTS, Observation, parts_of
from mce_envs.tasks import Task
from mce_envs.tasks.feedback import FeedbackError, shown


class SB3Trainer(SB3Settings, Trainer):
    """The trainer of the table's row `algorithm`. Its attributes are `SB3Settings`."""

    algorithm: ClassVar[Algorithm]
    _given: Mapping[str, Any] = {}  # the user's keywords, which win over a task's defaults

    def __post_init__(self) -> None:
        if self.tensorboard is not None:
            checks.check_path("tensorboard", self.tensorboard)
        if self.sets_tolls:
            return
        given = self.observation
        parts = tuple(given) if isinstance(given, list | tuple) else (given,)
        if PARTS["id"] not in parts_of(parts) and self.with_id:
            parts += ("id",)
        if self.algorithm.per_player and PARTS["id"] not in parts_of(parts):
            name = self.algorithm.name
            raise ValueError(f"{name} needs with_id: the id selects the player's own network")
        vars(self)["observation"] = parts

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that its algorithm takes."""
        return {name: getattr(self, name) for name in self.algorithm.setting_names}

    @property
    def task_settings(self) -> dict[str, Any]:
        """The same in tasks, each of which still chooses `observation` and `centred`."""
        return {**self.settings, **self.algorithm.task_defaults, **self._given}

    def in_task(self, task: Task, budget: int | None = None) -> Self:
        """Return this trainer with the defaults of a task, and with its noise and delay."""
        if self.sets_tolls:
            return replace(self, **self.task_settings)  # type: ignore[type-var]
        if self.algorithm.recurrent and task.score == "gap":
            name = self.algorithm.name
            raise FeedbackError(
                f"the task {task.id} scores a policy without memory; {name} has one"
            )
        on_roads = isinstance(task.scenario("train").stacked, CongestionGame)
        own = {"centred": on_roads and task.score == "regret", "observation": task.observation}
        settings: dict[str, Any] = {**self.task_settings, **own, **self._given}
        settings["observation"] = shown(task, settings["observation"])
        return replace(self, **settings)  # type: ignore[type-var]

    def train(self, env: Any, seed: int, rounds: int) -> Any:
        """Learn from exactly `rounds` rounds of a `parallel_env` or `batch_env`; return the policy.

        An authority's trainer plays as many steps, in whole episodes, of any form of `toll_env`.
        The result depends on `seed` alone, and the caller's random generators are left as they are.
        """
        import_sb3()
        from mce_envs.baselines.trainers.training import train

        return train(self.algorithm, self, env, seed, rounds)


def trainer_class(row: Algorithm) -> type[SB3Trainer]:
    """Return a row's trainer: a frozen dataclass whose fields are the settings that it takes."""
    body = {
        "__doc__": row.keywords.__doc__,
        "__module__": __name__,
        "__annotations__": {name: SB3Settings.__annotations__[name] for name in row.setting_names},
        "algorithm": row,
        "sets_tolls": row.sets_tolls,
    }
    return checks.validated(type(row.class_name, (SB3Trainer,), {**body, **row.defaults}))


_CLASSES = [trainer_class(row) for row in ALGORITHMS]
globals().update({kind.__name__: kind for kind in _CLASSES})  # where pickle looks for them

TRAINERS: dict[str, Callable[..., Any]] = {
    x.algorithm.name: x for x in _CLASSES if not x.sets_tolls
}
TOLL_TRAINERS = {x.algorithm.name: x for x in _CLASSES if x.sets_tolls}

PPO, RecurrentPPO, IPPO = TRAINERS["ppo"], TRAINERS["recurrent_ppo"], TRAINERS["ippo"]
A2C, DQN = TRAINERS["a2c"], TRAINERS["dqn"]


def _compiled_classes() -> dict[str, type]:
    """Return the compiled trainers by name. That loads JAX, so only their use may call it."""
    checks.require("flax", "train")
    from mce_envs.baselines.trainers import jax_ippo, jax_mappo, jax_pqn, learned

    kinds = jax_ippo.JaxIPPO, jax_mappo.JaxMAPPO, jax_pqn.JaxPQN, learned.LearnedRule
    return dict(zip(COMPILED_TRAINERS, kinds, strict=True))


COMPILED_TRAINERS: dict[str, Callable[..., Any]] = {
    name: functools.partial(lambda name, /, **given: _compiled_classes()[name](**given), name)
    for name in ("jax_ippo", "jax_mappo", "jax_pqn", "learned_rule")
}


def import_sb3() -> None:
    """Load SB3, sb3-contrib and torch, which takes seconds, or say which extra brings them."""
    checks.require("sb3_contrib", "rl")


def model_entrant(model: Any, observation: Observation, for_authority: bool) -> Entrant:
    """Return a user's SB3 model as a learner; with continuous actions, as an authority."""
    from mce_envs.baselines.trainers.trained import Trained, TrainedAuthority

    if not isinstance(model.action_space, Box):
        return Trained(model, observation).as_learner()
    if for_authority:
        return TrainedAuthority(model)
    raise FeedbackError(
        "an SB3 model plays for players only with discrete actions, and this one's are continuous. "
        "One that sets tolls belongs in toll_env or the task tolls; one that was trained with "
        "action_mode='mixed' can step such an environment through its own `predict`"
    )


def load(path: policy_file.FilePath, trainer: Any = None) -> Any:
    """Return the trained policy that its `save` wrote. No code runs from such a file.

    So the policy of a compiled trainer of your own needs that `trainer` again, for its code.

    The zip files of releases 0.1.0 and 0.2.0 open too. They hold pickles, so load only those that
    you trust. A file named `*.safetensors` is never taken for one.
    """
    path = checks.check_path("path", path)
    with path.open("rb") as file:
        is_zip = file.read(4) == b"PK\x03\x04" and path.suffix != ".safetensors"
    kind = "sb3" if is_zip else policy_file.kind_of(path)
    if kind == "compiled":
        shipped = {x.__name__: x for x in _compiled_classes().values()}
        from mce_envs.baselines.trainers.learned import Settings
        from mce_envs.tasks import compiled

        return compiled.load(path, trainer, shipped | {"Settings": Settings})
    if kind != "sb3":
        raise ValueError(f"{path} holds a policy of the unknown kind {kind!r:.40}")
    import_sb3()
    from mce_envs.baselines.trainers import trained

    return trained.from_zip(path) if is_zip else trained.from_file(path)
