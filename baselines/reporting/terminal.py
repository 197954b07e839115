"""What the command line shows: tables, the progress bar, and errors on one line."""

import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Table

if TYPE_CHECKING:
    from mce_envs.baselines.reporting import tables

_UNLIMITED_WIDTH = 10_000
_NAME_WIDTH = 22  # where a table has several parts


def complain(text: str) -> None:
    """Print a message to standard error, on one line."""
    print(" ".join(text.split()), file=sys.stderr)


def show_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: Sequence[str]
) -> None:
    """Print a table. In a narrow terminal its text folds; a pipe gets one line per row."""
    console = _console(stderr=False)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in header:
        table.add_column(name, justify="left" if name in text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print(f"\n{title}", style="bold", end="\n" if title else "")
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    console.print(table)


def show_numbers(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table whose cells must not fold: in a narrow terminal, a few columns at a time."""
    console, widths = _console(stderr=False), _widths(header, rows)
    room = console.width if console.is_terminal else _UNLIMITED_WIDTH
    step = max(1, (room - widths[0]) // max(widths[1:]))
    for first in range(1, len(header), step):
        names, *cells = ([row[0], *row[first : first + step]] for row in (header, *rows))
        show_table(title if first == 1 else "", names, cells, text_columns=())


def _widths(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[int]:
    return [
        max(len(line) for cell in column for line in cell.split("\n")) + 2
        for column in zip(header, *rows, strict=True)
    ]


def show_ranked(table: "tables.Table") -> None:
    """Print a table of learners and its note; in several parts where a terminal is too narrow."""
    from mce_envs.baselines.reporting.tables import LEARNER, TEXT_COLUMNS

    console = _console(stderr=False)
    header = {column: "\n".join(column).strip() for column in table.columns}
    text_columns = [column.name for column in TEXT_COLUMNS]
    width = dict(zip(header, _widths([*header.values()], table.plain_rows()), strict=True))
    if not console.is_terminal or sum(width.values()) <= console.width:
        show_table(table.title, [*header.values()], table.plain_rows(), text_columns)
    else:
        width[LEARNER] = _NAME_WIDTH + 2
        room = console.width - sum(width[column] for column in table.labels)
        for index, part in enumerate(table.parts(room, width.__getitem__)):
            rows = part.plain_rows()
            for cells in rows:
                place = part.columns.index(LEARNER)
                cells[place] = textwrap.fill(cells[place], _NAME_WIDTH)
            names = [header[column] for column in part.columns]
            show_table("" if index else table.title, names, rows, text_columns)
    console.print(table.note, style="dim")


def show_sentences(sentences: Sequence[str]) -> None:
    console = _console(stderr=False)
    console.print(f"\n{' '.join(sentences)}", soft_wrap=not console.is_terminal)


@contextmanager
def progress_bar(unit: str, total: int) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal's standard error. Yield the function that moves it."""
    console = _console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), unit, TimeElapsedColumn(), TimeRemainingColumn()
    progress = Progress(*columns, console=console, transient=True)
    task = progress.add_task(unit, total=total)
    with progress if console.is_terminal else nullcontext():
        yield lambda done: progress.update(task, completed=done)


def waiting(text: str) -> AbstractContextManager[object]:
    """Show a spinner on a terminal's standard error."""
    console = _console(stderr=True)
    return console.status(text) if console.is_terminal else nullcontext()


def _console(stderr: bool) -> Console:
    # Names come from users, so nothing in them is markup.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
