"""Errors and warnings, in the same shape from every command."""

from collections.abc import Iterable, Iterator

from clprobe.common.problems import Problem, by_cause
from clprobe.render import shells
from clprobe.render.document import Block, Command, Line, Span


def problems(reported: Iterable[Problem], are_spaced: bool = False) -> Iterator[Block]:
    """Each cause with its symptoms. The reader ends at the fix that matters most."""

    def weight(group: list[Problem]) -> tuple[bool, ...]:
        cause = group[0]
        return cause.severity == "error", bool(cause.fix), len(group) > 1, cause.verified, bool(cause.vendor)

    for group in sorted(by_cause(reported), key=weight):
        yield from [Line()] if are_spaced else []
        yield from problem(*group)


def problem(cause: Problem, *symptoms: Problem) -> Iterator[Block]:
    yield from _statement(Span(cause.severity, "bad" if cause.severity == "error" else "warn"), cause, "  ")
    for symptom in symptoms:
        yield from _statement(Span("  symptom", "title"), symptom, "    ")
        yield from _fix(symptom, "    ") if symptom.fix != cause.fix else ()
    yield from _fix(cause, "  ")


def _statement(label: Span, reported: Problem, indent: str) -> Iterator[Line]:
    allowed = " (allowed)" if reported.allowed else ""
    yield Line(label, Span(f"[{reported.id}]", "quiet"), f"{allowed}: {reported.message}")
    yield from (Line(Span(f"{indent}{line}", "quiet")) for line in reported.evidence)


def _fix(reported: Problem, indent: str) -> Iterator[Block]:
    label = Span(f"{indent}fix (tried): " if reported.verified else f"{indent}fix: ", "title")
    if reported.fix.steps:
        yield Command(Line(label), shells.commands(reported.fix), shells.CURRENT.remark(reported.fix))
    elif reported.fix:
        yield Line(label, reported.fix.prose)
