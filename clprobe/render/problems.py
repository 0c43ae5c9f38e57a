"""Errors and warnings, in the same shape from every command."""

from collections.abc import Iterable, Iterator

from clprobe.common.problems import Problem
from clprobe.render import shell
from clprobe.render.document import Block, Command, Line, Span


def problems(found: Iterable[Problem]) -> Iterator[Block]:
    """Warnings first, so that the last thing on the screen is the reason for a failure."""
    for each in sorted(found, key=lambda problem: problem.severity == "error"):
        yield from problem(each)


def problem(found: Problem, with_fix: bool = True) -> Iterator[Block]:
    style = Span(found.severity, "bad" if found.severity == "error" else "warn")
    yield Line(style, Span(f"[{found.id}]", "quiet"), f": {found.message}")
    for line in found.evidence:
        yield Line(Span(f"  {line}", "quiet"))
    if found.fix and with_fix:
        label = Span("  fix (tried): " if found.verified else "  fix: ", "title")
        if found.fix.steps:
            yield Command(Line(label), shell.commands(found.fix), found.fix.prose)
        else:
            yield Line(label, found.fix.prose)
