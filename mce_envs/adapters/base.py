"""What every adapter passes on from its one `BatchEnv`."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import cached_property
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

import numpy as np
from gymnasium import spaces

from mce_envs.adapters.batch import BatchEnv
from mce_envs.arrays import engine_of
from mce_envs.checks import Fixed, check_numeric
from mce_envs.core.rng import checked_seeds
from mce_envs.games import Game
from mce_envs.scenario import Scenario

MAX_AGENTS = 2_000_000
_INTEGERS = (int, np.integer)


def _of_batch(name: str) -> Any:
    """Return a property that reads and sets the attribute `name` of the adapter's `batch`."""
    return property(attrgetter(f"batch.{name}"), lambda env, value: setattr(env.batch, name, value))


class Adapter:
    """An environment in a library's own format, over the NumPy arrays of `batch`."""

    batch, game = Fixed[BatchEnv](), Fixed[Game | Scenario]()

    metadata = BatchEnv.metadata
    render_mode, max_cycles = _of_batch("render_mode"), _of_batch("max_cycles")
    final_metrics, state_space = _of_batch("final_metrics"), _of_batch("state_space")
    levels, states = _of_batch("levels"), _of_batch("states")
    _np_random: np.random.Generator | None = None
    _np_random_seed: int | None = None
    _last_seed: Any = None
    _draws_seeds = False

    def _attach(self, batch: BatchEnv) -> None:
        self.batch, self.game = batch, batch.game
        self.metadata = deepcopy(self.metadata)  # wrappers write into it

    @property
    def np_random(self) -> np.random.Generator:
        """A generator for wrappers, which `reset` seeds. Assign one, and it seeds the episodes."""
        if self._np_random is None:
            seeds = np.random.SeedSequence(self._last_seed)
            self._np_random = np.random.default_rng(seeds.spawn(1)[0])  # apart from a policy's
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random, self._np_random_seed, self._draws_seeds = generator, -1, True

    def _episode_seed(self, seed: Any) -> Any:
        """Return what a reset with `seed` passes on to the batch."""
        if seed is None:
            return int(self.np_random.integers(2**63)) if self._draws_seeds else None
        seeds = checked_seeds(seed, self.batch.n_games)
        first = seeds[0] if isinstance(seeds, list) else seeds
        self._np_random, self._last_seed, self._draws_seeds = None, first, False
        return seeds

    def current_game(self, game: int = 0) -> Game:
        """Return the game that a copy played last, changes included; after a reset, its level."""
        return self.batch.current_game(game)

    def state(self) -> np.ndarray:
        """Return what a centralised critic sees; see `batch_env`."""
        return self.batch.state()

    def render(self, mode: str | None = None) -> Any:
        """Show the first game's last round, in `mode` or else in `render_mode`."""
        return self.batch.render(mode)


class SingleGameAdapter(Adapter):
    """An adapter over one game, whose results have no axis of games."""

    @property
    def final_metrics(self) -> dict[str, Any] | None:
        metrics = self.batch.final_metrics
        return metrics and {name: values[0].tolist() for name, values in metrics.items()}

    @property
    def level(self) -> int:
        """The level of this episode."""
        return int(self.batch.levels[0])

    @property
    def states(self) -> np.ndarray | None:
        return None if (states := self.batch.states) is None else states[0]

    def state(self) -> np.ndarray:
        return self.batch.state()[0]


class NamedAgentsAdapter(SingleGameAdapter):
    """PettingZoo's forms, with each agent's spaces also as the mappings that EPyMARL reads."""

    possible_agents: list[str]
    observation_space: Callable[[str], spaces.Space]
    action_space: Callable[[str], spaces.Space]

    @cached_property
    def observation_spaces(self) -> dict[str, spaces.Space]:
        return {agent: self.observation_space(agent) for agent in self.possible_agents}

    @cached_property
    def action_spaces(self) -> dict[str, spaces.Space]:
        return {agent: self.action_space(agent) for agent in self.possible_agents}


def numpy_batch(game: Any, n_games: int, options: Mapping[str, Any]) -> BatchEnv:
    """Return an adapter's `BatchEnv`, and refuse the options that its library has no place for."""
    if options.get("engine", "numpy") != "numpy":
        raise ValueError(f"engine={options['engine']!r} needs batch_env; this form runs on NumPy")
    rest = dict(options)
    if rest.pop("n_games", n_games) != n_games:
        raise ValueError("n_games needs batch_env or sb3_vec_env; Gymnasium calls it num_envs")
    batch = BatchEnv(game, n_games, **rest)
    if (agents := batch.n_games * batch.n_agents) > MAX_AGENTS:
        raise ValueError(
            f"{agents:,} agents are past the limit of {MAX_AGENTS:,} for a form that gives each "
            "its own Python objects; use batch_env, or seat learners with others="
        )
    return batch


def writable_rows(batch: BatchEnv, observations: np.ndarray) -> np.ndarray:
    """Return a new array with one row per agent, game after game."""
    rows = np.empty((batch.n_games, batch.n_agents, observations.shape[-1]), observations.dtype)
    rows[:] = observations
    return rows.reshape(-1, rows.shape[-1])


def infos_of(batch: BatchEnv, metrics: Mapping[str, np.ndarray]) -> Iterable[dict[str, Any]]:
    """Return a new dict of floats per agent, game after game, to be gone through once."""
    games = []
    for game in range(batch.n_games):
        values = {name: x.item(game) for name, x in metrics.items()}
        games.append(map(dict.copy, repeat(values, batch.n_agents)))
    infos: Iterable[dict[str, Any]] = games[0] if len(games) == 1 else chain(*games)
    for name in batch.dynamics.info.per_player:
        infos = list(infos)
        for info, value in zip(infos, metrics[name].ravel().tolist(), strict=True):
            info[name] = value
    return infos


def checked_action(batch: BatchEnv, seat: int, action: Any) -> Any:
    """Return the action of one agent, the `seat`-th, as an integer or as a row of weights."""
    dynamics = batch.dynamics
    is_plain = isinstance(action, _INTEGERS) and not dynamics.action_shape
    if is_plain and 0 <= action < batch.scenario.n_actions:
        return int(action)
    name, shape = f"the action of {dynamics.agent_name(seat)}", dynamics.action_shape
    numbers = check_numeric(
        name, engine_of(action).to_numpy(action) if hasattr(action, "shape") else action
    )
    if numbers.shape not in (shape, (1, *shape)):
        space = f"{batch.single_action_space}{dynamics.action_hint}"
        raise ValueError(f"{name} must lie in {space}, got {action!r:.60}")
    return dynamics.checked(numbers.reshape(1, 1, *shape), slice(seat, seat + 1))[0, 0]


def checked_slots(batch: BatchEnv, actions: Any) -> np.ndarray:
    """Return the actions of a vector environment, one per agent and game, fit for `advance`."""
    actions, shape = check_numeric("actions", actions), batch.dynamics.action_shape
    slots = batch.n_games * batch.n_agents
    if actions.shape not in ((slots, *shape), (slots, *(shape or (1,)))):
        raise ValueError(f"actions must have shape {(slots, *shape)}, got {actions.shape}")
    return batch.checked(actions.reshape(batch.n_games, batch.n_agents, *shape))
