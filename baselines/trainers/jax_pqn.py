"""Parallelised Q-learning, PQN (Gallici et al. 2025), with VDN (Sunehag et al. 2018) for teams.

It needs no replay and no target network: layer norms and λ-returns keep it stable. Two changes suit
crowds. The policy is Boltzmann's, since ε-greedy players with shared weights all rush to one
action. And advantage learning (Bellemare et al. 2016) widens the gaps between the values, which
vanish near an equilibrium.
"""

from typing import Self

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

Weights = tuple[blocks.Agent, Array]  # the Q-network, and the temperature


@validated
class JaxPQN:
    """All players share one Q-network. A task fills the settings left None.

    Attributes:
        observation: What a player sees; by default the task's own.
        n_games, epochs, minibatches: An update's episodes, its passes over them, and their parts.
        learning_rate: Adam's first rate, which falls linearly to 0.
        gamma, td_lambda: The discount, and the λ of the returns.
        gap_weight: The share of an action's gap to the best that its target keeps; 0 is plain PQN.
        temperature: It falls from 1, the rewards' size, to this, which the trained policy keeps.
        hidden, recurrent: The network's width, and whether it has a memory.
        centre: Over what the rewards' mean is taken off them.
        team: Whether all players get one reward, which the sum of their values then learns.
    """

    observation: Observation | None = None
    n_games: PositiveInt | blocks.FromTask = None
    epochs: PositiveInt | blocks.FromTask = None
    minibatches: PositiveInt = 4
    learning_rate: Fraction = 0.0005
    gamma: Probability | blocks.FromTask = None
    td_lambda: Probability = 0.8
    gap_weight: Probability = 0.99
    temperature: Fraction | blocks.FromTask = None
    hidden: PositiveInt | blocks.FromTask = None
    recurrent: Flag | blocks.FromTask = None
    centre: blocks.Centre | blocks.FromTask = None
    team: Flag | blocks.FromTask = None

    def in_task(self, task: Task, budget: int) -> Self:
        team, temperature = blocks.has_team_reward(task), 0.5 if task.score == "gap" else 0.1
        return blocks.fitted(self, task, budget, team=team, temperature=temperature)

    def init(self, key: Array, sizes: TrainingSizes) -> tuple[Weights, Tree]:
        network = blocks.PlayerNetwork(self.hidden, sizes.actions, self.recurrent, layer_norm=True)
        agent = blocks.Agent.create(key, network, sizes.observation)
        adam = blocks.Adam.create(agent.params, self.learning_rate, sizes.updates)
        cooling = self.temperature ** (1 / sizes.updates)
        return (agent, 1.0), (adam, cooling, self.gamma)

    def first_memory(self, weights: Weights) -> Array | None:
        return weights[0].network.first_memory()

    def act(self, weights: Weights, memory: Tree, observation: Array) -> tuple[Array, Tree]:
        agent, temperature = weights
        values, memory = agent.step(memory, observation)
        return values / temperature, memory

    def update(
        self, key: Array, weights: Weights, extras: Tree, episodes: Trajectories
    ) -> tuple[Weights, Tree]:
        (agent, temperature), (adam, cooling, gamma) = weights, extras
        steps, _, agents = episodes.actions.shape

        def loss(params: Tree, inputs: Array, actions: Array, rewards: Array) -> Array:
            """Return the squared error of some teams, whose arrays are (steps, teams, members)."""
            values = agent.unroll(params, inputs)[1]
            best, taken = values.max(-1).sum(-1), blocks.chosen(values, actions).sum(-1)
            targets = blocks.lambda_returns(rewards[..., 0], best, gamma, self.td_lambda)
            targets += self.gap_weight * jax.lax.stop_gradient(taken - best)
            return jnp.mean((taken - targets) ** 2)

        members = agents if self.team else 1  # a selfish player is a team of one
        rewards = blocks.normalised(episodes.rewards, self.centre)
        data = agent.standardised(episodes.observations), episodes.actions, rewards
        by_team = [x.reshape(steps, -1, members, *x.shape[3:]) for x in data]
        params, adam = adam.minimise(
            loss, agent.params, by_team, key, self.epochs, self.minibatches
        )
        agent = agent.updated(params, episodes.observations)
        return (agent, temperature * cooling), (adam, cooling, gamma)
