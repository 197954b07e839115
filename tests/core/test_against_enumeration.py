"""Every fast method equals the definition, on random small games of every family."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_games import FAMILIES, profile

import mce_envs
from mce_envs import metrics
from mce_envs.core.info import METRICS

pytestmark = pytest.mark.parametrize("family", FAMILIES)
seeds = st.integers(0, 2**32)


def make(family, seed):
    rng = np.random.default_rng(seed)
    game, known = FAMILIES[family](rng)
    for definition in {known, getattr(known, "without_tolls", known)}:
        definition.payoff = functools.cache(definition.payoff)  # each gap asks for all of them
    return rng, game, known


def close(actual, expected, scale=1.0):
    """To a relative 1e-9; a difference of payoffs of size `scale` also carries their rounding."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12 * max(scale, 1))


@given(seeds)
def test_payoffs_deviations_and_pure_gap(family, seed):
    rng, game, known = make(family, seed)
    batch = rng.integers(known.m, size=(2, known.n))
    deviations = np.array([known.deviations(y) for y in batch])
    close(game.payoffs(batch), [known.payoffs(y) for y in batch])
    close(game.deviation_payoffs(batch), deviations)
    regrets = np.array([known.regrets(y) for y in batch])
    close(metrics.pure_ne_gap(game, batch), regrets.max(axis=(1, 2)), abs(deviations).max())
    assert abs(regrets).max() <= game.payoff_spread() * (1 + 1e-9)


@given(seeds)
def test_potential_rises_by_a_lone_deviators_gain(family, seed):
    rng, game, known = make(family, seed)
    y = rng.integers(known.m, size=known.n)
    moved = np.tile(y, (known.n, known.m, 1))
    for i in range(known.n):
        moved[i, :, i] = range(known.m)
    potentials = game.potential(moved)
    close(potentials - game.potential(y), known.regrets(y), abs(potentials).max())


@given(seeds)
def test_expectations_and_gaps(family, seed):
    rng, game, known = make(family, seed)
    q = profile(rng, known.n, known.m)
    batch = np.stack([profile(rng, known.n, known.m), q])
    expected = known.expected(q)
    close(game.expected_payoffs(batch)[1], expected)
    for name, gap in known.gaps(q).items():
        value = getattr(metrics, name)(game, batch)[1]
        close(value, gap, abs(expected).max())
        assert value >= 0


@given(seeds)
@settings(max_examples=20)
def test_info_at_reset_and_after_each_round(family, seed):
    rng, game, known = make(family, seed)
    untolled = getattr(known, "without_tolls", known)
    env = mce_envs.batch_env(game, 2, metrics=tuple(METRICS))
    uniform = np.full((known.n, known.m), 1 / known.m)
    scale = abs(known.expected(uniform)).max()
    wanted = known.gaps(uniform) | {"regret": np.zeros(known.n), "cce_gap": 0}
    wanted["dynamic_regret"] = 0
    wanted["revenue"] = (untolled.expected(uniform) - known.expected(uniform)).mean()
    wanted["pure_ne_gap"] = wanted["ne_gap"]
    wanted["welfare"] = wanted["mean_welfare"] = untolled.expected(uniform).mean()
    even = np.arange(known.n) % known.m
    wanted["potential"] = first_potential = game.potential(even)
    info, rounds = env.reset()[1], []
    for _ in range(3):
        assert info.keys() == wanted.keys()
        for name, value in wanted.items():
            close(info[name][1], value, scale)
        actions = rng.integers(known.m, size=(2, known.n))
        _, rewards, _, _, info = env.step(actions)
        rounds.append(actions[1])
        close(rewards[1], known.payoffs(rounds[-1]))
        welfare = [untolled.payoffs(y).mean() for y in rounds]
        regret = np.mean([known.regrets(y) for y in rounds], axis=0).max(axis=1)
        path = [np.where(np.arange(known.n) < i, rounds[-1], even) for i in range(known.n)]
        gains = [known.regrets(y)[i, rounds[-1][i]] for i, y in enumerate(path)]
        wanted = known.gaps(np.eye(known.m)[np.array(rounds)].mean(axis=0)) | {
            "pure_ne_gap": known.regrets(rounds[-1]).max(),
            "welfare": welfare[-1],
            "mean_welfare": np.mean(welfare),
            "regret": regret,
            "potential": first_potential + sum(gains),
            "dynamic_regret": np.mean([known.regrets(y).max(axis=1) for y in rounds]),
            "revenue": welfare[-1] - known.payoffs(rounds[-1]).mean(),
            "cce_gap": max(0, regret.max()),
        }
