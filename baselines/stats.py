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
    mean, n_seeds = values.mean(axis=-1), values.shape[-1]
    if n_seeds == 1:
        return _without_interval(mean)
    margin = stats.t.isf(_TAIL, n_seeds - 1) * values.std(axis=-1, ddof=1) / n_seeds**0.5
    return Estimate(mean, mean - margin, mean + margin)


def interquartile_mean(values: Floats) -> Floats:
    """Return the mean of the middle half of `values` along the last axis.

    >>> float(interquartile_mean(np.array([-100.0, 1.0, 2.0, 3.0])))
    1.5
    """
    return np.asarray(stats.trim_mean(values, 0.25, axis=-1))


def interquartile_mean_across_games(scores: Floats) -> Estimate:
    """Return the interquartile mean of all `scores`, of shape (games, seeds), with its interval.

    The games are fixed, so seeds are resampled within each game.
    """
    ordered, cut = np.sort(scores, axis=None), scores.size // 4
    # A run moves the statistic only as far as it lies within the middle half.
    variances = scores.clip(ordered[cut], ordered[-cut - 1]).var(axis=1)
    resampled = _resampled(scores, interquartile_mean)
    return _widened(interquartile_mean(scores.ravel()), resampled, variances, scores.shape[1])


def typical_rounds(rounds: Floats) -> Estimate:
    """Return the interquartile mean of each game's median of `rounds`, (games, seeds).

    A run that misses its target counts as infinite. Of two middle runs the median takes the
    lower, so a game counts as reached if half of its runs reach the target.

    >>> float(typical_rounds(np.array([[30.0, 31.0], [900.0, np.inf]])).value)
    465.0
    """

    def statistic(runs: Floats) -> Floats:
        by_game = np.sort(runs.reshape(*runs.shape[:-1], *rounds.shape), axis=-1)
        return interquartile_mean(by_game[..., (n_seeds - 1) // 2])

    n_seeds = rounds.shape[1]
    value = statistic(rounds.ravel())
    if n_seeds == 1:
        return _without_interval(value)
    ordered, beyond = np.sort(_resampled(rounds, statistic)), int(_TAIL * _RESAMPLES)
    # Few seeds resample to too narrow a range, so it also spans Student's t on a log scale.
    logs = np.log(ordered[np.isfinite(ordered)])
    factor = np.exp(_deviations(n_seeds) * (logs - logs[0]).std()) if len(logs) else 1
    low, high = min(ordered[beyond], value / factor), max(ordered[-beyond - 1], value * factor)
    return Estimate(value, np.maximum(low, 1), high)


def probability_of_improvement(x: Floats, y: Floats) -> Estimate:
    """Return the probability that a run of x exceeds a run of y on the same game; a tie is half.

    Both are (games, seeds). From Agarwal et al., "Deep Reinforcement Learning at the Edge of the
    Statistical Precipice" (2021), as is the performance profile.

    >>> float(probability_of_improvement(np.array([[1.0, 3.0]]), np.array([[1.0, 2.0]])).value)
    0.625
    """
    random, n_seeds = np.random.default_rng(0), x.shape[1]
    per_game = []
    for ours, theirs in zip(x, np.sort(y, axis=1), strict=True):
        below = np.pad(_weights(random, n_seeds).cumsum(axis=1), ((0, 0), (1, 0)))
        beaten = sum(below[:, np.searchsorted(theirs, ours, side)] for side in ("left", "right"))
        per_game.append((_weights(random, n_seeds) * beaten).sum(axis=1) / 2)
    return _mean_of_shares(np.array(per_game), n_seeds)


def performance_profile(scores: Floats, thresholds: Floats) -> Estimate:
    """Return the share of all `scores`, (games, seeds), above each of the `thresholds`.

    >>> performance_profile(np.array([[0.0, 1.0], [2.0, 3.0]]), np.array([0.0, 2.5])).value.tolist()
    [0.75, 0.25]
    """
    random, n_seeds = np.random.default_rng(0), scores.shape[1]
    per_game = [_weights(random, n_seeds) @ (runs[:, None] > thresholds) for runs in scores]
    return _mean_of_shares(np.array(per_game), n_seeds)


def _weights(random: np.random.Generator, n_seeds: int) -> Floats:
    """Return each seed's weight in the sample itself, and then in each resample."""
    offsets = n_seeds * np.arange(_RESAMPLES)[:, None]
    drawn = random.integers(n_seeds, size=(_RESAMPLES, n_seeds)) + offsets
    counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
    return np.vstack([np.ones(n_seeds), counts], dtype=np.float64) / n_seeds


def _mean_of_shares(per_game: Floats, n_seeds: int) -> Estimate:
    """Average shares, (games, 1 + resamples, ...), of which the first is the sample's own."""
    means = per_game.mean(axis=0)
    estimate = _widened(means[0], means[1:], per_game.var(axis=1), n_seeds)
    return Estimate(*(np.clip(part, 0, 1) for part in estimate))


def _resampled(values: Floats, statistic: Callable[[Floats], Floats]) -> Floats:
    """Return `statistic` of all runs, for each resample of the seeds within each game."""
    random, (n_games, n_seeds) = np.random.default_rng(0), values.shape
    batch, results = max(1, _NUMBERS_AT_ONCE // values.size), []
    for done in range(0, _RESAMPLES, batch):
        seeds = random.integers(n_seeds, size=(min(batch, _RESAMPLES - done), n_games, n_seeds))
        results.append(
            statistic(values[np.arange(n_games)[:, None], seeds].reshape(len(seeds), -1))
        )
    return np.concatenate(results)


def _widened(value: Floats, resampled: Floats, variances: Floats, n_seeds: int) -> Estimate:
    """Return the percentile interval, stretched as far as Student's t asks.

    The degrees of freedom are Welch and Satterthwaite's, from the `variances` of the games: where
    one game carries the noise, only its seeds count.
    """
    if n_seeds == 1:
        return _without_interval(value)
    largest = variances.max(axis=0)
    shares = variances / np.where(largest > 0, largest, 1)
    games = np.maximum(shares.sum(axis=0), 1) ** 2 / np.maximum((shares**2).sum(axis=0), 1)
    stretch = _deviations(n_seeds, games) / stats.norm.isf(_TAIL)
    low, high = value + stretch * (np.quantile(resampled, [_TAIL, 1 - _TAIL], axis=0) - value)
    return Estimate(value, np.minimum(low, value), np.maximum(high, value))


def _deviations(n_seeds: int, games: Floats | int = 1) -> Floats:
    """Return how many of the bootstrap's standard deviations an interval should reach out."""
    return stats.t.isf(_TAIL, games * (n_seeds - 1)) * np.sqrt(n_seeds / (n_seeds - 1))


def _without_interval(value: Floats) -> Estimate:
    nothing = np.full_like(value, np.nan)
    return Estimate(value, nothing, nothing)


def rounds_to_reach(rounds: NDArray[np.int64], gaps: Floats, target: float) -> Floats:
    """Return the first of `rounds` from which `gaps`, of shape (..., k), stay at most `target`.

    A gap that is above the target in the end gives infinity.

    >>> rounds_to_reach(np.array([1, 10, 100]), np.array([[0, 5, 0], [0, 0, 5]]), 1).tolist()
    [100.0, inf]
    """
    stays = np.logical_and.accumulate(gaps[..., ::-1] <= target, axis=-1)[..., ::-1]
    return np.asarray(np.where(stays, rounds, np.inf).min(axis=-1))
