"""`compare` on tasks: scores, skipping, resuming, the leaderboard's rows and the report."""

import dataclasses
import functools
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mce_envs import games, tasks
from mce_envs.baselines import Results, compare, leaderboard, write_report
from mce_envs.baselines.cli import main
from mce_envs.baselines.reporting import report, tables
from mce_envs.baselines.reporting.columns import STEPS


def roads(split):
    return [
        games.parallel_roads(9 if split == "transfer" else 4, 2, seed)
        for seed in range(len(split) - 1)
    ]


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


def test_runs_are_evaluations_and_what_a_task_refuses_is_skipped(tmp_path, monkeypatch):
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

    monkeypatch.setattr(report, "_drawings", lambda *_: {})  # They take seconds.
    page = write_report(Results(tmp_path)).read_text(encoding="utf-8")
    for text in ("Skipped jsfp: the task unseen-v1", "reads the game"):
        assert text in page
    assert "<b>," not in page
    assert "(leaderboard)" not in page


def test_a_comparison_of_own_code_resumes_only_when_told_to(tmp_path):
    options = {"tasks": SEEN, "learners": [one_road, Idle()], "out": tmp_path, "budget": 100}
    first = compare(**options, seeds=1).finals
    grown = compare(**options, seeds=2, resume=True).finals
    assert grown.query("seed == 0").reset_index(drop=True).equals(first)  # seconds too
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


@pytest.mark.parametrize(
    ("learners", "split", "scored"),
    [
        ("jsfp:willingness=0.1|0.5", None, ["validation"]),
        (["jsfp:willingness=0.1", "jsfp:willingness=0.5"], None, ["validation"]),
        ("jsfp:willingness=0.1|0.5", "test", ["test", "transfer"]),
        ("jsfp:willingness=0.1", "validation", ["validation"]),
        (["jsfp:willingness=0.1", "jsfp"], None, ["test", "transfer"]),
    ],
)
def test_a_sweep_never_sees_test_unless_it_is_asked_to(learners, split, scored, tmp_path):
    results = compare(tasks=SEEN, learners=learners, split=split, seeds=1, out=tmp_path)
    assert list(dict.fromkeys(results.curves["split"])) == scored
    expected = tasks.evaluate(SEEN, "jsfp:willingness=0.1", scored[0]).score
    assert results.summary.set_index("learner")[scored[0]]["jsfp:willingness=0.1"] == expected


class Elsewhere(Idle):
    def train(self, env, seed, rounds):
        return one_road


def test_every_row_has_the_steps_that_the_package_counted(tmp_path):
    learners = ["jsfp", "50% jsfp + 50% random", one_road, Idle(), Elsewhere()]
    results = compare(tasks=SEEN, learners=learners, seeds=1, budget=100, out=tmp_path)
    (table,) = tables.of_game(results, SEEN.id)
    rows = {row["learner"]: table.cell(row, STEPS)[0] for row in table.rows}
    # Two episodes of 6 rounds, in 2 games of 4 players, fit the budget.
    assert [rows[name] for name in results.learners] == [
        "0",
        "0",
        "not counted",
        "96",
        "not counted",
    ]
    assert results.summary.query("rank.isna()")["learner"].tolist() == ["Elsewhere"]
    assert "counted 96 agent-steps" in table.caption


def test_a_trainer_stands_beside_rules_and_trainers_of_its_budget(tmp_path, monkeypatch):
    stored = Results(Path(__file__).parents[1] / "baselines" / "results_v2")  # 50,000 steps
    rows = {"learner": ["rule", "equal", "richer"], "budget": [np.nan, 50_000, 20_000_000]}
    board = pd.DataFrame(rows).assign(task="settle-v1", main=True, reads_game=False, test=1.0)
    monkeypatch.setattr("mce_envs.baselines.reporting.results.leaderboard", lambda: board)
    shown = set(stored.standings.query("task == 'settle-v1'")["learner"])
    assert shown == {"jsfp", "ppo", "rule (leaderboard)", "equal (leaderboard)"}


def test_tasks_get_all_that_a_paper_needs(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_drawings", lambda *_: {})
    learners = ["q_learning", Idle()]
    results = compare(tasks=[SEEN, UNSEEN], learners=learners, seeds=4, budget=100, out=tmp_path)
    write_report(results)
    ours, theirs = (
        results.finals.query("learner == @name")["test"].to_numpy().reshape(2, 4)
        for name in results.ranking["learner"]
    )
    assert results.ranking["test"][0] == pytest.approx(np.sort(ours, axis=None)[2:6].mean())
    wins = np.sign(ours[:, :, None] - theirs[:, None]).mean() / 2 + 0.5
    assert results.improvement["probability"][0] == pytest.approx(wins)
    profile = results.profiles[results.profiles["learner"] == results.ranking["learner"][0]]
    assert profile["share"].tolist() == [np.mean(ours.round(12) > x) for x in profile["threshold"]]

    row = results.summary.iloc[0]
    interval = f"{row.transfer:.3f} [{row.transfer_low:.3f}, {row.transfer_high:.3f}]"
    assert interval.replace("-", "$-$") in (tmp_path / "tables.tex").read_text()
    curves = pd.read_csv(tmp_path / "learning_curves.csv")
    assert (len(curves), set(curves["scored_on"])) == (2 * 4 * 2, {"training episodes"})
    run = json.loads((tmp_path / "marl_eval.json").read_text())["mce_envs"]["seen-v1"]["idle"][
        "seed_0"
    ]
    saved = results.runs["seen-v1", "Idle"][0]
    assert run["absolute_metrics"]["return"] == [saved["splits"]["test"]["score"]]
    assert run["step_10"]["step_count"] == 100
    assert run["step_10"]["score"] == saved["training"]["scores"][-1:]


def test_on_a_markov_task_the_learners_of_tables_have_no_rank(tmp_path):
    def few(split):
        return tasks.get("rides").scenario("test").levels[:1]

    task = dataclasses.replace(tasks.get("rides"), levels=few)
    learners = ["random", "mirror_descent", "q_learning"]
    results = compare(tasks=task, learners=learners, seeds=1, split="validation", out=tmp_path)
    rows = results.summary.set_index("learner")
    assert rows["rank"].isna().to_dict() == {"random": False, "mirror_descent": True}
    assert rows["steps"].tolist() == [0, 0]
    reward = tasks.evaluate(task, "random", "validation").reward
    assert rows.loc["random", "validation_reward"] == reward


def test_groups_that_do_not_fit_a_task_are_refused_before_any_file(tmp_path):
    with pytest.raises(ValueError, match="must add up to 4 players, got 6"):
        compare(tasks=SEEN, learners="3 q_learning + 3 random", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_policy_without_save_is_not_kept(tmp_path):
    results = compare(tasks=SEEN, learners=Idle(), seeds=1, budget=100, out=tmp_path)
    with pytest.raises(ValueError, match="keeps no policy of Idle"):
        results.policy("seen-v1", "Idle", 0)
    assert main(["verify", str(tmp_path)]) == 2


@pytest.mark.slow
def test_a_kept_policy_scores_the_stored_number_and_verify_notices_an_edit(tmp_path, capsys):
    pytest.importorskip("sb3_contrib")
    options = {"seeds": 1, "budget": 3000, "split": "validation", "out": tmp_path}
    stored = compare(tasks=["settle", "tolls"], learners={"ppo": "ppo:n_games=1"}, **options).finals
    for row in stored.itertuples():
        policy = Results(tmp_path).policy(row.task.partition("-")[0], "ppo", 0)
        assert tasks.evaluate(row.task, policy, "validation").score == row.validation
    assert main(["verify", str(tmp_path)]) == 0
    path = next(tmp_path.glob("runs/*/settle*/*.json"))
    run = json.loads(path.read_text())
    run["splits"]["validation"]["score"] += 0.01
    path.write_text(json.dumps(run))
    assert main(["verify", str(tmp_path)]) == 1
    assert "1 of 2 scores match" in capsys.readouterr().out


def test_a_modified_task_does_not_stand_beside_the_leaderboard(tmp_path):
    easier = dataclasses.replace(tasks.get("noisy"), noise=0, delay=0, levels=roads)
    results = compare(tasks=easier, learners="jsfp", seeds=1, out=tmp_path)
    rows = results.standings[["task", "learner"]].to_numpy().tolist()
    assert rows == [["noisy-v1 (modified)", "jsfp"]]
    with pytest.raises(ValueError, match="has changed since its runs"):
        compare(tasks=dataclasses.replace(easier, delay=1), learners="jsfp", seeds=1, out=tmp_path)


def test_the_command_puts_the_leaderboard_beside_its_own_rows(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(report, "_drawings", lambda *_: {})
    file = tmp_path / "tasks.toml"
    file.write_text('tasks = ["bandit"]\nseeds = 1\nlearners = ["jsfp", "q_learning"]\n')
    assert main(["compare", str(file), "--out", str(tmp_path / "out")]) == 0
    printed = capsys.readouterr().out
    assert "Skipped jsfp" in printed
    assert f"{tasks.evaluate('bandit', 'q_learning').score:.3f}" in printed
    published = leaderboard().query("task == 'bandit-v1' and main and not budget > 1e6")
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
        ("--task bandit --split valid", "Did you mean 'validation'"),
        ("--game braess --split test", "split is for tasks"),
        ("--task bandit --learner jsfp", "nothing to play"),
    ],
)
def test_settings_without_a_meaning_on_tasks_are_refused(arguments, message, tmp_path, capsys):
    assert main(["compare", *arguments.split(), "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


class Bandit:
    """A compiled trainer that adds each action's mean reward to its logit."""

    def init(self, key, sizes):
        return np.zeros(sizes.actions, np.float32), ()

    def act(self, weights, memory, observation):
        return weights, memory

    def update(self, key, weights, extras, episodes):
        return weights.at[episodes.actions].add(episodes.rewards / episodes.rewards.size), extras


@pytest.mark.slow
def test_a_killed_training_resumes_to_the_same_policy(tmp_path, monkeypatch):
    pytest.importorskip("jax")
    monkeypatch.chdir(tmp_path)
    options = {"tasks": SEEN, "learners": Bandit(), "seeds": 1, "budget": 96}  # four updates
    whole, reported = compare(**options, out="whole"), []

    def progress(steps, score):
        reported.append(steps)
        if steps == 48:
            raise KeyboardInterrupt

    monkeypatch.setattr(tasks, "train", functools.partial(tasks.train, progress=progress))
    with pytest.raises(KeyboardInterrupt):
        compare(**options)
    with pytest.raises(ValueError, match="'Bandit', which involves your own code"):
        compare(**options)
    resumed = compare(**options, resume=True)
    assert reported == [24, 48, 72, 96]
    assert resumed.learning_curves.equals(whole.learning_curves)
    assert set(resumed.learning_curves["scored_on"]) == {"validation"}
    assert not list(tmp_path.glob("results/checkpoints/*/*/*"))

    stored = whole.finals["test"][0]
    assert tasks.evaluate(SEEN, resumed.policy(SEEN.id, "Bandit", 0)).score == stored
    with pytest.raises(ValueError, match="holds no code"):
        Results("results").policy(SEEN.id, "Bandit", 0)
    policy = Results("results").policy(SEEN.id, "Bandit", 0, trainer=Bandit())
    assert tasks.evaluate(SEEN, policy).score == stored
