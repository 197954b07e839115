"""Averages across seeds and games, with 95% intervals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

_TAIL = 0.025  # beyond each end of a 95% interval
_RESAMPLES = 1999
_NUMBERS_AT_ONCE = 2**22

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
"""How often each resample draws each run: (resamples, games, seeds)."""


class Estimate(NamedTuple):
    """A statistic and its 95% interval. With one seed there is no interval: both ends are NaN."""

    value: Floats
    low: Floats
    high: Floats


def mean_across_seeds(values: Floats) -> Estimate:
    """Return the mean of `values`, of shape (..., seeds), with its interval by Student's t.

    >>> [round(float(x), 1) for x in mean_across_seeds(np.array([1.0, 3.0]))]
    [2.0, -10.7, 14.7]
    """
    mean = values.mean(axis=-1)
    margin = _deviations(values.shape[-1]) * values.std(axis=-1) / values.shape[-1] ** 0.5
    return Estimate(mean, mean - margin, mean + margin)


def interquartile_mean(values: Floats) -> Floats:
    """Return the mean of the middle half of `values` along the last axis.

    >>> float(interquartile_mean(np.array([-100.0, 1.0, 2.0, 3.0])))
    1.5
    """
    return np.asarray(stats.trim_mean(values, 0.25, axis=-1))


def interquartile_mean_across_games(scores: Floats) -> Estimate:
    """Return the interquartile mean of all `scores`, of shape (games, seeds), with its interval."""

    def statistic(counts: Counts) -> Floats:
        return interquartile_mean(_drawn(scores, counts).reshape(len(counts), -1))

    ordered, cut = np.sort(scores, axis=None), scores.size // 4
    # A run moves the statistic only as far as it lies within the middle half.
    variances = scores.clip(ordered[cut], ordered[-cut - 1]).var(axis=1)
    return _widened(_bootstrap(statistic, *scores.shape), variances, scores.shape[1])


def typical_rounds(rounds: Floats) -> Estimate:
    """Return the interquartile mean of each game's median of `rounds`, (games, seeds).

    A run that misses its target counts as infinite. Of two middle runs the median takes the
    lower, so a game counts as reached if half of its runs reach the target.

    >>> float(typical_rounds(np.array([[30.0, 31.0], [900.0, np.inf]])).value)
    465.0
    """

    def statistic(counts: Counts) -> Floats:
        return interquartile_mean(np.sort(_drawn(rounds, counts))[..., (n_seeds - 1) // 2])

    n_games, n_seeds = rounds.shape
    values = _bootstrap(statistic, n_games, n_seeds)
    value, (low, high) = values[0], np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest")
    # Few seeds resample to too narrow a range, so it also spans Student's t on a log scale.
    logs = np.log(values[np.isfinite(values)])
    factor = np.exp(_deviations(n_seeds) * ((logs - logs[0]).std() if len(logs) else 0))
    return Estimate(value, np.clip(value / factor, 1, low), np.maximum(high, value * factor))


def probability_of_improvement(x: Floats, y: Floats) -> Estimate:
    """Return the probability that a run of x exceeds a run of y on the same game; a tie is half.

    Both are (games, seeds). From Agarwal et al., "Deep Reinforcement Learning at the Edge of the
    Statistical Precipice" (2021), as is the performance profile.

    >>> float(probability_of_improvement(np.array([[1.0, 3.0]]), np.array([[1.0, 2.0]])).value)
    0.625
    """
    n_games, n_seeds = x.shape
    # For each run of x: how many runs of y are below it, and how many are not above it.
    places = [
        np.array([np.searchsorted(b, a, side) for a, b in zip(x, np.sort(y), strict=True)])
        for side in ("left", "right")
    ]

    def by_game(counts: Counts) -> Floats:
        ours, theirs = np.split(counts, 2, axis=1)
        below = np.pad(theirs.cumsum(axis=-1), ((0, 0), (0, 0), (1, 0)))
        beaten = sum(np.take_along_axis(below, place[None], axis=-1) for place in places) / 2
        return np.sum(ours * beaten, axis=-1) / n_seeds**2

    return _mean_share(_bootstrap(by_game, 2 * n_games, n_seeds), n_seeds)


def performance_profile(scores: Floats, thresholds: Floats) -> Estimate:
    """Return the share of all `scores`, (games, seeds), above each of the `thresholds`.

    >>> performance_profile(np.array([[0.0, 1.0], [2.0, 3.0]]), np.array([0.0, 2.5])).value.tolist()
    [0.75, 0.25]
    """
    above, n_seeds = (scores[..., None] > thresholds).astype(float), scores.shape[1]

    def by_game(counts: Counts) -> Floats:
        return (counts.swapaxes(0, 1) @ above).swapaxes(0, 1) / n_seeds

    return _mean_share(_bootstrap(by_game, *scores.shape), n_seeds)


def _bootstrap(statistic: Callable[[Counts], Floats], n_games: int, n_seeds: int) -> Floats:
    """Return `statistic` of the sample itself, and then of each resample.

    The games are fixed, so seeds are resampled within each game.
    """
    random, batch = np.random.default_rng(0), max(1, _NUMBERS_AT_ONCE // (n_games * n_seeds))
    values = [statistic(np.ones((1, n_games, n_seeds), np.int64))]
    for done in range(0, _RESAMPLES, batch):
        rows = min(batch, _RESAMPLES - done) * n_games
        drawn = random.integers(n_seeds, size=(rows, n_seeds)) + n_seeds * np.arange(rows)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=drawn.size)
        values.append(statistic(counts.reshape(-1, n_games, n_seeds)))
    return np.concatenate(values)


def _drawn(runs: Floats, counts: Counts) -> Floats:
    """Return the runs that each resample draws, in the shape of `counts`."""
    return np.broadcast_to(runs, counts.shape).repeat(counts.ravel()).reshape(counts.shape)


def _mean_share(by_game: Floats, n_seeds: int) -> Estimate:
    """Average bootstrapped shares, (1 + resamples, games, ...), over the games."""
    estimate = _widened(by_game.mean(axis=1), by_game.var(axis=0), n_seeds)
    return Estimate(*(np.clip(part, 0, 1) for part in estimate))


def _widened(values: Floats, variances: Floats, n_seeds: int) -> Estimate:
    """Return the percentile interval of bootstrapped `values`, stretched as Student's t asks.

    The degrees of freedom are Welch and Satterthwaite's, from the `variances` of the games: where
    one game carries the noise, only its seeds count.
    """
    value, largest = values[0], variances.max(axis=0)
    shares = variances / np.where(largest > 0, largest, 1)
    games = np.maximum(shares.sum(axis=0), 1) ** 2 / np.maximum((shares**2).sum(axis=0), 1)
    stretch = _deviations(n_seeds, games) / stats.norm.isf(_TAIL)
    low, high = value + stretch * (np.quantile(values[1:], [_TAIL, 1 - _TAIL], axis=0) - value)
    return Estimate(value, np.minimum(low, value), np.maximum(high, value))


def _deviations(n_seeds: int, games: Floats | int = 1) -> Floats | float:
    """Return how many plug-in standard errors an interval reaches out; NaN for one seed."""
    if n_seeds == 1:
        return np.nan
    return stats.t.isf(_TAIL, games * (n_seeds - 1)) * np.sqrt(n_seeds / (n_seeds - 1))


def rounds_to_reach(rounds: NDArray[np.int64], gaps: Floats, target: float) -> Floats:
    """Return the first of `rounds` from which `gaps`, of shape (..., k), stay at most `target`.

    A gap that is above the target in the end gives infinity.

    >>> rounds_to_reach(np.array([1, 10, 100]), np.array([[0, 5, 0], [0, 0, 5]]), 1).tolist()
    [100.0, inf]
    """
    stays = np.logical_and.accumulate(gaps[..., ::-1] <= target, axis=-1)[..., ::-1]
    return np.asarray(np.where(stays, rounds, np.inf).min(axis=-1))
