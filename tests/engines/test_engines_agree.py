"""JAX and torch give NumPy's numbers, which tests/core checks against enumeration."""

import functools

import numpy as np
import pytest
from engine_cases import FAMILIES, assert_agree, episode, random_actions, random_profile
from named_games import REPEATED

import mce_envs
from mce_envs import games, metrics
from mce_envs.agents import LEARNERS
from mce_envs.observations import LocalCentroid

slow = pytest.mark.slow
jax_when_slow = pytest.mark.parametrize("engine", [pytest.param("jax", marks=slow), "torch"])
every_family = pytest.mark.parametrize("family", FAMILIES)


@pytest.fixture(autouse=True)
def _installed(engine):
    pytest.importorskip(engine)


def assert_engine_agrees(engine, function, *arguments, **options):
    results = (function(*arguments, engine=name, **options) for name in (engine, "numpy"))
    assert_agree(*results)


def record(*arguments, **options):
    fields = vars(mce_envs.play(*arguments, **options))
    return {name: value for name, value in fields.items() if not name.startswith("_")}


@jax_when_slow
@every_family
def test_a_step_with_every_metric_and_observation(engine, family):
    """On JAX the step runs under `jax.jit`."""
    assert_engine_agrees(engine, episode, FAMILIES[family]())


@jax_when_slow
@every_family
def test_play(engine, family):
    game = FAMILIES[family]()
    learners = [("fp", 1), ("ecfp", 1), ("jsfp", game.n_players - 2)]
    assert_engine_agrees(engine, record, game, learners, 12, n_games=2, tail=0.5)


@jax_when_slow
@every_family
def test_the_public_methods(engine, family):
    game = FAMILIES[family]()
    gaps = metrics.ne_gap, metrics.mce_gap, metrics.consensus_gap, metrics.nash_conv

    def results(y, q):
        of_actions = [game.payoffs, game.deviation_payoffs, game.welfare]
        of_actions += [game.potential] if family != "normal form" else []
        of_actions += [game.loads, game.resource_costs] if hasattr(game, "loads") else []
        return [
            [method(y) for method in of_actions],
            [metrics.pure_ne_gap(game, y), game.expected_payoffs(q)],
            [gap(game, q) for gap in gaps],
        ]

    y, q = random_actions(game, 2, 1), random_profile(game, 2, 1)
    library = pytest.importorskip(engine)
    if engine == "jax":
        with library.enable_x64(True):
            actual = library.jit(results)(y, q)
    else:
        actual = results(library.tensor(y), library.tensor(q))
    assert_agree(actual, results(y, q))


@jax_when_slow
def test_every_learner(engine):
    game = games.parallel_roads(2 * len(LEARNERS), 3)
    learners = [(name, 2) for name in LEARNERS]
    assert_engine_agrees(engine, record, game, learners, 30, n_games=2)


@jax_when_slow
def test_learners_in_the_other_seats_and_local_centroids(engine):
    options = {"others": "jsfp", "seats": [1, 4], "observation": (LocalCentroid("ring"), "regrets")}
    assert_engine_agrees(engine, episode, games.parallel_roads(7, 3), rounds=8, **options)


@jax_when_slow
@pytest.mark.parametrize("name", REPEATED)
def test_the_named_games(engine, name):
    """These are large enough for the windows that cut long laws."""
    assert_engine_agrees(
        engine, episode, REPEATED[name].make(), observation="regrets", metrics=None
    )


@jax_when_slow
def test_more_actions_than_jax_unrolls(engine):
    assert_engine_agrees(engine, episode, games.parallel_roads(5, 40))


@jax_when_slow
def test_a_plain_function_past_the_limit_of_its_table(engine):
    game = games.DecomposableGame(np.eye(60, 8), lambda counts: np.sqrt(counts).sum(axis=-1))
    assert_engine_agrees(engine, episode, game, observation="regrets", metrics="cce_gap")


@jax_when_slow
def test_a_road_network_with_its_own_metrics(engine):
    import networkx

    from mce_envs import networks

    graph = networkx.grid_2d_graph(3, 3).to_directed()
    networkx.set_edge_attributes(graph, 2.0, "capacity")
    networkx.set_edge_attributes(graph, 1.0, "free_flow_time")
    game = networks.from_networkx(
        graph, {((0, 0), (2, 2)): 9, ((2, 0), (0, 1)): 4}, b=0.15, power=4
    )
    assert "beckmann" in game.default_metrics
    assert_engine_agrees(engine, episode, game, observation="centroid", metrics=None)


@jax_when_slow
def test_float32_is_close_and_really_float32(engine):
    run = functools.partial(episode, games.parallel_roads(100), dtype="float32", rounds=20)
    single = run(engine, precision="float32", observation="centroid")
    assert "float32" in str(single[-1]["ne_gap"].dtype)
    assert_agree(single, run("numpy", observation="centroid"), tolerance=1e-4)


@pytest.mark.parametrize("engine", ["jax"])
def test_arrays_that_are_taken_in_slices(engine, monkeypatch):
    monkeypatch.setattr("mce_envs.arrays.jax_engine._LARGE", 1)
    game = games.parallel_roads(37, 3)
    assert_engine_agrees(engine, episode, game, observation="centroid", metrics=None)
