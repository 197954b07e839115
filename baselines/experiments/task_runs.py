"""Playing the runs of one entrant on one task, in whichever process is free."""

import copy
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from mce_envs import tasks
from mce_envs.baselines.experiments.folder import Record
from mce_envs.baselines.experiments.runs import BatchResult, failure_record, guarded
from mce_envs.observations import PARTS, parts_of
from mce_envs.tasks.entrants import is_trainer, seated


@dataclass(frozen=True)
class TaskBatch:
    """An entrant's runs on a task. Each trains it, if it trains, and scores it on `splits`."""

    game_name: str
    task: tasks.Task
    splits: list[str]
    learner_name: str
    algorithm: Any
    seeds: list[int]
    budget: int

    def __call__(self, progress: Callable[[int], None] | None = None) -> BatchResult:
        """Play and record. A run is short, or is the trainer's own, so it reports no progress."""
        return guarded(self.game_name, self.learner_name, lambda: [*map(self._run, self.seeds)])

    def _run(self, seed: int) -> Record:
        # No run may start from what an entrant kept of another.
        start, entrant = time.perf_counter(), copy.deepcopy(self.algorithm)
        record: Record = {"game": self.game_name, "learner": self.learner_name, "seed": seed}
        if is_trainer(entrant):
            training = tasks.train(self.task, entrant, seed, self.budget)
            entrant = training.policy
            record["training"] = {
                "steps": training.steps.tolist(),
                "scores": _json(training.scores),
            }
        record["splits"] = {}
        for split in self.splits[:1] if self._is_tied_to_its_players(entrant) else self.splits:
            try:
                result = tasks.evaluate(self.task, entrant, split, seed)
            except Exception as error:
                if not record["splits"]:
                    raise
                record["transfer_failure"] = failure_record(error)  # The rest of the run stands.
                break
            score, low, high = _json([result.score, result.low, result.high])
            by_round = _json(result.by_round)
            record["splits"][split] = {
                "score": score,
                "low": low,
                "high": high,
                "by_round": by_round,
            }
            if result.travel_times:
                times = {who: list(pair) for who, pair in result.travel_times.items()}
                record["splits"][split]["travel_times"] = times
        return record | {"seconds": time.perf_counter() - start}

    def _is_tied_to_its_players(self, entrant: Any) -> bool:
        """Say whether this is a frozen policy of ids, for which "transfer" has too many players."""
        learner = seated(self.task, entrant)
        sizes = {self.task.scenario(split).n_players for split in self.splits}
        has_ids = PARTS["id"] in parts_of(learner.observation or ())
        return has_ids and getattr(learner, "acts_at_reset", False) and len(sizes) > 1


def _json(values: Iterable[float]) -> list[float | None]:
    return [float(value) if math.isfinite(value) else None for value in values]
