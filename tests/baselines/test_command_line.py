import hashlib
import re
import sys

import pandas as pd
import pytest

from mce_envs import networks
from mce_envs.agents import entrants
from mce_envs.baselines.cli import main
from mce_envs.registry import GAMES, make_game


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    def run(line):
        status = main(line.split())
        return status, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.delenv("MCE_ENVS_TRACEBACK", raising=False)
    return run


def test_list_names_everything(command):
    status, out, _ = command("list")
    assert status == 0
    assert {*GAMES, *entrants.names(), "core-v1", *networks.NAMES} <= set(re.split(r"[\s,]+", out))


def test_run_prints_the_metrics_over_time(command):
    status, out, _ = command("run --game braess --learner jsfp:forgetting=0.3 --rounds 500")
    rows = [line.split() for line in out.splitlines()]
    assert status == 0
    assert ["round", "ne_gap", "mce_gap", "pure_ne_gap", "welfare", "mean_welfare"] in rows
    assert rows[-2][0] == "500"
    assert rows[-1][-3:] == ["0", "-92", "-92"]


def test_run_says_how_a_network_was_read(command):
    city = "mce_envs.baselines.suites:grid_city:n_players=4,size=3"
    assert command(f"run --game {city} --rounds 2")[1].startswith(make_game(city).summary)


def test_a_module_in_the_working_folder_is_found(command, tmp_path):
    (tmp_path / "roads_here.py").write_text("from own_code import *")
    line = "run --game roads_here:two_roads --learner roads_here:SplitTrainer --rounds 10"
    assert command(line)[1].split()[-1] == "-1.25"


@pytest.mark.slow
def test_a_failing_learner_gives_status_1_and_a_report_of_the_rest(command, tmp_path):
    line = "compare --game braess --learner own_code:Broken --learner jsfp --rounds 99 --seeds 2"
    status, out, err = command(line)
    assert status == 1
    assert re.search(r"1 +jsfp +0.362 ", out)
    assert re.fullmatch(r"error: own_code:Broken lacks 2 .*ZeroDivisionError.*\n", err)
    assert set(pd.read_csv(tmp_path / "results/results.csv")["learner"]) == {"jsfp"}
    assert "no idea" in (tmp_path / "results/report.html").read_text(encoding="utf-8")


def test_a_comparison_without_one_finished_run_still_explains_itself(command):
    status, _, err = command("compare --game braess --learner own_code:Broken --rounds 5")
    assert (status, err.count("\n")) == (1, 1)
    assert command("report results")[::2] == (1, err)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compar", "compar"),
        ("compare --round 5", "--rounds"),
        ("compare --rounds many", "--rounds"),
        ("compare --rounds 0", "rounds must be"),
        ("compare --game bress", "Did you mean 'braess'"),
        ("compare --game braess:n_player=3", "Did you mean 'n_players'"),
        ("compare --game braess --learner jsfpp", "Did you mean 'jsfp'"),
        ("compare --game braess --learner jsfp:forgetting=2", "forgetting must be"),
        ("compare --game braess --learner nowhere:Learner", "cannot import"),
        ("compare --game braess --learner own_code:two_roads", "`observation`, `start` and `act`"),
        ("compare --metric ne_gp", "Did you mean 'ne_gap'"),
        ("compare --game braess --jobs 0", "jobs must be"),
        ("compare --game braess --backend rey", "Did you mean 'ray'"),
        ("compare --game braess --address auto", "needs the backend 'ray'"),
        ("compare --engine jaks", "unknown engine"),
        ("compare --device cuda", "device"),
        ("compare missing.toml", "missing.toml: No such file"),
        ("run --game braess --game pigou", "for several, use compare"),
        ("compare --learner fp jsfp", "--learner before each name"),
        ("compare --learner fp,jsfp", "repeat the option"),
        ("run --seed -1", "seeds must be from 0 to 4,294,967,295"),
        ("run --learner own_code:Broken", "ZeroDivisionError: no idea what to do"),
        ("report nowhere", "not a results folder"),
        ("fetch SiuxFalls", "Did you mean 'SiouxFalls'"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(command, line, cause, tmp_path):
    status, _, err = command(line)
    assert (status, err.count("\n")) == (2, 1)
    assert cause in err
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    status, _, err = command("compare --game braess --backend ray")
    assert status == 2
    assert "extra 'ray'" in err


def test_fetch_prints_the_files_and_the_terms(command, tmp_path, monkeypatch):
    content = b"a network"
    (tmp_path / "Town").mkdir()
    (tmp_path / "Town/Town_net.tntp").write_bytes(content)
    digests = {"Town_net.tntp": hashlib.sha256(content).hexdigest()}
    monkeypatch.setitem(networks.io.collection.DIGESTS, "Town", digests)
    monkeypatch.setenv("MCE_ENVS_DATA", str(tmp_path))
    assert command("fetch Town") == (0, f"{tmp_path}/Town/Town_net.tntp\n{networks.TERMS}\n", "")


@pytest.mark.slow
def test_bare_compare_plays_the_papers_example(command, tmp_path):
    status, out, _ = command("compare")
    assert status == 0
    assert max(map(len, out.splitlines())) <= 100
    assert re.findall(r"^ +(\d) ", out, re.MULTILINE) == list("12345")
    last = pd.read_csv(tmp_path / "results/results.csv").query("round == 3000")
    means = last.drop(columns="game").groupby("learner", sort=False).mean()
    inertia = "ecfp:willingness=0.02"
    assert list(means.index) == ["random", "fp", "ecfp", inertia, "jsfp"]
    assert means.loc["jsfp", "pure_ne_gap"] == 0
    assert means.loc[inertia, "mean_welfare"] > means.loc["random", "mean_welfare"]
    assert means.drop(inertia)["mce_gap"].idxmin() == means["mean_welfare"].idxmin() == "ecfp"
