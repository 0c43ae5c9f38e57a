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
from clprobe.doctor.facts import SYSTEM_LOADER, Listed
from clprobe.host import cpu_extra, icd_files, variables
from clprobe.host.operating_system import OS
from clprobe.host.processes import FoundFiles, HelperFailed, Imitation, Process, Watched, Watcher
from clprobe.program.ending import Ending
from clprobe.program.reach import description, linking
from clprobe.program.reach.records import Reach, ShellDriver, Tested, WorkingDevice, devices_in
from clprobe.worker.session import Session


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
                # Its own home is not ours to write to, and ours may be closed.
                if not self.imitation.is_exact:
                    os.environ["HOME"] = stack.enter_context(tempfile.TemporaryDirectory(prefix="clprobe-"))
                return self.in_session(work, otherwise)

        result: tuple[Any, Sequence[Problem]] = self.watcher.run_as(self.process, with_a_home)
        return result

    def examine(
        self, selector: Selector, is_driver_chosen: bool, session: Session
    ) -> tuple[Report, tuple[Listed, ...] | None]:
        report = examination.examine(session, selector, self.shell_values, is_driver_chosen)
        if any(problem.id in DEADLY for problem in session.problems):
            return report, None  # a listing would only meet that again
        return report, loaders.listing(session, self.loader)

    def find_cause(
        self, lost: set[str], system_loader: str, session: Session
    ) -> Mapping[str, str | None] | None:
        """The variables that bring the devices back. Empty if the system's loader does; None if nothing."""

        def helps(changes: Mapping[str, str | None], loader: str = self.loader) -> bool:
            return lost <= devices_in(loaders.listing(session, loader, changes))

        if needed := fewest_changes(self.shell_values, helps):
            return needed
        return {} if system_loader and helps({}, system_loader) else None


@dataclass(frozen=True)
class Subject:
    """The process that used OpenCL, and what it found."""

    process: Process
    folder: str
    files: FoundFiles
    reach: Reach
    was_started_by_us: bool
    is_driver_chosen: bool = False  # by its user, and the program got from it what it asked for


def subject_of(
    watcher: Watcher, watched: Watched, command: Sequence[str], added: Mapping[str, str] = {}
) -> Subject:
    """The variables that clprobe has `added` count as this shell has them."""
    ourselves = watcher.ourselves()

    def without_added(process: Process) -> Process:
        theirs, ours = process.environment or {}, ourselves.environment or {}
        undone = {name: ours.get(name) for name, value in added.items() if theirs.get(name) == value}
        return replace(process, environment=variables.changed(theirs, undone)) if undone else process

    watched = watched._replace(processes=list(map(without_added, watched.processes)))
    process = description.main_process(watched)
    folder = description.working_folder(process)
    environment = (ourselves if process.environment is None else process).environment or {}
    files = watcher.files_of(process, environment, folder, description.loader_of(process, folder))
    reach = description.describe(watched, process, files, ourselves, command)
    return Subject(process, folder, files, reach, bool(command))


def examine(
    watcher: Watcher, subject: Subject, ending: Ending, in_session: InSession, selector: Selector
) -> tuple[Report, Tested]:
    ourselves, process, folder, reach = watcher.ourselves(), subject.process, subject.folder, subject.reach
    system, _ = in_session(partial(loaders.describe, loader=SYSTEM_LOADER), None)
    tested = Tested(
        host=OS.inspect(()),
        system_loader=system,
        has_own_loader=bool(reach.loader and system and os.path.realpath(reach.loader) != system.path),
        loader_is_condas=bool(
            reach.loader and icd_files.conda_prefix_of(Path(reach.loader)) and not reach.uses_pyopencl
        ),
        loader_error=process.loader_error,
        shell_nodes=watcher.files_of(ourselves, ourselves.environment or {}, folder, None).device_files or (),
    )
    # One that wrote to the record, and ended before it was seen, had our user and no known sandbox.
    if process.found and (not process.rights or watcher.imitation(process, True).is_exact):
        tested = replace(
            tested,
            loader_error=linking.loader_error(process, reach, ending, folder),
            shadowings=tuple(linking.shadowings(process, reach, ending, folder)),
        )
    stand_in = _stand_in(watcher, in_session, subject)
    try:
        if any(not driver.source for driver in reach.drivers) and _is_gone(process, folder):
            raise HelperFailed("the folder in which it found its drivers is gone")
        if stand_in:
            report, tested = _in_its_environment(stand_in, selector, subject, tested)
        else:
            report, tested = _in_this_shell(in_session, selector, reach, tested)
    except HelperFailed as error:
        report, tested = _in_this_shell(in_session, selector, reach, replace(tested, helper_error=str(error)))
    passed = (result.device for result in report.results if result.device.id in report.limits)
    return report, replace(
        tested, working=tuple(WorkingDevice(device, report.limits[device.id]) for device in passed)
    )


def _is_gone(process: Process, folder: str) -> bool:
    setting = icd_files.IcdSearch().setting(process.environment or {})
    return (
        not process.root
        and setting != icd_files.IcdSearch().setting({})
        and not Path(folder, setting).exists()
    )


def _stand_in(watcher: Watcher, in_session: InSession, subject: Subject) -> _StandIn | None:
    """None where a fair picture would need libraries that it names, and we have rights that it lacks."""
    process, reach, files = replace(subject.process, folders=(subject.folder,)), subject.reach, subject.files
    theirs, ours = process.environment, watcher.ourselves().environment or {}
    if theirs is None:
        return None
    imitation = watcher.imitation(process, subject.was_started_by_us)
    if imitation.takes_user:  # another user's libraries must not see the rest
        ours = variables.shareable(ours)
    taken = variables.differing(theirs, ours)
    if not imitation.is_exact:
        outside = watcher.files_of(replace(process, root=None), theirs, process.folders[0], None)
        names_libraries = any(name in theirs for name in taken if name in variables.LOADING)
        has_other_drivers = outside.registrations != files.registrations
        if names_libraries or has_other_drivers or any(driver.state == "failed" for driver in reach.drivers):
            return None
        taken = [
            name
            for name in taken
            if name in variables.HARMLESS or (name in variables.LISTED and name not in theirs)
        ]
    environment = variables.changed(ours, {name: theirs.get(name) for name in taken})
    environment["CLPROBE_BUNDLED"] = "0"  # a program does not get clprobe's own runtime
    if reach.uses_pyopencl and ours.get("CLPROBE_BUNDLED") != "0":
        environment["CLPROBE_BUNDLED"] = cpu_extra.ONLY_PYOPENCLS
    process = replace(
        process,
        environment=environment,
        folders=process.folders if imitation.is_exact else (),
        rights=process.rights if imitation.takes_user else None,
    )
    loader = reach.loader if reach.loader and imitation.is_exact else SYSTEM_LOADER
    return _StandIn(watcher, in_session, process, imitation, loader, {name: ours.get(name) for name in taken})


def _in_its_environment(
    stand_in: _StandIn, selector: Selector, subject: Subject, tested: Tested
) -> tuple[Report, Tested]:
    reach, work = subject.reach, partial(stand_in.examine, selector, subject.is_driver_chosen)
    (report, listed), problems = stand_in.do(work, (Report(), None))
    if report.loader and report.loader.error:
        raise HelperFailed(f"clprobe's helper process failed: {report.loader.error}")
    tested, imitation, unseen = _with_report(reach, tested, report, problems), stand_in.imitation, []
    ran_as_its_user = imitation.takes_user or not reach.is_another_users
    if not ran_as_its_user:
        unseen.append(f"how the drivers behave for {reach.user}, as clprobe cannot run as that user")
    if not imitation.is_exact:
        unseen.append("not tested: its loader, caches and security limits")
    platforms = None if tested.only_the_program_loads else listed
    tested = replace(tested, platforms=platforms, unseen=tuple(unseen), ran_as_its_user=ran_as_its_user)
    if platforms is not None and (reach.differences or tested.has_own_loader):
        shell, _ = stand_in.in_session(partial(loaders.listing, loader=SYSTEM_LOADER), None)
        lost = devices_in(shell) - devices_in(platforms)
        system_loader = tested.system_loader.path if tested.system_loader and tested.has_own_loader else ""
        cause = stand_in.do(partial(stand_in.find_cause, lost, system_loader), None)[0] if lost else None
        tested = replace(tested, shell_platforms=shell, brings_devices_back=cause)
    return report, tested


def _in_this_shell(
    in_session: InSession, selector: Selector, reach: Reach, tested: Tested
) -> tuple[Report, Tested]:
    report, problems = in_session(partial(examination.examine, selector=selector), Report())
    has_more_rights = reach.variables is not None and not tested.helper_error
    why = ", as clprobe has more rights, and loads nothing that it names" if has_more_rights else ""
    return report, replace(
        _with_report(reach, tested, report, problems),
        unseen=(f"its platforms{why}. The drivers and devices shown are those of this shell",),
        shell_drivers=tuple(_working_drivers(report)),
        ran_as_its_user=False,
    )


def _with_report(reach: Reach, tested: Tested, report: Report, problems: Sequence[Problem]) -> Tested:
    loaded = {driver.library for driver in reach.drivers_in("loaded")}
    unloadable = {
        driver.library for driver in report.drivers if driver.state == "bad-library" and not driver.path
    }
    return replace(
        tested, problems=tuple(problems), only_the_program_loads=tuple(sorted(loaded & unloadable))
    )


def _working_drivers(report: Report) -> Iterator[ShellDriver]:
    for driver in report.drivers:
        passed = (result.device for result in report.results if result.ok)
        gpus = [device for device in passed if device.id in driver.devices and device.is_real_gpu]
        if driver.state == "ok" and not driver.bundled:
            yield ShellDriver(driver.library, bool(gpus), gpus[0].gpu_vendor if gpus else "")
