"""Playing the runs of one learner on one game, in whichever process is free."""

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

import mce_envs
from mce_envs import Recorder, Run, Scenario
from mce_envs.agents.mixtures import Mixture
from mce_envs.arrays import Array, engine_of
from mce_envs.baselines.experiments.algorithms import Algorithm, is_trainer, make_algorithm
from mce_envs.baselines.experiments.folder import Record
from mce_envs.baselines.experiments.links import links_record
from mce_envs.baselines.experiments.settings import TAIL
from mce_envs.checks import check_finite
from mce_envs.games import Game

T = TypeVar("T")

# Past this many players times actions, a round's time is arithmetic, and a batch gains nothing.
_BATCH_ENTRIES = 2**17
_LOG_POINTS, _EVEN_POINTS = 50, 20


class BatchResult(NamedTuple):
    """The records of a batch's runs, or why there are none."""

    game: str
    learner: str
    runs: list[Record]
    failure: Record | None


def guarded(game: str, learner: str, records: Callable[[], list[Record]]) -> BatchResult:
    """Play some runs. A learner that fails gives a result too, so that other runs go on."""
    try:
        # Threads would change the order of sums, and so make results depend on --jobs.
        with threadpool_limits(1, user_api="blas"):
            return BatchResult(game, learner, records(), None)
    except (Exception, SystemExit) as error:
        return BatchResult(game, learner, [], failure_record(error))


def failure_record(error: BaseException) -> Record:
    """Return what a folder keeps of the error that is being handled."""
    message = " ".join(f"{type(error).__name__}: {error}".split())
    return {"error": message, "traceback": traceback.format_exc()}


@dataclass(frozen=True)
class Batch:
    """Runs of one learner on one game that are played at once, one per seed. `at` are recorded."""

    game_name: str
    game: Game | Scenario
    learner_name: str
    algorithm: Algorithm
    seeds: list[int]
    settings: Record
    at: list[int] | None = None

    @property
    def game_size(self) -> int:
        return self.game.n_players * self.game.n_actions

    def split(self) -> list["Batch"]:
        """Return batches that are small enough to play. They depend on the comparison alone."""
        size = 1 if is_trainer(self.algorithm) else max(1, _BATCH_ENTRIES // self.game_size)
        starts = range(0, len(self.seeds), size)
        return [replace(self, seeds=self.seeds[start : start + size]) for start in starts]

    def __call__(self, progress: Callable[[int], None] | None = None) -> BatchResult:
        """Play and record."""

        def records() -> list[Record]:
            length = self.settings["rounds"]
            at = sorted({*self._curve_rounds(length), *even_rounds(length)})
            fresh = replace(self, algorithm=make_algorithm(self.algorithm), at=at)
            start = time.perf_counter()
            run = fresh.play(progress)
            seconds = time.perf_counter() - start
            return [self._record(run, k, seconds) for k in range(len(self.seeds))]

        return guarded(self.game_name, self.learner_name, records)

    def play(self, progress: Callable[[int], None] | None = None) -> Run:
        """Let a learner play one game per seed, or a trainer its one seed, and score the play."""
        game, algorithm, settings = self.game, self.algorithm, self.settings
        rounds = settings["rounds"]
        scoring = {"metrics": settings["metrics"], "at": self.at, "tail": TAIL}
        if not is_trainer(algorithm):
            where = {"engine": settings["engine"], "device": settings["device"]}
            return mce_envs.play(
                game, algorithm, rounds, self.seeds, progress=progress, **scoring, **where
            )
        (seed,) = self.seeds
        recorder = Recorder(game, rounds, **scoring)
        env = mce_envs.parallel_env(
            game,
            observation=algorithm.observation,
            max_cycles=rounds,
            metrics=(),
            recorder=recorder,
        )
        algorithm.train(env, seed, rounds)
        return recorder.run()

    def _curve_rounds(self, length: int) -> list[int]:
        if isinstance(self.game, Scenario) and self.game.changes:
            return self.game.rounds_to_record(length)
        return log_rounds(length)

    def _record(self, run: Run, index: int, seconds: float) -> Record:
        def of_this_run(metrics: dict[str, Array]) -> Record:
            lists = {name: values[index].tolist() for name, values in metrics.items()}
            for name, values in lists.items():
                check_finite(name, values)
            return lists

        def at(rounds: list[int], values: list[T]) -> list[T]:
            return [values[k] for k in np.searchsorted(run.rounds, rounds)]

        def curves(rounds: list[int]) -> Record:
            return {"rounds": rounds, "metrics": {name: at(rounds, v) for name, v in every.items()}}

        length, every = int(run.rounds[-1]), of_this_run(run.metrics)
        rounds = self._curve_rounds(length)
        record = {
            "game": self.game_name,
            "learner": self.learner_name,
            "seed": self.seeds[index],
            **curves(rounds),
            "counts": at(rounds, run.counts[index].tolist()),
            "even": curves(even_rounds(length)),
            "tail": of_this_run(run.tail_metrics),
            "seconds": seconds / len(self.seeds),
            "batch_size": len(self.seeds),
        }
        if isinstance(self.algorithm, Mixture):
            returns = engine_of(run.returns).to_numpy(run.returns)[index]
            seats = self.algorithm.seats(np.arange(len(returns)))
            record["groups"] = [
                {"learner": name, "players": len(own), "mean_payoff": returns[own].mean() / length}
                for (name, _, _), own in zip(self.algorithm.groups, seats, strict=True)
                if len(own)
            ]
        if isinstance(self.game, Scenario):
            record["level"] = int(run.levels[index])
        return record | links_record(run.game_at(game=index), run.actions[index])


def log_rounds(length: int) -> list[int]:
    """Return the rounds of a run's curves, evenly spaced on a logarithmic axis."""
    return np.unique(np.geomspace(1, length, _LOG_POINTS).round().astype(np.int64)).tolist()


def even_rounds(length: int) -> list[int]:
    """Return the evenly spaced rounds that a run also records, which marl-eval needs."""
    step = max(1, length // _EVEN_POINTS)
    return list(range(step, length + 1, step))
