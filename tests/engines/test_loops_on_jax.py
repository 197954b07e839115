"""JAX takes tabulated expectations from the loops on a CPU, and from its own code elsewhere."""

import numpy as np
import pytest
from engine_cases import FAMILIES, assert_agree, episode, random_profile

import mce_envs
from mce_envs import games, metrics

jax = pytest.importorskip("jax")
pytestmark = pytest.mark.slow
with_tables = pytest.mark.parametrize("family", ["separable", "aggregative"])


def gaps(game, profile):
    return metrics.nash_conv(game, profile) + metrics.mce_gap(game, profile)


@with_tables
def test_nested_vmaps_call_the_loops(family):
    pytest.importorskip("numba")
    game = FAMILIES[family]()
    profiles = random_profile(game, 2, 3, 4)
    with jax.enable_x64(True):
        mapped = jax.jit(jax.vmap(jax.vmap(lambda q: gaps(game, q))))
        assert "callback" in mapped.lower(profiles).as_text()
        assert_agree(mapped(profiles), gaps(game, profiles))


@with_tables
def test_the_gradient_of_a_gap_equals_its_difference_quotient(family):
    game = FAMILIES[family]()
    q, other = random_profile(game, 2)
    nudge = 1e-6 * (other - q)
    with jax.enable_x64(True):
        gradient = np.asarray(jax.grad(jax.jit(lambda q: gaps(game, q)))(q))
    difference = (gaps(game, q + nudge) - gaps(game, q - nudge)) / 2
    assert (gradient * nudge).sum() == pytest.approx(difference, rel=1e-6, abs=0)


@pytest.mark.parametrize("name", ["beach", "gaussian_squeeze"])
def test_jaxs_own_convolutions_agree_too(name, monkeypatch):
    monkeypatch.setattr("mce_envs.arrays.jax_engine.compiled", lambda *_, **__: None)
    game, options = getattr(games, name)(), {"observation": "regrets", "metrics": None}
    assert_agree(episode(game, "jax", **options), episode(game, "numpy", **options))


def test_float32_and_a_reused_program_with_other_tables():
    for capacity in (3, 3, 5):
        options = {"game": games.beach(9, 3, capacity), "learner": "random", "rounds": 2}
        single = mce_envs.play(**options, engine="jax", precision="float32")
        assert_agree(single.metrics, mce_envs.play(**options, precision="float32").metrics, 1e-4)
