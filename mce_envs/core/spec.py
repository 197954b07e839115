"""What stays fixed while a batch of games is played. Building it checks the options."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mce_envs.agents.entrants import make_players
from mce_envs.arrays import Engine
from mce_envs.arrays.numpy_engine import keep_freed_memory
from mce_envs.checks import MAX_GAMES, check_int, check_list, check_size, lookup
from mce_envs.core.info import Info
from mce_envs.core.learners import Learners
from mce_envs.core.rng import Draws
from mce_envs.games.params import arrays_of
from mce_envs.observations import Observation, parts_of
from mce_envs.observations.observer import Observer
from mce_envs.observations.parts import Zero
from mce_envs.scenario import Scenario
from mce_envs.statistics import Statistic, in_order


class Spec:
    """`n_games` copies of a scenario, with agents in the seats `players` and `others` in the rest.

    The options are those of `batch_env`. Without agents, as in `play`, nothing is observed.

    Attributes:
        game: The numbers of all levels, on the engine.
        statistics: All that the observations, the metrics and the learners read.
        settling: With a `warm_up`, the spec of its rounds. `others` then go on choosing for all
            seats, and read its `statistics`, which include those rounds.
        draws_at_reset, draws_per_round: How many random numbers each game needs.
    """

    def __init__(
        self,
        e: Engine,
        scenario: Scenario,
        n_games: int,
        players: np.ndarray,
        others: Any = None,
        *,
        observation: Observation = (),
        metrics: str | Sequence[str] | None = (),
        dtype: Any = "float32",
        reward_mode: str = "own",
        action_mode: str = "discrete",
        warm_up: int = 0,
        also_keep: Sequence[Statistic] = (),
    ) -> None:
        self.engine, self.scenario, self.players = e, scenario, players
        self.n_games, self.game = checked_batch(scenario, n_games), scenario.stacked.to(e)
        self.reward_mode = _one_of("reward_mode", reward_mode, "own", "team", "welfare")
        self.action_mode = _one_of("action_mode", action_mode, "discrete", "mixed")
        self.info, self.dtype = Info(scenario, metrics), _dtype_name(dtype)
        statistics: list[Statistic | None] = [*self.info.statistics, *also_keep]
        if len(players):
            parts = parts_of(observation) or (Zero(),)
            self.observer = Observer(scenario, n_games, parts, players, self.dtype)
            statistics += self.observer.statistics
            self.info.at_reset  # noqa: B018 (refuses now what has no exact value)
        self.is_agent = np.isin(np.arange(scenario.n_players), players)
        rest, self.warm_up = np.flatnonzero(~self.is_agent), check_int("warm_up", warm_up)
        self.others: Learners | None = None
        self.settling: Spec | None = None
        self.seat_order: np.ndarray | None = None  # None if the agents come first, then the others
        if warm_up:
            if not len(rest):
                raise ValueError("warm_up needs learners: leave some `seats` to `others`")
            self.settling = Spec(e, scenario, n_games, np.arange(0), others)
            self.others = self.settling.others
            self.seat_order = len(players) + np.arange(scenario.n_players)
            self.seat_order[players] = np.arange(len(players))
        elif len(rest):
            self.others = Learners(e, scenario, n_games, make_players(others), rest)
            if (players > rest[0]).any():
                self.seat_order = np.argsort(np.concatenate([players, rest]), kind="stable")
            statistics += self.others.statistics
        elif others is not None:
            make_players(others).seats(rest)
        self.statistics = in_order(statistics)
        noise = sum(statistic.draws(self.game) for statistic in self.statistics)
        mixed = len(players) * (action_mode == "mixed")
        seats, numbers = (self.others.n_seats, self.others.numbers) if self.others else (0, 0)
        theirs = self.settling.draws_per_round.noise if self.settling else 0
        self.draws_per_round: Draws[int] = Draws(scenario.draws, noise + theirs, mixed, numbers)
        noise, seats = noise + theirs * (1 + self.warm_up), seats + numbers * self.warm_up
        self.draws_at_reset = Draws(int(len(scenario.levels) > 1), noise, 0, seats)
        check_size(
            "a round's noise", (noise + scenario.draws) * n_games, "play fewer games at once"
        )
        check_size("the warm-up's random numbers", seats * n_games, "play fewer games or rounds")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"game": None}  # JAX would round its numbers to float32

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, game=state["scenario"].stacked.to(state["engine"]))


def checked_batch(scenario: Scenario, n_games: int) -> int:
    """Return `n_games`, if that many games fit, and prepare the allocator for a large batch."""
    game = scenario.stacked
    per_copy = [x.size // x.shape[-2] for x in arrays_of(game.params) if x.shape[-2] > 1]
    cells = check_int("n_games", n_games, 1, MAX_GAMES) * max(game.cells(), *per_copy, 0)
    check_size(f"a round of {n_games:,} games", cells, "play fewer games at once")
    keep_freed_memory(8 * cells)
    return int(n_games)


def agent_seats(n: int, seats: Any, others: Any) -> np.ndarray:
    """Return the players that the user's agents play, in increasing order."""
    if seats is None and others is not None:
        if not len(players := make_players(others).left_over(n)):
            raise ValueError(
                f"`others` take all {n} seats: leave some, or with warm_up give `seats`"
            )
    elif seats is None:
        players = np.arange(n)
    elif not isinstance(seats, range) and np.ndim(seats) == 0:
        players = np.arange(check_int("seats", seats, 1, n))
    else:
        given = check_list("seats", seats, "players", n)
        chosen = [check_int("each of seats", i, 0, n - 1) for i in given]
        if not chosen or chosen != sorted(set(chosen)):
            raise ValueError(f"seats must list different players in increasing order, got {chosen}")
        players = np.array(chosen)
    if others is None and len(players) < n:
        raise ValueError(f"seats leaves {n - len(players)} players: name their learner in `others`")
    players.flags.writeable = False
    return players


def _one_of(name: str, value: str, *allowed: str) -> str:
    return lookup(name, value, {one: one for one in allowed})


def _dtype_name(dtype: Any) -> str:
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    return lookup("dtype", name, {"float32": "float32", "float64": "float64", "float": "float64"})
