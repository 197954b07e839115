"""`compare` reuses runs of built-in code by itself, and of the user's own only when told to."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from own_code import two_roads

import mce_envs
from mce_envs import Scenario, changes, games, observations
from mce_envs.agents import JSFP, NAMED, Frozen
from mce_envs.baselines import compare
from mce_envs.baselines.cli import main
from mce_envs.baselines.experiments import fingerprints
from mce_envs.baselines.experiments.workers import with_joblib
from mce_envs.baselines.suites import grid_city
from mce_envs.baselines.trainers import TRAINERS
from mce_envs.registry import GAMES, make_game

# Even players take road 0, and odd ones the road that `road` returns.
MODULE = """
import numpy as np
from mce_envs.agents import Learner

ROAD = 0
TABLE = {"played": 0}

def helper(round):
    return 0

def road(owner, round):
    return ROAD + owner.road + helper(round)

class Mine(Learner):
    road = 0

    def act(self, memory, turn):
        TABLE["played"] += turn.seats.n_games
        actions = turn.seats.players % 2 * road(self, turn.round)
        return np.broadcast_to(actions, turn.seats.shape), None

class Trainer:
    observation, road = "centroid", 0

    def train(self, env, seed, rounds):
        TABLE["played"] += rounds
        env.reset(seed=seed)
        for t in range(rounds):
            env.step({agent: i % 2 * road(self, t) for i, agent in enumerate(env.agents)})
"""
CROWDED, APART = -2, -1.25


def rewrite(module):
    Path(module.__file__).write_text(MODULE.replace("ROAD = 0", "ROAD = 0 + 1"))


EDITS = {
    "class attribute": lambda module, kind: setattr(kind, "road", 1),
    "global": lambda module, kind: setattr(module, "ROAD", 1),
    "reloaded": lambda module, kind: (rewrite(module), importlib.reload(module)),
}


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    (tmp_path / "scratch.py").write_text(MODULE)
    yield importlib.import_module("scratch")
    del sys.modules["scratch"]


def welfare(learner, **settings):
    results = compare(
        **{"games": two_roads(), "rounds": 40, "seeds": 2} | settings, learners=learner
    )
    return results.finals["mean_welfare"].mean()


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("out", [None, "results"])
@pytest.mark.parametrize("kind", ["Mine", "Trainer"])
def test_runs_of_own_code_are_refused_and_no_file_changes(module, kind, out, tmp_path):
    assert welfare(f"scratch:{kind}") == CROWDED
    saved, module.ROAD = files(tmp_path), 1
    with pytest.raises(ValueError, match=f"'scratch:{kind}'.*--resume.*another --out"):
        welfare(f"scratch:{kind}", out=out)
    assert files(tmp_path) == saved
    assert welfare(f"scratch:{kind}", out="anew") == APART


@pytest.mark.parametrize("kind", ["Mine", "Trainer"])
def test_resuming_own_code_plays_only_what_is_missing(module, kind):
    welfare(f"scratch:{kind}", seeds=1)
    module.TABLE["played"] = 0
    welfare(f"scratch:{kind}", seeds=1, resume=True)
    assert module.TABLE["played"] == 0
    welfare(f"scratch:{kind}", seeds=2, resume=True)
    assert not Path("results-2").exists()


@pytest.mark.parametrize("resume", [False, True])
def test_own_code_with_random_attributes_never_starts_again_in_another_folder(module, resume):
    first, second = module.Trainer(), module.Trainer()
    first.weights, second.weights = 0.1, 0.2
    welfare(first)
    with pytest.raises(ValueError, match=r"cannot use results, .*made at random.*another --out"):
        welfare(second, resume=resume)
    assert not Path("results-2").exists()
    welfare("jsfp")  # another comparison
    assert Path("results-2").exists()


@pytest.mark.slow
def test_an_sb3_model_is_own_code_if_it_holds_a_class_of_the_users():
    sb3 = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.torch_layers import FlattenExtractor

    class Mine(FlattenExtractor):
        pass

    for kind in (FlattenExtractor, Mine):
        env, settings = mce_envs.sb3_vec_env("braess"), {"features_extractor_class": kind}
        model = sb3.PPO("MlpPolicy", env, policy_kwargs=settings, device="cpu")
        assert fingerprints.has_own_code(mce_envs.agents.resolve(model)) == (kind is Mine)
        assert fingerprints.has_own_code(mce_envs.agents.resolve(model.policy.action_net))


def test_own_code_may_join_saved_runs_of_built_in_code(module):
    welfare("jsfp")
    welfare(["jsfp", "scratch:Mine"])
    assert module.TABLE["played"] == 80
    assert not Path("results-2").exists()


def test_the_command_needs_resume_too(module, capsys, monkeypatch):
    monkeypatch.setattr("mce_envs.baselines.reporting.report.write_report", lambda *_: "a page")
    line = [
        "compare",
        "--game",
        "pigou:n_players=2",
        "--learner",
        "scratch:Mine",
        "--rounds",
        "3",
        "--seeds",
        "1",
    ]
    assert [main(line), main(line), main([*line, "--resume"])] == [0, 2, 0]
    assert "1 of 1 runs were already in results" in capsys.readouterr().out


class Surge(changes.Event):
    pass


class Own(observations.Centroid):
    pass


@pytest.mark.parametrize(
    "make",
    [
        lambda: Scenario(games.braess(), Surge(3, extra=1)),
        lambda: games.DecomposableGame([[0] * 8] * 200, lambda counts: counts[..., 0]),
        lambda: Frozen(abs, "centroid"),
        lambda: TRAINERS["ppo"](observation=Own()),
    ],
)
def test_own_code_is_found_inside_built_in_objects(make):
    assert fingerprints.has_own_code(make())


def test_nothing_built_in_counts_as_own_code():
    built_in = {name: make() for name, make in (NAMED | TRAINERS).items()}
    built_in |= {name: make_game(name) for name in GAMES}
    built_in["city"] = Scenario(grid_city(4, size=3), changes.Event(2, extra=1))
    assert [name for name, one in built_in.items() if fingerprints.has_own_code(one)] == []


def test_a_built_in_learner_that_is_patched(module, monkeypatch):
    welfare("jsfp", out="out")
    monkeypatch.setattr(JSFP, "act", lambda self, memory, turn: (turn.actions, memory))
    with pytest.raises(ValueError, match="'jsfp', which involves your own code"):
        welfare("jsfp", out="out")


def test_reference_values_of_other_source_are_not_reused(module, monkeypatch, tmp_path):
    welfare("jsfp", out="out")
    monkeypatch.setattr(fingerprints, "source_fingerprint", lambda: "other")
    with pytest.raises(ValueError, match=r"used mce-envs source \w+, not other"):
        welfare("jsfp", out="out")
    shutil.rmtree("out/runs")
    (references,) = tmp_path.glob("out/references/*")
    right = references.read_text()
    references.write_text(right.replace("-1.25", "-1.0"))
    welfare("jsfp", out="out")
    assert references.read_text() == right


@pytest.mark.slow
@pytest.mark.parametrize("edit", ["class attribute", "global", "reloaded"])
def test_workers_play_the_code_of_this_process(module, edit):
    assert welfare("scratch:Mine", jobs=2) == CROWDED
    EDITS[edit](module, module.Mine)
    assert welfare("scratch:Mine", jobs=2, out="anew") == APART


@pytest.mark.slow
def test_workers_import_a_module_that_cannot_be_pickled(module):
    Path(module.__file__).write_text(f"{MODULE}\nimport threading\nTABLE[0] = threading.Lock()")
    importlib.reload(module)
    assert welfare("scratch:Mine", jobs=2) == CROWDED


def pids(backend):
    with backend(2) as execute:
        return set(execute([os.getpid] * 6))


@pytest.mark.slow
def test_each_comparison_has_new_workers():
    assert pids(with_joblib).isdisjoint(pids(with_joblib))


@pytest.mark.slow
def test_each_comparison_has_new_workers_on_a_running_cluster():
    pytest.importorskip("ray")
    script = f"""
from {__name__} import pids
from mce_envs.baselines.experiments.workers import with_ray
with with_ray(2):
    assert pids(with_ray).isdisjoint(pids(with_ray))
"""
    environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, env=environment, check=True
    )


def python(script, folder):
    return subprocess.run(
        [sys.executable, "-Bc", script], cwd=folder, capture_output=True, text=True, check=True
    ).stdout.split()


@pytest.mark.slow
def test_edits_under_main(tmp_path):
    script = f"""{MODULE}
from mce_envs import games
from mce_envs.baselines import compare
game = games.CongestionGame([[0, 1], [0.5, 1]], n_players=2)
for jobs, ROAD, Mine.road in [(1, 0, 0), (1, 1, 0), (2, 0, 0), (2, 0, 1)]:
    out = str([jobs, ROAD, Mine.road])
    results = compare(games=game, learners=Mine(), rounds=40, seeds=2, jobs=jobs, out=out)
    print(results.finals["mean_welfare"].mean())
"""
    assert python(script, tmp_path) == ["-2.0", "-1.25"] * 2


@pytest.mark.slow
def test_an_edit_in_a_checkout_of_the_package(tmp_path):
    shutil.copytree(Path(mce_envs.__file__).parent, tmp_path / "mce_envs")
    compared = """
from mce_envs.baselines import compare
def folder(): print(compare(games="braess", learners="jsfp", rounds=5, seeds=1).path)
folder()
"""
    edit = "with open('mce_envs/{}', 'a') as file: file.write('EDITED = 1')\nfolder()\n"
    script = compared + edit.format("baselines/reporting/tables.py") + edit.format("agents/jsfp.py")
    assert python(script, tmp_path) == ["results", "results", "results-2"]
    assert python(compared, tmp_path) == ["results-3"]
