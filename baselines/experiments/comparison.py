"""A comparison plays the runs that a results folder lacks, and saves each one as it finishes."""

import copy
import os
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from mce_envs import checks
from mce_envs.agents import resolve
from mce_envs.agents.base import Entrant, Trainer
from mce_envs.atomic import write_bytes
from mce_envs.baselines.experiments import fingerprints, folder
from mce_envs.baselines.experiments.folder import Record, file_name, write_json
from mce_envs.baselines.experiments.problems import GameProblem, Problem, Progress, TaskProblem
from mce_envs.baselines.experiments.scenarios import make_entry
from mce_envs.baselines.experiments.settings import Experiment
from mce_envs.baselines.experiments.workers import BACKENDS, Call, Executor, count_jobs
from mce_envs.baselines.trainers import SB3Trainer, import_sb3
from mce_envs.tasks import FeedbackError


class Batch(NamedTuple):
    """The runs of one learner on one problem that are played at once, in any process."""

    problem: Problem
    learner: str
    entrant: Entrant
    seeds: list[int]

    def play(
        self, progress: Progress = None, checkpoint: Path | None = None
    ) -> tuple[str, str, list[Record], Record | None]:
        """Return the two names, the runs, and a failure, which must not end the other batches."""
        names = self.problem.name, self.learner
        try:
            entrant = copy.deepcopy(self.entrant)  # No run may start from what another has learned.
            if isinstance(entrant, SB3Trainer):
                import_sb3()  # before the clock starts
            start = time.perf_counter()
            # Threads would change the order of sums, and so make results depend on --jobs.
            with threadpool_limits(1, user_api="blas"):
                records = self.problem.play(entrant, self.seeds, progress, checkpoint)
        except (Exception, SystemExit) as error:
            return *names, [], folder.failure_record(error)
        seconds = (time.perf_counter() - start) / len(records)
        for seed, record in zip(self.seeds, records, strict=True):
            record |= {"game": names[0], "learner": names[1], "seed": seed}
            record |= {"seconds": seconds, "batch_size": len(records)}
        return *names, records, None


class Comparison:
    """An experiment whose problems and entrants could all be made, and its results folder."""

    def __init__(
        self, experiment: Experiment, out: str | os.PathLike[str] | None, resume: bool
    ) -> None:
        self.resume, sources = checks.check_bool("resume", resume), experiment.learners
        if not experiment.tasks:  # A misspelt learner should not wait for a city to load.
            sources = {name: resolve(source) for name, source in sources.items()}
        games = {name: make_entry(source) for name, source in experiment.games.items()}
        settings = experiment.settings(games.values())
        self.problems = [
            *(GameProblem(name, settings, games[name], x) for name, x in experiment.games.items()),
            *(TaskProblem(name, settings, task) for name, task in experiment.tasks.items()),
        ]
        self.batches: list[Batch] = []
        named = experiment.learners or {
            x: x for one in self.problems for x in one.default_learners()
        }
        entries = [self._plan(problem, sources, named) for problem in self.problems]
        if not self.batches:
            raise ValueError(f"nothing to play: {next(iter(entries[0]['skipped'].values()))}")
        # On tasks, a name such as "ppo" stands for one trainer of players and another of tolls.
        entrants = {batch.learner: batch.entrant for batch in reversed(self.batches)}
        if experiment.budget and not any(isinstance(x, Trainer) for x in entrants.values()):
            raise ValueError("budget is for trainers, such as ppo, and this comparison has none")
        if any(isinstance(entrant, SB3Trainer) for entrant in entrants.values()):
            import_sb3()  # A missing extra is refused before any run.
        self.manifest = manifest = folder.make_manifest(settings, entries, fingerprints.versions())
        manifest["learners"] = [
            fingerprints.describe_entrant(name, source, entrants.get(name, Entrant()), manifest)
            for name, source in named.items()
        ]
        self.folder = folder.choose(self.manifest, out)
        self.n_runs = sum(len(batch.seeds) for batch in self.batches)
        self._entries = {entry["name"]: entry for entry in entries}

    def _plan(self, problem: Problem, given: dict[str, object], names: Iterable[str]) -> Record:
        """Add a problem's batches, which depend on the comparison alone, and return its entry.

        Without `given` learners it plays its defaults, and skips those of others without a word.
        """
        sources = given or {name: name for name in problem.default_learners()}
        skipped = {name: "" for name in names if name not in sources}
        seeds, readers = problem.settings["seeds"], []
        for name, source in sources.items():
            try:
                entrant = problem.entrant(source)
            except FeedbackError as error:
                skipped[name] = str(error)
                continue
            readers += [name] * problem.reads_game(entrant)
            size = problem.batch_size(entrant)
            for start in range(0, len(seeds), size):
                self.batches.append(Batch(problem, name, entrant, seeds[start : start + size]))
        entry = {"name": problem.name, "id": file_name(problem.name), "skipped": skipped}
        return entry | {"read_by": readers} | problem.describe()

    def run(
        self,
        jobs: int,
        backend: str,
        address: str | None,
        progress: Callable[[float], None] = lambda done: None,
    ) -> int:
        """Play the runs that the folder lacks, and return how many it held already.

        `progress` is told how many runs are done, fractions of running ones included.
        """
        jobs, start_backend = count_jobs(jobs), checks.lookup("backend", backend, BACKENDS)

        def call_of(batch: Batch) -> Call:
            def within(rounds: float) -> None:
                progress(done + len(batch.seeds) * rounds / batch.problem.settings["rounds"])

            if backend != "joblib":  # A cluster's nodes may not see the folder.
                return batch.play
            run = batch.problem.name, batch.learner, batch.seeds[0]
            checkpoint = self.folder.run_path(*run, "checkpoints").absolute()
            return partial(batch.play, within if jobs == 1 else None, checkpoint)

        with start_backend(jobs, address) as execute, self.folder.claim(self.manifest, self.resume):
            done = found = len(self.folder.saved(self.manifest))
            progress(done)
            self._save_references(execute)
            # A batch of which a kill saved only some runs is played whole again: the same sums in
            # the same order give the same last digits.
            calls = [
                call_of(batch)
                for batch in sorted(self.batches, key=self._length, reverse=True)
                if not self.folder.has_runs(batch.problem.name, batch.learner, batch.seeds)
            ]
            with closing(execute(calls)) as results:
                for result in results:
                    done += self._save(*result)
                    progress(done)
        return found

    def _length(self, batch: Batch) -> tuple[bool, int]:
        """Order batches by how long they take. The long ones go first, so workers end together."""
        entry = self._entries[batch.problem.name]
        return isinstance(batch.entrant, Trainer), entry["n_players"] * entry["n_actions"]

    def _save_references(self, execute: Executor) -> None:
        paths = {name: self.folder.references_path(entry) for name, entry in self._entries.items()}
        calls = [one.references for one in self.problems if not paths[one.name].is_file()]
        with closing(execute(calls)) as records:
            for record in filter(None, records):
                write_json(paths[record["game"]], record, indent=2)

    def _save(self, game: str, learner: str, runs: list[Record], failure: Record | None) -> int:
        """Write what is new of a batch, and return the number of new runs."""
        if failure:
            write_json(self.folder.failure_path(game, learner), failure, indent=2)
        new = [run for run in runs if not self.folder.has_runs(game, learner, [run["seed"]])]
        for run in new:
            path_among = partial(self.folder.run_path, game, learner, run["seed"])
            if policy := run.pop("policy", None):  # first, so that no saved run lacks its policy
                write_bytes(path_among("policies"), policy)
            write_json(path_among("runs"), run | ({"has_policy": True} if policy else {}))
            path_among("checkpoints").unlink(missing_ok=True)
        if new and self.folder.has_runs(game, learner, self.manifest["settings"]["seeds"]):
            self.folder.failure_path(game, learner).unlink(missing_ok=True)
        return len(new)
