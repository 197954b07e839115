"""Comparisons of learners and trainers: run them, keep the results, and report on them.

Workers and the trainers import this package too, so pandas and matplotlib load only on first use.
"""

import os
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from mce_envs.tasks import Task

if TYPE_CHECKING:
    from mce_envs.baselines.references import price_of_anarchy, reference_values
    from mce_envs.baselines.reporting.leaderboard import leaderboard
    from mce_envs.baselines.reporting.report import write_report
    from mce_envs.baselines.reporting.results import Results

__all__ = [
    "Results",
    "compare",
    "leaderboard",
    "price_of_anarchy",
    "reference_values",
    "write_report",
]


def compare(
    experiment: str | os.PathLike[str] | None = None,
    *,
    games: object = None,
    learners: object = None,
    tasks: str | Task | Iterable[str | Task] | None = None,
    suite: str | None = None,
    rounds: int | None = None,
    seeds: int | Iterable[int] | None = None,
    budget: int | None = None,
    split: str | None = None,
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
    `learners` are each a spec string or an object, a list of them, or a dict from names to them.
    `seeds` is a count or a list. `rank_by` is "score", "rounds" or a metric, which is then
    recorded too. A learner that fails gives a warning, and a row in the results' `missing`.

    With `tasks` in place of games, each run is scored as `tasks.evaluate` does, a trainer gets
    `budget` agent-steps, and a learner that asks for more feedback than a task gives is skipped.
    `split` is "test" by default, which adds "transfer". A sweep is scored on "validation" instead.

    Runs already saved in `out` are kept. If they involve your own code, that needs `resume=True`,
    by which you say that the code has not changed.
    """
    from mce_envs.baselines.experiments.comparison import Comparison
    from mce_envs.baselines.experiments.settings import Experiment
    from mce_envs.baselines.reporting.results import Results

    comparison = Comparison(Experiment.from_arguments(locals()), out, resume)
    comparison.run(jobs, backend, address)
    results = Results(comparison.folder.path)
    results.trainers = {batch.learner: batch.entrant.original for batch in comparison.batches}
    for message in results.failures():
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return results


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mce_envs.baselines import references
    from mce_envs.baselines.reporting import leaderboard, results

    if name == "write_report":
        from mce_envs.baselines.reporting.report import write_report

        return write_report
    return (vars(references) | vars(results) | vars(leaderboard))[name]


def __dir__() -> list[str]:
    return __all__
