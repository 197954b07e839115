import itertools

import numpy as np
import pytest

from mce_envs import tasks
from mce_envs.agents import JSFP, LEARNERS
from mce_envs.baselines.experiments.settings import Experiment
from mce_envs.baselines.suites import SUITES, grid_city
from mce_envs.core.info import UniformPlay
from mce_envs.registry import make_game

FILE = """
Rounds = 50
seeds = [3, 1]
games = ["braess", {game = "parallel_roads", instances = 2, name = "Roads"}]

[[learners]]
learner = "jsfp:forgetting=0.3"
name = "Café"
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_file_gives_settings_and_arguments_override_them(tmp_path, encoding, newline):
    (tmp_path / "it.toml").write_text(FILE, encoding=encoding, newline=newline)
    experiment = Experiment.create(tmp_path / "it.toml", target="mce_gap=0.5", rounds=None)
    assert experiment.games == {
        "braess": "braess",
        "Roads 0": "parallel_roads:seed=0",
        "Roads 1": "parallel_roads:seed=1",
    }
    assert experiment.learners == {"Café": "jsfp:forgetting=0.3"}
    assert (experiment.rounds, experiment.seeds, experiment.target) == (50, [1, 3], "mce_gap=0.5")
    assert Experiment.create(tmp_path / "it.toml", rounds=7).rounds == 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no setting"),
        ("round = 5", "Did you mean 'rounds'"),
        ("\nrounds = x", "line 2"),
        ("rounds = 5\nRounds = 6", "given twice"),
        ("rounds = 5.5", "rounds must be an integer, got 5.5"),
        ("seeds = [1, 1]", "must all differ"),
        ("seeds = 1000000", "seeds must be from 1 to 10,000"),
        ("seeds = [0, -1]", "each of seeds must be from 0 to 4,294,967,295, got -1"),
        ("seeds = []", "at least one"),
        ("rounds = true", "rounds must be an integer"),
        ('games = [{gme = "x"}]', "Did you mean 'game'"),
        ('games = [{game = "x", instances = 1001}]', "instances must be from 1 to 1,000"),
        ("games = []", "at least one game"),
        ('games = [{name = "x"}]', "setting 'game' is missing"),
        ('[[games]]\ngame = "braess"\nrounds = 5', "in the game .* unknown setting 'rounds'"),
        ('learners = [{name = "a", learner = "fp"}, {name = "a", learner = "ecfp"}]', "named 'a'"),
        ('learners = [{name = "a\\nb", learner = "fp"}]', "one line of text"),
        ('target = "5%"', "target must look like"),
        ('target = "cce_gap=1"', "unknown recorded gap"),
        ('metrics = ["regret"]', "cce_gap"),
        ('suite = "cor"', "Did you mean 'core'"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "it.toml").write_text(text)
    with pytest.raises((ValueError, TypeError), match=cause):
        Experiment.create(tmp_path / "it.toml").settings([make_game("braess")])


@pytest.mark.parametrize("name", ["seeds", "games", "learners", "metrics"])
@pytest.mark.parametrize("endless", [range(10**9), range(10**30), itertools.count()])
def test_a_huge_list_is_refused_before_it_is_built(name, endless):
    with pytest.raises(ValueError, match=f"at most 10,000 {name}"):
        Experiment.create(**{name: endless})


def test_instances_count_towards_the_limit_of_games():
    with pytest.raises(ValueError, match="at most 10,000 games"):
        Experiment.create(games=[{"game": "parallel_roads", "instances": 1000}] * 10_000)


def test_numpys_numbers_and_strings_are_settings_too():
    given = {"rounds": np.int64(5), "seeds": np.array([2, 1]), "metrics": np.array(["ne_gap"])}
    experiment = Experiment.create(**given)
    assert repr((experiment.rounds, experiment.seeds)) == "(5, [1, 2])"
    assert experiment.metrics == ["ne_gap"]


def test_the_default_metrics_are_those_that_all_games_report():
    city, roads = grid_city(12, size=3), make_game("braess")
    assert "beckmann" in Experiment.create().settings([city])["metrics"]
    assert Experiment.create().settings([city, roads])["metrics"] == list(roads.default_metrics)


def test_objects_of_one_class_need_names():
    with pytest.raises(ValueError, match="two learners are named 'JSFP'"):
        Experiment.create(learners=[JSFP(), JSFP(0.5)])


def test_the_suites_of_tasks_are_pinned_to_their_versions():
    first, newest = Experiment.create(suite="tasks-v1"), Experiment.create(suite="tasks")
    names = ["settle", "incidents", "noisy", "bandit", "centroid", "city", "fleet", "tolls"]
    assert list(first.tasks) == [f"{name}-v1" for name in names]
    assert newest.suite == "tasks-v2"
    assert list(newest.tasks) == [tasks.get(name).id for name in tasks.NAMES]


def test_a_suite_keeps_its_name_only_while_it_is_that_suite():
    own = Experiment.create(suite="core", learners=["all", "jsfp", "my:Learner"])
    assert (own.suite, list(own.learners)) == ("core-v1", [*LEARNERS, "my:Learner"])
    for change in ({"rounds": 5}, {"seeds": 2}, {"games": ["braess"]}):
        assert Experiment.create(suite="core-v1", **change).suite == "core-v1 (modified)"


@pytest.mark.parametrize(
    ("suite", "size", "checksum"),
    [("quick-v1", (7, 5, 500), -117.4469692477), ("core-v1", (18, 10, 2000), -212.4075085473)],
)
def test_a_published_suite_never_changes(suite, size, checksum):
    """If this fails, a game has changed under its suite: keep the old game, or add a version."""
    games, seeds, rounds = map(SUITES[suite].get, ("games", "seeds", "rounds"))
    assert (len(games), seeds, rounds) == size
    welfare = sum(UniformPlay(make_game(text)).welfare.item() for text in games.values())
    assert welfare == pytest.approx(checksum, rel=1e-9)


@pytest.mark.parametrize(("suite", "count"), [("quick-v1", 16), ("core-v1", 16), ("large-v1", 15)])
def test_a_new_learner_does_not_join_a_released_suite(suite, count):
    learners = Experiment.create(suite=suite).learners
    assert len(learners) == count
    assert "aspiration" not in learners
