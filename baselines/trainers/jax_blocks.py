"""What `jax_ippo`, `jax_mappo` and `jax_pqn` share: the network, the rewards' scale, and Adam."""

import dataclasses
import functools
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct

from mce_envs import checks
from mce_envs.adapters.batch import BatchEnv
from mce_envs.arrays import Array
from mce_envs.games import CongestionGame, DecomposableGame
from mce_envs.tasks import FeedbackError, Task
from mce_envs.tasks.compiled import Tree

Centre = Annotated[str, partial(checks.lookup, table={x: x for x in ("players", "rounds", "none")})]
FromTask: Any = type(None)  # a setting that `fitted` fills, so that no later code meets a None

_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(1.0, b2=0.99))

_DISCOUNTS = {
    "settle": 0.0,
    "incidents": 0.5,
    "noisy": 0.6,
    "centroid": 0.0,
    "city": 0.6,
    "rides": 0.8,
}
_LONG = 5_000_000  # from this budget on, an update has more episodes and fewer passes


def fitted(trainer: Any, task: Task, budget: int, **more: Any) -> Any:
    """Return `trainer` with the task's value, or that of `more`, for each setting left None."""
    game, agents, is_long = task.scenario("train").stacked, len(seats_of(task)), budget >= _LONG
    if (is_markov := task.score == "gap") and trainer.recurrent:
        raise FeedbackError(
            f"the task {task.id} scores a policy without memory, so none is recurrent"
        )
    # The players' mean would cancel a part that all share, and make rivals of a few players.
    is_crowd = (is_markov or isinstance(game, CongestionGame)) and agents >= 20
    over_rounds = "rounds" if task.rounds >= 20 and not is_markov else "none"
    defaults = {
        "n_games": max(round((240 if is_long else 60) * (1 + is_markov) / agents), 1),
        "epochs": 1 if is_long else 2,
        "gamma": _DISCOUNTS.get(task.name, 1.0 if is_markov else 0.7),
        "hidden": 64 if is_markov else 32,
        "recurrent": not is_markov,
        "centre": "players" if is_crowd and not has_team_reward(task) else over_rounds,
    }
    chosen = {name: x for name, x in (defaults | more).items() if getattr(trainer, name) is None}
    return dataclasses.replace(trainer, **chosen)


def seats_of(task: Task) -> np.ndarray:
    """Return the players who train in a task."""
    return BatchEnv(**task.options("train")).players


def has_team_reward(task: Task) -> bool:
    """Say whether all of a task's agents always get the same reward."""
    options = task.options("train")
    game = options["game"].stacked
    only_shared = isinstance(game, DecomposableGame) and not np.any(game.params.own_payoffs)
    return only_shared or options.get("reward_mode", "own") != "own"


class PlayerNetwork(nn.Module):
    """One layer, then a gated recurrent cell or a second layer. The head reads the input too."""

    hidden: int
    actions: int
    recurrent: bool
    layer_norm: bool = False

    @nn.compact
    def __call__(self, memory: Array | None, x: Array) -> tuple[Array | None, tuple[Array, Array]]:
        """Return the next memory, and the features (last layer and input) with the outputs."""

        def layer(x: Array) -> Array:
            x = nn.Dense(self.hidden)(x)
            x = nn.LayerNorm()(x) if self.layer_norm else x
            return nn.tanh(x) if self.recurrent else nn.relu(x)  # a cell needs bounded inputs

        inputs, x = x, layer(x)
        if memory is None:
            x = layer(x)
        else:  # one product, and half the time of a GRU
            both = nn.tanh(nn.Dense(2 * self.hidden)(jnp.concat([x, memory], axis=-1)))
            gate, candidate = jnp.split(both, 2, -1)
            x = memory = memory + (1 + gate) / 2 * (candidate - memory)
        features = jnp.concat([x, inputs], axis=-1)
        return memory, (
            features,
            nn.Dense(self.actions, kernel_init=nn.initializers.zeros)(features),
        )

    def first_memory(self, *rows: int) -> Array | None:
        return jnp.zeros((*rows, self.hidden)) if self.recurrent else None


@functools.partial(jax.jit, static_argnums=0)
def first_params(module: nn.Module, key: Array, *inputs: Array | None) -> Tree:
    """Return a module's random parameters. Every training shares this one compiled function."""
    return module.init(key, *inputs)


@struct.dataclass
class Agent:
    """A network with its parameters. Its input is asinh of the observation, standardised."""

    network: PlayerNetwork = struct.field(pytree_node=False)
    params: Tree
    mean: Array
    variance: Array
    batches: Array

    @classmethod
    def create(cls, key: Array, network: PlayerNetwork, length: int) -> "Agent":
        params = first_params(network, key, network.first_memory(), jnp.zeros(length))
        return cls(network, params, jnp.zeros(length), jnp.ones(length), jnp.zeros(()))

    def standardised(self, observations: Array) -> Array:
        scaled = (jnp.arcsinh(observations) - self.mean) * jax.lax.rsqrt(self.variance + 1e-8)
        return jnp.clip(scaled, -10, 10)

    def step(self, memory: Array | None, observation: Array) -> tuple[Array, Array | None]:
        """Return the outputs for one observation, and the next memory."""
        memory, (_, outputs) = self.network.apply(
            self.params, memory, self.standardised(observation)
        )
        return outputs, memory

    def unroll(self, params: Tree, inputs: Array) -> Tree:
        """Return the features and the outputs along whole episodes of standardised inputs."""
        memory = self.network.first_memory(*inputs.shape[1:-1])
        return jax.lax.scan(functools.partial(self.network.apply, params), memory, inputs)[1]

    def updated(self, params: Tree, observations: Array) -> "Agent":
        """Return this agent with new parameters, and with `observations` in its running moments."""
        x = jnp.arcsinh(observations).reshape(-1, len(self.mean))
        share, shift = 1 / (self.batches + 1), x.mean(0) - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * x.var(0)
        return Agent(self.network, params, self.mean + share * shift, variance, self.batches + 1)


def normalised(rewards: Array, centre: Centre) -> Array:
    """Return rewards (steps, games, agents) less a mean, over the size of what is left."""
    if centre != "none":
        rewards -= rewards.mean(axis=2 if centre == "players" else 0, keepdims=True)
    return rewards * jax.lax.rsqrt(jnp.mean(rewards**2) + 1e-30)


def lambda_returns(rewards: Array, values: Array, gamma: Array, lambda_: float) -> Array:
    """Return G_t = r_t + γ · ((1 − λ) · v_{t+1} + λ · G_{t+1}). Nothing follows the last step."""

    def earlier(following: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        reward, value = now
        result = reward + gamma * following
        return (1 - lambda_) * value + lambda_ * result, result

    steps = rewards, jax.lax.stop_gradient(values)
    return jax.lax.scan(earlier, jnp.zeros_like(rewards[0]), steps, reverse=True)[1]


def chosen(values: Array, actions: Array) -> Array:
    """Return the entry of `values` (..., m) for each of `actions` (...)."""
    return jnp.sum(values * jax.nn.one_hot(actions, values.shape[-1]), axis=-1)


class Adam(NamedTuple):
    """Adam, with a rate that falls linearly to 0. The rate is data: a new one compiles nothing."""

    moments: Any
    rate: Array | float
    decrement: Array | float

    @classmethod
    def create(cls, params: Tree, rate: float, updates: int) -> "Adam":
        return cls(_ADAM.init(params), rate, rate / updates)

    def step(self, params: Tree, gradient: Tree) -> tuple[Tree, "Adam"]:
        change, moments = _ADAM.update(gradient, self.moments)
        params = jax.tree.map(lambda x, dx: x + self.rate * dx, params, change)
        return params, self._replace(moments=moments)

    def after_update(self) -> "Adam":
        return self._replace(rate=self.rate - self.decrement)

    def minimise(
        self,
        loss: Callable[..., Array],
        params: Tree,
        data: list[Array],
        key: Array,
        epochs: int,
        minibatches: int,
    ) -> tuple[Tree, "Adam"]:
        """Make one update's steps on `loss(params, *minibatch)`; `data` is (steps, rows, ...)."""

        def descend(carry: Tree, rows: Array) -> tuple[Tree, None]:
            params, adam = carry
            return adam.step(params, jax.grad(loss)(params, *(x[:, rows] for x in data))), None

        count = data[0].shape[1]
        size = max(count // minibatches, 1)
        every_row = jnp.tile(jnp.arange(count), (epochs, 1))
        order = jax.random.permutation(key, every_row, axis=1, independent=True)
        batches = order[:, : count - count % size].reshape(-1, size)
        params, adam = jax.lax.scan(descend, (params, self), batches)[0]
        return params, adam.after_update()
