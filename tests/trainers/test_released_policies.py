"""Policies that releases 0.1.0 and 0.2.0 saved. Never write them again: users have the like.

Each expected.json holds what its release gave for the calls below.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import mce_envs
from mce_envs import tasks
from mce_envs.baselines.trainers import load
from mce_envs.observations import Centroid, Regrets

# Pickles open only in libraries that are as new as those that wrote them.
pytest.importorskip("stable_baselines3", minversion="2.9")
pytest.importorskip("numpy", minversion="2")

STORED = Path(__file__).parent / "policies_v1"
GAME = mce_envs.games.CongestionGame([[0, 1], [0.5, 1], [1, 2]], n_players=4)
OBSERVATIONS = {
    "ppo": (Regrets(forgetting=0.5), Centroid(), "id"),
    "dqn": ("regrets", "id"),
    "ippo": ("centroid", "id"),
}


@pytest.mark.parametrize("name", OBSERVATIONS)
def test_a_released_policy_opens_whole_and_acts_as_it_did(name, tmp_path):
    expected = json.loads((STORED / "expected.json").read_text())[name]
    load(STORED / f"{name}.zip").save(tmp_path / "again.zip")
    for policy in map(load, (STORED / f"{name}.zip", tmp_path / "again.zip")):
        assert policy.observation == OBSERVATIONS[name]
        assert policy.model.num_timesteps == expected["steps"]
        assert policy.model.policy.optimizer.state

        env = mce_envs.parallel_env(GAME, observation=policy.observation)
        env.reset(seed=0)
        observations = env.step(dict(zip(env.agents, [0, 0, 1, 2], strict=True)))[0]
        probabilities = policy.probabilities(list(observations.values()))
        assert probabilities == pytest.approx(np.array(expected["probabilities"]), abs=1e-6)
        assert policy.evaluate(GAME, 8, seed=3).counts[0].tolist() == expected["counts"]


@pytest.mark.parametrize("name", ["ppo", "recurrent_ppo", "a2c"])
def test_a_policy_that_was_trained_on_a_task_keeps_its_score(name, tmp_path):
    folder = STORED.with_name("policies_v2")
    expected = json.loads((folder / "expected.json").read_text())[name]
    load(folder / f"{name}.zip").save(tmp_path / "again")
    for policy in map(load, (folder / f"{name}.zip", tmp_path / "again")):
        assert policy.model.num_timesteps == 92_160
        assert policy.model.policy.optimizer.state
        score = tasks.evaluate(expected["task"], policy, episodes=5).score
        assert score == pytest.approx(expected["score"], abs=1e-12)


def test_a_zip_file_under_the_suffix_safetensors_is_not_unpickled(tmp_path):
    (tmp_path / "policy.safetensors").write_bytes((STORED / "ppo.zip").read_bytes())
    with pytest.raises(ValueError, match="is not a policy"):
        load(tmp_path / "policy.safetensors")
