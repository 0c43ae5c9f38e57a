"""`build`: the listing, the table by device, JUnit and the dependency file."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from clprobe.commands.build import Builds
from clprobe.common.files import to_bytes
from clprobe.common.problems import InputError, Problem
from clprobe.common.text import counted, format_bytes
from clprobe.compiler import buildlog
from clprobe.compiler.build.results import Built, BuiltKernel
from clprobe.render import junit as junit_xml
from clprobe.render.devices import copies, headings
from clprobe.render.document import STOPPED, Block, Cell, Closing, Line, Span, Table, verdict, verdict_of

_MAKE_ESCAPES = str.maketrans({" ": "\\ ", "\t": "\\\t", "#": "\\#", ":": "\\:", "$": "$$"})


class BuildView(NamedTuple):
    all_devices: bool
    quiet: bool
    verbose: bool
    uses_cache: bool


def report(builds: Builds, view: BuildView) -> Iterator[Block]:
    if not view.quiet or view.all_devices:
        yield from headings([result.device for result in builds.results])
    if view.all_devices:
        yield from _matrix(builds, view)
        yield from _logs(builds, view)
        return
    for built in builds.files:
        if _is_notable(built) or not (view.quiet or built.interrupted):
            yield from _listing(built, view)


def closing(builds: Builds, problems: Sequence[Problem]) -> Closing | None:
    files, devices = builds.files, len(builds.results)
    where = f" on each of {devices} devices" if devices > 1 else ""
    good, unfinished = sum(built.ok for built in files), sum(built.interrupted for built in files)
    failed, warnings = len(files) - good - unfinished, sum(built.warning_count for built in files)
    errors = sum(problem.severity == "error" for problem in problems)
    trouble = (
        f"but with {counted(errors, 'error')} and" if errors and good == len(files) else f"{failed} failed,"
    )
    trouble += f" {unfinished} not finished," if unfinished else ""
    built = f"{good} of {counted(len(files), 'file')} built{where}"
    line = Line(verdict_of(problems), f"  {built}, {trouble} {counted(warnings, 'warning')}")
    return Closing(line) if files else None


def _is_notable(built: Built) -> bool:
    return not (built.ok or built.interrupted) or built.warning_count > 0


def _listing(built: Built, view: BuildView) -> Iterator[Block]:
    notes = [counted(len(built.kernels), "kernel")] if built.ok else []
    if built.cache_note:
        notes.append(f"not cached: {built.cache_note}")
    elif view.uses_cache:
        notes.append("cache hit" if built.cached else "cache miss")
    if not view.quiet:
        yield Line()
    yield Line(verdict(built.ok), "  ", Span(built.title, "title"), f"  {', '.join(notes)}" if notes else "")
    yield from _log_lines(built, view)
    if built.kernels and not view.quiet:
        yield _kernel_table(built.kernels)


def _log_lines(built: Built, view: BuildView) -> Iterator[Line]:
    log = built.log if view.verbose else buildlog.without_chatter(built.log)
    for line in filter(str.strip, log.split("\n")):
        is_message = re.search(r"(?i)(error|warning|note) *:", line)  # else it may be source, above its caret
        yield Line(line.removesuffix("\r").expandtabs(), verbatim=not is_message)


def _kernel_table(kernels: Sequence[BuiltKernel]) -> Table:
    def count(value: int | None) -> str:
        return "?" if value is None else str(value)

    def size(value: int | None) -> str:
        return "?" if value is None else format_bytes(value)

    columns = {
        "max work-group": [count(kernel.work_group_size) for kernel in kernels],
        "multiple": [count(kernel.preferred_multiple) for kernel in kernels],
        "local": [size(kernel.local_memory) for kernel in kernels],
        "private": [size(kernel.private_memory) for kernel in kernels],
    }
    if any(kernel.required_work_group_size for kernel in kernels):
        columns["required"] = [
            "x".join(map(str, kernel.required_work_group_size or "-")) for kernel in kernels
        ]
    if any(kernel.registers for kernel in kernels):
        columns["registers"] = [count(kernel.registers) for kernel in kernels]
        columns["spills"] = [size(kernel.spilled) for kernel in kernels]
    rows: list[list[Cell]] = [[Span(title, "quiet") for title in ("kernel", *columns)]]
    for kernel, *cells in zip(kernels, *columns.values(), strict=True):
        rows.append([Span(kernel.name, "id"), *cells])
    return Table(rows, indent=2, right_aligned=range(1, len(columns) + 1))


def _matrix(builds: Builds, view: BuildView) -> Iterator[Block]:
    def cell(built: Built) -> Span:
        if built.interrupted:
            return STOPPED
        return Span("WARNING", "warn") if built.ok and built.warning_count else verdict(built.ok)

    rows: list[list[Cell]] = [
        [worst.title, *(cell(result.files[index]) for result in builds.results)]
        for index, worst in enumerate(builds.files)
        if not view.quiet or _is_notable(worst)
    ]
    if rows:
        yield Line()
        yield Table([["", *(Span(result.device.id, "id") for result in builds.results)], *rows])
        yield from copies((result.device, result.copied_from) for result in builds.results)


def _logs(builds: Builds, view: BuildView) -> Iterator[Block]:
    for index, worst in enumerate(builds.files):
        agreeing: dict[object, tuple[Built, list[str]]] = {}
        for result in builds.results:
            built = result.files[index]
            if any(_log_lines(built, view)) and (view.verbose or _is_notable(built)):
                agreeing.setdefault(_comparable_log(built, view), (built, []))[1].append(result.device.id)
        for built, ids in agreeing.values():
            yield Line()
            yield Line(Span(worst.title, "title"), " on ", Span(", ".join(ids), "id"))
            yield from _log_lines(built, view)


def _comparable_log(built: Built, view: BuildView) -> object:
    """Drivers that agree still differ in their notes, quoted lines and warning flags."""
    messages = {
        (diagnostic.file, diagnostic.line, diagnostic.severity, diagnostic.message.partition(" [-W")[0])
        for diagnostic in built.diagnostics
        if diagnostic.severity != "note"
    }
    return built.ok, frozenset(messages) if messages and not view.verbose else built.log


def junit(builds: Builds, problems: Sequence[Problem], strict: bool) -> bytes:
    cases = []
    for result in builds.results:
        for built in result.files:
            name, log = f"{built.path} on {result.device.lasting_title}", buildlog.without_chatter(built.log)
            if built.interrupted:
                cases.append(junit_xml.Case(name, "skipped", "the run was interrupted"))
            elif built.device_failure and not built.fault:
                cases.append(junit_xml.Case(name, "error", str(built.device_failure)))
            elif built.fault:
                message = buildlog.first_error(log) or built.fault.detail
                cases.append(junit_xml.Case(name, "failure", message, log))
            elif strict and built.warning_count:
                text = "\n".join([*(message for _, message in built.warnings), log])
                cases.append(junit_xml.Case(name, "failure", counted(built.warning_count, "warning"), text))
            else:
                cases.append(junit_xml.Case(name, "passed", properties={"copied_from": result.copied_from}))
    return junit_xml.report("build", cases, problems)


def depfile(target: Path, inputs: Sequence[Path]) -> bytes:
    """Each input is a target too, so that Make does not stop at a header that has been deleted."""
    if any("\n" in str(path) for path in (target, *inputs)):
        raise InputError("a path contains a line break, which a dependency file cannot express")
    name, *names = (path.as_posix().translate(_MAKE_ESCAPES) for path in (target, *inputs))
    rule = f"{name}:" + "".join(f" \\\n  {source}" for source in names) + "\n"
    return to_bytes(rule + "".join(f"{source}:\n" for source in names))
