"""RL baselines from Stable-Baselines3, and the protocol for a user's own trainer.

Importing this package loads no torch. Training needs the extra `rl`.
"""

import os
from typing import TYPE_CHECKING

from mce_envs.agents.base import Trainer
from mce_envs.baselines.trainers.settings import A2C, DQN, IPPO, PPO, RecurrentPPO
from mce_envs.baselines.trainers.tolls import TOLL_TRAINERS
from mce_envs.checks import require

if TYPE_CHECKING:
    from mce_envs.baselines.trainers.trained import Trained

__all__ = [
    "A2C",
    "DQN",
    "IPPO",
    "PPO",
    "TOLL_TRAINERS",
    "TRAINERS",
    "RecurrentPPO",
    "Trainer",
    "load",
]


TRAINERS: dict[str, type[Trainer]] = {
    "ppo": PPO,
    "recurrent_ppo": RecurrentPPO,
    "a2c": A2C,
    "dqn": DQN,
    "ippo": IPPO,
}


def load(path: str | os.PathLike[str]) -> "Trained":
    """Return a saved policy. SB3's files hold pickles, so load only those that you trust."""
    return require("mce_envs.baselines.trainers.trained", "rl").Trained.load(path)
