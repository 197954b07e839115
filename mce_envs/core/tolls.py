"""Toll setting: learners drive, and the one agent is an authority that sets their tolls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, cast

import numpy as np
from gymnasium import spaces

from mce_envs.agents.base import Authority, Entrant, View
from mce_envs.agents.entrants import make_authority, make_players
from mce_envs.arrays import NUMPY, Array, Engine
from mce_envs.checks import LARGEST_PAYOFF, check_finite, check_float, check_int, check_shape
from mce_envs.core.dynamics import Agents, Options, State, Use
from mce_envs.core.info import Info
from mce_envs.core.learners import Learners
from mce_envs.core.repeated import Played, RepeatedPlay
from mce_envs.core.rng import Draws
from mce_envs.games import CongestionGame, Game
from mce_envs.observations.observer import finite_bounds
from mce_envs.scenario import Scenario, TolledScenario
from mce_envs.statistics import Round, Statistic


@dataclass(frozen=True, kw_only=True)
class TollOptions:
    """The options of `toll_env`, which describes them."""

    drivers: Any = "jsfp"
    tollable: Sequence[Any] | None = None
    max_toll: float | None = None
    period: int = 5
    max_cycles: int = 100
    metrics: str | Sequence[str] = ("mean_welfare", "revenue", "pure_ne_gap")
    tolls: None = None  # a game's option, which would otherwise pass unnoticed

    def __post_init__(self) -> None:
        if self.tolls is not None:
            raise TypeError("toll_env takes no option 'tolls': the authority sets the tolls itself")
        if self.drivers is None:
            raise TypeError("drivers must be a learner, its name, or (learner, count) pairs")
        check_int("period", self.period, 1)


@dataclass(frozen=True)
class PeriodWelfare(Statistic):
    """The summed welfare of the rounds since the tolls were last set, (games,)."""

    period: int

    def start(self, now: Round) -> Array:
        return now.engine.full((now.n_games,), 0)

    def update(self, value: Array, now: Round) -> Array:
        return value * ((now.t - 1) % self.period > 0) + now.outcome.welfare


class TollSetting(RepeatedPlay):
    """Repeated play among `drivers`, whose tolls the agent replaces every `period` rounds."""

    options_type, default_game = TollOptions, "braess"
    action_hint = ", with one toll per tollable resource"
    scenario: TolledScenario

    def __init__(
        self, e: Engine, scenario: Scenario, n_games: int, options: TollOptions, use: Use
    ) -> None:
        if not isinstance(first := scenario.levels[0], CongestionGame):
            family = type(first).__name__
            raise ValueError(f"tolls need a congestion game without states; got a {family}")
        if not e.is_like(NUMPY):
            raise ValueError("tolls are set on the engine numpy, with the precision float64")
        if (info := Info(scenario, options.metrics)).per_player:
            raise ValueError(f"metrics must hold one number per game; {info.per_player[0]} doesn't")
        self.tollable = _checked_tollable(first, options.tollable)
        self.max_toll, self.period = _checked_max_toll(scenario, options.max_toll), options.period
        self._welfare = PeriodWelfare(self.period)
        metrics = ("welfare", *info.names)
        driving = Options(others=options.drivers, max_cycles=options.max_cycles, metrics=metrics)
        tolled = TolledScenario(scenario, self.tollable, self.max_toll)
        super().__init__(e, tolled, n_games, driving, use)
        self.action_shape, self._space = (len(self.tollable),), self.observation_space()

    def _seated(self, options: Options) -> tuple[np.ndarray, Learners | None]:
        drivers, everyone = make_players(options.others), np.arange(self.scenario.n_players)
        return np.arange(0), Learners(self.engine, self.scenario, self.n_games, drivers, everyone)

    def _observed_statistics(self, use: Use) -> list[Statistic | None]:
        return [self._welfare]

    def step(self, state: State, actions: Array, random: Draws[Array]) -> tuple[State, Round]:
        if actions is not None and state.round % self.period == 0:
            params = self.scenario.charged(NUMPY, state.params or self.game.params, actions[:, 0])
            state = state._replace(params=params)
        return super().step(state, None, random)

    def observe(self, now: Round) -> tuple[Array, Array | None, dict[str, Array]]:
        rewards = None if now.is_reset else now.read(self._welfare)[:, None] / self.period
        return self.traffic(now)[:, None], rewards, self.info.measure(now)

    def traffic(self, now: Round) -> np.ndarray:
        """Return the authority's observation, (games, d): loads, costs without tolls, and tolls."""
        game = cast(CongestionGame, now.game.without_transfers())
        loads = np.zeros((self.n_games, game.n_resources))
        if not now.is_reset:
            loads = game.loads_of(NUMPY, now.outcome.counts)
        costs = 0.0 - game.rewards_at(NUMPY, np.maximum(loads.T[..., None], 1.0))[0, ..., 0].T
        shares = _amounts(now.game)[self.tollable, :, 0].T / self.max_toll
        shares = np.broadcast_to(shares, (self.n_games, len(self.tollable)))
        rows = np.hstack([loads / game.n_players, costs, shares])
        return np.clip(rows, self._space.low, self._space.high).astype(np.float32)

    def check_recorder(self) -> NoReturn:
        raise ValueError(
            "a recorder cannot follow an authority's tolls: read the metrics in `info`"
        )

    def seat(self, entrant: Entrant) -> Agents:
        return SeatedAuthority(self, make_authority(entrant))

    def current_game(self, state: State, last: Played | None, level: int, copy: int) -> Game:
        game = cast(CongestionGame, super().current_game(state, last, level, copy))
        if last is None:
            return game
        amounts = _amounts(self.game_with(state.params))[:, [copy]]
        return game.replaced(params=game.charging(NUMPY, game.params, amounts))

    def observation_space(self) -> spaces.Box:
        largest = self.scenario.largest_cost() or 1.0
        bounds = [(0, 1), finite_bounds((-largest, largest), "float32"), (0, 1)]
        lengths = [self.scenario.n_resources, self.scenario.n_resources, len(self.tollable)]
        return spaces.Box(*np.repeat(np.array(bounds, np.float32), lengths, axis=0).T)

    @property
    def n_agents(self) -> int:
        return 1

    def agent_name(self, seat: int) -> str:
        return "the authority"

    def checked(self, actions: Any, seats: slice = slice(None)) -> np.ndarray:
        actions = check_finite("the tolls of an action", actions)
        if actions.shape != (shape := (self.n_games, 1, *self.action_shape)):
            raise ValueError(f"actions must have shape {shape}, got {actions.shape}")
        if (outside := (actions < 0) | (actions > 1)).any():
            raise ValueError(
                "an action must hold tolls from 0 to 1, as shares of max_toll; got "
                f"{actions[outside][0]} for resource {self.tollable[np.argwhere(outside)[0, -1]]}"
            )
        return actions


class AuthorityMemory(NamedTuple):
    """The tolls (games, 1, k) that an authority sets next, and its own memory."""

    actions: np.ndarray
    own: Any


class SeatedAuthority:
    """An authority in the agent's seat. It decides at the reset, and after each period."""

    draws_at_reset = draws_per_round = noise = 0

    def __init__(self, dynamics: TollSetting, authority: Authority) -> None:
        self._dynamics, self._authority = dynamics, authority

    def start(self, now: Round, random: Array) -> AuthorityMemory:
        return self.decide(None, self._dynamics.traffic(now), now.game)

    def after(
        self, memory: AuthorityMemory, now: Round, rewards: Array, random: Array
    ) -> AuthorityMemory:
        if now.t % self._dynamics.period or now.t == now.max_cycles:
            return memory
        return self.decide(memory, self._dynamics.traffic(now), now.game)

    def decide(
        self, memory: AuthorityMemory | None, observations: np.ndarray, game: Game
    ) -> AuthorityMemory:
        """Let the authority answer `observations` (games, d); at the reset `memory` is None."""
        dynamics, authority = self._dynamics, self._authority
        tollable, n_resources = list(dynamics.tollable), dynamics.scenario.n_resources
        rows = observations.astype(np.float64)
        loads, costs, tolls = np.split(rows, [n_resources, 2 * n_resources], axis=1)
        shown = cast(CongestionGame, game) if authority.needs_game else None
        parts = loads[:, tollable], costs[:, tollable], tolls
        view = View(rows.astype(np.float32), *parts, tollable, dynamics.max_toll, shown)
        actions, own = authority.act(authority.start(view) if memory is None else memory.own, view)
        actions = check_finite("the authority's actions", actions)
        rule = "have shape (games, tollable resources)"
        check_shape("the authority's actions", actions.shape, tolls.shape, rule)
        return AuthorityMemory(dynamics.checked(actions.astype(np.float32)[:, None]), own)


def _amounts(game: Game) -> np.ndarray:
    """Return the fixed tolls in money, (resources, games or 1, 1)."""
    assert game.params.tolls is not None
    return game.params.tolls.amounts


def _checked_tollable(game: CongestionGame, tollable: Any) -> tuple[int, ...]:
    if tollable is None:
        return tuple(range(game.n_resources))
    numbers = tuple(game.numbers_of("tollable", tollable))
    if not numbers or len(set(numbers)) < len(numbers):
        raise ValueError(
            f"tollable must name one or more resources, each once; got {tollable!r:.60}"
        )
    return numbers


def _checked_max_toll(scenario: Scenario, given: Any) -> float:
    """Return `given`, or else the mean cost of uniform play, in money; 1 if that is 0."""
    values = np.array([cast(CongestionGame, level).values_of_time for level in scenario.levels])
    if given is None:
        welfare = Info(scenario, "welfare").at_reset["welfare"]
        return float(np.mean(abs(welfare) * values.mean(axis=1))) or 1.0
    highest = LARGEST_PAYOFF * min(values.min(), 1)
    if not 0 < check_float("max_toll", given) <= highest:
        raise ValueError(f"max_toll must be above 0 and at most {highest:g}, got {given}")
    return float(given)
