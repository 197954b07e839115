"""The environment as pure JAX functions, for a training loop under `jit`, `vmap` and `scan`."""

from typing import Any, NamedTuple

import jax
import numpy as np

from mce_envs.arrays import Array, get_engine
from mce_envs.arrays.jax_engine import from_words, to_words
from mce_envs.checks import Fixed, check_int
from mce_envs.core.dynamics import State
from mce_envs.core.options import make_dynamics
from mce_envs.core.rng import Draws
from mce_envs.games import Game
from mce_envs.games.inputs import all_allowed
from mce_envs.registry import GameLike
from mce_envs.scenario import Scenario

_FIRST_PURPOSE = 2**31 - 5


class FunctionalState(NamedTuple):
    """A pytree of arrays of 32 bits or fewer, so that any JAX program can carry it.

    Attributes:
        round: The number of rounds played in this episode.
        level: The level of this episode.
        valid: Whether every action of this episode was in range.
        overview: What `global_state` returns.
        words: The rest of the core's state, each float64 as its two halves.
    """

    round: Array
    level: Array
    valid: Array
    overview: Array
    words: Any


class FunctionalEnv:
    """One repeated game with k agents; `jax.vmap` makes a batch. It does not reset itself.

    Actions and rewards are (k,) and observations (k, d). Metrics are scalars, except that `regret`
    is (k,). The arithmetic is that of `precision`; results are rounded to float32 at the end,
    unless the caller has enabled float64 in JAX. The options are those of `batch_env`.

    Compiled code cannot raise. There an action out of range makes the rewards and the metrics NaN
    until the next reset. So does a step past the horizon of a Markov game.
    """

    game, max_cycles = Fixed[Game | Scenario](), Fixed[int]()

    def __init__(
        self, game: GameLike = None, *, precision: str = "float64", **options: Any
    ) -> None:
        self.engine = e = get_engine("jax", None, precision)
        self.game, dynamics = make_dynamics(e, game, 1, options, "environment", None, FunctionalEnv)
        self.dynamics, self.players, self.n_agents = dynamics, dynamics.players, dynamics.n_agents
        self.max_cycles = check_int("max_cycles", dynamics.max_cycles, 1, np.iinfo(np.int32).max)
        self.n_actions, self.action_shape = dynamics.scenario.n_actions, dynamics.action_shape
        self.metric_names, self.observation_size = dynamics.info.names, dynamics.observer.shape[2]
        (self.state_size,) = dynamics.state_space().shape
        self._reset, self._step = e.compile(self._begun), e.compile(self._advanced)

    def reset(
        self, key: Array, level: Any = None
    ) -> tuple[FunctionalState, Array, dict[str, Array]]:
        """Return (state, observations, info). `key` draws the level, unless that is given."""
        if level is not None and self.engine.is_concrete(level):
            level = self.dynamics.scenario.checked_level(level, 1)[0]
        state, results = self._reset(key, level)
        return state, *jax.tree.map(self.engine.hand_back, results)

    def step(
        self, key: Array, state: FunctionalState, actions: Any
    ) -> tuple[FunctionalState, Array, Array, Array, dict[str, Array]]:
        """Play a round; return (state, observations, rewards, done, info).

        `done` is a truncation, or a termination if `dynamics.terminates`, as in a Markov game.
        `key` draws the changes, the noise, mixed actions and the moves of `others`.
        """
        e, shape = self.engine, (self.n_agents, *self.action_shape)
        if isinstance(actions, list | tuple):  # its entries may be traced
            actions = e.xp.asarray(actions)
        if np.shape(actions) != shape:
            raise ValueError(
                f"actions must have shape {shape}, got {np.shape(actions)}; jax.vmap steps a batch"
            )
        if e.is_concrete(actions):
            with e.scope():
                actions = self.dynamics.checked(actions)
        state, results = self._step(key, state, actions)
        return state, *jax.tree.map(e.hand_back, results)

    def global_state(self, state: FunctionalState) -> Array:
        """Return what a centralised critic sees, in float32: `state()` of the other forms."""
        return state.overview

    def states(self, state: FunctionalState) -> Array:
        """Return where all players of a Markov game are, (n,)."""
        with self.engine.scope():
            return self.dynamics.states(from_words(state.words))[..., 0, :]

    def _begun(self, key: Array, level: Array | None) -> tuple[FunctionalState, tuple[Any, ...]]:
        e, dynamics = self.engine, self.dynamics

        def rehearse(state: State, t: Array) -> State:
            own_key = jax.random.fold_in(jax.random.fold_in(key, _FIRST_PURPOSE - 1), t)
            return dynamics.rehearse(state, self._draw(own_key, dynamics.draws_in_warm_up))

        random = self._draw(key, dynamics.draws_at_reset)
        levels = dynamics.draw_levels(e, random) if level is None else e.xp.reshape(level, 1)
        valid = all_allowed(e, levels, len(dynamics.scenario.levels))
        state, now = dynamics.reset(levels, self.max_cycles, random)
        if dynamics.warm_up:
            state = e.loop(rehearse, state, 0, dynamics.warm_up)
        observations, _, metrics = dynamics.observe(now)
        words = to_words(state._replace(params=None))  # gathering them again is as fast
        level, overview = e.astype(levels[0], e.index), self._overview(state, None)
        first = FunctionalState(e.full((), 0, e.index), level, valid, overview, words)
        return first, (self._per_agent(observations), self._unless_invalid(valid, metrics))

    def _advanced(
        self, key: Array, before: FunctionalState, actions: Array
    ) -> tuple[FunctionalState, tuple[Any, ...]]:
        dynamics = self.dynamics
        valid = before.valid & dynamics.are_allowed(actions)
        valid &= (before.round < self.max_cycles) | (not dynamics.terminates)
        actions = actions if self.action_shape else self.engine.as_indexes(actions)
        state = from_words(before.words)._replace(params=dynamics.params_of(before.level[None]))
        state, now = dynamics.step(state, actions[None], self._draw(key, dynamics.draws_per_round))
        observations, *results = dynamics.observe(now)
        rewards, metrics = self._unless_invalid(valid, results)
        words = to_words(state._replace(params=None))
        overview = self._overview(state, dynamics.keep(now))
        after = FunctionalState(before.round + 1, before.level, valid, overview, words)
        is_over = after.round >= self.max_cycles
        return after, (self._per_agent(observations), rewards, is_over, metrics)

    def _overview(self, state: State, last: Any) -> Array:
        return self.dynamics.global_state(state, last)[0].astype(np.float32)

    def _draw(self, key: Array, counts: Draws[int]) -> Draws[Array]:
        # JAX cannot draw 64 bits inside a caller's `vmap` unless float64 is enabled there too.
        e, numbers = self.engine, []
        digits = 32 if e.precision == "float64" else 24
        for purpose, count in enumerate(counts):
            # `fold_in(key, i)` is `split(key)[i]` for small i, which the caller may be using.
            own_key = jax.random.fold_in(key, _FIRST_PURPOSE + purpose)
            bits = jax.random.bits(own_key, (1, count), np.uint32) >> (32 - digits)
            numbers.append(e.astype(bits, e.real) * 2.0**-digits)
        return Draws(*numbers)

    def _unless_invalid(self, valid: Array, results: Any) -> Any:
        xp = self.engine.xp
        return jax.tree.map(lambda x: xp.where(valid, x[0], xp.nan), results)

    def _per_agent(self, observations: Array) -> Array:
        return self.engine.broadcast(observations[0], (self.n_agents, self.observation_size))
