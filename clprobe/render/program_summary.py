"""`doctor -- PROGRAM` on one screen: what the program did, and then the cause."""

from collections.abc import Iterator, Sequence

from clprobe.common.problems import Problem, by_cause
from clprobe.common.text import counted, first_few
from clprobe.program.calls import Calls
from clprobe.program.records import Program
from clprobe.render import program as parts
from clprobe.render.document import Block, Line, Span, Table
from clprobe.render.problems import problems as problem_lines

_MOST_NAMES = 3
_LOST = ("program-lacks-devices", "program-lacks-drivers", "program-skips-drivers")
_CLOSED = ("device-node-denied", "device-node-missing", "program-lacks-nodes")
# The findings on which each row of the program's surroundings bears.
_BEARS_ON = {
    "loader": ("program-loader-old", "program-skips-drivers"),
    "drivers": ("program-lacks-drivers", "program-skips-drivers", "program-breaks-driver"),
    "platforms": ("program-lacks-devices", "program-got-no-gpu", "program-first-platform"),
    "user": _CLOSED,
    "GPU files": _CLOSED,
    "sandbox": (*_LOST, *_CLOSED),
    "differs": (*_LOST, "variable-differs", "program-unseen"),
}


def report(program: Program, problems: Sequence[Problem]) -> Iterator[Block]:
    groups = by_cause(problems)
    shown = [problem for group in groups if _may_concern(program, group) for problem in group]
    others = [group[0].id for group in groups if not _may_concern(program, group)]
    rows = {"program": [parts.state(program)], **_work(program), **_surroundings(program, shown)}
    rows |= parts.limits_of_the_view(program)
    if others:
        names = first_few(list(dict.fromkeys(others)), _MOST_NAMES)
        rows["machine"] = [
            Line(Span(f"{counted(len(others), 'other warning')}, which --report shows: {names}", "quiet"))
        ]
    yield Table(parts.table_rows({label[0].upper() + label[1:]: lines for label, lines in rows.items()}))
    if program.reruns:
        yield Line("Reruns")
        yield Table(list(parts.rerun_rows(program.reruns)), indent=2)
    yield from problem_lines(shown, are_spaced=True)
    yield Line()


def _may_concern(program: Program, group: Sequence[Problem]) -> bool:
    """A warning about the machine does not, if the program got on without that driver or card."""
    of_the_machine = {problem.root for problem in program.tested.problems}
    if any(problem.severity == "error" or problem.id.startswith("program-") for problem in group):
        return True
    if group[0].root not in of_the_machine or (program.ending.is_failure and not program.devices):
        return True
    has_gpu = any(device.is_real_gpu for device in program.devices)
    drivers = {device.driver for device in program.devices}
    return any((problem.vendor and not has_gpu) or drivers & set(problem.drivers) for problem in group)


def _work(program: Program) -> parts.Rows:
    if not (calls := program.calls):
        return {}
    tested = {(device.name, device.platform): device for device, _ in program.tested.working}
    devices = []
    for device in calls.working_devices or calls.devices:
        ours = tested.get((device.name, device.platform))
        words = f"  {ours.kind if ours else device.type} on {device.platform}"
        devices.append(
            Line(device.name, Span(words + (f", driver {ours.driver_version}" if ours else ""), "quiet"))
        )
    if not devices:
        return {"device": [Line("none was opened")]}
    return {"device": devices, "builds": [parts.builds_line(calls)], "launches": [_launches(calls)]}


def _launches(calls: Calls) -> Line:
    busiest = sorted(calls.kernels, key=lambda kernel: -kernel.launches)
    names = list(dict.fromkeys(kernel.name for kernel in busiest))
    count = sum(kernel.launches for kernel in busiest)
    return Line(f"{count:,} ({first_few(names, _MOST_NAMES)})" if count else "none")


def _surroundings(program: Program, shown: Sequence[Problem]) -> parts.Rows:
    ids = {problem.id for problem in shown}
    wanted = {label for label, findings in _BEARS_ON.items() if ids.intersection(findings)}
    is_device_unknown = not program.calls or (program.ending.is_failure and not program.calls.devices)
    if is_device_unknown and program.reach.loader:
        wanted.add("platforms" if program.tested.platforms else "drivers")
    has_machine_error = any(
        problem.severity == "error" and not problem.id.startswith("program-") for problem in shown
    )
    if has_machine_error and program.differences:  # this shell may not have that error
        wanted.add("differs")
    if "drivers" in wanted:
        wanted.discard("platforms")
    return {label: lines for label, lines in parts.surroundings(program).items() if label in wanted}
