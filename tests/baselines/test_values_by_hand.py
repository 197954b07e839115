"""The numbers in a comparison's tables, on runs short enough to work out by hand."""

import itertools
import re
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from own_code import SplitTrainer, two_roads
from scipy.stats import norm, t

from mce_envs import games
from mce_envs.baselines import Results, compare, reference_values, stats
from mce_envs.baselines.experiments import comparison
from mce_envs.baselines.reporting import tables
from mce_envs.baselines.reporting.columns import SCORE


@dataclass
class SplitAfterSeed:
    """Crowds road 0 for as many rounds as its seed says; then the players take one road each."""

    observation = "centroid"

    def train(self, env, seed, rounds):
        SplitTrainer(seed).train(env, seed, rounds)


def roads_in(unit):
    return games.CongestionGame(unit * np.array([[0, 1], [0.5, 1]]), n_players=2)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Of 10 rounds, two runs crowd the first 2 and 5, and a third and fourth crowd them all."""
    return compare(
        games={"roads": roads_in(1), "dear": roads_in(100)},
        learners={"split": SplitAfterSeed()},
        rounds=10,
        seeds=[2, 5, 10, 11],
        target="pure_ne_gap=0",
        out=tmp_path_factory.mktemp("results"),
    )


def test_the_gap_unit_is_the_mean_gap_of_random_play(results):
    # Both on road 0 gain 0.5, both on road 1 gain 1.5, and apart nobody gains. The sample has 256.
    gaps = np.array([0.5, 1.5, 0, 0])
    unit = results.reference_records["roads"]["gap_unit"]
    assert unit == pytest.approx(gaps.mean(), abs=4 * gaps.std() / 16)


def test_the_ranking_gives_gaps_in_gap_units(results):
    # In both games half the runs end with the gap of a crowd on road 0, and half with none.
    unit = results.reference_records["roads"]["gap_unit"]
    assert results.ranking["pure_ne_gap"].tolist() == pytest.approx([0.25 / unit])


def test_a_relative_target_follows_each_games_unit(results):
    # The crowd's gap is about one gap unit.
    loose = Results(results.path, "pure_ne_gap=200%").finals["rounds_to_target"]
    tight = Results(results.path, "pure_ne_gap=60%").finals["rounds_to_target"]
    assert loose.tolist() == [1] * 8
    assert tight.tolist() == [3, 6, np.inf, np.inf] * 2


def test_a_target_that_half_the_runs_reach_has_a_median(results):
    assert results.summary["rounds_to_target"].tolist() == [6, 6]


def test_the_share_of_runs_that_reach_the_target(results):
    assert Results(results.path, "pure_ne_gap=200%").summary["reached_target"].tolist() == [1, 1]


def test_a_table_shows_an_interval_from_low_to_high(results):
    # Two runs score 1 and two score -0.5. The margin is t(3) = 3.182 times √0.75 / 2.
    (table,) = tables.of_game(results, "roads")
    assert table.cell(table.rows[0], SCORE) == ("0.250", "[-1.128, 1.628]")


def test_seeds_of_one_batch_share_its_time(tmp_path, monkeypatch):
    monkeypatch.setattr(
        comparison, "time", SimpleNamespace(perf_counter=itertools.count(0, 6).__next__)
    )
    results = compare(games=[two_roads()], learners="random", rounds=2, seeds=3, out=tmp_path)
    assert results.finals["seconds"].tolist() == [2, 2, 2]


def test_an_interval_across_games_pools_their_degrees_of_freedom():
    # Each of the 80 resampled scores is a fair coin.
    # The middle half is then (ones - 20) / 40, with a standard deviation of √20 / 40.
    _, low, high = stats.interquartile_mean_across_games(np.tile([0.0, 1.0], (40, 1)))
    deviations = t.ppf(0.975, 40) * np.sqrt(2)
    assert norm.sf(deviations) > 1 / 1999  # the resamples reach that far
    assert (high - low) / 2 == pytest.approx(deviations * np.sqrt(20) / 40, abs=0.035)


def test_the_pure_reference_is_the_best_of_several_equilibria():
    # All three on one convention are paid 0.75 or 1.5, and nobody gains by leaving either.
    assert reference_values(games.coordination(3, 2))["pure"].value == 1.5


def test_tolls_are_left_out_of_the_mixed_reference():
    # With tolls, a user of a shared road pays 2 more: 1 + 2p = 1.5 + 2(1 - p), so p = 5/8.
    p = 5 / 8
    cost = p * (1 + p) + (1 - p) * (1.5 + 1 - p)
    assert reference_values(two_roads().with_tolls())["mixed"].value == pytest.approx(-cost)


def test_an_estimate_of_random_play_states_its_standard_error():
    # The welfare is the number of players on action 0, which is binomial.
    game = games.DecomposableGame(np.zeros((200, 8)), lambda counts: counts[..., 0])
    rounds, error = re.findall(r"\d[\d,.]*", reference_values(game)["random"].method)
    variance = 200 * (1 / 8) * (7 / 8) / int(rounds.replace(",", ""))
    assert float(error) == pytest.approx(np.sqrt(variance), rel=0.05)
