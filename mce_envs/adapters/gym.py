"""Gymnasium's APIs: one agent's seat, and learners in the others."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from mce_envs.adapters.base import (
    Adapter,
    SingleGameAdapter,
    checked_action,
    checked_slots,
    infos_of,
    numpy_batch,
    writable_rows,
)
from mce_envs.adapters.batch import BatchEnv
from mce_envs.checks import check_int
from mce_envs.core.dynamics import DEFAULT_OTHERS
from mce_envs.registry import GameLike


def _one_seat(game: Any, n_games: int, options: dict[str, Any]) -> BatchEnv:
    batch = numpy_batch(game, n_games, options)
    if batch.n_agents != 1:
        raise ValueError(
            f"Gymnasium has one seat, and `seats` and `others` leave {batch.n_agents}; "
            "for more, use parallel_env, batch_env or sb3_vec_env"
        )
    return batch


class SeatEnv(SingleGameAdapter, gymnasium.Env):
    """One player's seat, against the learner `others`, by default "jsfp".

    In a Markov game `others` is a policy table, by default an approximate equilibrium.
    The seat is player 0, or player i with `seats=[i]`. The options are those of `batch_env`.
    """

    defaults: ClassVar[dict[str, Any]] = {"others": DEFAULT_OTHERS}

    def __init__(self, game: GameLike = None, **options: Any) -> None:
        self._attach(_one_seat(game, 1, self.defaults | options))
        self.observation_space = self.batch.single_observation_space
        self.action_space = self.batch.single_action_space
        self._metrics: dict[str, np.ndarray] = {}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        if self.batch.round:  # a `TimeLimit` may have ended the episode unnoticed
            self.batch.keep_as_final(self._metrics)
        observations, metrics = self.batch.begin(self._episode_seed(seed), options)
        super().reset(seed=None if seed is None else int(seed))
        (info,) = infos_of(self.batch, metrics)
        return observations[0, 0].copy(), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        batch = self.batch
        batch.check_running()
        observations, rewards, self._metrics = batch.advance(
            np.array([[checked_action(batch, 0, action)]])
        )
        (info,) = infos_of(batch, self._metrics)
        return observations[0, 0].copy(), rewards.item(), *batch.dynamics.flags(batch.is_over), info


class SeatVectorEnv(Adapter, VectorEnv):
    """`num_envs` copies of `SeatEnv` in one array step. The step after an episode's end resets."""

    metadata = BatchEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    defaults: ClassVar[dict[str, Any]] = {"others": DEFAULT_OTHERS}

    def __init__(self, game: GameLike = None, num_envs: int = 1, **options: Any) -> None:
        # Gymnasium leaves its time limit to a native vector environment; -1 stands for none.
        limit = options.pop("max_episode_steps", None)
        self._time_limit = None if limit in (None, -1) else check_int("max_episode_steps", limit, 1)
        self.num_envs = check_int("num_envs", num_envs, 1)
        self._attach(_one_seat(game, self.num_envs, self.defaults | options))
        self.single_observation_space = self.batch.single_observation_space
        self.single_action_space = self.batch.single_action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict]:
        """Start an episode in every copy. As in Gymnasium, copy i gets the seed `seed` + i."""
        if options and not np.all(options.get("reset_mask", True)):
            raise ValueError("reset_mask must hold all copies: they play their rounds together")
        seeds = self._episode_seed(seed)
        if isinstance(seeds, int):
            super().reset(seed=None if seed is None else seeds)
            seeds = range(seeds, seeds + self.num_envs)
        observations, metrics = self.batch.begin(seeds, options)
        return writable_rows(self.batch, observations), self._infos(metrics)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict]:
        batch = self.batch
        if self._is_over():
            rows, infos = self.reset()
            rewards = np.zeros(self.num_envs)
        else:
            batch.check_running()
            observations, rewards, metrics = batch.advance(checked_slots(batch, actions))
            rows, infos = writable_rows(batch, observations), self._infos(metrics)
            rewards = rewards.flatten()
            if self._is_over():
                batch.keep_as_final(metrics)
        terminated, truncated = (
            np.full(self.num_envs, x) for x in batch.dynamics.flags(batch.is_over)
        )
        truncated |= batch.steps == self._time_limit
        return rows, rewards, terminated, truncated, infos

    def render(self, mode: str | None = None) -> Any:
        """Return one frame per copy."""
        return tuple(self.batch.render(mode, game) for game in range(self.num_envs))

    def _is_over(self) -> bool:
        return self.batch.is_over or self.batch.steps == self._time_limit

    def _infos(self, metrics: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        infos = {name: values.flatten() for name, values in metrics.items()}
        return infos | {f"_{name}": np.ones(self.num_envs, bool) for name in metrics}
