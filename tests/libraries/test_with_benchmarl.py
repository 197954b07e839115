import json
import pickle

import pytest
import torch
from benchmarl.algorithms import IqlConfig, MappoConfig, QmixConfig
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from library_checks import (
    METRICS_APART,
    TWO_ROADS,
    TWO_ROOMS,
    assert_example_learns,
    assert_example_trains_on_a_task,
)
from named_games import REPEATED
from tensordict.nn import TensorDictModule
from torchrl.envs import ParallelEnv, SerialEnv

from mce_envs.baselines.benchmarl import MceEnvsClass, MceEnvsTask, experiment_config
from mce_envs.registry import GAMES


def make_env(task):
    return task.get_env_fun(num_envs=1, continuous_actions=False, seed=0, device="cpu")()


def test_the_example_learns(tmp_path):
    assert_example_learns("benchmarl_ippo", tmp_path)


def test_the_example_trains_on_a_task(tmp_path):
    assert_example_trains_on_a_task("benchmarl_ippo", tmp_path)


def test_there_is_one_task_per_game():
    assert [task.name.lower() for task in MceEnvsTask] == list(GAMES)


@pytest.mark.parametrize("name", REPEATED)
def test_every_task_describes_its_game(name):
    task = pickle.loads(pickle.dumps(MceEnvsTask[name.upper()])).get_task()
    env, game = make_env(task), GAMES[name].make()
    assert task.observation_spec(env)["player", "observation"].shape == (
        game.n_players,
        game.n_actions,
    )
    assert task.action_spec(env)["player", "action"].n == game.n_actions
    assert task.state_spec(env).is_in(env.reset().select("state"))
    assert task.action_mask_spec(env) is None


def test_a_config_sets_the_game_and_the_environment(tmp_path):
    path = tmp_path / "task.yaml"
    path.write_text("n_players: 4\nn_roads: 3\nmax_cycles: 7\nobservation: [centroid, id]\n")
    task = MceEnvsTask.PARALLEL_ROADS.get_from_yaml(str(path))
    env = make_env(task)
    assert task.max_steps(env) == len(env.rollout(100)) == 7
    assert env.reset()["player", "observation"].shape == (4, 3 + 4)


def test_a_file_without_settings_is_refused_by_name(tmp_path):
    path = tmp_path / "task.yaml"
    path.write_text("n_players=4")
    with pytest.raises(ValueError, match=r"task\.yaml must hold lines such as"):
        MceEnvsTask.BRAESS.get_from_yaml(str(path))


def test_misspelt_names_suggest_the_nearest():
    with pytest.raises(TypeError, match="Did you mean 'n_players'"):
        make_env(MceEnvsTask.PARALLEL_ROADS.get_task({"n_player": 4}))
    with pytest.raises(ValueError, match="Did you mean 'max_n_frames'"):
        experiment_config(max_frames=10)


def test_only_finished_episodes_log_final_metrics():
    task = MceEnvsClass("two_roads", {"game": TWO_ROADS, "max_cycles": 2})
    actions = iter(torch.tensor([[0, 0], [0, 1]]))
    policy = TensorDictModule(lambda: next(actions), [], [("player", "action")])
    episode = make_env(task).rollout(2, policy)
    assert task.log_info(episode[:1]) == {}
    logged = task.log_info(episode)
    assert list(logged) == [f"collection/final/{name}" for name in METRICS_APART]
    assert logged["collection/final/mean_welfare"] == (-2 - 1.25) / 2


def test_wandb_rendering_and_deterministic_evaluation_are_turned_off():
    theirs, ours = ExperimentConfig.get_from_yaml(), experiment_config()
    for config, expected in [(theirs, True), (ours, False)]:
        switches = "wandb" in config.loggers, config.render, config.evaluation_deterministic_actions
        assert switches == (expected,) * 3
    assert experiment_config(gamma=0.9).gamma == 0.9


def test_only_a_markov_game_is_discounted():
    tasks = MceEnvsTask.BRAESS.get_task(), MceEnvsTask.BEACH_BAR.get_task()
    assert [experiment_config(task).gamma for task in tasks] == [0, 0.9]
    assert experiment_config(tasks[1], gamma=1).gamma == 1


def run_experiment(task, algorithm, folder, *callbacks):
    """Collect one batch of 20 frames, learn from it once, and evaluate."""
    settings = {}
    for kind in ("on", "off"):
        settings[f"{kind}_policy_collected_frames_per_batch"] = 20
        settings[f"{kind}_policy_n_envs_per_worker"] = 2
    config = experiment_config(
        task,
        save_folder=str(folder),
        max_n_frames=20,
        evaluation_interval=20,
        evaluation_episodes=1,
        on_policy_minibatch_size=20,
        on_policy_n_minibatch_iters=1,
        off_policy_n_optimizer_steps=1,
        **settings,
    )
    configs = algorithm.get_from_yaml(), MlpConfig.get_from_yaml()
    experiment = Experiment(task, *configs, 0, config, callbacks=list(callbacks))
    experiment.run()
    for file in experiment.logger.loggers[0].experiment.files.values():
        file.close()  # TorchRL leaves them to the garbage collector, which warns


class KeepsTargets(Callback):
    def on_batch_collected(self, batch):
        self.batch = self.experiment.algorithm.process_batch("player", batch.clone())


def test_a_markov_game_terminates_so_its_last_value_target_is_the_reward(tmp_path):
    kept = KeepsTargets()
    run_experiment(MceEnvsClass("two_rooms", {"game": TWO_ROOMS}), MappoConfig, tmp_path, kept)
    after, targets = kept.batch["next", "player"], kept.batch["player", "value_target"]
    assert after["terminated"][:, 1::2].all()
    assert not after["terminated"][:, ::2].any()
    assert not after["truncated"].any()
    torch.testing.assert_close(targets[:, 1::2], after["reward"][:, 1::2])
    assert (targets[:, ::2] != after["reward"][:, ::2]).all()


@pytest.mark.parametrize("algorithm", [MappoConfig, QmixConfig, IqlConfig])
def test_an_experiment_writes_gaps_and_marl_eval_results(algorithm, tmp_path):
    task = MceEnvsTask.PARALLEL_ROADS.get_task({"n_players": 3, "max_cycles": 5})
    run_experiment(task, algorithm, tmp_path)
    (gaps,) = tmp_path.rglob("collection_final_mce_gap.csv")
    assert float(gaps.read_text().split(",")[1]) > 0
    (results,) = tmp_path.rglob("*.json")
    assert list(json.loads(results.read_text())["mce_envs"]) == ["parallel_roads"]


@pytest.mark.parametrize("kind", [SerialEnv, ParallelEnv])
def test_the_other_seats_play_differently_in_each_copy(kind):
    task = MceEnvsTask.PARALLEL_ROADS.get_task({"others": "random", "max_cycles": 3})
    copies = kind(2, task.get_env_fun(2, continuous_actions=False, seed=0, device="cpu"))
    first, second = copies.rollout(3)["next", "state"][:, -1]
    copies.close()
    assert abs(first - second).max() > 0.025  # the one agent can explain 0.01


def test_one_seed_repeats_the_other_seats():
    task = MceEnvsTask.PARALLEL_ROADS.get_task({"others": "random"})
    stay = TensorDictModule(lambda: torch.tensor([0]), [], [("player", "action")])
    first, second = (make_env(task).rollout(3, stay)["next", "state"] for _ in range(2))
    assert torch.equal(first, second)
