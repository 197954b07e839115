import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from mce_envs import Scenario, games, networks, play
from mce_envs.baselines import price_of_anarchy, reference_values
from mce_envs.baselines.references import optima, search
from mce_envs.changes import Closure, Drift, Event


def changed(game, seed):
    """Return `game` with a factor and an extra on each resource."""
    scenario = Scenario(game, [Drift(0.7), Event(1, resources=[0], factor=0.5, extra=seed - 1.5)])
    return play(scenario, "random", rounds=1, seed=seed, metrics=()).game_at()


def closed(game):
    """Return `game` while its first resource is closed."""
    scenario = Scenario(game, [Closure(start=1, resources=[0])])
    return play(scenario, "random", rounds=1, metrics=()).game_at()


def look_up(table):
    return lambda index: table[index.astype(int)]


def small_games(seed):
    random = np.random.default_rng(seed)
    own, bumps, pairs = random.random((5, 3)), random.random((3, 6)), random.random((3, 3))
    rising = random.random((4, 3)).tolist()
    bumpy = [look_up(row) for row in bumps]
    routes = [[[0, 1], [2], [1, 3]], [[0], [2, 3]]]
    by_sum = games.Aggregative([7, 0, 3], look_up(random.random(36)))
    tied = [look_up(np.sort(random.integers(3, size=6))) for _ in range(3)]
    links = pd.DataFrame({"from": "a", "to": "b", "time": 1 + own[0], "capacity": 1 + own[1]})
    roads = networks.from_tables(links, {("a", "b"): 5}, b=1, power=2)
    network = games.CongestionGame(rising, routes, [3, 2])
    return {
        "changed": changed(games.CongestionGame(rising[:3], n_players=5), seed),
        "changed bumpy": changed(games.CongestionGame(bumpy, n_players=5), seed),
        "changed tolls": changed(network.with_tolls(values_of_time=3), seed),
        "changed fixed tolls": changed(network.with_tolls([3, 0, 1, 0], [1, 1, 1, 4, 4]), seed),
        "roads with classes": changed(roads.with_tolls([4, 0, 1], 1 + 3 * own[:, 0]), seed),
        "closed": closed(games.CongestionGame(rising[:3], n_players=5)),
        "closed preferences": closed(games.CongestionGame(bumpy, preferences=own)),
        "closed network": closed(network),
        "ties": games.CongestionGame(tied, n_players=5),
        "parallel tolls": games.CongestionGame(rising[:3], n_players=5).with_tolls(),
        "aggregative": games.DecomposableGame(0 * own, by_sum),
        "aggregative preferences": games.DecomposableGame(own, by_sum),
        "conventions": games.coordination(5, 3),
        "table": games.NormalFormGame([random.random((3, 3, 3))] * 3),
        "parallel": games.CongestionGame(rising[:3], n_players=5),
        "bumpy": games.CongestionGame(bumpy, n_players=5),
        "preferences": games.CongestionGame(rising[:3], preferences=3 * own),
        "bumpy preferences": games.CongestionGame(bumpy, preferences=own),
        "network": games.CongestionGame(rising, routes, [3, 2]),
        "tolls": games.CongestionGame(rising, routes, [3, 2], own).with_tolls(),
        "fixed tolls": games.CongestionGame(rising, routes, [3, 2]).with_tolls(
            [3, 0, 1, 0], 1 + own[:, 0]
        ),
        "parallel fixed tolls": games.CongestionGame(rising[:3], n_players=5).with_tolls([4, 0, 1]),
        "separable": games.DecomposableGame(0 * own, games.Separable(bumpy)),
        "separable preferences": games.DecomposableGame(own, games.Separable(bumpy)),
        "pairwise": games.DecomposableGame(5 * own, games.Pairwise(-pairs - pairs.T)),
    }


def enumerated(game):
    """The welfare of every joint action, and of every pure equilibrium."""
    actions = np.array([*itertools.product(range(game.n_actions), repeat=game.n_players)])
    gains = game.deviation_payoffs(actions).max(axis=-1) - game.payoffs(actions)
    welfare = game.without_transfers().payoffs(actions).mean(axis=-1)
    return welfare, welfare[gains.max(axis=-1) < 1e-12]


METHODS_OFF = {
    "none": [],
    "joint actions": [(search, "_MAX_LISTED", 200)],
    "all enumeration": [(search, "_MAX_LISTED", 1)],
    "all but local search": [
        (search, "_MAX_LISTED", 1),
        (optima, "_MAX_STATES", 0),
        (optima, "_MAX_SUM_STATES", 0),
        (optima, "_MAX_SPLITS", 0),
        (optima, "_MAX_VARIABLES", 0),
    ],
}


@pytest.mark.filterwarnings("ignore::mce_envs.scenario.MissingDetoursWarning")
@pytest.mark.parametrize("off", METHODS_OFF)
@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_every_method_agrees_with_enumeration(off, seed, monkeypatch):
    for limit in METHODS_OFF[off]:
        monkeypatch.setattr(*limit)
    for name, game in small_games(seed).items():
        welfare, equilibria = enumerated(game)
        values = reference_values(game)
        assert values["random"][:2] == (pytest.approx(welfare.mean()), "exact"), name
        assert np.abs(equilibria - values["pure"].value).min() < 1e-9, name
        worst = values["worst_pure"]
        if worst.status == "exact":
            assert worst.value == pytest.approx(equilibria.min(), rel=1e-9), name
            assert values["pure"].value == pytest.approx(equilibria.max(), rel=1e-9), name
        else:
            assert (worst.status, off == "none") == ("bound", False), name
            assert np.abs(equilibria - worst.value).min() < 1e-9, name
        best = values["optimum"]
        if best.status == "exact":
            assert best.value == pytest.approx(welfare.max(), rel=1e-9), name
        else:
            assert off != "none", name
            assert best.status == "best found"
            assert np.abs(welfare - best.value).min() < 1e-9, name
            if name not in ("pairwise", "aggregative preferences"):
                assert values["optimum_bound"].value >= welfare.max() - 1e-9, name


def test_braess_has_its_textbook_values():
    values = reference_values("braess")
    expected = {"mixed": -1218 / 13, "pure": -92, "optimum": -83}
    assert {name: values[name].value for name in expected} == pytest.approx(expected, rel=1e-9)
    assert {value.status for value in values.values()} == {"exact"}


def test_the_beach_has_its_known_optimum():
    assert reference_values("beach")["optimum"][:2] == (pytest.approx(11.036983), "exact")


def test_an_equilibrium_on_the_edge_is_not_called_exact_early():
    assert reference_values("pigou")["mixed"][:2] == (pytest.approx(-1, rel=1e-9), "exact")


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_roads_with_preferences_have_a_proven_optimum_in_any_unit(unit):
    random = np.random.default_rng(0)
    costs, own = random.random((6, 3)), 20 * random.random((60, 6))
    plain = reference_values(games.CongestionGame(costs.tolist(), preferences=own))
    scaled = reference_values(games.CongestionGame((unit * costs).tolist(), preferences=unit * own))
    assert "mixed" not in scaled
    assert scaled["optimum"][:2] == (
        pytest.approx(unit * plain["optimum"].value, rel=1e-9, abs=0),
        "exact",
    )


def test_a_game_without_a_pure_equilibrium_has_no_such_reference():
    # Player 0 mixes 1/2 and 1/2; only (1/3, 2/3) of player 1 makes it indifferent: not symmetric.
    values = reference_values(games.NormalFormGame([[[3, -1], [-1, 1]], [[-1, 1], [1, -1]]]))
    assert set(values) == {"random", "optimum"}
    assert values["optimum"].value == 1


def test_random_play_is_an_estimate_where_expectations_are_refused():
    game = games.DecomposableGame(np.zeros((200, 8)), lambda counts: counts[..., 0])
    values = reference_values(game)
    assert values["random"][:2] == (pytest.approx(200 / 8, abs=0.3), "estimate")
    assert values["optimum"][:2] == (200, "best found")


def test_a_narrow_peak_of_an_aggregative_game_is_found():
    values = reference_values("gaussian_squeeze:target=750,width=1")
    assert values["optimum"][:2] == values["pure"][:2] == (750, "exact")


def test_an_aggregative_optimum_is_a_sum_that_the_players_can_make():
    # 999 would take 99 tens and a nine, and no action adds nine; 993 is 99 tens and a three.
    peaks = games.Aggregative([0, 1, 2, 3, 10], lambda x: 5.0 * (x == 999) + 2.0 * (x == 993))
    values = reference_values(games.DecomposableGame(np.zeros((100, 5)), peaks))
    assert values["optimum"][:2] == (2, "exact")


@pytest.mark.parametrize(("n", "m", "optimum"), [(2, 70, 1), (100, 400, 50)])
def test_many_actions_take_little_memory(n, m, optimum):
    game = games.coordination(n, m)
    tracemalloc.start()
    try:
        values = reference_values(game)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 90e6
    assert values["optimum"][:2] == (pytest.approx(optimum), "exact")


@pytest.mark.parametrize(
    ("game", "ratio"),
    [("pigou:n_players=2", 4 / 3), ("braess", 92 / 83), ("coordination:n_players=4", 3)],
)
def test_the_price_of_anarchy_has_its_textbook_values(game, ratio):
    assert price_of_anarchy(game)[:2] == (pytest.approx(ratio), "exact")


def test_the_price_of_anarchy_of_a_large_game_is_exact_on_parallel_roads_and_else_a_bound():
    assert price_of_anarchy("pigou:n_players=5000")[:2] == (pytest.approx(4 / 3), "exact")
    conventions = price_of_anarchy("coordination:n_players=50,n_actions=8")
    assert conventions[:2] == (pytest.approx(8), "bound")


def test_welfare_that_changes_sign_has_no_price_of_anarchy():
    assert price_of_anarchy(games.NormalFormGame([[[1, -3], [2, -1]], [[1, 2], [-3, -1]]])) is None
