"""Draws on a terminal, never breaking a word. Importing rich is slow, so piped output never comes here."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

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
_GAP = "  "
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
    lines = [line for block in blocks for line in laid_out(block, console.width)]
    if lines:
        console.print(Text("\n").join(lines), soft_wrap=True)


def laid_out(block: Block, width: int) -> Iterable[Text]:
    if isinstance(block, Table):
        return _table(block, width)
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
    """Backslashes and comment signs keep it pasteable."""
    label = _text(command.label)
    whole = label + str(command)[len(label) :]
    if whole.cell_len <= width:
        yield whole
        return
    *continued, last = _wrapped(label + command.code, width - 2, _HANG, _SHELL_WORD, start=len(label))
    yield from (line + " \\" for line in continued)
    yield last
    if command.comment:
        for line in _wrapped(Text(command.comment), width - _HANG - 2, 0):
            yield Text(" " * _HANG + "# ") + line


def _table(table: Table, width: int) -> Iterator[Text]:
    """Only the last column wraps. Where the others leave it too little room, it goes below them."""
    rows = [[[_text(line) for line in lines_of(cell)] for cell in row] for row in table.rows]
    widths = [
        max((line.cell_len for cell in column for line in cell), default=0)
        for column in zip(*rows, strict=True)
    ]
    while widths and not widths[-1]:
        widths.pop()
    if len(widths) > 1:
        widths[0] = max(widths[0], table.first_width)
    for row in rows if widths else ():
        *leading, last = row[: len(widths)]
        head = Text(" " * table.indent)
        for place, cell in enumerate(leading):
            head += _aligned(Text(" ").join(cell), widths[place], place in table.right_aligned) + _GAP
        if len(leading) in table.right_aligned:
            last = [_aligned(line, widths[-1], True) for line in last]
        yield from _row(head, last, table.indent, width)


def _row(head: Text, last: Sequence[Text], indent: int, width: int) -> Iterator[Text]:
    column = head.cell_len
    longest_word = max((cell_len(word) for line in last for word in line.plain.split()), default=0)
    needed = max(longest_word, min(max((line.cell_len for line in last), default=0), _NARROWEST_COLUMN))
    if column + needed > width and head.plain.strip():
        yield from _wrapped(head, width, indent + _HANG)
        column = max(min(indent + 2, width - longest_word), 0)
        head = Text(" " * column)
    for line in last or [Text()]:
        yield from _wrapped(head + line, width, column, start=len(head))
        head = Text(" " * column)


def _aligned(text: Text, width: int, to_the_right: bool) -> Text:
    padding = Text(" " * (width - text.cell_len))
    return padding + text if to_the_right else text + padding


@contextmanager
def progress(total: int | None) -> Iterator[Callable[[str, int], None]]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn

    bar_columns = (BarColumn(20), MofNCompleteColumn()) if total else ()
    columns = SpinnerColumn(), *bar_columns, TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, console=_console(True), transient=True, redirect_stdout=False, redirect_stderr=False
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda doing, done: bar.update(task, description=str(Line(Span(doing))), completed=done)
