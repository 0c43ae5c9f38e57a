"""Puts all findings about the user's program together, each symptom under its cause."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from clprobe.common.findings import DEADLY
from clprobe.common.fixes import (
    Fix,
    MoveFile,
    RunWithDrivers,
    do,
    variables_in,
)
from clprobe.common.problems import Problem, Severity, has_error, with_causes_as_errors
from clprobe.doctor.fixes import advice
from clprobe.doctor.program import access_rules, call_rules, fixes, rerun_rules
from clprobe.doctor.program.facts import ProgramAndShell
from clprobe.doctor.program.records import ProgramDriver, devices_in, has_gpu
from clprobe.host import vendors
from clprobe.host.variables import FILENAMES, VENDORS
from clprobe.host.vendors import library_stem

_NOT_FOUND = 127
_SYSTEM_FOLDERS = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")


def diagnose(facts: ProgramAndShell) -> list[Problem]:
    specific = list(access_rules.diagnose(facts))
    findings = _with_broken_loads(facts, [*specific, *_usual_findings(facts, specific)])
    findings += _from_the_calls(facts, findings)
    findings = [replace(problem, fix=fixes.for_program(facts.program, problem.fix)) for problem in findings]
    findings = with_causes_as_errors([*_failure(facts, findings), *findings])
    return (
        rerun_rules.with_what_was_tried(findings, facts.program.reruns) if facts.program.reruns else findings
    )


def _with_broken_loads(facts: ProgramAndShell, findings: Sequence[Problem]) -> list[Problem]:
    """The linker has named the file that kept a driver from loading, which no guess from variables can."""
    program, findings = facts.program, list(findings)
    for driver in program.drivers_in("failed"):
        file, why = program.load_errors.get(driver.library, ("", ""))
        is_the_drivers_own = library_stem(file) == library_stem(driver.library)
        if "/" not in file or is_the_drivers_own or file.startswith(_SYSTEM_FOLDERS):
            continue
        has_others = has_gpu(program.platforms) or (
            program.drivers_in("loaded") and not vendors.of_library(driver.library)
        )
        severity: Severity = "warning" if has_others and not program.has_failed else "error"
        message = f"{file}, which the program brings, is too old for the driver {driver.library}"
        fix = do(MoveFile(file, f"{file}.disabled"), remark="the program then gets the system's newer one")
        cause = Problem("program-breaks-driver", severity, message, fix, (why,))
        roots = {
            finding.root for finding in findings if {driver.source, driver.library} & set(finding.drivers)
        }
        roots |= {
            finding.root
            for finding in findings
            if finding.id in ("program-lacks-devices", "program-lacks-drivers")
        }
        findings = [
            cause,
            *(finding.following(cause) if finding.root in roots else finding for finding in findings),
        ]
    return findings


def _from_the_calls(facts: ProgramAndShell, findings: Sequence[Problem]) -> list[Problem]:
    """Where the machine has a fault, the program's calls only show it."""
    program, faults = facts.program, list(filter(_keeps_it_from_working, findings))
    problems = list(call_rules.diagnose(program, facts.working))
    is_explained = bool(faults) or has_error(problems)
    if program.reruns and (found := rerun_rules.diagnose(program, program.reruns, is_explained)):
        found = replace(found, fix=fixes.for_program(program, found.fix) if program.changed else found.fix)
        problems.insert(0, found)
        faults = [found] if not faults or found.id == "program-kernel-bug" else faults
    is_symptom = (problem.severity == "error" or problem.id == "program-got-no-gpu" for problem in problems)
    return [
        problem.following(faults[0])
        if faults and follows and problem is not faults[0] and not problem.verified
        else problem
        for problem, follows in zip(problems, is_symptom, strict=True)
    ]


def _keeps_it_from_working(problem: Problem) -> bool:
    is_about_devices = problem.id.startswith("program-") or problem.id in (
        "no-working-device",
        "gpu-unserved",
    )
    return problem.severity == "error" and is_about_devices


def _usual_findings(facts: ProgramAndShell, specific: Sequence[Problem]) -> Iterator[Problem]:
    """Those of plain `doctor` that concern the program. Some only follow from what it lacks."""
    program = facts.program
    untrue = {problem.root for problem in facts.problems if _is_untrue_of_the_program(facts, problem)}
    nothing_works = {problem.root for problem in facts.problems if problem.id == "no-working-device"}
    lacks = next((problem for problem in specific if problem.id == "program-lacks-devices"), None)
    causes = set(facts.brings_devices_back or ())
    if lacks and causes:
        following = {problem.root for problem in facts.problems if causes & variables_in(problem.fix)}
        following |= set() if devices_in(program.platforms) else nothing_works
        if has_gpu(facts.shell_platforms) and not has_gpu(program.platforms):
            following |= {problem.root for problem in facts.problems if problem.vendor}
    for problem in (problem for problem in facts.problems if problem.root not in untrue):
        yield problem.following(lacks) if lacks and causes and problem.root in following else problem


def _is_untrue_of_the_program(facts: ProgramAndShell, problem: Problem) -> bool:
    program = facts.program
    if problem.id == "system-loader-missing":
        return bool(program.loader or program.missing_loaders)
    if problem.id == "no-driver":  # a loader of its own may find drivers where ours does not look
        return bool(devices_in(program.platforms))
    sources = {driver.source for driver in program.drivers if driver.library in facts.only_the_program_loads}
    return not {*sources, *facts.only_the_program_loads}.isdisjoint(problem.drivers)


def _failure(facts: ProgramAndShell, findings: Sequence[Problem]) -> Iterator[Problem]:
    program = facts.program
    where, fix_there = call_rules.at_the_end(program)
    if not program.has_failed:
        if program.ending == "interrupted" and program.calls and program.calls.in_progress:
            fix = Fix("Ignore this if it was working. If it hung, stop it with --deadline.")
            yield Problem("program-failed", "warning", program.end + where, fix)
        if program.was_cut_short and program.loader and program.ending == "exited":
            message = (
                f"{program.name} may have crashed: it did not end in the usual way, but its launcher did"
            )
            yield Problem("program-failed", "warning", message, Fix("Give clprobe the program itself."))
        return
    problem = Problem("program-failed", "error", program.end + where)
    tried = program.drivers_in("loaded", "failed")
    for deadly in (finding for finding in findings if finding.has(DEADLY)):
        if guilty := [driver for driver in tried if {driver.source, driver.library} & set(deadly.drivers)]:
            names = " and ".join(deadly.drivers)
            message = f"{program.end}; it loaded {names}, which fails without the program too"
            problem = replace(problem, message=message).following(deadly)
            yield replace(problem, fix=_without(facts, guilty) or problem.fix, verified=False)
            return
    cause = next(filter(_keeps_it_from_working, findings), None)
    has_only_a_status = program.ending == "exited" and not (program.calls and program.calls.failed)
    if cause and not (cause.id == "program-kernel-bug" and has_only_a_status):  # which may have any reason
        yield problem.following(cause)
        return
    if fix_there:
        yield replace(problem, fix=fix_there)
    elif has_error(findings):
        yield replace(problem, fix=Fix("Read the program's own messages, and fix the other errors."))
    else:
        why = (
            "no failed OpenCL call explains it"
            if program.calls and program.calls.devices
            else "clprobe's own kernel runs"
        )
        message = (
            problem.message if program.was_stopped else f"{problem.message}; the cause is unknown, as {why}"
        )
        yield replace(problem, message=message, fix=_next_step(facts, tried))


def _next_step(facts: ProgramAndShell, tried: Sequence[ProgramDriver]) -> Fix:
    program = facts.program
    if program.ulimits:
        return Fix(f"Try it without {' and '.join(f'`{limit}`' for limit in program.ulimits)}.")
    if program.status == _NOT_FOUND:
        return Fix("That status means that a command or a library was not found. Its messages say which.")
    if program.was_stopped:
        return Fix("If it is only slow, allow more time. Else read the program's own messages.")
    has_got_a_device = program.calls and program.calls.devices  # then no driver crashed it while starting
    may_be_a_driver = (
        program.ending == "crashed" and len(tried) > 1 and not (program.reruns or has_got_a_device)
    )
    if may_be_a_driver and (without := _without(facts, tried[-1:])):
        return replace(without, prose=f"shows whether {tried[-1].library} is to blame; --rerun tries each")
    return fixes.RERUN


def _without(facts: ProgramAndShell, drivers: Sequence[ProgramDriver]) -> Fix | None:
    """None where its launcher would undo that, or no driver would be left."""
    program = facts.program
    others = [
        driver.library for driver in program.drivers if driver not in drivers and driver.state != "failed"
    ]
    is_ours_to_set = not program.sandbox and not {VENDORS, FILENAMES} & set(program.changed)
    if not (others and program.command and is_ours_to_set and advice.on(facts.host).can_hide_drivers):
        return None
    return do(
        RunWithDrivers(tuple(dict.fromkeys(others)), program.command), remark="runs it without that driver"
    )
