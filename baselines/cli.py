"""The command `mce-envs`. pandas, SciPy and matplotlib load only in the commands that need them."""

import io
import os
import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from typer import Argument, Option

from mce_envs import __version__, checks, tasks
from mce_envs.agents import NAMED, entrants
from mce_envs.baselines.experiments.comparison import Comparison
from mce_envs.baselines.experiments.fingerprints import sight
from mce_envs.baselines.experiments.folder import Record
from mce_envs.baselines.experiments.links import is_network
from mce_envs.baselines.experiments.problems import GameProblem
from mce_envs.baselines.experiments.settings import Experiment
from mce_envs.baselines.reporting import terminal
from mce_envs.baselines.reporting.columns import SEES, Column, Table, text_columns
from mce_envs.baselines.suites import SUITE_IDS, SUITES
from mce_envs.baselines.trainers import COMPILED_TRAINERS, TRAINERS
from mce_envs.registry import GAMES, make_game
from mce_envs.scenario import as_scenario

FAILED_RUNS, BAD_INPUT, INTERRUPTED = 1, 2, 130
_ROWS_OF_A_CURVE = 12
_GAME_TABLES_SHOWN = 4

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

_SPEC = "or module:attribute; then :key=value,key=value."
_GAME = f"A name, a road network's name or path, {_SPEC}"
_LEARNER = f"A learner's or a trainer's name, {_SPEC}"
_GAMES = f"{_GAME} Repeat for more; key=1|2 sweeps."
_LEARNERS = (
    f"{_LEARNER} Repeat for more; 'all' is every reference learner. "
    "'jsfp:willingness=0.1|0.5' is a sweep; '80% jsfp + 20% random' mixes learners."
)
_TASKS = "A task to score on, in place of games; repeat for more."
_METRICS = "A metric to record; repeat for more. mean_welfare is always recorded."
_TARGET = "The gap to time learners to: ne_gap=0.01, or ne_gap=5% of the game's gap unit."
_RANK_BY = "score (of the last fifth), rounds (to the target), or a metric over the whole run."
_BUDGET = f"A trainer's agent-steps on a task.  [default: {tasks.BUDGET}]"
_SPLIT = "The split of the tasks to score on.  [default: test; for a sweep, validation]"
_OUT = "The results folder.  [default: results, or results-2 if that is taken]"
_RESUME = "Keep the saved runs of your own code, which has not changed."
_OWN_TRAINER = "A JAX trainer of your own, as compare got it; its policies need its code."
_WITHOUT = "Withhold rewards, regrets, centroid or preferences."

Names = list[str] | None
Rounds = Annotated[
    int | None, Option(help="Rounds in each run.  [default: 3000; Markov games: 500]")
]
Metrics = Annotated[Names, Option("--metric", metavar="NAME", help=_METRICS)]
Engine = Annotated[str | None, Option(help="numpy, jax or torch.  [default: numpy]")]
Device = Annotated[str | None, Option(help="The engine's device, such as cuda.")]
Jobs = Annotated[int, Option("--jobs", "-j", help="Processes to use; -1 is one per core.")]
Target = Annotated[str | None, Option(help=_TARGET)]
RankBy = Annotated[str | None, Option(metavar="NAME", help=_RANK_BY)]


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: Annotated[bool, Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Play and compare learners on many-player games, with exact distances from equilibrium."""
    if version:
        print(f"mce-envs {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


@app.command("list")
def list_names() -> None:
    """List the games, tasks, learners, trainers, suites and road networks."""
    from mce_envs import networks

    def show(title: str, header: list[str], rows: list[list[str]]) -> None:
        records = [dict(zip(header, row, strict=True)) for row in rows]
        terminal.show_table(Table(title, text_columns(*header), records, n_labels=len(header)))

    def summary(factory: object) -> str:
        return (factory.__doc__ or "").partition("\n")[0]

    show("Games", ["game", "id", "what it is"], [[x.name, x.id, x.summary] for x in GAMES.values()])
    rows = [[x.name, x.id, x.feedback, x.summary] for x in map(tasks.get, tasks.NAMES)]
    show("Tasks", ["task", "id", "feedback", "what it asks"], rows)
    rows = [[name, sight(kind()), summary(kind)] for name, kind in NAMED.items()]
    show("Learners", ["learner", "sees", "what it is"], rows)
    rows = [[name, "rl", summary(factory)] for name, factory in TRAINERS.items()]
    rows += [[name, "train", "Compiled with JAX; for tasks only."] for name in COMPILED_TRAINERS]
    show("Trainers", ["learner", "extra", "what it is"], rows)
    rows = [[name, summary(x)] for name, x in entrants.names(for_authority=True).items()]
    show("Authorities and trainers for the task 'tolls'", ["learner", "what it is"], rows)
    rows = []
    for name in (name for name in SUITE_IDS if name not in SUITES):
        suite = SUITES[SUITE_IDS[name]]
        sizes = len(suite.get("games") or suite["tasks"]), suite["seeds"], suite.get("rounds", "")
        rows.append([name, SUITE_IDS[name], *map(str, sizes)])
    show("Suites", ["suite", "id", "games or tasks", "seeds", "rounds"], rows)
    print("\nRoad networks (downloaded on first use)")
    terminal.show_sentences([", ".join(networks.NAMES)])


@app.command()
def run(
    game: Annotated[
        Names, Option(metavar="TEXT", help=f"{_GAME}  [default: parallel_roads]")
    ] = None,
    learner: Annotated[Names, Option(metavar="TEXT", help=f"{_LEARNER}  [default: jsfp]")] = None,
    rounds: Rounds = None,
    seed: Annotated[int, Option(help="The seed of the run.")] = 0,
    metrics: Metrics = None,
    engine: Engine = None,
    device: Device = None,
) -> None:
    """Play one learner on one game, and print its metrics over time."""
    experiment = Experiment.from_arguments(locals() | {"seeds": [seed]})
    (name, *more_games), (who, *more) = game or ["parallel_roads"], learner or ["jsfp"]
    if more_games or more:
        raise ValueError("run takes one --game and one --learner; for several, use compare")
    entrant, played = entrants.resolve(who), make_game(name)
    problem = GameProblem(name, experiment.settings([played]), played, name)
    if is_network(first := as_scenario(played).levels[0]):
        print(first.summary)
    start = time.perf_counter()
    with terminal.progress_bar("rounds", problem.settings["rounds"]) as progress:
        (record,) = problem.play(problem.entrant(entrant), [seed], progress, None)
    seconds = time.perf_counter() - start
    rows: list[Record] = [
        {"round": f"{round_:,}"} | {metric: x[k] for metric, x in record["metrics"].items()}
        for k, round_ in enumerate(record["rounds"])
    ]
    rows.append({"round": "last fifth"} | record["tail"])
    for row in rows:  # A gap that is only rounding is 0.
        row |= {x: 0 for x in record["metrics"] if abs(row[x]) < 1e-13 * abs(row["mean_welfare"])}
    title = f"{who} on {name} ({played.n_players:,} players), seed {seed}, {seconds:.2f} s"
    _show_curve(title, rows[:-1], "z.7g", rows[-1])


def _show_curve(title: str, rows: list[Record], digits: str, *last: Record) -> None:
    """Print a dozen of `rows`, and then `last`. A row's first entry is its label."""
    (label, *names), places = rows[0], np.linspace(0, len(rows) - 1, _ROWS_OF_A_CURVE).round()
    columns = text_columns(label) + [Column(name, name, format=digits) for name in names]
    terminal.show_table(Table(title, columns, [*(rows[int(k)] for k in np.unique(places)), *last]))


@app.command()
def compare(
    experiment: Annotated[
        Path | None, Argument(help="A TOML file, which options override.")
    ] = None,
    games: Annotated[Names, Option("--game", metavar="TEXT", help=_GAMES)] = None,
    learners: Annotated[Names, Option("--learner", metavar="TEXT", help=_LEARNERS)] = None,
    tasks: Annotated[Names, Option("--task", metavar="NAME", help=_TASKS)] = None,
    suite: Annotated[str | None, Option(help="tasks, quick, core or large.")] = None,
    budget: Annotated[int | None, Option(help=_BUDGET)] = None,
    split: Annotated[str | None, Option(help=_SPLIT)] = None,
    rounds: Rounds = None,
    seeds: Annotated[int | None, Option(help="How many seeds.  [default: 10; 5 on tasks]")] = None,
    metrics: Metrics = None,
    target: Target = None,
    rank_by: RankBy = None,
    engine: Engine = None,
    device: Device = None,
    out: Annotated[Path | None, Option(help=_OUT)] = None,
    resume: Annotated[bool, Option("--resume", help=_RESUME)] = False,
    jobs: Jobs = 1,
    backend: Annotated[str, Option(help="joblib or ray.")] = "joblib",
    address: Annotated[str | None, Option(help="A Ray cluster to join.")] = None,
) -> int:
    """Compare learners on games or tasks, and write a report. The same command resumes.

    Alone, it plays random, FP, ECFP without and with inertia, and JSFP on 100 drivers and 10 roads.
    """
    if experiment is not None:
        file = checks.check_path("experiment", experiment)
        if not file.suffix and not file.exists():
            raise ValueError(f"no file {str(file)!r}; write --game or --learner before each name")
        sys.path.append(str(file.resolve().parent))
    comparison = Comparison(Experiment.from_arguments(locals()), out, resume)
    with terminal.progress_bar("runs", comparison.n_runs) as progress:
        found = comparison.run(jobs, backend, address, progress)
    if found:
        print(f"{found:,} of {comparison.n_runs:,} runs were already in {comparison.folder.path}.")
    return report(comparison.folder.path, jobs=jobs if backend == "joblib" else 1)


@app.command()
def report(
    folder: Annotated[Path, Argument(help="A results folder.")] = Path("results"),
    target: Target = None,
    rank_by: RankBy = None,
    jobs: Jobs = 1,
) -> int:
    """Print the tables of a results folder, and write its report again."""
    from mce_envs.baselines.reporting import findings, tables
    from mce_envs.baselines.reporting.report import write_report
    from mce_envs.baselines.reporting.results import Results

    results = Results(folder, target, rank_by)
    try:
        with terminal.progress_bar("writing the report", None):
            page = write_report(results, jobs)
    finally:  # A folder that cannot be written to still has tables to show.
        terminal.show_sentences(findings.findings(results))
        shown = tables.across_games(results)
        if not shown or len(results.games) <= _GAME_TABLES_SHOWN:
            shown += [x for game in results.played_games for x in tables.of_game(results, game)]
        for table in shown:
            terminal.show_table(table.without(SEES))
    print(f"\nWrote {page}, which has every column. Tables, figures and CSV are beside it.")
    for message in results.failures():
        terminal.print_error(f"error: {message}")
    return FAILED_RUNS if results.failures() else 0


@app.command()
def verify(
    folder: Annotated[Path, Argument(help="The results folder of a comparison on tasks.")],
    learner: Annotated[Names, Option(metavar="TEXT", help=_OWN_TRAINER)] = None,
) -> int:
    """Score the policies that a results folder keeps again, and say whether the scores match."""
    from mce_envs.baselines.reporting.results import Results

    results = Results(folder)
    for spec in learner or ():  # The folder itself never chooses code to run.
        wanted = {spec, *spec.split(":")[1:2]}  # "mine:Mine" also stands for an object named "Mine"
        names = [name for name, x in results.learners.items() if wanted & {name, x["source"]}]
        if not names:
            raise ValueError(
                f"{folder} has no learner {spec!r}: only {', '.join(results.learners)}"
            )
        results.trainers |= dict.fromkeys(names, spec)
    try:
        with terminal.progress_bar("scoring", None):
            scores = results.verify()
    except ValueError as error:
        raise ValueError(f"{error}. For a JAX trainer of your own, add --learner") from error
    if scores.empty:
        raise ValueError(f"{folder} keeps no policy that was trained on a standard task")
    numbers = [
        Column("seed", "seed", format=","),
        *(Column(x, x, format="z.6f") for x in ("stored", "found")),
    ]
    columns = [*text_columns("task", "learner", "split"), *numbers, *text_columns("matches")]
    rows = scores.assign(matches=np.where(scores["matches"], "yes", "NO")).to_dict("records")
    terminal.show_table(Table("Kept policies, scored again", columns, rows, n_labels=len(columns)))
    unchecked = len(results.finals) - len(scores.drop_duplicates(["task", "learner", "seed"]))
    print(f"\n{scores['matches'].sum():,} of {len(scores):,} scores match.")
    if unchecked:
        print(f"Not checked: {unchecked:,} runs without a kept policy, or on a task of your own.")
    return 0 if scores["matches"].all() else FAILED_RUNS


@app.command()
def train(
    task: Annotated[str, Option(metavar="NAME", help="The task, such as bandit.")],
    out: Annotated[Path, Option(help="The file to write, such as rule.safetensors.")],
    seed: Annotated[int, Option(help="The seed of the training.")] = 0,
    updates: Annotated[int | None, Option(help="Gradient steps.  [default: 1600]")] = None,
    n_games: Annotated[int | None, Option(help="Episodes in each.  [default: 4]")] = None,
    units: Annotated[int | None, Option(help="Units per action.  [default: 8]")] = None,
    learning_rate: Annotated[float | None, Option(help="Adam's.  [default: 0.02]")] = None,
    discount: Annotated[float | None, Option(help="By default it suits the task.")] = None,
    blind: Annotated[bool, Option("--blind", help="Withhold the feedback and rewards.")] = False,
    without: Annotated[Names, Option(metavar="INPUT", help=_WITHOUT)] = None,
    tensorboard: Annotated[Path | None, Option(help="A folder for the curves.")] = None,
) -> None:
    """Train the rule `learned` on a task. The same command resumes after a stop."""
    given = {name: value for name, value in locals().items() if value is not None}
    checks.require("flax", "train")
    checks.require("optax", "train")
    from mce_envs.baselines.trainers import learned

    names = given.keys() - {"task", "out", "tensorboard"}
    settings, rows = learned.Settings(**{name: given[name] for name in names}), []
    with terminal.progress_bar("updates", settings.updates) as progress:

        def note(updates: int, means: dict[str, float]) -> None:
            progress(updates)
            rows.append({"update": f"{updates:,}"} | means)

        learned.train(task, out, settings, tensorboard=tensorboard, progress=note)
    if rows:
        _show_curve(f"learned on {task}, in training", rows, "z.4g")
    print(f"\nWrote {out}. Play it with --learner {shlex.quote(f'learned:path={out}')}")


@app.command()
def fetch(names: Annotated[list[str], Argument(help="Such as SiouxFalls.")]) -> None:
    """Download road networks, check them, and print their terms of use."""
    from mce_envs import networks

    for name in names:
        print(*networks.fetch(name), sep="\n")
    print(networks.TERMS)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    sys.path.append(str(Path.cwd()))  # for module:attribute
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = app(arguments, prog_name="mce-envs", standalone_mode=False) or 0
    except KeyboardInterrupt:
        status = INTERRUPTED
    except Exception as error:
        if os.environ.get("MCE_ENVS_TRACEBACK"):
            raise
        terminal.print_error(f"error: {_explained(error)}")
        return BAD_INPUT
    if status == INTERRUPTED:
        terminal.print_error(
            "Interrupted. A comparison or a training keeps its work: the same command resumes. "
            "To resume a comparison of your own code, add --resume."
        )
    return int(status)


def _explained(error: Exception) -> str:
    if hasattr(error, "format_message"):  # typer's own, which names the option
        return str(error.format_message())
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error} (set MCE_ENVS_TRACEBACK=1 to see where)"
