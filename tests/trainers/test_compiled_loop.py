"""The package's loop for compiled trainers: what it shows, counts, keeps and refuses."""

import dataclasses
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mce_envs import games, tasks
from mce_envs.baselines import trainers

jax = pytest.importorskip("jax")
jnp = jax.numpy

ROADS = games.CongestionGame([[0, 1], [0, 1], [9, 1]], n_players=4)
TINY = tasks.Task("tiny", 1, "Avoid the third road.", lambda split: [ROADS], "payoff", rounds=5)
PER_UPDATE = 2 * 4 * 5


class Table:
    """Policy gradient on one row of logits."""

    n_games = 2

    def __init__(self, rate=0.1):
        self.rate = rate

    def init(self, key, sizes):
        return jnp.zeros(sizes.actions), self.rate

    def act(self, weights, memory, observation):
        return weights, memory

    def update(self, key, weights, rate, episodes):
        played = jax.nn.one_hot(episodes.actions, len(weights)) - jax.nn.softmax(weights)
        gains = episodes.rewards - episodes.rewards.mean()
        return weights + rate * jnp.mean(played * gains[..., None], axis=(0, 1, 2)), rate


def changed(**functions):
    return type("Mine", (Table,), functions)()


class Witness(Table):
    """It keeps the last episodes and a count of the updates as its weights."""

    def init(self, key, sizes):
        self.sizes = sizes
        shape = sizes.steps, self.n_games, sizes.agents
        empty = [jnp.zeros((*shape, x)) for x in (sizes.observation, sizes.actions)]
        empty += [jnp.zeros(shape, int), jnp.zeros(shape), jnp.zeros((*shape[:2], sizes.state))]
        return (0, empty), None

    def first_memory(self, weights):
        return 0.0

    def act(self, weights, memory, observation):
        assert observation.shape == (self.sizes.observation,)
        return jnp.array([0, memory / 10, -jnp.inf]), memory + 1

    def update(self, key, weights, extras, episodes):
        return (weights[0] + 1, list(episodes)), None


@pytest.mark.slow
def test_an_update_gets_whole_episodes_and_the_steps_are_counted():
    training = tasks.train(TINY, Witness(), budget=13 * PER_UPDATE - 1)
    count, (observations, logits, actions, rewards, states) = training.policy.weights
    assert (count, training.steps[-1], training.split) == (12, 12 * PER_UPDATE, "validation")
    assert training.policy.trainer.sizes == (5, 7, 3, 4, 5, 12)
    assert training.scores[-1] == tasks.evaluate(TINY, training.policy, "validation").score

    assert set(actions.flat) == {0, 1}
    np.testing.assert_allclose(logits[:, 0, 0, 1], np.arange(5) / 10)
    np.testing.assert_allclose(rewards, ROADS.payoffs(actions))
    played = np.eye(3)[actions]
    assert not observations[0].any()
    np.testing.assert_array_equal(observations[1:, ..., :3], played[:-1])
    np.testing.assert_allclose(states[1:, :, 3:6], played[:-1].mean(axis=2))
    np.testing.assert_allclose(states[:, 0, -1], np.arange(5) / 5)


@pytest.mark.slow
def test_a_stopped_training_resumes_to_the_same_weights_and_no_other_does(tmp_path):
    def train(trainer, seed=1, task=TINY, **options):
        return tasks.train(task, trainer, seed, 40 * PER_UPDATE, **options)

    def stop(steps, score):
        if steps == 12 * PER_UPDATE:
            raise KeyboardInterrupt

    path, seen, unbroken = tmp_path / "checkpoint", [], train(Table())
    assert unbroken.policy.weights.argmin() == 2
    with pytest.raises(KeyboardInterrupt):
        train(Table(), checkpoint=path, progress=stop)
    content = path.read_bytes()
    edited = type("Table", (Table,), {"act": lambda self, w, memory, x: (2 * w, memory)})
    dearer = games.CongestionGame([[0, 1], [0, 1], [8, 1]], n_players=4)
    other_task = dataclasses.replace(TINY, levels=lambda split: [dearer])
    for other in [(Table(), 2), (Table(0.2),), (edited(),), (Table(), 1, other_task)]:
        with pytest.raises(ValueError, match="another training"):
            train(*other, checkpoint=path)
    assert path.read_bytes() == content

    resumed = train(Table(), checkpoint=path, progress=lambda steps, _: seen.append(steps))
    assert seen == unbroken.steps[3:].tolist()
    np.testing.assert_array_equal(resumed.policy.weights, unbroken.policy.weights)
    np.testing.assert_array_equal(resumed.scores, unbroken.scores)


KILLED = """
import os, sys
from mce_envs import tasks
tasks.train("fleet", "jax_mappo", 1, 7000, checkpoint=sys.argv[1], progress=lambda *_: os._exit(9))
"""


@pytest.mark.slow
def test_another_process_resumes_after_a_kill(tmp_path):
    pytest.importorskip("flax")
    path, seen = tmp_path / "checkpoint", []
    assert subprocess.run([sys.executable, "-c", KILLED, path], check=False).returncode == 9
    resumed = tasks.train(
        "fleet", "jax_mappo", 1, 7000, checkpoint=path, progress=lambda *x: seen.append(x)
    )
    unbroken = tasks.train("fleet", "jax_mappo", 1, 7000)
    assert len(seen) == len(unbroken.steps) - 1
    np.testing.assert_equal(*(jax.tree.leaves(x.policy.weights) for x in (resumed, unbroken)))


@pytest.mark.slow
def test_your_own_policy_loads_only_with_its_trainer(tmp_path):
    policy, path = tasks.train(TINY, Table(), budget=20 * PER_UPDATE).policy, tmp_path / "policy"
    policy.save(path)
    assert tasks.evaluate(TINY, trainers.load(path, Table())) == tasks.evaluate(TINY, policy)
    with pytest.raises(ValueError, match=r"load\(path, Table\(\)\)"):
        trainers.load(path)
    with pytest.raises(ValueError, match="does not fit Witness"):
        trainers.load(path, Witness())
    with pytest.raises(ValueError, match="observations of length 5"):
        tasks.evaluate("bandit", policy)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sweep"),
    [("jax_mappo", "gamma=0.1"), ("jax_pqn", "gamma=0.1"), ("learned_rule", "discount=0.1")],
)
def test_shipped_trainers_compile_once_and_their_policies_load(name, sweep, tmp_path, caplog):
    pytest.importorskip("flax")
    first = tasks.train(TINY, f"{name}:n_games=2", budget=3 * PER_UPDATE).policy
    with jax.log_compiles():
        spec = f"{name}:n_games=2,learning_rate=0.1,{sweep}"
        policy = tasks.train(TINY, spec, seed=1, budget=4 * PER_UPDATE).policy
    assert "Finished tracing" in caplog.text
    assert "Finished XLA compilation" not in caplog.text
    policy.save(tmp_path / "policy")
    for copy in (trainers.load(tmp_path / "policy"), pickle.loads(pickle.dumps(policy))):
        assert tasks.evaluate(TINY, copy) == tasks.evaluate(TINY, policy)
    assert tasks.evaluate(TINY, first) != tasks.evaluate(TINY, policy)


@pytest.mark.slow
def test_the_manuals_trainer_passes_its_mark():
    pytest.importorskip("flax")
    page, names = Path(__file__).parents[2] / "docs/jax-trainers.md", {"__name__": __name__}
    exec(re.findall(r'title="mine.py"\n(.*?)```', page.read_text("utf-8"), re.DOTALL)[0], names)
    assert tasks.train("settle", names["Reinforce"]()).scores[-1] > 0.85


def counting(self, key, weights, extras, episodes):
    self.rate *= 0.99
    return weights + self.rate, extras


RANDOM = np.random.default_rng(0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "function", "complaint"),
    [
        ("init", lambda _, key, sizes: jnp.zeros(3), r"must return \(weights, extras\)"),
        ("init", lambda _, key, sizes: (jnp.full(3, jnp.nan), 0.1), "NaN"),
        ("in_task", lambda _, task, budget: None, "must return the trainer"),
        ("first_memory", lambda _, w: "empty", "failed"),
        ("act", lambda _, w, m, x: (w[:2], m), r"shape \(2,\) as logits.*\(3,\)"),
        ("act", lambda _, w, m, x: (w, x), "as memory, where nothing"),
        ("act", lambda _, w, m, x: (w if x[0] > 0 else -w, m), "TracerBoolConversionError"),
        ("act", lambda _, w, m, x: (w + RANDOM.random(3), m), "two calls differ"),
        ("act", lambda _, w, m, x: (w / x[0], m), "NaN or infinite logits in update 1"),
        ("update", lambda _, k, w, e, x: (w[None], e), r"shape \(1, 3\) as weights"),
        ("update", lambda _, k, w, e, x: (w, np.mean(np.array(x.rewards))), "TracerArray"),
        ("update", counting, "two calls differ"),
        ("update", lambda _, k, w, e, x: (w + jnp.sqrt(e), e - 0.04), "NaN .* in update 4"),
    ],
)
def test_a_mistake_is_reported_with_its_function(name, function, complaint):
    with pytest.raises((TypeError, ValueError), match=rf"Mine\.{name} .*{complaint}"):
        tasks.train(TINY, changed(**{name: function}), budget=100 * PER_UPDATE)


@pytest.mark.parametrize(
    ("task", "trainer", "budget", "complaint"),
    [
        (TINY, Table(), PER_UPDATE - 1, "budget must be at least 40"),
        (TINY, changed(n_games=0), 1000, "n_games must be"),
        (TINY, changed(n_games=10**8), 10**12, "use fewer games"),
        (TINY, changed(observation="regrets"), 1000, "does not include 'regrets'"),
        ("tolls", Table(), 1000, "takes an authority"),
        (TINY, "ppo:noise=0.1", 1000, "unknown .* 'noise'"),
    ],
)
def test_bad_input_is_refused_before_compiling(task, trainer, budget, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        tasks.train(task, trainer, budget=budget)
