"""As n grows, the gap of a policy approaches MFGLib's mean-field exploitability."""

import numpy as np
import pytest

from benchmarks.speed import peer_games
from mce_envs import games, metrics

pytest.importorskip("mfglib")


@pytest.mark.parametrize("name", peer_games.MEAN_FIELD_GAMES)
def test_the_gap_approaches_the_exploitability(name):
    env = peer_games.mean_field_game(name)
    from mfglib.scoring import exploitability_score

    policy = peer_games.random_mean_field_policy(env)
    table, limit = peer_games.as_table(env, policy), exploitability_score(env, policy)
    gaps = [metrics.ne_gap(peer_games.with_players(env, n), table) for n in (10, 1000, 10**6)]
    errors = abs(np.array(gaps) / limit - 1)
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 1e-4


def test_the_named_beach_bar_is_that_of_mfglib():
    env = peer_games.mean_field_game("beach bar")
    table = peer_games.as_table(env, peer_games.random_mean_field_policy(env))
    theirs, ours = peer_games.with_players(env, 100), games.beach_bar()
    assert metrics.ne_gap(ours, table) == pytest.approx(metrics.ne_gap(theirs, table), rel=1e-6)
    assert ours.welfare(table) == pytest.approx(theirs.welfare(table), rel=1e-6)
