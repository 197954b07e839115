"""Stable-Baselines3's vector API. Importing this module needs the extra `rl`."""

from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from mce_envs.adapters.base import Adapter, checked_slots, infos_of, numpy_batch, writable_rows
from mce_envs.adapters.batch import BatchEnv
from mce_envs.checks import check_int, check_size
from mce_envs.registry import GameLike


class GameVecEnv(Adapter, VecEnv):
    """One slot per agent, game after game, so that one SB3 model plays all the agents.

    The slots share one object, and end their episodes at once.
    """

    _seed: int | None = None

    def __init__(self, game: GameLike = None, n_games: int = 1, **options: Any) -> None:
        self._fill_slots(numpy_batch(game, n_games, options))

    def _fill_slots(self, batch: BatchEnv) -> None:
        self._attach(batch)
        slots = batch.n_games * batch.n_agents
        check_size(
            "the slots' observations",
            slots * batch.single_observation_space.shape[0],
            "each slot needs its own copy: observe 'centroid' or 'regrets', or play fewer games",
        )
        super().__init__(slots, batch.single_observation_space, batch.single_action_space)
        self.metadata = dict(batch.metadata)

    def reset(self) -> np.ndarray:
        seed, options = self._episode_seed(self._take_seed()), self._options[0]
        if any(one != options for one in self._options):
            raise ValueError("the slots share one environment: give all the same options")
        observations, metrics = self.batch.begin(seed, options)
        self._reset_options()
        self.reset_infos = list(infos_of(self.batch, metrics))
        return writable_rows(self.batch, observations)

    def step_wait(self) -> Any:
        batch = self.batch
        batch.check_running()
        observations, rewards, metrics = batch.advance(checked_slots(batch, self._actions))
        rows, infos = writable_rows(batch, observations), list(infos_of(batch, metrics))
        return self._result(rows, rewards.flatten(), batch.is_over, infos, bootstraps=True)

    def get_images(self) -> list[np.ndarray]:
        """Return one picture per game."""
        return [self.batch.render("rgb_array", game) for game in range(self.batch.n_games)]

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the next reset. Unlike SB3's own, it leaves the global generator alone."""
        self._seed = None if seed is None else check_int("seed", seed)
        return [self._seed] * self.num_envs

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if len(set(self._get_indices(indices))) < self.num_envs:
            raise ValueError(f"the slots share one environment: set {attr_name} for all of them")
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        result = getattr(self, method_name)(*args, **kwargs)
        return [result] * len(list(self._get_indices(indices)))

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        """There is nothing to release."""

    def _take_seed(self) -> int | None:
        seed, self._seed = self._seed, None
        return seed

    def _result(
        self, rows: np.ndarray, rewards: np.ndarray, ended: bool, infos: list, bootstraps: bool
    ) -> Any:
        """Return a step's result; at an episode's end, with the next one's first observations.

        With `bootstraps`, SB3 adds the value of what follows, unless the episode terminated.
        """
        if ended and bootstraps:
            truncated = self.batch.dynamics.flags(True)[1]
            infos = [
                info | {"TimeLimit.truncated": truncated, "terminal_observation": row}
                for info, row in zip(infos, rows, strict=True)
            ]
        return self.reset() if ended else rows, rewards, np.full(self.num_envs, ended), infos


class GapLogger(BaseCallback):
    """After each rollout, gives SB3's logger the metrics in `info`, as `game/ne_gap` and so on.

    Each is the mean over the slots in the rollout's last round.
    """

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        infos = self.locals["infos"]
        for name, value in infos[0].items():
            if isinstance(value, float):
                self.logger.record(f"game/{name}", float(np.mean([info[name] for info in infos])))
