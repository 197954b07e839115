import errno
import importlib
import json
import os
import shutil
import sys
from pathlib import Path

import filelock
import pandas as pd
import pytest

from mce_envs import games
from mce_envs.baselines import Results, compare, write_report

STORED = Path(__file__).parent / "results_v1"
STORED_TASKS = STORED.with_name("results_v2")
SMALL = {"games": ["braess"], "learners": ["ecfp", "jsfp"], "rounds": 10, "seeds": 2}
MODULE = """
from mce_envs.agents import Learner
ROAD = {road}
def choose(turn): return 0 * turn.actions + ROAD
class Mine(Learner):
    def act(self, memory, turn):
        return choose(turn), None
"""


def contents(folder, pattern="**/*.json"):
    return {path: path.read_bytes() for path in folder.glob(pattern)}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return compare(**SMALL, out=tmp_path_factory.mktemp("finished")).path


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


@pytest.fixture
def edit_module(tmp_path, monkeypatch):
    def edit(road):
        (tmp_path / "edited.py").write_text(MODULE.format(road=road))
        sys.modules.pop("edited", None)
        importlib.invalidate_caches()

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield edit
    sys.modules.pop("edited", None)


def test_only_missing_runs_are_played_again(folder):
    before = Results(folder).curves
    next(folder.glob("runs/jsfp*/*/seed-0.json")).unlink()
    kept = contents(folder)
    pd.testing.assert_frame_equal(compare(**SMALL, out=folder).curves, before, check_exact=True)
    assert kept.items() < contents(folder).items()


def test_a_comparison_may_grow(folder, tmp_path):
    kept = contents(folder, "runs/**/*.json")
    larger = SMALL | {"games": ["pigou", "braess"], "learners": ["jsfp", "fp", "ecfp"], "seeds": 3}
    grown, afresh = compare(**larger, out=folder), compare(**larger, out=tmp_path / "afresh")
    pd.testing.assert_frame_equal(grown.curves, afresh.curves)
    assert kept.items() < contents(folder).items()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rounds": 11}, "rounds = 10, not 11"),
        ({"seeds": 1}, "seed 1"),
        ({"learners": ["jsfp"]}, "learner 'ecfp'"),
        ({"games": ["pigou"]}, "game 'braess'"),
        ({"games": {"braess": games.braess().with_tolls()}}, "game 'braess' has changed"),
        ({"learners": {"ecfp": "ecfp", "jsfp": "jsfp:forgetting=0.4"}}, "'jsfp' has changed"),
        ({"metrics": ["ne_gap"]}, "metrics"),
    ],
)
def test_another_comparison_is_refused_and_changes_nothing(folder, change, cause):
    before = contents(folder)
    with pytest.raises(ValueError, match=cause):
        compare(**SMALL | change, out=folder)
    assert contents(folder) == before


def test_runs_of_another_version_are_not_mixed_in(folder, monkeypatch):
    monkeypatch.setattr("mce_envs.__version__", "99")
    with pytest.raises(ValueError, match=r"used mce-envs .*, not 99"):
        compare(**SMALL, out=folder)


def test_a_learner_that_failed_may_be_mended(edit_module, tmp_path):
    mine = SMALL | {"learners": ["jsfp", "edited:Mine"], "out": tmp_path / "out"}
    edit_module(road=None)
    with pytest.warns(RuntimeWarning, match="TypeError"):
        compare(**mine)
    edit_module(road=1)
    assert compare(**mine).missing.empty
    assert not list(tmp_path.glob("out/failures/*/*"))


def test_without_a_folder_each_comparison_finds_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [compare(**SMALL | {"rounds": rounds}).path.name for rounds in (3, 4, 3, 4)]
    assert paths == ["results", "results-2", "results", "results-2"]


def test_files_that_no_comparison_wrote_are_left_alone(tmp_path):
    (tmp_path / "results.csv").write_text("my own")
    with pytest.raises(ValueError, match=r"results\.csv, which no comparison wrote"):
        compare(**SMALL, out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["results.csv"]


def test_two_comparisons_do_not_write_at_once(folder):
    with filelock.FileLock(folder / ".lock"), pytest.raises(ValueError, match="is writing"):
        compare(**SMALL, out=folder)


def test_a_full_disk_leaves_earlier_results_whole(folder, monkeypatch):
    room = iter(range(2))

    def fill_up(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    kept = contents(folder, "runs/**/*.json")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        with pytest.raises(OSError, match=r"cannot write .*seed-\d.json: No space left"):
            compare(**SMALL | {"seeds": 4}, out=folder)
    assert kept.items() < contents(folder).items()
    assert not list(folder.rglob("*.draft"))
    assert len(Results(folder).finals) == 5
    assert compare(**SMALL | {"seeds": 4}, out=folder).missing.empty


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"cannot write .*file.out"):
        compare(**SMALL, out=tmp_path / "file" / "out")


def test_a_damaged_run_is_named(folder):
    next(folder.glob("runs/*/*/seed-1.json")).write_text('{"game": ')
    with pytest.raises(ValueError, match=r"seed-1\.json is damaged"):
        Results(folder)


def test_a_later_format_is_refused(folder):
    path = folder / "comparison.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 3}))
    with pytest.raises(ValueError, match=r"format version 3.*upgrade"):
        Results(folder)


def test_the_stored_folder_of_format_1_opens():
    """Never write this folder again: it stands for the results that users already have."""
    results = Results(STORED)
    table = results.summary.set_index(["game", "learner"])
    assert table.loc[("two roads", "split"), ["score", "mean_welfare"]].tolist() == [1, -1.25]
    assert table.loc[("two roads", "trainer"), "mean_welfare"] == -1.625
    assert results.references.query("game == 'braess'")["welfare"].tolist() == pytest.approx(
        [-874 / 9, -1218 / 13, -92, -83]
    )
    assert results.curves.shape == ((3 + 1) * 2 * 10, 4 + 5)
    assert results.ranking["learner"].tolist() == ["jsfp"]
    assert results.missing["learner"].tolist() == ["split", "trainer"]


def test_the_stored_folder_of_format_2_opens_whole():
    """Release 0.2 wrote it. Every number in its files must be in a data frame."""
    results = Results(STORED_TASKS)
    paths = sorted(STORED_TASKS.glob("runs/*/*/*.json"))
    assert len(results.finals) == len(paths) == 12
    assert results.missing.empty
    for run in (json.loads(path.read_text()) for path in paths):

        def rows(frame, run=run):
            key = [run["game"], run["learner"], run["seed"]]
            return frame[(frame[["task", "learner", "seed"]] == key).all(axis=1)]

        for split, saved in run["splits"].items():
            assert rows(results.finals)[split].tolist() == [saved["score"]]
            curve, times = rows(results.curves), rows(results.travel_times)
            assert curve[curve["split"] == split]["score"].tolist() == saved["by_round"]
            times = times[times["split"] == split].set_index("who")[["before", "after"]]
            assert times.T.to_dict("list") == saved.get("travel_times", {})
        training = run.get("training", {"steps": [], "scores": []})
        assert rows(results.learning_curves)["steps"].tolist() == training["steps"]
        assert rows(results.learning_curves)["score"].tolist() == training["scores"]
    assert len(results.summary) == 6
    assert [note.split()[1] for note in results.notes()] == ["jsfp:", "delta:"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stored", "text"), [(STORED, "4 runs missing"), (STORED_TASKS, "Travel times on fleet-v1")]
)
def test_a_stored_folder_gives_a_report(stored, text, tmp_path):
    page = write_report(Results(shutil.copytree(stored, tmp_path / "copy")))
    assert text in page.read_text(encoding="utf-8")
