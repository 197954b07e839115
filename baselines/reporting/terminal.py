"""What the command line shows: tables, the progress bar, and errors on one line."""

import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import rich.box
import rich.progress
import rich.table
from rich.console import Console

from mce_envs.baselines.reporting.columns import RANK, Column, Table

_WIDTH = 100  # of a pipe, and the most of a terminal that is used


def print_error(text: str) -> None:
    """Print a message to standard error, on one line."""
    print(" ".join(text.split()), file=sys.stderr)


def show_table(table: Table) -> None:
    """Print a table and its note, a few columns at a time.

    Of a ranking it prints only the columns that fit; the report has the rest.
    """

    def width(column: Column) -> int:
        return 2 + max(map(len, [column.name, column.window, *table.texts(column)]))

    console = _console()
    console.print(f"\n{table.title}", style="bold")
    labels = min(sum(map(width, table.columns[: table.n_labels])), console.width // 2)  # or fold
    parts = table.parts(console.width + 2 - labels, width)
    for index, part in enumerate(parts[:1] if RANK in table.columns else parts):
        grid = rich.table.Table(
            box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for column in part.columns:
            header, is_number = f"{column.name}\n{column.window}".strip(), bool(column.format)
            justify: rich.console.JustifyMethod = "right" if is_number else "left"
            grid.add_column(header, justify=justify, no_wrap=is_number, overflow="fold")
        for row in part.text_rows():
            grid.add_row(*row)
        console.print(*[""] * bool(index), grid)
    if table.note:
        console.print(table.note, style="dim")


def show_sentences(sentences: list[str]) -> None:
    """Print each sentence from the start of a line."""
    width = _console().width
    for sentence in sentences:
        print(textwrap.fill(sentence, width, subsequent_indent="  ", break_on_hyphens=False))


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


def _console(stderr: bool = False) -> Console:
    # Names come from users, so nothing in them is markup.
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    console.width = min(console.width, _WIDTH) if console.is_terminal else _WIDTH
    return console
