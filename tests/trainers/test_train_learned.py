"""Training `learned`: it learns, it resumes, and it trains the function that NumPy plays."""

import dataclasses

import numpy as np
import pytest

from mce_envs import games, tasks
from mce_envs.agents import Learned
from mce_envs.baselines.cli import main

pytest.importorskip("flax")

from mce_envs.baselines.trainers.learned import Settings, train


def small_roads(split):
    return [games.parallel_roads(12, 3, seed) for seed in range(20)]


SMALL = dataclasses.replace(tasks.get("settle"), name="small", levels=small_roads, rounds=6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bandit", "centroid"])  # own rewards, and shared ones
def test_brief_training_finds_a_rule_that_plays_as_it_trained_and_fits_any_size(name, tmp_path):
    curve = []
    learner = train(
        name, tmp_path / "rule", Settings(updates=100), progress=lambda _, x: curve.append(x)
    )
    score = tasks.evaluate(name, learner, "validation").score
    assert score > 0.5
    # The curve is that of the trainer's `act` under JAX, which draws other random numbers.
    assert curve[-1]["validation score"] == pytest.approx(score, abs=0.02)
    if name == "bandit":
        larger = [games.parallel_roads(200, 9, seed) for seed in range(20)]
        task = dataclasses.replace(tasks.get(name), levels=lambda split: larger)
        assert tasks.evaluate(task, learner).score > 0.4


@pytest.mark.slow
def test_a_resumed_training_equals_an_unbroken_one(tmp_path):
    settings, out, saved = Settings(seed=3, updates=70), tmp_path / "rule", []
    unbroken = train(SMALL, tmp_path / "unbroken", settings).rule

    def interrupt(updates, means):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(SMALL, out, settings, progress=interrupt)
    with pytest.raises(ValueError, match=r"another training.*seed 3"):
        train(SMALL, out, Settings(seed=4, updates=70))
    assert not out.exists()

    resumed = train(SMALL, out, settings, progress=lambda updates, _: saved.append(updates)).rule
    assert saved == list(range(14, 71, 7))
    np.testing.assert_equal(resumed.weights, unbroken.weights)
    assert {path.name for path in tmp_path.iterdir()} == {"rule", "unbroken"}


@pytest.mark.slow
def test_a_late_file_is_kept_and_a_modified_task_shares_no_checkpoint(tmp_path):
    settings, out = Settings(updates=2), tmp_path / "rule"
    with pytest.raises(ValueError, match="already exists"):
        train(SMALL, out, settings, progress=lambda *_: out.write_text("another's file"))
    assert out.read_text() == "another's file"
    out.unlink()

    def other_roads(split):
        return [games.parallel_roads(12, 3, seed) for seed in range(1, 21)]

    for change in ({"noise": 0.1}, {"levels": other_roads}):
        with pytest.raises(ValueError, match="another training"):
            train(dataclasses.replace(SMALL, **change), out, settings)
    train(SMALL, out, settings, progress=lambda *_: pytest.fail("it had finished"))


@pytest.mark.slow
def test_the_command_trains_blind_and_writes_curves(tmp_path, monkeypatch, capsys):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    monkeypatch.chdir(tmp_path)
    command = "mce-envs train --task centroid-v1 --seed 1 --units 2 --blind --updates 20"
    assert main([*command.split()[1:], "--out", "rule", "--tensorboard", "logs"]) == 0
    assert "learned:path=rule" in capsys.readouterr().out
    rule = Learned(path="rule").rule
    assert (rule.inputs, rule.notes["command"]) == (("preferences",), command)
    assert rule.notes["agent_steps"] == str(20 * 4 * 60 * 48)
    curve = events.EventAccumulator("logs").Reload().Tensors("validation/score")
    assert [point.step for point in curve] == list(range(2, 21, 2))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--task bandt --out rule", "Did you mean 'bandit'"),
        ("--task bandit --out .", "out must name a file"),
        ("--task bandit --out file", "already exists"),
        pytest.param("--task bandit --out file/rule", "cannot write", marks=pytest.mark.slow),
        ("--task bandit --out rule --tensorboard file", "file"),
        pytest.param("--task bandit --out damaged", "delete it", marks=pytest.mark.slow),
        ("--task rides --out rule", "repeated game"),
        ("--task bandit --out rule --updates 0", "updates must be"),
        ("--task bandit --out rule --without regrets", "unknown input in bandit 'regrets'"),
        ("--task bandit --out rule --n-games 100000", "fewer games"),
    ],
)
def test_bad_input_is_refused_before_training(options, complaint, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text("a thesis")
    (tmp_path / "damaged.checkpoint").touch()
    assert main(["train", *options.split()]) == 2
    assert complaint in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"file", "damaged.checkpoint"}
    assert (tmp_path / "file").read_text() == "a thesis"
