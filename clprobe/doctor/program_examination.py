"""`doctor -- PROGRAM` and `doctor --pid`: the examination from where the user's program stands."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from clprobe.common.problems import InputError, Problem
from clprobe.devices.selection import Selector
from clprobe.doctor.collect import loaders, program_facts, surroundings
from clprobe.doctor.collect.surroundings import Surroundings
from clprobe.doctor.collect.watching import Watched
from clprobe.doctor.conclude import program as rules
from clprobe.doctor.conclude.program import Comparison, Retry
from clprobe.doctor.examination import Report, examine
from clprobe.doctor.facts import SYSTEM_LOADER
from clprobe.doctor.program import Listed, Program
from clprobe.host import machine, processes, registry, variables
from clprobe.worker.session import Session

# Runs work in a session of its own, and gives its result with the problems that it reported.
InSession = Callable[[Callable[[Session], Any], Any], tuple[Any, Sequence[Problem]]]


@dataclass(frozen=True)
class _Findings:
    report: Report
    problems: Sequence[Problem] = ()
    platforms: tuple[Listed, ...] | None = None
    retries: tuple[Retry, ...] = ()


def run(
    in_session: InSession, selector: Selector, watched: Watched, command: Sequence[str]
) -> tuple[Report, list[Problem]]:
    ourselves = processes.read(os.getpid())
    if not ourselves:
        raise InputError("watching a program needs /proc")
    seen = program_facts.main_process(watched)
    process = program_facts.process_of(watched, seen, ourselves)
    program = program_facts.describe(watched, seen, process, ourselves, command)
    place = surroundings.of(process, ourselves) if process else None
    if place and not place.is_exact and not _has_our_drivers(program, place):
        place = None

    def examine_there(where: Surroundings) -> _Findings:
        os.environ["CLPROBE_BUNDLED"] = (
            os.environ.get("CLPROBE_BUNDLED", "") if program.uses_pyopencl else "0"
        )
        work = partial(
            _examine, selector=selector, program=program, shell=ourselves.variables or {}, place=where
        )
        found, problems = in_session(work, _Findings(Report()))
        return _Findings(found.report, problems, found.platforms, found.retries)

    findings = surroundings.run_in(place, partial(examine_there, place)) if place else None
    shell = None
    if findings is None:
        place, findings = None, _Findings(*in_session(partial(examine, selector=selector), Report()))
    system = findings.report.system_loader
    program = _with_loader(program, system.path if system else "")
    if place and program.differences:
        shell, _ = in_session(partial(_listing, loader=SYSTEM_LOADER, settings={}), None)
    program = replace(
        program, platforms=findings.platforms, unseen=(*program.unseen, *_unseen(program, place))
    )
    comparison = Comparison(
        program=program,
        host=machine.inspect(registry.system_root(), ()),
        problems=tuple(findings.problems),
        system_loader=system,
        shell_platforms=shell,
        shell_drivers=() if place else tuple(_working_drivers(findings.report)),
        shell_nodes=tuple(program_facts.gpu_nodes(Path("/"), ourselves)),
        retries=findings.retries,
        ran_as_its_user=place is not None and (place.user is not None or not program.is_another_users),
        loader_is_condas=os.path.isdir(Path(program.loader or "/").parent.parent / "conda-meta"),
    )
    return replace(findings.report, program=program), rules.diagnose(comparison)


def _examine(
    session: Session, selector: Selector, program: Program, shell: Mapping[str, str], place: Surroundings
) -> _Findings:
    report = examine(session, selector)
    loader = program.loader if program.loader and place.is_exact else SYSTEM_LOADER
    if any(problem.id in rules.DEADLY for problem in session.problems):
        return _Findings(report)  # a listing would only meet that again
    platforms = _listing(session, loader, {})
    changes = [
        {name: shell.get(name)}
        for name in program.changed
        if name in (*variables.LOADING, *variables.HARMLESS)
    ]
    if len(changes) > 1:
        changes.append({name: value for change in changes for name, value in change.items()})
    retries = [Retry(change, _listing(session, loader, change)) for change in changes]
    if (
        report.system_loader
        and report.system_loader.path not in ("", os.path.realpath(loader))
        and program.loader
    ):
        retries.append(Retry({}, _listing(session, report.system_loader.path, {})))
    return _Findings(report, platforms=platforms, retries=tuple(retries))


def _listing(session: Session, loader: str, settings: dict[str, str | None]) -> tuple[Listed, ...] | None:
    package = os.path.dirname(loader).removesuffix("/.libs")
    # pyopencl tells its loader where the bundled runtime is.
    home = {"PYOPENCL_HOME": package} if package.endswith("/pyopencl") else {}
    target = loaders.as_programs_have_it(loader, {**home, **settings})
    listing = loaders.listing(session, target)
    session.dismiss(lambda worker: worker.target == target)
    return listing


def _has_our_drivers(program: Program, place: Surroundings) -> bool:
    """Whether a process outside its sandbox would find the same ones."""
    outside = set(program_facts.registrations(Path("/"), place.variables))
    inside = {(driver.source, driver.library) for driver in program.drivers}
    return inside == outside and all(driver.state != "failed" for driver in program.drivers)


def _with_loader(program: Program, system_loader: str) -> Program:
    if not program.loader or os.path.realpath(program.loader) == system_loader:
        return program
    difference = "its loader is not the system's"
    return replace(program, has_own_loader=True, differences=(*program.differences, difference))


def _working_drivers(report: Report) -> list[rules.ShellDriver]:
    gpus = {result.device.id for result in report.results if result.ok and result.device.is_real_gpu}
    vendor_of = {result.device.id: result.device.gpu_vendor for result in report.results}
    return [
        rules.ShellDriver(
            driver.source,
            driver.library,
            not gpus.isdisjoint(driver.devices),
            vendor_of.get(driver.devices[0], ""),
        )
        for driver in report.drivers
        if driver.state == "ok" and not driver.bundled
    ]


def _unseen(program: Program, place: Surroundings | None) -> list[str]:
    if not place:
        why = (
            ""
            if program.variables is None
            else ", as clprobe has more rights, and loads nothing that it names"
        )
        return [f"its platforms{why}. The drivers and devices shown are those of this shell"]
    unseen = []
    if program.is_another_users and not place.user:
        unseen.append(f"how the drivers behave for {program.user}, who cannot run this copy of clprobe")
    if not place.is_exact:
        unseen.append(
            "the effect of its loader, cache folders and restraints: only its harmless variables were tried"
        )
    return unseen
