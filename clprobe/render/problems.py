"""Errors and warnings, in the same shape from every command."""

from collections.abc import Iterable, Iterator

from clprobe.common.problems import Problem
from clprobe.render.document import Line, Span


def problems(found: Iterable[Problem]) -> Iterator[Line]:
    """Warnings first, so that the last thing on the screen is the reason for a failure."""
    for each in sorted(found, key=lambda problem: problem.severity == "error"):
        yield from problem(each)


def problem(found: Problem, with_fix: bool = True) -> Iterator[Line]:
    style = Span(found.severity, "bad" if found.severity == "error" else "warn")
    yield Line(style, Span(f"[{found.id}]", "quiet"), f": {found.message}")
    for line in found.evidence:
        yield Line(Span(f"  {line}", "quiet"))
    if found.fix and with_fix:
        yield Line(Span("  fix (tried): " if found.verified else "  fix: ", "title"), found.fix)
