"""Draws on a terminal. Importing rich is slow, so piped output never comes here."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from rich.console import Console
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from clprobe.render.document import Block, Line, Table, lines_of

_STYLES = {
    "": "",
    "title": "bold",
    "quiet": "dim",
    "good": "bold green",
    "bad": "bold red",
    "warn": "bold yellow",
    "id": "cyan",
}


@cache
def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    # rich keeps bold and dim under NO_COLOR; people who set it want no escapes at all.
    return Console(stderr=stderr, color_system=None) if console.no_color else console


def _text(line: Line) -> Text:
    return Text.assemble(*((text, _STYLES[style]) for text, style in line.spans))


def _grid(table: Table) -> Padding:
    grid = Grid.grid(padding=(0, 2))
    for place in range(len(table.rows[0])):
        grid.add_column(
            justify="right" if place in table.right_aligned else "left",
            overflow="fold",
            width=table.first_width if place == 0 and table.first_width else None,
        )
    for row in table.rows:
        grid.add_row(*(Text("\n").join(map(_text, lines_of(cell))) for cell in row))
    return Padding(grid, (0, 0, 0, table.indent), expand=False)


def draw(blocks: Iterable[Block], stderr: bool) -> None:
    console = _console(stderr)
    for block in blocks:
        if isinstance(block, Line):
            # Left to the terminal to wrap, so that a long command can still be pasted.
            console.print(_text(block), soft_wrap=True)
        elif block.rows:
            console.print(_grid(block))


@contextmanager
def progress(total: int | None) -> Iterator[Callable[[str, int], None]]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn

    bar_columns = (BarColumn(20), MofNCompleteColumn()) if total else ()
    columns = SpinnerColumn(), *bar_columns, TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, console=_console(True), transient=True, redirect_stdout=False, redirect_stderr=False
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda doing, done: bar.update(task, description=str(Line(doing)), completed=done)
