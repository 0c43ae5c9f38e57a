"""What a command shows, before it is known whether a terminal or a pipe will get it."""

from collections.abc import Sequence
from itertools import starmap
from typing import Literal, NamedTuple

from clprobe.common.problems import Problem
from clprobe.common.text import visible

Style = Literal["", "title", "quiet", "good", "bad", "warn", "id"]


class Span(NamedTuple):
    text: str
    style: Style = ""


class Line:
    """Text from anywhere: it is made harmless here, once, for every kind of output."""

    def __init__(self, *parts: str | Span, verbatim: bool = False) -> None:
        self.verbatim = verbatim  # not to be wrapped: a line of source code, or of Markdown
        spans = (Span(part) if isinstance(part, str) else part for part in parts)
        self.spans = [Span(visible(text), style) for text, style in spans]

    def __str__(self) -> str:
        return "".join(span.text for span in self.spans)


# A list is stacked on a terminal, and set on one line in a pipe, where grep may want it.
Cell = str | Span | Line | list[Line]


class Table(NamedTuple):
    rows: Sequence[Sequence[Cell]]
    indent: int = 0
    right_aligned: Sequence[int] = ()
    first_width: int = 0  # lines up the tables of one listing


class Command:
    """Something to paste into a shell, after a label."""

    def __init__(self, label: Line, code: str, comment: str = "") -> None:
        self.label, self.code, self.comment = label, visible(code), visible(comment)

    def __str__(self) -> str:
        comment = f"  # {self.comment}" if self.comment else ""
        return f"{self.label}{self.code}{comment}"


Block = Line | Command | Table


class Closing(NamedTuple):
    """A command's verdict, which comes after everything else."""

    line: Line
    replaces: str = ""  # on a terminal: the id of a problem that only says the same


def lines_of(cell: Cell) -> list[Line]:
    return cell if isinstance(cell, list) else [cell if isinstance(cell, Line) else Line(cell)]


SKIPPED = Span("SKIPPED", "quiet")
STOPPED = Span("STOPPED", "warn")  # by a signal, before anything had failed


def verdict(ok: bool) -> Span:
    return Span("PASSED", "good") if ok else Span("FAILED", "bad")


def verdict_of(problems: Sequence[Problem]) -> Span:
    errors = {problem.id for problem in problems if problem.severity == "error"}
    return STOPPED if errors == {"interrupted"} else verdict(not errors)


def plain(block: Block) -> list[str]:
    if not isinstance(block, Table):
        return [str(block)]
    rows = [["  ".join(map(str, lines_of(cell))) for cell in row] for row in block.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if widths:
        widths[0] = max(widths[0], block.first_width)

    def justified(column: int, text: str) -> str:
        return text.rjust(widths[column]) if column in block.right_aligned else text.ljust(widths[column])

    return [(" " * block.indent + "  ".join(starmap(justified, enumerate(row)))).rstrip() for row in rows]
