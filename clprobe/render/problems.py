"""Errors and warnings, in the same shape from every command."""

from collections.abc import Iterable, Iterator

from clprobe.common.problems import Problem
from clprobe.render import shells
from clprobe.render.document import Block, Command, Line, Span


def problems(reported: Iterable[Problem]) -> Iterator[Block]:
    """Warnings first, so that the last thing on the screen is the reason for a failure."""
    for warning_or_error in sorted(reported, key=lambda problem: problem.severity == "error"):
        yield from problem(warning_or_error)


def problem(reported: Problem, with_fix: bool = True) -> Iterator[Block]:
    style = Span(reported.severity, "bad" if reported.severity == "error" else "warn")
    yield Line(
        style,
        Span(f"[{reported.id}]", "quiet"),
        " (allowed)" if reported.allowed else "",
        f": {reported.message}",
    )
    for line in reported.evidence:
        yield Line(Span(f"  {line}", "quiet"))
    if reported.fix and with_fix:
        label = Span("  fix (tried): " if reported.verified else "  fix: ", "title")
        if reported.fix.steps:
            yield Command(Line(label), shells.commands(reported.fix), shells.CURRENT.remark(reported.fix))
        else:
            yield Line(label, reported.fix.prose)
