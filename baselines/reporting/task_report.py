"""What the report of a comparison on tasks says and shows."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mce_envs.baselines import stats
from mce_envs.baselines.reporting import axes as ax
from mce_envs.baselines.reporting.columns import LEARNER, NOTHING, SEES, TEST, TRANSFER, Column
from mce_envs.baselines.reporting.findings import ONE_SEED, leaders
from mce_envs.baselines.reporting.tables import Cell, Table, estimate_cell, how_ranked, ranked_table
from mce_envs.baselines.reporting.task_results import TaskResults
from mce_envs.tasks import BUDGET

_SCORES = {
    "regret": "Score: 0 for uniform play, and 1 for a pure equilibrium in every round.",
    "welfare": "Score: 0 for the drivers left alone, and 1 for the optimum in every round.",
}


def all_tables(results: TaskResults) -> list[Table]:
    """Return the overview, if there are several tasks, and then each task's table."""
    tasks = dict.fromkeys(results.summary["task"])
    tables = [make(results, task) for task in tasks for make in (task_table, travel_times)]
    return [table for table in (overview(results), *tables) if table]


def overview(results: TaskResults) -> Table | None:
    """Return each learner's test score on each task, if there are several."""
    columns = {task: Column(task, TEST.window) for task in results.summary["task"]}
    if len(columns) < 2:
        return None
    rows = []
    for learner, scores in results.standings.groupby("learner", sort=False):
        reads = "the game, unranked" if scores["reads_game"].any() else "each task's feedback"
        row = {LEARNER: Cell(str(learner)), SEES: Cell(reads)}
        row |= dict.fromkeys(columns.values(), Cell(NOTHING))
        for one in scores.to_dict("records"):
            row[columns[one["task"]]] = estimate_cell(TEST, one, TEST.key)
        rows.append(((scores["reads_game"].any(), learner not in results.learners), row))
    ordered = [row for _, row in sorted(rows, key=lambda pair: pair[0])]
    note = f"Means across seeds. {NOTHING}: skipped, or not among the leaderboard's main rows."
    return Table("Test scores", note, [LEARNER, SEES, *columns.values()], ordered)


def task_table(results: TaskResults, task: str) -> Table:
    """Return one task's ranking, with the leaderboard's main rows among the comparison's own."""
    entry, rows = results.games[task], results.standings[results.standings["task"] == task]
    feedback = f"at most {entry['feedback']}"
    rows = rows.assign(sees=np.where(rows["reads_game"], "anything", feedback))
    seeds, budget = len(results.settings["seeds"]), results.settings["budget"]
    note = f"{_SCORES[entry['score']]} Means across {how_ranked(seeds, TEST)}"
    if len(results.learning_curves):
        other = f", where the leaderboard's had {BUDGET:,}" * (budget != BUDGET)
        note += f" Trainers had {budget:,} agent-steps on train{other}."
    return ranked_table(task, note, rows, TEST, [TEST, TRANSFER])


def travel_times(results: TaskResults, task: str) -> Table | None:
    """Return what a fleet does to its own travel time and to the others', if the task has one."""
    runs, rows = results.travel_times.query("task == @task and split == 'test'"), []
    for learner, own in runs.groupby("learner", sort=False):
        means = own.groupby("who")[["before", "after"]].mean().stack()
        cells = {Column(*key): Cell(f"{time:.3f}") for key, time in means.items()}
        rows.append({LEARNER: Cell(str(learner))} | cells)
    note = "Means on test. Before: the settled drivers keep all seats. After: agents take theirs."
    return Table(f"{task} travel times", note, [*rows[0]], rows) if rows else None


def findings(results: TaskResults) -> list[str]:
    """Say who does best on each task, and what was left out."""
    if len(results.settings["seeds"]) == 1:
        return [ONE_SEED, *results.notes()]
    sentences = []
    for task, rows in results.standings.groupby("task", sort=False):
        sentences += leaders(rows, TEST, f" on {task}")
    return sentences + results.notes()


def curves(by_round: pd.DataFrame, training: pd.DataFrame, styles: dict[str, ax.Style]) -> Figure:
    """One task's score in each round of the test episodes, beside the trainers' learning curves."""
    learners = list(dict.fromkeys(by_round["learner"]))
    shape = {"ncols": 1 + bool(len(training)), "wspace": 0.2}
    figure, grid = ax.panels(3.0, 0.75, ax.legend_height(len(learners)), **shape)
    axes = figure.add_subplot(grid[0], title="score of each round (test)", xlabel="round")
    _means(axes, by_round, "round", styles)
    if len(training):
        axes = figure.add_subplot(grid[1], title="learning curve (train)", xlabel="agent-steps")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params("x", nbins=5)
        _means(axes, training, "steps", styles)
    lines = [Line2D([], [], **styles[learner].stroke) for learner in learners]
    ax.add_legend(figure, lines, list(map(ax.short, learners)))
    return figure


def _means(axes: Axes, rows: pd.DataFrame, x: str, styles: dict[str, ax.Style]) -> None:
    drawn, opacity = [], ax.band_opacity(rows["learner"].nunique())
    for learner, points in rows.groupby("learner", sort=False):
        scores = points.pivot(index=x, columns="seed", values="score")
        mean, low, high = stats.mean_across_seeds(scores.to_numpy(float))
        axes.fill_between(scores.index, low, high, alpha=opacity, lw=0, **styles[learner].look)
        axes.plot(scores.index, mean, **styles[learner].stroke)
        drawn.append(mean[np.isfinite(mean)])
    for name, place in (("random", 0), ("optimum", 1)):
        ax.reference_line(axes, "y", name, place)
    ax.score_axis(axes, "y", np.concatenate(drawn))
