"""The figures of one game. None shows a gap without the welfare beside it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.lines import Line2D

from mce_envs.baselines import stats
from mce_envs.baselines.experiments.folder import Record
from mce_envs.baselines.reporting import axes as ax
from mce_envs.baselines.reporting.columns import LAST, SCORE, WELFARE, WELFARES, columns_of
from mce_envs.baselines.reporting.results import score
from mce_envs.baselines.reporting.tables import REFERENCE_NAMES
from mce_envs.baselines.stats import Floats

_STRIP_PIXELS, _STRIP_GAP, _STRIP_COLUMNS = 50, 8, 600
_BAR_REACH = 2  # columns on each side of a recorded round
_PANELS_IN_A_ROW = 4


@dataclass(frozen=True)
class GameData:
    """All that the figures of one game show, small enough to send to a worker."""

    runs: dict[str, list[Record]]
    styles: dict[str, ax.Style]
    summary: pd.DataFrame
    references: Record
    gaps: list[str]
    has_changes: bool = False  # a logarithmic axis would squeeze the late ones

    @property
    def scored(self) -> bool:
        return not np.isnan(score(self.references, 0.0))

    def height_of(self, welfare: Floats) -> Floats:
        """Return what is plotted for a welfare: its score, if this game has scores."""
        return score(self.references, welfare) if self.scored else welfare


def convergence(data: GameData) -> Figure:
    """Welfare against the reference lines, above each gap; means across seeds with intervals."""
    recorded = next(iter(data.runs.values()))[0]["metrics"]
    rows = [[name for name in WELFARES if name in recorded], *_in_rows(data.gaps)]
    handles = [Line2D([], [], **data.styles[learner].stroke) for learner in data.runs]
    figure, grid = _with_legend(data, 3.0 * len(rows), handles, nrows=len(rows), hspace=0.36)
    for place, row in enumerate(rows):
        cells = grid[place].subgridspec(1, len(row), wspace=0.11 * len(row))
        for column, metric in enumerate(row):
            _curves(figure.add_subplot(cells[column]), data, metric)
    return figure


def gaps_beside_welfare(data: GameData) -> Figure:
    """Each gap at the end of the runs, against the welfare of the last fifth."""
    rows = _in_rows(data.gaps)
    shape = {"nrows": len(rows), "ncols": len(rows[0]), "wspace": 0.35, "hspace": 0.45}
    figure, grid = _with_legend(data, 2.9 * len(rows), learner_marks(data), **shape)
    welfare = data.height_of(ax.estimates(data.summary, WELFARE))
    for place, gap in enumerate(data.gaps):
        late = columns_of(gap)[0]
        axes = figure.add_subplot(
            grid[place], title=str(late), xlabel=str(SCORE if data.scored else WELFARE)
        )
        gaps = ax.estimates(data.summary, late)
        for learner, x, y in zip(data.summary["learner"], welfare, gaps, strict=True):
            ax.point(axes, data.styles[learner], x, y)
        _welfare_axis(axes, "x", data, welfare[:, 0])
        ax.gap_axis(axes, "y", gaps[:, 0], data.references["gap_unit"])
    return figure


def loads(data: GameData) -> Figure:
    """One strip per learner: the share of players on each action, in the first seed's run."""
    figure, grid = ax.panels(0.3 + 0.45 * len(data.runs), ax.name_margin(data.runs), 0.5)
    axes = figure.add_subplot(grid[0], title="share of players on each action")
    last = next(iter(data.runs.values()))[0]["rounds"][-1]
    moments = (np.linspace if data.has_changes else np.geomspace)(1, max(last, 2), _STRIP_COLUMNS)
    image = np.concatenate([_strip(runs[0], moments) for runs in data.runs.values()])
    # The image is even along the axis, so it lies in the frame's own coordinates.
    place: Record = {"extent": (0, 1, 0, 1), "transform": axes.transAxes}
    axes.imshow(image, aspect="auto", interpolation="none", **place)
    ax.rounds_axis(axes, last, not data.has_changes)
    axes.set_yticks(range(len(data.runs)), map(ax.short, data.runs))
    axes.set_ylim(len(data.runs) - 0.5, -0.5)
    axes.grid(False)
    axes.spines["left"].set_visible(False)
    return figure


def learner_marks(data: GameData) -> list[Line2D]:
    """Return each learner's mark, for a legend."""
    return [Line2D([], [], **data.styles[learner].mark) for learner in data.runs]


def _in_rows(metrics: list[str]) -> list[list[str]]:
    return [metrics[k : k + _PANELS_IN_A_ROW] for k in range(0, len(metrics), _PANELS_IN_A_ROW)]


def _strip(run: Record, moments: Floats) -> Floats:
    """Return stacked shares as pixels: a bar at each recorded round, and white between them.

    Loads may change in every round, so no recorded round can stand for its neighbours.
    """
    rounds = np.array(run["rounds"])
    nearest = np.abs(np.log(moments[:, None] / rounds)).argmin(axis=1)
    distance = np.abs(np.arange(len(moments)) - np.searchsorted(moments, rounds)[nearest])
    is_recorded = (moments.round() == rounds[nearest]) | (distance <= _BAR_REACH)
    totals = np.cumsum(run["counts"], axis=1)  # (k, m)
    levels = (np.arange(_STRIP_PIXELS)[::-1] + 0.5) / _STRIP_PIXELS
    actions = np.array([np.searchsorted(total, levels * total[-1]) for total in totals]).T
    palette = 0.75 * np.array([to_rgb(colour) for colour in ax.COLOURS]) + 0.25
    margin = (_STRIP_GAP // 2,) * 2, (0, 0), (0, 0)
    pixels = np.where(is_recorded[:, None], palette[actions[:, nearest] % len(palette)], 1)
    return np.pad(pixels, margin, constant_values=1)


def _curves(axes: Axes, data: GameData, metric: str) -> None:
    means, is_gap = [], metric in data.gaps
    for learner, runs in data.runs.items():
        values = np.array([run["metrics"][metric] for run in runs]).T  # (k, seeds)
        mean, low, high = stats.mean_across_seeds(values if is_gap else data.height_of(values))
        style, rounds = data.styles[learner], runs[0]["rounds"]
        opacity = ax.band_opacity(len(data.runs))
        axes.fill_between(rounds, low, high, alpha=opacity, linewidth=0, **style.look)
        axes.plot(rounds, mean, **style.stroke)
        means.append(mean)
    ax.rounds_axis(axes, rounds[-1], not data.has_changes)
    name = "score" if data.scored and not is_gap else metric
    window = "in the round" if columns_of(metric)[0].window == LAST else "run so far"
    axes.set_title(f"{name} ({window})")
    if is_gap:
        ax.gap_axis(axes, "y", np.concatenate(means), data.references["gap_unit"])
    else:
        _welfare_axis(axes, "y", data, np.concatenate(means))


def _welfare_axis(axes: Axes, which: ax.Which, data: GameData, shown: Floats) -> None:
    drawn = _drawn_references(data)
    heights = data.height_of(np.array([one["value"] for one in drawn.values()]))
    for name, height in zip(drawn, heights, strict=True):
        ax.reference_line(axes, which, name, height)
    if data.scored:
        ax.score_axis(axes, which, np.concatenate([shown, heights]))


def _with_legend(
    data: GameData, height: float, handles: list[Line2D], **grid: float
) -> tuple[Figure, GridSpec]:
    references = _drawn_references(data)
    names = [ax.short(learner) for learner in data.runs] + [
        f"{REFERENCE_NAMES[name]}: {WELFARE.text(one['value'])} ({one['status']})"
        for name, one in references.items()
    ]
    lines = [Line2D([], [], **ax.reference_look(name)) for name in references]
    figure, cells = ax.panels(height, 0.75, ax.legend_height(len(names)), **grid)
    ax.add_legend(figure, handles + lines, names)
    return figure, cells


def _drawn_references(data: GameData) -> dict[str, Record]:
    values = data.references["welfare"]
    return {name: values[name] for name in ax.REFERENCE_LINES if name in values}
