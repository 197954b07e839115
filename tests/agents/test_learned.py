"""The learned rule plays alike everywhere, and opens only its own files."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from learner_cases import history, history_in_env, roads

import mce_envs
from mce_envs import games, play, tasks
from mce_envs.agents import Learned, learned, make_learner, rule_file
from mce_envs.arrays import NUMPY

# One of each feedback.
NAMES = ["learned:task=settle", "learned:task=bandit", "learned:task=centroid"]


def game_with_preferences():
    preferences = np.random.default_rng(0).uniform(0, 1, (9, 3))
    return games.CongestionGame([[1, 0.3], [0.5, 0.4], [0, 0.6]], preferences=preferences)


@pytest.mark.parametrize("name", NAMES)
def test_play_equals_policy(name):
    learner, game = pickle.loads(pickle.dumps(make_learner(name))), game_with_preferences()
    played = history_in_env(game, learner, learner.observation, 20, seed=5)
    np.testing.assert_array_equal(played, history(game, learner, 20, seed=5)[0])


@pytest.mark.parametrize("engine", ["torch", pytest.param("jax", marks=pytest.mark.slow)])
def test_other_engines_equal_numpy(engine):
    pytest.importorskip(engine)
    pairs, game = [(name, 3) for name in NAMES], game_with_preferences()
    ours, theirs = (
        play(game, pairs, 20, n_games=4, metrics=(), at=[], engine=one).frequencies
        for one in ("numpy", engine)
    )
    np.testing.assert_allclose(np.asarray(theirs), ours, atol=1e-6)


@pytest.mark.parametrize("name", NAMES[:2])
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_unit_of_payoffs_does_not_matter(name, scale):
    np.testing.assert_array_equal(history(roads(scale=scale), name, 30), history(roads(), name, 30))


@pytest.mark.parametrize("name", NAMES)
def test_games_without_a_choice_or_a_reason_to_choose(name):
    flat = games.CongestionGame([[0], [0]], n_players=4)
    for game in (games.CongestionGame([[0, 1]], n_players=3), roads(1), flat):
        assert set(history(game, name, 8).flat) <= set(range(game.n_actions))


def test_renaming_the_actions_renames_the_logits():
    rule, rng, order = Learned("noisy").rule, np.random.default_rng(0), np.array([2, 0, 3, 1])
    plain, renamed = (learned.first_memory(NUMPY, 8, 4, 2, 5) for _ in range(2))
    for t in (1, 2, 3):
        regrets, rewards = rng.normal(size=(4, 2, 5)), rng.normal(size=(2, 5))
        played = np.eye(4)[:, rng.integers(4, size=(2, 5))]
        last = learned.LastRound(t, played, rewards, regrets)
        expected, plain = learned.logits(NUMPY, rule.inputs, rule.weights, plain, last)
        last = learned.LastRound(t, played[order], rewards, regrets[order])
        got, renamed = learned.logits(NUMPY, rule.inputs, rule.weights, renamed, last)
        np.testing.assert_allclose(got, expected[order])


def test_the_settle_rule_carries_over_to_more_players_and_roads():
    game = games.parallel_roads(2000, 10, seed=5000)
    ours, uniform = (
        play(game, name, 48, metrics="dynamic_regret", at=[]).metrics["dynamic_regret"][0, -1]
        for name in ("learned:task=settle", "random")
    )
    assert 1 - ours / uniform > 0.85


@pytest.mark.parametrize(
    "name", ["settle", "incidents", "noisy", "bandit", "centroid", "city", "fleet"]
)
def test_each_shipped_file_says_how_it_was_made(name):
    task = tasks.get(name)
    learner = Learned().in_task(task.id)
    trained_on = task.id.replace("city-v2", "city-v1")  # they differ on transfer only
    assert learner.rule.notes["command"] == f"mce-envs train --task {trained_on} --seed 0"
    assert set(learner.rule.inputs) <= {"rewards", "preferences", task.feedback}
    assert Learned("settle").in_task(task.id) == Learned("settle")


def test_weights_must_be_named_outside_a_task():
    assert "learned" not in mce_envs.agents.LEARNERS
    with pytest.raises(ValueError, match="learned:task=NAME"):
        play(roads(), "learned", 1)
    with pytest.raises(ValueError, match="Did you mean 'bandit'"):
        Learned("bandt")
    with pytest.raises(ValueError, match="not both"):
        Learned("bandit", "rule.safetensors")


def test_a_saved_rule_plays_alike(tmp_path):
    rule_file.save(Learned("bandit").rule, tmp_path / "rule")
    played = history(roads(), f"learned:path={tmp_path / 'rule'}", 10)
    np.testing.assert_array_equal(played, history(roads(), "learned:task=bandit", 10))


@pytest.mark.parametrize(
    ("weights", "metadata", "complaint"),
    [
        ({}, {"format": "pt"}, "not a learned rule"),
        ({}, {"format_version": "2"}, "format version 2"),
        ({}, {"inputs": "loads"}, "unknown input 'loads'"),
        ({}, {"inputs": "regrets"}, "'from_features' must have shape"),
        ({"bias": None}, {}, "'bias' is missing"),
        ({"gain": np.ones(1, np.float32)}, {}, "unknown weight 'gain'"),
        ({"bias": np.ones(16, np.int8)}, {}, "must be F32"),
        ({"bias": np.full(16, np.nan, np.float32)}, {}, "bias must be finite"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, weights, metadata, complaint):
    weights = {k: x.astype(np.float32) for k, x in Learned("bandit").rule.weights.items()} | weights
    header = {"format": "mce-envs learned rule", "format_version": "1", "inputs": "rewards"}
    present = {name: x for name, x in weights.items() if x is not None}
    safetensors.numpy.save_file(present, tmp_path / "wrong", header | metadata)
    with pytest.raises(ValueError, match=f"wrong: .*{complaint}"):
        Learned(path=tmp_path / "wrong")


def test_a_damaged_or_missing_file_is_refused(tmp_path):
    whole = Path(learned.__file__).with_name("rules").joinpath("bandit-v1.safetensors").read_bytes()
    for content in (b"", whole[:-1], pickle.dumps({"bias": 1})):
        (tmp_path / "rule").write_bytes(content)
        with pytest.raises(ValueError, match="not a whole safetensors file"):
            Learned(path=tmp_path / "rule")
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(ValueError, match="no file"):
            Learned(path=path)
