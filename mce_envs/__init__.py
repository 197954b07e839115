"""Many-player games for multi-agent RL, with exact distances from equilibrium."""

from pathlib import Path
from typing import Any

__version__ = "0.3.0.dev0"

# A checkout without symbolic links keeps agents/ and baselines/ only beside this folder.
if not (Path(__file__).parent / "agents").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

from mce_envs import agents, authorities, changes, games, metrics, observations, tasks
from mce_envs.adapters.aec import AECGameEnv as env
from mce_envs.adapters.batch import BatchEnv as batch_env
from mce_envs.adapters.ids import register_games
from mce_envs.adapters.parallel import ParallelGameEnv as parallel_env
from mce_envs.adapters.policy import Policy as policy
from mce_envs.adapters.tolls import TollEnv as toll_env
from mce_envs.checks import require
from mce_envs.core.recorder import Recorder, Run
from mce_envs.core.rollout import play
from mce_envs.core.tolls import TollSetting
from mce_envs.registry import GameLike
from mce_envs.scenario import Scenario
from mce_envs.tasks.ids import register_tasks

__all__ = [
    "Recorder",
    "Run",
    "Scenario",
    "agents",
    "authorities",
    "batch_env",
    "changes",
    "env",
    "functional_env",
    "games",
    "jaxmarl_env",
    "metrics",
    "observations",
    "parallel_env",
    "play",
    "policy",
    "sb3_toll_env",
    "sb3_vec_env",
    "tasks",
    "toll_env",
]

globals().update(register_games() | register_tasks())


def _trainers() -> Any:
    from mce_envs.baselines import trainers  # built on all the rest, and slow to load

    return trainers


agents.entrants.register(lambda: _trainers().TRAINERS | _trainers().COMPILED_TRAINERS)
agents.entrants.register(lambda: _trainers().TOLL_TRAINERS, for_authority=True)
agents.entrants.register_models(lambda *arguments: _trainers().model_entrant(*arguments))


def sb3_vec_env(game: GameLike = None, n_games: int = 1, **options: Any) -> Any:
    """Return a Stable-Baselines3 `VecEnv` with one slot per agent, game after game.

    The options are those of `batch_env`. It needs the extra `rl`.
    """
    require("stable_baselines3", "rl")
    from mce_envs.adapters.sb3 import GameVecEnv

    return GameVecEnv(game, n_games, **options)


def sb3_toll_env(game: GameLike = None, n_games: int = 1, **options: Any) -> Any:
    """Return `n_games` copies of `toll_env` as a Stable-Baselines3 `VecEnv`; the extra `rl`."""
    return sb3_vec_env(game, n_games, dynamics=TollSetting, **options)


def functional_env(game: GameLike = None, **options: Any) -> Any:
    """Return pure JAX `reset` and `step` functions for one game. It needs the extra `jax`."""
    require("jax", "jax")
    from mce_envs.adapters.functional import FunctionalEnv

    return FunctionalEnv(game, **options)


def jaxmarl_env(game: GameLike = None, **options: Any) -> Any:
    """Return a JaxMARL `MultiAgentEnv`. It needs the extra `jaxmarl`.

    The options are those of `functional_env`.
    """
    require("jaxmarl", "jaxmarl")
    from mce_envs.adapters.jaxmarl import JaxMARLEnv

    return JaxMARLEnv(game, **options)


def __getattr__(name: str) -> Any:
    # These two are loaded on first use, since they bring SciPy and pandas.
    if name == "baselines":
        import mce_envs.baselines as module
    elif name == "networks":
        import mce_envs.networks as module  # type: ignore[no-redef]
    else:
        raise AttributeError(f"module 'mce_envs' has no attribute {name!r}")
    return module
