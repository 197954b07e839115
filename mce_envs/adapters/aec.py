"""PettingZoo's agent-by-agent (AEC) API."""

from typing import Any

from gymnasium import spaces
from pettingzoo import AECEnv

from mce_envs.adapters.base import NamedAgentsAdapter, checked_action
from mce_envs.adapters.parallel import ParallelGameEnv
from mce_envs.registry import GameLike


class AECGameEnv(NamedAgentsAdapter, AECEnv):
    """The agents of `parallel_env` in turn. Nobody sees a round's choices before it ends.

    A round takes time linear in the number of agents; PettingZoo's own conversion is quadratic.
    """

    metadata = ParallelGameEnv.metadata

    def __init__(self, game: GameLike = None, **options: Any) -> None:
        self.parallel = ParallelGameEnv(game, **options)
        self._attach(self.parallel.batch)
        self.possible_agents = self.parallel.possible_agents
        self.agents: list[str] = []
        self._chosen: dict[str, Any] = {}
        self._observations: dict[str, Any] = {}

    def observation_space(self, agent: str) -> spaces.Box:
        return self.parallel.observation_space(agent)

    def action_space(self, agent: str) -> spaces.Space:
        return self.parallel.action_space(agent)

    def observe(self, agent: str) -> Any:
        self.parallel.check_agent(agent)
        if not self._observations:
            raise RuntimeError("call reset() before observe()")
        return self._observations[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._observations, self.infos = self.parallel.reset(self._episode_seed(seed), options)
        self.agents = list(self.parallel.agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = self.rewards.copy()
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = self.terminations.copy()
        self._chosen, self.agent_selection = {}, self.agents[0]

    def step(self, action: Any) -> None:
        if self.agents and self.batch.is_over:
            self._leave(action)
            return
        self.batch.check_running()
        agent, first = self.agent_selection, not self._chosen
        self._chosen[agent] = checked_action(self.batch, len(self._chosen), action)
        self._cumulative_rewards[agent] = 0.0
        if len(self._chosen) == len(self.agents):
            self._play_round()
        elif first:
            self.rewards = dict.fromkeys(self.agents, 0.0)
        self.agent_selection = self.agents[len(self._chosen)]

    def close(self) -> None:
        """There is nothing to release."""

    def _play_round(self) -> None:
        chosen, self._chosen = self._chosen, {}
        results = self.parallel.step(chosen)
        self._observations, self.rewards, self.terminations, self.truncations, self.infos = results
        self._cumulative_rewards = self.rewards.copy()

    def _leave(self, action: Any) -> None:
        agent = self.agent_selection
        if action is not None:
            raise ValueError(f"the episode has ended: the action of {agent} must be None")
        if len(self.agents) == len(self.possible_agents):
            self.rewards = dict.fromkeys(self.agents, 0.0)
        tables = self.rewards, self._cumulative_rewards, self.terminations, self.truncations
        for table in (*tables, self.infos):
            del table[agent]
        del self.agents[0]
        if self.agents:
            self.agent_selection = self.agents[0]
