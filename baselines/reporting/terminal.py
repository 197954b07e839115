"""What the command line shows: tables, the progress bar, and errors on one line."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import rich.box
import rich.progress
import rich.table
from rich.console import Console

from mce_envs.baselines.reporting.columns import Column, Table

_UNLIMITED_WIDTH = 10_000
_LABELS_WIDTH = 30  # in a narrow terminal, longer names fold


def print_error(text: str) -> None:
    """Print a message to standard error, on one line."""
    print(" ".join(text.split()), file=sys.stderr)


def show_table(table: Table) -> None:
    """Print a table and its note. A narrow terminal gets a few columns at a time."""

    def width(column: Column) -> int:
        return 2 + max(map(len, [column.name, column.window, *table.texts(column)]))

    console = _console()
    console.print(f"\n{table.title}", style="bold")
    full = None if console.is_terminal else _UNLIMITED_WIDTH  # A pipe gets one line per row.
    labels = min(sum(map(width, table.columns[: table.n_labels])), _LABELS_WIDTH)
    for index, part in enumerate(table.parts((full or console.width) - labels, width)):
        grid = rich.table.Table(
            box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for column in part.columns:
            header, is_number = f"{column.name}\n{column.window}".strip(), bool(column.format)
            justify: rich.console.JustifyMethod = "right" if is_number else "left"
            grid.add_column(header, justify=justify, no_wrap=is_number, overflow="fold")
        for row in part.text_rows():
            grid.add_row(*row)
        _console(width=full).print(*[""] * bool(index), grid)
    if table.note:
        console.print(table.note, style="dim")


def show_text(text: str) -> None:
    console = _console()
    console.print(f"\n{text}", soft_wrap=not console.is_terminal)


@contextmanager
def progress_bar(unit: str, total: int | None) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal's standard error, and yield the function that moves it.

    Without a `total` it only shows that work is going on.
    """
    console, kinds = _console(stderr=True), rich.progress
    amount = [kinds.MofNCompleteColumn()] if total else []
    times = kinds.TimeElapsedColumn(), kinds.TimeRemainingColumn()
    bar = kinds.Progress(kinds.BarColumn(), *amount, unit, *times, console=console, transient=True)
    task = bar.add_task(unit, total=total)
    with bar if console.is_terminal else nullcontext():
        yield lambda done: bar.update(task, completed=done)


def _console(stderr: bool = False, width: int | None = None) -> Console:
    # Names come from users, so nothing in them is markup.
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)
