"""The user's program in `doctor`'s report."""

from collections.abc import Iterator, Sequence
from itertools import starmap

from clprobe.common.text import counted
from clprobe.doctor.program.calls import Calls
from clprobe.doctor.program.records import Listed, Program, ProgramDriver
from clprobe.host.processes import DeviceFile
from clprobe.render.document import Cell, Line, Span, Style

_MOST_LINES = 6
_STYLES: dict[str, Style] = {"loaded": "good", "failed": "bad"}


def rows(program: Program) -> Iterator[list[Cell]]:
    service = f", service {program.service}" if program.service else ""
    yield ["name", Line(program.name, Span(f"  process {program.pid}{service}", "quiet"))]
    yield ["state", Span(program.end, "bad") if program.has_failed else program.end]
    if program.missing_loaders:
        yield ["loader", Span(f"not found: {', '.join(program.missing_loaders)}", "bad")]
    elif program.libraries_are_known:
        yield ["loader", program.loader or "none"]
    yield from _listed("drivers", list(map(_driver, program.drivers)))
    if program.platforms is not None:
        yield from _listed("platforms", list(starmap(_platform, enumerate(program.platforms))))
    if program.user:
        groups = f"  groups {', '.join(program.groups)}" if program.groups else ""
        yield ["user", Line(program.user, Span(groups, "quiet"))]
    if program.nodes is not None:
        yield ["GPU files", ", ".join(map(_node, program.nodes)) or "none"]
    if program.variables is not None:
        yield from _listed(
            "variables", [Line(f"{name}={value}") for name, value in program.variables.items()]
        )
    if program.sandbox and program.sandbox != "unknown":
        yield ["sandbox", program.sandbox]
    if program.differences or program.variables is not None:
        differences = [Line(difference) for difference in program.differences]
        yield from _listed("differs", differences, "nothing: same environment as this shell")
    for words in program.unseen:
        label, _, rest = words.partition(": ") if words.startswith("not tested") else ("not seen", "", words)
        yield [label, Span(rest, "warn")]


def call_rows(calls: Calls) -> Iterator[list[Cell]]:
    yield ["asked for", ", ".join(dict.fromkeys(request.type for request in calls.requests)) or "no device"]
    devices = [
        Line(device.name, Span(f"  {device.type} on {device.platform}", "quiet")) for device in calls.devices
    ]
    yield from _listed("opened", devices)
    failed = sum(build.count for build in calls.builds if build.error)
    seconds = sum(build.seconds for build in calls.builds)
    builds = f"{sum(build.count for build in calls.builds):,} in {seconds:.1f} s"
    yield [
        "builds",
        Line(builds, Span(f", {failed:,} failed" if failed else "", "warn")) if calls.builds else "none",
    ]
    busiest = sorted(calls.kernels, key=lambda kernel: -kernel.launches)
    kernels = [
        Line(kernel.name, Span(f"  launched {counted(kernel.launches, 'time')}", "quiet"))
        for kernel in busiest
    ]
    yield from _listed("kernels", _shortened(kernels))
    failures = [
        Line(f"{call.call}: {call.error}", Span(f"  {counted(call.count, 'time')}", "quiet"))
        for call in calls.failed
    ]
    yield from _listed("failed", _shortened(failures), "")
    yield from _listed("still in", _shortened([Line(call.call) for call in calls.in_progress]), "")


def _shortened(lines: list[Line]) -> list[Line]:
    return (
        lines
        if len(lines) <= _MOST_LINES
        else [*lines[: _MOST_LINES - 1], Line(f"and {len(lines) - _MOST_LINES + 1:,} more")]
    )


def _listed(label: str, lines: Sequence[Line], otherwise: str = "none") -> Iterator[list[Cell]]:
    if not lines and otherwise:
        yield [label, otherwise]
    for index, line in enumerate(lines):
        yield ["" if index else label, line]


def _node(node: DeviceFile) -> str:
    return f"{node.path} (closed to it)" if node.can_open is False else node.path


def _driver(driver: ProgramDriver) -> Line:
    state = Span(driver.state.replace("-", " "), _STYLES.get(driver.state, "warn"))
    return Line(state, f"  {driver.library}", Span(f"  {driver.source}" if driver.source else "", "quiet"))


def _platform(index: int, platform: Listed) -> Line:
    devices = ", ".join(platform.devices) or "no devices"
    return Line(Span(str(index), "id"), f" {platform.name}", Span(f"  {devices}", "quiet"))
