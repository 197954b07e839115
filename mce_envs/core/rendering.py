"""One round as a table of loads and costs under its metrics: as text, or as a picture."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mce_envs.arrays import NUMPY
from mce_envs.games import CongestionGame, Game, MarkovCongestionGame

MAX_ROWS = 20
_BAR_CHARACTERS = 30
_WIDTH, _LINE, _MARGIN = 640, 24, 16  # pixels; video codecs want a size that 16 divides
_INK, _FAINT, _LOAD, _VALUE = "#1c2330", "#5f6775", "#3b76b8", "#e08a2e"


class Board(NamedTuple):
    """What is shown. A row is a label, a number of players and a value, or None for no value.

    With a `crowd`, that takes the rows' place: the players on each cell of a grid, or -1 where no
    player can ever be.
    """

    title: str
    metrics: dict[str, float]
    headings: tuple[str, str, str]
    rows: list[tuple[int, int, float | None]]
    note: str
    crowd: np.ndarray | None = None


def board_of(game: Game, actions: np.ndarray | None, title: str, metrics: dict) -> Board:
    """Return the board for the joint action (n,), or for the time before the first round."""
    loads: np.ndarray
    if isinstance(game, CongestionGame):
        headings = "resource", "load", "cost with toll" if game.has_tolls else "cost"
        loads, values = np.zeros(game.n_resources), np.full(game.n_resources, np.nan)
        if actions is not None:
            loads, values = game.loads(actions), game.resource_costs(actions)
    else:
        headings = "action", "players", "mean payoff"
        loads, values = np.zeros(game.n_actions), np.full(game.n_actions, np.nan)
        if actions is not None:
            loads = np.bincount(actions, minlength=game.n_actions)
            totals = np.bincount(actions, game.payoffs(actions), game.n_actions)
            np.divide(totals, loads, out=values, where=loads > 0)
    return _board(title, metrics, headings, loads, values)


def crowd_board(game: MarkovCongestionGame, states: np.ndarray, title: str, metrics: dict) -> Board:
    """Return the board for players in `states` (n,): the game's grid, or else a row per state."""
    loads = np.bincount(states, minlength=game.n_states)
    if 1 in game.grid or max(game.grid) > MAX_ROWS:
        return _board(title, metrics, ("state", "players", "share"), loads, loads / len(states))
    visits = game.occupancy_of(NUMPY, game.uniform_policy(NUMPY, 1)).any(axis=(0, 1, 3, 4))
    crowd = np.where(visits | (loads > 0), loads, -1).reshape(game.grid)
    return Board(title, metrics, ("", "", ""), [], "", crowd)


def _board(
    title: str, metrics: dict, headings: Any, loads: np.ndarray, values: np.ndarray
) -> Board:
    busiest = np.sort(np.argsort(-loads, kind="stable")[:MAX_ROWS]).tolist()
    rows = [(i, int(loads[i]), None if np.isnan(values[i]) else values[i]) for i in busiest]
    note = f"the {MAX_ROWS} busiest of {len(loads):,}" if len(loads) > MAX_ROWS else ""
    return Board(title, metrics, headings, rows, note)


def as_text(board: Board) -> str:
    """Return the board in ASCII, which every terminal can show."""
    width = max(map(len, board.metrics), default=0)
    lines = [board.title]
    lines += [f"  {name:<{width}} {_number(x):>12}" for name, x in board.metrics.items()]
    if board.crowd is not None:
        cells = [["#" if x < 0 else str(x or ".") for x in row] for row in board.crowd.tolist()]
        width = len(str(board.crowd.max())) + 2
        return "\n".join([*lines, "", *("".join(x.rjust(width) for x in row) for row in cells), ""])
    layout = "{:>8} {:>10} {:>14}  {}".format
    lines += ["", layout(*board.headings, board.note).rstrip()]
    most = max(load for _, load, _ in board.rows) or 1
    for label, load, value in board.rows:
        bar = "#" * -(-_BAR_CHARACTERS * load // most)
        lines.append(layout(label, f"{load:,}", _number(value), bar).rstrip())
    return "\n".join(lines) + "\n"


def as_picture(board: Board) -> np.ndarray:
    """Return the board as RGB bytes, (height, width, 3). One environment's frames have one size."""
    from PIL import Image, ImageDraw  # loaded only when a picture is asked for

    table_line = 2 + (len(board.metrics) + 1) // 2
    crowd = np.zeros((0, 1), int) if board.crowd is None else board.crowd
    side = min((_WIDTH - 2 * _MARGIN) // crowd.shape[1], 64)
    height = 2 * _MARGIN + _LINE * (table_line + 1 + len(board.rows)) + side * len(crowd)
    image = Image.new("RGB", (_WIDTH, -(-height // 16) * 16), "white")
    pen = ImageDraw.Draw(image)

    def write(x: int, line: float, text: str, anchor: str = "lm", colour: str = _INK) -> None:
        pen.text((x, _MARGIN + (line + 0.5) * _LINE), text, colour, _font(), anchor)

    def bar(x: int, line: int, share: float, colour: str) -> None:
        top = _MARGIN + line * _LINE + 5
        if share > 0:
            pen.rectangle((x, top, x + 170 * share, top + _LINE - 10), colour)

    write(_MARGIN, 0, board.title)
    write(_WIDTH - _MARGIN, 0, board.note, "rm", _FAINT)
    for place, (name, number) in enumerate(board.metrics.items()):
        x, line = _MARGIN + place % 2 * 328, 1.3 + place // 2
        write(x, line, name, colour=_FAINT)
        write(x + 260, line, _number(number), "rm")
    for (row, column), load in np.ndenumerate(crowd):
        x, y = _MARGIN + side * column, _MARGIN + table_line * _LINE + side * row
        pen.rectangle((x, y, x + side - 2, y + side - 2), _shade(load / crowd.max()))
        if load > 0:
            write(x + side // 2, table_line - 0.5 + (row + 0.5) * side / _LINE, str(load), "mm")
    columns = 80, 160, 444
    for x, heading in zip(columns, board.headings, strict=True):
        write(x, table_line, heading, "rm", _FAINT)
    most = max((load for _, load, _ in board.rows), default=0) or 1
    largest = max((abs(value or 0) for _, _, value in board.rows), default=0) or 1
    for line, (label, load, value) in enumerate(board.rows, table_line + 1):
        for x, text in zip(columns, (str(label), f"{load:,}", _number(value)), strict=True):
            write(x, line, text, "rm")
        bar(columns[1] + 10, line, load / most, _LOAD)
        bar(columns[2] + 10, line, abs(value or 0) / largest, _VALUE)
    return np.array(image)


def _shade(share: float) -> str:
    """Return a blue that deepens with `share`; below 0, the colour of a wall."""
    return _FAINT if share < 0 else f"hsl(212, 60%, {96 - 40 * share:.0f}%)"


@cache
def _font() -> Any:
    from PIL import ImageFont

    return ImageFont.load_default(15)


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value + 0.0:.5g}"


RENDERERS = {
    "ansi": as_text,
    "rgb_array": as_picture,
    "human": lambda board: print(as_text(board)),
}
