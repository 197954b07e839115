"""Independent PPO with shared weights (Schulman et al. 2017; de Witt et al. 2020)."""

from typing import Self

import flax.linen as nn
import jax
import jax.numpy as jnp

from mce_envs.arrays import Array
from mce_envs.baselines.trainers import jax_blocks as blocks
from mce_envs.checks import (
    Flag,
    Fraction,
    PositiveInt,
    Probability,
    validated,
)
from mce_envs.observations import Observation
from mce_envs.tasks import Task
from mce_envs.tasks.compiled import TrainingSizes, Trajectories, Tree


class Critic(nn.Module):
    """A player's value, from one hidden layer."""

    hidden: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        x = nn.relu(nn.Dense(self.hidden)(x))
        return nn.Dense(1, kernel_init=nn.initializers.zeros)(x)[..., 0]


@validated
class JaxIPPO:
    """Every player's episode trains one shared policy. A task fills the settings left None.

    Attributes:
        observation: What a player sees; by default the task's own.
        n_games, epochs, minibatches: An update's episodes, its passes over them, and their parts.
        learning_rate: Adam's first rate, which falls linearly to 0.
        gamma, gae_lambda: The discount, and the λ of the advantages.
        clip: How far an action's probability ratio may move from 1 and still gain.
        value_weight, entropy_weight: Their terms' weights in the loss.
        hidden, recurrent: The network's width, and whether it has a memory.
        centre: Over what the rewards' mean is taken off them.
    """

    observation: Observation | None = None
    n_games: PositiveInt | blocks.FromTask = None
    epochs: PositiveInt | blocks.FromTask = None
    minibatches: PositiveInt = 4
    learning_rate: Fraction = 0.004
    gamma: Probability | blocks.FromTask = None
    gae_lambda: Probability = 1.0
    clip: Fraction = 0.2
    value_weight: Probability = 0.02
    entropy_weight: Probability | blocks.FromTask = None
    hidden: PositiveInt | blocks.FromTask = None
    recurrent: Flag | blocks.FromTask = None
    centre: blocks.Centre | blocks.FromTask = None

    def in_task(self, task: Task, budget: int) -> Self:
        return blocks.fitted(
            self, task, budget, entropy_weight=0.02 if task.score == "gap" else 0.003
        )

    def init(self, key: Array, sizes: TrainingSizes) -> tuple[blocks.Agent, Tree]:
        for_actor, for_critic = jax.random.split(key)
        network = blocks.PlayerNetwork(self.hidden, sizes.actions, self.recurrent)
        agent = blocks.Agent.create(for_actor, network, sizes.observation)
        seen = self.critic_input(jnp.zeros(self.hidden + sizes.observation), jnp.zeros(sizes.state))
        critic = blocks.first_params(Critic(self.hidden), for_critic, seen)
        adam = blocks.Adam.create((agent.params, critic), self.learning_rate, sizes.updates)
        return agent, (critic, adam, self.gamma)  # as data, another discount compiles nothing

    def first_memory(self, agent: blocks.Agent) -> Array | None:
        return agent.network.first_memory()

    def act(self, agent: blocks.Agent, memory: Tree, observation: Array) -> tuple[Array, Tree]:
        return agent.step(memory, observation)

    def critic_input(self, features: Array, states: Array) -> Array:
        """Return what the critic reads: the policy's features, which it does not train."""
        return jax.lax.stop_gradient(features)

    def update(
        self, key: Array, agent: blocks.Agent, extras: Tree, episodes: Trajectories
    ) -> tuple[blocks.Agent, Tree]:
        (critic, adam, gamma), (steps, games, agents) = extras, episodes.actions.shape

        def loss(params: Tree, *minibatch: Array) -> Array:
            """Return the loss on some players' episodes, whose arrays are (steps, players, ...)."""
            inputs, states, actions, old_log_probabilities, rewards = minibatch
            features, logits = agent.unroll(params[0], inputs)
            values = Critic(self.hidden).apply(params[1], self.critic_input(features, states))
            # A λ-return less the value is the generalised advantage estimate.
            errors = blocks.lambda_returns(rewards, values, gamma, self.gae_lambda) - values
            advantages = jax.lax.stop_gradient((errors - errors.mean()) / (errors.std() + 1e-8))
            log_policy = jax.nn.log_softmax(logits)
            ratios = jnp.exp(blocks.chosen(log_policy, actions) - old_log_probabilities)
            clipped = jnp.clip(ratios, 1 - self.clip, 1 + self.clip)
            gains = jnp.minimum(ratios * advantages, clipped * advantages)
            entropy = -jnp.sum(jnp.exp(log_policy) * log_policy, axis=-1)
            return jnp.mean(self.value_weight * errors**2 - gains - self.entropy_weight * entropy)

        data = (
            agent.standardised(episodes.observations),
            jnp.repeat(episodes.states[:, :, None], agents, axis=2),
            episodes.actions,
            blocks.chosen(jax.nn.log_softmax(episodes.logits), episodes.actions),
            blocks.normalised(episodes.rewards, self.centre),
        )
        by_player = [x.reshape(steps, games * agents, *x.shape[3:]) for x in data]
        (params, critic), adam = adam.minimise(
            loss, (agent.params, critic), by_player, key, self.epochs, self.minibatches
        )
        return agent.updated(params, episodes.observations), (critic, adam, gamma)
