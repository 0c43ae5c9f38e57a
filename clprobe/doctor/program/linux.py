"""Examines a program on Linux, with its variables and its user."""

import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

assert sys.platform != "win32"

from clprobe.common.problems import InputError, Problem
from clprobe.devices.selection import Selector
from clprobe.doctor.examination import Report
from clprobe.doctor.examination import examine as examine_here
from clprobe.doctor.facts import SYSTEM_LOADER
from clprobe.doctor.program import description, examination, rules
from clprobe.doctor.program.examination import Findings, InSession, Subject
from clprobe.doctor.program.records import Program
from clprobe.doctor.program.rules import Comparison
from clprobe.host.files import system_root
from clprobe.host.linux import imitation, inspection, processes, watching
from clprobe.host.linux.imitation import Surroundings


def examine(in_session: InSession, selector: Selector, subject: Subject) -> tuple[Report, list[Problem]]:
    watched = (
        watching.look_at(subject.pid)
        if subject.pid
        else watching.run(subject.words, subject.output_to_stderr)
    )
    ourselves = processes.read(os.getpid())
    if not ourselves:
        raise InputError("watching a program needs /proc")
    seen = description.main_process(watched)
    process = description.process_of(watched, seen, ourselves)
    program = description.describe(watched, seen, process, ourselves, subject.shown)
    place = imitation.of(process, ourselves) if process else None
    if place and not place.is_exact and not _has_our_drivers(program, place):
        place = None

    def examine_there(where: Surroundings) -> Findings:
        os.environ["CLPROBE_BUNDLED"] = (
            os.environ.get("CLPROBE_BUNDLED", "") if program.uses_pyopencl else "0"
        )
        work = partial(
            examination.examine_and_list,
            selector=selector,
            program=program,
            shell=ourselves.variables or {},
            is_exact=where.is_exact,
        )
        found, problems = in_session(work, Findings(Report()))
        return Findings(found.report, problems, found.platforms, found.retries)

    findings = imitation.run_in(place, partial(examine_there, place)) if place else None
    shell = None
    if findings is None:
        place, findings = (
            None,
            Findings(*in_session(partial(examine_here, selector=selector), Report())),
        )
    system = findings.report.system_loader
    program = examination.with_loader(program, system.path if system else "")
    if place and program.differences:
        shell, _ = in_session(partial(examination.listing_through, loader=SYSTEM_LOADER, settings={}), None)
    program = replace(
        program, platforms=findings.platforms, unseen=(*program.unseen, *_unseen(program, place))
    )
    comparison = Comparison(
        program=program,
        host=inspection.inspect(system_root(), ()),
        problems=tuple(findings.problems),
        system_loader=system,
        shell_platforms=shell,
        shell_drivers=() if place else tuple(examination.working_drivers(findings.report)),
        shell_nodes=tuple(description.gpu_nodes(Path("/"), ourselves)),
        retries=findings.retries,
        ran_as_its_user=place is not None and (place.user is not None or not program.is_another_users),
        loader_is_condas=os.path.isdir(Path(program.loader or "/").parent.parent / "conda-meta"),
    )
    return replace(findings.report, program=program), rules.diagnose(comparison)


def _has_our_drivers(program: Program, place: Surroundings) -> bool:
    """Whether a process outside its sandbox would find the same ones."""
    outside = set(description.registrations(Path("/"), place.variables))
    inside = {(driver.source, driver.library) for driver in program.drivers}
    return inside == outside and all(driver.state != "failed" for driver in program.drivers)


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
