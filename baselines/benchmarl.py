"""The named games as BenchMARL tasks. Importing this module needs BenchMARL."""

import itertools
import multiprocessing
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from benchmarl.environments.common import Task
from benchmarl.environments.pettingzoo.common import PettingZooClass
from benchmarl.experiment import ExperimentConfig
from tensordict import TensorDictBase
from torchrl.envs import EnvBase, PettingZooWrapper

from mce_envs import parallel_env
from mce_envs.checks import lookup
from mce_envs.registry import GAMES


class MceEnvsClass(PettingZooClass):
    """A task whose `config` holds the options of `parallel_env` and the named game's parameters.

    With `config["game"]`, a game, scenario or spec string, `name` is only a label for the logs.
    """

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of `parallel_env`."""
        return {"game": self.name.lower()} | self.config

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any
    ) -> Callable[[], EnvBase]:
        options, copies = self.options, itertools.count()

        def make() -> EnvBase:
            # BenchMARL calls this for each copy with one seed, here or in a process of its own.
            copy = next(copies), *multiprocessing.current_process().name.encode()
            own = int(np.random.SeedSequence(seed, spawn_key=copy).generate_state(1)[0])
            env = parallel_env(**options)
            return PettingZooWrapper(env, return_state=True, seed=own, device=device)

        return make

    def supports_continuous_actions(self) -> bool:
        return False

    def supports_discrete_actions(self) -> bool:
        return True

    def has_state(self) -> bool:
        return True

    def has_render(self, env: EnvBase) -> bool:
        return False

    def max_steps(self, env: EnvBase) -> int:
        return env.max_cycles

    @staticmethod
    def env_name() -> str:
        return "mce_envs"

    @staticmethod
    def log_info(batch: TensorDictBase) -> dict[str, float]:
        """Return the mean final metrics of the episodes that ended in `batch`.

        BenchMARL's own `info` columns average over all rounds, the first of an episode too.
        """
        ended = batch["next", "done"].squeeze(-1)
        info = batch.get(("next", "player", "info"), None)
        if info is None or not ended.any():
            return {}
        return {f"collection/final/{name}": x[ended].mean().item() for name, x in info.items()}


class _Tasks(Task):
    @staticmethod
    def associated_class() -> type[MceEnvsClass]:
        return MceEnvsClass

    def get_from_yaml(self, path: str | None = None) -> MceEnvsClass:
        """Return the task with the settings in a YAML file; with no file, the game's defaults."""
        config = yaml.safe_load(Path(path).expanduser().read_bytes()) if path else None
        if not isinstance(config, dict | None):
            raise ValueError(f"{path} must hold lines such as `n_players: 20`, got {config!r:.60}")
        return self.get_task(config or {})


MceEnvsTask = _Tasks("MceEnvsTask", [name.upper() for name in GAMES], module=__name__)


def experiment_config(task: MceEnvsClass | None = None, /, **settings: Any) -> ExperimentConfig:
    """Return BenchMARL's default configuration, fitted to these games, with `settings` on top.

    It logs to CSV files only, renders nothing, and evaluates by sampling: the most likely action
    of a shared policy sends everyone down one road. In a repeated game a round's payoff does not
    depend on the past, so `gamma` is 0. For a Markov game, pass its `task`: `gamma` is then 0.9.
    """
    default = ExperimentConfig.get_from_yaml()
    for name in settings:
        lookup("setting", name, vars(default))
    fitted = {"loggers": ["csv"], "render": False, "evaluation_deterministic_actions": False}
    has_states = task is not None and parallel_env(**task.options).batch.dynamics.terminates
    return replace(default, **(fitted | {"gamma": 0.9 if has_states else 0.0} | settings))
