"""Scoring the rounds that a dynamics has played, whoever chose the actions."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from mce_envs.arrays import Array, Engine, engine_of, get_engine
from mce_envs.checks import MAX_CELLS, Fixed, check_fraction, check_int, check_list, check_size
from mce_envs.core.dynamics import checked_batch
from mce_envs.core.info import Info
from mce_envs.games import CongestionGame, Game, MarkovCongestionGame
from mce_envs.games.params import Effects
from mce_envs.scenario import Scenario, as_scenario
from mce_envs.statistics import CENTROIDS, FREQUENCIES, RETURNS, Count, Round, Statistic, in_order

_DEFAULT_POINTS = 50

Stop = Literal["checkpoint", "tail"] | None  # what a round measures: nothing, the run, the tail too


class RecorderFullError(RuntimeError):
    """A round was played after a recorder's last."""


@dataclass(frozen=True, repr=False)
class Run:
    """The record of some games, as arrays of the engine that played them.

    Attributes:
        rounds: The k rounds at which metrics were taken, counted from 1; always a NumPy array.
        metrics: Each metric at those rounds, (games, k); (games, k, n) for one per player.
        counts: The number of players who chose each action at those rounds, (games, k, m).
        centroids: The mean of all players' frequencies at those rounds, (games, k, m).
        frequencies: The empirical frequencies at the end, (games, n, m).
        actions: The actions of the last round, (games, n).
        returns: Each player's summed payoff, (games, n).
        tail_metrics: Each metric over the `tail` of the rounds alone, (games,); empty without one.
        levels: The level that each game played last, (games,).
        link_flows: On a road network, the vehicles on each link at those rounds,
            (games, k, links); otherwise None.
        crowd: In a Markov game, the expected share of all players in each step and state under
            `policy`, (games, horizon, S); otherwise None.

    In a Markov game `frequencies` are mean occupancies, and `actions` the last tables. Both are
    (games, rows, horizon, S, m), with a row per population or per player. `counts` and `centroids`
    are expected means over the steps, and `counts` are rounded.
    """

    rounds: np.ndarray
    metrics: dict[str, Array]
    counts: Array
    frequencies: Array
    actions: Array
    returns: Array
    tail_metrics: dict[str, Array]
    levels: Array = None
    link_flows: Array = None
    centroids: Array = None
    crowd: Array = None
    _games: Sequence[Game] = field(default=(), compare=False)
    _played: Sequence[tuple[Array, Effects]] = field(default=(), compare=False)

    def game_at(self, round: int | None = None, game: int = 0) -> Game:
        """Return the game that one copy played in one of `rounds`, by default the last.

        It is an ordinary game: the copy's level, with that round's changes.
        """
        t = self.rounds[-1] if round is None else check_int("round", round, 1)
        if t not in self.rounds:
            raise ValueError(f"round must be one of the recorded rounds; name {t} in `at`")
        levels, effects = self._played[int(np.searchsorted(self.rounds, t))]
        game = check_int("game", game, 0, len(levels) - 1)
        return self._games[int(levels[game])].as_played(effects, game)

    @property
    def policy(self) -> Array:
        """The frequencies as probabilities of actions; uniform in a state that nobody reached."""
        e = engine_of(self.frequencies)
        with e.scope():
            reached = e.sum(self.frequencies, -1)[..., None] > 0
            weights = e.xp.where(reached, self.frequencies, 1.0)
            return weights / e.sum(weights, -1)[..., None]

    @property
    def effects(self) -> list[Effects]:
        """What the changes did in each of `rounds`, to all copies."""
        return [effects for _, effects in self._played]

    def __getstate__(self) -> dict[str, Any]:
        return engine_of(self.actions).for_pickle(vars(self))

    def __repr__(self) -> str:
        games, names = self.actions.shape[0], ", ".join(self.metrics) or "no metrics"
        return f"<Run: {games} × {self.rounds[-1]} rounds, with {names}>"


class Tally(NamedTuple):
    """The values of some statistics after `rounds` rounds."""

    rounds: Count
    values: tuple[Any, ...]


class Scores(NamedTuple):
    whole: Tally
    tail: Tally | None


class Checkpoint(NamedTuple):
    """One round's entries of a `Run`."""

    metrics: dict[str, Array]
    counts: Array
    link_flows: Array | None
    centroids: Array
    levels: Array
    tail_metrics: dict[str, Array]
    actions: Array | None
    effects: Effects


class Recorder:
    """Takes metrics over `rounds` rounds. Give it to an environment as `recorder=`.

    It counts on across resets, and scores each round in the game of that round. The other
    arguments are as in `play`, and `n_games`, `engine`, `device` and `precision` must be those of
    the environment.
    """

    game, rounds, n_games = Fixed[Game | Scenario](), Fixed[int](), Fixed[int]()

    def __init__(
        self,
        game: Game | Scenario,
        rounds: int,
        metrics: str | Sequence[str] | None = None,
        at: Sequence[int] | None = None,
        tail: float | None = None,
        n_games: int = 1,
        engine: str | Engine = "numpy",
        device: Any = None,
        precision: str = "float64",
    ) -> None:
        self.game, self.scenario = game, as_scenario(game)
        self.engine = (
            engine if isinstance(engine, Engine) else get_engine(engine, device, precision)
        )
        self.rounds = check_int("rounds", rounds, 1)
        self.n_games = checked_batch(self.scenario, n_games)
        self._info = Info(self.scenario, metrics)
        self._of_tail = in_order(self._info.statistics)
        self._of_whole = in_order([*self._of_tail, FREQUENCIES, CENTROIDS, RETURNS])
        first = self.scenario.levels[0]
        self._vehicles = first.vehicles_per_player if isinstance(first, CongestionGame) else None
        per_point = 2 * first.n_actions + first.n_players * len(self._info.per_player)
        per_point += self.scenario.n_resources * bool(self._vehicles) + self.scenario.effects_size
        at = default_rounds(self.scenario, self.rounds) if at is None else at
        self._at = _checkpoints(self.rounds, at, n_games * per_point)
        self._tail_start = None
        if tail is not None:
            self._tail_start = rounds - max(1, round(rounds * check_fraction("tail", tail)))
        self._pauses = sorted({*self._at, self._tail_start or rounds})
        self.played = 0
        self.checkpoints: list[Checkpoint] = []
        self.scores = Scores(
            self._zero(self._of_whole), self._zero(self._of_tail) if tail else None
        )

    def __getstate__(self) -> dict[str, Any]:
        return self.engine.for_pickle(vars(self))

    def next_stop(self) -> Stop:
        """Return what the next round must measure."""
        if self.played == self.rounds:
            raise RecorderFullError(f"all {self.rounds} rounds of this recorder have been played")
        if self.played + 1 < self._at[len(self.checkpoints)]:
            return None
        return "tail" if self.played + 1 == self.rounds and self.scores.tail else "checkpoint"

    def quiet_rounds(self) -> int:
        """Return how many rounds that measure nothing may be consumed before `advance`."""
        if any(x is None for tally in self.scores if tally for x in tally.values):
            return 0  # this round gives a statistic its shape, which a compiled loop cannot
        pause = self._pauses[bisect.bisect_right(self._pauses, self.played)]
        return pause - self.played - (pause == self._at[len(self.checkpoints)])

    def consume(self, stop: Stop, scores: Scores, now: Round) -> tuple[Scores, Checkpoint | None]:
        """Add a round to `scores`, and measure it at a stop. It is pure, and may consume them."""
        whole, after_whole = _after(now, self._of_whole, scores.whole)
        tail, after_tail = _after(now, self._of_tail, scores.tail) if scores.tail else (None, now)
        if stop is None:
            return Scores(whole, tail), None
        e, game, counts = now.engine, now.game, now.outcome.counts
        level, flows = game.params.level, None
        chosen = after_whole.read(CENTROIDS) * e.constant(game.headcounts)
        if self._vehicles and isinstance(game, CongestionGame):
            flows = game.loads_of(e, counts) * self._vehicles
        return Scores(whole, tail), Checkpoint(
            metrics=self._measured(after_whole),
            counts=e.astype(game.by_action(e, counts) + 0.5, e.index),
            link_flows=flows,
            centroids=game.by_action(e, chosen) / game.n_players,
            levels=e.full((self.n_games,), 0, e.index) if level is None else level[:, 0],
            tail_metrics=self._measured(after_tail) if stop == "tail" else {},
            actions=now.outcome.actions,
            effects=game.params.effects,
        )

    def advance(self, rounds: int, scores: Scores, checkpoint: Checkpoint | None) -> None:
        """Keep what `consume` returned after `rounds` more rounds."""
        self.played += rounds
        if checkpoint:
            is_last = self.played == self.rounds
            self.checkpoints.append(checkpoint if is_last else checkpoint._replace(actions=None))
        if self.played == self._tail_start:
            scores = scores._replace(tail=self._zero(self._of_tail))
        self.scores = scores

    def run(self) -> Run:
        """Return the record, once all rounds are played."""
        if self.played < self.rounds:
            raise RuntimeError(f"only {self.played} of {self.rounds} rounds have been played")
        e, last = self.engine, self.checkpoints[-1]
        metrics, counts, flows, centroids, *_ = zip(*self.checkpoints, strict=True)
        end = Round(e, self.scenario.stacked, self.n_games, self.rounds)
        end.recall(self._of_whole, self.scores.whole.values)
        with e.scope():
            game, crowd = end.game, None
            if isinstance(game, MarkovCongestionGame):
                by_state = game.sum_over_players(e, e.sum(end.read(CENTROIDS), 1))
                crowd = e.permute(by_state, (2, 0, 1)) / game.n_players
            return Run(
                rounds=np.array(self._at),
                metrics={
                    name: e.xp.stack([row[name] for row in metrics], axis=1)
                    for name in self._info.names
                },
                counts=e.xp.stack(counts, axis=1),
                frequencies=game.for_users(e, end.read(FREQUENCIES)),
                actions=game.for_users(e, last.actions),
                returns=end.read(RETURNS),
                tail_metrics=last.tail_metrics and self._info.in_order(last.tail_metrics),
                levels=last.levels,
                link_flows=e.xp.stack(flows, axis=1) if self._vehicles else None,
                centroids=e.xp.stack(centroids, axis=1),
                crowd=crowd,
                _games=self.scenario.levels,
                _played=[(row.levels, row.effects) for row in self.checkpoints],
            )

    def _measured(self, now: Round) -> dict[str, Array]:
        """Return copies of the metrics: an environment may hand the same arrays to its user."""
        return {name: value + 0 for name, value in self._info.measure(now).items()}

    def _zero(self, statistics: Sequence[Statistic]) -> Tally:
        with self.engine.scope():
            start = Round(self.engine, self.scenario.stacked, self.n_games, 0)
            return Tally(0, start.start(statistics))


def _after(now: Round, statistics: Sequence[Statistic], totals: Tally) -> tuple[Tally, Round]:
    """Return `totals` after this round, and the round as counted from their start."""
    counted = Round(now.engine, now.game, now.n_games, totals.rounds + 1)
    counted.outcome = now.outcome
    return Tally(counted.t, counted.update(statistics, totals.values)), counted


def default_rounds(scenario: Scenario, rounds: int) -> list[int]:
    """Return the rounds at which a run takes its metrics: log-spaced, or even under changes."""
    if scenario.changes:
        return scenario.rounds_to_record(rounds)
    return np.unique(np.geomspace(1, rounds, _DEFAULT_POINTS).round().astype(np.int64)).tolist()


def _checkpoints(rounds: int, at: Any, per_point: int) -> list[int]:
    if isinstance(at, range | list | tuple):
        check_size("the record", len(at[:MAX_CELLS]) * per_point, "give fewer rounds in `at`")
    given = check_list("at", at, "rounds")
    chosen = sorted({rounds, *(check_int("each round in `at`", t, 1, rounds) for t in given)})
    check_size("the record", len(chosen) * per_point, "give fewer rounds in `at`")
    return chosen
