"""All that is known of the user's program, for `--report` and `--json`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from clprobe.common.problems import Problem, has_error
from clprobe.common.text import counted, first_few
from clprobe.doctor.examination import Report
from clprobe.host.processes import DeviceFile
from clprobe.program import signatures
from clprobe.program.calls import Calls
from clprobe.program.reach.records import ProgramDriver
from clprobe.program.records import Program
from clprobe.program.reruns.records import Reruns
from clprobe.program.rules.failed_builds import errors_of
from clprobe.render.document import Cell, Line, Span, Style

Rows = Mapping[str, Sequence[Line]]  # by label

_MOST_LINES = 40
_MOST_BUILDS = 3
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


def table_rows(rows: Rows) -> list[list[Cell]]:
    return [
        ["" if index else label, line]
        for label, lines in rows.items()
        for index, line in enumerate(_shortened(lines))
    ]


def sections(program: Program, machine: Report) -> dict[str, list[list[Cell]]]:
    """Without the drivers and variables that the machine's sections have already."""
    reach, calls, listed = program.reach, program.calls, {driver.library for driver in machine.drivers}
    rows = {"state": [state(program)], **surroundings(program), **limits_of_the_view(program)}
    others = [driver for driver in reach.drivers if driver.state != "loaded" or driver.library not in listed]
    loaded = len(reach.drivers) - len(others)
    rows["drivers"] = [*[Line(f"loaded {loaded} of those above")] * bool(loaded), *map(driver_line, others)]
    if machine.system and machine.system.variables == reach.variables:
        del rows["variables"]
    return {
        "Program": table_rows(rows),
        **({"Calls": table_rows(_calls(calls))} if calls else {}),
        **({"Failed builds": builds} if calls and (builds := list(_failed_builds(calls))) else {}),
        **({"Reruns": list(rerun_rows(program.reruns))} if program.reruns else {}),
    }


def state(program: Program) -> Line:
    reach, ending = program.reach, program.ending
    remarks = [reach.name] * (ending.subject != reach.name)
    remarks += [f"process {reach.pid}"] * (ending.kind == "running")
    remarks += [f"service {reach.service}"] * bool(reach.service)
    words = Span(str(ending), "bad" if ending.is_failure else "")
    return Line(words, Span(f"  {', '.join(remarks)}" if remarks else "", "quiet"))


def surroundings(program: Program) -> dict[str, Sequence[Line]]:
    """What is not known has no line."""
    reach, platforms = program.reach, program.tested.platforms
    loader = Line(reach.loader or "none")
    if reach.missing_loaders:
        loader = Line(Span(f"not found: {', '.join(reach.missing_loaders)}", "bad"))
    user = Line(
        reach.user or "", Span(f"  groups {', '.join(reach.groups)}" if reach.groups else "", "quiet")
    )
    return {
        "loader": [loader] * (bool(reach.missing_loaders) or reach.libraries is not None),
        "drivers": list(map(driver_line, reach.drivers)) or [Line("none")],
        "platforms": [
            Line(platform.name, Span(f"  {', '.join(platform.devices) or 'no devices'}", "quiet"))
            for platform in platforms or ()
        ]
        or [Line("none")] * (platforms is not None),
        "user": [user] * bool(reach.user),
        "GPU files": [Line(", ".join(map(_node, reach.nodes or ())) or "none")] * (reach.nodes is not None),
        "variables": [Line(f"{name}={value}") for name, value in (reach.variables or {}).items()],
        "sandbox": [Line(reach.sandbox or "")] * (reach.sandbox not in (None, "unknown")),
        "differs": [Line(difference) for difference in program.differences]
        or [Line("nothing: same environment as this shell")] * (reach.variables is not None),
    }


def limits_of_the_view(program: Program) -> Rows:
    rows: dict[str, list[Line]] = {}
    for words in program.unseen:
        label, _, rest = words.partition(": ") if words.startswith("not tested") else ("not seen", "", words)
        rows.setdefault(label, []).append(Line(Span(rest, "warn")))
    return rows | {"caches": [Line(_EMPTY_CACHES)] * bool(program.is_to_be_verified and program.verification)}


def builds_line(calls: Calls) -> Line:
    failed = sum(build.count for build in calls.builds if build.error)
    seconds = sum(build.seconds for build in calls.builds)
    words = f"{sum(build.count for build in calls.builds):,} in {seconds:.1f} s" if calls.builds else "none"
    return Line(words, Span(f", {failed:,} failed" if failed else "", "warn"))


def _calls(calls: Calls) -> Rows:
    return {
        "asked for": [
            Line(", ".join(dict.fromkeys(request.type for request in calls.requests)) or "no device")
        ],
        "opened": [Line(f"{device.name}  {device.type} on {device.platform}") for device in calls.devices],
        "builds": [builds_line(calls)],
        "kernels": [
            Line(f"{kernel.name}  launched {counted(kernel.launches, 'time')}")
            for kernel in sorted(calls.kernels, key=lambda kernel: -kernel.launches)
        ],
        "failed": [
            Line(f"{call.call}: {call.error}  {counted(call.count, 'time')}") for call in calls.failed
        ],
        "still in": [Line(call.call) for call in calls.in_progress],
    }


def _failed_builds(calls: Calls) -> Iterator[list[Cell]]:
    """The last ones, and those that never ended."""
    unbuilt = [build for build in calls.builds if build.error or not build.has_ended]
    for build in sorted(unbuilt, key=lambda build: build.time)[-_MOST_BUILDS:]:
        # The record does not tell which parts a link had.
        is_link = "LINK" in (build.error or "")
        parts = [part for part in calls.builds if part.time < build.time] if is_link else [build]
        device = calls.device(build.device)
        kernels = signatures.kernels_in("\n".join(part.source for part in parts))
        yield from table_rows(
            {
                "build": [Line(build.error or "did not end", f" on {device.name}" if device else "")],
                "options": [Line(build.options)] * bool(build.options),
                "built before" if is_link else "kernels": [Line(first_few(kernels, _MOST_LINES))]
                * bool(kernels),
                "errors": [Line(error) for error in errors_of(build) or ["the driver gave no log"]],
            }
        )


def what_was_checked(program: Program, problems: Sequence[Problem]) -> str:
    """For the last line."""
    if not (verification := program.verification):
        if has_error(problems):
            return ""
        if not program.calls:
            return "only the drivers were checked"
        return "results not checked: add --verify" if program.calls.working_devices else ""
    if not (verification.launch_count or program.is_to_be_verified):
        return ""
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


def rerun_rows(reruns: Reruns) -> Iterator[list[Cell]]:
    for run, count in Counter(reruns.runs).items():
        outcome = Span(run.outcome.replace("-", " "), "good" if run.outcome == "worked" else "warn")
        yield [outcome, Line(run.change, Span(f"  {count} times" if count > 1 else "", "quiet"))]


def _shortened(lines: Sequence[Line]) -> Sequence[Line]:
    return (
        lines
        if len(lines) <= _MOST_LINES
        else [*lines[: _MOST_LINES - 1], Line(f"and {len(lines) - _MOST_LINES + 1:,} more")]
    )


def _node(node: DeviceFile) -> str:
    return f"{node.path} (closed to it)" if node.can_open is False else node.path


def driver_line(driver: ProgramDriver) -> Line:
    state = Span(driver.state.replace("-", " "), _STYLES.get(driver.state, "warn"))
    return Line(state, f"  {driver.library}", Span(f"  {driver.source}" if driver.source else "", "quiet"))
