import numpy as np
import pytest

from mce_envs.baselines import stats


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
def test_intervals_cover_the_true_mean_as_often_as_they_say(seeds):
    _, low, high = stats.mean_across_seeds(np.random.default_rng(0).normal(size=(20_000, seeds)))
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.95, abs=0.005)


@pytest.mark.parametrize("seeds", [2, 3])
def test_the_interval_of_rounds_covers_the_true_median_with_few_seeds(seeds, monkeypatch):
    monkeypatch.setattr(stats, "_RESAMPLES", 99)
    draws = 100 * np.random.default_rng(0).lognormal(0, 0.3, size=(200, 1, seeds))
    assert np.mean([low < 100 < high for _, low, high in map(stats.typical_rounds, draws)]) > 0.9


def test_rounds_across_games_aggregate_each_games_own_median():
    value, low, high = stats.typical_rounds(np.array([[29.0, 30, 31], [900, 900, 900]]))
    assert low < value == (30 + 900) / 2 < high


ONE_OF_TEN = np.eye(10)[5]


@pytest.mark.parametrize(
    ("means", "noise", "seeds"),
    [
        (np.arange(10), 0.1 * ONE_OF_TEN, 3),
        (np.arange(10), 0.1 * ONE_OF_TEN, 5),
        (np.zeros(10), np.ones(10), 5),
    ],
    ids=["one noisy game, 3 seeds", "one noisy game, 5 seeds", "equal games"],
)
@pytest.mark.slow
def test_the_interquartile_means_interval_covers_as_often_as_it_says(
    means, noise, seeds, monkeypatch
):
    monkeypatch.setattr(stats, "_RESAMPLES", 299)
    draws = np.random.default_rng(0).normal(size=(600, 10, seeds))
    truth = np.mean(means)  # by symmetry
    estimates = map(stats.interquartile_mean_across_games, means[:, None] + noise[:, None] * draws)
    assert 0.915 < np.mean([low < truth < high for _, low, high in estimates]) < 0.98


def test_the_probability_of_improvement_counts_every_pair_of_runs():
    x, y = np.random.default_rng(0).integers(4, size=(2, 3, 6)).astype(float)
    pairs = np.sign(x[:, :, None] - y[:, None, :])
    value, low, high = stats.probability_of_improvement(x, y)
    assert value == pytest.approx((pairs.mean() + 1) / 2)
    assert low < value < high


def test_a_median_of_rounds_has_an_interval_though_some_runs_never_arrive():
    rounds = np.array([[10, 20, 30, 40, np.inf]])
    value, low, high = stats.typical_rounds(rounds)
    assert (value, high) == (30, np.inf)
    assert 1 < low <= 10


def test_one_seed_has_no_interval():
    assert np.isnan(stats.mean_across_seeds(np.array([3.0]))[1:]).all()
    assert np.isnan(stats.interquartile_mean_across_games(np.ones((4, 1)))[1:]).all()


def test_the_interquartile_mean_ignores_a_quarter_at_each_end():
    scores = np.array([[-500.0, -400.0], [1.0, 2.0], [3.0, 10.0], [70.0, 80.0]])
    assert stats.interquartile_mean_across_games(scores).value == 4


def test_differences_between_games_do_not_widen_the_interval():
    scores = np.repeat(np.arange(8.0)[:, None], 5, axis=1)
    assert stats.interquartile_mean_across_games(scores) == (3.5, 3.5, 3.5)


def test_a_gap_is_reached_only_when_it_stays_there():
    gaps = np.array([[9, 0, 9, 1, 0], [0, 0, 0, 0, 0], [0, 0, 0, 0, 2]])
    assert stats.rounds_to_reach(np.array([1, 2, 4, 8, 16]), gaps, 1).tolist() == [8, 1, np.inf]
