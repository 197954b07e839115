"""The figures of a report. None shows a gap without the welfare beside it."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm, to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from mce_envs.baselines import stats
from mce_envs.baselines.experiments.folder import Record
from mce_envs.baselines.reporting import axes as ax
from mce_envs.baselines.reporting import columns as col
from mce_envs.baselines.reporting.results import score
from mce_envs.baselines.reporting.sweeps import Sweep
from mce_envs.baselines.reporting.tables import REFERENCE_NAMES
from mce_envs.baselines.stats import Floats
from mce_envs.networks.picture import draw_links, slowdowns

_STRIP_PIXELS, _STRIP_GAP, _STRIP_COLUMNS = 50, 8, 600
_BAR_REACH = 2  # columns on each side of a recorded round
_PANELS_IN_A_ROW, _MAPS_IN_A_ROW = 4, 3
_MAPS, _BUSIEST, _SNAPSHOTS = 6, 12, 6
_VECTOR_LINKS = 200  # more would make a page of many megabytes

Styles = dict[str, ax.Style]


# Across games and settings.


def ranking(table: pd.DataFrame, by: col.Column, styles: Styles) -> Figure:
    """What is ranked across games, for each learner, with its interval."""
    figure, grid = ax.panels(0.6 + 0.26 * len(table), left=ax.name_margin(table["learner"]))
    axes = figure.add_subplot(grid[0], xlabel=_label(by))
    estimates = ax.estimates(table, by)
    for place, (learner, estimate) in enumerate(zip(table["learner"], estimates, strict=True)):
        ax.point(axes, styles[learner], estimate, np.full(3, place))
    ax.name_rows(axes, table["learner"])
    _scale(axes, "x", by, estimates)
    return figure


def profiles(table: pd.DataFrame, by: col.Column, styles: Styles) -> Figure:
    """The share of each learner's runs that are better than a threshold."""
    legend = {learner: styles[learner].stroke for learner in table["learner"]}
    figure, grid = ax.panels(3.0, legend)
    axes = figure.add_subplot(grid[0], xlabel=f"threshold on {_label(by)}", ylim=(-0.02, 1.02))
    axes.set_ylabel("share of runs that are better")
    for learner, rows in table.groupby("learner", sort=False):
        shares, step = rows[col.with_ends("share")].to_numpy().T, "post" if by.sign > 0 else "pre"
        ax.curve(axes, styles[learner], rows["threshold"], shares, len(legend), step)
    _scale(axes, "x", by, table["threshold"].to_numpy())
    return figure


def sweep(panel: Sweep, styles: Styles) -> Figure:
    """What is ranked, against the value of an option."""
    of_line = {name: styles[rows["learner"].iloc[0]] for name, rows in panel.lines.items()}
    legend = {name: style.mark | style.stroke for name, style in of_line.items()}
    figure, grid = ax.panels(2.8, legend, left=0.85)
    labels = {"xlabel": panel.option, "ylabel": str(panel.column)}
    axes = figure.add_subplot(grid[0], title=ax.short(panel.title), **labels)
    for name, rows in panel.lines.items():
        value, low, high = ax.estimates(rows, panel.column).T
        axes.vlines(rows.index, low, high, linewidth=1.2, **of_line[name].look)
        axes.plot(rows.index, value, **legend[name])
    every = pd.concat(panel.lines.values())
    values = sorted(set(every.index))
    if 0 < 10 * values[0] <= values[-1]:
        axes.set_xscale("log")
    ax.set_ticks(axes.xaxis, values[:: math.ceil(len(values) / 12)])
    _scale(axes, "y", panel.column, ax.estimates(every, panel.column))
    return figure


def _label(by: col.Column) -> str:
    return f"{by}, in gap units" if by.is_gap else str(by)


def _scale(axes: Axes, which: ax.Which, by: col.Column, values: Floats) -> None:
    """Give an axis the scale that suits a column's `values`."""
    values = values[np.isfinite(values)]
    if by.name == "score":
        for name, place in (("random", 0), ("optimum", 1)):
            ax.reference_line(axes, which, name, place)
        ax.score_axis(axes, which, values)
    elif by.is_gap:
        ax.gap_axis(axes, which, values, unit=0)
    elif values.size and 0 < 30 * values.min() < values.max():
        axes.set(**{f"{which}scale": "log"})


def _mean_curves(axes: Axes, rows: pd.DataFrame, x: str, y: str, styles: Styles) -> Floats:
    """Draw each learner's mean of `y` across seeds, with its interval. Return all the means."""
    learners, means = rows.groupby("learner", sort=False), []
    for learner, points in learners:
        values = points.pivot(index=x, columns="seed", values=y)
        estimate = np.array(stats.mean_across_seeds(values.to_numpy(float)))
        ax.curve(axes, styles[learner], values.index, estimate, len(learners))
        means.append(estimate[0])
    return np.concatenate(means)


# One task.


def task_curves(
    by_round: pd.DataFrame, training: pd.DataFrame, oracle: float, styles: Styles
) -> Figure:
    """A task's score in each round of the scored episodes, beside the trainers' learning curves.

    The score of the `oracle` is a line above those, unless it is NaN.
    """
    legend = {name: styles[name].stroke for name in (*by_round["learner"], *training["learner"])}
    if len(training) and math.isfinite(oracle):
        legend[f"oracle's score: {oracle:.3f}"] = ax.reference_look("pure")
    kinds = training.groupby("scored_on")  # Curves that mean different things share no panel.
    figure, grid = ax.panels(3.0, legend, ncols=1 + len(kinds), wspace=0.2)
    title = f"score of each round ({by_round['split'].iloc[0]})"
    axes = figure.add_subplot(grid[0], title=title, xlabel="round")
    _scale(axes, "y", col.SCORE, _mean_curves(axes, by_round, "round", "score", styles))
    for place, (scored_on, rows) in enumerate(kinds, 1):
        axes = figure.add_subplot(grid[place], title=f"learning curve ({scored_on})")
        axes.set_xlabel("agent-steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        lowest = np.nanmin([0, *_mean_curves(axes, rows, "steps", "score", styles)])
        ax.reference_line(axes, "y", "pure", oracle)
        axes.set_ylim(max(lowest, -1) - 0.03, 1.03)
    return figure


# One game.


@dataclass(frozen=True)
class GameFigures:
    """The figures of one game, with all that they show: little enough to send to a worker."""

    runs: dict[str, list[Record]]
    styles: Styles
    summary: pd.DataFrame
    curves: pd.DataFrame
    references: Record
    gaps: list[str]
    has_changes: bool  # a logarithmic axis would squeeze the late ones

    def convergence(self) -> Figure:
        """Welfare against the reference lines, above each gap; means across seeds."""
        rows = [[name for name in col.WELFARES if name in self.curves], *self._rows_of_gaps()]
        legend = {name: self.styles[name].stroke for name in self.runs} | self._reference_legend()
        figure, grid = ax.panels(3.0 * len(rows), legend, nrows=len(rows), hspace=0.36)
        for place, row in enumerate(rows):
            cells = grid[place].subgridspec(1, len(row), wspace=0.11 * len(row))
            for column, metric in enumerate(row):
                self._draw_metric(figure.add_subplot(cells[column]), metric)
        return figure

    def gaps_beside_welfare(self) -> Figure:
        """Each gap at the end of the runs, against the welfare of the last fifth."""
        rows, legend = self._rows_of_gaps(), self._marks() | self._reference_legend()
        shape = {"nrows": len(rows), "ncols": len(rows[0]), "wspace": 0.35, "hspace": 0.45}
        figure, grid = ax.panels(2.9 * len(rows), legend, **shape)
        by = col.SCORE if self._is_scored else col.WELFARE
        welfare = ax.estimates(self.summary, by)
        for place, gap in enumerate(self.gaps):
            late = col.columns_of(gap)[0]
            axes = figure.add_subplot(grid[place], title=str(late), xlabel=str(by))
            gaps = ax.estimates(self.summary, late)
            for learner, x, y in zip(self.summary["learner"], welfare, gaps, strict=True):
                ax.point(axes, self.styles[learner], x, y)
            self._welfare_axis(axes, "x", welfare[:, 0])
            ax.gap_axis(axes, "y", gaps[:, 0], self.references["gap_unit"])
        return figure

    def strips(self, key: str, title: str) -> Figure:
        """One strip per learner: the "counts" or "centroids" over time, in the first seed's run."""
        figure, grid = ax.panels(0.3 + 0.45 * len(self.runs), left=ax.name_margin(self.runs))
        axes = figure.add_subplot(grid[0], title=title)
        last, spaced = self.curves["round"].max(), np.linspace if self.has_changes else np.geomspace
        moments = spaced(1, max(last, 2), _STRIP_COLUMNS)
        image = np.concatenate([strip(runs[0], key, moments) for runs in self.runs.values()])
        # The image is even along the axis, so it lies in the frame's own coordinates.
        place: Record = {"extent": (0, 1, 0, 1), "transform": axes.transAxes}
        axes.imshow(image, aspect="auto", interpolation="none", **place)
        ax.rounds_axis(axes, last, not self.has_changes)
        ax.name_rows(axes, self.runs)
        axes.grid(False)
        axes.spines["left"].set_visible(False)
        return figure

    def crowd(self, grid_shape: list[int]) -> Figure:
        """Each learner's crowd: snapshots of a grid of states, or a line of them over time."""
        crowds = np.array([np.mean([run["crowd"] for run in x], 0) for x in self.runs.values()])
        steps = np.unique(np.linspace(0, crowds.shape[1] - 1, _SNAPSHOTS).round().astype(int))
        is_line = 1 in grid_shape
        shape: Record = {"nrows": len(crowds), "ncols": 1 if is_line else len(steps), "hspace": 0.3}
        figure, grid = ax.panels(
            0.6 + 1.2 * len(crowds), left=ax.name_margin(self.runs) + 0.4, **shape
        )
        look: Record = {"norm": PowerNorm(0.5, 0, crowds.max()), "interpolation": "none"}
        for row, (learner, crowd) in enumerate(zip(self.runs, crowds, strict=True)):
            images = {"states against steps": crowd.T}
            if not is_line:
                images = {f"step {t}": crowd[t].reshape(grid_shape) for t in steps}
            for column, (title, image) in enumerate(images.items()):
                axes = figure.add_subplot(grid[row, column], title="" if row else title)
                drawn = axes.imshow(image, aspect="auto" if is_line else "equal", **look)
                axes.set_ylabel("" if column else ax.short(learner), rotation=0, ha="right")
                axes.grid(False)
                if not is_line:
                    axes.set(xticks=[], yticks=[])
        bar = ax.colour_bar(figure, drawn, "share of all players")
        ax.set_ticks(bar.ax.xaxis, (np.linspace(0, 1, 5) ** 2 * crowds.max()).tolist(), "{x:.2g}")
        return figure

    def maps(self) -> Figure:
        """A network in the last round of the first seed's run, under each of the best learners."""
        network, learners = self.references["network"], list(self.summary["learner"][:_MAPS])
        last = [self.runs[name][0]["links"] for name in learners]
        keys = "flow", "cost", "free_flow_cost"
        flows, costs, free_flow = (np.array([links[key] for links in last]) for key in keys)
        slowdown, columns = slowdowns(costs, free_flow), min(len(learners), _MAPS_IN_A_ROW)
        rows = math.ceil(len(learners) / columns)
        figure, grid = ax.panels(3.0 * rows, left=0.2, nrows=rows, ncols=columns, wspace=0.08)
        for k, name in enumerate(learners):
            axes = figure.add_subplot(grid[k], title=ax.short(name))
            widths = 3 * flows[k] / (flows.max() or 1)
            lines = draw_links(axes, np.array(network["ends"]), widths, slowdown[k])
            lines.set(norm="log", clim=(1, max(slowdown.max(), 1.01)))
            lines.set_rasterized(flows.shape[1] > _VECTOR_LINKS)
        bar = ax.colour_bar(figure, lines, "cost / free-flow cost")
        ax.set_ticks(bar.ax.xaxis, np.geomspace(*lines.get_clim(), 5).tolist(), "{x:.3g}")
        return figure

    def busiest_links(self) -> Figure:
        """The flow and the cost of the links that carry most, as means across seeds."""
        network, by_learner = self.references["network"], self.runs.values()
        means = {
            key: np.array([np.mean([run["links"][key] for run in runs], 0) for runs in by_learner])
            for key in ("flow", "cost")
        }
        links = np.argsort(-np.median(means["flow"], axis=0), kind="stable")[:_BUSIEST]
        names = [f"{network['init_node'][k]} → {network['term_node'][k]}" for k in links]
        height, left = 0.6 + 0.22 * len(links), ax.name_margin(names)
        figure, grid = ax.panels(height, self._marks(), left, ncols=2, wspace=0.08)
        for column, (key, values) in enumerate(means.items()):
            axes = figure.add_subplot(grid[column], xlabel=f"{key} (last round)")
            for mark, row in zip(self._marks().values(), values, strict=True):
                axes.plot(row[links], range(len(links)), **mark)
            _scale(axes, "x", col.Column(key, key), values[:, links])
            ax.name_rows(axes, [""] * len(names) if column else names)
        return figure

    @property
    def _is_scored(self) -> bool:
        return not np.isnan(score(self.references, 0.0))

    def _height_of(self, welfare: Floats) -> Floats:
        """Return what is plotted for a welfare: its score, if this game has scores."""
        return score(self.references, welfare) if self._is_scored else welfare

    def _rows_of_gaps(self) -> list[list[str]]:
        starts = range(0, len(self.gaps), _PANELS_IN_A_ROW)
        return [self.gaps[start : start + _PANELS_IN_A_ROW] for start in starts]

    def _marks(self) -> dict[str, ax.Look]:
        return {learner: self.styles[learner].mark for learner in self.runs}

    def _drawn_references(self) -> dict[str, Record]:
        values = self.references["welfare"]
        return {name: values[name] for name in ax.REFERENCE_LINES if name in values}

    def _reference_legend(self) -> dict[str, ax.Look]:
        legend = {}
        for name, one in self._drawn_references().items():
            label = f"{REFERENCE_NAMES[name]}: {col.WELFARE.text(one['value'])} ({one['status']})"
            legend[label] = ax.reference_look(name)
        return legend

    def _draw_metric(self, axes: Axes, metric: str) -> None:
        is_gap, values = metric in self.gaps, self.curves[metric]
        rows = self.curves.assign(height=values if is_gap else self._height_of(values))
        means = _mean_curves(axes, rows, "round", "height", self.styles)
        ax.rounds_axis(axes, rows["round"].max(), not self.has_changes)
        window = "in the round" if col.columns_of(metric)[0].window == col.LAST else "run so far"
        axes.set_title(f"{'score' if self._is_scored and not is_gap else metric} ({window})")
        if is_gap:
            ax.gap_axis(axes, "y", means, self.references["gap_unit"])
        else:
            self._welfare_axis(axes, "y", means)

    def _welfare_axis(self, axes: Axes, which: ax.Which, shown: Floats) -> None:
        drawn = self._drawn_references()
        heights = self._height_of(np.array([one["value"] for one in drawn.values()]))
        for name, height in zip(drawn, heights, strict=True):
            ax.reference_line(axes, which, name, height)
        if self._is_scored:
            ax.score_axis(axes, which, np.concatenate([shown, heights]))


def strip(run: Record, key: str, moments: Floats) -> Floats:
    """Return a run's "counts" or "centroids" as pixels of stacked shares, a column per moment.

    A centroid moves slowly, so it is interpolated. Loads may change in every round, so each
    recorded round is a bar, with white between the bars.
    """
    rounds, totals = np.array(run["rounds"]), np.cumsum(run[key], axis=1)  # (k,) and (k, m)
    if key == "centroids":
        totals, is_shown = np.transpose([np.interp(moments, rounds, x) for x in totals.T]), True
    else:
        nearest = np.abs(np.log(moments[:, None] / rounds)).argmin(axis=1)
        distance = np.abs(np.arange(len(moments)) - np.searchsorted(moments, rounds)[nearest])
        is_recorded = (moments.round() == rounds[nearest]) | (distance <= _BAR_REACH)
        totals, is_shown = totals[nearest], is_recorded[:, None]
    levels = (np.arange(_STRIP_PIXELS)[::-1] + 0.5) / _STRIP_PIXELS
    actions = np.array([np.searchsorted(total, levels * total[-1]) for total in totals]).T
    palette = 0.75 * np.array([to_rgb(colour) for colour in ax.COLOURS]) + 0.25
    margin = (_STRIP_GAP // 2,) * 2, (0, 0), (0, 0)
    return np.pad(np.where(is_shown, palette[actions % len(palette)], 1), margin, constant_values=1)
