"""`play` and the recorder report the rounds that were really played."""

import enumeration
import numpy as np
import pytest
from small_games import FAMILIES

import mce_envs
from mce_envs import games
from mce_envs.agents import Learner
from mce_envs.core.info import METRICS

COSTS = [[0, 1], [0.5, 1], [0, 0, 0.7]]
GAME = games.CongestionGame(COSTS, n_players=4)
KNOWN = enumeration.congestion(COSTS, [[[0], [1], [2]]], [4])


class Fixed(Learner):
    def __init__(self, action):
        self.action = action

    def act(self, memory, turn):
        return np.full(turn.seats.shape, self.action), memory


def test_a_recorder_scores_across_resets_and_counts_the_tail_afresh():
    rounds = np.random.default_rng(0).integers(3, size=(10, 4))
    recorder = mce_envs.Recorder(GAME, 10, ("ne_gap", "mean_welfare"), at=[3], tail=0.3)
    env = mce_envs.batch_env(GAME, max_cycles=4, recorder=recorder)
    for t, y in enumerate(rounds):
        if t % 4 == 0:
            env.reset()
        env.step([y])
    run, one_hot = recorder.run(), np.eye(3)[rounds]
    payoffs = np.array([KNOWN.payoffs(y) for y in rounds])

    def gap(rows):
        return KNOWN.gaps(rows.mean(axis=0))["ne_gap"]

    assert run.rounds.tolist() == [3, 10]
    np.testing.assert_allclose(run.metrics["ne_gap"], [[gap(one_hot[:3]), gap(one_hot)]])
    np.testing.assert_allclose(run.metrics["mean_welfare"], [[payoffs[:3].mean(), payoffs.mean()]])
    np.testing.assert_allclose(run.tail_metrics["ne_gap"], [gap(one_hot[7:])])
    np.testing.assert_allclose(run.tail_metrics["mean_welfare"], [payoffs[7:].mean()])
    np.testing.assert_allclose(run.returns, [payoffs.sum(axis=0)])
    np.testing.assert_allclose(run.frequencies, [one_hot.mean(axis=0)])
    assert run.counts.tolist() == [one_hot[[2, 9]].sum(axis=1).tolist()]
    assert run.actions.tolist() == [rounds[-1].tolist()]
    with pytest.raises(RuntimeError, match="all 10 rounds"):
        env.step([rounds[0]])


def test_mixed_learners_take_the_players_in_order():
    run = mce_envs.play(GAME, [(Fixed(2), 1), (Fixed(0), 3)], rounds=5, tail=0.8, at=[])
    assert run.actions.tolist() == [[2, 0, 0, 0]]
    np.testing.assert_allclose(run.tail_metrics["mean_welfare"], [-(0.7 + 3 * 3) / 4])


def test_first_actions_are_uniform():
    run = mce_envs.play(games.parallel_roads(40_000, 4), Fixed(0), rounds=1, metrics=())
    assert abs(run.counts - 10_000).max() < 400  # 4.6 standard deviations


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("learner", ["fp", "ecfp", "jsfp"])
def test_a_game_is_bitwise_the_same_in_any_batch(family, learner):
    for instance in range(3):
        game, _ = FAMILIES[family](np.random.default_rng(instance))
        assert_same_in_any_batch(game, learner)


@pytest.mark.parametrize("cost", [[1, 0.3, 0.01], np.sqrt], ids=["polynomial", "table"])
def test_a_larger_game_is_bitwise_the_same_in_any_batch(cost):
    assert_same_in_any_batch(games.CongestionGame([cost] * 12, n_players=150), "jsfp")


def assert_same_in_any_batch(game, learner):
    options = {"rounds": 12, "metrics": tuple(METRICS), "at": [5], "tail": 0.5}
    batch = mce_envs.play(game, learner, seed=[3, 7, 1], **options)
    alone = mce_envs.play(game, learner, seed=7, **options)
    np.testing.assert_array_equal(batch.returns[1], alone.returns[0])
    for name in METRICS:
        np.testing.assert_array_equal(batch.metrics[name][1], alone.metrics[name][0], name)
        np.testing.assert_array_equal(
            batch.tail_metrics[name][1], alone.tail_metrics[name][0], name
        )


def test_when_metrics_are_taken_does_not_change_the_play():
    sparse = mce_envs.play(GAME, "random", rounds=1500, at=[])
    dense = mce_envs.play(GAME, "random", rounds=1500)
    assert dense.rounds[0] == 1
    np.testing.assert_array_equal(sparse.returns, dense.returns)


def test_games_of_one_seed_differ_and_repeat():
    first, again = (mce_envs.play(GAME, "random", 30, seed=1, n_games=3).returns for _ in range(2))
    np.testing.assert_array_equal(first, again)
    assert len({tuple(row) for row in first}) == 3


def test_a_learner_cannot_change_the_record():
    class Scribbler(Learner):
        observation = "regrets"

        def act(self, memory, turn):
            with pytest.raises(ValueError, match="read-only"):
                turn.observations[:] = 0
            turn.rewards[:] = 0
            turn.actions[:] = (turn.actions + 1) % 3
            return turn.actions, memory

    run = mce_envs.play(GAME, Scribbler(), rounds=1)
    np.testing.assert_array_equal(np.eye(3)[run.actions], run.frequencies)
    np.testing.assert_allclose(run.returns[0], KNOWN.payoffs(run.actions[0]))


def test_ctrl_c_stops_a_run_and_leaves_the_game_usable():
    def interrupt(rounds):
        if rounds > 5:
            raise KeyboardInterrupt

    before = mce_envs.play(GAME, "jsfp", 20).returns
    with pytest.raises(KeyboardInterrupt):
        mce_envs.play(GAME, "jsfp", 10**9, progress=interrupt)
    np.testing.assert_array_equal(mce_envs.play(GAME, "jsfp", 20).returns, before)


def test_the_centroids_are_the_running_mean_of_the_counts():
    game = mce_envs.games.CongestionGame([[0, 1], [1, 2]], [[[0], [1]]] * 2, [2, 5])
    run = mce_envs.play(game, "random", 6, n_games=3, at=range(1, 7))
    expected = run.counts.cumsum(axis=1) / (7 * run.rounds[:, None])
    np.testing.assert_allclose(run.centroids, expected)
