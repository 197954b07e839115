"""Repeated play: the players meet in a one-shot game, round after round."""

from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from gymnasium import spaces

from mce_envs.agents.base import Entrant
from mce_envs.agents.entrants import make_players
from mce_envs.arrays import Array, Engine
from mce_envs.arrays.sampling import in_proportion
from mce_envs.checks import check_int, check_list, check_size
from mce_envs.core.dynamics import Agents, Dynamics, Options, State, Use
from mce_envs.core.info import Info
from mce_envs.core.learners import Learners, LearnersMemory
from mce_envs.core.rendering import Board, board_of
from mce_envs.core.rng import Draws
from mce_envs.games import Game
from mce_envs.games.base import Outcome
from mce_envs.games.params import Effects
from mce_envs.observations import parts_of
from mce_envs.observations.observer import Observer
from mce_envs.observations.parts import Zero
from mce_envs.scenario import Scenario
from mce_envs.statistics import CENTROIDS, MEAN_WELFARE, Count, Round, Statistic, in_order


class PlayMemory(NamedTuple):
    """What the changes remember, the values of the statistics, and the memory of `others`."""

    changes: tuple[Any, ...] | None
    statistics: tuple[Any, ...]
    others: LearnersMemory | None


class Played(NamedTuple):
    """What is kept of the last round: all players' actions, their counts, and its changes."""

    actions: Array
    counts: Array
    effects: Effects


class RepeatedPlay(Dynamics):
    """Agents in the seats `players`, and the learners `others` in the rest.

    Attributes:
        statistics: All that the agents' observations, the metrics and the rendering read.
    """

    info_type = Info

    def __init__(
        self, e: Engine, scenario: Scenario, n_games: int, options: Options, use: Use
    ) -> None:
        super().__init__(e, scenario, n_games, options, use)
        self.max_cycles = cast(int, options.max_cycles)
        self.info = self.info_type(scenario, options.metrics)
        self.action_shape = (scenario.n_actions,) if options.action_mode == "mixed" else ()
        self.players, self.others = self._seated(options)
        self._seat_order = _seat_order(self.players, self.others)

        if use != "rollout":
            self.info.at_reset  # noqa: B018 (refuses now what has no exact value)
        self.statistics = in_order(
            [*self._own_statistics(use), *self.info.statistics, *self._observed_statistics(use)]
        )

        noise = sum(statistic.draws(self.game) for statistic in self.statistics)
        at_reset = per_round = 0
        if self.others:
            at_reset, per_round = self.others.draws_at_reset, self.others.draws_per_round
            noise += self.others.noise
        mixed = len(self.players) if self.action_shape else 0
        self.draws_at_reset = Draws(int(len(scenario.levels) > 1), noise, 0, at_reset)
        self.draws_per_round = Draws(scenario.draws, noise, mixed, per_round)
        check_size(
            "a round's noise", (noise + scenario.draws) * n_games, "play fewer games at once"
        )

    def _seated(self, options: Options) -> tuple[np.ndarray, Learners | None]:
        """Return the agents' seats, and the learners in the others."""
        n = self.scenario.n_players
        if options.others is None:
            if len(players := agent_seats(n, n if options.seats is None else options.seats)) < n:
                raise ValueError(
                    f"seats leaves {n - len(players)} players: name their learner in `others`"
                )
            return players, None
        others = make_players(options.others)
        players = others.left_over(n) if options.seats is None else agent_seats(n, options.seats)
        rest = np.delete(np.arange(n), players)
        learners = Learners(self.engine, self.scenario, self.n_games, others, rest)
        return players, learners if len(rest) else None

    def _own_statistics(self, use: Use) -> list[Statistic | None]:
        """Return what `global_state` and `board` read."""
        # A gap is never shown without the mean welfare; with nothing to show, skip its cost.
        self._shows_gaps = use == "rendering" or bool(self.info.names)
        return [] if use == "rollout" else [CENTROIDS, MEAN_WELFARE if self._shows_gaps else None]

    def _outcome(self, game: Game, state: State, actions: Array) -> Outcome:
        return Outcome(self.engine, game, actions)

    def _observed_statistics(self, use: Use) -> list[Statistic | None]:
        """Prepare the agents' observations, and return the statistics that they read."""
        parts = parts_of(() if use == "rollout" else self.options.observation) or (Zero(),)
        self.observer = Observer(
            self.scenario, self.n_games, parts, self.players, self.options.dtype
        )
        self.shares_observations = self.observer.shared
        return self.observer.statistics

    def reset(self, levels: Array, length: Count, random: Draws[Array]) -> tuple[State, Round]:
        e, params = self.engine, self.params_of(levels)
        now = Round(e, self.game_with(params), self.n_games, 0)
        now.noise = e.asarray(random.noise)
        statistics = now.start(self.statistics)
        others = self.others.start(now, e.asarray(random.learners)) if self.others else None
        changes = self.scenario.reset_changes(e, self.n_games)
        return State(0, length, params, PlayMemory(changes, statistics, others)), now

    def step(self, state: State, actions: Array, random: Draws[Array]) -> tuple[State, Round]:
        e, t, game, params = self.engine, state.round + 1, self.game, state.params
        changes, statistics, others = state.memory
        if changes is not None:
            numbers, unchanged = e.asarray(random.scenario), params or game.params
            params, changes = self.scenario.apply_changes(e, unchanged, changes, t, numbers)
        if params:
            game = game.replaced(params=params)

        if self.options.action_mode == "mixed":
            actions = drawn_actions(e, actions, e.asarray(random.actions))
        if others:
            actions = self._joint_action(actions, others.actions)

        now = Round(e, game, self.n_games, t)
        now.outcome = outcome = self._outcome(game, state, actions)
        is_own = self.options.reward_mode == "own"
        now.rewards = outcome.payoffs if is_own else self._shared_rewards(outcome)
        now.max_cycles = state.length
        if random.noise.shape[1]:
            now.noise = e.asarray(random.noise)
        statistics = now.update(self.statistics, statistics)
        if self.others:
            others = self.others.after(others, now, outcome.payoffs, e.asarray(random.learners))
        return State(t, state.length, state.params, PlayMemory(changes, statistics, others)), now

    def _joint_action(self, agents: Array | None, learners: Array) -> Array:
        if agents is None:
            return learners
        e, order = self.engine, self._seat_order
        joint = e.xp.concat([agents, learners], axis=1)
        return joint if order is None else e.take(joint, e.constant(order), 1)

    def _shared_rewards(self, outcome: Outcome) -> Array:
        """Return the team's mean payoff, or the welfare, for every player."""
        e, shared = self.engine, outcome.welfare
        if self.options.reward_mode == "team":
            of_agents = outcome.payoffs[:, self.observer.selection(e)]
            shared = e.sum_over_players(of_agents) / len(self.players)
        return shared[:, None] + e.full((1, self.scenario.n_players), 0)

    def observe(self, now: Round) -> tuple[Array, Array | None, dict[str, Array]]:
        observations, metrics = self.observer.observe(now), self.info.measure(now)
        rewards = None if now.is_reset else now.rewards
        if self.others:
            e, players = self.engine, self.engine.constant(self.players)
            rewards = None if rewards is None else e.take(rewards, players, 1)
            metrics |= {name: e.take(metrics[name], players, 1) for name in self.info.per_player}
        return observations, rewards, metrics

    def seat(self, entrant: Entrant) -> Agents:
        mixture = make_players(entrant)
        return Learners(self.engine, self.scenario, self.n_games, mixture, self.players)

    def keep(self, now: Round) -> Played:
        return Played(now.outcome.actions, now.outcome.counts, now.game.params.effects)

    def game_in_play(self, state: State, last: Played | None) -> Game:
        params = state.params
        if last and self.scenario.changes:
            params = (params or self.game.params)._replace(effects=last.effects)
        return self.game_with(params)

    def current_game(self, state: State, last: Played | None, level: int, copy: int) -> Game:
        effects = self.game_in_play(state, last).params.effects
        return self.scenario.levels[level].as_played(effects, copy)

    def _overview(self, state: State, last: Played | None) -> list[Array]:
        """Return the parts of `global_state` before the time, each (length, games, populations)."""
        centroids = self._recalled(state, last).read(CENTROIDS)
        counts = last.counts if last else centroids * 0
        return [centroids, counts / self.engine.constant(self.game.headcounts)]

    def global_state(self, state: State, last: Played | None) -> Array:
        e, parts = self.engine, self._overview(state, last)
        rows = [e.permute(x, (1, 2, 0)).reshape(self.n_games, -1) for x in parts]
        rows.append(e.minimum((e.full((self.n_games, 1), 0) + state.round) / state.length, 1.0))
        return e.astype(e.xp.concat(rows, axis=1), getattr(e.xp, self.options.dtype))

    def board(self, state: State, last: Played | None, level: int, copy: int) -> Board:
        e, now = self.engine, self._recalled(state, last)
        when, actions = "Before round 1: metrics of uniform play", None
        if last:
            when = f"Round {int(state.round)} of {int(state.length)}"
            actions = e.to_numpy(last.actions)[copy]
            now.outcome = Outcome(e, now.game, last.actions)
        metrics = {name: float(x[copy]) for name, x in self._shown.measure(now).items()}
        game = self.current_game(state, last, level, copy)
        return board_of(game, actions, f"{when}, {game.n_players:,} players", metrics)

    def observation_space(self) -> spaces.Box:
        low, high = self.observer.bounds()
        return spaces.Box(low, high, dtype=low.dtype.type)

    def state_space(self) -> spaces.Box:
        length = 2 * self.scenario.n_populations * self.scenario.n_actions + 1
        return spaces.Box(0, 1, (length,), np.dtype(self.options.dtype).type)

    def _recalled(self, state: State, last: Played | None) -> Round:
        t = state.round if last else 0
        now = Round(self.engine, self.game_in_play(state, last), self.n_games, t)
        now.recall(self.statistics, state.memory.statistics)
        return now

    @cached_property
    def _shown(self) -> Info:
        always = ["pure_ne_gap", "welfare", "mean_welfare"] if self._shows_gaps else ["welfare"]
        names = [name for name in self.info.names if name not in self.info.per_player]
        return Info(self.scenario, names + always)


def agent_seats(n: int, seats: Any) -> np.ndarray:
    """Return the players that the option `seats` names, in increasing order."""
    if not isinstance(seats, range) and np.ndim(seats) == 0:
        return np.arange(check_int("seats", seats, 1, n))
    given = check_list("seats", seats, "players", n)
    chosen = [check_int("each of seats", i, 0, n - 1) for i in given]
    if not chosen or chosen != sorted(set(chosen)):
        raise ValueError(f"seats must list different players in increasing order, got {chosen}")
    return np.array(chosen)


def drawn_actions(e: Engine, weights: Array, random: Array) -> Array:
    """Return actions (games, k) drawn from `weights` (games, k, m); all zeros is uniform."""
    by_action = e.permute(e.asarray(weights), (2, 0, 1))
    weights = by_action.reshape(-1).reshape(by_action.shape)  # players last in memory too
    return in_proportion(e, e.xp.where(e.max(weights, 0) > 0, weights, 1.0), random)


def _seat_order(agents: np.ndarray, others: Learners | None) -> np.ndarray | None:
    """Return each player's place among the agents' actions followed by the learners'.

    An agent overrules a learner in the same seat. None stands for places that are in order already.
    """
    if others is None:
        return None
    order = np.empty(len(np.union1d(agents, others.players)), np.int64)
    order[others.players] = len(agents) + np.arange(len(others.players))
    order[agents] = np.arange(len(agents))
    is_in_order = np.array_equal(order, np.arange(len(agents) + len(others.players)))
    return None if is_in_order else order


class WarmedUp(RepeatedPlay):
    """Repeated play in which `others` first play some rounds alone, in all seats.

    Those rounds have no changes, and only the learners remember them. Afterwards they go on
    choosing for all seats, and the agents overrule them in theirs.
    """

    def _seated(self, options: Options) -> tuple[np.ndarray, Learners | None]:
        n, self.warm_up = self.scenario.n_players, options.warm_up
        others = None if options.others is None else make_players(options.others)
        seats = others.left_over(n) if others and options.seats is None else options.seats
        if not others or len(players := agent_seats(n, seats)) == n:
            raise ValueError("warm_up needs learners: leave some `seats` to `others`")
        everyone = np.arange(n)
        learners = Learners(
            self.engine, self.scenario, self.n_games, others, everyone, self.warm_up
        )
        self.draws_in_warm_up = Draws(0, learners.noise, 0, learners.draws_per_round)
        return players, learners

    def rehearse(self, state: State, random: Draws[Array]) -> State:
        assert self.others is not None
        e, game, memory = self.engine, self.game_with(state.params), state.memory.others
        now = Round(e, game, self.n_games, 0)
        now.outcome = Outcome(e, game, memory.actions)
        now.max_cycles, now.noise = state.length, e.asarray(random.noise)
        memory = self.others.after(memory, now, now.outcome.payoffs, e.asarray(random.learners))
        return state._replace(memory=state.memory._replace(others=memory))
