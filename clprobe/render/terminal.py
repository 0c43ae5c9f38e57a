"""Draws on a terminal, never breaking a word. Importing rich is slow, so piped output never comes here."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import groupby

from rich.cells import cell_len
from rich.console import Console
from rich.measure import Measurement
from rich.table import Table as RichTable
from rich.text import Text

from clprobe.render import shells
from clprobe.render.document import Block, Command, Line, Span, Table, lines_of

_STYLES = {
    "": "",
    "title": "bold",
    "quiet": "dim",
    "good": "bold green",
    "bad": "bold red",
    "warn": "bold yellow",
    "id": "cyan",
}
_GAP = 2
_HANG = 4
_NARROWEST_COLUMN = 24
_WORD = re.compile(r"\S+")
_SHELL_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\S)+""")


@cache
def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    # rich keeps bold and dim under NO_COLOR; people who set it want no escapes at all.
    return Console(stderr=stderr, color_system=None) if console.no_color else console


def draw(blocks: Iterable[Block], stderr: bool) -> None:
    console = _console(stderr)
    lines = [line for block in blocks for line in laid_out(block, console)]
    if lines:
        console.print(Text("\n").join(lines), soft_wrap=True)


def laid_out(block: Block, console: Console) -> Iterable[Text]:
    width = console.width
    if isinstance(block, Table):
        return _table(block, console)
    if isinstance(block, Command):
        return _command(block, width)
    if block.verbatim:
        return [_text(block)]
    indent = len(str(block)) - len(str(block).lstrip(" "))
    return _wrapped(_text(block), width, indent + _HANG)


def _text(line: Line) -> Text:
    return Text.assemble(*((text, _STYLES[style]) for text, style in line.spans))


def _wrapped(
    text: Text, width: int, indent: int, words: re.Pattern[str] = _WORD, start: int = 0
) -> list[Text]:
    """Breaks between the words after `start`. Later lines are indented as far as their word allows."""
    plain, lines = text.plain, []
    begin = end = margin = 0
    for word in words.finditer(plain, start):
        if end > begin and margin + cell_len(plain[begin : word.end()]) > width:
            lines.append(Text(" " * margin) + text[begin:end])
            begin, margin = word.start(), max(min(indent, width - cell_len(word[0])), 0)
        end = word.end()
    return [*lines, Text(" " * margin) + text[begin : max(end, start)]]


def _command(command: Command, width: int) -> Iterator[Text]:
    """Continuation marks and comment signs keep it pasteable."""
    label = _text(command.label)
    whole = label + str(command)[len(label) :]
    if whole.cell_len <= width:
        yield whole
        return
    *continued, last = _wrapped(label + command.code, width - 2, _HANG, _SHELL_WORD, start=len(label))
    yield from (line + f" {shells.CURRENT.CONTINUATION}" for line in continued)
    yield last
    if command.comment:
        for line in _wrapped(Text(command.comment), width - _HANG - 2, 0):
            yield Text(" " * _HANG + "# ") + line


def _table(table: Table, console: Console) -> Iterator[Text]:
    """Only the last column wraps. Where the others leave it too little room, it goes below them."""
    rows = [[Text("\n").join(map(_text, lines_of(cell))) for cell in row] for row in table.rows]
    widths = [max(_measure(console, cell).maximum for cell in column) for column in zip(*rows, strict=True)]
    while widths and not widths[-1]:
        widths.pop()
    if not widths:
        return
    if len(widths) > 1:
        widths[0] = max(widths[0], table.first_width)
    room = console.width - table.indent - sum(width + _GAP for width in widths[:-1])

    def fits(row: Sequence[Text]) -> bool:
        longest_word, longest_line = _measure(console, row[-1])
        return room >= max(longest_word, min(longest_line, _NARROWEST_COLUMN), 1)

    for is_fitting, group in groupby((row[: len(widths)] for row in rows), fits):
        if is_fitting:
            yield from _grid(list(group), [*widths[:-1], min(widths[-1], room)], table, console)
        else:
            yield from (line for row in group for line in _stacked(row, table.indent, console.width))


def _measure(console: Console, cell: Text) -> Measurement:
    return Measurement.get(console, console.options.update_width(sys.maxsize), cell)


def _grid(
    rows: Sequence[Sequence[Text]], widths: Sequence[int], table: Table, console: Console
) -> Iterator[Text]:
    grid = RichTable.grid()
    for column, width in enumerate(widths):
        grid.add_column(width=width, justify="right" if column in table.right_aligned else "left")
        if column < len(widths) - 1:
            grid.add_column(width=_GAP)
    for row in rows:
        grid.add_row(*[part for cell in row for part in ("", cell)][1:])
    for segments in console.render_lines(grid, pad=False):
        line = Text.assemble(
            " " * table.indent, *((segment.text, segment.style or "") for segment in segments)
        )
        line.rstrip()
        yield line


def _stacked(row: Sequence[Text], indent: int, width: int) -> Iterator[Text]:
    *leading, last = row
    if leading:
        yield from _wrapped(Text(" " * indent) + Text(" " * _GAP).join(leading), width, indent + _HANG)
        indent += _GAP
    for line in last.split() if last else ():
        margin = max(min(indent, width - max(map(cell_len, line.plain.split()), default=0)), 0)
        yield from _wrapped(Text(" " * margin) + line, width, margin)


@contextmanager
def progress(total: int | None) -> Iterator[Callable[[str, int], None]]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn

    bar_columns = (BarColumn(20), MofNCompleteColumn()) if total else ()
    columns = SpinnerColumn(), *bar_columns, TextColumn("{task.description}", markup=False)
    bar = Progress(
        *columns, console=_console(True), transient=True, redirect_stdout=False, redirect_stderr=False
    )
    task = bar.add_task("", total=total)
    bar.start()
    try:
        yield lambda doing, done: bar.update(task, description=str(Line(Span(doing))), completed=done)
    finally:
        with suppress(OSError):  # the terminal has gone, and the reports are still to be written
            bar.stop()
