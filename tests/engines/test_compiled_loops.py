"""Compiled loops change no digit, and a short run of a small game does not wait for them."""

import subprocess
import sys

import numpy as np
import pytest

import mce_envs
from mce_envs import games
from mce_envs.arrays import NUMPY, get_engine, loops
from mce_envs.arrays.numpy_engine import compiled
from mce_envs.expectations.count_tables import CountTables

pytest.importorskip("numba")


def compiling_engine(precision="float64"):
    engine = get_engine(precision=precision)
    engine.prepare(cells=1000, rounds=10**6)
    return engine


def arguments(name, m, n_games, n, dtype):
    """Yield the arguments of a method in each of the shapes that it allows."""
    rng = np.random.default_rng([m, n_games, n])

    def x(*shape):
        return (rng.normal(size=shape) * 10.0 ** rng.integers(-3, 4, shape)).astype(dtype)

    full, column, actions = (m, n_games, n), (m, n_games, 1), rng.integers(m, size=(n_games, n))
    yield from {
        "polyval": [
            (x(2, m, 1, 1), x(*full)),
            (x(5, *column), x(*full)),
            (x(3, *column), x(2, *column)),
        ],
        "affine": [
            (x(2, 2, m, 1, 1), (x(m, n_games),)),
            (x(3, 3, *column), (x(m, n_games), x(m, n_games))),
        ],
        "regret": [(x(*full), x(*full)), (x(*full), x(*column)), (x(*column), x(*full))],
        "sums_of_the_rest": [(x(*full),), (x(m, *column),)],
        "add_chosen": [(x(*full), actions, 0.1), (x(*full), actions, x(n_games, n))],
    }[name]


@pytest.mark.parametrize("precision", ["float64", pytest.param("float32", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "name",
    [
        "regret",
        "add_chosen",
        *(  # compiling each of these takes a second
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("affine", "polyval", "sums_of_the_rest")
        ),
    ],
)
def test_a_loop_rounds_like_its_method(name, precision):
    plain, fast = get_engine(precision=precision), compiling_engine(precision)
    for size in [(1, 1, 1), (20, 1, 1), (20, 3, 1), (20, 1, 2), (3, 4, 70), (9, 1, 300)]:
        for given in arguments(name, *size, precision):
            copies = [x.copy() if isinstance(x, np.ndarray) else x for x in given]
            wanted = getattr(plain, name)(*copies)
            np.testing.assert_array_equal(vars(fast)[name](*given), wanted, strict=True)
    assert name not in vars(plain)
    assert vars(fast)[name].signatures  # it is numba's


@pytest.mark.parametrize(("span", "terms"), [(0, 3), (1, 1), (1, 75), (4, 19)])
def test_python_and_numba_give_the_same_digits(span, terms):
    rng = np.random.default_rng(terms)
    pmfs = rng.dirichlet(np.ones(span + 1), (2, 2, terms)).transpose(3, 0, 1, 2).copy()
    tables = CountTables.of(rng.normal(size=(2, span * terms + 1)))
    for loop, x, *rest in [
        (loops.leaving_each_out, pmfs),
        (loops.with_copies, pmfs[..., :1].copy(), terms - 1),
        (loops.with_binomial, pmfs[0, ..., :1].copy(), np.full((2, 1, 1), terms - 1.0)),
    ]:
        given = x, *tables, 1e-9, *rest
        np.testing.assert_array_equal(compiled(loop, given, fixed_types=True)(*given), loop(*given))


def test_levels_whose_sums_reach_differently_far():
    levels = [
        games.DecomposableGame(np.zeros((30, 3)), games.Aggregative(values, np.sin))
        for values in ([0, 1, 2], [0, 2, 7])
    ]
    q = np.random.default_rng(0).dirichlet(np.ones(3), 30)
    together = mce_envs.Scenario(levels).stacked.expected_payoffs([q, q])
    np.testing.assert_allclose(together, [level.expected_payoffs(q) for level in levels], 1e-9)


def test_an_action_out_of_range_writes_nowhere():
    with pytest.raises(AssertionError):
        compiling_engine().add_chosen(np.zeros((2, 1, 1)), np.array([[2]]), 1.0)


def test_an_engine_compiles_for_itself_once_its_episodes_add_up():
    engine, is_compiled = get_engine(), []
    for _ in range(100):
        engine.prepare(cells=1000, rounds=200)
        is_compiled.append("regret" in vars(engine))
    assert not any(is_compiled[:10])
    assert is_compiled[-1]
    assert "regret" not in vars(NUMPY) | vars(get_engine())


@pytest.mark.slow
@pytest.mark.parametrize(("rounds", "loads_numba"), [(10, False), (1000, True)])
def test_only_a_long_run_of_a_small_game_with_tables_loads_numba(rounds, loads_numba):
    script = f"""
import sys, mce_envs
mce_envs.play("parallel_roads", "random", 300, at=range(1, 300))
mce_envs.play("beach:n_players=4", "fp", {rounds})
print("numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{loads_numba}\n"
