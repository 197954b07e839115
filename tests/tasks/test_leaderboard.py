"""The published scores are what the package plays today, and the manual shows the same."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from mce_envs import tasks
from mce_envs.baselines import leaderboard
from mce_envs.baselines.reporting.leaderboard import learning_curves

ROOT = Path(__file__).parents[2]
IDS = list(leaderboard()["task"].unique())
ROW = ["task", "learner", "budget"]


@pytest.fixture
def benchmark(monkeypatch):
    """Imports a module of benchmarks/leaderboard, which is no part of the package."""
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: importlib.import_module(f"benchmarks.leaderboard.{name}")


@pytest.mark.usefixtures("benchmark")
@pytest.mark.parametrize(
    "task", [pytest.param(x, marks=() if x == "bandit-v1" else pytest.mark.slow) for x in IDS]
)
def test_the_best_rules_the_oracle_and_the_shipped_weights_replay_their_scores(task):
    rows = leaderboard(seeds=True).query("task == @task and seed == 0 and budget.isna()")
    rows = rows.query("(main and learner != 'blind') or learner == 'learned'")
    assert len(rows) >= 2
    for row in rows.itertuples():
        result = tasks.evaluate(task, row.spec, seed=0)
        assert (result.score, result.reward) == pytest.approx((row.test, row.test_reward), abs=1e-3)


def test_a_row_sums_up_its_seeds():
    chosen = "task == 'noisy-v1' and learner == 'ppo'"
    (row,), seeds = leaderboard().query(chosen).itertuples(), leaderboard(seeds=True).query(chosen)
    low, high = stats.ttest_1samp(seeds["test"], 0).confidence_interval()
    assert (row.test_low, row.test, row.test_high) == pytest.approx((low, (low + high) / 2, high))
    assert (row.runs, row.test_seed_0) == (len(seeds), seeds.query("seed == 0")["test"].item())
    assert row.test_reward == pytest.approx(seeds["test_reward"].mean())


def test_trainers_of_one_budget_are_tuned_alike_and_keep_to_it():
    trainers = leaderboard().dropna(subset="budget")
    assert (trainers.groupby("budget")["tried"].nunique(dropna=False) == 1).all()
    assert trainers["steps"].between(0.9 * trainers["budget"], trainers["budget"]).all()


def test_every_training_has_a_curve_that_ends_at_its_steps():
    runs = leaderboard(seeds=True).dropna(subset="budget").set_index([*ROW, "seed"])
    curves = learning_curves().dropna(subset="budget")
    assert curves.groupby([*ROW, "seed"])["steps"].max().to_dict() == runs["steps"].to_dict()
    is_compiled = curves["learner"].isin(["jax_ippo", "jax_mappo", "jax_pqn", "learned_rule"])
    assert (curves["scored_on"][is_compiled] == "validation").all()
    assert "validation" not in set(curves.query("learner == 'ppo'")["scored_on"])


def test_tuned_aspiration_is_a_strong_opponent_on_bandit():
    row = leaderboard().query("task == 'bandit-v1' and learner == 'aspiration tuned'")
    assert row["main"].item()
    assert row["test_low"].item() > 0.76


def test_the_manual_shows_the_shipped_scores(benchmark):
    page = benchmark("page")
    for place, table in page.Tables().all().items():
        assert f"<!--{place}-->\n\n{table}\n\n" in page.PAGE.read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_part_tunes_on_validation_and_plays_only_the_winner_on_test(benchmark, tmp_path):
    file, plan = tmp_path / "rules.toml", benchmark("plan")
    file.write_text('seeds = 2\nlearners = ["simple_experimentation:exploration=0.9|0.05", "jsfp"]')
    part = plan.Part(file, "bandit", tmp_path / "runs")
    assert not list(part.rows())
    part.play()
    first, second = part.rows()
    winner = "simple_experimentation:exploration=0.05"
    assert (first["spec"], first["tried"], first["steps"]) == (winner, 2, 0)
    assert np.isnan(first["budget"])
    tuned = tasks.evaluate("bandit", winner, "validation", plan.TUNING_SEED)
    assert first["validation"] == tuned.score
    assert second["test"] == tasks.evaluate("bandit", winner, seed=1).score

    # A run that a kill left out withholds the part's rows, until the same call has resumed.
    next((tmp_path / "runs" / "test").rglob("seed-1.json")).unlink()
    assert not list(part.rows())
    part.play()
    assert [row["test"] for row in part.rows()] == [first["test"], second["test"]]
