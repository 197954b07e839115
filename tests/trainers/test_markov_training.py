"""The SB3 trainers on games with states."""

import numpy as np
import pytest

import mce_envs
from mce_envs import games, metrics, tasks
from mce_envs.baselines.trainers import PPO, load

pytest.importorskip("sb3_contrib")

# In state 0, action 0 pays 1 and stays, and action 1 pays nothing but leads to state 1, which pays
# 3. Over two steps the first gives at most 2, and the second 3.
DETOUR = games.MarkovCongestionGame(
    np.eye(2)[[[0, 1], [1, 1]]],
    [[0], [0]],
    [1, 0],
    horizon=2,
    n_players=8,
    rewards=[[1, 0], [3, 3]],
)


def trained_on_detour(form=mce_envs.batch_env, rounds=120, **settings):
    trainer = PPO(**{"observation": ("features", "time"), "update_every": 4} | settings)
    return trainer.train(form(DETOUR, observation=trainer.observation), 0, rounds)


def test_the_default_discount_looks_ahead_and_a_discount_of_0_does_not():
    policies = trained_on_detour(with_id=False), trained_on_detour(with_id=False, gamma=0)
    gaps = [metrics.ne_gap(DETOUR, policy(DETOUR.observations())) for policy in policies]
    assert gaps == pytest.approx([0, 1], abs=0.1)
    with pytest.raises(ValueError, match=r"metrics\.ne_gap"):
        policies[0].evaluate(DETOUR)


@pytest.mark.parametrize("form", [mce_envs.batch_env, mce_envs.parallel_env])
def test_a_termination_is_not_bootstrapped_even_if_players_do_not_see_the_time(form):
    slots = trained_on_detour(form, 4, observation="features").model.get_env()
    slots.reset()
    (_, _, first, _), (_, _, second, infos) = (slots.step(np.zeros(8, int)) for _ in range(2))
    assert (first.any(), second.all()) == (False, True)
    assert not any(info.get("TimeLimit.truncated") for info in infos)


@pytest.mark.slow
def test_a_reloaded_policy_scores_the_same_on_a_markov_task(tmp_path):
    trained = tasks.train("rides", "ppo:n_games=1", budget=960).policy
    trained.save(tmp_path / "policy")
    copies = trained, load(tmp_path / "policy")
    first, second = (tasks.evaluate("rides", x, "validation", episodes=2).score for x in copies)
    assert first == second


def test_a_markov_task_refuses_a_policy_with_memory_before_it_trains():
    with pytest.raises(tasks.FeedbackError, match="without memory"):
        tasks.train("rides", "recurrent_ppo")
