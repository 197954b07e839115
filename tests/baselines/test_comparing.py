import numpy as np
import pandas as pd
import pytest
from own_code import Split, SplitTrainer, two_roads

import mce_envs
from mce_envs import games
from mce_envs.baselines import Results, compare
from mce_envs.baselines.experiments import problems


def test_nobody_is_charged_for_warming_up_and_trainers_are_scored_alike(tmp_path):
    learners = {"on time": Split(80), "late": Split(90), "trainer": SplitTrainer(90)}
    results = compare(games=[two_roads()], learners=learners, rounds=100, seeds=2, out=tmp_path)
    table = results.summary.set_index("learner")
    # Apart they pay 1.25 each, both on road 0 pay 2, and random play pays 1.75.
    assert table["mean_welfare"].to_dict() == {"on time": -1.25, "late": -1.625, "trainer": -1.625}
    assert table["score"].tolist() == pytest.approx([1, 0.25, 0.25])
    assert table["rank"].tolist() == [1, 2, 2]
    assert table.loc["on time", ["ne_gap", "mce_gap"]].tolist() == [0, 0.5]
    assert table["sees"].tolist() == ["own payoff", "own payoff", "centroid, id"]
    rounds = results.curves.groupby(["learner", "seed"])["round"].agg(tuple)
    assert rounds.nunique() == 1
    assert rounds.iloc[0][-1] == 100


def test_functions_and_trainers_of_tasks_play_on_games_too(tmp_path):
    def apart(observations):
        return np.broadcast_to([0, 1], observations.shape[:2])

    trainer = SplitTrainer(0)
    trainer.observation, trainer.n_games = None, 4  # On a game it still gets one parallel_env.
    results = compare(games=two_roads(), learners=[apart, trainer], rounds=5, seeds=1, out=tmp_path)
    assert results.finals["whole_mean_welfare"].tolist() == [-1.25, -1.25]


@pytest.mark.slow
def test_a_markov_game_is_compared_by_its_own_learners_and_keeps_its_crowd(tmp_path):
    game = games.beach_bar(n_players=4)
    results = compare(games=game, rounds=3, seeds=1, out=tmp_path / "default")
    assert "mirror_descent" in set(results.summary["learner"])
    assert results.ranked_column(*results.games).key == "mean_welfare"
    uniform = np.full((game.horizon, game.n_states, game.n_actions), 1 / game.n_actions)
    (references,), (run,) = results.reference_records.values(), next(iter(results.runs.values()))
    assert references["gap_unit"] == pytest.approx(mce_envs.metrics.ne_gap(game, uniform))
    assert np.allclose(run["crowd"], game.occupancy(uniform).sum(axis=-1))

    results = compare(games=game, learners=["hedge", "ecfp"], rounds=3, out=tmp_path / "other")
    assert results.missing.empty
    assert results.notes()[0].startswith("Skipped hedge: Hedge cannot play a Markov")


def test_rounds_to_a_target_in_the_games_own_units(tmp_path):
    compare(games=[two_roads()], learners=[SplitTrainer(3)], rounds=10, seeds=1, out=tmp_path)
    assert Results(tmp_path, "pure_ne_gap=0").finals["rounds_to_target"].tolist() == [4]
    assert Results(tmp_path, "mce_gap=0.01").finals["rounds_to_target"].tolist() == [np.inf]


def test_each_run_is_the_run_that_play_gives_however_seeds_are_batched(tmp_path, monkeypatch):
    monkeypatch.setattr(problems, "_BATCH_ENTRIES", 2 * 6 * 3)
    results = compare(games="braess", learners="jsfp", rounds=30, seeds=[4, 7, 9], out=tmp_path)
    assert [run["batch_size"] for run in results.runs["braess", "jsfp"]] == [2, 2, 1]
    for seed, curve in results.curves.groupby("seed"):
        alone = mce_envs.play(games.braess(), "jsfp", 30, int(seed))
        assert curve["ne_gap"].tolist() == pytest.approx(alone.metrics["ne_gap"][0], rel=1e-9)
        players = results.loads.query("seed == @seed")["players"]
        assert players.tolist() == alone.counts[0].ravel().tolist()


def test_the_ranking_follows_welfare_and_not_a_gap(tmp_path):
    roads = [{"game": "parallel_roads:n_players=30,n_roads=4", "instances": 2}]
    results = compare(games=roads, learners=["ecfp", "jsfp"], rounds=300, seeds=2, out=tmp_path)
    best, worst = results.ranking.to_dict("records")
    assert (best["learner"], worst["learner"]) == ("jsfp", "ecfp")
    assert worst["mce_gap"] < best["mce_gap"]
    middle = np.sort(results.finals.query("learner == 'ecfp'")["score"])[1:3]
    assert worst["score"] == pytest.approx(middle.mean())


def test_a_failing_learner_is_reported_and_the_others_finish(tmp_path):
    learners = ["own_code:Broken", "random"]
    with pytest.warns(RuntimeWarning, match="Broken lacks 4 .* ZeroDivisionError: no idea what"):
        results = compare(
            games=["braess", "own_code:two_roads"],
            learners=learners,
            rounds=5,
            seeds=2,
            out=tmp_path,
        )
    assert results.ranking["learner"].tolist() == ["random"]
    assert "own_code.py" in results.missing["traceback"].iloc[0]


def test_a_learner_that_lacks_a_run_has_no_rank(tmp_path):
    compare(
        games=["braess", "own_code:two_roads"],
        learners=["jsfp", "random"],
        rounds=5,
        seeds=2,
        out=tmp_path,
    )
    next(tmp_path.glob("runs/jsfp*/braess*/seed-1.json")).unlink()
    results = Results(tmp_path)
    assert results.ranking["learner"].tolist() == ["random"]
    assert pd.isna(results.summary.set_index(["game", "learner"]).loc[("braess", "jsfp"), "rank"])


def test_a_game_in_which_nothing_can_be_gained_has_no_score(tmp_path):
    flat = games.CongestionGame([[0.1], [0.1], [0.1]], n_players=7)
    chosen = {"flat": flat, "braess": "braess"}
    results = compare(games=chosen, learners="jsfp", rounds=5, seeds=2, out=tmp_path)
    assert results.finals["score"].isna().tolist() == [True, True, False, False]
    assert results.ranking["runs"].tolist() == [2]


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["jax", "torch"])
def test_other_engines_give_the_same_table(engine, tmp_path):
    pytest.importorskip(engine)
    settings = {"games": "braess", "learners": "jsfp", "rounds": 20, "seeds": 2}
    other = compare(**settings, engine=engine, out=tmp_path / engine)
    pd.testing.assert_frame_equal(other.curves, compare(**settings, out=tmp_path / "np").curves)


@pytest.mark.slow
def test_ppo_is_compared_beside_the_learners(tmp_path):
    pytest.importorskip("stable_baselines3")
    roads = "parallel_roads:n_players=30,n_roads=4"
    results = compare(games=roads, learners=["random", "ppo"], rounds=1000, seeds=1, out=tmp_path)
    assert results.summary["learner"].tolist() == ["ppo", "random"]
    assert results.summary["score"].iloc[0] > 0.3
