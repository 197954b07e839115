"""The array environment of a toll authority: learners drive, and the one agent sets their tolls."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from mce_envs.adapters.batch import BatchEnv
from mce_envs.adapters.options import game_with_options
from mce_envs.arrays import NUMPY
from mce_envs.checks import LARGEST_PAYOFF, Fixed, check_finite, check_float, check_int
from mce_envs.core.info import Info
from mce_envs.games import CongestionGame, Game
from mce_envs.observations.observer import finite_bounds
from mce_envs.registry import GameLike
from mce_envs.scenario import Scenario, TolledScenario, as_scenario

Metrics = dict[str, np.ndarray]


class TollBatch(BatchEnv):
    """`n_games` copies of `toll_env`, as arrays with one agent each. `round` counts rounds."""

    tollable, max_toll, period = Fixed[tuple[int, ...]](), Fixed[float](), Fixed[int]()

    def __init__(
        self,
        game: GameLike = None,
        n_games: int = 1,
        *,
        drivers: Any = "jsfp",
        tollable: Sequence[Any] | None = None,
        max_toll: float | None = None,
        period: int = 5,
        max_cycles: int = 100,
        metrics: str | Sequence[str] = ("mean_welfare", "revenue", "pure_ne_gap"),
        render_mode: str | None = None,
        **game_options: Any,
    ) -> None:
        if "tolls" in game_options:
            raise TypeError("toll_env takes no option 'tolls': the authority sets the tolls itself")
        if drivers is None:
            raise TypeError("drivers must be a learner, its name, or (learner, count) pairs")
        given = game_with_options("braess" if game is None else game, game_options, TollBatch)
        scenario = as_scenario(given)
        levels = [level for level in scenario.levels if isinstance(level, CongestionGame)]
        if not levels:
            family = type(scenario.levels[0]).__name__
            raise ValueError(f"tolls need a congestion game: a {family} has no resources")
        self.tollable = _checked_tollable(levels[0], tollable)
        self.max_toll = _checked_max_toll(scenario, levels, max_toll)
        self.period = check_int("period", period, 1)
        if (info := Info(scenario, metrics)).per_player:
            raise ValueError(f"metrics must hold one number per game; {info.per_player[0]} doesn't")
        self._tolled = TolledScenario(scenario, self.tollable, self.max_toll)
        super().__init__(
            self._tolled,
            n_games,
            max_cycles=max_cycles,
            metrics=("welfare", *info.names),
            others=drivers,
            render_mode=render_mode,
        )
        vars(self).update(game=given, n_agents=1)
        self._compile()
        self._actions = np.zeros((self.n_games, len(self.tollable)))

    def _agent_seats(self, seats: Any, others: Any) -> np.ndarray:
        return np.arange(0)

    @property
    def max_cycles(self) -> int:
        """The number of the authority's steps after which an episode is truncated."""
        return self._max_cycles // self.period

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self._end_after(check_int("max_cycles", steps, 1) * self.period)

    @property
    def steps(self) -> int:
        return self.round // self.period

    @cached_property
    def single_observation_space(self) -> spaces.Box:
        largest = self._tolled.largest_cost() or 1.0
        bounds = [(0, 1), finite_bounds((-largest, largest), "float32"), (0, 1)]
        lengths = [self.scenario.n_resources, self.scenario.n_resources, len(self.tollable)]
        return spaces.Box(*np.repeat(np.array(bounds, np.float32), lengths, axis=0).T)

    def new_action_space(self) -> spaces.Box:
        return spaces.Box(0, 1, (len(self.tollable),))

    def checked(self, actions: Any, players: np.ndarray | None = None) -> np.ndarray:
        actions = check_finite("the tolls of an action", actions)
        if actions.shape != (shape := (self.n_games, 1, len(self.tollable))):
            raise ValueError(f"actions must have shape {shape}, got {actions.shape}")
        if (outside := (actions < 0) | (actions > 1)).any():
            raise ValueError(
                "an action must hold tolls from 0 to 1, as shares of max_toll; got "
                f"{actions[outside][0]} for resource {self.tollable[np.argwhere(outside)[0, -1]]}"
            )
        return actions

    def begin(self, seed: Any = None, options: Any = None) -> tuple[np.ndarray, Metrics]:
        metrics = super().begin(seed, options)[1]
        self._actions = np.zeros_like(self._actions)
        return self._observe(), metrics

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, Metrics]:
        assert self._state is not None
        self._actions = actions[:, 0]
        params = self._tolled.charged(
            NUMPY, self._state.params or self.spec.game.params, self._actions
        )
        self._state, total = self._state._replace(params=params), np.zeros(self.n_games)
        for _ in range(self.period):
            metrics = super().advance(None)[2]
            total += metrics["welfare"]
        return self._observe(), total[:, None] / self.period, metrics

    def current_game(self, game: int = 0) -> Game:
        game = check_int("game", game, 0, self.n_games - 1)
        effects, level = (
            self.game_in_play().params.effects,
            self.scenario.levels[self._levels[game]],
        )
        params = self._tolled.charged(NUMPY, level.params, self._actions[[game]])
        return level.replaced(params=params).as_played(effects, game)

    def _observe(self) -> np.ndarray:
        game, space = self.game_in_play().without_transfers(), self.single_observation_space
        assert isinstance(game, CongestionGame)
        loads = np.zeros((self.n_games, game.n_resources))
        if self._played:
            loads = game.loads_of(NUMPY, self._played.counts)
        costs = 0.0 - game.rewards_at(NUMPY, np.maximum(loads.T[..., None], 1.0))[0, ..., 0].T
        rows = np.hstack([loads / game.n_players, costs, self._actions])
        return np.clip(rows, space.low, space.high).astype(np.float32)[:, None]


def _checked_tollable(game: CongestionGame, tollable: Any) -> tuple[int, ...]:
    if tollable is None:
        return tuple(range(game.n_resources))
    numbers = tuple(game.numbers_of("tollable", tollable))
    if not numbers or len(set(numbers)) < len(numbers):
        raise ValueError(
            f"tollable must name one or more resources, each once; got {tollable!r:.60}"
        )
    return numbers


def _checked_max_toll(scenario: Scenario, levels: Sequence[CongestionGame], given: Any) -> float:
    """Return `given`, or else the mean cost of uniform play, in money; 1 if that is 0."""
    values = np.array([level.values_of_time for level in levels])
    if given is None:
        welfare = Info(scenario, "welfare").at_reset["welfare"]
        return float(np.mean(abs(welfare) * values.mean(axis=1))) or 1.0
    highest = LARGEST_PAYOFF * min(values.min(), 1)
    if not 0 < check_float("max_toll", given) <= highest:
        raise ValueError(f"max_toll must be above 0 and at most {highest:g}, got {given}")
    return float(given)
