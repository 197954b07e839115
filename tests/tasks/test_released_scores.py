"""What 0.2.0 scored and stored. Never write these files again: they stand for users' own."""

import json
from pathlib import Path

import pytest

from mce_envs import agents, tasks

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "released_scores.json").read_text())
CASES = [
    pytest.param(task, split, marks=[pytest.mark.slow] * (split == "transfer"))
    for task, scores in RELEASED.items()
    for split in ("test", "transfer")
    if split in scores  # the routes of city-v1's transfer depend on the version of SciPy
]


@pytest.mark.parametrize(("task", "split"), CASES)
def test_a_released_task_gives_its_released_score(task, split):
    released = RELEASED[task]
    score = tasks.evaluate(task, released["learner"], split).score
    assert score == pytest.approx(released[split], abs=1e-9)


def test_a_released_rule_file_gives_its_released_score():
    rule = agents.Learned(path=HERE.parent / "agents" / "rule_v1.safetensors")
    assert tasks.evaluate("settle", rule, episodes=5).score == pytest.approx(0.949881581634)
