"""Findings about what keeps a program from the devices: its loader, drivers and device files."""

from collections.abc import Iterator, Sequence
from string import digits

from clprobe.common.fixes import Fix, JoinGroup, do, run, setting, variables_in
from clprobe.common.problems import Problem, Severity
from clprobe.common.text import ordinal
from clprobe.doctor.facts import PLAIN_LOADER, SYSTEM_LOADER
from clprobe.doctor.fixes import advice, remedies, sandboxes
from clprobe.host import variables, vendors
from clprobe.host.processes import DeviceFile
from clprobe.host.variables import FILENAMES
from clprobe.host.vendors import library_stem
from clprobe.program.reach.records import devices_in, has_gpu
from clprobe.program.records import Program
from clprobe.program.rules import fixes


def diagnose(program: Program) -> Iterator[Problem]:
    rules = (_loader, _no_opencl, _not_examined, _lost_devices, _lost_drivers, _hidden_nodes, _closed_nodes)
    for rule in (*rules, _first_platform, _in_a_service, _skipped_drivers):
        yield from rule(program)


def _loader(program: Program) -> Iterator[Problem]:
    reach, system = program.reach, program.tested.system_loader
    if reach.missing_loaders:
        fix = advice.on(program.tested.host).loader()
        message = f"{reach.name} looked for {' and '.join(reach.missing_loaders)}, and found no loader"
        has_system_loader = bool(system and system.path)
        if reach.sandbox and has_system_loader:
            fix = Fix(f"Add an OpenCL loader to its sandbox, under the name {reach.missing_loaders[0]}.")
        elif PLAIN_LOADER in reach.missing_loaders and SYSTEM_LOADER not in reach.missing_loaders:
            fix = remedies.install(
                "loader-link",
                program.tested.host,
                f"Make {PLAIN_LOADER} a link to {SYSTEM_LOADER}, beside it.",
            )
            message += f"; there is only {SYSTEM_LOADER}" if has_system_loader else ""
        elif has_system_loader:
            fix = Fix(f"The system has {SYSTEM_LOADER}. Use that name, or get a loader for its architecture.")
        yield Problem("program-loader-missing", "error", message, fix)
    elif program.tested.loader_error and program.ending.is_failure:
        message = f"the loader that {reach.name} found is too old for it: {program.tested.loader_error}"
        own_loader = reach.loader if program.tested.has_own_loader else None
        fix = advice.on(program.tested.host).later_loader(
            own_loader, "LD_LIBRARY_PATH" in (reach.variables or {})
        )
        yield Problem("program-loader-old", "error", message, fix)


def _no_opencl(program: Program) -> Iterator[Problem]:
    reach, tested = program.reach, program.tested
    if reach.loader or reach.missing_loaders or tested.loader_error or reach.drivers_in("loaded"):
        return
    if reach.libraries is None and reach.variables is None:
        fix = Fix("Run `clprobe doctor` where it runs.")
        fix = advice.on(tested.host).more_rights if reach.is_another_users else fix
        yield Problem("program-unseen", "error", f"clprobe could see too little of {reach.name}", fix)
    elif program.ending.kind == "running" and program.command:
        fix = run("clprobe", "doctor", "--pid", str(reach.pid), remark="once it is at work")
        yield Problem("program-unseen", "warning", f"{reach.name} has not loaded OpenCL so far", fix)
    elif reach.may_be_missed and not program.ending.is_failure:
        message = "no use of OpenCL was seen, but the libraries of one of its processes were not all seen"
        fix = Fix("Give clprobe the program itself, without its launcher. Or use --pid while it runs.")
        yield Problem("program-unseen", "warning", message, fix)
    elif not program.ending.is_failure:
        message = f"{reach.name} was not seen to load OpenCL"
        fix = Fix("Switch OpenCL on in its settings, and check that it was built with OpenCL.")
        yield Problem("program-no-opencl", "warning", message, fix)


def _not_examined(program: Program) -> Iterator[Problem]:
    reach, tested = program.reach, program.tested
    if tested.helper_error:
        message = f"the program's environment could not be tested: {tested.helper_error}"
        fix = Fix("Only this shell's environment was tested. Look at the differences above.")
        yield Problem("program-unseen", "warning", message, fix)
    elif reach.is_another_users and reach.variables is not None and not tested.ran_as_its_user:
        fix = Fix(f"Run `clprobe doctor` as {reach.user}, from a copy that this user can read.")
        yield Problem("program-unseen", "warning", f"no driver was tested as {reach.user}", fix)
    for other in reach.other_environments:
        fix = Fix("To test that environment, give clprobe that process alone.")
        yield Problem("program-unseen", "warning", other, fix)
    if libraries := " and ".join(tested.only_the_program_loads):
        message = f"{libraries} was not tested: the program loads it, but clprobe cannot"
        fix = Fix("To test it, add its folder and those of its libraries to LD_LIBRARY_PATH.")
        yield Problem("program-unseen", "warning", message, fix)


def _lost_devices(program: Program) -> Iterator[Problem]:
    reach, changes = program.reach, program.tested.brings_devices_back
    lost = devices_in(program.tested.shell_platforms) - devices_in(program.tested.platforms)
    if program.tested.platforms is None or not lost:
        return
    has_lost_all_gpus = has_gpu(program.tested.shell_platforms) and not has_gpu(program.tested.platforms)
    severity: Severity = (
        "error" if has_lost_all_gpus or not devices_in(program.tested.platforms) else "warning"
    )
    message = f"{reach.name} does not get {', '.join(sorted(lost))}, which this shell has"
    if changes is None:
        fix = Fix("Remove the differences above one by one, and try again.")
        problem = Problem("program-lacks-devices", severity, message, fix, program.differences)
        denied = next((other for other in program.tested.problems if other.id == "device-node-denied"), None)
        yield problem.following(denied) if denied else problem
        return
    cause, fix = " with ".join(changes), setting(changes)
    tried = (other.fix for other in program.tested.problems if other.id == "variable-differs")
    fix = next((fuller for fuller in tried if set(changes) < variables_in(fuller)), fix)
    if not changes:
        cause, fix = f"its loader, {reach.loader}", _system_loader_instead(program)
    evidence = ("with this fix, the program finds these devices",)
    yield Problem("program-lacks-devices", severity, f"{message}; the cause is {cause}", fix, evidence)


def _system_loader_instead(program: Program) -> Fix:
    reach, system = program.reach, program.tested.system_loader
    if program.tested.loader_is_condas:
        return remedies.CONDA_BRIDGE
    if not system or reach.uses_pyopencl:
        return Fix("Update the package that brings this loader.")
    return advice.on(program.tested.host).system_loader_instead(reach.loader or "", system.path)


def _lost_drivers(program: Program) -> Iterator[Problem]:
    """Without its platforms, the libraries must tell."""
    reach, tested = program.reach, program.tested
    usable = {library_stem(driver.library) for driver in reach.drivers_in("loaded", "not-loaded", "unknown")}
    lost = [driver for driver in tested.shell_drivers if library_stem(driver.library) not in usable]
    if not lost or reach.variables is None:
        return
    kept = [driver for driver in tested.shell_drivers if driver not in lost]
    is_serious = not usable or (
        any(driver.has_gpu for driver in lost)
        and not any(driver.has_gpu for driver in kept)
        and all(driver.source for driver in reach.drivers)
    )
    message = f"{reach.name} lacks {', '.join(driver.library for driver in lost)}, which this shell has"
    if changed := [
        name for name in reach.changed if name in variables.LOADING and reach.sandbox in (None, "unknown")
    ]:
        fix = setting({name: tested.host.environment.get(name) for name in changed})
        message += f"; the most likely cause is {' or '.join(changed)}"
    elif reach.sandbox:
        fix = sandboxes.driver_for(reach.sandbox, max(lost, key=lambda driver: driver.has_gpu).vendor)
        message += "; its sandbox has different files"
    else:
        fix = Fix("Remove the differences above one by one, and try again.")
    yield Problem("program-lacks-drivers", "error" if is_serious else "warning", message, fix)


def _hidden_nodes(program: Program) -> Iterator[Problem]:
    reach = program.reach
    given = {node.path for node in reach.nodes or ()}
    hidden = [node.path for node in program.tested.shell_nodes if node.path not in given]
    # A sandbox may be given one card of several.
    kinds = {path.rstrip(digits) for path in given}
    if reach.sandbox and (hidden := [path for path in hidden if path.rstrip(digits) not in kinds]):
        fix = Fix("Give the sandbox these device files.")
        if reach.sandbox == "flatpak":
            needed = "/dev/kfd" if "/dev/kfd" in hidden else hidden[0]
            fix = sandboxes.device_file_for(reach.sandbox, reach.flatpak_id, needed)
        elif reach.service:
            fix = fixes.in_the_unit(reach, "PrivateDevices=no")
        message = f"the sandbox of {reach.name} lacks {', '.join(hidden)}"
        yield Problem("program-lacks-nodes", "warning" if given else "error", message, fix)


def _closed_nodes(program: Program) -> Iterator[Problem]:
    """The usual rules find these only if they ran as its user."""
    reach = program.reach
    nodes = reach.nodes or ()
    if denied := [node.path for node in nodes if node.is_denied_by_unit]:
        message = f"{reach.service} does not allow {', '.join(denied)}"
        fix = fixes.in_the_unit(reach, " and ".join(f"DeviceAllow={path} rw" for path in denied))
        yield Problem(
            "device-node-denied", "error" if _lacks_a_kind(nodes, denied) else "warning", message, fix
        )
    closed = [node for node in nodes if node.can_open is False and not node.is_denied_by_unit]
    if closed and not program.tested.ran_as_its_user:
        paths = [node.path for node in closed]
        message = f"{reach.user} cannot open {', '.join(paths)}"
        groups = dict.fromkeys(node.group for node in closed if node.group != "root")
        fix = do(*map(JoinGroup, groups)) if groups else run("chmod", "a+rw", *paths, as_root=True)
        yield Problem("device-node-denied", "error" if len(closed) == len(nodes) else "warning", message, fix)


def _lacks_a_kind(nodes: Sequence[DeviceFile], denied: Sequence[str]) -> bool:
    """A unit may be given one card of several, but then it needs every other file of that vendor."""
    allowed = {node.path.rstrip(digits) for node in nodes if node.path not in denied}
    lacking = {path.rstrip(digits) for path in denied} - allowed
    return not allowed or ("/dev/nvidia" in allowed and any("nvidia" in kind for kind in lacking))


def _first_platform(program: Program) -> Iterator[Problem]:
    reach = program.reach
    platforms = program.tested.platforms
    has_chosen = program.calls and program.calls.requests  # then the calls tell what it took
    if platforms and not has_chosen and reach.loader and has_gpu(platforms) and not platforms[0].has_gpu:
        index, better = next(pair for pair in enumerate(platforms) if pair[1].has_gpu)
        message = f"its first platform, {platforms[0].name}, has no GPU, and many programs take the first"
        fix = Fix(
            f"If it is slow, tell it to use its {ordinal(index)}, {better.name}. Or unregister the first."
        )
        yield Problem("program-first-platform", "warning", message, fix)


def _in_a_service(program: Program) -> Iterator[Problem]:
    """The loader unloads a driver that offers nothing."""
    reach = program.reach
    lost = [driver.library for driver in reach.drivers_in("not-loaded") if vendors.of_library(driver.library)]
    if reach.is_windows_service and reach.loader and lost:
        message = f"{reach.name} runs as a service, and does not have {', '.join(lost)}"
        yield Problem("in-service", "warning", message, remedies.LEAVE_THE_SERVICE)


def _skipped_drivers(program: Program) -> Iterator[Problem]:
    reach, tested = program.reach, program.tested
    is_explained = program.ending.kind == "crashed" or tested.has_own_loader or not reach.loader
    # Loaders unload a driver that offers nothing, and some ignore OCL_ICD_FILENAMES.
    troubled = {name for problem in tested.problems for name in (*problem.drivers, *problem.files)}
    skipped = [
        driver
        for driver in reach.drivers_in("not-loaded")
        if driver.source != FILENAMES and troubled.isdisjoint({driver.source, driver.library})
    ]
    if reach.variables is None and reach.loader and skipped and skipped == list(reach.drivers):
        message = f"{reach.name} loaded no driver, and ended before its variables could be read"
        fix = Fix(
            "Look for OCL_ICD_VENDORS in the script that starts it, or run this again on an idle machine."
        )
        yield Problem("program-lacks-drivers", "error", message, fix)
    elif skipped and not is_explained:
        message = f"{reach.name} did not load {', '.join(driver.library for driver in skipped)}"
        fix = Fix(f"If it did ask for platforms, look for {advice.on(tested.host).why_drivers_are_skipped}.")
        yield Problem("program-skips-drivers", "warning", message, fix)
