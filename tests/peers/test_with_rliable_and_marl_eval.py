"""Our statistics against rliable's, and our export through marl-eval itself."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
from marl_eval.plotting_tools.plotting import plot_single_task
from marl_eval.utils.data_processing_utils import create_matrices_for_rliable, data_process_pipeline
from marl_eval.utils.diagnose_data_errors import DiagnoseData
from rliable import library, metrics

import mce_envs
from mce_envs.baselines import compare, write_report

GAMES = ["parallel_roads:n_players=12,n_roads=3", "channel_selection:n_players=10", "braess"]
LEARNERS = ["jsfp:willingness=0.5,forgetting=0.03", "random", "hedge"]
SEEDS = 6


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    return compare(games=GAMES, learners=LEARNERS, rounds=200, seeds=SEEDS, out=out)


@pytest.fixture(scope="module")
def export(results):
    write_report(results)
    return json.loads((results.path / "marl_eval.json").read_text())


def scores(results, learner):
    """As rliable takes them, (runs, tasks), and rounded so that it sees the same ties."""
    runs = results.finals[results.finals["learner"] == learner]
    return runs.pivot(index="seed", columns="game", values="score").to_numpy().round(12)


def test_the_interquartile_mean_is_rliables(results):
    for row in results.ranking.itertuples():
        assert row.score == pytest.approx(metrics.aggregate_iqm(scores(results, row.learner)))


def test_the_probability_of_improvement_is_rliables(results):
    assert results.improvement["probability"].between(0.05, 0.95).any()
    for row in results.improvement.itertuples():
        pair = scores(results, row.learner), scores(results, row.other)
        assert row.probability == pytest.approx(metrics.probability_of_improvement(*pair))


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_performance_profile_is_rliables(results, learner):
    rows = results.profiles[results.profiles["learner"] == learner]
    theirs = library.score_distributions(scores(results, learner), rows["threshold"].to_numpy())
    assert (theirs[0], theirs[-1]) == (1, 0)
    assert rows["share"].tolist() == pytest.approx(theirs)


def test_marl_eval_accepts_the_export_and_finds_our_scores(results, export):
    assert all(DiagnoseData(export).check_data()["mce_envs"].values())
    processed = data_process_pipeline(export, ["return"])
    final, _ = create_matrices_for_rliable(processed, "mce_envs", ["return"])
    theirs = final["mean_score"]["jsfp:willingness=0.5;forgetting=0.03"]
    ours = results.finals.query("learner == @LEARNERS[0]")["score"].to_numpy().reshape(-1, SEEDS)
    assert theirs == pytest.approx(ours.T)


def test_marl_eval_draws_each_value_at_the_start_of_its_interval(export):
    plt.switch_backend("agg")
    processed = data_process_pipeline(export, ["return"])
    create_matrices_for_rliable(processed, "mce_envs", ["return"])  # The plot needs its edits.
    axes = plot_single_task(processed, "mce_envs", "braess", "ne_gap", ["return"])
    (line,) = (one for one in axes.get_lines() if one.get_label().lower() == "hedge")
    plt.close("all")
    rounds = np.arange(10, 201, 10)
    alone = mce_envs.play("braess", "hedge", 200, list(range(SEEDS)), at=rounds)
    assert line.get_xdata().tolist() == (rounds - 10).tolist()
    assert line.get_ydata() == pytest.approx(alone.metrics["ne_gap"].mean(axis=0))


def test_marl_eval_accepts_a_comparison_on_tasks(tmp_path):
    options = {"learners": ["jsfp", "q_learning"], "seeds": 2, "split": "validation"}
    results = compare(tasks=["settle", "incidents"], out=tmp_path, **options)
    write_report(results)
    export = json.loads((tmp_path / "marl_eval.json").read_text())
    assert all(DiagnoseData(export).check_data()["mce_envs"].values())
    final, _ = create_matrices_for_rliable(
        data_process_pipeline(export, ["return"]), "mce_envs", ["return"]
    )
    ours = results.finals.query("learner == 'jsfp'")["validation"].to_numpy().reshape(2, 2)
    assert final["mean_score"]["jsfp"] == pytest.approx(ours.T)
