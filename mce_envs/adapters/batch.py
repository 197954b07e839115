"""The array environment, on which every other adapter is built."""

import warnings
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from mce_envs.adapters.options import game_with_options, level_in
from mce_envs.adapters.rendering import RENDERERS, board_of
from mce_envs.arrays import NUMPY, Array, Engine, get_engine
from mce_envs.checks import Fixed, check_int, lookup
from mce_envs.core.info import Info
from mce_envs.core.recorder import Recorder, Scores, Stop
from mce_envs.core.rng import Draws, Rng
from mce_envs.core.spec import Spec, agent_seats
from mce_envs.core.step import State, draw_levels, feedback, reset, step
from mce_envs.games import Game
from mce_envs.games.inputs import checked_actions, checked_weights
from mce_envs.games.outcome import Outcome
from mce_envs.games.params import Effects
from mce_envs.observations import Observation
from mce_envs.registry import GameLike
from mce_envs.scenario import Scenario, as_scenario
from mce_envs.statistics import CENTROIDS, MEAN_WELFARE, Round


class Played(NamedTuple):
    """What is kept of the last round: all players' actions, their counts, and its changes."""

    actions: Array
    counts: Array
    effects: Effects


class BatchEnv:
    """`n_games` copies of a repeated game, as arrays. It does not reset itself.

    With k agents, actions and rewards are (n_games, k) and observations (n_games, k, d). Flags and
    metrics are (n_games,), except that `regret` is (n_games, k). Observations may be read-only.

    Args:
        game: A game, a scenario, or a spec string that names one; by default `parallel_roads()`.
        n_games: The number of copies.
        observation: A part, or a tuple of parts, from `mce_envs.observations`.
        max_cycles: The number of rounds after which an episode is truncated.
        metrics: The names of the metrics in `info`; by default the game's own default ones.
        dtype: That of the observations, float32 or float64.
        others: A learner, its name, or (learner, count) pairs, for the seats without an agent.
        seats: The agents' seats: a count, from player 0 on, or a list of players. By default all
            of them, or those that `others` leaves; one seat beside a single learner.
        warm_up: Rounds that `others` play at each reset, in all seats and without changes, before
            the agents take theirs. The counts in `others` then cover all players. No observation
            or metric includes these rounds.
        reward_mode: "own"; "team", the mean payoff of the agents' seats; or "welfare".
        action_mode: "discrete", or "mixed": an action is m weights from 0 to 1, from which the
            environment draws. All zeros is uniform.
        recorder: A `Recorder` that scores the rounds played here.
        engine: "numpy", "jax" or "torch". Each accepts NumPy actions and returns its own arrays.
        device: The engine's device, such as "cuda".
        precision: "float64", or "float32" for speed at the cost of exact gaps.
        render_mode: "ansi" for text, "rgb_array" for a picture, or "human" to print every round.
        **game_options: Those of a game that is named by a string, such as `n_players` or `tolls`.

    Attributes:
        round: The number of rounds played in this episode.
        final_metrics: The metrics at the end of the last finished episode, or None.
    """

    metadata: dict[str, Any] = {"render_modes": list(RENDERERS), "render_fps": 10}  # noqa: RUF012
    game, scenario, engine = Fixed[Game | Scenario](), Fixed[Scenario](), Fixed[Engine]()
    n_games, n_agents, players = Fixed[int](), Fixed[int](), Fixed[np.ndarray]()
    recorder, metric_names = Fixed[Recorder | None](), Fixed[tuple[str, ...]]()

    def __init__(
        self,
        game: GameLike = None,
        n_games: int = 1,
        *,
        observation: Observation = "centroid",
        max_cycles: int = 200,
        metrics: str | Sequence[str] | None = None,
        dtype: Any = "float32",
        others: Any = None,
        seats: int | Sequence[int] | None = None,
        warm_up: int = 0,
        reward_mode: str = "own",
        action_mode: str = "discrete",
        recorder: Recorder | None = None,
        engine: str = "numpy",
        device: Any = None,
        precision: str = "float64",
        render_mode: str | None = None,
        **game_options: Any,
    ) -> None:
        self.engine = e = get_engine(engine, device, precision)
        self.game = game_with_options(game, game_options, BatchEnv)
        self.scenario = scenario = as_scenario(self.game)
        self._state: State | None = None
        self._played: Played | None = None
        self.round = self.episodes = 0
        self.max_cycles = max_cycles
        if render_mode is not None:
            lookup("render_mode", render_mode, RENDERERS)
        self.render_mode = render_mode
        # A gap is never shown without the mean welfare; with nothing to show, skip its cost.
        self._shows_gaps = render_mode is not None or bool(Info(scenario, metrics).names)
        self.spec = spec = Spec(
            e,
            scenario,
            n_games,
            self._agent_seats(seats, others),
            others,
            observation=observation,
            metrics=metrics,
            dtype=dtype,
            reward_mode=reward_mode,
            action_mode=action_mode,
            warm_up=warm_up,
            also_keep=[CENTROIDS, MEAN_WELFARE] if self._shows_gaps else [CENTROIDS],
        )
        self.n_games, self.players, self.n_agents = spec.n_games, spec.players, len(spec.players)
        self.metric_names, self.recorder = spec.info.names, recorder
        self.recorders = [] if recorder is None else [self._checked_recorder(recorder)]
        self.final_metrics: dict[str, Array] | None = None
        self._levels = np.zeros(self.n_games, np.int64)
        self._rng = Rng(precision, self.n_games, spec.draws_at_reset, spec.draws_per_round)
        self._compile()

    def _agent_seats(self, seats: Any, others: Any) -> np.ndarray:
        return agent_seats(self.scenario.n_players, seats, others)

    def _checked_recorder(self, recorder: Any) -> Recorder:
        if not isinstance(recorder, Recorder):
            raise TypeError(f"recorder must be a Recorder, got {recorder!r:.60}")
        is_alike = recorder.n_games == self.n_games and recorder.engine.is_like(self.engine)
        if not is_alike or not recorder.scenario.equals(self.scenario):
            raise ValueError(
                "recorder must have this environment's game, n_games and engine, with its device "
                "and precision"
            )
        return recorder

    def _compile(self) -> None:
        e = self.engine
        self._reset = e.compile(partial(_reset, self.spec))
        self._step = e.compile(partial(_step, self.spec, self.recorders), n_static=1, consumes=(1,))
        self._spread = e.compile(partial(_spread_out, e, self.n_games, self.n_agents))

    def __getstate__(self) -> dict[str, Any]:
        compiled = "_reset", "_step", "_spread"
        return self.engine.for_pickle({k: x for k, x in vars(self).items() if k not in compiled})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._compile()

    @property
    def max_cycles(self) -> int:
        """The number of rounds after which an episode is truncated."""
        return self._max_cycles

    @max_cycles.setter
    def max_cycles(self, rounds: int) -> None:
        self._end_after(check_int("max_cycles", rounds, 1))

    def _end_after(self, rounds: int) -> None:
        self._max_cycles, self.is_over = rounds, self.round >= rounds
        self._state = self._state and self._state._replace(max_cycles=float(rounds))

    @property
    def steps(self) -> int:
        """The number of steps taken in this episode: one a round."""
        return self.round

    @property
    def levels(self) -> np.ndarray:
        """The level that each copy plays in this episode, (n_games,)."""
        return NUMPY.read_only(self._levels, (self.n_games,))

    @property
    def last_actions(self) -> Array | None:
        """The joint action of all players in the last round, (n_games, n); None after a reset."""
        return self._played and self._played.actions + 0

    @cached_property
    def single_observation_space(self) -> spaces.Box:
        """The space of one agent's observation."""
        low, high = self.spec.observer.bounds()
        return spaces.Box(low, high, dtype=low.dtype.type)

    @cached_property
    def single_action_space(self) -> spaces.Space:
        """The space of one agent's action."""
        return self.new_action_space()

    def new_action_space(self) -> spaces.Space:
        m = self.scenario.n_actions
        return spaces.Box(0, 1, (m,)) if self.spec.action_mode == "mixed" else spaces.Discrete(m)

    @cached_property
    def state_space(self) -> spaces.Box:
        """The space of one game's `state()`."""
        length = 2 * self.scenario.n_populations * self.scenario.n_actions + 1
        return spaces.Box(0, 1, (length,), np.dtype(self.spec.dtype).type)

    def reset(self, seed: Any = None, options: Any = None) -> tuple[Array, dict[str, Array]]:
        """Start an episode; return (observations, info).

        `seed` draws the levels, the changes, the noise and the moves of `others`. It is a number,
        or one per game; None continues the streams. `options={"level": 7}` sets the level, and a
        list there sets one per game.
        """
        observations, metrics = self.begin(seed, options)
        return self._spread(observations, False)[0], metrics

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Array]]:
        """Play a round; return (observations, rewards, terminated, truncated, info)."""
        self.check_running()
        with self.engine.scope():
            observations, rewards, metrics = self.advance(self.checked(actions))
        observations, terminated, truncated = self._spread(observations, self.is_over)
        return observations, rewards, terminated, truncated, self.spec.info.in_order(metrics)

    def current_game(self, game: int = 0) -> Game:
        """Return the game that one copy played last, changes included; after a reset, its level."""
        game = check_int("game", game, 0, self.n_games - 1)
        self._check_reset("current_game()")
        level = self.scenario.levels[self._levels[game]]
        return level.as_played(self.game_in_play().params.effects, game)

    def state(self) -> Array:
        """Return what a centralised critic sees, (n_games, 2 · populations · m + 1).

        That is every population's centroid, then every population's shares of the actions in the
        last round (zeros before the first), and then the share of the episode that has passed.
        """
        e, now = self.engine, self._recalled("state()")
        with e.scope():
            centroids = now.read(CENTROIDS)
            counts = self._played.counts if self._played else centroids * 0
            shares = counts / e.constant(now.game.headcounts)
            rows = [e.permute(x, (1, 2, 0)).reshape(self.n_games, -1) for x in (centroids, shares)]
            rows.append(e.full((self.n_games, 1), min(self.round / self._max_cycles, 1.0)))
            return e.astype(e.xp.concat(rows, axis=1), getattr(e.xp, self.state_space.dtype.name))

    def render(self, mode: str | None = None, game: int = 0) -> Any:
        """Show the loads, costs and gaps of one game, in `mode` or else in `render_mode`."""
        if (mode := mode or self.render_mode) is None:
            warnings.warn("render() needs a render_mode: ansi, rgb_array or human", stacklevel=2)
            return None
        renderer, e = lookup("render_mode", mode, RENDERERS), self.engine
        now, shown = self._recalled("render()"), self.current_game(game)
        when, actions = "Before round 1: metrics of uniform play", None
        with e.scope():
            if self._played:
                when = f"Round {self.round} of {self._max_cycles}"
                actions = e.to_numpy(self._played.actions)[game]
                now.outcome = Outcome(e, now.game, self._played.actions)
            metrics = {name: float(x[game]) for name, x in self._shown.measure(now).items()}
        return renderer(board_of(shown, actions, f"{when}, {shown.n_players:,} players", metrics))

    def close(self) -> None:
        """There is nothing to release."""

    def check_running(self) -> None:
        if self._state is None:
            raise RuntimeError("call reset() before step()")
        if self.is_over:
            raise RuntimeError(f"the episode ended after {self.round} rounds; call reset()")

    def checked(self, actions: Any, players: np.ndarray | None = None) -> Array:
        """Return a copy of the actions of all agents, or of some `players`, fit for `advance`."""
        players, m = self.players if players is None else players, self.scenario.n_actions
        is_mixed = self.spec.action_mode == "mixed"
        check = checked_weights if is_mixed else checked_actions
        actions = check(self.engine, actions, len(players), m, players)
        if tuple(actions.shape) != (shape := (self.n_games, len(players), *[m] * is_mixed)):
            raise ValueError(f"actions must have shape {shape}, got {tuple(actions.shape)}")
        return actions

    def begin(self, seed: Any = None, options: Any = None) -> tuple[Array, dict[str, Array]]:
        """Reset for an adapter: what agents share in the observations is held once."""
        level = level_in(options) if options else None
        chosen = None if level is None else self.scenario.checked_level(level, self.n_games)
        random = self._rng.reset(seed, self._max_cycles)
        self._levels = draw_levels(NUMPY, self.spec, random) if chosen is None else chosen
        length = float(self._max_cycles)  # JAX's integers may be too short for it
        self._state, observations, metrics = self._reset(self._levels, length, random)
        self.round, self.is_over, self._played = 0, False, None
        self.episodes += 1
        if self.render_mode == "human":
            self.render()
        return observations, self.spec.info.in_order(metrics)

    def advance(self, actions: Array) -> tuple[Array, Array, dict[str, Array]]:
        """Step for an adapter that has called `check_running`, and checked and copied `actions`.

        It returns the observations, as `begin` does, the rewards and the metrics.
        """
        recorders, rng = self.recorders, self._rng
        stops = tuple(map(Recorder.next_stop, recorders)) if recorders else ()
        scores = [recorder.scores for recorder in recorders] if recorders else ()
        random = rng.next_round() if rng.is_needed else rng.nothing
        state, self._state = self._state, None  # a step that fails half-way has consumed it
        self._state, self._played, results, records = self._step(
            stops, state, actions, random, scores
        )
        for place, record in enumerate(records):
            recorders[place].advance(1, *record)
        self.round += 1
        self.is_over = self.round >= self._max_cycles
        if self.is_over:
            self.keep_as_final(results[2])
        if self.render_mode == "human":
            self.render()
        return results

    def keep_as_final(self, metrics: dict[str, Array]) -> None:
        with self.engine.scope():
            self.final_metrics = {name: metrics[name] + 0 for name in self.metric_names}

    def game_in_play(self) -> Game:
        """Return the game of the last round, with the numbers of every copy, on the engine."""
        game, params = self.spec.game, self._check_reset("this").params
        if self._played and self.scenario.changes:
            params = (params or game.params)._replace(effects=self._played.effects)
        return game.replaced(params=params) if params else game

    def _check_reset(self, call: str) -> State:
        if self._state is None:
            raise RuntimeError(f"call reset() before {call}")
        return self._state

    def _recalled(self, call: str) -> Round:
        values = self._check_reset(call).statistics
        now = Round(self.engine, self.game_in_play(), self.n_games, self.round)
        now.recall(self.spec.statistics, values)
        return now

    @cached_property
    def _shown(self) -> Info:
        always = ["pure_ne_gap", "welfare", "mean_welfare"] if self._shows_gaps else ["welfare"]
        names = [name for name in self.metric_names if name not in self.spec.info.per_player]
        return Info(self.scenario, names + always)


def _reset(
    spec: Spec, levels: Array, max_cycles: float, random: Draws[Array]
) -> tuple[State, Array, dict[str, Array]]:
    state, now = reset(spec, levels, max_cycles, random)
    observations, _, metrics = feedback(spec, now)
    return state, observations, metrics


def _step(
    spec: Spec,
    recorders: Sequence[Recorder],
    stops: Sequence[Stop],
    state: State,
    actions: Array,
    random: Draws[Array],
    scores: Sequence[Scores],
) -> tuple[State, Played, tuple[Any, ...], list[Any]]:
    """Play a round, and take from it all that the agents, the environment and recorders need."""
    state, now = step(spec, state, actions, random)
    played = Played(now.outcome.actions, now.outcome.counts, now.game.params.effects)
    records = [*map(Recorder.consume, recorders, stops, scores, repeat(now))] if recorders else []
    return state, played, feedback(spec, now), records


def _spread_out(
    e: Engine, n_games: int, n_agents: int, observations: Array, is_over: Any
) -> tuple[Array, Array, Array]:
    """Return the observations per agent, and `terminated` and `truncated` per game."""
    if tuple(observations.shape[:2]) != (n_games, n_agents):
        observations = e.broadcast(observations, (n_games, n_agents, observations.shape[-1]))
    return (
        observations,
        e.full((n_games,), False, e.xp.bool),
        e.full((n_games,), is_over, e.xp.bool),
    )
