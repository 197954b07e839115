"""The baselines and the examples really learn."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from mce_envs import games, metrics
from mce_envs.baselines import leaderboard
from mce_envs.baselines.trainers import TRAINERS
from mce_envs.baselines.trainers.table import ALGORITHMS

pytest.importorskip("stable_baselines3")

SB3_NAMES = [row.name for row in ALGORITHMS if not row.sets_tolls]
ROOT = Path(__file__).parents[2]
BENCHMARK = runpy.run_path(str(ROOT / "benchmarks" / "rl.py"))
train, anchors, gained = (BENCHMARK[name] for name in ("train", "anchors", "gained"))


@pytest.mark.parametrize("name", SB3_NAMES)
def test_each_player_finds_the_action_that_it_prefers(name):
    game = games.CongestionGame([[0]] * 3, preferences=np.eye(3)[[0, 1, 2, 2, 1, 0]])
    trained = train(game, TRAINERS[name](update_every=4), 0, rounds=160).trained
    assert trained.evaluate(game, 20).metrics["mean_welfare"][0, -1] > 0.85  # 1/3 at random


def verdicts(name, shuffle=None):
    """Say whether 300,000 agent-steps gain 80% of what an equilibrium does, and end near one."""
    game = games.parallel_roads()
    tail = train(game, TRAINERS[name](), 0, rounds=3000, shuffle=shuffle).metrics
    uniform = np.full((game.n_players, game.n_actions), 1 / game.n_actions)
    return {
        "welfare": gained(tail["mean_welfare"], anchors(game)) >= 0.8,
        "gap": tail["ne_gap"] <= 0.25 * metrics.ne_gap(game, uniform),
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", SB3_NAMES)
def test_the_baseline_learns_parallel_roads(name):
    assert verdicts(name) == {"welfare": True, "gap": True}


@pytest.mark.slow
@pytest.mark.parametrize("name", SB3_NAMES)
def test_the_learning_test_fails_with_shuffled_rewards(name):
    assert not verdicts(name, shuffle="rounds")["welfare"]
    # Within a round a shuffle keeps the mean welfare, from which a team can still learn welfare.
    assert not verdicts(name, shuffle="players")["gap"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sb3_ppo", "single_file_ppo"])
def test_the_example_beats_every_blind_policy(name, tmp_path, monkeypatch):
    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path))
    result = runpy.run_path(str(ROOT / "examples" / "libraries" / f"{name}.py"))["train"]()
    blind = leaderboard().query("task == @result.task and learner in ('blind', 'even split')")
    assert len(blind) == 2
    assert result.low > blind["test"].max()
