"""The array environment, on which every other adapter is built."""

import difflib
import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import cached_property, partial
from itertools import repeat
from typing import Any

import numpy as np
from gymnasium import spaces

from mce_envs.arrays import NUMPY, Array, Engine, get_engine
from mce_envs.checks import Fixed, check_int, check_type, lookup
from mce_envs.core.dynamics import Dynamics, State, Use
from mce_envs.core.options import make_dynamics
from mce_envs.core.recorder import Recorder, Scores, Stop
from mce_envs.core.rendering import RENDERERS
from mce_envs.core.rng import Draws, Rng
from mce_envs.games import Game
from mce_envs.registry import GameLike
from mce_envs.scenario import Scenario

Metrics = dict[str, Array]


class BatchEnv:
    """`n_games` copies of a game, as arrays. It does not reset itself.

    With k agents, actions and rewards are (n_games, k) and observations (n_games, k, d). Flags and
    metrics are (n_games,), except that `regret` is (n_games, k). Observations may be read-only.

    Args:
        game: A game, a scenario, or a spec string that names one; by default `parallel_roads()`.
        n_games: The number of copies.
        observation: A part, or a tuple of parts, from `mce_envs.observations`; by default
            "centroid", or in a Markov game ("features", "time").
        max_cycles: The number of rounds after which an episode is truncated; by default 200. A
            Markov game terminates after its horizon, and takes no other number.
        metrics: The names of the metrics in `info`; by default the game's own default ones, or
            in a Markov game welfare and hindsight_regret.
        dtype: That of the observations: float32, the default, or float64.
        others: A learner, its name, or a mixed population, for the seats without an agent; by
            default none. In a Markov game it is a policy table.
        seats: The agents' seats: a count, from player 0 on, or a list of players. By default all
            of them, or those that `others` leaves; one seat beside a single learner.
        warm_up: Rounds that `others` play at each reset, in all seats and without changes, before
            the agents take theirs. The counts in `others` then cover all players. No observation
            or metric includes these rounds. By default 0.
        reward_mode: "own", the default; "team", the mean payoff of the agents' seats; or "welfare".
        action_mode: "discrete", the default, or "mixed": an action is m weights from 0 to 1, from
            which the environment draws. All zeros is uniform.
        recorder: A `Recorder` that scores the rounds played here.
        engine: "numpy", "jax" or "torch". Each accepts NumPy actions and returns its own arrays.
        device: The engine's device, such as "cuda".
        precision: "float64", or "float32" for speed at the cost of exact gaps.
        render_mode: "ansi" for text, "rgb_array" for a picture, or "human" to print every round.
        dynamics: The class that plays the rounds; by default the one for the game's players.
        **options: Those above that the signature lacks, and those of a game that is named by a
            string, such as `n_players` or `tolls`.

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
        recorder: Recorder | None = None,
        engine: str = "numpy",
        device: Any = None,
        precision: str = "float64",
        render_mode: str | None = None,
        dynamics: type[Dynamics] | None = None,
        **options: Any,
    ) -> None:
        self.engine = e = get_engine(engine, device, precision)
        if render_mode is not None:
            lookup("render_mode", render_mode, RENDERERS)
        self.render_mode, self.metadata = render_mode, deepcopy(self.metadata)
        use: Use = "rendering" if render_mode else "environment"
        self.game, made = make_dynamics(e, game, n_games, options, use, dynamics, BatchEnv)
        self.dynamics, self.scenario, self.metric_names = made, made.scenario, made.info.names
        self.n_games, self.n_agents = made.n_games, made.n_agents
        self.players = NUMPY.read_only(made.players, made.players.shape)
        self.recorder = recorder
        self.recorders = [] if recorder is None else [self._checked_recorder(recorder)]
        self.listeners: list[Callable[[BatchEnv], None]] = []  # each is called after every step

        self._state_and_last: tuple[State, Any] | None = None
        self.final_metrics: Metrics | None = None
        self.round = self.episodes = 0
        self.max_cycles = made.max_cycles
        self._levels = np.zeros(self.n_games, np.int64)
        self._rng = Rng(precision, self.n_games, made.draws_at_reset, made.draws_per_round)
        self._compile()

    def _checked_recorder(self, recorder: Any) -> Recorder:
        check_type("recorder", recorder, Recorder, "a Recorder")
        self.dynamics.check_recorder()
        is_alike = recorder.n_games == self.n_games and recorder.engine.is_like(self.engine)
        if not is_alike or not recorder.scenario.equals(self.scenario):
            raise ValueError(
                "recorder must have this environment's game, n_games and engine, with its device "
                "and precision"
            )
        return recorder

    def _compile(self) -> None:
        e, dynamics = self.engine, self.dynamics
        self._reset = e.compile(partial(_reset, dynamics))
        self._rehearse = e.compile(dynamics.rehearse)
        self._step = e.compile(partial(_step, dynamics, self.recorders), n_static=2, consumes=(2,))
        self._spread = e.compile(partial(_spread_out, dynamics))

    def __getstate__(self) -> dict[str, Any]:
        compiled = "_reset", "_rehearse", "_step", "_spread"
        return self.engine.for_pickle({k: x for k, x in vars(self).items() if k not in compiled})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._compile()

    @property
    def max_cycles(self) -> int:
        """The number of steps in an episode. Assigning it never moves a Markov game's horizon."""
        return self._length // self.dynamics.period

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        dynamics, steps = self.dynamics, check_int("max_cycles", steps, 1)
        self._length = (dynamics.max_cycles if dynamics.terminates else steps) * dynamics.period
        self.is_over = self.round >= self._length
        if self._state_and_last:
            state, last = self._state_and_last
            self._state_and_last = state._replace(length=float(self._length)), last

    @property
    def steps(self) -> int:
        """The number of steps taken in this episode."""
        return self.round // self.dynamics.period

    @property
    def levels(self) -> np.ndarray:
        """The level that each copy plays in this episode, (n_games,)."""
        return NUMPY.read_only(self._levels, (self.n_games,))

    @property
    def states(self) -> Array:
        """Where all players of a Markov game are, (n_games, n); None before the first reset."""
        return self._state_and_last and self.dynamics.states(self._state_and_last[0]) + 0

    @property
    def last_actions(self) -> Array | None:
        """The joint action of all players in the last round, (n_games, n); None after a reset."""
        last = self._state_and_last and self._state_and_last[1]
        return last and last.actions + 0

    @cached_property
    def single_observation_space(self) -> spaces.Box:
        """The space of one agent's observation."""
        return self.dynamics.observation_space()

    @cached_property
    def single_action_space(self) -> spaces.Space:
        """The space of one agent's action."""
        return self.dynamics.action_space()

    @cached_property
    def state_space(self) -> spaces.Box:
        """The space of one game's `state()`."""
        return self.dynamics.state_space()

    def reset(self, seed: Any = None, options: Any = None) -> tuple[Array, Metrics]:
        """Start an episode; return (observations, info).

        `seed` draws the levels, the changes, the noise and the moves of `others`. It is a number,
        or one per game; None continues the streams. `options={"level": 7}` sets the level, and a
        list there sets one per game.
        """
        observations, metrics = self.begin(seed, options)
        return self._spread(observations, False)[0], metrics

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Metrics]:
        """Play a round; return (observations, rewards, terminated, truncated, info)."""
        self.check_running()
        with self.engine.scope():
            observations, rewards, metrics = self.advance(self.checked(actions))
        observations, terminated, truncated = self._spread(observations, self.is_over)
        return observations, rewards, terminated, truncated, self.dynamics.info.in_order(metrics)

    def current_game(self, game: int = 0) -> Game:
        """Return the game that one copy played last, changes included; after a reset, its level."""
        return self.dynamics.current_game(*self._of_copy("current_game()", game))

    def state(self) -> Array:
        """Return what a centralised critic sees, (n_games, 2 · populations · m + 1).

        That is every population's centroid, then every population's shares of the actions in the
        last round (zeros before the first), and then the share of the episode that has passed.
        In a Markov game it is every population's shares of the states, and then that time.
        """
        with self.engine.scope():
            return self.dynamics.global_state(*self._after_reset("state()"))

    def render(self, mode: str | None = None, game: int = 0) -> Any:
        """Show the loads, costs and gaps of one game, in `mode` or else in `render_mode`."""
        if (mode := mode or self.render_mode) is None:
            warnings.warn("render() needs a render_mode: ansi, rgb_array or human", stacklevel=2)
            return None
        renderer = lookup("render_mode", mode, RENDERERS)
        with self.engine.scope():
            return renderer(self.dynamics.board(*self._of_copy("render()", game)))

    def close(self) -> None:
        """There is nothing to release."""

    def check_running(self) -> None:
        if self._state_and_last is None:
            raise RuntimeError("call reset() before step()")
        if self.is_over:
            raise RuntimeError(f"the episode ended after {self.round} rounds; call reset()")

    def checked(self, actions: Any) -> Array:
        """Return a copy of the actions of all agents, fit for `advance`."""
        actions = self.dynamics.checked(actions)
        shape = (self.n_games, self.n_agents, *self.dynamics.action_shape)
        if tuple(actions.shape) != shape:
            raise ValueError(f"actions must have shape {shape}, got {tuple(actions.shape)}")
        return actions

    def begin(self, seed: Any = None, options: Any = None) -> tuple[Array, Metrics]:
        """Reset for an adapter: what agents share in the observations is held once."""
        dynamics, level = self.dynamics, _level_in(options) if options else None
        if level is not None:  # a refusal must not use up random numbers
            level = self.scenario.checked_level(level, self.n_games)
        dynamics.prepare(self._length)
        random = self._rng.reset(seed, self._length)
        self._levels = dynamics.draw_levels(NUMPY, random) if level is None else level
        length = float(self._length)  # JAX's integers may be too short for it
        state, observations, metrics = self._reset(self._levels, length, random)
        for random in self._rng.before_episode(dynamics.warm_up, dynamics.draws_in_warm_up):
            state = self._rehearse(state, random)
        self._state_and_last, self.round, self.is_over = (state, None), 0, False
        self.episodes += 1
        if self.render_mode == "human":
            self.render()
        return observations, dynamics.info.in_order(metrics)

    def advance(self, actions: Array) -> tuple[Array, Array, Metrics]:
        """Step for an adapter that has called `check_running`, and checked and copied `actions`.

        It returns the observations, as `begin` does, the rewards and the metrics.
        """
        assert self._state_and_last is not None
        recorders, rng, state = self.recorders, self._rng, self._state_and_last[0]
        for left in range(self.dynamics.period - 1, -1, -1):
            stops = tuple(map(Recorder.next_stop, recorders)) if recorders else ()
            scores = [recorder.scores for recorder in recorders] if recorders else ()
            random = rng.next_round() if rng.is_needed else rng.nothing
            self._state_and_last = None  # a step that fails half-way has consumed the state
            state, last, results, records = self._step(
                stops, not left, state, actions, random, scores
            )
            for place, record in enumerate(records):
                recorders[place].advance(1, *record)
            self.round += 1
        self._state_and_last, self.is_over = (state, last), self.round >= self._length
        if self.is_over:
            self.keep_as_final(results[2])
        if self.render_mode == "human":
            self.render()
        for listener in self.listeners:
            listener(self)
        return results

    def keep_as_final(self, metrics: Metrics) -> None:
        with self.engine.scope():
            self.final_metrics = {name: metrics[name] + 0 for name in self.metric_names}

    def game_in_play(self) -> Game:
        """Return the game of the last round, with the numbers of every copy, on the engine."""
        return self.dynamics.game_in_play(*self._after_reset("this"))

    def _after_reset(self, call: str) -> tuple[State, Any]:
        if self._state_and_last is None:
            raise RuntimeError(f"call reset() before {call}")
        return self._state_and_last

    def _of_copy(self, call: str, game: int) -> tuple[State, Any, int, int]:
        copy = check_int("game", game, 0, self.n_games - 1)
        return *self._after_reset(call), int(self._levels[copy]), copy


def _reset(
    dynamics: Dynamics, levels: Array, length: float, random: Draws[Array]
) -> tuple[State, Array, Metrics]:
    state, now = dynamics.reset(levels, length, random)
    observations, _, metrics = dynamics.observe(now)
    return state, observations, metrics


def _step(
    dynamics: Dynamics,
    recorders: Sequence[Recorder],
    stops: Sequence[Stop],
    is_observed: bool,
    state: State,
    actions: Array,
    random: Draws[Array],
    scores: Sequence[Scores],
) -> tuple[State, Any, Any, list[Any]]:
    """Play a round, and take from it all that the agents, the environment and recorders need."""
    state, now = dynamics.step(state, actions, random)
    records = [*map(Recorder.consume, recorders, stops, scores, repeat(now))] if recorders else []
    return state, dynamics.keep(now), dynamics.observe(now) if is_observed else None, records


def _spread_out(
    dynamics: Dynamics, observations: Array, is_over: Any
) -> tuple[Array, Array, Array]:
    """Return the observations per agent, and `terminated` and `truncated` per game."""
    e, n_games, n_agents = dynamics.engine, dynamics.n_games, dynamics.n_agents
    if tuple(observations.shape[:2]) != (n_games, n_agents):
        observations = e.broadcast(observations, (n_games, n_agents, observations.shape[-1]))
    terminated, truncated = dynamics.flags(is_over)
    return (
        observations,
        e.full((n_games,), terminated, e.xp.bool),
        e.full((n_games,), truncated, e.xp.bool),
    )


def _level_in(options: Any) -> Any:
    """Return the level in a reset's `options`, or None. Libraries put their own keys there too."""
    check_type("options", options, Mapping, "a dict such as {'level': 7}")
    for key in options.keys() - {"level"}:
        if difflib.get_close_matches(str(key).lower(), ["level"], cutoff=0.75):
            raise ValueError(f"unknown option {key!r} of reset. Did you mean 'level'?")
    return options.get("level")
