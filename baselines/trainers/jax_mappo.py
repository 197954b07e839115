"""MAPPO (Yu et al. 2022): the PPO of `jax_ippo.py`, with a critic that reads the global state."""

import jax.numpy as jnp

from mce_envs.arrays import Array
from mce_envs.baselines.trainers.jax_ippo import JaxIPPO
from mce_envs.checks import (
    validated,
)


@validated
class JaxMAPPO(JaxIPPO):
    """It has the settings of `JaxIPPO`. The policy itself never sees the state."""

    def critic_input(self, features: Array, states: Array) -> Array:
        return jnp.concat([super().critic_input(features, states), states], axis=-1)
