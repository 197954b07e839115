"""The table of metrics that environments and runs report, by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from mce_envs.arrays import NUMPY, Array, Engine
from mce_envs.checks import check_list, lookup
from mce_envs.games.base import Game, Play, even_split
from mce_envs.games.markov import MarkovCongestionGame
from mce_envs.scenario import Scenario
from mce_envs.statistics import (
    CENTROIDS,
    DYNAMIC_REGRET,
    FREQUENCIES,
    MEAN_WELFARE,
    REGRETS,
    Round,
    Statistic,
)

_CELLS_AT_ONCE = 1 << 22


class UniformPlay:
    """What metrics report before the first round, with one row for each copy in `game`."""

    engine: Engine = NUMPY

    def __init__(self, game: Game) -> None:
        self.game = game
        shape = (game.n_actions, game.n_copies, game.n_populations)
        self._centroids = np.full(shape, 1 / game.n_actions)
        self.counts = self._centroids * game.headcounts

    @cached_property
    def gains(self) -> np.ndarray:
        """Each player's gain from its best reply, (copies, n); (copies, 1) if all are alike."""
        return self.game.consensus_gains(NUMPY, self._centroids)

    @cached_property
    def welfare(self) -> np.ndarray:
        return self._payoffs(self.game.without_transfers()).mean(axis=-1)

    def mean_own_payoff(self) -> np.ndarray:
        own = self.game.params.own_payoffs
        return np.zeros(1) if own is None else self.game.as_chosen(NUMPY, own).mean(axis=(0, 2))

    def revenue(self) -> np.ndarray | float:
        if not (tolls := self.game.params.tolls):
            return 0.0
        paid = self._payoffs(self.game.without_transfers()) - self._payoffs(self.game)
        return (paid * tolls.values_of_time).mean(axis=-1)

    def _payoffs(self, game: Game) -> np.ndarray:
        return game.expected_under_centroids(NUMPY, self._centroids).mean(axis=0)


@dataclass(frozen=True)
class Metric:
    """`value` maps a round to (games,), or to (games, n) for a metric `per_player`.

    It may read the statistics in `needs`. `at_reset` gives its value before the first round.
    """

    value: Callable[[Round], Array]
    at_reset: Callable[[UniformPlay], Any]
    needs: tuple[Statistic, ...] = ()
    per_player: bool = False


def _ne_gap(now: Round) -> Array:
    return now.engine.max(now.game.nash_gains(now.engine, now.read(FREQUENCIES)), -1)


def _nash_conv(now: Round) -> Array:
    return now.game.sum_over_players(
        now.engine, now.game.nash_gains(now.engine, now.read(FREQUENCIES))
    )


def _mce_gap(now: Round) -> Array:
    gains = now.game.centroid_gains(now.engine, now.read(FREQUENCIES), now.read(CENTROIDS))
    return now.engine.max(gains, -1)


def _consensus_gap(now: Round) -> Array:
    return now.engine.max(now.game.consensus_gains(now.engine, now.read(CENTROIDS)), -1)


def _regret(now: Round) -> Array:
    return now.engine.max(now.read(REGRETS), 0)


def _cce_gap(now: Round) -> Array:
    return now.engine.maximum(now.engine.max(_regret(now), -1), 0.0)


def _revenue(now: Round) -> Array:
    outcome, tolls = now.outcome, now.game.params.tolls
    paid = (outcome.untolled_payoffs - outcome.payoffs) * (tolls.values_of_time if tolls else 0)
    return now.engine.sum_over_players(paid) / now.game.n_players


def _largest_gain(uniform: UniformPlay) -> np.ndarray:
    return uniform.gains.max(axis=-1)


def _potential_of_an_even_split(uniform: UniformPlay) -> np.ndarray:
    """Its expectation under uniform play would take the whole distribution of the counts."""
    return uniform.game.potential(even_split(uniform.game, uniform.game.n_copies))


def _zero(uniform: UniformPlay) -> float:
    return 0.0


METRICS = {
    "ne_gap": Metric(_ne_gap, _largest_gain, (FREQUENCIES,)),
    "mce_gap": Metric(_mce_gap, _largest_gain, (FREQUENCIES, CENTROIDS)),
    "pure_ne_gap": Metric(lambda now: now.outcome.largest_gain(), _largest_gain),
    "welfare": Metric(attrgetter("outcome.welfare"), lambda u: u.welfare),
    "mean_welfare": Metric(
        methodcaller("read", MEAN_WELFARE), lambda u: u.welfare, (MEAN_WELFARE,)
    ),
    "consensus_gap": Metric(_consensus_gap, _largest_gain, (CENTROIDS,)),
    "nash_conv": Metric(_nash_conv, lambda u: u.gains.mean(-1) * u.game.n_players, (FREQUENCIES,)),
    "regret": Metric(_regret, _zero, (REGRETS,), per_player=True),
    "cce_gap": Metric(_cce_gap, _zero, (REGRETS,)),
    "dynamic_regret": Metric(methodcaller("read", DYNAMIC_REGRET), _zero, (DYNAMIC_REGRET,)),
    "revenue": Metric(_revenue, UniformPlay.revenue),
    "potential": Metric(lambda now: now.outcome.potential(), _potential_of_an_even_split),
}


def _own_metric(kernel: Callable[[Play], Array]) -> Metric:
    return Metric(lambda now: kernel(now.outcome), kernel)


class Info:
    """The chosen metrics; by default the game's `default_metrics`."""

    def __init__(self, scenario: Scenario, names: str | Sequence[str] | None) -> None:
        self._scenario, game = scenario, scenario.stacked
        if names is None:
            names = game.default_metrics
        names = [names] if isinstance(names, str) else check_list("metrics", names, "names")
        self._metrics = {name: self._metric(name, game) for name in names}
        self.names = tuple(self._metrics)
        self.per_player = [name for name, metric in self._metrics.items() if metric.per_player]
        self.statistics = [s for metric in self._metrics.values() for s in metric.needs]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._scenario, self.names)

    def _known(self, game: Game) -> dict[str, Metric]:
        if isinstance(game, MarkovCongestionGame):  # these need a list of actions, or tolls
            lacking = "regret", "cce_gap", "revenue", "potential"
            return {name: metric for name, metric in METRICS.items() if name not in lacking}
        return METRICS | {name: _own_metric(kernel) for name, kernel in game.own_metrics.items()}

    def _metric(self, name: Any, game: Game) -> Metric:
        return lookup("metric", name, self._known(game))

    def measure(self, now: Round) -> dict[str, Array]:
        """Return the metrics of a round, or at the reset those of uniform play."""
        if not now.is_reset:
            return {name: metric.value(now) for name, metric in self._metrics.items()}
        e, level = now.engine, now.game.params.level
        levels = e.full((now.n_games,), 0, e.index) if level is None else level[:, 0]
        metrics = {name: e.take(e.constant(x), levels) for name, x in self.at_reset.items()}
        for name in self.per_player:
            metrics[name] = metrics[name][:, None] + e.full((1, now.game.n_players), 0)
        return metrics

    def in_order(self, metrics: dict[str, Array]) -> dict[str, Array]:
        """Return `metrics` in the order of `names` again: `jax.jit` sorts a dict."""
        return {name: metrics[name] for name in self.names}

    @cached_property
    def at_reset(self) -> dict[str, np.ndarray]:
        """The values before the first round, (levels,)."""
        stacked, n_levels = self._scenario.stacked, len(self._scenario.levels)
        values = {name: np.empty(n_levels) for name in self.names}
        step = max(1, _CELLS_AT_ONCE // stacked.cells())
        for levels in np.split(np.arange(n_levels), range(step, n_levels, step)):
            uniform = UniformPlay(stacked.replaced(params=stacked.params.of_games(NUMPY, levels)))
            for name, metric in self._metrics.items():
                values[name][levels] = metric.at_reset(uniform)
        return values
