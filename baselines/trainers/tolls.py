"""SB3's PPO and SAC as toll authorities. Training needs the extra `rl`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from mce_envs.agents.base import Trainer
from mce_envs.authorities import batch_of
from mce_envs.checks import check_float, check_fraction, check_int, require


@dataclass(frozen=True)
class TollPPO(Trainer):
    """PPO on standardised rewards, with an update after each episode of all games.

    Args:
        n_games: The copies of the environment that a task gives it.
        learning_rate: Adam's first rate, which falls to 0 along a line.
        gamma: The discount, per step of the authority.
        hidden: The width of the two hidden layers.
    """

    n_games: int = 64
    learning_rate: float = 0.003
    gamma: float = 0.8
    hidden: int = 64
    algorithm: ClassVar[str] = "PPO"
    observation, sets_tolls = None, True

    def __post_init__(self) -> None:
        check_int("n_games", self.n_games, 1)
        check_fraction("learning_rate", self.learning_rate)
        check_float("gamma", self.gamma, 0, 1)
        check_int("hidden", self.hidden, 1, 4096)

    def train(self, env: Any, seed: int, steps: int) -> Any:
        """Play `steps` steps, in whole episodes, in each copy of `toll_env`; return SB3's model."""
        sb3, batch = require("stable_baselines3", "rl"), batch_of(env)
        from stable_baselines3.common.logger import Logger
        from stable_baselines3.common.vec_env import VecNormalize

        from mce_envs.adapters.sb3 import TollVecEnv
        from mce_envs.baselines.trainers.isolation import isolated

        if check_int("steps", steps, 1) % batch.max_cycles:
            raise ValueError(f"steps must be whole episodes of {batch.max_cycles}, got {steps}")
        # Observations stay as they are, so that the saved model is all there is to keep.
        slots = VecNormalize(TollVecEnv.over(batch), norm_obs=False, gamma=self.gamma)
        slots.seed(check_int("seed", seed))
        slots.action_space.seed(seed)
        rate = self.learning_rate
        with isolated(seed):
            model = getattr(sb3, self.algorithm)(
                "MlpPolicy",
                slots,
                learning_rate=lambda remaining: rate * remaining,
                gamma=self.gamma,
                device="cpu",
                **self._arguments(batch.n_games, batch.max_cycles),
            )
            model.set_logger(Logger(None, []))  # SB3's own would leave an empty folder behind
            return model.learn(steps * batch.n_games, log_interval=None)

    def _arguments(self, n_games: int, max_cycles: int) -> dict[str, Any]:
        rollout = n_games * max_cycles
        return {
            "n_steps": max_cycles,
            "batch_size": rollout if rollout % 4 or rollout < 8 else rollout // 4,
            "n_epochs": 5,
            "gae_lambda": 0.8,
            "policy_kwargs": {"net_arch": [self.hidden] * 2, "log_std_init": -1.2},
        }


@dataclass(frozen=True)
class TollSAC(TollPPO):
    """SAC on standardised rewards, with an update after each step of all games; see `TollPPO`."""

    n_games: int = 128
    algorithm = "SAC"

    def _arguments(self, n_games: int, max_cycles: int) -> dict[str, Any]:
        return {
            "learning_starts": n_games * max_cycles,
            "buffer_size": 200_000,
            "tau": 0.02,
            "ent_coef": "auto_0.1",
            "policy_kwargs": {"net_arch": [self.hidden] * 2},
        }


TOLL_TRAINERS = {"ppo": TollPPO, "sac": TollSAC}
