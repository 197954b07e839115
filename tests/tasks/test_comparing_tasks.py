"""`compare` on tasks: scores, skipping, resuming, the leaderboard's rows and the report."""

import dataclasses
import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mce_envs import games, tasks
from mce_envs.baselines import Results, compare, leaderboard, write_report
from mce_envs.baselines.cli import main


def roads(split):
    return [games.parallel_roads(9 if split == "transfer" else 4, 2, seed) for seed in range(3)]


def offline(split):
    if split == "transfer":
        raise OSError("the city cannot be downloaded")
    return roads(split)


SEEN = tasks.Task("seen", 1, "With regrets.", roads, "regrets", rounds=6)
UNSEEN = tasks.Task("unseen", 1, "Without.", roads, "payoff", rounds=6)


def one_road(observations):
    return np.zeros(observations.shape[:2], int)


class Idle:
    observation, n_games = None, 2

    def train(self, env, seed, rounds):
        for t in range(rounds):
            if t % env.max_cycles == 0:
                env.reset(seed + t)
            env.step(np.zeros((2, 4), int))
        return one_road


class WithIds(Idle):
    observation = "id"


def test_runs_are_evaluations_and_what_a_task_refuses_is_skipped(tmp_path):
    learners = {"jsfp": "jsfp", "fp": "fp", "<b>": one_road, "idle": Idle(), "ids": WithIds()}
    results = compare(tasks=[SEEN, UNSEEN], learners=learners, seeds=3, budget=100, out=tmp_path)
    assert type(results) is Results
    assert results.missing.empty
    rows = results.summary.set_index(["task", "learner"])
    for split in ("transfer", "test"):
        scores = [tasks.evaluate(SEEN, "jsfp", split, seed).score for seed in range(3)]
        interval = stats.ttest_1samp(scores, 0).confidence_interval()
        ours = rows.loc["seen-v1", "jsfp"][[split, f"{split}_low", f"{split}_high"]]
        assert ours.tolist() == pytest.approx([np.mean(scores), *interval])
    assert ("unseen-v1", "jsfp") not in rows.index
    assert rows["rank"].isna().tolist() == [learner == "fp" for _, learner in rows.index]
    assert rows["transfer"].isna().tolist() == [learner == "ids" for _, learner in rows.index]
    assert set(results.learning_curves["steps"]) == {48, 96}

    page = write_report(Results(tmp_path)).read_text(encoding="utf-8")
    for text in ("Skipped jsfp: the task unseen-v1", "learning curve (train)", "reads the game"):
        assert text in page
    assert "<b>," not in page
    assert "(leaderboard)" not in page


def test_a_comparison_of_own_code_resumes_only_when_told_to(tmp_path):
    options = {"tasks": SEEN, "learners": [one_road, Idle()], "out": tmp_path, "budget": 100}
    first = compare(**options, seeds=1).finals
    grown = compare(**options, seeds=2, resume=True).finals
    assert grown.query("seed == 0").to_numpy().tolist() == first.to_numpy().tolist()  # seconds too
    assert set(grown["learner"]) == {"one_road", "Idle"}
    with pytest.raises(ValueError, match="budget = 100, not 200"):
        compare(**options | {"budget": 200}, seeds=2)
    with pytest.raises(ValueError, match="holds another comparison"):
        compare(games="braess", learners="jsfp", out=tmp_path)
    with pytest.raises(ValueError, match="'one_road', which involves your own code"):
        compare(**options, seeds=2)


class ForFourPlayers(Idle):
    def train(self, env, seed, rounds):
        super().train(env, seed, rounds)
        return lambda observations: np.zeros((len(observations), 4), int)


def test_a_policy_that_fails_on_transfer_keeps_its_training_and_its_test_score(tmp_path):
    with pytest.warns(RuntimeWarning, match="ForFourPlayers failed on transfer only"):
        results = compare(tasks=SEEN, learners=ForFourPlayers(), seeds=1, budget=100, out=tmp_path)
    assert results.finals["test"].tolist() == [tasks.evaluate(SEEN, one_road).score]
    assert results.finals["transfer"].isna().all()
    assert results.learning_curves["steps"].tolist() == [48, 96]


def test_a_transfer_that_cannot_be_loaded_is_left_out_with_a_note(tmp_path):
    task = tasks.Task("far", 1, "", offline, "payoff", rounds=3)
    results = compare(tasks=task, learners="q_learning", seeds=1, out=tmp_path)
    assert results.notes() == ["far-v1: transfer is left out, as the city cannot be downloaded."]
    assert results.finals[["test", "transfer"]].isna().to_numpy().tolist() == [[False, True]]


def test_a_modified_task_does_not_stand_beside_the_leaderboard(tmp_path):
    easier = dataclasses.replace(tasks.get("noisy"), noise=0, delay=0, levels=roads)
    results = compare(tasks=easier, learners="jsfp", seeds=1, out=tmp_path)
    rows = results.standings[["task", "learner"]].to_numpy().tolist()
    assert rows == [["noisy-v1 (modified)", "jsfp"]]
    with pytest.raises(ValueError, match="has changed since its runs"):
        compare(tasks=dataclasses.replace(easier, delay=1), learners="jsfp", seeds=1, out=tmp_path)


def test_the_command_puts_the_leaderboard_beside_its_own_rows(tmp_path, capsys):
    file = tmp_path / "tasks.toml"
    file.write_text('tasks = ["bandit"]\nseeds = 1\nlearners = ["jsfp", "q_learning"]\n')
    assert main(["compare", str(file), "--out", str(tmp_path / "out")]) == 0
    printed = capsys.readouterr().out
    assert "Skipped jsfp" in printed
    assert f"{tasks.evaluate('bandit', 'q_learning').score:.3f}" in printed
    published = leaderboard().query("task == 'bandit-v1' and main")
    assert len(published)
    for row in published.itertuples():
        assert f"{row.learner} (leaderboard)" in printed
    ranks = pd.read_csv(tmp_path / "out" / "summary.csv")["rank"].tolist()
    assert ranks == [int(re.search(r"(\d+) +q_learning  ", printed)[1])] != [1]
    assert json.loads((tmp_path / "out" / "comparison.json").read_text())["format_version"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--task bandt", "Did you mean 'bandit'"),
        ("--task bandit --rounds 5", "rounds cannot be set"),
        ("--task bandit --game braess", "games cannot be set"),
        ("--task bandit --suite core", "suite cannot be set"),
        ("--suite tasks --engine jax", "engine cannot be set"),
        ("--suite task", "Did you mean 'tasks'"),
        ("--task bandit --learner q_learning --budget 5000", "budget is for trainers"),
        ("--game braess --budget 5000", "budget is for trainers"),
        ("--task bandit --learner jsfp", "nothing to play"),
    ],
)
def test_settings_without_a_meaning_on_tasks_are_refused(arguments, message, tmp_path, capsys):
    assert main(["compare", *arguments.split(), "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
