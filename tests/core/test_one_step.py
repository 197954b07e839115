"""What the one `step` promises: the release's play, one outcome a round, and no drift."""

import json
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

import mce_envs
from mce_envs import games
from mce_envs.agents import Learner
from mce_envs.arrays import get_engine
from mce_envs.core.rng import splitmix64
from mce_envs.games.base import Outcome
from mce_envs.statistics import added, averaged, zero_total

GAMES = {
    "roads": games.parallel_roads(20, 4),
    "braess": games.braess(12).with_tolls(),
    "beach": games.beach(12, 3),
    "channels": games.channel_selection(10, 3),
    "squeeze": games.gaussian_squeeze(8, 4),
    "el_farol": games.el_farol(11),
    "pennies": games.NormalFormGame([[[1, -1], [-1, 1]], [[-1, 1], [1, -1]]]),
}
# Checksums of every round's counts, as release 0.1.0 played them.
RELEASED = json.loads(Path(__file__).with_name("released_play.json").read_text())


@pytest.mark.parametrize("learner", RELEASED)
def test_seeded_play_chooses_as_the_first_release_did(learner):
    for name, checksum in RELEASED[learner].items():
        run = mce_envs.play(GAMES[name], learner, 30, 5, 2, metrics=(), at=range(1, 30))
        assert zlib.crc32(np.asarray(run.counts, "<i8").tobytes()) == checksum, name


def test_a_round_builds_one_outcome(monkeypatch):
    game, built, build = GAMES["braess"], [], Outcome.__init__
    monkeypatch.setattr(Outcome, "__init__", lambda *given: built.append(build(*given)))
    recorder = mce_envs.Recorder(game, 5, tail=0.5)
    env = mce_envs.batch_env(game, observation="regrets", others="jsfp", recorder=recorder)
    env.reset(seed=0)
    for _ in range(5):
        env.step([[0]])
        env.state()
    recorder.run()
    assert len(built) == 5
    mce_envs.play(game, "jsfp", 7, tail=0.5)
    assert len(built) == 5 + 7


def test_splitmix64_gives_its_published_outputs():
    outputs = splitmix64(np.array([1234567], np.uint64), np.arange(1, 4, dtype=np.uint64))
    assert outputs.tolist() == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_float32_sums_and_means_do_not_drift():
    e, t = get_engine(precision="float32"), 300_000
    total, mean = zero_total(e, (1,)), zero_total(e, (1,))
    total[0][:], mean[0][:] = 0.1 * t, 1
    for later in range(1, 3001):  # each of these steps is below float32's resolution
        total = added(total, e.asarray([0.1]))
        mean = averaged(mean, e.asarray([1.01]), t + later, None)
    assert total[0].item() == pytest.approx(0.1 * (t + 3000), rel=2e-7)
    assert mean[0].item() == pytest.approx((t + 1.01 * 3000) / (t + 3000), rel=2e-7)


@pytest.mark.slow
def test_float32_mean_welfare_holds_over_300_000_rounds():
    game = games.CongestionGame([[0.1]], n_players=1)
    run = mce_envs.play(game, "random", 300_000, metrics="mean_welfare", precision="float32")
    assert run.metrics["mean_welfare"][0, -1] == pytest.approx(-0.1, rel=2e-7)
    assert run.returns[0, 0] == pytest.approx(-30_000, rel=2e-7)


def test_no_observation_is_one_constant_zero():
    env = mce_envs.parallel_env("braess", observation=())
    first, _ = env.reset()
    later, *_ = env.step(dict.fromkeys(env.agents, 0))
    assert [x.tolist() for x in (*first.values(), *later.values())] == [[0]] * 12
    assert env.observation_space("player_0").contains(later["player_0"])


def test_a_game_takes_no_new_numbers():
    game = games.channel_selection(3, 2)
    for name in ("own_payoffs", "params", "n_players"):
        with pytest.raises(AttributeError, match="immutable"):
            setattr(game, name, None)
    with pytest.raises(AttributeError, match="immutable"):
        del game.n_players
    with pytest.raises(ValueError, match="read-only"):
        game.preferences[0, 0] = 1


def test_a_learner_cannot_write_into_a_torch_statistic():
    pytest.importorskip("torch")

    class Meddler(Learner):
        observation = "regrets"

        def __init__(self, factor):
            self.factor = factor

        def act(self, memory, turn):
            turn.observations *= self.factor
            turn.rewards[...] *= self.factor
            return turn.actions, memory

    gaps = []
    for factor in (1, 10):
        env = mce_envs.batch_env(
            "braess", others=Meddler(factor), metrics="cce_gap", engine="torch"
        )
        env.reset(seed=0)
        gaps.append([env.step([[0]])[4]["cce_gap"].item() for _ in range(4)])
    assert gaps[0] == gaps[1]


def test_a_recorder_takes_an_engines_name_and_an_equal_game():
    recorder = mce_envs.Recorder(games.braess(), 1, engine="numpy")
    env = mce_envs.batch_env("braess", recorder=recorder)
    env.reset()
    env.step([[0, 0, 1, 1, 2, 2]])
    assert recorder.run().returns.tolist() == [[-92] * 6]
    for other in (games.braess(7), games.braess().with_tolls(), games.parallel_roads(6, 3)):
        with pytest.raises(ValueError, match="recorder must have this environment's game"):
            mce_envs.batch_env(other, recorder=recorder)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_small_integer_types_are_actions_under_jit(dtype):
    jax = pytest.importorskip("jax")
    top = np.iinfo(dtype).max
    game = games.CongestionGame([[r] for r in range(top + 1)], n_players=2)
    actions, env = np.array([3, top], dtype), mce_envs.functional_env(game, metrics=())
    assert jax.jit(game.payoffs)(actions).tolist() == [-3, -top]
    state = env.reset(key := jax.random.key(0))[0]
    assert jax.jit(env.step)(key, state, actions)[2].tolist() == [-3, -top]


@pytest.mark.parametrize("size", [10**9, 10**30])
def test_a_huge_range_is_refused_at_once(size):
    calls = {
        "seed must hold at most": lambda: mce_envs.play("braess", "jsfp", seed=range(size)),
        "seed must hold at": lambda: mce_envs.batch_env().reset(seed=range(size)),
        "fewer rounds in `at`": lambda: mce_envs.play("braess", "jsfp", size, at=range(1, size)),
        "seats must hold at most": lambda: mce_envs.batch_env(others="fp", seats=range(size)),
        "levels must hold at most": lambda: mce_envs.Scenario(range(size)),
        "level must hold at most": lambda: mce_envs.play("braess", "jsfp", level=range(size)),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.slow
def test_only_a_large_batch_changes_the_allocator():
    script = """
import mce_envs
calls = lambda: print(mce_envs.arrays.numpy_engine._keep_arrays_up_to.cache_info().misses)
mce_envs.parallel_env(), calls(), mce_envs.batch_env(n_games=256), calls()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["0", "1"]


def test_writing_into_a_steps_results_leaves_the_record_alone():
    game = games.CongestionGame([[1], [2]], n_players=2)
    recorder = mce_envs.Recorder(game, 1, "welfare", tail=1)
    env = mce_envs.batch_env(game, recorder=recorder)
    env.reset()
    _, rewards, _, _, info = env.step([[0, 1]])
    for array in (rewards, env.last_actions, *info.values()):
        array *= 0
    run = recorder.run()
    assert run.metrics["welfare"] == run.tail_metrics["welfare"] == -1.5
    assert (run.actions.tolist(), run.returns.tolist()) == ([[0, 1]], [[-1, -2]])


@pytest.mark.slow
def test_an_endless_episode_fits_jax_without_float64():
    pytest.importorskip("jax")
    options = {"observation": "time", "metrics": (), "engine": "jax", "precision": "float32"}
    env = mce_envs.batch_env("pigou", n_players=1, max_cycles=10**12, **options)
    env.reset()
    assert env.step([[0]])[0].item() == pytest.approx(1e-12, abs=0, rel=1e-6)


@pytest.mark.parametrize("engine", ["numpy", "jax", "torch"])
def test_a_recorder_fits_the_default_device_under_its_name(engine):
    pytest.importorskip(engine)
    recorder = mce_envs.Recorder(games.pigou(2), 1, "welfare", engine=engine)
    options = {"metrics": (), "engine": engine, "device": "cpu", "recorder": recorder}
    with pytest.raises(ValueError, match="its device and precision"):
        mce_envs.batch_env(recorder.game, precision="float32", **options)
    env = mce_envs.batch_env(recorder.game, **options)
    env.reset()
    env.step([[0, 0]])
    assert recorder.run().counts.tolist() == [[[2, 0]]]
