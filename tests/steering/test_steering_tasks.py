"""The tasks `fleet` and `tolls`, and the welfare score."""

import dataclasses

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo_checks import parallel_api_test

import mce_envs
from mce_envs import authorities, games, tasks
from mce_envs.tasks.scores import Trial, anchors_of

FLEET, TOLLS = tasks.get("fleet"), tasks.get("tolls")


def pigou(split):
    return [games.pigou(10)]


def braess(split):
    return [games.braess(60)]


def test_the_fleets_score_and_travel_times_by_hand():
    # Alone, all ten drivers take the short road and pay 1. With four agents on the slow road, which
    # costs 1, the other six pay 0.6, so the mean is 0.76; five on each would pay 0.75.
    def short_road(seen):
        return np.ones(seen.shape[:2], int)

    seats = {"others": short_road, "seats": 4, "warm_up": 2}
    task = dataclasses.replace(FLEET, levels=pigou, environment=seats)
    result = tasks.evaluate(task, lambda seen: np.zeros(seen.shape[:2], int), episodes=2)
    assert result.travel_times == {
        "fleet": pytest.approx((1, 1)),
        "others": pytest.approx((1, 0.6)),
    }
    assert result.score == pytest.approx((1 - 0.76) / (1 - 0.75))


def test_the_tolls_score_by_hand():
    # Braess's drivers pay 92 when they are left alone, and 83 without the bridge, which is best.
    task = dataclasses.replace(
        TOLLS, levels=braess, changes=(), environment={"tollable": (4,), "max_toll": 30}
    )
    zero, one, _ = anchors_of(Trial(task, "test", 0, 5))
    assert (zero[:, -1].mean(), one.mean()) == pytest.approx((-92, -83), abs=0.1)
    assert tasks.evaluate(task, "constant:amounts=[30]").by_round[-1] == pytest.approx(1, abs=0.01)
    assert not tasks.evaluate(task, "marginal").ranked


def test_evaluate_plays_the_episodes_of_the_tasks_environments():
    def by_regret(seen):
        return seen[..., :4].argmax(axis=-1)

    env = mce_envs.batch_env(**FLEET.options("transfer"), n_games=3)
    seen = env.reset(seed=4, options={"level": [0, 1, 2]})[0]
    for _ in range(FLEET.rounds):
        seen, *_, info = env.step(by_regret(seen))
    times = tasks.evaluate(FLEET, by_regret, "transfer", 4, episodes=3).travel_times
    after = 0.4 * times["fleet"][1] + 0.6 * times["others"][1]
    assert after == pytest.approx(-info["mean_welfare"].mean())


def test_no_authority_passes_the_optimum_in_any_round():
    episodes = Trial(TOLLS, "test", 0, 12)
    zero, one, _ = anchors_of(episodes)
    assert np.ptp(one, axis=1).max() > 0.1  # incidents move it
    assert (episodes.play(authorities.Marginal()).values <= one + 1e-12).all()
    assert zero.sum() / one.sum() > 1.25


def test_the_learned_fleet_beats_selfish_random_and_blind_play():
    def outer_routes(seen):
        return np.broadcast_to(np.arange(24) % 2, seen.shape[:2])

    selfish, random, blind, learned = (
        tasks.evaluate(FLEET, entrant).score
        for entrant in ("jsfp", "random", outer_routes, "learned")
    )
    assert abs(selfish) < 0.05
    assert learned > max(selfish, random, blind) + 0.2


@pytest.mark.slow
def test_the_fleet_plays_under_jit_and_in_sb3():
    jax, _ = pytest.importorskip("jax"), pytest.importorskip("stable_baselines3")
    options, key = FLEET.options("transfer"), jax.random.key(0)
    env = mce_envs.functional_env(**options)
    _, _, rewards, _, info = jax.jit(env.step)(key, env.reset(key)[0], np.zeros(24, int))
    assert np.allclose(rewards, info["mean_welfare"])
    slots = mce_envs.sb3_vec_env(n_games=2, **options)
    assert slots.reset().shape == (48, env.observation_size)


def test_the_ids():
    env = mce_envs.fleet_v1.parallel_env(split="test", max_cycles=2)
    assert len(env.possible_agents) == 0.4 * env.game.n_players
    parallel_api_test(env, num_cycles=2)
    env = gymnasium.make("mce_envs/Tolls-v1", split="transfer").unwrapped
    assert env.game is TOLLS.scenario("transfer")
    check_env(env)
    assert gymnasium.make_vec("mce_envs/Tolls-v1", 3, split="test").action_space.shape == (3, 3)


def small(split):
    return TOLLS.scenario(split).levels[:8]


SMALL = dataclasses.replace(TOLLS, levels=small, rounds=12)


@pytest.mark.parametrize("name", ["ppo:n_games=4", "sac:n_games=4", "best_constant:episodes=1"])
def test_a_trainer_keeps_its_budget_and_its_seed_decides(name):
    if not name.startswith("best"):
        pytest.importorskip("stable_baselines3")
    first, again, other = (tasks.evaluate(SMALL, name, seed=s, budget=150) for s in (0, 0, 1))
    assert first.training.steps[-1] == 144
    assert first.score == again.score != other.score


def test_a_users_trainer_gets_the_toll_environment():
    class Fixed:
        observation = None

        def train(self, env, seed, steps):
            env.reset(seed=seed)
            for _ in range(steps):
                env.step([0.5, 0, 0])
            return authorities.Constant([1, 0, 0])

    result = tasks.evaluate(SMALL, Fixed(), budget=3)
    assert result.score == tasks.evaluate(SMALL, "constant:amounts=[1,0,0]").score


def test_a_fleet_trains_on_a_budget_of_its_own_seats_steps():
    pytest.importorskip("stable_baselines3")
    task = dataclasses.replace(FLEET, levels=small)
    assert tasks.train(task, "ppo:n_games=2", budget=3000).steps.tolist() == [2 * 24 * 48]


@pytest.mark.slow
def test_ppo_beats_the_best_constant_tolls():
    pytest.importorskip("stable_baselines3")
    ppo, constant = (tasks.evaluate(TOLLS, x, budget=160_000) for x in ("ppo", "best_constant"))
    assert constant.score + 0.1 < ppo.score < 0.9
