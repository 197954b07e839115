"""Running a comparison: play what its folder lacks, and save each run as it finishes."""

import itertools
import os
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from mce_envs import checks
from mce_envs.agents.mixtures import Mixture
from mce_envs.baselines.experiments.algorithms import is_trainer, make_algorithm
from mce_envs.baselines.experiments.folder import Folder, Record, default_folders
from mce_envs.baselines.experiments.links import network_record
from mce_envs.baselines.experiments.manifest import describe
from mce_envs.baselines.experiments.runs import Batch, BatchResult
from mce_envs.baselines.experiments.scenarios import make_entry
from mce_envs.baselines.experiments.settings import Experiment
from mce_envs.baselines.experiments.workers import BACKENDS, Executor, count_jobs
from mce_envs.baselines.files import write_json
from mce_envs.baselines.references import reference_record

Progress: TypeAlias = Callable[[float], None]
"""Is told how many runs are done, fractions of running ones included."""


class Comparison:
    """An experiment whose games and learners could all be made."""

    folder: Folder
    """Where its results go; `run` chooses it."""

    def __init__(self, experiment: Experiment, out: str | os.PathLike[str] | None) -> None:
        # Learners come first: a misspelt one should not wait for a city to load.
        self.algorithms = {name: make_algorithm(one) for name, one in experiment.learners.items()}
        self.games = {name: make_entry(source) for name, source in experiment.games.items()}
        for algorithm, game in itertools.product(self.algorithms.values(), self.games.values()):
            if isinstance(algorithm, Mixture):
                algorithm.seats(np.arange(game.n_players))  # Refuse now what does not fit a game.
        self.experiment = experiment.completed(self.games.values())
        self._start(describe(self.experiment, self.games, self.algorithms), out)

    def _start(self, manifest: Record, out: str | os.PathLike[str] | None) -> None:
        self.manifest, self._out = manifest, None if out is None else checks.check_path("out", out)
        self._games = {game["name"]: game for game in self.manifest["games"]}
        self._learners = {learner["name"]: learner for learner in self.manifest["learners"]}
        self.n_runs = sum(len(batch.seeds) for batch in self._batches())

    def run(
        self,
        jobs: int,
        backend: str,
        address: str | None,
        resume: bool,
        progress: Progress = lambda done: None,
    ) -> int:
        """Play the runs that the folder lacks. Return how many it held already."""
        jobs, start_backend = count_jobs(jobs), checks.lookup("backend", backend, BACKENDS)
        resume = checks.check_bool("resume", resume)
        self._choose_folder()
        with start_backend(jobs, address) as execute, self.folder.claim(self.manifest, resume):
            return self._play(execute, progress, jobs == 1 and backend == "joblib")

    def _choose_folder(self) -> None:
        for folder in default_folders() if self._out is None else [Folder(self._out)]:
            self.folder = folder
            if (obstacle := folder.obstacle(self.manifest)) is None:
                return
        raise self.folder.refusal(str(obstacle))

    def _play(self, execute: Executor, progress: Progress, in_this_process: bool) -> int:
        def within(batch: Batch, rounds: int) -> None:
            progress(done + len(batch.seeds) * rounds / self.experiment.rounds)

        done = found = sum(1 for _ in self.folder.finished(self.manifest))
        progress(done)
        self._save_references(execute)
        # A batch of which a kill saved only some runs is played whole again: the same sums in the
        # same order give the same last digits.
        calls = [
            partial(batch, partial(within, batch) if in_this_process else None)
            for batch in self._batches()
            if not all(path.is_file() for path in self._paths(batch))
        ]
        with closing(execute(calls)) as results:
            for result in results:
                done += self._save(result)
                progress(done)
        return found

    def _save_references(self, execute: Executor) -> None:
        calls = [
            partial(reference_record, name, game)
            for name, game in self.games.items()
            if not self.folder.references_path(self._games[name]).is_file()
        ]
        with closing(execute(calls)) as records:
            for record in records:
                path = self.folder.references_path(self._games[record["game"]])
                write_json(path, record | network_record(self.games[record["game"]]), indent=2)

    def _batches(self) -> list[Batch]:
        """Return all batches, the long ones first so that workers end together."""
        pairs = [
            Batch(*game, *learner, self.experiment.seeds, self.manifest["settings"])
            for game in self.games.items()
            for learner in self.algorithms.items()
        ]
        pairs.sort(key=lambda pair: (is_trainer(pair.algorithm), pair.game_size), reverse=True)
        return [batch for pair in pairs for batch in pair.split()]

    def _paths(self, batch: Batch) -> list[Path]:
        pair = self._games[batch.game_name], self._learners[batch.learner_name]
        return [self.folder.run_path(*pair, seed) for seed in batch.seeds]

    def _save(self, result: BatchResult) -> int:
        """Write what is new in `result`, and return the number of new runs."""
        pair = self._games[result.game], self._learners[result.learner]
        if result.failure:
            write_json(self.folder.failure_path(*pair), result.failure, indent=2)
        paths = {self.folder.run_path(*pair, run["seed"]): run for run in result.runs}
        new = [path for path in paths if not path.is_file()]
        for path in new:
            write_json(path, paths[path])
        seeds = self.manifest["settings"]["seeds"]
        if new and all(self.folder.run_path(*pair, one).is_file() for one in seeds):
            self.folder.failure_path(*pair).unlink(missing_ok=True)
        return len(new)
