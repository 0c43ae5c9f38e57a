from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from clprobe.commands import choice, sharing
from clprobe.common.fixes import Fix
from clprobe.common.grouping import grouped
from clprobe.common.problems import INTERNAL, Problem, has_error, suggestion
from clprobe.common.text import counted
from clprobe.compiler.build.builder import Builder
from clprobe.compiler.build.job import BuildJob
from clprobe.compiler.build.results import Built
from clprobe.compiler.probes import catalogue, trial
from clprobe.compiler.probes.trial import Answer
from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.devices.selection import Selector
from clprobe.doctor import explain
from clprobe.doctor.rules import faults
from clprobe.doctor.trying import Work
from clprobe.host import ulimits
from clprobe.worker.session import Session
from clprobe.worker.status import INVALID_OPTIONS, OUT_OF_RESOURCES


@dataclass(frozen=True)
class DeviceBuilds:
    device: Device
    ok: bool
    files: Sequence[Built]
    copied_from: str | None


@dataclass(frozen=True)
class Builds:
    device: Device | None = None  # the best
    files: Sequence[Built] = ()  # the worst result of each file
    results: Sequence[DeviceBuilds] = ()
    binary: bytes | None = field(default=None, metadata=INTERNAL)


def run(
    session: Session, selector: Selector, job: BuildJob, all_devices: bool, on_program: Callable[[str], None]
) -> Builds:
    chosen = choice.require(session, selector, fresh=True)
    devices = choice.for_compiling(session, chosen, "build", all_devices)

    cannot_run: set[Device] = set()

    def passes_again(connection: Connection, device: Device) -> bool:
        if device in cannot_run:
            return trial.ask(connection, catalogue.baseline(), "").supported
        return not trial.build_control(connection)

    def unbuilt(device: Device, answer: Answer) -> list[Built]:
        cannot_run.add(device)
        cause = answer.fault or f"cannot run a trivial kernel: {answer.detail}"
        return [
            Built(program.name, program.title, ok=False, device_failure=cause) for program in job.programs
        ]

    def build_all(connection: Connection) -> list[Built]:
        return Builder(connection, job).build_all(on_program)

    results = [
        DeviceBuilds(device, all(built.ok for built in files), files, copied_from)
        for device, files, copied_from in sharing.ask(session, devices, all_devices, build_all, unbuilt)
    ]
    failed = {
        result.device: built.device_failure
        for result in results
        for built in result.files
        if built.device_failure
    }
    work = Work("a trivial kernel", passes_again)
    session.report(*explain.failures(session, chosen.inventory, list(failed.items()), work))
    session.report(*_merged_problems(job, results))
    if job.lists_inputs and (doubt := job.inputs().doubt):
        session.report(Problem("depfile-incomplete", "warning", f"the dependencies may lack a file: {doubt}"))
    worst = [
        min(builds, key=lambda built: (built.ok, built.interrupted, -built.warning_count))
        for builds in zip(*(result.files for result in results), strict=True)
    ]
    if job.is_strict:
        session.report(*explain.incidents(session))
        session.report(*_strictness(session.problems, worst))
    return Builds(chosen.best[0], worst, results, worst[0].binary)


def _problems(job: BuildJob, result: DeviceBuilds) -> Iterator[Problem]:
    for built in result.files:
        for name, message in built.warnings:
            yield Problem(name, "warning", message)
        fault = built.fault
        if not fault or built.device_failure:
            continue
        if fault.status == OUT_OF_RESOURCES and fault.phase == "build":  # Intel and Mesa say no more
            message = f"{built.title} needs more than the device has: {fault.detail}"
            fix = "Most often that is local memory. `clprobe info --prop local_mem` shows the limit."
            yield Problem("build-failed", "error", message, Fix(fix), fault.quoted)
        elif fault.kind == "rejected":
            fix = f"The driver refuses one of these options: {job.options}"
            if refused := built.refused_options:
                which = "this option" if len(refused) == 1 else "these options"
                fix = f"The driver refuses {which}: {' '.join(refused)}"
            elif fault.status not in INVALID_OPTIONS:
                fix = ""
            yield Problem("build-failed", "error", f"{built.title} does not build: {fault.detail}", Fix(fix))
        else:
            problem = faults.of_fault(fault, ulimits.tight())
            fix = (
                "Other kernels build there. Check this file's local memory and required work-group size "
                "against the limits in `clprobe info`. Else try other options, "
                "or report the file to the driver's vendor."
            )
            yield replace(problem, fix=problem.fix or Fix(fix))
    kernel_names = {kernel.name for built in result.files for kernel in built.kernels}
    for name in job.required_kernels if result.ok else ():
        if name not in kernel_names:
            fix = f"{suggestion(name, kernel_names)}Kernels: {', '.join(sorted(kernel_names)) or 'none'}."
            yield Problem("kernel-missing", "error", f"no kernel is called {name!r}", Fix(fix))


def _merged_problems(job: BuildJob, results: Sequence[DeviceBuilds]) -> Iterator[Problem]:
    """With several devices, each problem is reported once, with the devices that have it."""
    owners = grouped((problem, result.device.id) for result in results for problem in _problems(job, result))
    for problem, ids in owners.items():
        where = f"on {', '.join(ids)}: " if len(results) > 1 else ""
        yield replace(problem, message=where + problem.message)


def _strictness(problems: Sequence[Problem], files: Sequence[Built]) -> Iterator[Problem]:
    count = sum(problem.severity == "warning" for problem in problems)
    count += sum(built.warning_count - len(built.warnings) for built in files)
    if count and not has_error(problems):
        yield Problem("strict", "error", f"--strict fails on the {counted(count, 'warning')}")
