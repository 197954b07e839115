"""The published scores are what the package plays today, and the manual shows the same."""

import runpy
from pathlib import Path

import pytest

from mce_envs import tasks
from mce_envs.baselines import leaderboard

ROOT = Path(__file__).parents[2]
BOARD = leaderboard().set_index(["task", "learner"]).sort_index()


@pytest.mark.parametrize("name", tasks.NAMES)
def test_the_shipped_weights_and_the_tuned_learners_replay_their_scores(name):
    rows = BOARD.loc[tasks.get(name).id]
    tuned = rows[rows["main"] & rows.index.str.endswith(" tuned")]
    expected = dict(zip(tuned["spec"], tuned["test_seed_0"], strict=True))
    if name != "tolls":
        expected["learned"] = rows.loc["learned", "test_seed_0"]
    for spec, score in expected.items():
        assert tasks.evaluate(name, spec, seed=0).score == pytest.approx(score, abs=1e-3)


def test_city_v2_shares_the_test_scores_of_v1_but_not_its_transfer():
    assert BOARD.loc["city-v2", "test"].equals(BOARD.loc["city-v1", "test"])
    assert BOARD.loc["city-v2", "transfer"].isna().all()


def test_the_manual_shows_the_shipped_scores():
    page = (ROOT / "docs" / "leaderboard.md").read_text(encoding="utf-8")
    script = runpy.run_path(str(ROOT / "benchmarks" / "leaderboard.py"))
    for table in script["markdown"](leaderboard()).values():
        assert table in page
