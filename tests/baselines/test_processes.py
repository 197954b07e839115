"""Comparisons in processes of their own: killed, interrupted, in parallel and on Ray."""

import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import pytest

from mce_envs import games
from mce_envs.baselines import Results, compare

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs signals")]

SETTINGS = {
    "games": ["parallel_roads", "braess:n_players=60"],
    "learners": ["fp", "ecfp", "jsfp", "random", "own_code:Split:until=9999"],
    "rounds": 1000,
    "seeds": 3,
}
OPTIONS = [
    *(f"--game={game}" for game in SETTINGS["games"]),
    *(f"--learner={learner}" for learner in SETTINGS["learners"]),
    *(f"--{name}={SETTINGS[name]}" for name in ("rounds", "seeds")),
]
MAIN = "from mce_envs.baselines.cli import main; raise SystemExit(main())"
# The command's cluster is the second one of its process, as it may be in a notebook.
AGAIN = (
    f"from mce_envs.baselines.experiments.workers import with_ray\nwith with_ray(1): pass\n{MAIN}"
)
# Starts a cluster on loopback, and runs the command in another process, which joins by address.
JOIN = f"""
import subprocess, sys, ray
from mce_envs.baselines.experiments.workers import with_ray
with with_ray(2):
    address = ray.get_runtime_context().gcs_address
    status = subprocess.call([sys.executable, "-c", "{MAIN}", *sys.argv[1:], "--address", address])
raise SystemExit(status)
"""


@contextmanager
def command(*options, script=MAIN):
    with subprocess.Popen(
        [sys.executable, "-c", script, "compare", *map(str, options)],
        cwd=Path(__file__).parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def stop_after_a_run(process, folder, how, send=os.killpg):
    while not any(folder.glob("runs/*/*/*.json")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    send(process.pid, how)


def assert_same(folder, expected):
    results = Results(folder)
    for name in ("curves", "loads", "finals", "summary", "ranking", "references"):
        frames = (getattr(one, name) for one in (results, expected))
        timeless = (frame.drop(columns="seconds", errors="ignore") for frame in frames)
        pd.testing.assert_frame_equal(*timeless, check_exact=True)


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    return compare(**SETTINGS, out=tmp_path_factory.mktemp("whole"))


def test_killed_and_resumed_on_two_processes_equals_uninterrupted(uninterrupted, tmp_path):
    with command(*OPTIONS, "--out", tmp_path, "--jobs", 3) as process:
        stop_after_a_run(process, tmp_path, signal.SIGKILL, os.kill)
        process.communicate(timeout=60)  # The pipes close only when its workers have ended too.
    assert not Results(tmp_path).missing.empty
    with command(*OPTIONS, "--out", tmp_path, "--jobs", 2, "--resume") as process:
        out, err = process.communicate(timeout=120)
    assert (process.returncode, err) == (0, "")
    assert "of 30 runs were already in" in out
    assert_same(tmp_path, uninterrupted)


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_gives_one_line_and_keeps_finished_runs(jobs, tmp_path):
    with command(*OPTIONS, "--out", tmp_path, "--jobs", jobs) as process:
        stop_after_a_run(process, tmp_path, signal.SIGINT)
        _, err = process.communicate(timeout=60)
    assert process.returncode == 130
    assert len(err.strip().splitlines()) == 1, err
    assert "the same command resumes" in err
    assert 0 < len(Results(tmp_path).finals) < 30


def test_a_worker_that_dies_gives_one_line(tmp_path):
    with command("--learner=own_code:Dying", "--jobs=2", "--out", tmp_path) as process:
        _, err = process.communicate(timeout=60)
    assert (process.returncode, err.count("\n")) == (2, 1)
    assert "a worker process died" in err


def test_a_game_of_lambdas_goes_to_other_processes(tmp_path):
    game = games.DecomposableGame([[0, 0.5], [0, 0]], lambda counts: counts.max(axis=-1))
    settings = {"games": [game], "learners": ["jsfp", "fp"], "rounds": 20, "seeds": 2}
    compare(**settings, jobs=2, out=tmp_path / "two")
    assert_same(tmp_path / "two", compare(**settings, out=tmp_path / "one"))


@pytest.mark.parametrize("script", [AGAIN, JOIN], ids=["started", "joined"])
def test_a_ray_cluster_gives_the_same_results(uninterrupted, script, tmp_path, monkeypatch):
    pytest.importorskip("ray")
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    if script == JOIN:
        monkeypatch.setenv("RAY_AUTH_MODE", "token")
        monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    with command(
        *OPTIONS, "--out", tmp_path, "--backend=ray", "--jobs=2", script=script
    ) as process:
        _, err = process.communicate(timeout=240)
    assert process.returncode == 0, err
    assert_same(tmp_path, uninterrupted)
