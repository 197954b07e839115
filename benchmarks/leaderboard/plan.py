"""Playing the leaderboard's TOML files with `compare`, and reading their results as its rows."""

import re
import time
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mce_envs import tasks
from mce_envs.agents import Learned
from mce_envs.baselines import Results, compare
from mce_envs.baselines.experiments.settings import Experiment

FILES = (
    *("references", "markov-references", "even-split", "tuned-rules", "rides-rule"),
    *("evacuation-rule", "blind", "compiled-1m", "sb3-1m", "tolls-1m", "compiled-20m"),
)
TUNING_SEED = 100  # No published run has it, so none is picked for its luck.
BEST_RULES = 2  # how many tuned rules `compare` shows beside a user's rows


@dataclass(frozen=True)
class Part:
    """One TOML file on one task. Its results go to the folders "tuning" and "test" in `folder`."""

    file: Path
    task: str
    folder: Path

    def play(self) -> None:
        """Try all settings on "validation", and then each learner's best on "test"."""
        start, learners = time.process_time(), self.learners()
        options = {"tasks": [self.task], "resume": True}
        if len({*map(row_name, learners)}) < len(learners):
            tuning = {"seeds": [TUNING_SEED], "split": "validation", "out": self.folder / "tuning"}
            compare(self.file, learners=learners, **tuning, **options)
            learners = self.winners()["spec"].to_dict()
        if learners:
            test = {"split": "test", "out": self.folder / "test"}
            if failures := compare(self.file, learners=learners, **test, **options).failures():
                raise RuntimeError(f"{self.folder}: {failures}")
        print(f"{self.file.stem} on {self.task}: {time.process_time() - start:.0f} s", flush=True)

    def learners(self) -> dict[str, object]:
        """Return the file's learners that may play the task, with sweeps expanded."""

        def may_play(source: object) -> bool:
            try:
                tasks.entrant_of(tasks.get(self.task), source)
            except tasks.FeedbackError:
                return False
            return True

        listed = Experiment.create(self.file, tasks=[self.task]).learners
        return {name: source for name, source in listed.items() if may_play(source)}

    def winners(self) -> pd.DataFrame:
        """Return each learner's best `spec`, its `validation` score, and the settings `tried`."""
        results = Results(self.folder / "tuning")
        scores = results.finals.set_index("learner")["validation"].reindex(results.learners)
        by_row = scores.groupby(row_name, sort=False)
        specs = by_row.idxmax().map(lambda name: results.learners[name]["source"])
        return pd.DataFrame({"spec": specs, "validation": by_row.max(), "tried": by_row.size()})

    def rows(self) -> Iterator[dict[str, object]]:
        """Yield one row for each run on "test", if they are all finished."""
        if not (self.folder / "test" / "comparison.json").exists():
            return
        if len((results := Results(self.folder / "test")).missing):
            return
        tuned = self.winners() if (self.folder / "tuning").exists() else None
        steps = results.finals.set_index(["learner", "seed"])["steps"]
        for (task, name), runs in results.runs.items():
            entry, trains = results.learners[name], "training" in runs[0]
            row = {"task": task, "learner": name, "spec": entry["source"]}
            row |= {"reads_game": entry["needs_game"], "main": False}
            row["budget"] = results.settings["budget"] if trains and name != "blind" else np.nan
            if tuned is not None:
                row |= tuned.loc[name].to_dict() | {"learner": name if trains else f"{name} tuned"}
            for run in runs:
                counted = _shipped_steps(task) if name == "learned" else steps[name, run["seed"]]
                yield row | {"steps": counted, "seed": run["seed"]} | _measured(run)


def row_name(learner: str) -> str:
    """Return the name that all settings of a sweep share."""
    return re.split(r":| (?=[-\d])", learner)[0]


def _shipped_steps(task: str) -> int:
    """Return the agent-steps that the package counted when it trained the weights of `learned`."""
    return int(Learned(task=task).rule.notes["agent_steps"])


def _measured(run: dict) -> dict[str, object]:
    """Return a run's scores and mean rewards, and its learning curve as two lists in text."""
    row: dict[str, object] = {}
    for split in ("test", "transfer"):
        one = run["splits"].get(split, {})
        row |= {split: one.get("score"), f"{split}_reward": one.get("reward")}
    if curve := run.get("training"):
        on_validation = curve.get("split") == "validation"
        row["scored_on"] = "validation" if on_validation else "training episodes"
        row["curve_steps"] = " ".join(map(str, curve["steps"]))
        row["curve_scores"] = " ".join(f"{x:.3f}" for x in np.array(curve["scores"], float))
    return row


def parts(folder: Path, files: Iterable[str] = FILES) -> Iterator[Part]:
    for name in files:
        file = Path(__file__).with_name(f"{name}.toml")
        for task in tomllib.loads(file.read_text(encoding="utf-8"))["tasks"]:
            yield Part(file, task, folder / name / task)


def rows(played: Iterable[Part], kept: pd.DataFrame | None = None) -> pd.DataFrame:
    """Return one row for each task, entrant, budget and seed: those `played`, and others `kept`."""
    table = pd.DataFrame(row for part in played for row in part.rows())
    if table.empty:
        raise ValueError("no part is finished, so there is nothing to publish")
    if kept is not None:
        key = ["task", "learner", "budget"]
        marked = kept.merge(table[key].drop_duplicates(), how="left", indicator=True)
        table = pd.concat([kept[marked["_merge"] == "left_only"], table], ignore_index=True)
    rules = table[table["learner"].str.endswith(" tuned") & ~table["reads_game"]]
    order = rules.drop_duplicates(["task", "learner"]).sort_values("validation", kind="stable")
    best = order.groupby("task").tail(BEST_RULES).set_index(["task", "learner"]).index
    is_best = table.set_index(["task", "learner"]).index.isin(best)
    is_reference = table["learner"].isin(["oracle", "even split", "blind"])
    table["main"] = is_best | is_reference | table["budget"].notna()
    ids = [tasks.get(name).id for name in tasks.NAMES]
    return table.sort_values("task", key=lambda x: x.map(ids.index), kind="stable").round(4)
