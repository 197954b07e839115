"""JaxMARL's interface."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxmarl.environments import spaces
from jaxmarl.environments.multi_agent_env import MultiAgentEnv, State

from mce_envs.adapters.functional import FunctionalEnv, FunctionalState
from mce_envs.arrays import Array
from mce_envs.checks import Fixed
from mce_envs.registry import GameLike

ByAgent = dict[str, Array]


@struct.dataclass
class JaxMARLState(State):
    game: FunctionalState
    observations: Array


class JaxMARLEnv(MultiAgentEnv):
    """A repeated game for JaxMARL's algorithms, with the options of `functional_env`.

    Agents are `player_0`, `player_1`, and so on. Each metric in `info` has one entry per agent,
    as those algorithms expect. JaxMARL's `step` starts a new episode after `max_cycles` rounds,
    or at a Markov game's horizon; its `done` does not tell the two apart.

    As in JaxMARL's SMAX, the observations also hold the global state, of length `state_size`, under
    the key "world_state".
    """

    game, max_steps = Fixed[Any](), Fixed[int]()

    def __init__(self, game: GameLike = None, **options: Any) -> None:
        self.functional = env = FunctionalEnv(game, **options)
        super().__init__(env.n_agents)
        self.game, self.max_steps = env.game, env.max_cycles
        self.state_size, self.num_allies = env.state_size, env.n_agents  # its MAPPO reads these
        self.agents = [f"player_{i}" for i in env.players.tolist()]
        low, high = env.dynamics.observer.bounds()
        box = spaces.Box(low, high, low.shape, low.dtype)
        self.observation_spaces = dict.fromkeys(self.agents, box)
        actions = spaces.Discrete(env.n_actions)
        if env.action_shape:
            actions = spaces.Box(0.0, 1.0, env.action_shape)
        self.action_spaces = dict.fromkeys(self.agents, actions)

    @functools.partial(jax.jit, static_argnums=0)
    def reset(self, key: Array) -> tuple[ByAgent, JaxMARLState]:
        game, observations, _ = self.functional.reset(key)
        return self._after(game, observations, jnp.array(False))

    def step_env(
        self, key: Array, state: JaxMARLState, actions: ByAgent
    ) -> tuple[ByAgent, JaxMARLState, ByAgent, ByAgent, dict[str, Array]]:
        if missing := [agent for agent in self.agents if agent not in actions]:
            raise ValueError(f"actions must hold an action for every agent; {missing[0]} has none")
        shape = self.functional.action_shape
        joint = jnp.stack([jnp.reshape(actions[agent], shape) for agent in self.agents])
        game, observations, rewards, done, metrics = self.functional.step(key, state.game, joint)
        return (
            *self._after(game, observations, done),
            self._by_agent(rewards),
            dict.fromkeys([*self.agents, "__all__"], done),
            {name: jnp.broadcast_to(x, self.num_agents) for name, x in metrics.items()},
        )

    def get_obs(self, state: JaxMARLState) -> ByAgent:
        return self._by_agent(state.observations) | {"world_state": self.get_world_state(state)}

    def get_world_state(self, state: JaxMARLState) -> Array:
        """Return what a centralised critic sees: `state()` of the other forms."""
        return self.functional.global_state(state.game)

    def get_avail_actions(self, state: JaxMARLState) -> ByAgent:
        return dict.fromkeys(self.agents, jnp.ones(self.game.n_actions, bool))

    @property
    def agent_classes(self) -> dict[str, list[str]]:
        """The agents of each population."""
        classes: dict[str, list[str]] = {}
        populations = self.game.population_of[self.functional.players]
        for agent, population in zip(self.agents, populations, strict=True):
            classes.setdefault(f"population_{population}", []).append(agent)
        return classes

    def _after(
        self, game: FunctionalState, observations: Array, done: Array
    ) -> tuple[ByAgent, JaxMARLState]:
        state = JaxMARLState(done=done, step=game.round, game=game, observations=observations)
        return self.get_obs(state), state

    def _by_agent(self, values: Array) -> ByAgent:
        return dict(zip(self.agents, values, strict=True))
