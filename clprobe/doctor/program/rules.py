"""Findings about the user's own program."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from clprobe.common.findings import DEADLY
from clprobe.common.fixes import Fix, JoinGroup, RunWithDrivers, SetVariable, do, run
from clprobe.common.problems import Problem, Severity, has_error
from clprobe.doctor.facts import PLAIN_LOADER, SYSTEM_LOADER, Loader
from clprobe.doctor.fixes import advice, remedies, sandboxes
from clprobe.doctor.program import fixes
from clprobe.doctor.program.records import Listed, Node, Program, ProgramDriver
from clprobe.host import variables, vendors
from clprobe.host.records import Host
from clprobe.host.variables import FILENAMES, VENDORS
from clprobe.host.vendors import library_stem


@dataclass(frozen=True)
class Retry:
    """A listing in the program's surroundings, with one thing as it is in this shell."""

    variables: Mapping[str, str | None]  # none: the system's loader took the place of its own
    platforms: tuple[Listed, ...] | None


class ShellDriver(NamedTuple):
    source: str
    library: str
    has_gpu: bool
    vendor: str


@dataclass(frozen=True, kw_only=True)
class Comparison:
    program: Program
    host: Host  # as this shell has it
    problems: tuple[Problem, ...] = ()  # of the usual rules
    system_loader: Loader | None = None
    shell_platforms: tuple[Listed, ...] | None = None
    shell_drivers: tuple[ShellDriver, ...] = ()  # that work; given only where its platforms are not known
    shell_nodes: tuple[Node, ...] = ()
    retries: tuple[Retry, ...] = ()
    ran_as_its_user: bool = True
    loader_is_condas: bool = False


def diagnose(facts: Comparison) -> list[Problem]:
    rules = (
        _loader,
        _lost_devices,
        _lost_drivers,
        _hidden_nodes,
        _closed_nodes,
        _first_platform,
        _in_a_service,
        _skipped_drivers,
    )
    own = [problem for rule in rules for problem in rule(facts)]
    findings = [*own, *(problem for problem in facts.problems if _is_news(facts, problem, own))]
    findings = [replace(problem, fix=fixes.for_program(facts.program, problem.fix)) for problem in findings]
    return [*_failure(facts, findings), *findings]


def _is_news(facts: Comparison, problem: Problem, own: Sequence[Problem]) -> bool:
    """Whether a usual finding concerns the program, and has not been told already."""
    program = facts.program
    if problem.id == "system-loader-missing":
        return not (program.loader or program.missing_loaders)
    as_grave = [told for told in own if told.severity in ("error", problem.severity)]
    named = {step.name for told in as_grave for step in told.fix.steps if isinstance(step, SetVariable)}
    if problem.id in ("no-driver", "no-working-device"):
        nothing_is_registered = any(other.id == "no-driver" for other in facts.problems)
        # A loader of its own may find drivers where ours does not look.
        return not named and not (nothing_is_registered and _devices(program.platforms))
    steps = problem.fix.steps
    return not (steps and all(isinstance(step, SetVariable) and step.name in named for step in steps))


def _loader(facts: Comparison) -> Iterator[Problem]:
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
    elif not program.libraries_are_known and program.variables is None:
        fix = (
            advice.on(facts.host).more_rights
            if program.is_another_users
            else Fix("Run `clprobe doctor` where it runs.")
        )
        yield Problem("program-unseen", "error", f"clprobe could see too little of {program.name}", fix)
    elif not program.loader and not _in_state(program, "loaded") and not program.has_failed:
        message = f"{program.name} was not seen to load OpenCL"
        fix = Fix("Switch OpenCL on in its settings, and check that it was built with OpenCL.")
        yield Problem("program-no-opencl", "warning", message, fix)


def _devices(platforms: Sequence[Listed] | None) -> set[str]:
    return {f"{device} on {platform.name}" for platform in platforms or () for device in platform.devices}


def _has_gpu(platforms: Sequence[Listed] | None) -> bool:
    return any(platform.has_gpu for platform in platforms or ())


def _in_state(program: Program, *states: str) -> list[ProgramDriver]:
    return [driver for driver in program.drivers if driver.state in states]


def _lost_devices(facts: Comparison) -> Iterator[Problem]:
    program, own = facts.program, facts.program.platforms
    lost = _devices(facts.shell_platforms) - _devices(own)
    if own is None or not lost:
        return
    is_serious = not _devices(own) or (_has_gpu(facts.shell_platforms) and not _has_gpu(own))
    severity: Severity = "error" if is_serious else "warning"
    message = f"{program.name} does not get {', '.join(sorted(lost))}, which this shell has"
    cure = next((retry for retry in facts.retries if lost <= _devices(retry.platforms)), None)
    if cure and cure.variables:
        fix = do(*(SetVariable(name, value) for name, value in cure.variables.items()))
        message += f"; the cause is {' with '.join(cure.variables)}"
    elif cure:
        fix, message = _system_loader_instead(facts), f"{message}; the cause is its loader, {program.loader}"
    else:
        denied = (problem.fix for problem in facts.problems if problem.id == "device-node-denied")
        fix = next(denied, Fix("Start it as this shell would, one difference at a time."))
    evidence = ("with this fix, they are listed in its surroundings",) if cure else program.differences
    yield Problem("program-lacks-devices", severity, message, fix, evidence)


def _system_loader_instead(facts: Comparison) -> Fix:
    loader, system = facts.program.loader or "", facts.system_loader
    if facts.loader_is_condas:
        return remedies.CONDA_BRIDGE
    if not system or facts.program.uses_pyopencl:
        return Fix("Update the package that brings this loader.")
    return advice.on(facts.host).system_loader_instead(loader, system.path)


def _lost_drivers(facts: Comparison) -> Iterator[Problem]:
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
    else:
        fix = sandboxes.driver_for(program.sandbox or "", max(lost, key=lambda driver: driver.has_gpu).vendor)
        message += "; its sandbox has files of its own" if program.sandbox else ""
    yield Problem("program-lacks-drivers", "error" if is_serious else "warning", message, fix)


def _hidden_nodes(facts: Comparison) -> Iterator[Problem]:
    program = facts.program
    own = {node.path for node in program.nodes or ()}
    hidden = [node.path for node in facts.shell_nodes if node.path not in own]
    # A sandbox may be given one card of several.
    kinds = {path.rstrip("0123456789") for path in own}
    if program.sandbox and (hidden := [path for path in hidden if path.rstrip("0123456789") not in kinds]):
        fix = Fix("Give the sandbox these device files.")
        if program.sandbox == "flatpak":
            fix = Fix("Run `flatpak override --user --device=all` with the program's Flatpak name.")
        elif program.service:
            fix = fixes.in_the_unit(program, "PrivateDevices=no")
        message = f"the sandbox of {program.name} lacks {', '.join(hidden)}"
        yield Problem("program-lacks-nodes", "warning" if own else "error", message, fix)


def _closed_nodes(facts: Comparison) -> Iterator[Problem]:
    """The usual rules find these only if they ran as its user."""
    nodes = facts.program.nodes or ()
    closed = [node for node in nodes if node.can_open is False]
    if closed and not facts.ran_as_its_user:
        message = f"{facts.program.user} cannot open {', '.join(node.path for node in closed)}"
        groups = dict.fromkeys(node.group for node in closed if node.group != "root")
        fix = (
            do(*map(JoinGroup, groups))
            if groups
            else run("chmod", "a+rw", *(node.path for node in closed), as_root=True)
        )
        yield Problem("device-node-denied", "error" if len(closed) == len(nodes) else "warning", message, fix)


def _first_platform(facts: Comparison) -> Iterator[Problem]:
    platforms = facts.program.platforms
    if platforms and facts.program.loader and _has_gpu(platforms) and not platforms[0].has_gpu:
        place, better = next(pair for pair in enumerate(platforms) if pair[1].has_gpu)
        message = f"its platform 0 is {platforms[0].name}, which has no GPU, and many programs take the first"
        fix = Fix(f"If it is slow, tell it to use platform {place}, {better.name}; or unregister the first.")
        yield Problem("program-first-platform", "warning", message, fix)


def _in_a_service(facts: Comparison) -> Iterator[Problem]:
    """The loader unloads a driver that offers nothing."""
    program = facts.program
    lost = [
        driver.library for driver in _in_state(program, "not-loaded") if vendors.of_library(driver.library)
    ]
    if program.is_windows_service and program.loader and lost:
        message = f"{program.name} runs as a service, and does not have {', '.join(lost)}"
        yield Problem("in-service", "warning", message, remedies.LEAVE_THE_SERVICE)


def _skipped_drivers(facts: Comparison) -> Iterator[Problem]:
    program = facts.program
    is_explained = program.ending == "crashed" or program.has_own_loader or not program.loader
    # Loaders unload a driver that offers nothing, and some ignore OCL_ICD_FILENAMES.
    troubled = {name for problem in facts.problems for name in problem.drivers}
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


def _failure(facts: Comparison, findings: Sequence[Problem]) -> Iterator[Problem]:
    program = facts.program
    deadly = {name for problem in findings if problem.has(DEADLY) for name in problem.drivers}
    tried = _in_state(program, "loaded", "failed")
    guilty = [driver for driver in tried if deadly & {driver.source, driver.library}]
    if not program.has_failed:
        return
    message = program.end
    if guilty:
        names = " and ".join(
            driver.source if driver.source in deadly else driver.library for driver in guilty
        )
        message += f"; it loaded {names}, which fails without the program too"
        fix = _without(facts, guilty) or Fix("See the finding about that driver.")
    elif has_error(findings):
        fix = Fix("Mend the other errors first.")
    else:
        message += "; the cause is unknown, as clprobe's own kernel runs"
        fix = Fix(
            "Read the program's own messages. `clprobe selftest` and `clprobe build` test the driver further."
        )
        if program.ending == "crashed" and len(tried) > 1 and (without := _without(facts, tried[-1:])):
            fix = replace(
                without, prose=f"shows whether {tried[-1].library} is to blame; then try the others"
            )
    yield Problem("program-failed", "error", message, fix)


def _without(facts: Comparison, drivers: Sequence[ProgramDriver]) -> Fix | None:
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
