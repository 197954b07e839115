"""A comparison on tasks. It differs from one on games in what a run is, and in nothing else."""

import copy
import hashlib
import os
from typing import Any

from mce_envs import tasks
from mce_envs.baselines.experiments import fingerprints, manifest
from mce_envs.baselines.experiments.algorithms import require_extra
from mce_envs.baselines.experiments.comparison import Comparison
from mce_envs.baselines.experiments.folder import Record
from mce_envs.baselines.experiments.settings import TaskExperiment
from mce_envs.baselines.experiments.task_runs import TaskBatch
from mce_envs.baselines.experiments.workers import Executor
from mce_envs.baselines.files import file_name
from mce_envs.tasks.entrants import is_trainer, make_entrant, seated
from mce_envs.tasks.training import in_task


class TaskComparison(Comparison):
    """An experiment on tasks whose entrants could all be made. Each task stands for a game."""

    def __init__(self, experiment: TaskExperiment, out: str | os.PathLike[str] | None) -> None:
        sources, self._seeds = experiment.learners, experiment.seeds
        # A name such as "ppo" stands for one trainer of players, and for another of tolls.
        self._entrants = {
            task.id: {name: _made(task, source) for name, source in sources.items()}
            for task in experiment.tasks
        }
        self.algorithms = {name: self._first_made(name) for name in sources}
        if experiment.budget and not any(map(is_trainer, self.algorithms.values())):
            raise ValueError("budget is for trainers, such as ppo, and this comparison has none")
        for algorithm in self.algorithms.values():
            require_extra(algorithm)
        self._tasks = {task.id: task for task in experiment.tasks}
        self._budget = experiment.budget or tasks.BUDGET
        entries = [self._entry(task) for task in experiment.tasks]
        if all(len(entry["skipped"]) == len(sources) for entry in entries):
            raise ValueError(f"nothing to play: {next(iter(entries[0]['skipped'].values()))}")
        settings: Record = {
            "suite": experiment.suite,
            "tasks": list(self._tasks),
            "seeds": self._seeds,
        }
        settings["budget"] = self._budget
        self._start(manifest.describe_tasks(settings, entries, sources, self.algorithms), out)

    def _first_made(self, name: str) -> Any:
        """Return the entrant that the manifest describes; None if no task takes its name."""
        made = (entrants[name] for entrants in self._entrants.values())
        return next((one for one in made if not isinstance(one, tasks.FeedbackError)), None)

    def _entry(self, task: tasks.Task) -> Record:
        skipped = {
            name: _refusal(task, entrant) for name, entrant in self._entrants[task.id].items()
        }
        splits, note = ["test", "transfer"], None
        try:
            task.scenario("transfer")
        except OSError as error:  # a real city, on a machine that cannot download it
            splits, note = ["test"], f"transfer is left out, as {error}"
        is_standard = task.is_standard  # then the package's source speaks for its levels
        # Its function `levels` matters only for the games that it returns.
        fields = {name: value for name, value in vars(task).items() if name != "levels"}
        scenarios = [] if is_standard else [*map(task.scenario, ("train", *splits))]
        rules = [fingerprints.stable_repr(fields), splits]
        rules += map(fingerprints.scenario_fingerprint, scenarios)
        return {
            "name": task.id,
            "id": file_name(task.id),
            "source": "mce_envs.tasks" if is_standard else "a task of your own",
            "n_players": task.scenario("test").n_players,
            "n_actions": task.scenario("test").n_actions,
            "fingerprint": hashlib.sha256(repr(rules).encode()).hexdigest(),
            **{key: getattr(task, key) for key in ("summary", "feedback", "score", "rounds")},
            "own_code": fingerprints.has_own_code((type(task), fields, scenarios)),
            "standard": is_standard,
            "splits": splits,
            "note": note,
            "skipped": {name: why for name, why in skipped.items() if why},
        }

    def _batches(self) -> list[Any]:
        batches = [
            TaskBatch(
                name, task, self._games[name]["splits"], learner, entrant, [seed], self._budget
            )
            for name, task in self._tasks.items()
            for learner, entrant in self._entrants[name].items()
            if learner not in self._games[name]["skipped"]
            for seed in self._seeds
        ]
        return sorted(batches, key=lambda batch: not is_trainer(batch.algorithm))

    def _save_references(self, execute: Executor) -> None:
        """A task's scores have their anchors in the same episodes, so there are none to save."""


def _made(task: tasks.Task, source: object) -> Any:
    """Return a copy of the entrant, or the `FeedbackError` of a name that `task` does not take."""
    try:
        return copy.deepcopy(make_entrant(source, task))
    except tasks.FeedbackError as error:
        return error


def _refusal(task: tasks.Task, entrant: Any) -> str | None:
    if isinstance(entrant, tasks.FeedbackError):
        return str(entrant)
    try:
        (in_task if is_trainer(entrant) else seated)(task, entrant)
    except tasks.FeedbackError as error:
        return str(error)
    return None
