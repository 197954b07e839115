import json

import pytest
from own_code import two_roads

import mce_envs
from mce_envs.baselines import compare
from mce_envs.baselines.experiments.settings import Experiment
from mce_envs.baselines.reporting.sweeps import sweep_curves

ROADS = "parallel_roads:n_players=8,n_roads=3"


@pytest.mark.parametrize(
    "learners",
    [
        "25% jsfp + 75% random",
        ["2 jsfp + 6 random"],
        [("jsfp", 2), ("random", 6)],
        [[(mce_envs.agents.JSFP(), 0.25), ("random", 0.75)]],
        {"mixed": [("jsfp", 2), ("random", 6)]},
    ],
)
def test_a_mixed_population_is_one_entry_with_each_groups_payoff(learners, tmp_path):
    results = compare(games=ROADS, learners=learners, rounds=20, seeds=[3], out=tmp_path)
    alone = mce_envs.play(ROADS, [("jsfp", [1, 5]), ("random", 6)], 20, 3)
    payoffs = alone.returns[0] / 20
    assert len(results.summary) == 1
    assert results.groups["players"].tolist() == [2, 6]
    assert results.groups["mean_payoff"].tolist() == pytest.approx(
        [payoffs[[1, 5]].mean(), payoffs[[0, 2, 3, 4, 6, 7]].mean()]
    )


@pytest.mark.parametrize(
    ("learner", "cause"),
    [
        ("1 jsfp + 2 random", "must add up to 2 players, got 3"),
        ("90% jsfp + 10% random", "the share of random is none of 2 players"),
        ("50% jsfp + 40% random", "must add up to 100%"),
        ("50% jsfp + 1 random", "all as shares"),
        ("jsfp + random", "write a mixed population as"),
        ("50% jsfp + 50% randm", "Did you mean 'random'"),
    ],
)
def test_a_mixture_that_cannot_play_is_refused_before_any_file(learner, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        compare(games=[two_roads()], learners=learner, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_equal_groups_on_a_network_get_equal_payoffs(tmp_path):
    city = "mce_envs.baselines.suites:grid_city:n_players=60,size=3,n_pairs=3"
    halves = "50% jsfp + 50% jsfp"
    results = compare(games=city, learners=halves, rounds=40, seeds=1, out=tmp_path)
    first, second = results.groups["mean_payoff"]
    assert first == pytest.approx(second, rel=0.01)


def test_a_sweep_stands_for_every_combination_of_its_values():
    settings = Experiment.create(
        games=[{"game": "parallel_roads:n_players=4|8", "instances": 2}],
        learners={"J": "jsfp:willingness=0.1|0.5,forgetting=1e-2|1"},
    )
    assert list(settings.games.values()) == [
        f"parallel_roads:n_players={n},seed={seed}" for n in (4, 8) for seed in (0, 1)
    ]
    assert list(settings.learners) == ["J 0.1 1e-2", "J 0.1 1", "J 0.5 1e-2", "J 0.5 1"]
    assert settings.learners["J 0.5 1e-2"] == "jsfp:willingness=0.5,forgetting=1e-2"


def test_a_sweep_gives_what_is_ranked_against_the_options_value(tmp_path):
    played = {"games": "pigou:n_players=9|3", "learners": "jsfp:willingness=0.9|0.1"}
    results = compare(**played, rounds=9, seeds=1, rank_by="mean_welfare", out=tmp_path)
    of_learner, of_game = sweep_curves(results)
    assert (of_learner.option, of_learner.lines["jsfp"].index.tolist()) == (
        "willingness",
        [0.1, 0.9],
    )
    alone = {n: mce_envs.play(f"pigou:n_players={n}", "jsfp:willingness=0.1", 9) for n in (3, 9)}
    assert of_game.lines["jsfp:willingness=0.1"][of_game.column.key].to_dict() == pytest.approx(
        {n: run.metrics["mean_welfare"][0, -1] for n, run in alone.items()}
    )


def test_the_metric_to_rank_by_is_recorded(tmp_path):
    compare(games="braess", learners="jsfp", rounds=3, seeds=1, rank_by="cce_gap", out=tmp_path)
    settings = json.loads((tmp_path / "comparison.json").read_text())["settings"]
    assert {"ne_gap", "cce_gap"} < set(settings["metrics"])
