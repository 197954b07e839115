"""Markov congestion games: step by step in an environment, and play by play in `rollout`."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, cast

import numpy as np
from gymnasium import spaces

from mce_envs.agents.base import Entrant
from mce_envs.agents.entrants import make_players
from mce_envs.agents.mirror_descent import solve
from mce_envs.agents.tables import TableLearners
from mce_envs.arrays import NUMPY, Array, Engine, engine_of
from mce_envs.arrays.numpy_engine import keep_freed_memory
from mce_envs.arrays.sampling import in_proportion
from mce_envs.checks import check_numeric, check_size
from mce_envs.core.dynamics import Agents, Options, State, Use
from mce_envs.core.info import METRICS, Info, Metric
from mce_envs.core.rendering import Board, crowd_board
from mce_envs.core.repeated import Played, RepeatedPlay, agent_seats
from mce_envs.games import Game
from mce_envs.games.markov import MarkovCongestionGame
from mce_envs.games.markov.plays import Plays, Step, counts_of, hindsight_regret
from mce_envs.observations import Observation
from mce_envs.observations.parts import IN_MARKOV_GAMES, name_of, parts_of
from mce_envs.scenario import Scenario
from mce_envs.statistics import HISTORY, MEAN_WELFARE, STATES, Round, Statistic

_MOST_CELLS_TO_SOLVE = 500_000  # of one table, so that a first reset does not take minutes


class WholePlays(RepeatedPlay):
    """Repeated play of a Markov game: in each round the players pick tables, scored exactly."""

    game: MarkovCongestionGame

    def _outcome(self, game: Any, state: State, actions: Array) -> Any:
        return Plays(self.engine, game, actions)

    def seat(self, entrant: Entrant) -> Agents:
        return TableLearners(self.game, self.n_games, make_players(entrant))


@dataclass(frozen=True, kw_only=True)
class MarkovOptions(Options):
    """The options of an environment, with the defaults of a Markov game."""

    observation: Observation = ("features", "time")
    max_cycles: int | None = None


def _hindsight_regret(now: Round) -> Array:
    game = cast(MarkovCongestionGame, now.game)
    steps = game.horizon * (now.t == game.horizon)
    return hindsight_regret(now.engine, game, now.read(HISTORY), steps)


class StepInfo(Info):
    """The metrics of one play; by default both."""

    def __init__(self, scenario: Scenario, names: Any) -> None:
        super().__init__(scenario, tuple(self._known(scenario.stacked)) if names is None else names)

    def _known(self, game: Game) -> dict[str, Metric]:
        return {
            "welfare": Metric(lambda x: x.read(MEAN_WELFARE) * x.t, lambda _: 0, (MEAN_WELFARE,)),
            "hindsight_regret": Metric(_hindsight_regret, lambda _: 0, (HISTORY,)),
        }

    def _metric(self, name: Any, game: Game) -> Metric:
        if isinstance(name, str) and name in METRICS and name != "welfare":
            raise ValueError(
                f"the metric {name!r} needs many plays, and an episode of a Markov game is one: "
                "score a policy with metrics.ne_gap, or ask for welfare or hindsight_regret"
            )
        return super()._metric(name, game)


class MarkovPlay(RepeatedPlay):
    """An episode is one play of a Markov game, and a round is one of its steps."""

    options_type, info_type = MarkovOptions, StepInfo
    default_others, terminates = "equilibrium", True
    game: MarkovCongestionGame

    def __init__(
        self, e: Engine, scenario: Scenario, n_games: int, options: Options, use: Use
    ) -> None:
        if lacking := [x for x in parts_of(options.observation) if type(x) not in IN_MARKOV_GAMES]:
            raise ValueError(
                f"a Markov game has no observation {name_of(lacking[0])}; it has features, time, "
                "loads, last_action, reward and id"
            )
        super().__init__(e, scenario, n_games, options, use)
        game, self.max_cycles = self.game, self.game.horizon
        if options.max_cycles not in (None, game.horizon):
            raise ValueError(
                f"max_cycles must be the game's horizon, {game.horizon}; got {options.max_cycles}"
            )
        if options.warm_up:
            raise ValueError("warm_up needs learners, and in a Markov game `others` is a table")
        if HISTORY in self.statistics:
            plans = math.prod(game.process.successors.shape[:3]) * game.n_players
            cells = n_games * max(plans, game.horizon * max(game.n_players, game.n_resources + 1))
            advice = "ask for metrics='welfare', or play fewer games at once"
            check_size("hindsight_regret", cells, advice)
            keep_freed_memory(8 * cells)

    def _seated(self, options: Options) -> tuple[np.ndarray, Any]:
        n, others = self.scenario.n_players, options.others
        if others is None:
            return super()._seated(options)
        players = agent_seats(n, 1 if options.seats is None else options.seats)
        if len(players) == n > 1:
            raise ValueError(f"`others` has no seat, since the agents take all {n}")
        return players, TablePlayers(self.engine, self.scenario, others)

    def _own_statistics(self, use: Use) -> list[Statistic | None]:
        return [STATES, MEAN_WELFARE]

    def _outcome(self, game: Any, state: State, actions: Array) -> Any:
        return Step(self.engine, game, state.round, self.states(state), actions)

    def states(self, state: State) -> Array:
        return state.memory.statistics[0]

    def keep(self, now: Round) -> Played:
        return Played(now.outcome.actions, None, now.game.params.effects)

    def check_recorder(self) -> NoReturn:
        raise ValueError(
            "a recorder needs frequencies, and an episode of a Markov game has none: read `info`, "
            "or score a policy with metrics.ne_gap"
        )

    def _overview(self, state: State, last: Played | None) -> list[Array]:
        e, game = self.engine, self.game
        cells = self.states(state) + e.constant(game.population_of) * game.n_states
        shape = game.n_populations, game.n_states, self.n_games
        counts = counts_of(e, cells, shape[0] * shape[1]).reshape(shape)
        return [e.permute(counts, (1, 2, 0)) / e.constant(game.headcounts)]

    def board(self, state: State, last: Played | None, level: int, copy: int) -> Board:
        game = cast(MarkovCongestionGame, self.scenario.levels[level])
        title = f"Step {int(state.round)} of {game.horizon}, {game.n_players:,} players"
        shown = self._shown.measure(self._recalled(state, last))
        metrics = {name: float(x[copy]) for name, x in shown.items()}
        return crowd_board(game, self.engine.to_numpy(self.states(state))[copy], title, metrics)

    def state_space(self) -> spaces.Box:
        length = self.game.n_populations * self.game.n_states + 1
        return spaces.Box(0, 1, (length,), np.dtype(self.options.dtype).type)

    @cached_property
    def _shown(self) -> Info:
        return StepInfo(self.scenario, ("welfare", *self.info.names))


class NextActions(NamedTuple):
    """What `TablePlayers` do next, (games, n), and each copy's equilibrium if they play one."""

    actions: Array
    equilibria: Array


class TablePlayers:
    """`others` in a Markov game. They draw for every seat, and the agents overrule them in theirs.

    An equilibrium is solved when its level is first played, since a scenario may have thousands.
    """

    noise = 0

    def __init__(self, e: Engine, scenario: Scenario, others: Any) -> None:
        self._levels = cast(tuple[MarkovCongestionGame, ...], scenario.levels)
        game, self._solved = self._levels[0], cast(dict[int, np.ndarray], {})
        self.players, self._table = np.arange(game.n_players), None
        self.draws_at_reset = self.draws_per_round = game.n_players
        if isinstance(others, str) and others == "equilibrium" and e.name == "numpy":
            cells = math.prod(game.strategy_shape) * game.n_populations
            check_size("an equilibrium", cells, "give a table as `others`", _MOST_CELLS_TO_SOLVE)
            return
        others = engine_of(others).to_numpy(others) if hasattr(others, "shape") else others
        try:
            others = check_numeric("others", others)
        except (TypeError, ValueError):
            raise ValueError(
                "in a Markov game `others` must be a policy table, such as the `policy` of a run "
                f"of `play`, or on NumPy 'equilibrium'; got {others!r:.60}"
            ) from None
        self._table, batch = game.checked_policy(NUMPY, others, "others")
        if math.prod(batch) > 1:
            raise ValueError(f"others must be one policy, got a batch of shape {batch}")

    def start(self, now: Round, random: Array) -> NextActions:
        if self._table is not None:
            return self.after(NextActions(None, None), now, None, random)
        level = now.game.params.level
        levels = [0] if level is None else level[:, 0].tolist()
        for one in set(levels) - self._solved.keys():
            self._solved[one] = solve(NUMPY, self._levels[one])
        equilibria = np.concatenate([self._solved[one] for one in levels], axis=-2)
        return self.after(NextActions(None, equilibria), now, None, random)

    def after(self, memory: NextActions, now: Round, rewards: Array, random: Array) -> NextActions:
        e, game = now.engine, cast(MarkovCongestionGame, now.game)
        table = memory.equilibria if self._table is None else e.constant(self._table)
        weights = game.of_players(e, table[now.t % game.horizon], now.read(STATES))
        return memory._replace(actions=in_proportion(e, weights, random))
