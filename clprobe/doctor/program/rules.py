"""Findings about the user's own program."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from string import digits
from typing import NamedTuple

from clprobe.common.findings import DEADLY
from clprobe.common.fixes import Fix, JoinGroup, RunWithDrivers, SetToNewFolder, SetVariable, do, run
from clprobe.common.problems import Problem, Severity, with_causes_as_errors
from clprobe.doctor.facts import PLAIN_LOADER, SYSTEM_LOADER, Loader
from clprobe.doctor.fixes import advice, remedies, sandboxes
from clprobe.doctor.program import fixes
from clprobe.doctor.program.records import Listed, Program, ProgramDriver, devices_in
from clprobe.host import variables, vendors
from clprobe.host.processes import DeviceFile
from clprobe.host.records import Host
from clprobe.host.variables import FILENAMES, VENDORS
from clprobe.host.vendors import library_stem

_NOT_FOUND = 127


class ShellDriver(NamedTuple):
    library: str
    has_gpu: bool
    vendor: str


@dataclass(frozen=True, kw_only=True)
class ProgramAndShell:
    program: Program
    host: Host  # as this shell has it
    problems: tuple[Problem, ...] = ()  # of the usual rules
    system_loader: Loader | None = None
    shell_platforms: tuple[Listed, ...] | None = None
    shell_drivers: tuple[ShellDriver, ...] = ()  # that work; given only where its platforms are not known
    shell_nodes: tuple[DeviceFile, ...] = ()
    # The shell's values of the variables that do. Empty: the system's loader does. None: nothing does.
    brings_devices_back: Mapping[str, str | None] | None = None
    only_the_program_loads: tuple[str, ...] = ()  # drivers, as through its RPATH
    helper_error: str = ""
    ran_as_its_user: bool = True
    loader_is_condas: bool = False


def diagnose(facts: ProgramAndShell) -> list[Problem]:
    rules = (_loader, _no_opencl, _not_examined, _lost_devices, _lost_drivers, _hidden_nodes, _closed_nodes)
    specific = [
        problem
        for rule in (*rules, _first_platform, _in_a_service, _skipped_drivers)
        for problem in rule(facts)
    ]
    findings = [*specific, *_usual_findings(facts, specific)]
    findings = [replace(problem, fix=fixes.for_program(facts.program, problem.fix)) for problem in findings]
    return with_causes_as_errors([*_failure(facts, findings), *findings])


def _usual_findings(facts: ProgramAndShell, specific: Sequence[Problem]) -> Iterator[Problem]:
    """Those of plain `doctor` that concern the program. Some only follow from what it lacks."""
    program = facts.program
    untrue = {problem.root for problem in facts.problems if _is_untrue_of_the_program(facts, problem)}
    nothing_works = {problem.root for problem in facts.problems if problem.id == "no-working-device"}
    lacks = next((problem for problem in specific if problem.id == "program-lacks-devices"), None)
    causes = set(facts.brings_devices_back or ())
    if lacks and causes:
        following = {problem.root for problem in facts.problems if causes & _variables_in(problem.fix)}
        following |= set() if devices_in(program.platforms) else nothing_works
        if _has_gpu(facts.shell_platforms) and not _has_gpu(program.platforms):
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


def _variables_in(fix: Fix) -> set[str]:
    return {step.name for step in fix.steps if isinstance(step, SetVariable | SetToNewFolder)}


def _loader(facts: ProgramAndShell) -> Iterator[Problem]:
    program, system = facts.program, facts.system_loader
    if program.missing_loaders:
        fix = advice.on(facts.host).loader()
        message = f"{program.name} looked for {' and '.join(program.missing_loaders)}, and found no loader"
        has_system_loader = bool(system and system.path)
        if program.sandbox and has_system_loader:
            fix = Fix(f"Add an OpenCL loader to its sandbox, under the name {program.missing_loaders[0]}.")
        elif PLAIN_LOADER in program.missing_loaders and SYSTEM_LOADER not in program.missing_loaders:
            fix = remedies.install(
                "loader-link", facts.host, f"Make {PLAIN_LOADER} a link to {SYSTEM_LOADER}, beside it."
            )
            message += f"; there is only {SYSTEM_LOADER}" if has_system_loader else ""
        elif has_system_loader:
            fix = Fix(f"The system has {SYSTEM_LOADER}. Use that name, or get a loader for its architecture.")
        yield Problem("program-loader-missing", "error", message, fix)
    elif program.loader_error and program.has_failed:
        message = f"the loader that {program.name} found is too old for it: {program.loader_error}"
        fix = advice.on(facts.host).later_loader(program)
        yield Problem("program-loader-old", "error", message, fix)


def _no_opencl(facts: ProgramAndShell) -> Iterator[Problem]:
    program = facts.program
    if program.loader or program.missing_loaders or program.loader_error or _in_state(program, "loaded"):
        return
    if not program.libraries_are_known and program.variables is None:
        fix = Fix("Run `clprobe doctor` where it runs.")
        fix = advice.on(facts.host).more_rights if program.is_another_users else fix
        yield Problem("program-unseen", "error", f"clprobe could see too little of {program.name}", fix)
    elif program.ending == "running" and program.command:
        fix = run("clprobe", "doctor", "--pid", str(program.pid), remark="once it is at work")
        yield Problem("program-unseen", "warning", f"{program.name} has not loaded OpenCL so far", fix)
    elif program.may_be_missed and not program.has_failed:
        message = "no use of OpenCL was seen, but a process left no complete trace of its libraries"
        fix = Fix("Give clprobe the program itself, without its launcher. Or use --pid while it runs.")
        yield Problem("program-unseen", "warning", message, fix)
    elif not program.has_failed:
        message = f"{program.name} was not seen to load OpenCL"
        fix = Fix("Switch OpenCL on in its settings, and check that it was built with OpenCL.")
        yield Problem("program-no-opencl", "warning", message, fix)


def _not_examined(facts: ProgramAndShell) -> Iterator[Problem]:
    if facts.helper_error:
        message = f"the program's environment could not be tested: {facts.helper_error}"
        fix = Fix("Only this shell's environment was tested. Look at the differences above.")
        yield Problem("program-unseen", "warning", message, fix)
    elif facts.program.is_another_users and facts.program.variables is not None and not facts.ran_as_its_user:
        fix = Fix(f"Run `clprobe doctor` as {facts.program.user}, from a copy that this user can read.")
        yield Problem("program-unseen", "warning", f"no driver was tested as {facts.program.user}", fix)
    for other in facts.program.other_environments:
        fix = Fix("To test that environment, give clprobe that process alone.")
        yield Problem("program-unseen", "warning", other, fix)
    if libraries := " and ".join(facts.only_the_program_loads):
        message = f"{libraries} was not tested: the program loads it, but clprobe cannot"
        fix = Fix("To test it, add its folder and those of its libraries to LD_LIBRARY_PATH.")
        yield Problem("program-unseen", "warning", message, fix)


def _has_gpu(platforms: Sequence[Listed] | None) -> bool:
    return any(platform.has_gpu for platform in platforms or ())


def _in_state(program: Program, *states: str) -> list[ProgramDriver]:
    return [driver for driver in program.drivers if driver.state in states]


def _lost_devices(facts: ProgramAndShell) -> Iterator[Problem]:
    program, changes = facts.program, facts.brings_devices_back
    lost = devices_in(facts.shell_platforms) - devices_in(program.platforms)
    if program.platforms is None or not lost:
        return
    has_lost_all_gpus = _has_gpu(facts.shell_platforms) and not _has_gpu(program.platforms)
    severity: Severity = "error" if has_lost_all_gpus or not devices_in(program.platforms) else "warning"
    message = f"{program.name} does not get {', '.join(sorted(lost))}, which this shell has"
    if changes is None:
        fix = Fix("Remove the differences above one by one, and try again.")
        problem = Problem("program-lacks-devices", severity, message, fix, program.differences)
        denied = next((other for other in facts.problems if other.id == "device-node-denied"), None)
        yield problem.following(denied) if denied else problem
        return
    cause, fix = " with ".join(changes), do(*(SetVariable(name, value) for name, value in changes.items()))
    tried = (other.fix for other in facts.problems if other.id == "variable-differs")
    fix = next((fuller for fuller in tried if set(changes) < _variables_in(fuller)), fix)
    if not changes:
        cause, fix = f"its loader, {program.loader}", _system_loader_instead(facts)
    evidence = ("with this fix, the program finds these devices",)
    yield Problem("program-lacks-devices", severity, f"{message}; the cause is {cause}", fix, evidence)


def _system_loader_instead(facts: ProgramAndShell) -> Fix:
    program, system = facts.program, facts.system_loader
    if facts.loader_is_condas:
        return remedies.CONDA_BRIDGE
    if not system or program.uses_pyopencl:
        return Fix("Update the package that brings this loader.")
    return advice.on(facts.host).system_loader_instead(program.loader or "", system.path)


def _lost_drivers(facts: ProgramAndShell) -> Iterator[Problem]:
    """Without its platforms, the libraries must tell."""
    program = facts.program
    usable = {
        library_stem(driver.library) for driver in _in_state(program, "loaded", "not-loaded", "unknown")
    }
    lost = [driver for driver in facts.shell_drivers if library_stem(driver.library) not in usable]
    if not lost or program.variables is None:
        return
    kept = [driver for driver in facts.shell_drivers if driver not in lost]
    is_serious = not usable or (
        any(driver.has_gpu for driver in lost)
        and not any(driver.has_gpu for driver in kept)
        and all(driver.source for driver in program.drivers)
    )
    message = f"{program.name} lacks {', '.join(driver.library for driver in lost)}, which this shell has"
    if changed := [
        name for name in program.changed if name in variables.LOADING and program.sandbox in (None, "unknown")
    ]:
        fix = do(*(SetVariable(name, facts.host.environment.get(name)) for name in changed))
        message += f"; the most likely cause is {' or '.join(changed)}"
    elif program.sandbox:
        fix = sandboxes.driver_for(program.sandbox, max(lost, key=lambda driver: driver.has_gpu).vendor)
        message += "; its sandbox has different files"
    else:
        fix = Fix("Remove the differences above one by one, and try again.")
    yield Problem("program-lacks-drivers", "error" if is_serious else "warning", message, fix)


def _hidden_nodes(facts: ProgramAndShell) -> Iterator[Problem]:
    program = facts.program
    given = {node.path for node in program.nodes or ()}
    hidden = [node.path for node in facts.shell_nodes if node.path not in given]
    # A sandbox may be given one card of several.
    kinds = {path.rstrip(digits) for path in given}
    if program.sandbox and (hidden := [path for path in hidden if path.rstrip(digits) not in kinds]):
        fix = Fix("Give the sandbox these device files.")
        if program.sandbox == "flatpak":
            fix = fixes.flatpak_devices(program, hidden)
        elif program.service:
            fix = fixes.in_the_unit(program, "PrivateDevices=no")
        message = f"the sandbox of {program.name} lacks {', '.join(hidden)}"
        yield Problem("program-lacks-nodes", "warning" if given else "error", message, fix)


def _closed_nodes(facts: ProgramAndShell) -> Iterator[Problem]:
    """The usual rules find these only if they ran as its user."""
    nodes = facts.program.nodes or ()
    if denied := [node.path for node in nodes if node.is_denied_by_unit]:
        message = f"{facts.program.service} does not allow {', '.join(denied)}"
        fix = fixes.in_the_unit(facts.program, " and ".join(f"DeviceAllow={path} rw" for path in denied))
        yield Problem(
            "device-node-denied", "error" if _lacks_a_kind(nodes, denied) else "warning", message, fix
        )
    closed = [node for node in nodes if node.can_open is False and not node.is_denied_by_unit]
    if closed and not facts.ran_as_its_user:
        message = f"{facts.program.user} cannot open {', '.join(node.path for node in closed)}"
        groups = dict.fromkeys(node.group for node in closed if node.group != "root")
        fix = (
            do(*map(JoinGroup, groups))
            if groups
            else run("chmod", "a+rw", *(node.path for node in closed), as_root=True)
        )
        yield Problem("device-node-denied", "error" if len(closed) == len(nodes) else "warning", message, fix)


def _lacks_a_kind(nodes: Sequence[DeviceFile], denied: Sequence[str]) -> bool:
    """A unit may be given one card of several, but then it needs every other file of that vendor."""
    allowed = {node.path.rstrip(digits) for node in nodes if node.path not in denied}
    lacking = {path.rstrip(digits) for path in denied} - allowed
    return not allowed or ("/dev/nvidia" in allowed and any("nvidia" in kind for kind in lacking))


def _first_platform(facts: ProgramAndShell) -> Iterator[Problem]:
    platforms = facts.program.platforms
    if platforms and facts.program.loader and _has_gpu(platforms) and not platforms[0].has_gpu:
        index, better = next(pair for pair in enumerate(platforms) if pair[1].has_gpu)
        message = f"its platform 0 is {platforms[0].name}, which has no GPU, and many programs take the first"
        fix = Fix(f"If it is slow, tell it to use platform {index}, {better.name}; or unregister the first.")
        yield Problem("program-first-platform", "warning", message, fix)


def _in_a_service(facts: ProgramAndShell) -> Iterator[Problem]:
    """The loader unloads a driver that offers nothing."""
    program = facts.program
    lost = [
        driver.library for driver in _in_state(program, "not-loaded") if vendors.of_library(driver.library)
    ]
    if program.is_windows_service and program.loader and lost:
        message = f"{program.name} runs as a service, and does not have {', '.join(lost)}"
        yield Problem("in-service", "warning", message, remedies.LEAVE_THE_SERVICE)


def _skipped_drivers(facts: ProgramAndShell) -> Iterator[Problem]:
    program = facts.program
    is_explained = program.ending == "crashed" or program.has_own_loader or not program.loader
    # Loaders unload a driver that offers nothing, and some ignore OCL_ICD_FILENAMES.
    troubled = {name for problem in facts.problems for name in (*problem.drivers, *problem.files)}
    skipped = [
        driver
        for driver in _in_state(program, "not-loaded")
        if driver.source != FILENAMES and troubled.isdisjoint({driver.source, driver.library})
    ]
    if program.variables is None and program.loader and skipped and skipped == list(program.drivers):
        message = f"{program.name} loaded no driver, and ended before its variables could be read"
        fix = Fix(
            "Look for OCL_ICD_VENDORS in the script that starts it, or run this again on an idle machine."
        )
        yield Problem("program-lacks-drivers", "error", message, fix)
    elif skipped and not is_explained:
        message = f"{program.name} did not load {', '.join(driver.library for driver in skipped)}"
        fix = Fix(f"If it did ask for platforms, look for {advice.on(facts.host).why_drivers_are_skipped}.")
        yield Problem("program-skips-drivers", "warning", message, fix)


def _failure(facts: ProgramAndShell, findings: Sequence[Problem]) -> Iterator[Problem]:
    program = facts.program
    if not program.has_failed:
        if program.was_cut_short and program.loader and program.ending == "exited":
            message = (
                f"{program.name} may have crashed: it did not end in the usual way, but its launcher did"
            )
            yield Problem("program-failed", "warning", message, Fix("Give clprobe the program itself."))
        return
    fix = Fix("Read the program's own messages, and fix the other errors.")
    problem = Problem("program-failed", "error", program.end, fix)
    tried = _in_state(program, "loaded", "failed")
    for deadly in (finding for finding in findings if finding.has(DEADLY)):
        if guilty := [driver for driver in tried if {driver.source, driver.library} & set(deadly.drivers)]:
            names = " and ".join(deadly.drivers)
            message = f"{program.end}; it loaded {names}, which fails without the program too"
            problem = replace(problem, message=message).following(deadly)
            yield replace(problem, fix=_without(facts, guilty) or problem.fix, verified=False)
            return
    errors = [finding for finding in findings if finding.severity == "error"]
    if causes := [
        error for error in errors if error.id.startswith("program-") or error.id == "no-working-device"
    ]:
        problem = problem.following(causes[0])
    elif not errors:
        fix = Fix(
            "Read the program's own messages. `clprobe selftest` and `clprobe build` test the driver further."
        )
        if program.ulimits:
            fix = Fix(f"Try it without {' and '.join(f'`{limit}`' for limit in program.ulimits)}.")
        elif program.status == _NOT_FOUND:
            fix = Fix("That status means that a command or a library was not found. Its messages say which.")
        elif program.ending == "crashed" and len(tried) > 1 and (without := _without(facts, tried[-1:])):
            fix = replace(
                without, prose=f"shows whether {tried[-1].library} is to blame; then try the others"
            )
        problem = replace(
            problem, message=f"{program.end}; the cause is unknown, as clprobe's own kernel runs", fix=fix
        )
    yield problem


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
