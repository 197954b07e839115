"""The two papers' theorems and experiment, and other known limits."""

import itertools

import enumeration
import networkx as nx
import numpy as np
import pytest
from learner_cases import final, history, roads

from mce_envs import games, play
from mce_envs.agents import ECFP, JSFP, DistributedECFP, LogLinear

CENTROID_LEARNERS = {
    "central": ECFP(),
    "ring": DistributedECFP(nx.cycle_graph(12)),
    "random_regular": DistributedECFP(),
}


# The first game must converge in a short run too, which is the one that the default tests make.
seeds_and_rounds = pytest.mark.parametrize(
    ("seed", "rounds"),
    [(0, 1500), *(pytest.param(seed, 5000, marks=pytest.mark.slow) for seed in range(6))],
)


@seeds_and_rounds
@pytest.mark.parametrize("learner", CENTROID_LEARNERS)
@pytest.mark.parametrize(
    ("preference_scale", "gap"), [(0, "consensus_gap"), (1, "mce_gap")], ids=["1", "2"]
)
def test_theorem_of_the_mean_centric_paper(preference_scale, gap, learner, seed, rounds):
    game = games.random_decomposable(12, 4, preference_scale, seed)
    run = play(game, CENTROID_LEARNERS[learner], rounds, metrics=gap, at=[1])
    first, last = run.metrics[gap][0]
    assert last < 0.01 < first


def random_potential_game(seed):
    """Any potential game is its potential plus, for each player, a function of the others."""
    rng, shape = np.random.default_rng(seed), (3,) * 5
    potential = rng.normal(size=shape)
    return games.NormalFormGame(
        [potential + rng.normal(size=shape).take([0], axis=i) for i in range(5)]
    )


@seeds_and_rounds
@pytest.mark.parametrize("make", [random_potential_game, games.random_decomposable])
@pytest.mark.parametrize("forgetting", [None, 0.03], ids=["4.1", "5.1"])
def test_theorem_of_the_jsfp_paper(forgetting, make, seed, rounds):
    gaps = final(make(seed=seed), JSFP(0.5, forgetting), rounds, "pure_ne_gap", n_games=10)
    assert (gaps == 0).sum() >= 9


def test_the_jsfp_papers_experiment_ends_at_an_equilibrium_with_nearly_equal_costs():
    game = games.parallel_roads(100, 10)
    run = play(game, JSFP(0.5, 0.03), 500, n_games=10, metrics="pure_ne_gap", at=[400])
    assert (run.metrics["pure_ne_gap"] == 0).all()
    assert (run.counts[:, 0] == run.counts[:, 1]).all()
    costs = game.resource_costs(run.actions)
    assert (abs(costs / costs.mean(axis=1, keepdims=True) - 1) < 0.1).all()


def test_fp_converges_on_the_jsfp_papers_game():
    run = play(games.parallel_roads(100, 10), "fp", 5000, metrics="ne_gap", at=[10])
    early, late = run.metrics["ne_gap"][0]
    assert late < 0.01 < 0.1 < early


@pytest.mark.parametrize("change", [{}, {"shift": 1000}, {"scale": 1e-6}], ids=str)
@pytest.mark.parametrize("n_players", [10, 100, pytest.param(1000, marks=pytest.mark.slow)])
def test_jsfp_settles_with_its_defaults(n_players, change):
    gaps = final(roads(n_players, 10, **change), JSFP(), 1000, "pure_ne_gap", n_games=10)
    assert (gaps == 0).sum() >= 9


@pytest.mark.parametrize(
    "learner", ["best_reply", "better_reply", "regret_matching:memory=5", "proportional"]
)
def test_rules_with_inertia_settle_in_a_potential_game(learner):
    assert (final(games.parallel_roads(), learner, 1000, "pure_ne_gap", 10) == 0).sum() >= 9


def test_adaptive_play_reaches_a_convention():
    game = games.NormalFormGame([np.diag([1.0, 2.0, 3.0])] * 2)
    played = history(game, "adaptive_play:memory=6,samples=2", 300, 20)[:, -20:]
    assert (played == played[:, :1, :1]).all()


@pytest.mark.parametrize(
    "learner", ["regret_matching", "regret_matching:plus=true,predictive=true", "hedge"]
)
def test_regret_vanishes_where_there_is_no_potential(learner):
    wins = np.array([[0, -1, 2], [1, 0, -1], [-2, 1, 0]])
    assert final(games.NormalFormGame([wins, -wins]), learner, 3000, "cce_gap", 5).max() < 0.08


def test_log_linear_learning_visits_profiles_in_proportion_to_exp_of_the_potential():
    costs, beta = [[0, 1], [0.5, 0.5]], 0.8
    own = np.array([[0, 0.7], [0.4, 0], [0, 0]])
    profiles = list(itertools.product(range(2), repeat=3))
    rosenthal = [
        sum(own[i, a] for i, a in enumerate(y))
        - sum(
            enumeration.as_function(cost)(k)
            for road, cost in enumerate(costs)
            for k in range(1, y.count(road) + 1)
        )
        for y in profiles
    ]
    weights = np.exp(beta * np.array(rosenthal))
    played = history(games.CongestionGame(costs, preferences=own), LogLinear(beta), 550, 1000)
    visits = np.bincount((played[:, 50:] @ [4, 2, 1]).ravel())
    np.testing.assert_allclose(visits / visits.sum(), weights / weights.sum(), rtol=0.04)


@pytest.mark.parametrize("learner", ["jsfp", "best_reply", "better_reply"])
def test_with_tolls_braess_settles_at_the_optimum(learner):
    for game, counts, cost in (
        (games.braess(), [2, 2, 2], 552),
        (games.braess().with_tolls(), [3, 3, 0], 498),
    ):
        run = play(game, learner, 300, n_games=10, metrics="welfare", at=[])
        assert (run.counts[:, -1] == counts).all()
        np.testing.assert_allclose(6 * run.metrics["welfare"], -cost)
