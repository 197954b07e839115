import numpy as np
import pytest
import torch
from library_checks import (
    METRICS_APART,
    PAYOFFS_APART,
    TWO_ROADS,
    TWO_ROOMS,
    assert_example_learns,
    assert_example_trains_on_a_task,
)
from named_games import REPEATED
from tianshou.algorithm import Algorithm
from tianshou.data import Batch, ReplayBuffer
from tianshou.env import PettingZooEnv

import mce_envs


def test_the_example_learns(tmp_path):
    assert_example_learns("tianshou_dqn", tmp_path)


def test_the_example_trains_on_a_task(tmp_path):
    assert_example_trains_on_a_task("tianshou_dqn", tmp_path)


def test_it_takes_the_aec_form_only():
    with pytest.raises(AttributeError, match="last"):
        PettingZooEnv(mce_envs.parallel_env(TWO_ROADS))


def test_each_payoff_is_booked_once_on_the_last_players_step():
    env = PettingZooEnv(mce_envs.env(TWO_ROADS, max_cycles=2))
    steps = []
    for action in [0, 1, 0, 1]:
        seen, rewards, terminated, truncated, info = env.step(action)
        steps.append((seen["agent_id"], list(rewards), terminated, truncated))
    assert steps == [
        ("player_1", [0, 0], False, False),
        ("player_0", PAYOFFS_APART, False, False),
        ("player_1", [0, 0], False, False),
        ("player_0", PAYOFFS_APART, False, True),
    ]
    assert info == pytest.approx(METRICS_APART)


@pytest.mark.parametrize("entry", REPEATED.values(), ids=lambda entry: entry.id)
def test_a_round_of_every_game_pays_the_games_payoffs(entry):
    game = entry.make()
    env = PettingZooEnv(mce_envs.env(game, metrics=()))
    actions = [player % game.n_actions for player in range(game.n_players)]
    rewards = [env.step(action)[1] for action in actions][-1]
    assert rewards == pytest.approx(game.payoffs(actions).tolist())


def test_a_markov_game_terminates_so_no_players_last_return_bootstraps():
    env, buffer = PettingZooEnv(mce_envs.env(TWO_ROOMS)), ReplayBuffer(4)
    for action in [0, 1, 0, 1]:
        _, rewards, terminated, truncated, _ = env.step(action)
        buffer.add(
            Batch(obs=0, act=action, rew=rewards[0], terminated=terminated, truncated=truncated)
        )
    assert buffer.terminated.tolist() == [False, False, False, True]
    assert not buffer.truncated.any()
    turns = np.arange(4)
    batch = Algorithm.compute_nstep_return(
        buffer[turns], buffer, turns, lambda *_: torch.full((4,), 10.0), gamma=1, n_step=2
    )
    assert batch.returns.flatten().tolist() == [8, 8, -1, -1]
