"""`autoconf` and `build`, as people read them."""

from collections.abc import Iterator, Sequence

from clprobe.commands.build import Builds
from clprobe.common.text import counted, format_bytes
from clprobe.compiler.build.builder import Built
from clprobe.compiler.probes.probe import Probe
from clprobe.compiler.probes.trial import Answer
from clprobe.render.devices import heading
from clprobe.render.document import Block, Cell, Line, Span, Table, verdict
from clprobe.worker.replies import KernelFacts


def answer(found: Answer) -> Line:
    remark = f" (yes with {found.needs})" if found.needs else ""
    if found.outcome not in ("yes", "build-failed", "undecided"):
        remark = f" ({found.outcome})"
    word = Span("yes", "good") if found.holds else Span("no", "warn")
    if found.outcome == "undecided":
        word = Span("undecided", "bad")
    return Line(f"Testing for {found.macro}... ", word, Span(remark, "quiet"))


def catalogue(probes: Sequence[Probe], prefix: str) -> Iterator[Block]:
    rows: list[list[Cell]] = []
    for probe in probes:
        # --probe takes either, so the name is worth showing only where it is not the macro's own.
        name = "" if probe.macro == f"HAVE_{probe.name.upper()}" else f" [{probe.name}]"
        needs = f" (may need {' or '.join(probe.needs)})" if probe.needs else ""
        rows.append(
            [
                Span(prefix + probe.macro, "id"),
                Line(probe.description or str(probe.path), Span(name + needs, "quiet")),
            ]
        )
    yield Table(rows)


def builds(result: Builds, uses_cache: bool) -> Iterator[Block]:
    if result.device:
        yield heading(result.device)
    for built in result.files:
        yield from _built(built, uses_cache)


def _built(result: Built, uses_cache: bool) -> Iterator[Block]:
    notes = [counted(len(result.kernels), "kernel")] if result.ok else []
    if result.cache_note:
        notes.append(f"not cached: {result.cache_note}")
    elif uses_cache:
        notes.append("cache hit" if result.cached else "cache miss")
    yield Line()
    yield Line(verdict(result.ok), "  ", Span(result.path, "title"), f"  {', '.join(notes)}" if notes else "")
    yield from (Line(line.removesuffix("\r").expandtabs()) for line in result.log.split("\n") if line.strip())
    if result.kernels:
        header = [
            Span(each, "quiet") for each in ("kernel", "max work-group", "multiple", "local", "private")
        ]
        yield Table([header, *map(_row, result.kernels)], indent=2, right_aligned=range(1, 5))


def _row(kernel: KernelFacts) -> list[Cell]:
    counts = [
        "?" if each is None else str(each)
        for each in (kernel["work_group_size"], kernel["preferred_multiple"])
    ]
    sizes = [
        "?" if each is None else format_bytes(each)
        for each in (kernel["local_memory"], kernel["private_memory"])
    ]
    return [Span(kernel["name"], "id"), *counts, *sizes]
