from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from clprobe.commands import choice
from clprobe.common.problems import INTERNAL, Problem, suggestion
from clprobe.compiler.build.builder import Builder, Built
from clprobe.compiler.build.job import Job
from clprobe.devices import fanout
from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.devices.selection import Selector
from clprobe.doctor import advice, explain
from clprobe.worker.session import Session


@dataclass(frozen=True)
class Builds:
    device: Device | None = None
    files: Sequence[Built] = ()
    binary: bytes | None = field(default=None, metadata=INTERNAL)


def run(session: Session, selector: Selector, job: Job, on_file: Callable[[str], None]) -> Builds:
    chosen = choice.require(session, selector, fresh=True)
    device = chosen.only("build")

    def build_all(connection: Connection) -> list[Built]:
        return Builder(session, connection, job).build_all(on_file)

    (files,) = fanout.on_devices(session, build_all, [device])
    failure = next((built.device_failure for built in files if built.device_failure), "")
    if failure:
        session.report(explain.failure(session, chosen.inventory, device, failure))
    for built in files:
        session.report(*_problems(job, built))
    session.report(*_missing_kernels(job, files))
    return Builds(device, files, files[0].binary)


def _problems(job: Job, built: Built) -> list[Problem]:
    fault = built.fault
    if not fault:
        return [] if built.kernels else [Problem("no-kernels", "warning", f"{built.path} holds no kernel")]
    if built.device_failure:
        return []
    if fault.kind != "rejected":
        problem = advice.of_fault(fault)
        fix = (
            "The file is what the compiler fails on: try other options, or report it to the driver's vendor."
        )
        return [replace(problem, fix=problem.fix or fix)]
    fix = ""
    if "CL_INVALID_BUILD_OPTIONS" in fault.detail:
        fix = f"The driver refuses one of these options: {job.options}"
    return [Problem("build-failed", "error", f"{built.path} does not build: {fault.detail}", fix)]


def _missing_kernels(job: Job, files: Sequence[Built]) -> list[Problem]:
    if not all(built.ok for built in files):
        return []
    found = {kernel["name"] for built in files for kernel in built.kernels}
    listed = f"Kernels: {', '.join(sorted(found)) or 'none'}."
    return [
        Problem("kernel-missing", "error", f"no kernel is called {name!r}", suggestion(name, found) + listed)
        for name in job.required_kernels
        if name not in found
    ]
