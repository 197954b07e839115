import pettingzoo
import pytest
import torch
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
from torchrl.envs import GymEnv, PettingZooWrapper, check_env_specs
from torchrl.objectives.value.functional import td0_return_estimate

import mce_envs
from mce_envs.registry import GAMES


@pytest.fixture(autouse=True)
def repeated_warnings():
    """Torch gives some warnings once per process, such as that on a read-only array."""
    torch.set_warn_always(True)
    yield
    torch.set_warn_always(False)


def test_the_example_learns(tmp_path):
    assert_example_learns("torchrl_ppo", tmp_path)


def test_the_example_trains_on_a_task(tmp_path):
    assert_example_trains_on_a_task("torchrl_ppo", tmp_path)


@pytest.mark.parametrize("entry", GAMES.values(), ids=lambda entry: entry.id)
def test_every_game_passes_check_env_specs_without_a_warning(entry):
    env = pettingzoo.make("parallel", f"mce_envs/{entry.id}")
    check_env_specs(PettingZooWrapper(env, return_state=True))


@pytest.mark.parametrize(
    "options",
    [
        {"observation": ("regrets", "last_action", "id")},
        {"observation": "frequencies"},
        {"metrics": ()},
        {"metrics": ("regret", "cce_gap")},
        {"others": "jsfp", "seats": [1]},
        {"max_cycles": 1},
    ],
    ids=str,
)
def test_other_options_pass_check_env_specs(options):
    check_env_specs(PettingZooWrapper(mce_envs.parallel_env(TWO_ROADS, **options)))


def test_the_aec_form_passes_check_env_specs():
    check_env_specs(PettingZooWrapper(mce_envs.env(TWO_ROADS), use_mask=True))


def test_players_form_one_group_in_their_order():
    env = PettingZooWrapper(mce_envs.parallel_env("parallel_roads:n_players=12"))
    assert env.group_map == {"player": [f"player_{i}" for i in range(12)]}


def test_a_rollout_holds_payoffs_and_gaps_and_ends_by_truncation():
    env = PettingZooWrapper(mce_envs.parallel_env(TWO_ROADS, max_cycles=3))
    episode = env.rollout(10, lambda step: step.set(("player", "action"), torch.tensor([0, 1])))
    after = episode["next"]
    assert after["player", "reward"].squeeze(-1).tolist() == [PAYOFFS_APART] * 3
    assert after["truncated"].flatten().tolist() == [False, False, True]
    assert not after["terminated"].any()
    assert episode["player", "info"][0, 0].to_dict() == pytest.approx(METRICS_AT_RESET)
    assert after["player", "info"][-1, 0].to_dict() == pytest.approx(METRICS_APART)


def test_gym_env_makes_an_id():
    env = GymEnv("mce_envs/ParallelRoads-v0", n_players=6, max_cycles=3)
    assert len(env.rollout(10)) == 3


def test_a_markov_game_terminates_so_its_last_target_is_the_reward():
    env = PettingZooWrapper(mce_envs.parallel_env(TWO_ROOMS))
    episode = env.rollout(10, lambda step: step.set(("player", "action"), torch.tensor([0, 1])))
    for after in (episode["next"], episode["next", "player"]):
        assert after["terminated"].reshape(2, -1).any(-1).tolist() == [False, True]
        assert not after["truncated"].any()
    targets = td0_return_estimate(
        1.0, torch.full((2, 2, 1), 10.0), after["reward"], after["terminated"]
    )
    assert targets.squeeze(-1).tolist() == [[8, 8], REWARDS_APART[-1]]
