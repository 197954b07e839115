import json
import re

import numpy as np
import pandas as pd
import pytest
from own_code import SplitTrainer, two_roads

from mce_envs.baselines import Results, compare, stats
from mce_envs.baselines.cli import main
from mce_envs.baselines.reporting import figures, tables, terminal
from mce_envs.baselines.reporting.columns import LEARNER, RANK, ROUNDS, SCORE
from mce_envs.baselines.reporting.findings import findings
from mce_envs.baselines.reporting.results import ranked


def ranks_of(column, *estimates):
    table = pd.DataFrame(estimates, columns=[column.key + end for end in ("", "_low", "_high")])
    table = table.assign(learner=range(len(table)))
    return ranked(table, column, table["learner"] >= 0).sort_values("learner")["rank"].tolist()


def test_a_rank_counts_the_learners_that_are_clearly_better():
    chain = (0.9, 0.85, 0.95), (0.8, 0.74, 0.86), (0.7, 0.65, 0.75), (0.1, 0.1, 0.1)
    assert ranks_of(SCORE, *chain) == [1, 1, 2, 4]


def test_a_wide_interval_does_not_lift_a_worse_mean_above_a_better_one():
    assert ranks_of(SCORE, (0.9, 0.89, 0.91), (0.8, 0.79, 0.81), (0.7, 0.4, 1.0)) == [1, 2, 2]


@pytest.mark.parametrize("seeds", [2, 3])
def test_equal_learners_seldom_get_different_ranks(seeds):
    draws = np.random.default_rng(0).normal(size=(2, 5000, seeds))
    _, low, high = stats.mean_across_seeds(draws)
    assert np.mean((low[0] > high[1]) | (low[1] > high[0])) < 0.02


def test_one_seed_names_no_winner(tmp_path):
    options = {"learners": ["random", "jsfp"], "rounds": 30, "seeds": 1, "out": tmp_path}
    for games in ([two_roads()], [two_roads(), "braess"]):
        text = " ".join(findings(compare(games=games, **options)))
        assert "no winner" in text
        assert not re.search("first|beats|soonest", text)


def test_digits_that_are_not_shown_make_no_rank():
    alone = [(score, np.nan, np.nan) for score in (0.9141, 0.9144, 0.9134)]
    assert ranks_of(SCORE, *alone) == [1, 1, 3]


def test_fewer_rounds_rank_higher_and_never_ranks_last():
    assert ranks_of(ROUNDS, (np.inf,) * 3, (1467, 1200, 1700), (105, 90, 120), (np.inf,) * 3) == [
        3,
        2,
        1,
        3,
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Players crowd one road, at a cost of 2, for 5 or 50 of 100 rounds; then they pay 1.25."""
    learners = {"slow": SplitTrainer(50), "fast": SplitTrainer(5)}
    settings = {"rounds": 100, "seeds": 2, "target": "pure_ne_gap=0"}
    out = tmp_path_factory.mktemp("ranks")
    return compare(games={"roads": two_roads()}, learners=learners, **settings, out=out).path


@pytest.mark.parametrize(
    ("rank_by", "slow"),
    [("score", 1), ("rounds", 2), ("mean_welfare", 2), ("ne_gap", 2), ("welfare", 1)],
)
def test_a_metric_ranks_on_the_whole_run(folder, rank_by, slow):
    ranks = Results(folder, rank_by=rank_by).summary.set_index("learner")["rank"]
    assert ranks.to_dict() == {"fast": 1, "slow": slow}


def test_dynamic_regret_is_recorded_to_rank_by(tmp_path):
    # Both players of a crowd would gain 0.5 by leaving it.
    learners = {"slow": SplitTrainer(8), "fast": SplitTrainer(2)}
    settings = {"rounds": 10, "seeds": 1, "rank_by": "dynamic_regret", "out": tmp_path}
    summary = compare(games=[two_roads()], learners=learners, **settings).summary
    assert summary[["rank", "learner"]].to_numpy().tolist() == [[1, "fast"], [2, "slow"]]
    assert summary["whole_dynamic_regret"].tolist() == pytest.approx([0.1, 0.4])
    assert summary["dynamic_regret"].tolist() == [0, 0]


def test_each_figure_stands_under_the_name_of_its_window(folder):
    (table,) = tables.of_game(Results(folder), "roads")
    (row,) = (row for row in table.rows if row["learner"] == "slow")
    shown = {str(column): table.cell(row, column)[0] for column in table.columns}
    assert shown["mean_welfare (last fifth)"] == "-1.25"
    assert shown["mean_welfare (whole run)"] == "-1.625"
    assert shown["score (whole run)"] == "0.250"
    assert shown["pure_ne_gap (last round)"] == "0"


def test_a_metric_that_was_not_recorded_cannot_rank(folder, capsys):
    assert main(["report", str(folder), "--rank-by", "cce_gap"]) == 2
    assert "unknown recorded quantity to rank by 'cce_gap'" in capsys.readouterr().err


def test_improvement_and_profiles_follow_what_is_ranked(folder):
    assert Results(folder).improvement["probability"].tolist() == [0.5, 0.5]
    results = Results(folder, rank_by="rounds")
    assert results.improvement[["learner", "probability"]].to_numpy().tolist() == [
        ["fast", 1],
        ["slow", 0],
    ]
    slowest = results.finals["rounds_to_target"].max()
    faster = results.profiles[results.profiles["threshold"] == slowest].set_index("learner")
    assert faster["share"].to_dict() == {"fast": 1, "slow": 0}


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    learners = ["ecfp", "jsfp", "ecfp:willingness=0.05", "best_reply"]
    out = tmp_path_factory.mktemp("crowded")
    return compare(
        games="parallel_roads:n_players=30,n_roads=4",
        learners=learners,
        rounds=200,
        seeds=2,
        out=out,
    )


def test_the_findings_say_what_the_game_is_and_why_a_learner_fails(crowded):
    text = " ".join(findings(crowded))
    assert "30 players, with 4 actions each. Drivers" in text
    assert "ecfp does worse than random play: in a round, nearly all players crowd" in text


def test_the_findings_say_why_inertia_helps_ecfp(crowded):
    welfare = crowded.summary.set_index("learner")["mean_welfare"]
    assert findings(crowded)[-1].endswith(
        "with probability 0.05 in a round, so few move together, and mean_welfare (last fifth) "
        f"rises from {welfare['ecfp']:.5g} to {welfare['ecfp:willingness=0.05']:.5g}."
    )


def test_rows_are_listed_by_their_estimate_whatever_they_see(crowded):
    (table,) = tables.of_game(crowded, *crowded.games)
    means = crowded.finals.groupby("learner")["score"].mean().sort_values(ascending=False)
    assert table.texts(LEARNER) == means.index.tolist()
    assert [*map(int, table.texts(RANK))] == sorted(crowded.summary["rank"])


def test_the_loads_figure_shows_only_the_rounds_that_were_recorded():
    run = {"rounds": [1, 500, 1000], "counts": [[2, 0]] * 3}
    pixels = figures.strip(run, "counts", np.arange(1.0, 1001))
    coloured = 1 + np.flatnonzero((pixels < 1).any(axis=(0, 2)))
    assert coloured.tolist() == [1, 2, 3, 498, 499, 500, 501, 502, 998, 999, 1000]


@pytest.mark.parametrize("terminal_width", [None, 70, 200])
def test_the_printed_table_fits_and_keeps_whole_numbers(
    crowded, terminal_width, monkeypatch, capsys
):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    if terminal_width:
        monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", str(terminal_width or 300))
    (table,) = tables.of_game(crowded, *crowded.games)
    terminal.show_sentences(findings(crowded))
    terminal.show_table(table)
    shown = re.sub(r"\x1b\[\d*m", "", capsys.readouterr().out)
    assert max(map(len, shown.splitlines())) <= min(terminal_width or 100, 100)
    assert all(text in shown for text in table.texts(SCORE))


class SplitsWithOddSeeds:
    observation = ()

    def train(self, env, seed, rounds):
        SplitTrainer(0 if seed % 2 else rounds).train(env, seed, rounds)


def test_the_findings_say_who_reached_which_equilibrium_in_how_many_runs(tmp_path):
    # One player on each road is a pure equilibrium. Its centroid is (1/2, 1/2), against which
    # the second player would gain 0.5 by moving, so it is not mean-centric.
    learners = {"always": SplitTrainer(0), "odd": SplitsWithOddSeeds(), "never": SplitTrainer(99)}
    results = compare(games=two_roads(), learners=learners, rounds=5, seeds=3, out=tmp_path)
    pure, nash, mean_centric = (text for text in findings(results) if "equilibrium" in text)
    assert pure.endswith("last round: always in 3 of 3 runs; odd in 1 of 3 runs.")
    assert nash.endswith("gap unit): always in 3 of 3 runs; odd in 1 of 3 runs.")
    assert mean_centric.endswith("gap unit): nobody.")


def test_a_gap_that_is_only_rounding_is_zero(tmp_path):
    compare(games=two_roads(), learners=SplitTrainer(0), rounds=5, seeds=1, out=tmp_path)
    (path,) = tmp_path.glob("runs/*/*/*.json")
    run = json.loads(path.read_text())
    path.write_text(json.dumps(run | {"tail": run["tail"] | {"ne_gap": 2.22e-16, "mce_gap": 1e-6}}))
    assert Results(tmp_path).summary[["ne_gap", "mce_gap"]].to_numpy().tolist() == [[0, 1e-6]]


def test_a_run_keeps_the_centroid_over_time(folder):
    # Both players take road 0 in the first 5 rounds, and one of them in each later round.
    run = Results(folder).runs["roads", "fast"][0]
    on_road_0 = [(t + min(t, 5)) / (2 * t) for t in run["rounds"]]
    assert np.array(run["centroids"])[:, 0] == pytest.approx(on_road_0)
    pixels = figures.strip(run, "centroids", np.array([1.0, 10, 100]))[4:-4]
    assert (pixels == pixels[-1]).all(axis=2).mean(axis=0) == pytest.approx(
        [1, 0.75, 0.525], abs=0.02
    )


def test_a_game_whose_equilibrium_is_worse_than_random_play_has_no_score(tmp_path):
    # Nearly all take the short road, which then costs about 1; random play costs about 5/8.
    options = {"learners": ["jsfp", "random"], "rounds": 60, "seeds": 3, "out": tmp_path}
    results = compare(games="pigou:degree=2", **options)
    assert results.finals["score"].isna().all()
    assert results.summary[["rank", "learner"]].to_numpy().tolist() == [[1, "random"], [2, "jsfp"]]
    assert findings(results)[-1].startswith("So does the pure equilibrium, at -0.9")
