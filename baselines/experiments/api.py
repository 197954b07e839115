"""`compare`: the way into comparisons on games and on tasks."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypeAlias

from mce_envs.baselines.experiments.algorithms import Algorithm
from mce_envs.baselines.experiments.comparison import Comparison
from mce_envs.baselines.experiments.settings import Experiment, TaskExperiment, make_experiment
from mce_envs.baselines.experiments.task_comparison import TaskComparison
from mce_envs.games import Game
from mce_envs.scenario import Scenario
from mce_envs.tasks import Task

if TYPE_CHECKING:
    from mce_envs.baselines.reporting.results import Results

Sources: TypeAlias = str | Game | Scenario | Algorithm | Iterable[object] | Mapping[str, object]


def compare(
    experiment: str | os.PathLike[str] | None = None,
    *,
    games: Sources | None = None,
    learners: Sources | None = None,
    tasks: str | Task | Iterable[str | Task] | None = None,
    suite: str | None = None,
    rounds: int | None = None,
    seeds: int | Iterable[int] | None = None,
    budget: int | None = None,
    metrics: str | Iterable[str] | None = None,
    target: str | None = None,
    rank_by: str | None = None,
    engine: str | None = None,
    device: str | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    jobs: int = 1,
    backend: str = "joblib",
    address: str | None = None,
) -> "Results":
    """Play every learner on every game with the same seeds and rounds, as `mce-envs compare` does.

    `experiment` is a TOML file, whose settings the other arguments override. `games` and
    `learners` are lists of spec strings or objects, or dicts from names to either. `seeds` is a
    count or a list. Runs already saved in `out` are kept. If they involve your own code, that needs
    `resume=True`, by which you say that the code has not changed.
    A learner that fails gives a warning, and a row in the results' `missing`. `rank_by` is "score",
    "rounds" or a metric, which is then recorded too.

    With `tasks` in place of games, each run is scored as `tasks.evaluate` does, a trainer gets
    `budget` agent-steps, and a learner that asks for more feedback than a task gives is skipped.
    """
    from mce_envs.baselines.reporting.results import Results

    played = {"games": games, "learners": learners, "suite": suite, "rounds": rounds}
    how = {"seeds": seeds, "metrics": metrics, "target": target, "engine": engine, "device": device}
    rest = {"rank_by": rank_by, "tasks": tasks, "budget": budget}
    comparison = comparison_of(make_experiment(experiment, **played, **how, **rest), out)
    comparison.run(jobs, backend, address, resume)
    results = Results(comparison.folder.path)
    for message in results.complaints():
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return results


def comparison_of(
    experiment: Experiment | TaskExperiment, out: str | os.PathLike[str] | None
) -> Comparison:
    """Make all that `experiment` names, ready to run."""
    if isinstance(experiment, TaskExperiment):
        return TaskComparison(experiment, out)
    return Comparison(experiment, out)
