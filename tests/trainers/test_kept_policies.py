"""A compiled trainer's saved policy is the one that was trained, or is refused."""

import numpy as np
import pytest
from trainers.test_compiled_loop import PER_UPDATE, TINY, Table, changed

from mce_envs import tasks
from mce_envs.baselines import compare, trainers

jax = pytest.importorskip("jax")
jnp = jax.numpy


class Biased(Table):
    def __init__(self, bias=(0, 0, 0)):
        super().__init__()
        self.bias = bias

    def act(self, weights, memory, observation):
        bias = self.bias() if callable(self.bias) else self.bias
        return weights + jnp.array(bias, jnp.float32), memory


@pytest.mark.parametrize("bias", [[0, 3, 0], np.array([0, 3, 0])])
def test_settings_that_are_lists_or_arrays_are_saved(bias, tmp_path):
    policy = tasks.train(TINY, Biased(bias), budget=PER_UPDATE).policy
    policy.save(tmp_path / "policy")
    loaded = trainers.load(tmp_path / "policy", Biased())
    assert tasks.evaluate(TINY, loaded) == tasks.evaluate(TINY, policy)


def test_a_trainer_that_acts_differently_is_refused(tmp_path):
    tasks.train(TINY, Biased(lambda: [0, 3, 0]), budget=PER_UPDATE).policy.save(tmp_path / "policy")
    with pytest.raises(ValueError, match="Biased acts differently than when it was saved"):
        trainers.load(tmp_path / "policy", Biased())


def test_a_comparison_finds_a_policy_by_the_name_of_ones_own_task(tmp_path):
    results = compare(tasks=TINY, learners=Table(), seeds=1, budget=PER_UPDATE, out=tmp_path)
    score = tasks.evaluate(TINY, results.policy("tiny", "Table")).score
    assert score == results.finals["test"].item()


def test_a_random_key_in_the_extras_survives_a_checkpoint(tmp_path):
    def update(self, key, weights, own_key, episodes):
        own_key, drawn = jax.random.split(own_key)
        return weights + jax.random.normal(drawn, weights.shape), own_key

    def stop(steps, score):
        raise KeyboardInterrupt

    trainer = changed(init=lambda self, key, sizes: (jnp.zeros(3), key), update=update)
    options = {"budget": 3 * PER_UPDATE, "checkpoint": tmp_path / "checkpoint"}
    with pytest.raises(KeyboardInterrupt):
        tasks.train(TINY, trainer, progress=stop, **options)
    resumed, whole = tasks.train(TINY, trainer, **options), tasks.train(TINY, trainer, 0, 120)
    np.testing.assert_array_equal(resumed.policy.weights, whole.policy.weights)


def test_weights_that_diverge_in_the_last_update_name_the_trainer():
    trainer = changed(update=lambda self, key, weights, rate, _: (weights + jnp.inf, rate))
    with pytest.raises(ValueError, match=r"Mine\.act returned NaN"):
        tasks.train(TINY, trainer, budget=PER_UPDATE)


@pytest.mark.slow
def test_a_markov_task_refuses_memory_before_any_training():
    with pytest.raises(tasks.FeedbackError, match=r"Mine\.first_memory must return None"):
        tasks.train("rides", changed(first_memory=lambda self, weights: 0.0), budget=2000)
    pytest.importorskip("flax")
    with pytest.raises(tasks.FeedbackError, match="without memory"):
        tasks.entrant_of(tasks.get("rides"), "jax_ippo:recurrent=true")
