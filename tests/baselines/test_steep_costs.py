"""A steep or prohibitive cost makes random play dreadful, which must not blunt other figures."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import binom

from mce_envs.baselines import compare, reference_values
from mce_envs.games import CongestionGame

TWELFTH_POWER = [0] * 12 + [1]


@pytest.mark.parametrize("cost", [np.exp, np.polynomial.Polynomial(TWELFTH_POWER)])
def test_the_mixed_equilibrium_beside_a_steep_road(cost):
    n, others = 100, np.arange(100)

    def steep_road(p):
        return binom.pmf(others, n - 1, p) @ cost(others + 1.0)

    p = brentq(lambda p: steep_road(p) - (1 + (n - 1) * (1 - p)), 0, 0.5, xtol=1e-15)
    mixed = reference_values(CongestionGame([[0, 1], cost], n_players=n))["mixed"]
    assert (mixed.value, mixed.status) == (pytest.approx(-steep_road(p), rel=1e-8), "exact")


def test_a_closed_road_changes_no_value_of_braess():
    costs = [[0, 0.1], [50, 0.01], [50, 0.01], [0, 0.1], [10, 0.01], [1e15]]
    values = reference_values(CongestionGame(costs, [[0, 1], [2, 3], [0, 4, 3], [5]], 600))
    assert [values[name].value for name in ("pure", "optimum")] == pytest.approx([-92, -83])


@pytest.mark.slow
def test_ranks_and_targets_tell_learners_apart(tmp_path):
    game = CongestionGame([[0, 1], [0.5, 2], TWELFTH_POWER], n_players=100)
    settings = {"seeds": 2, "rounds": 500, "target": "pure_ne_gap=0", "out": tmp_path}
    summary = compare(games={"steep": game}, learners=["ecfp", "jsfp"], **settings).summary
    assert summary[["rank", "learner"]].to_numpy().tolist() == [[1, "jsfp"], [2, "ecfp"]]
    assert summary["reached_target"].tolist() == [1, 0]
