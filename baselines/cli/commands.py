"""What each command does. pandas, SciPy and matplotlib load only in those that need them."""

import math
import shlex
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import SupportsFloat

import numpy as np

from mce_envs import tasks
from mce_envs.baselines.experiments.algorithms import (
    ALGORITHMS,
    Algorithm,
    is_trainer,
    make_algorithm,
    sight,
)
from mce_envs.baselines.experiments.runs import Batch
from mce_envs.baselines.experiments.settings import Experiment, TaskExperiment
from mce_envs.baselines.reporting.terminal import (
    complain,
    progress_bar,
    show_numbers,
    show_ranked,
    show_sentences,
    show_table,
    waiting,
)
from mce_envs.baselines.suites import SUITES
from mce_envs.checks import require
from mce_envs.registry import GAMES, make_game
from mce_envs.tasks.entrants import toll_setters

RUNS_MISSING = 1

_ROWS_OF_A_RUN = 12
_GAME_TABLES_SHOWN = 4


def list_names() -> None:
    """Print all that has a name."""
    from mce_envs import networks

    def listing(title: str, header: list[str], rows: list[list[str]]) -> None:
        show_table(title, header, rows, text_columns=header)

    def row(name: str, kind: Callable[[], Algorithm]) -> list[str]:
        return [name, sight(kind()), (kind.__doc__ or "").partition("\n")[0]]

    games = [[game.name, game.id, game.summary] for game in GAMES.values()]
    listing("Games", ["game", "id", "what it is"], games)
    rows = [
        [task.name, task.id, task.feedback, task.summary] for task in map(tasks.get, tasks.NAMES)
    ]
    listing(
        "Tasks (all of them are the suite 'tasks')",
        ["task", "id", "feedback", "what it asks"],
        rows,
    )
    for title, trains in (("Learners", False), ("Trainers (they need the extra 'rl')", True)):
        rows = [row(*item) for item in ALGORITHMS.items() if is_trainer(item[1]()) == trains]
        listing(title, ["learner", "sees", "what it is"], rows)
    rows = [[name, (x.__doc__ or "").partition("\n")[0]] for name, x in toll_setters().items()]
    listing("Authorities and trainers for the task 'tolls'", ["learner", "what it is"], rows)
    suites = [
        [name, one.id, str(len(one.games)), str(one.seeds), str(one.rounds)]
        for name, one in SUITES.items()
        if name != one.id
    ]
    listing("Suites", ["suite", "id", "games", "seeds", "rounds"], suites)
    print(f"\nRoad networks (downloaded on first use)\n{', '.join(networks.NAMES)}")


def run(
    game_spec: str,
    learner: str,
    rounds: int | None,
    seed: int,
    metrics: Sequence[str] | None,
    engine: str | None,
    device: str | None,
) -> None:
    """Play one run, and print its metrics at some rounds and over the last fifth."""
    algorithm, game = make_algorithm(learner), make_game(game_spec)
    settings = Experiment.create(
        rounds=rounds,
        seeds=[seed],
        metrics=metrics,
        engine=engine,
        device=device,
    ).completed([game])
    batch = Batch(game_spec, game, learner, algorithm, [seed], vars(settings))
    start = time.perf_counter()
    with progress_bar("rounds", settings.rounds) as progress:
        played = batch.play(progress)
    seconds = time.perf_counter() - start

    def shown(values: Iterable[SupportsFloat]) -> list[str]:
        return [f"{float(value):z.7g}" for value in values]

    rows = [
        [f"{played.rounds[k]:,}", *shown(values[0, k] for values in played.metrics.values())]
        for k in np.unique(
            np.linspace(0, len(played.rounds) - 1, _ROWS_OF_A_RUN).round().astype(int)
        )
    ]
    rows.append(["last fifth", *shown(values[0] for values in played.tail_metrics.values())])
    title = f"{learner} on {game_spec} ({game.n_players:,} players), seed {seed}, {seconds:.2f} s"
    show_numbers(title, ["round", *played.metrics], rows)


def compare(
    experiment: Experiment | TaskExperiment,
    out: Path | None,
    resume: bool,
    jobs: int,
    backend: str,
    address: str | None,
) -> int:
    """Play what the folder lacks, then report on it. Return the exit status."""
    from mce_envs.baselines.experiments.api import comparison_of

    comparison = comparison_of(experiment, out)
    with progress_bar("runs", comparison.n_runs) as progress:
        found = comparison.run(jobs, backend, address, resume, progress)
    if found:
        print(f"{found:,} of {comparison.n_runs:,} runs were already in {comparison.folder.path}.")
    return report(comparison.folder.path, None, None, jobs if backend == "joblib" else 1)


def report(folder: Path, target: str | None, rank_by: str | None, jobs: int) -> int:
    """Print a folder's tables, and write its report. Return the exit status."""
    from mce_envs.baselines.reporting.report import in_words, write_report
    from mce_envs.baselines.reporting.results import Results

    results = Results(folder, target, rank_by)
    try:
        with waiting("Writing the report"):
            page = write_report(results, jobs)
    finally:  # A folder that cannot be written to still has tables to show.
        sentences, tables = in_words(results)
        show_sentences(sentences)
        across = [table for table in tables[:1] if table.title not in results.games]
        for table in across if across and len(results.games) > _GAME_TABLES_SHOWN else tables:
            show_ranked(table)
    print(f"\nWrote {page}, with results.csv, tables and figures beside it.")
    for message in results.complaints():
        complain(f"error: {message}")
    return RUNS_MISSING if results.complaints() else 0


def train(task: str, out: Path, tensorboard: Path | None, **options: object) -> None:
    """Train `learned` with the `options` that are not None, and say how its play has changed."""
    training = require("mce_envs.baselines.trainers.learned", "train")
    settings = training.Settings(**{name: x for name, x in options.items() if x is not None})
    rows = []
    with progress_bar("updates", settings.updates) as progress:

        def note(updates: int, means: dict[str, float]) -> None:
            progress(updates)
            rows.append({"update": f"{updates:,}"} | {k: f"{x:z.4g}" for k, x in means.items()})

        training.train(task, out, settings, tensorboard=tensorboard, progress=note)
    if rows:
        shown = [[*row.values()] for row in rows[:: math.ceil(len(rows) / _ROWS_OF_A_RUN)][:-1]]
        show_numbers(f"learned on {task}, in training", [*rows[0]], [*shown, [*rows[-1].values()]])
    print(f"\nWrote {out}. Play it with --learner {shlex.quote(f'learned:path={out}')}")


def fetch(names: Sequence[str]) -> None:
    """Print the terms of the road networks, and the path of each file once it is here."""
    from mce_envs import networks

    for name in names:
        for path in networks.fetch(name):
            print(path)
    print(networks.TERMS)
