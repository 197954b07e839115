"""What the libraries' tests share: games worked by hand, and running an example as a user does."""

import itertools
import os
import runpy
import subprocess
import sys
from importlib.metadata import requires, version
from pathlib import Path

import numpy as np
from packaging.requirements import Requirement

from mce_envs import games, metrics

EXAMPLES = Path(__file__).parents[2] / "examples" / "libraries"
DEFAULT_METRICS = ["ne_gap", "mce_gap", "pure_ne_gap", "welfare", "mean_welfare"]

# With k users, road 0 costs k and road 1 costs k + 0.5.
TWO_ROADS = games.CongestionGame([[0, 1], [0.5, 1]], n_players=2)
APART = {"player_0": 0, "player_1": 1}
PAYOFFS_APART = [-1.0, -1.5]
METRICS_APART = dict(zip(DEFAULT_METRICS, [0, 0.5, 0, -1.25, -1.25], strict=True))
# Under uniform play road 0 costs 1.5 and road 1 costs 2.
METRICS_AT_RESET = dict(zip(DEFAULT_METRICS, [0.25, 0.25, 0.25, -1.75, -1.75], strict=True))

# Both start in room 0, and action a leads to room a. A room costs k for k players.
TWO_ROOMS = games.MarkovCongestionGame([np.eye(2)] * 2, [[0, 1]] * 2, [1, 0], 2, n_players=2)
REWARDS_APART = [[-2, -2], [-1, -1]]  # by step


def run_example(name, folder, *arguments, lines):
    """Return the metrics that an example prints last."""
    finished = subprocess.run(
        [sys.executable, EXAMPLES / f"{name}.py", *arguments],
        cwd=folder,
        env=os.environ | {"HOME": str(folder), "WANDB_MODE": "disabled", "PYTHONHASHSEED": "0"},
        capture_output=True,
        text=True,
        timeout=480,
    )
    assert finished.returncode == 0, finished.stderr[-3000:]
    last_lines = finished.stdout.splitlines()[-lines:]
    return {metric: float(value) for metric, value in map(str.split, last_lines)}


def assert_example_trains_on_a_task(name, folder):
    """Its budget is too small to learn a task, so this only asks that it plays one to the end."""
    assert run_example(name, folder, "settle", lines=1)["dynamic_regret"] > 0


def assert_example_learns(name, folder):
    """Run an example: it must gain 80% of what the worst pure equilibrium gains on random play."""
    printed = run_example(name, folder, lines=len(DEFAULT_METRICS))
    assert list(printed) == DEFAULT_METRICS

    game = runpy.run_path(str(EXAMPLES / f"{name}.py"))["GAME"]
    joint_actions = np.array(list(itertools.product(range(game.n_actions), repeat=game.n_players)))
    welfare = game.payoffs(joint_actions).mean(axis=-1)
    at_random = welfare.mean()
    at_equilibrium = welfare[metrics.pure_ne_gap(game, joint_actions) < 1e-12].min()
    assert at_equilibrium > at_random
    assert printed["mean_welfare"] - at_random >= 0.8 * (at_equilibrium - at_random)


def allowed_versions(distribution, dependency, extra=""):
    """Return the range of `dependency` that `distribution` declares, or None."""
    for needed in map(Requirement, requires(distribution)):
        applies = needed.marker is None or needed.marker.evaluate({"extra": extra})
        if needed.name == dependency and applies:
            return needed.specifier
    return None


def assert_both_allow_installed(distribution, dependency, extra=""):
    assert version(dependency) in allowed_versions(distribution, dependency, extra)
    assert version(dependency) in allowed_versions("mce-envs", dependency)
