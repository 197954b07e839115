"""PettingZoo's parallel API."""

from array import array
from collections.abc import Mapping
from itertools import repeat
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from mce_envs.adapters.base import (
    NamedAgentsAdapter,
    checked_action,
    infos_of,
    numpy_batch,
    writable_rows,
)
from mce_envs.adapters.batch import BatchEnv
from mce_envs.registry import GameLike

Infos = dict[str, dict[str, float]]


class ParallelGameEnv(NamedAgentsAdapter, ParallelEnv):
    """A repeated game in which the agents `player_0`, `player_1`, ... act at once.

    The reward is the payoff, and each agent's `info` holds the chosen metrics. An episode is
    truncated after `max_cycles` rounds, or in a Markov game terminates after its horizon. The
    options are those of `batch_env`, on NumPy.
    """

    metadata = BatchEnv.metadata | {"name": "mce_envs", "is_parallelizable": True}

    def __init__(self, game: GameLike = None, **options: Any) -> None:
        self._attach(numpy_batch(game, 1, options))
        self.possible_agents = [*map(self.batch.dynamics.agent_name, range(self.batch.n_agents))]
        self.agents: list[str] = []
        self._names = tuple(self.possible_agents)
        self._all_false = dict.fromkeys(self._names, False)
        self._action_spaces: dict[str, spaces.Space] = {}

    def observation_space(self, agent: str) -> spaces.Box:
        self.check_agent(agent)
        return self.batch.single_observation_space

    def action_space(self, agent: str) -> spaces.Space:
        # One per agent, since each is seeded on its own; made on demand, since there may be many.
        if agent not in self._action_spaces:
            self.check_agent(agent)
            self._action_spaces[agent] = self.batch.dynamics.action_space()
        return self._action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], Infos]:
        observations, metrics = self.batch.begin(self._episode_seed(seed), options)
        self.agents = list(self._names)
        return self._observations(observations), self._by_agent(infos_of(self.batch, metrics))

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, Infos]:
        self.batch.check_running()
        observations, rewards, metrics = self.batch.advance(self._joint_action(actions))
        terminated = truncated = self._all_false
        if self.batch.is_over:
            self.agents = []
            terminated, truncated = (
                dict.fromkeys(self._names, x) for x in self.batch.dynamics.flags(True)
            )
        return (
            self._observations(observations),
            self._by_agent(rewards[0].data),  # a memoryview yields floats
            terminated.copy(),
            truncated.copy(),
            self._by_agent(infos_of(self.batch, metrics)),
        )

    def check_agent(self, agent: Any) -> None:
        if agent not in self._all_false:
            raise ValueError(
                f"unknown agent {agent!r}: agents are {self._names[0]} to {self._names[-1]}"
            )

    def _joint_action(self, actions: Mapping[str, Any]) -> np.ndarray:
        if not isinstance(actions, (dict, Mapping)):
            raise TypeError(f"actions must be a dict from agent to action, got {actions!r:.60}")
        if tuple(actions) == self._names:
            chosen = list(actions.values())
        else:
            self._check_agents(actions)
            chosen = [actions[agent] for agent in self._names]
        batch = self.batch
        try:  # all at once if they are plain; the slow way converts the rest, or names the agent
            if batch.dynamics.action_shape:
                return batch.checked([chosen])
            joint = np.frombuffer(array("I", chosen), np.uintc).astype(np.int64)  # none negative
            if joint.item(joint.argmax()) < batch.scenario.n_actions:
                return joint[None]
        except (TypeError, ValueError, OverflowError):
            pass
        return np.array([[checked_action(batch, *pair) for pair in enumerate(chosen)]])

    def _check_agents(self, actions: Mapping[str, Any]) -> None:
        if actions.keys() == self._all_false.keys():
            return
        for agent in actions:
            self.check_agent(agent)
        missing = next(agent for agent in self._names if agent not in actions)
        raise ValueError(f"actions must hold an action for every agent; {missing} has none")

    def _by_agent(self, values: Any) -> dict[str, Any]:
        result: dict[str, Any] = self._all_false.copy()  # a dict of the right size fills faster
        result.update(zip(self._names, values))  # noqa: B905 (the keyword is slow)
        return result

    def _observations(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        if self.batch.dynamics.shares_observations:
            everyones = np.ascontiguousarray(observations[0, 0])
            everyones.flags.writeable = False
            return self._by_agent(repeat(everyones))
        return self._by_agent(writable_rows(self.batch, observations))
