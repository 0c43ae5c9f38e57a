"""`autoconf`, as people read it, and in the forms that compilers and build systems read."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clprobe.commands.autoconf import Answers
from clprobe.compiler.probes.probe import Probe
from clprobe.compiler.probes.trial import Answer
from clprobe.render.devices import copies
from clprobe.render.document import Block, Cell, Line, Span, Table


class _Syntax(NamedTuple):
    yes: str
    no: str
    comment: str = ""  # none: the answers form one line of options


FORMATS = {
    "flags": _Syntax("-D{}", "-U{}"),
    "defines": _Syntax("-D{}", ""),
    "header": _Syntax("#define {} 1", "#undef {}", "/* {} */"),
    "cmake": _Syntax("set({} 1)", "set({} 0)", "# {}"),
    "make": _Syntax("{} := 1", "{} :=", "# {}"),  # empty, so that ifdef tells them apart
    "env": _Syntax("{}=1", "{}=0", "# {}"),
}


def formatted(answers: Sequence[Answer], name: str) -> str:
    """Options get no line end, which would break clBuildProgram on most drivers.

    Nothing needs quoting: macro names and probes' options were checked when the probes were read.
    """
    syntax, lines = FORMATS[name], []
    for answer in answers:
        if answer.needs and syntax.comment:
            lines.append(syntax.comment.format(f"{answer.macro} needs {answer.needs}"))
        lines.append((syntax.yes if answer.holds else syntax.no).format(answer.macro))
    if not syntax.comment:
        return " ".join(filter(None, lines))
    return "\n".join([syntax.comment.format("Written by clprobe autoconf."), *lines, ""])


def answer(given: Answer) -> Line:
    remark = f" (yes with {given.needs})" if given.needs else ""
    if given.outcome not in ("yes", "build-failed", "undecided"):
        remark = f" ({given.outcome})"
    word = Span("yes", "good") if given.holds else Span("no", "warn")
    if given.outcome == "undecided":
        word = Span("undecided", "bad")
    return Line(f"Testing for {given.macro}... ", word, Span(remark, "quiet"))


def catalogue(probes: Sequence[Probe], prefix: str) -> Iterator[Block]:
    rows: list[list[Cell]] = []
    for probe in probes:
        # --probe takes either, so the name is worth showing only where it is not the macro's own.
        name = "" if probe.macro == f"HAVE_{probe.name.upper()}" else f" [{probe.name}]"
        needs = f" (may need {' or '.join(probe.needs)})" if probe.needs else ""
        description = Line(probe.description or str(probe.path), Span(name + needs, "quiet"))
        rows.append([Span(prefix + probe.macro, "id"), description])
    yield Table(rows)


def disagreements(result: Answers) -> Iterator[Block]:
    """Which device lacks what."""
    for index, merged in enumerate(result.probes):
        lacking = [on_device for on_device in result.results if not on_device.probes[index].holds]
        line = answer(merged)
        if 0 < len(lacking) < len(result.results):
            names = ", ".join(on_device.device.title for on_device in lacking)
            line = Line(f"Testing for {merged.macro}... ", Span("no", "warn"), f" on {names}")
        yield line
    yield from copies((on_device.device, on_device.copied_from) for on_device in result.results)
