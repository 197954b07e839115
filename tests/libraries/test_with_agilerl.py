import sys
from functools import partial

import numpy as np
import pytest
from agilerl.algorithms import MADDPG
from agilerl.utils.algo_utils import (
    concatenate_experiences_into_batches,
    vectorize_agent_experiences_flat,
)
from agilerl.vector.pz_async_vec_env import AsyncPettingZooVecEnv
from gymnasium.spaces import Discrete
from library_checks import (
    APART,
    METRICS_APART,
    METRICS_AT_RESET,
    PAYOFFS_APART,
    REWARDS_APART,
    TWO_ROADS,
    TWO_ROOMS,
    allowed_versions,
    assert_both_allow_installed,
    assert_example_learns,
    assert_example_trains_on_a_task,
)

import mce_envs


def test_the_example_learns(tmp_path):
    assert_example_learns("agilerl_maddpg", tmp_path)


def test_the_example_trains_on_a_task(tmp_path):
    assert_example_trains_on_a_task("agilerl_maddpg", tmp_path)


def test_we_run_on_the_older_pettingzoo_that_it_needs():
    assert "1.27.0" not in allowed_versions("agilerl", "pettingzoo")
    assert_both_allow_installed("agilerl", "pettingzoo")


def test_it_imports_peft_without_requiring_it():
    assert "peft" in sys.modules
    assert allowed_versions("agilerl", "peft") is None


def test_players_share_one_network():
    env = mce_envs.parallel_env(TWO_ROADS)
    players = env.possible_agents
    seen, actions = ([*map(space, players)] for space in (env.observation_space, env.action_space))
    assert list(MADDPG(seen, actions, players).actors) == ["player"]


def test_autoreset_overwrites_the_last_info_and_final_metrics_keep_it():
    games = AsyncPettingZooVecEnv([partial(mce_envs.parallel_env, TWO_ROADS, max_cycles=1)] * 2)
    try:
        games.reset(seed=0)
        actions = {player: np.full(2, action) for player, action in APART.items()}
        _, rewards, _, truncated, infos = games.step(actions)
        final_metrics = games.call("final_metrics")
    finally:
        games.close()
    assert [payoffs[0] for payoffs in rewards.values()] == PAYOFFS_APART
    assert truncated["player_0"].all()
    last_info = {name: infos["player_0"][name][0] for name in METRICS_AT_RESET}
    assert last_info == pytest.approx(METRICS_AT_RESET)
    assert list(final_metrics) == [pytest.approx(METRICS_APART)] * 2


def test_a_markov_game_terminates_in_every_episode():
    """MADDPG's replay stores `terminated` as the flag that stops bootstrapping."""
    games = AsyncPettingZooVecEnv([partial(mce_envs.parallel_env, TWO_ROOMS)] * 2)
    actions = {player: np.full(2, action) for player, action in APART.items()}
    try:
        games.reset(seed=0)
        for t in [0, 1, 0, 1]:
            _, rewards, terminated, truncated, _ = games.step(actions)
            assert [x[0] for x in rewards.values()] == REWARDS_APART[t]
            assert [x.tolist() for x in terminated.values()] == [[t == 1] * 2] * 2
            assert not np.any(list(truncated.values()))
    finally:
        games.close()


def test_its_ippo_pairs_actions_with_other_players_rewards():
    """The docs advise against IPPO for this reason; drop that advice once this fails."""
    rounds = {"player_0": [[0], [1]], "player_1": [[2], [3]]}
    as_actions = concatenate_experiences_into_batches(rounds, Discrete(4), actions=True)
    as_rewards = vectorize_agent_experiences_flat(rounds)
    assert as_actions.flatten().tolist() == [0, 1, 2, 3]
    assert as_rewards.flatten().tolist() == [0, 2, 1, 3]
