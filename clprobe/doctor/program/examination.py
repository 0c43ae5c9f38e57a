"""Examines the machine as the user's program has it, and finds what differs from this shell."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from clprobe.common.findings import DEADLY
from clprobe.common.problems import Problem
from clprobe.devices.selection import Selector
from clprobe.doctor import examination
from clprobe.doctor.collect import loaders
from clprobe.doctor.collect.experiments import fewest_changes
from clprobe.doctor.examination import InSession, Report
from clprobe.doctor.facts import SYSTEM_LOADER
from clprobe.doctor.program import description
from clprobe.doctor.program.facts import ProgramAndShell, ShellDriver
from clprobe.doctor.program.failed_calls import WorkingDevice
from clprobe.doctor.program.records import Listed, Program, devices_in
from clprobe.host import icd_files, variables
from clprobe.host.operating_system import OS
from clprobe.host.processes import FoundFiles, HelperFailed, Imitation, Process, Watched, Watcher
from clprobe.worker.session import Session


@dataclass(frozen=True)
class _Examined:
    report: Report
    platforms: tuple[Listed, ...] | None = None


@dataclass(frozen=True)
class _StandIn:
    """Works as the program would."""

    watcher: Watcher
    in_session: InSession
    process: Process  # with only what may be taken from the program
    imitation: Imitation
    loader: str
    shell_values: Mapping[str, str | None]  # of the variables that differ

    def do(self, work: Callable[[Session], Any], otherwise: Any) -> tuple[Any, Sequence[Problem]]:
        def with_a_home() -> Any:
            with ExitStack() as stack:
                if (
                    not self.imitation.is_exact
                ):  # its own home is not ours to write to, and ours may be closed
                    os.environ["HOME"] = stack.enter_context(tempfile.TemporaryDirectory(prefix="clprobe-"))
                return self.in_session(work, otherwise)

        result: tuple[Any, Sequence[Problem]] = self.watcher.run_as(self.process, with_a_home)
        return result

    def examine(self, selector: Selector, session: Session) -> _Examined:
        report = examination.examine(session, selector, self.shell_values)
        if any(problem.has(DEADLY) for problem in session.problems):
            return _Examined(report)  # a listing would only meet that again
        return _Examined(report, loaders.listing(session, self.loader))

    def find_cause(
        self, lost: set[str], system_loader: str, session: Session
    ) -> Mapping[str, str | None] | None:
        """The variables that bring the devices back. Empty if the system's loader does; None if nothing."""

        def helps(changes: Mapping[str, str | None], loader: str = self.loader) -> bool:
            return lost <= devices_in(loaders.listing(session, loader, changes))

        if needed := fewest_changes(self.shell_values, helps):
            return needed
        return {} if system_loader and helps({}, system_loader) else None


def examine(
    watcher: Watcher, watched: Watched, command: Sequence[str], in_session: InSession, selector: Selector
) -> tuple[Report, ProgramAndShell]:
    ourselves, process = watcher.ourselves(), description.main_process(watched)
    folder, ours = description.working_folder(process), ourselves.environment or {}
    loader = description.loader_of(process, folder)
    files = watcher.files_of(
        process, ours if process.environment is None else process.environment, folder, loader
    )
    program = description.describe(watched, process, files, ourselves, command)
    system, _ = in_session(partial(loaders.describe, loader=SYSTEM_LOADER), None)
    if loader and system and os.path.realpath(loader) != system.path:
        differences = (*program.differences, "its loader is not the system's")
        program = replace(program, has_own_loader=True, differences=differences)
    stand_in = _stand_in(watcher, in_session, replace(process, folders=(folder,)), program, files)
    facts = ProgramAndShell(
        program=program,
        host=OS.inspect(()),
        system_loader=system,
        shell_nodes=watcher.files_of(ourselves, ours, folder, None).device_files or (),
        loader_is_condas=bool(
            loader and icd_files.conda_prefix_of(Path(loader)) and not program.uses_pyopencl
        ),
    )
    try:
        if any(not driver.source for driver in program.drivers) and _is_gone(process, folder):
            raise HelperFailed("the folder in which it found its drivers is gone")
        report, facts = (
            _in_its_environment(stand_in, selector, facts)
            if stand_in
            else _in_this_shell(in_session, selector, facts)
        )
    except HelperFailed as error:
        report, facts = _in_this_shell(in_session, selector, replace(facts, helper_error=str(error)))
    passed = (result.device for result in report.results if result.device.id in report.limits)
    return report, replace(
        facts, working=tuple(WorkingDevice(device, report.limits[device.id]) for device in passed)
    )


def _is_gone(process: Process, folder: str) -> bool:
    setting = icd_files.IcdSearch().setting(process.environment or {})
    return (
        not process.root
        and setting != icd_files.IcdSearch().setting({})
        and not Path(folder, setting).exists()
    )


def _stand_in(
    watcher: Watcher, in_session: InSession, process: Process, program: Program, files: FoundFiles
) -> _StandIn | None:
    """None where a fair picture would need libraries that it names, and we have rights that it lacks."""
    theirs, ours = process.environment, watcher.ourselves().environment or {}
    if theirs is None:
        return None
    imitation = watcher.imitation(process, bool(program.command))
    if imitation.takes_user:  # another user's libraries must not see the rest
        ours = variables.shareable(ours)
    taken = variables.differing(theirs, ours)
    if not imitation.is_exact:
        outside = watcher.files_of(replace(process, root=None), theirs, process.folders[0], None)
        names_libraries = any(name in theirs for name in taken if name in variables.LOADING)
        has_other_drivers = outside.registrations != files.registrations
        if (
            names_libraries
            or has_other_drivers
            or any(driver.state == "failed" for driver in program.drivers)
        ):
            return None
        taken = [
            name
            for name in taken
            if name in variables.HARMLESS or (name in variables.LISTED and name not in theirs)
        ]
    environment = variables.changed(ours, {name: theirs.get(name) for name in taken})
    environment["CLPROBE_BUNDLED"] = ours.get("CLPROBE_BUNDLED", "") if program.uses_pyopencl else "0"
    process = replace(
        process,
        environment=environment,
        folders=process.folders if imitation.is_exact else (),
        rights=process.rights if imitation.takes_user else None,
    )
    loader = program.loader if program.loader and imitation.is_exact else SYSTEM_LOADER
    return _StandIn(watcher, in_session, process, imitation, loader, {name: ours.get(name) for name in taken})


def _in_its_environment(
    stand_in: _StandIn, selector: Selector, facts: ProgramAndShell
) -> tuple[Report, ProgramAndShell]:
    examined, problems = stand_in.do(partial(stand_in.examine, selector), _Examined(Report()))
    if examined.report.loader and examined.report.loader.error:
        raise HelperFailed(f"clprobe's helper process failed: {examined.report.loader.error}")
    facts, imitation = _with_report(facts, examined.report, problems), stand_in.imitation
    program, unseen = facts.program, []
    ran_as_its_user = imitation.takes_user or not program.is_another_users
    if not ran_as_its_user:
        unseen.append(f"how the drivers behave for {program.user}, as clprobe cannot run as that user")
    if not imitation.is_exact:
        unseen.append("not tested: its loader, caches and security limits")
    platforms = None if facts.only_the_program_loads else examined.platforms
    program = replace(program, platforms=platforms, unseen=(*program.unseen, *unseen))
    facts = replace(facts, program=program, ran_as_its_user=ran_as_its_user)
    if platforms is not None and program.differences:
        shell, _ = stand_in.in_session(partial(loaders.listing, loader=SYSTEM_LOADER), None)
        lost = devices_in(shell) - devices_in(platforms)
        system_loader = facts.system_loader.path if facts.system_loader and program.has_own_loader else ""
        cause = stand_in.do(partial(stand_in.find_cause, lost, system_loader), None)[0] if lost else None
        facts = replace(facts, shell_platforms=shell, brings_devices_back=cause)
    return examined.report, facts


def _in_this_shell(
    in_session: InSession, selector: Selector, facts: ProgramAndShell
) -> tuple[Report, ProgramAndShell]:
    report, problems = in_session(partial(examination.examine, selector=selector), Report())
    facts = _with_report(facts, report, problems)
    has_more_rights = facts.program.variables is not None and not facts.helper_error
    why = ", as clprobe has more rights, and loads nothing that it names" if has_more_rights else ""
    unseen = f"its platforms{why}. The drivers and devices shown are those of this shell"
    program = replace(facts.program, unseen=(*facts.program.unseen, unseen))
    return report, replace(
        facts, program=program, shell_drivers=tuple(_working_drivers(report)), ran_as_its_user=False
    )


def _with_report(facts: ProgramAndShell, report: Report, problems: Sequence[Problem]) -> ProgramAndShell:
    loaded = {driver.library for driver in facts.program.drivers if driver.state == "loaded"}
    unloadable = {
        driver.library for driver in report.drivers if driver.state == "bad-library" and not driver.path
    }
    return replace(facts, problems=tuple(problems), only_the_program_loads=tuple(sorted(loaded & unloadable)))


def _working_drivers(report: Report) -> Iterator[ShellDriver]:
    for driver in report.drivers:
        passed = (result.device for result in report.results if result.ok)
        gpus = [device for device in passed if device.id in driver.devices and device.is_real_gpu]
        if driver.state == "ok" and not driver.bundled:
            yield ShellDriver(driver.library, bool(gpus), gpus[0].gpu_vendor if gpus else "")
