"""What the figures share: learners' colours, the scales of welfare and gaps, and saving."""

import io
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.lines import Line2D

from mce_envs.baselines.reporting.columns import Column, with_ends
from mce_envs.baselines.stats import Floats

Which = Literal["x", "y"]
Look = dict[str, Any]
"""Keyword arguments for matplotlib."""

WIDTH = 10.0
COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd"),
    *("#8c564b", "#e377c2", "#a6a715", "#17becf", "#7f7f7f"),
)
REFERENCE_LINES = {
    "random": (0, (1, 2)),
    "mixed": (0, (6, 2, 1, 2)),
    "pure": (0, (4, 2)),
    "optimum": "-",
}
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titley": 1.0,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "text.parse_math": False,  # A name with dollar signs is not a formula.
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "mce-envs",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}
_SCORE_TICKS = (1, 0.9, 0.75, 0.5, 0, -1, *(-(10.0**power) for power in range(1, 16)))
_LINEAR_SHORTFALL = 0.1
_MARKERS = "osD^vP<"  # Seven, so that learners of one colour differ.


class Picture(NamedTuple):
    """One figure, for the page and for a paper."""

    name: str
    svg: str
    pdf: bytes


class Style(NamedTuple):
    """How one learner is drawn in every figure."""

    number: int

    @property
    def colour(self) -> str:
        return COLOURS[self.number % len(COLOURS)]

    @property
    def look(self) -> Look:
        return {"color": self.colour, "gid": f"learner-{self.number}"}

    @property
    def stroke(self) -> Look:
        line = ("-", "--", ":")[self.number // len(COLOURS) % 3]
        return self.look | {"linestyle": line, "linewidth": 1.3}

    @property
    def mark(self) -> Look:
        hollow = {"fillstyle": "none", "markeredgewidth": 1.5, "markersize": 7}
        return (
            self.look | hollow | {"marker": _MARKERS[self.number % len(_MARKERS)], "linestyle": ""}
        )


def picture(name: str, draw: Callable[[], Figure]) -> Picture:
    """Draw a figure in the house style. Equal results give equal bytes."""
    svg, pdf = io.StringIO(), io.BytesIO()
    with mpl.rc_context(mpl.rcParamsDefault | _STYLE | {"backend": "agg"}):
        figure = draw()
        # The page dims a learner's marks by the start of their ids, which must all differ.
        for serial, artist in enumerate(figure.findobj(lambda one: one.get_gid() is not None)):
            artist.set_gid(f"{artist.get_gid()}-{serial}")
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(svg, format="svg", metadata=no_metadata)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(name, "<svg" + svg.getvalue().partition("<svg")[2], pdf.getvalue())


def panels(
    height: float, legend: Mapping[str, Look] | None = None, left: float = 0.75, **grid: Any
) -> tuple[Figure, GridSpec]:
    """Return a figure, with a legend of three columns at its foot, and the grid of its panels.

    Sizes are in inches, and set here: automatic layout takes far longer.
    """
    bottom = 0.65 + 0.19 * math.ceil(len(legend or ()) / 3)
    figure, total = Figure(figsize=(WIDTH, height + bottom)), height + bottom
    if legend:
        lines = [Line2D([], [], **look) for look in legend.values()]
        box = figure.legend(lines, ["x"] * len(lines), loc="lower center", ncols=3, handlelength=3)
        # Names go in afterwards, because matplotlib hides those that start with an underscore.
        for text, (name, look) in zip(box.get_texts(), legend.items(), strict=True):
            text.set_text(short(name) if "gid" in look else name)  # Only learners' may be long.
    grid |= {"left": left / WIDTH, "right": 0.98, "bottom": bottom / total, "top": 1 - 0.3 / total}
    return figure, figure.add_gridspec(**grid)


def colour_bar(figure: Figure, drawn: ScalarMappable, label: str) -> Colorbar:
    """Show the colours of `drawn` in the margin below the panels."""
    height = figure.get_figheight()
    place = figure.add_axes((0.3, 0.42 / height, 0.4, 0.1 / height))
    return figure.colorbar(drawn, place, orientation="horizontal", label=label)


def short(name: str) -> str:
    """Return a name that fits a legend: a very long one loses its middle."""
    return name if len(name) <= 44 else f"{name[:25]}...{name[-16:]}"


def name_margin(names: Iterable[str]) -> float:
    """Return the inches that `names` need as labels of the y axis."""
    return 0.3 + 0.075 * max(len(short(name)) for name in names)


def name_rows(axes: Axes, names: Collection[str]) -> None:
    """Label the places 0, 1, ... of the y axis, from the top down."""
    axes.set_yticks(range(len(names)), map(short, names))
    axes.set_ylim(len(names) - 0.5, -0.5)


def curve(axes: Axes, style: Style, x: Any, y: Floats, n_curves: int, step: Any = None) -> None:
    """Draw a line in its band. `y` holds the values, the low ends and the high ends."""
    axes.fill_between(x, y[1], y[2], step=step, alpha=min(0.18, 1 / n_curves), lw=0, **style.look)
    axes.plot(x, y[0], drawstyle=f"steps-{step}" if step else "default", **style.stroke)


def estimates(table: pd.DataFrame, column: Column) -> Floats:
    """Return a column's value, low end and high end in each row; what is infinite is not drawn."""
    values = table[with_ends(column.key)].to_numpy(float)
    return np.where(np.isfinite(values), values, np.nan)


def point(axes: Axes, style: Style, x: Floats, y: Floats) -> None:
    """Draw a mark with a bar each way. `x` and `y` are each a value, a low and a high end."""
    bars = [x[1], x[2], np.nan, x[0], x[0]], [y[0], y[0], np.nan, y[1], y[2]]
    axes.plot(*bars, linewidth=1.2, **style.look)
    axes.plot(x[0], y[0], **style.mark)


def reference_look(name: str) -> Look:
    return {"color": "#222222", "linewidth": 0.8, "linestyle": REFERENCE_LINES[name], "zorder": 1}


def reference_line(axes: Axes, which: Which, name: str, place: float) -> None:
    (axes.axvline if which == "x" else axes.axhline)(place, **reference_look(name))


def score_axis(axes: Axes, which: Which, scores: Floats) -> None:
    """Scale an axis so that scores near 1 stay apart, though a crowd can score -100."""
    getattr(axes, f"set_{which}scale")("function", functions=(_squeeze, _stretch))
    ends = _squeeze(np.array([scores.min(initial=0), scores.max(initial=1)]))
    span = ends[1] - ends[0]
    getattr(axes, f"set_{which}lim")(_stretch(ends + 0.05 * span * np.array([-1, 1])))
    ticks, room = [1.0], 25 * axes.get_position().width if which == "x" else 12
    for tick in _SCORE_TICKS[1:]:
        nearest = min(abs(_squeeze(tick) - _squeeze(other)) for other in (ticks[-1], 0))
        if tick == 0 or nearest >= span / room:
            ticks.append(tick)
    set_ticks(getattr(axes, f"{which}axis"), ticks)


def gap_axis(axes: Axes, which: Which, gaps: Floats, unit: float) -> None:
    """Scale an axis logarithmically, with a linear foot so that a gap of 0 shows."""
    top = max(float(np.max(gaps)), 1e-3 * unit) or 1.0
    smallest = np.min(gaps, where=gaps > 1e-9 * top, initial=top)
    powers = range(
        math.floor(math.log10(max(smallest, 1e-5 * top))), math.ceil(math.log10(top)) + 1
    )
    foot = 10.0 ** powers[0]
    getattr(axes, f"set_{which}scale")("symlog", linthresh=foot, linscale=0.5)
    getattr(axes, f"set_{which}lim")(-0.25 * foot, 1.6 * top)
    set_ticks(getattr(axes, f"{which}axis"), [0, *(10.0**power for power in powers)])


def rounds_axis(axes: Axes, last: int, log: bool = True) -> None:
    """Put the rounds played on the x axis."""
    if log:
        axes.set_xscale("log")
        set_ticks(axes.xaxis, [10**power for power in range(len(str(last)))], "{x:,.0f}")
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=True, steps=[1, 2, 5]))
    axes.set_xlim(1, max(last, 2))
    axes.set_xlabel("rounds played")


def set_ticks(axis: Axis, ticks: Sequence[float], form: str = "{x:g}") -> None:
    axis.set_major_locator(ticker.FixedLocator(ticks))
    axis.set_major_formatter(ticker.StrMethodFormatter(form))
    axis.set_minor_locator(ticker.NullLocator())


def _squeeze(score: Floats | float) -> Floats:
    return np.arcsinh((score - 1) / _LINEAR_SHORTFALL)


def _stretch(position: Floats) -> Floats:
    return 1 + _LINEAR_SHORTFALL * np.sinh(position)
