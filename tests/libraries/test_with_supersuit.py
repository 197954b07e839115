import numpy as np
import pytest
import supersuit
from library_checks import (
    METRICS_APART,
    METRICS_AT_RESET,
    PAYOFFS_APART,
    REWARDS_APART,
    TWO_ROADS,
    TWO_ROOMS,
    assert_example_learns,
    assert_example_trains_on_a_task,
)

import mce_envs


def test_the_example_learns(tmp_path):
    assert_example_learns("supersuit_ppo", tmp_path)


def test_the_example_trains_on_a_task(tmp_path):
    assert_example_trains_on_a_task("supersuit_ppo", tmp_path)


def test_autoreset_overwrites_the_last_info_and_final_metrics_keep_it():
    env = mce_envs.parallel_env(TWO_ROADS, max_cycles=2)
    players = supersuit.pettingzoo_env_to_vec_env_v1(env)
    players.reset(seed=0)
    assert players.step(np.array([0, 1]))[4][0] == pytest.approx(METRICS_APART)
    _, rewards, terminated, truncated, infos = players.step(np.array([0, 1]))
    assert rewards.tolist() == PAYOFFS_APART
    assert truncated.all()
    assert not terminated.any()
    assert infos[0].pop("terminal_observation").tolist() == [0.5, 0.5]
    assert infos[0] == pytest.approx(METRICS_AT_RESET)
    assert env.final_metrics == pytest.approx(METRICS_APART)


def test_concatenated_copies_are_separate_games():
    players = supersuit.pettingzoo_env_to_vec_env_v1(mce_envs.parallel_env(TWO_ROADS))
    games = supersuit.concat_vec_envs_v1(players, 2)
    games.reset(seed=0)
    observations, rewards, *_ = games.step(np.array([0, 1, 0, 0]))
    assert rewards.tolist() == [*PAYOFFS_APART, -2, -2]
    assert observations.tolist() == [[0.5, 0.5], [0.5, 0.5], [1, 0], [1, 0]]


@pytest.mark.filterwarnings("ignore:The `render_mode` attribute is not defined")
def test_its_stable_baselines_form_cannot_seed_and_loses_truncation():
    players = supersuit.pettingzoo_env_to_vec_env_v1(mce_envs.parallel_env(TWO_ROADS, max_cycles=1))
    games = supersuit.concat_vec_envs_v1(players, 1, base_class="stable_baselines3")
    with pytest.raises(AttributeError, match="seed"):
        games.seed(0)
    games.reset()
    _, _, dones, infos = games.step(np.array([0, 1]))
    assert dones.all()
    assert "TimeLimit.truncated" not in infos[0]


def test_a_markov_game_terminates_in_every_episode():
    players = supersuit.pettingzoo_env_to_vec_env_v1(mce_envs.parallel_env(TWO_ROOMS))
    players.reset(seed=0)
    for t in [0, 1, 0, 1]:
        _, rewards, terminated, truncated, _ = players.step(np.array([0, 1]))
        assert rewards.tolist() == REWARDS_APART[t]
        assert (terminated.tolist(), truncated.any()) == ([t == 1] * 2, False)


def test_observation_wrappers_leave_the_shared_centroid_alone():
    env = supersuit.agent_indicator_v0(mce_envs.parallel_env(TWO_ROADS))
    env.reset(seed=0)
    observations, *_ = env.step({"player_0": 0, "player_1": 0})
    assert [seen.tolist() for seen in observations.values()] == [[1, 0, 1, 0], [1, 0, 0, 1]]


def test_frame_skip_repeats_an_action_a_seeded_number_of_times():
    env, totals = supersuit.frame_skip_v0(mce_envs.parallel_env(TWO_ROADS), (1, 9)), []
    for _ in range(2):
        env.reset(seed=0)
        totals.append([env.step({"player_0": 0, "player_1": 1})[1]["player_0"] for _ in range(8)])
    assert totals[0] == totals[1]
    assert len(set(totals[0])) > 1
    assert {total / PAYOFFS_APART[0] for total in totals[0]} <= set(range(1, 10))
