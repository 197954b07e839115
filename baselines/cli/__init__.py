"""The command `mce-envs`: its options, and one line for whatever goes wrong."""

import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from mce_envs import __version__, checks
from mce_envs.baselines.cli import commands
from mce_envs.baselines.reporting.terminal import complain
from mce_envs.tasks import BUDGET

BAD_INPUT, INTERRUPTED = 2, 130

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

_GAME = "A name, a road network's name or path, or module:attribute; then :key=value,key=value."
_LEARNER = "A learner's or a trainer's name, or module:attribute; then :key=value,key=value."

Rounds = Annotated[int | None, typer.Option(help="Rounds in each run.  [default: 3000]")]
Metrics = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME", help="A metric to record; repeat for more. mean_welfare is always recorded."
    ),
]
Engine = Annotated[str | None, typer.Option(help="numpy, jax or torch.  [default: numpy]")]
Device = Annotated[str | None, typer.Option(help="The engine's device, such as cuda.")]
Jobs = Annotated[int, typer.Option("--jobs", "-j", help="Processes to use; -1 is one per core.")]
Target = Annotated[
    str | None,
    typer.Option(
        help="The gap to time learners to: ne_gap=0.01, or ne_gap=5% of the game's gap unit."
    ),
]
RankBy = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="score (of the last fifth), rounds (to the target), or a metric over the whole run.",
    ),
]


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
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
    commands.list_names()


@app.command()
def run(
    game: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help=f"{_GAME}  [default: parallel_roads]")
    ] = None,
    learner: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help=f"{_LEARNER}  [default: jsfp]")
    ] = None,
    rounds: Rounds = None,
    seed: Annotated[int, typer.Option(help="The seed of the run.")] = 0,
    metric: Metrics = None,
    engine: Engine = None,
    device: Device = None,
) -> None:
    """Play one learner on one game, and print its metrics over time."""
    game, learner = game or ["parallel_roads"], learner or ["jsfp"]
    if len(game) > 1 or len(learner) > 1:
        raise ValueError("run takes one --game and one --learner; for several, use compare")
    commands.run(game[0], learner[0], rounds, seed, metric or None, engine, device)


@app.command()
def compare(
    experiment: Annotated[
        Path | None, typer.Argument(help="A TOML file of settings, which options override.")
    ] = None,
    game: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help=f"{_GAME} Repeat for more; key=1|2 sweeps."),
    ] = None,
    learner: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT",
            help=f"{_LEARNER} Repeat for more; 'all' is every reference learner. "
            "'jsfp:willingness=0.1|0.5' is a sweep; '80% jsfp + 20% random' mixes learners.",
        ),
    ] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A task to score on, in place of games; repeat for more."
        ),
    ] = None,
    suite: Annotated[str | None, typer.Option(help="tasks, quick, core or large.")] = None,
    budget: Annotated[
        int | None, typer.Option(help=f"A trainer's agent-steps on a task.  [default: {BUDGET}]")
    ] = None,
    rounds: Rounds = None,
    seeds: Annotated[
        int | None, typer.Option(help="How many seeds.  [default: 10; 5 on tasks]")
    ] = None,
    metric: Metrics = None,
    target: Target = None,
    rank_by: RankBy = None,
    engine: Engine = None,
    device: Device = None,
    out: Annotated[
        Path | None,
        typer.Option(help="The results folder.  [default: results, or results-2 if that is taken]"),
    ] = None,
    resume: Annotated[
        bool,
        typer.Option("--resume", help="Keep saved runs of your own code, which has not changed."),
    ] = False,
    jobs: Jobs = 1,
    backend: Annotated[str, typer.Option(help="joblib or ray.")] = "joblib",
    address: Annotated[
        str | None, typer.Option(help="A Ray cluster to join, in place of a local one.")
    ] = None,
) -> int:
    """Compare learners on games or tasks, and write a report. The same command resumes.

    Alone, it plays random, FP, ECFP without and with inertia, and JSFP on 100 drivers and 10 roads.
    """
    from mce_envs.baselines.experiments.settings import make_experiment

    if experiment is not None:
        experiment = checks.check_path("experiment", experiment)
        if not experiment.suffix and not experiment.exists():
            raise ValueError(
                f"no file {str(experiment)!r}; write --game or --learner before each name"
            )
        sys.path.append(str(experiment.resolve().parent))
    played = {"games": game or None, "learners": learner or None, "metrics": metric or None}
    settings = make_experiment(
        experiment,
        **played,
        tasks=task or None,
        budget=budget,
        suite=suite,
        rounds=rounds,
        seeds=seeds,
        target=target,
        rank_by=rank_by,
        engine=engine,
        device=device,
    )
    return commands.compare(settings, out, resume, jobs, backend, address)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(help="A results folder.")] = Path("results"),
    target: Target = None,
    rank_by: RankBy = None,
    jobs: Jobs = 1,
) -> int:
    """Print the tables of a results folder, and write its report again."""
    return commands.report(folder, target, rank_by, jobs)


@app.command()
def train(
    task: Annotated[str, typer.Option(metavar="NAME", help="The task, such as bandit.")],
    out: Annotated[Path, typer.Option(help="The file to write, such as rule.safetensors.")],
    seed: Annotated[int, typer.Option(help="The seed of the training.")] = 0,
    updates: Annotated[int | None, typer.Option(help="Gradient steps.  [default: 1600]")] = None,
    n_games: Annotated[int | None, typer.Option(help="Episodes in each.  [default: 4]")] = None,
    units: Annotated[int | None, typer.Option(help="Units per action.  [default: 8]")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="Adam's.  [default: 0.02]")] = None,
    discount: Annotated[float | None, typer.Option(help="By default it suits the task.")] = None,
    blind: Annotated[
        bool, typer.Option("--blind", help="Withhold the feedback and the rewards as inputs.")
    ] = False,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="INPUT", help="Withhold rewards, regrets, centroid or preferences."),
    ] = None,
    tensorboard: Annotated[Path | None, typer.Option(help="A folder for the curves.")] = None,
) -> None:
    """Train the rule `learned` on a task. The same command resumes after a stop."""
    commands.train(
        task,
        out,
        tensorboard,
        seed=seed,
        updates=updates,
        n_games=n_games,
        units=units,
        learning_rate=learning_rate,
        discount=discount,
        blind=blind,
        without=without,
    )


@app.command()
def fetch(names: Annotated[list[str], typer.Argument(help="Such as SiouxFalls.")]) -> None:
    """Download road networks, check them, and print their terms of use."""
    commands.fetch(names)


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
        complain(f"error: {_explained(error)}")
        return BAD_INPUT
    if status == INTERRUPTED:
        complain(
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
