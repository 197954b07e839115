"""RL baselines from Stable-Baselines3 (SB3), and the loader of all trained policies.

`PPO`, `RecurrentPPO`, `A2C`, `DQN` and `IPPO` take `Settings` as keywords, and return an
`SB3Trainer`. Importing this package loads no torch. Training needs the extra `rl`.
"""

import inspect
from collections.abc import Callable
from dataclasses import field, replace
from typing import Any, Self

from gymnasium.spaces import Box
from pydantic import SkipValidation

from mce_envs import checks
from mce_envs.agents import policy_file
from mce_envs.agents.base import Entrant
from mce_envs.agents.base import Trainer as Trainer
from mce_envs.baselines.trainers.table import ALGORITHMS, Algorithm, Settings
from mce_envs.baselines.validation import validated
from mce_envs.games import CongestionGame
from mce_envs.observations import PARTS, Observation, parts_of
from mce_envs.tasks import Task
from mce_envs.tasks.feedback import FeedbackError, shown


@validated
class SB3Trainer(Settings, Trainer):
    """A row of the table, with its settings.

    Attributes:
        algorithm: The row.
        given: The settings that the user chose. A task replaces the defaults of the others.
    """

    algorithm: SkipValidation[Algorithm] = field(repr=False, hash=False)
    given: SkipValidation[dict[str, Any]] = field(repr=False, compare=False)

    def __post_init__(self) -> None:
        vars(self)["sets_tolls"] = self.algorithm.sets_tolls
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
        return {name: getattr(self, name) for name in self.algorithm.default_settings()}

    @property
    def task_settings(self) -> dict[str, Any]:
        """The same in tasks, each of which still chooses `observation` and `centred`."""
        return self.algorithm.default_settings(in_task=True) | self.given

    def in_task(self, task: Task, budget: int | None = None) -> Self:
        """Return this trainer with the defaults of a task, and with its noise and delay."""
        if self.sets_tolls:
            return self
        if self.algorithm.recurrent and task.score == "gap":
            name = self.algorithm.name
            raise FeedbackError(
                f"the task {task.id} scores a policy without memory; {name} has one"
            )
        on_roads = isinstance(task.scenario("train").stacked, CongestionGame)
        own = {"centred": on_roads and task.score == "regret", "observation": task.observation}
        settings: dict[str, Any] = self.task_settings | own | self.given
        return replace(self, **settings | {"observation": shown(task, settings["observation"])})

    def train(self, env: Any, seed: int, rounds: int) -> Any:
        """Learn from exactly `rounds` rounds of a `parallel_env` or `batch_env`; return the policy.

        An authority's trainer plays as many steps, in whole episodes, of any form of `toll_env`.
        The result depends on `seed` alone, and the caller's random generators are left as they are.
        """
        import_sb3()
        from mce_envs.baselines.trainers.training import train

        return train(self.algorithm, self, env, seed, rounds)


def factory_of(algorithm: Algorithm) -> Callable[..., SB3Trainer]:
    """Return the function that makes a row's trainer from its settings."""
    defaults = algorithm.default_settings()

    def make(**given: Any) -> SB3Trainer:
        for name in given:
            checks.lookup("setting", name, defaults)
        return SB3Trainer(algorithm=algorithm, given=given, **{**algorithm.defaults, **given})

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter(name, keyword, default=x) for name, x in defaults.items()]
    vars(make)["__signature__"] = inspect.Signature(parameters)
    make.__doc__ = algorithm.keywords.__doc__
    return make


TRAINERS = {row.name: factory_of(row) for row in ALGORITHMS if not row.sets_tolls}
TOLL_TRAINERS = {row.name: factory_of(row) for row in ALGORITHMS if row.sets_tolls}

PPO, RecurrentPPO, IPPO = TRAINERS["ppo"], TRAINERS["recurrent_ppo"], TRAINERS["ippo"]
A2C, DQN = TRAINERS["a2c"], TRAINERS["dqn"]


def import_sb3() -> None:
    """Load SB3, sb3-contrib and torch, which takes seconds, or say which extra brings them."""
    checks.require("sb3_contrib", "rl")


def model_entrant(model: Any, observation: Observation) -> Entrant:
    """Return a user's SB3 model as a learner; with continuous actions, as an authority."""
    from mce_envs.baselines.trainers.trained import Trained, TrainedAuthority

    if isinstance(model.action_space, Box):
        return TrainedAuthority(model)
    return Trained(model, observation).as_learner()


def load(path: policy_file.FilePath) -> Any:
    """Return the trained policy that its `save` wrote. No code runs from such a file.

    The zip files of releases 0.1.0 and 0.2.0 open too. They hold pickles, so load only those that
    you trust. A file named `*.safetensors` is never taken for one.
    """
    path = checks.check_path("path", path)
    with path.open("rb") as file:
        is_zip = file.read(4) == b"PK\x03\x04" and path.suffix != ".safetensors"
    kind = "sb3" if is_zip else policy_file.kind_of(path)
    if kind != "sb3":
        raise ValueError(f"{path} holds a policy of the unknown kind {kind!r:.40}")
    import_sb3()
    from mce_envs.baselines.trainers import trained

    return trained.from_zip(path) if is_zip else trained.from_file(path)
