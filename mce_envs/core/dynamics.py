"""The one interface of all environments. Adapters, `rollout` and tasks know nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
from gymnasium import spaces

from mce_envs.agents.base import Entrant
from mce_envs.arrays import Array, Engine
from mce_envs.arrays.numpy_engine import keep_freed_memory
from mce_envs.arrays.sampling import uniform_actions
from mce_envs.checks import MAX_GAMES, check_int, check_size, lookup
from mce_envs.core.info import Info
from mce_envs.core.rendering import Board
from mce_envs.core.rng import Draws
from mce_envs.games import Game
from mce_envs.games.inputs import all_allowed, all_weights, checked_actions, checked_weights
from mce_envs.games.params import Params, arrays_of
from mce_envs.observations import Observation
from mce_envs.observations.observer import Observer
from mce_envs.scenario import Scenario
from mce_envs.statistics import Count, Round

MAX_WARM_UP = 1_000_000
DEFAULT_OTHERS = object()  # as the option `others`, it asks for `Dynamics.default_others`

Use = Literal["rollout", "environment", "rendering"]
"""What a dynamics is built for. Each use needs more running statistics than the one before."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of an environment for players; `batch_env` describes them."""

    observation: Observation = "centroid"
    max_cycles: int | None = 200
    metrics: str | Sequence[str] | None = None
    dtype: Any = "float32"
    others: Any = None
    seats: int | Sequence[int] | None = None
    warm_up: int = 0
    reward_mode: str = "own"
    action_mode: str = "discrete"

    def __post_init__(self) -> None:
        if self.max_cycles is not type(self).max_cycles:
            check_int("max_cycles", self.max_cycles, 1)
        check_int("warm_up", self.warm_up, 0, MAX_WARM_UP)
        lookup("reward_mode", self.reward_mode, dict.fromkeys(("own", "team", "welfare")))
        lookup("action_mode", self.action_mode, dict.fromkeys(("discrete", "mixed")))
        name = getattr(self.dtype, "__name__", str(self.dtype)).removeprefix("torch.")
        dtypes = {"float32": "float32", "float64": "float64", "float": "float64"}
        vars(self)["dtype"] = lookup("dtype", name, dtypes)


class State(NamedTuple):
    """All that changes while a batch of games is played.

    Attributes:
        round: The number of rounds played in this episode, of `length`.
        params: The numbers of each copy's level; None while all play `Dynamics.game` itself.
        memory: The rest, which only the dynamics reads.
    """

    round: Count
    length: Count
    params: Params | None
    memory: Any


class Agents(Protocol):
    """An entrant in the agents' seats. Its memory's attribute `actions` is what it does next.

    Attributes:
        draws_at_reset, draws_per_round: How many random numbers it needs for its choices.
        noise: How many it takes from `Round.noise`, at the reset and in each round.
    """

    draws_at_reset: int
    draws_per_round: int
    noise: int

    def start(self, now: Round, random: Array) -> Any:
        """Return its memory at the reset."""

    def after(self, memory: Any, now: Round, rewards: Array, random: Array) -> Any:
        """Return its memory after a round in which the players got `rewards` (games, n)."""


class Dynamics(ABC):
    """`n_games` copies of a scenario, as pure functions of a state and of random numbers.

    Building one checks the options. `reset`, `step` and `observe` check nothing, and run on every
    engine, under `jax.jit` too. The methods that describe a state also take what `keep` returned
    for the last round, or None after a reset.

    Attributes:
        game: The numbers of all levels, on the engine.
        players: The players whose seats the agents have.
        observer: What lays out the observations of agents who are players.
        action_shape: That of one agent's action; () for an integer.
        max_cycles: The number of steps in an episode, unless the user sets another.
        period: The number of rounds in one step; the agents' actions stand for all of them.
        terminates: Whether an episode ends by termination, and not by truncation. Its length is
            then fixed.
        shares_observations: Whether all agents of a game always see the same.
        draws_at_reset, draws_per_round: How many random numbers each game needs.
        warm_up, draws_in_warm_up: How many rounds `rehearse` plays after a reset, and on what.
    """

    options_type: ClassVar[Any] = Options
    default_game: ClassVar[str] = "parallel_roads"
    default_others: ClassVar[str] = "jsfp"  # in the forms that have one seat
    action_hint: ClassVar[str] = ""  # what a message adds to the action space

    players: np.ndarray
    observer: Observer
    info: Info
    max_cycles: int
    draws_at_reset: Draws[int]
    draws_per_round: Draws[int]
    action_shape: tuple[int, ...] = ()
    period = 1
    terminates = shares_observations = False
    warm_up, draws_in_warm_up = 0, Draws(0, 0, 0, 0)

    def __init__(self, e: Engine, scenario: Scenario, n_games: int, options: Any, use: Use) -> None:
        self.engine, self.scenario, self.options = e, scenario, options
        self.n_games, self.game = checked_batch(scenario, n_games), scenario.stacked.to(e)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"game": None}  # JAX would round its numbers to float32

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, game=state["scenario"].stacked.to(state["engine"]))

    @abstractmethod
    def reset(self, levels: Array, length: Count, random: Draws[Array]) -> tuple[State, Round]:
        """Start an episode of `length` rounds, in which game g plays `levels[g]`."""

    def rehearse(self, state: State, random: Draws[Array]) -> State:
        """Play one round of the warm-up; may consume `state`."""
        return state

    @abstractmethod
    def step(self, state: State, actions: Array, random: Draws[Array]) -> tuple[State, Round]:
        """Play one round; may consume `state`. With None for `actions`, the agents stay out."""

    @abstractmethod
    def observe(self, now: Round) -> tuple[Array, Array | None, dict[str, Array]]:
        """Return the k agents' observations, rewards (games, k) and metrics; no rewards at a reset.

        Observations are (games or 1, k or 1, d). No later step changes any of these arrays.
        """

    @abstractmethod
    def seat(self, entrant: Entrant) -> Agents:
        """Return `entrant` in the agents' seats, for `rollout`."""

    @abstractmethod
    def keep(self, now: Round) -> Any:
        """Return what the methods below need of a round."""

    @abstractmethod
    def global_state(self, state: State, last: Any) -> Array:
        """Return what a centralised critic sees, (games, s), in `state_space`."""

    def states(self, state: State) -> Array:
        """Return where the players are, (games, n)."""
        raise AttributeError("only the players of a Markov congestion game have states")

    def check_recorder(self) -> None:  # noqa: B027
        """Refuse a `Recorder`, if it could not score these rounds."""

    def game_in_play(self, state: State, last: Any) -> Game:
        """Return the game of the last round, with the numbers of every copy, on the engine."""
        return self.game_with(state.params)

    @abstractmethod
    def current_game(self, state: State, last: Any, level: int, copy: int) -> Game:
        """Return the ordinary game that one copy, on its `level`, played last."""

    @abstractmethod
    def board(self, state: State, last: Any, level: int, copy: int) -> Board:
        """Return what `render` shows of one copy."""

    @abstractmethod
    def observation_space(self) -> spaces.Box:
        """Return a new space of one agent's observation."""

    @abstractmethod
    def state_space(self) -> spaces.Box:
        """Return a new space of one game's `global_state`."""

    def action_space(self) -> spaces.Space:
        """Return a new space of one agent's action."""
        if self.action_shape:
            return spaces.Box(0, 1, self.action_shape)
        return spaces.Discrete(self.scenario.n_actions)

    @property
    def n_agents(self) -> int:
        return len(self.players)

    def agent_name(self, seat: int) -> str:
        """Return what PettingZoo and messages call the `seat`-th agent."""
        return f"player_{self.players[seat]}"

    def checked(self, actions: Any, seats: slice = slice(None)) -> Array:
        """Return a copy of the actions of all agents, or of some `seats`, fit for `step`."""
        check, players = (
            checked_weights if self.action_shape else checked_actions,
            self.players[seats],
        )
        return check(self.engine, actions, len(players), self.scenario.n_actions, players)

    def are_allowed(self, actions: Array) -> Array:
        """Say whether `checked` would pass, for compiled code, which cannot raise."""
        e, m = self.engine, self.scenario.n_actions
        return all_weights(e, actions) if self.action_shape else all_allowed(e, actions, m)

    def prepare(self, rounds: int) -> None:
        """Tell the engine how much work an episode is, so that it can choose its loops."""
        cells = self.n_games * self.scenario.n_players * self.scenario.n_actions
        self.engine.prepare(cells, rounds + self.warm_up)

    def flags(self, is_over: Any) -> tuple[Any, Any]:
        """Return `terminated` and `truncated` after a step."""
        return (is_over, False) if self.terminates else (False, is_over)

    def draw_levels(self, e: Engine, random: Draws[Array]) -> Array:
        """Return each game's level, (games,), from the numbers of a reset."""
        if not self.draws_at_reset.scenario:
            return e.full((self.n_games,), 0, e.index)
        return uniform_actions(e, len(self.scenario.levels), random.scenario[:, 0])

    def params_of(self, levels: Array) -> Params | None:
        """Return `State.params` for copies that play `levels`."""
        e, params = self.engine, self.game.params
        return None if params.level is None else params.of_games(e, e.asarray(levels, e.index))

    def game_with(self, params: Params | None) -> Game:
        """Return the game, on the engine, whose copies have the numbers `State.params`."""
        return self.game if params is None else self.game.replaced(params=params)


def checked_batch(scenario: Scenario, n_games: int) -> int:
    """Return `n_games`, if that many games fit, and prepare the allocator for a large batch."""
    game = scenario.stacked
    per_copy = [x.size // x.shape[-2] for x in arrays_of(game.params) if x.shape[-2] > 1]
    cells = check_int("n_games", n_games, 1, MAX_GAMES) * max(game.cells(), *per_copy, 0)
    check_size(f"a round of {n_games:,} games", cells, "play fewer games at once")
    keep_freed_memory(8 * cells)
    return int(n_games)
