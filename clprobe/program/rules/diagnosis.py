"""Puts all findings about the user's program together, each symptom under its cause."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from clprobe.common.findings import DEADLY
from clprobe.common.fixes import Fix, RunWithDrivers, disable, do, variables_in
from clprobe.common.problems import Problem, Severity, has_error, with_causes_as_errors
from clprobe.doctor.fixes import advice
from clprobe.host import vendors
from clprobe.host.variables import FILENAMES, VENDORS
from clprobe.program.calls import Calls
from clprobe.program.reach.records import ProgramDriver, Reach, devices_in, has_gpu
from clprobe.program.records import Program
from clprobe.program.rules import access, endings, fixes, replays, reruns, usage

_NOT_FOUND = 127
_ONE_DRIVER = re.compile(r"\.(icd|so[.\d]*)$")
_SYSTEM_FOLDERS = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")
_MACHINE_FAULTS = ("no-working-device", "gpu-unserved")
_KEEP_DEVICES_AWAY = (
    "gpu-unserved",
    "program-breaks-driver",
    "program-lacks-devices",
    "program-lacks-drivers",
    "program-lacks-nodes",
)
_MAY_HAVE_NO_EFFECT = ("program-kernel-bug", "program-used-released")


def diagnose(program: Program) -> list[Problem]:
    specific = list(access.diagnose(program))
    findings = _with_shadowings(program, [*specific, *_usual_findings(program, specific)])
    findings = _without_chosen_drivers(program, findings)
    findings += _from_the_calls(program, findings)
    findings = [replace(problem, fix=fixes.for_program(program, problem.fix)) for problem in findings]
    findings = with_causes_as_errors(list(_after_replays(program, [*_failure(program, findings), *findings])))
    return reruns.with_what_was_tried(findings, program.reruns) if program.reruns else findings


def is_driver_chosen(reach: Reach, calls: Calls | None) -> bool:
    """OCL_ICD_VENDORS names one driver, and the program lacked no device there."""
    if not (calls and calls.devices and _ONE_DRIVER.search((reach.variables or {}).get(VENDORS, ""))):
        return False
    return all(request.found for request in calls.requests)


def _without_chosen_drivers(program: Program, findings: list[Problem]) -> list[Problem]:
    """OCL_ICD_VENDORS is how users choose a driver. That is no fault if the program got what it asked for."""
    setting = (program.reach.variables or {}).get(VENDORS)
    if not (setting and program.devices and program.calls):
        return findings
    if not any(device.is_real_gpu for device in program.devices):
        hides_gpu = has_gpu(program.tested.shell_platforms) and not has_gpu(program.tested.platforms)
        hides_gpu |= any(problem.vendor and problem.root[0] == "drivers-hidden" for problem in findings)
        wants_gpu = any(request.type == "gpu" for request in program.calls.requests)
        is_folder = not _ONE_DRIVER.search(setting)  # as conda sets, unknown to its user
        if hides_gpu and (wants_gpu or is_folder):
            return findings
    chosen = {"drivers-hidden"}
    if set(program.tested.brings_devices_back or ()) == {VENDORS}:
        chosen.add("program-lacks-devices")
    return [problem for problem in findings if problem.root[0] not in chosen]


def _with_shadowings(program: Program, findings: list[Problem]) -> list[Problem]:
    """The linker has named the file that breaks a driver, which no guess from variables can."""
    for driver, file, error in program.tested.shadowings:
        has_others = has_gpu(program.tested.platforms) or (
            program.reach.drivers_in("loaded") and not vendors.of_library(driver.library)
        )
        severity: Severity = "warning" if has_others and not program.ending.is_failure else "error"
        message = f"{file}, which the program brings, is too old for the driver {driver.library}"
        fix = do(disable(file), remark="the program then gets the system's newer one")
        if file.startswith(_SYSTEM_FOLDERS):  # other programs need that file
            message = f"the program has loaded {file}, which is too old for the driver {driver.library}"
            fix = Fix(f"Start it with LD_PRELOAD set to the driver's own {os.path.basename(file)}.")
        cause = Problem("program-breaks-driver", severity, message, fix, (error,))
        roots = {
            finding.root
            for finding in findings
            if {driver.source, driver.library} & set(finding.drivers)
            or finding.id in ("program-lacks-devices", "program-lacks-drivers")
        }
        findings = [
            cause,
            *(finding.following(cause) if finding.root in roots else finding for finding in findings),
        ]
    return findings


def _from_the_calls(program: Program, findings: Sequence[Problem]) -> list[Problem]:
    """Where the machine has a fault, or a change helps, the program's calls only show that."""
    problems, cause = list(usage.diagnose(program)), _cause_among(program, findings)
    replayed = list(replays.diagnose(program, program.verification)) if program.verification else []
    change = program.reruns.helped if program.reruns else None
    if (
        change and change.is_tried and change.kind not in ("optimiser", "device")
    ):  # then the same driver works
        replayed = [problem for problem in replayed if problem.id != "program-driver-fault"]
    culprit = next((problem for problem in replayed if problem.severity == "error"), None)
    helped = reruns.diagnose(program.reruns) if program.reruns else None
    if helped and culprit and culprit.id == "program-driver-fault" and not culprit.verified:
        evidence = (*culprit.evidence, helped.message, *helped.evidence)
        cured = replace(culprit, fix=helped.fix, verified=helped.verified, evidence=evidence)
        replayed[replayed.index(culprit)], culprit, helped = cured, cured, None
    helped = helped and replace(helped, fix=fixes.for_program(program, helped.fix))

    def tied(problem: Problem) -> Problem:
        if problem.severity != "error" and problem.id != "program-got-no-gpu":
            return problem
        is_unexplained = problem.fix in (fixes.RERUN, fixes.VERIFY) or (
            culprit and culprit.id == "program-driver-fault" and problem.id == "program-build-failed"
        )
        root = culprit if culprit and is_unexplained else cause or helped
        return problem.following(root) if root else problem

    return [*replayed, *filter(None, [helped]), *map(tied, problems)]


def _after_replays(program: Program, findings: Sequence[Problem]) -> Iterator[Problem]:
    """No finding asks for what was done already."""
    rebuilt = program.verification.rebuilt if program.verification else None
    for finding in findings:
        if rebuilt and rebuilt.verdict != "driver-fault" and finding.id == "program-build-failed":
            finding = replace(finding, evidence=(*finding.evidence, rebuilt.words, *rebuilt.quoted))
        yield (
            replace(finding, fix=fixes.RERUN)
            if program.verification and finding.fix == fixes.VERIFY
            else finding
        )
    yield from replays.unchecked(program) if program.is_to_be_verified else ()


def _cause_among(program: Program, findings: Sequence[Problem]) -> Problem | None:
    """A program that went on with another device did not fail for lack of one."""
    has_gone_on = program.calls and (program.calls.builds or program.calls.kernels)
    is_ended_by_linker = program.ending.status == _NOT_FOUND

    def keeps_it_from_working(problem: Problem) -> bool:
        if has_gone_on and problem.id in _KEEP_DEVICES_AWAY and not is_ended_by_linker:
            return False
        if problem.id == "program-driver-fault" and program.reruns and program.reruns.has_useless_cure:
            return False
        return problem.severity == "error" and (
            problem.id.startswith("program-") or problem.id in _MACHINE_FAULTS
        )

    return next(filter(keeps_it_from_working, findings), None)


def _usual_findings(program: Program, specific: Sequence[Problem]) -> Iterator[Problem]:
    """Those of plain `doctor` that concern the program. Some only follow from what it lacks."""
    tested = program.tested
    untrue = {problem.root for problem in tested.problems if _is_untrue_of_the_program(program, problem)}
    nothing_works = {problem.root for problem in tested.problems if problem.id == "no-working-device"}
    lacks = next((problem for problem in specific if problem.id == "program-lacks-devices"), None)
    causes = set(tested.brings_devices_back or ())
    if lacks and causes:
        following = {problem.root for problem in tested.problems if causes & variables_in(problem.fix)}
        following |= set() if devices_in(tested.platforms) else nothing_works
        if has_gpu(tested.shell_platforms) and not has_gpu(tested.platforms):
            following |= {problem.root for problem in tested.problems if problem.vendor}
    for problem in (problem for problem in tested.problems if problem.root not in untrue):
        yield problem.following(lacks) if lacks and causes and problem.root in following else problem


def _is_untrue_of_the_program(program: Program, problem: Problem) -> bool:
    reach, tested = program.reach, program.tested
    if problem.id == "system-loader-missing":
        return bool(reach.loader or reach.missing_loaders)
    if problem.id == "no-driver":  # a loader of its own may find drivers where ours does not look
        return bool(devices_in(tested.platforms))
    sources = {driver.source for driver in reach.drivers if driver.library in tested.only_the_program_loads}
    return not {*sources, *tested.only_the_program_loads}.isdisjoint(problem.drivers)


def _failure(program: Program, findings: Sequence[Problem]) -> Iterator[Problem]:
    reach = program.reach
    moment = endings.last_moment(program)
    if not program.ending.is_failure:
        if program.ending.kind == "interrupted" and program.calls and program.calls.in_progress:
            fix = Fix("Ignore this if it was working. If it hung, stop it with --deadline.")
            yield Problem("program-failed", "warning", f"{program.ending}{moment.words}", fix)
        if program.ending.was_cut_short and reach.loader and program.ending.kind == "exited":
            message = f"{reach.name} was stopped by a signal, or crashed, and its launcher ended well"
            yield Problem(
                "program-failed",
                "warning",
                message,
                Fix("Ignore this if the launcher stops it. Else give clprobe the program itself."),
            )
        return
    problem = Problem("program-failed", "error", f"{program.ending}{moment.words}", evidence=moment.evidence)
    tried = reach.drivers_in("loaded", "failed")
    for deadly in (finding for finding in findings if finding.id in DEADLY):
        if guilty := [driver for driver in tried if {driver.source, driver.library} & set(deadly.drivers)]:
            names = " and ".join(deadly.drivers)
            message = f"{program.ending}; it loaded {names}, which fails without the program too"
            problem = replace(problem, message=message).following(deadly)
            yield replace(problem, fix=_without(program, guilty) or problem.fix, verified=False)
            return
    cause = _cause_among(program, findings)
    has_only_a_status = program.ending.kind == "exited" and not (program.calls and program.calls.failed)
    if cause and not (cause.id in _MAY_HAVE_NO_EFFECT and has_only_a_status):  # which may have any reason
        yield problem.following(cause)
        return
    if moment.fix:
        yield replace(problem, fix=moment.fix)
    elif has_error(findings):
        yield replace(problem, fix=Fix("Read the program's own messages, and fix the other errors."))
    else:
        why = (
            "no failed OpenCL call explains it"
            if program.calls and program.calls.devices
            else "clprobe's own kernel runs"
        )
        message = (
            problem.message
            if program.ending.was_stopped
            else f"{problem.message}; the cause is unknown, as {why}"
        )
        yield replace(problem, message=message, fix=_next_step(program, tried))


def _next_step(program: Program, tried: Sequence[ProgramDriver]) -> Fix:
    reach = program.reach
    if reach.ulimits:
        return Fix(f"Try it without {' and '.join(f'`{limit}`' for limit in reach.ulimits)}.")
    if program.ending.status == _NOT_FOUND:
        return Fix("That status means that a command or a library was not found. Its messages say which.")
    if program.ending.was_stopped:
        return Fix("If it is only slow, allow more time. Else read the program's own messages.")
    has_got_a_device = program.calls and program.calls.devices  # then no driver crashed it while starting
    may_be_a_driver = (
        program.ending.kind == "crashed" and len(tried) > 1 and not (program.reruns or has_got_a_device)
    )
    if may_be_a_driver and (without := _without(program, tried[-1:])):
        return replace(without, prose=f"shows whether {tried[-1].library} is to blame; --rerun tries each")
    return fixes.RERUN


def _without(program: Program, drivers: Sequence[ProgramDriver]) -> Fix | None:
    """None where its launcher would undo that, or no driver would be left."""
    reach = program.reach
    others = [
        driver.library for driver in reach.drivers if driver not in drivers and driver.state != "failed"
    ]
    is_ours_to_set = not reach.sandbox and not {VENDORS, FILENAMES} & set(reach.changed)
    if not (
        others and program.command and is_ours_to_set and advice.on(program.tested.host).can_hide_drivers
    ):
        return None
    return do(
        RunWithDrivers(tuple(dict.fromkeys(others)), program.command), remark="runs it without that driver"
    )
