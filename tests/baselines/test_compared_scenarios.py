"""A scenario goes into a comparison wherever a game does."""

import sys

import numpy as np
import pandas as pd
import pytest

from mce_envs import Scenario, games, networks, play
from mce_envs.baselines import Results, compare, reference_values, write_report
from mce_envs.baselines.cli import main
from mce_envs.baselines.experiments.settings import Experiment
from mce_envs.changes import Change, Drift, Event, Incidents

LINKS = "from,to,time,cap,b,power\nhome,work,1,10,1,1\nhome,mall,4,40,1,1\nmall,work,4,40,1,1\n"
FILE = """
rounds = 12
seeds = 2
learners = ["best_reply"]

[[games]]
game = "links.csv"
changes = [{ change = "event", start = 5, resources = [["home", "work"]], extra = 1e4 }]

[[games]]
name = "Roads"
game = "parallel_roads:n_players=6,n_roads=2"
levels = 3
changes = ["incidents:rate=0.2,duration=3,factor=2", "my_study:Rush:peak=3"]

[[games]]
levels = ["pigou:n_players=4", "pigou:n_players=4,tolls=true"]
"""
STUDY = """
from dataclasses import dataclass
from mce_envs import Scenario, changes, games

@dataclass
class Rush(changes.Change):
    peak: float = 2
    largest_factor = 9

    def apply(self, memory, day):
        return 1 + (self.peak - 1) * (day.round == 7), 0, None

rush = Scenario(games.pigou(4), [Rush()])
"""


def lone_driver(cost):
    return games.CongestionGame([[cost]], n_players=1)


class Late(Change):
    """Doubles all costs from a round that is no attribute of the instance."""

    largest_factor, start = 2, 30

    def apply(self, memory, day):
        return 1 + (day.round >= self.start), 0, None


class Idle:
    observation = ()

    def train(self, env, seed, rounds):
        env.reset(seed=seed)
        for _ in range(rounds):
            env.step(dict.fromkeys(env.agents, 0))


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    files = {"links.csv": LINKS, "od.csv": "o,d,trips\nhome,work,6\n", "my_study.py": STUDY}
    for name, text in (files | {"study.toml": FILE}).items():
        (tmp_path / name).write_text(text)
    yield tmp_path
    sys.modules.pop("my_study", None)


def test_learners_and_trainers_meet_the_same_episodes(tmp_path):
    costs = [1, 10, 100]
    scenario = Scenario([*map(lone_driver, costs)], [Event(6, factor=3), Drift(0.1)])
    options = {"learners": ["fp", Idle()], "rounds": 10, "seeds": 6, "out": tmp_path}
    results = compare(games=scenario, **options)
    learner, trainer = results.runs.values()
    assert len({run["level"] for run in learner}) > 1
    for ours, theirs in zip(learner, trainer, strict=True):
        assert (ours["level"], ours["metrics"]) == (theirs["level"], theirs["metrics"])
        expected = -costs[ours["level"]] * np.repeat([1, 3], 5)
        assert ours["metrics"]["welfare"] == pytest.approx(expected, rel=0.4)
    assert results.references.empty
    assert results.finals["score"].isna().all()
    assert results.summary["rank"].tolist() == [1, 1]


def test_a_scenario_has_no_reference_values_unless_it_is_one_game(tmp_path):
    with pytest.raises(ValueError, match="a scenario has no reference values"):
        reference_values(Scenario(games.braess(), Drift(0.1)))
    results = compare(games=Scenario(games.braess()), learners="fp", rounds=2, out=tmp_path)
    assert results.references.set_index("reference")["welfare"]["optimum"] == pytest.approx(-83)


def test_scenarios_join_a_ranking_that_needs_no_score(tmp_path):
    given = {
        "Fixed": "parallel_roads:n_players=8,n_roads=3",
        "Drifting": Scenario(games.pigou(8), Drift(0.3)),
    }
    options = {"learners": ["random", "jsfp"], "rounds": 60, "seeds": 3, "out": tmp_path}
    results = compare(games=given, rank_by="dynamic_regret", **options)
    assert results.ranking[["learner", "runs"]].to_numpy().tolist() == [["jsfp", 6], ["random", 6]]
    assert results.ranking["score"].isna().all()
    assert Results(tmp_path, rank_by="score").ranking["runs"].tolist() == [3, 3]


def test_a_file_gives_the_scenarios_that_python_does(study):
    results = compare("study.toml", out="out")
    rush = sys.modules["my_study"].Rush(3)
    roads = [games.parallel_roads(6, 2, seed=seed) for seed in range(3)]
    closure = Event(5, resources=[0], extra=1e4)
    same = {
        "links.csv + Event": Scenario(networks.from_spec("links.csv"), closure),
        "Roads": Scenario(roads, [Incidents(0.2, 3, 2), rush]),
        "pigou:n_players=4 and 1 more": Scenario([games.pigou(4), games.pigou(4).with_tolls()]),
    }
    assert list(results.games) == list(same)
    for name, scenario in same.items():
        run = play(scenario, "best_reply", 12, [0, 1], at=range(1, 13))
        saved = [one["metrics"]["welfare"] for one in results.runs[name, "best_reply"]]
        assert saved == run.metrics["welfare"].tolist()
    links = pd.DataFrame(results.runs["links.csv + Event", "best_reply"][0]["links"])
    assert links["cost"].tolist() == pytest.approx([10_001, 4, 4] + links["flow"] / 10)


@pytest.mark.slow
@pytest.mark.parametrize("rank_by", ["score", "dynamic_regret"])
def test_the_report_shows_scenarios(study, rank_by):
    results = compare("study.toml", learners=["fp", "jsfp"], rank_by=rank_by, out="out")
    page = write_report(results).read_text()
    incidents = "Incidents(rate=0.2, duration=3.0, factor=2.0)"
    assert f"It is a scenario of 3 levels, under {incidents}" in page
    assert "-map.pdf" in page
    assert "Reference values" not in page
    assert ("the ranking leaves out" in page) == (rank_by == "score")
    assert ("Ranking across 3 games" in page) == (rank_by != "score")


def test_the_command_takes_a_scenario_by_its_import_path(study, capsys):
    assert main(["run", "--game", "my_study:rush", "--learner", "fp", "--rounds", "7"]) == 0
    assert "fp on my_study:rush (4 players)" in capsys.readouterr().out


def test_resuming_sees_levels_and_changes(tmp_path):
    def run(costs=(1, 2, 3), event=Event(35, extra=1), resume=True):  # noqa: B008
        scenario = Scenario([*map(lone_driver, costs)], [event, Late()])
        options = {"rounds": 40, "seeds": 1, "out": tmp_path, "resume": resume}
        return compare(games=scenario, learners="random", **options)

    first = run().finals
    assert run().finals.equals(first)
    for edit in ({"costs": (1, 2, 4)}, {"costs": (1, 3, 2)}, {"event": Event(36, extra=1)}):
        with pytest.raises(ValueError, match="the game 'Scenario' has changed"):
            run(**edit)
    with pytest.raises(ValueError, match="'Scenario', which involves your own code"):
        run(resume=False)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"game": "beach", "changes": ["drif:scale=1"]}, "Did you mean 'drift'"),
        ({"game": "beach", "changes": [{"change": "drift", "scael": 1}]}, "Did you mean 'scale'"),
        ({"game": "beach", "changes": [{"change": "event"}]}, "start"),
        ({"game": "beach", "changes": [{"scale": 1}]}, "each of changes must look like"),
        ({"game": "beach", "changes": ["builtins:object"]}, "must make a Change"),
        ({"game": "beach", "levels": 0}, "levels must be"),
        ({"game": "beach", "levels": ["beach"]}, "replaces `game`"),
        ({"game": "beach", "levels": 2, "instances": 2}, "but not both"),
        ({"levels": 2}, "'game' is missing"),
    ],
)
def test_a_faulty_table_is_refused_by_name(table, message):
    with pytest.raises(ValueError, match=f"in the game .*{message}"):
        Experiment.create(games=[table])


@pytest.mark.slow
def test_a_late_event_shows_in_the_curves_on_an_even_axis(tmp_path):
    late = Scenario(lone_driver(1), Event(283, 284, extra=9))
    results = compare(
        games={"Late": late}, learners="random", rounds=300, seeds=1, out=tmp_path / "out"
    )
    assert results.curves.query("welfare < -1")["round"].tolist() == [283, 284]
    page = write_report(results).read_text(encoding="utf-8")
    assert ">200</text>" in page  # a logarithmic axis has 1, 10 and 100


def test_a_task_given_as_a_game_is_pointed_out(tmp_path):
    with pytest.raises(ValueError, match="settle is a task: give it as --task"):
        compare(games="settle", learners="random", out=tmp_path / "out")
