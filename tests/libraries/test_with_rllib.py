import importlib
import runpy
from pathlib import Path

import pytest
import ray
from library_checks import (
    APART,
    EXAMPLES,
    METRICS_APART,
    PAYOFFS_APART,
    TWO_ROADS,
    TWO_ROOMS,
    allowed_versions,
    assert_both_allow_installed,
    assert_example_learns,
    assert_example_trains_on_a_task,
)
from ray.rllib.env.multi_agent_episode import MultiAgentEpisode
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.rllib.utils.pre_checks.env import check_multiagent_environments
from rllib_local import local_ray

import mce_envs
from mce_envs.registry import GAMES


def test_the_example_learns(tmp_path):
    assert_example_learns("rllib_ppo", tmp_path)


def test_the_example_trains_on_a_task(tmp_path):
    assert_example_trains_on_a_task("rllib_ppo", tmp_path)


def test_we_run_on_the_gymnasium_that_it_pins():
    assert allowed_versions("ray", "gymnasium", extra="rllib") == "==1.2.2"
    assert_both_allow_installed("ray", "gymnasium", extra="rllib")


@pytest.mark.parametrize("entry", GAMES.values(), ids=lambda entry: entry.id)
def test_every_game_passes_its_checker(entry):
    check_multiagent_environments(ParallelPettingZooEnv(mce_envs.parallel_env(entry.make())))


def test_what_it_writes_into_the_flags_does_not_reach_the_next_episode():
    env = ParallelPettingZooEnv(mce_envs.parallel_env(TWO_ROADS, max_cycles=2))
    for _ in range(2):
        env.reset(seed=0)
        for over in (False, True):
            _, rewards, terminated, truncated, infos = env.step(APART)
            assert terminated == dict.fromkeys([*APART, "__all__"], False)
            assert truncated == dict.fromkeys([*APART, "__all__"], over)
            assert list(rewards.values()) == PAYOFFS_APART
        assert infos["player_1"] == pytest.approx(METRICS_APART)


def test_a_markov_game_terminates_every_agents_episode():
    env = ParallelPettingZooEnv(mce_envs.parallel_env(TWO_ROOMS))
    for _ in range(2):
        episode, (observations, infos) = MultiAgentEpisode(), env.reset(seed=0)
        episode.add_env_reset(observations=observations, infos=infos)
        for over in (False, True):
            observations, rewards, terminated, truncated, infos = env.step(APART)
            assert terminated == dict.fromkeys([*APART, "__all__"], over)
            assert not any(truncated.values())
            episode.add_env_step(
                observations, APART, rewards, infos, terminateds=terminated, truncateds=truncated
            )
        # RLlib's learners bootstrap from the last observation unless `is_terminated`.
        for own in (episode, *episode.agent_episodes.values()):
            assert (own.is_terminated, own.is_truncated) == (True, False)
        assert episode.get_rewards() == {player: [-2, -1] for player in APART}


def test_render_takes_the_mode_that_it_passes():
    env = ParallelPettingZooEnv(mce_envs.parallel_env(TWO_ROADS, render_mode="ansi"))
    env.step(APART)
    assert "mce_gap" in env.render()


def test_the_loopback_settings_refuse_to_come_too_late():
    with pytest.raises(ImportError, match="before ray"):
        runpy.run_path(str(EXAMPLES / "rllib_local.py"))


def test_the_examples_ray_is_on_loopback_and_asks_no_metadata_server(monkeypatch):
    usage = importlib.import_module("ray._common.usage.usage_lib")
    asked = []
    monkeypatch.setattr(usage, "get_cloud_from_metadata_requests", lambda: asked.append(True))
    assert not importlib.import_module("ray._private.ray_constants").ENABLE_RAY_CLUSTER
    with local_ray():
        assert ray.util.get_node_ip_address() == "127.0.0.1"
        assert not usage.usage_stats_enabled()
        # Ray's statistics process makes this call as it starts.
        usage.get_cluster_config_to_report(str(Path.home() / "ray_bootstrap_config.yaml"))
        assert not asked
        usage.get_cluster_config_to_report(str(Path.home() / "missing.yaml"))
        assert asked
