"""The user's program in `doctor`'s report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import starmap

from clprobe.common.text import counted
from clprobe.doctor.facts import Listed
from clprobe.host.processes import DeviceFile
from clprobe.program.calls import Calls
from clprobe.program.reach.records import ProgramDriver
from clprobe.program.records import Program
from clprobe.program.reruns.records import Reruns
from clprobe.render.document import Cell, Line, Span, Style

_MOST_LINES = 6
_EMPTY_CACHES = "They were empty. If its results were right this time, suspect an old cache."
_STYLES: dict[str, Style] = {"loaded": "good", "failed": "bad"}


def json_fields(program: Program) -> dict[str, object]:
    reach, ending = program.reach, program.ending
    return {
        "name": reach.name,
        "pid": reach.pid,
        "ending": ending.kind,
        "status": ending.status,
        "signal": ending.signal,
        "user": reach.user,
        "groups": reach.groups,
        "variables": reach.variables,
        "sandbox": reach.sandbox,
        "service": reach.service,
        "loader": reach.loader,
        "missing_loaders": reach.missing_loaders,
        "drivers": reach.drivers,
        "nodes": reach.nodes,
        "platforms": program.tested.platforms,
        "differences": program.differences,
        "unseen": program.unseen,
        "calls": program.calls,
        "reruns": program.reruns,
        "launches": (program.verification and program.verification.launches) or None,
    }


def sections(program: Program) -> dict[str, list[list[Cell]]]:
    return {
        "Program": list(_rows(program)),
        **({"Calls": list(_call_rows(program.calls))} if program.calls else {}),
        **({"Caches": [[_EMPTY_CACHES]]} if program.is_to_be_verified and program.verification else {}),
        **({"Reruns": list(_rerun_rows(program.reruns))} if program.reruns else {}),
    }


def _rows(program: Program) -> Iterator[list[Cell]]:
    reach, tested = program.reach, program.tested
    service = f", service {reach.service}" if reach.service else ""
    yield ["name", Line(reach.name, Span(f"  process {reach.pid}{service}", "quiet"))]
    yield ["state", Span(str(program.ending), "bad") if program.ending.is_failure else str(program.ending)]
    if reach.missing_loaders:
        yield ["loader", Span(f"not found: {', '.join(reach.missing_loaders)}", "bad")]
    elif reach.libraries is not None:
        yield ["loader", reach.loader or "none"]
    yield from _listed("drivers", list(map(_driver, reach.drivers)))
    if tested.platforms is not None:
        yield from _listed("platforms", list(starmap(_platform, enumerate(tested.platforms))))
    if reach.user:
        groups = f"  groups {', '.join(reach.groups)}" if reach.groups else ""
        yield ["user", Line(reach.user, Span(groups, "quiet"))]
    if reach.nodes is not None:
        yield ["GPU files", ", ".join(map(_node, reach.nodes)) or "none"]
    if reach.variables is not None:
        yield from _listed("variables", [Line(f"{name}={value}") for name, value in reach.variables.items()])
    if reach.sandbox and reach.sandbox != "unknown":
        yield ["sandbox", reach.sandbox]
    if program.differences or reach.variables is not None:
        differences = [Line(difference) for difference in program.differences]
        yield from _listed("differs", differences, "nothing: same environment as this shell")
    for words in program.unseen:
        label, _, rest = words.partition(": ") if words.startswith("not tested") else ("not seen", "", words)
        yield [label, Span(rest, "warn")]


def _call_rows(calls: Calls) -> Iterator[list[Cell]]:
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


def results(program: Program) -> str:
    """For the last line."""
    if not (verification := program.verification):
        return "results not checked: add --verify" if program.calls and program.calls.working_devices else ""
    against = Counter(
        launch.evidence.references[0].name
        if launch.evidence.references and launch.verdict != "repeats"
        else ""
        for launch in verification.checked
    )
    parts = (
        f"{count:,} against {name}" if name else f"{count:,} only on the same device"
        for name, count in against.most_common()
    )
    checked, total = len(verification.checked), verification.launch_count
    words = f"{checked:,} of {total:,} launch{'es' * (total != 1)} checked"
    return f"{words} ({', '.join(parts)}), {total - checked:,} not" if checked else words


def _rerun_rows(reruns: Reruns) -> Iterator[list[Cell]]:
    for run, count in Counter(reruns.runs).items():
        outcome = Span(run.outcome.replace("-", " "), "good" if run.outcome == "worked" else "warn")
        yield [outcome, Line(run.change, Span(f"  {count} times" if count > 1 else "", "quiet"))]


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
