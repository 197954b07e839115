"""Train one shared IPPO policy with BenchMARL, which logs to a new folder in the current one.

Name a task, such as settle, to train on that in place of a small game.
"""

import sys

import torch
from benchmarl.algorithms import IppoConfig
from benchmarl.experiment import Experiment
from benchmarl.models import MlpConfig

import mce_envs
from mce_envs.baselines.benchmarl import MceEnvsClass, experiment_config

GAME = mce_envs.games.parallel_roads(n_players=6, n_roads=3)
SMALL = {"game": GAME, "observation": ("centroid", "id"), "max_cycles": 50}


def train(options: dict, seed: int = 0) -> dict[str, float]:
    """Return the metrics of the evaluation episode after training."""
    task = MceEnvsClass("roads", options)
    config = experiment_config(
        task,
        lr=1e-2,
        max_n_frames=2000,
        on_policy_collected_frames_per_batch=50,
        on_policy_n_envs_per_worker=1,
        on_policy_minibatch_size=50,
        on_policy_n_minibatch_iters=4,
        evaluation_interval=2000,
        evaluation_episodes=1,
    )
    model = MlpConfig(num_cells=[64], layer_class=torch.nn.Linear, activation_class=torch.nn.Tanh)
    experiment = Experiment(task, IppoConfig.get_from_yaml(), model, seed, config)
    experiment.run()
    return experiment.test_env.final_metrics


if __name__ == "__main__":
    options = mce_envs.tasks.get(sys.argv[1]).options("train") if sys.argv[1:] else SMALL
    for name, value in train(options).items():
        print(f"{name:<13}{value:9.3f}")
