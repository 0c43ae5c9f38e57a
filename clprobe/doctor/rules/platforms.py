"""Findings about drivers that load, yet do not deliver."""

from collections.abc import Iterator
from dataclasses import replace

from clprobe.common.fixes import NO_FIX, Fix, SetToNewFolder, SetVariable, do, run
from clprobe.common.problems import Problem, Severity
from clprobe.devices.inventory import Driver
from clprobe.doctor.facts import SYSTEM_LOADER, Facts, about
from clprobe.doctor.fixes import advice, remedies
from clprobe.doctor.fixes.remedies import unregister
from clprobe.doctor.rules import device_nodes, faults
from clprobe.host.caches import POCL_CACHE
from clprobe.host.variables import FILENAMES, VENDOR_PATH, VENDORS

_SPARED = {"adapter": -1, "pack": 1}


def pocl_cache(facts: Facts) -> Iterator[Problem]:
    caches = facts.inventory.caches
    affected = [driver for driver in facts.inventory.drivers if driver.is_pocl]
    if caches.pocl_trouble and affected:
        message = f"PoCL cannot use its cache folder {caches.pocl_folder} ({caches.pocl_trouble.reason})"
        if POCL_CACHE in caches.environment:
            message += "; clprobe gave it another, but other programs will find no working PoCL device"
        severity: Severity = "warning" if all(driver.registration.bundled for driver in affected) else "error"
        fix = do(SetToNewFolder(POCL_CACHE))
        if caches.pocl_trouble.is_disk_full:
            fix = Fix(f"Free some space on that disk, or set {POCL_CACHE} to a folder on another.")
        yield Problem(
            "pocl-cache-unusable", severity, message, fix, drivers=tuple(driver.name for driver in affected)
        )


def empty_platforms(facts: Facts) -> Iterator[Problem]:
    for driver in facts.inventory.drivers:
        if driver.fault or (driver.is_pocl and facts.inventory.caches.pocl_trouble):
            continue  # another rule names the cause
        for platform in (platform for platform in driver.platforms if not platform.devices):
            if driver.is_rusticl:
                yield from _rusticl(facts, driver)
            elif not driver.is_mesa:  # Clover comes with Mesa everywhere, and serves only a few old cards
                fix = advice.on(facts.host).kernel_side(facts, driver.vendor) if driver.vendor else NO_FIX
                if not facts.unserved(driver.vendor) and not driver.is_pocl:
                    fix = Fix("Ignore this if the machine has no hardware for that driver.")
                message = f"the platform {platform.title} has no devices"
                yield about(
                    driver,
                    Problem("platform-empty", "warning", message, fix, (driver.name,), is_symptom=True),
                )


def _rusticl(facts: Facts, driver: Driver) -> Iterator[Problem]:
    wanted, value = facts.mesa_drivers(), facts.host.environment.get("RUSTICL_ENABLE")
    if not wanted or wanted == value or device_nodes.lacks_dri(facts):
        return
    why = "is not set" if value is None else f"is {value!r}, which names no Mesa driver with a device here"
    message = f"rusticl has no devices, as RUSTICL_ENABLE {why}"
    fix = do(SetVariable("RUSTICL_ENABLE", wanted))
    if facts.experiments_on(driver.name):  # had it helped, the experiment's finding would replace this one
        message = f"rusticl has no devices, and got none with RUSTICL_ENABLE={wanted}"
        fix = Fix("Its Mesa is too old for this card, or cannot open it.")
    yield Problem("rusticl-disabled", "warning", message, fix, files=(driver.name,))


def failed_devices(facts: Facts) -> Iterator[Problem]:
    for failure in facts.failures:
        yield faults.of_failure(failure.device, failure.cause, facts.host)


def clash(facts: Facts) -> Iterator[Problem]:
    if conflict := facts.clash:
        # The last is the one to remove: a card's own driver is never that.
        registrations = sorted(
            (driver.registration for driver in conflict.drivers), key=lambda icd: _SPARED.get(icd.kind, 0)
        )
        names = " and ".join(icd.name for icd in registrations)
        message = (
            f"{names} work alone, but not in one process, which is how programs load them: {conflict.reason}"
        )
        problem = Problem("drivers-conflict", "error", message, evidence=conflict.quoted)
        if wheels := [icd for icd in registrations if icd.bundled]:  # only pyopencl's programs load those
            yield replace(problem, severity="warning", fix=remedies.remove_wheel(wheels[-1].library))
        else:
            fix = unregister(facts.host, registrations[-1], "or whichever of them you do not need")
            yield replace(problem, fix=fix)


def loaders(facts: Facts) -> Iterator[Problem]:
    host, system = facts.host, facts.system_loader
    if facts.loader.error:
        message = f"pyopencl's OpenCL loader cannot be used: {facts.loader.error}"
        yield Problem(
            "loader-unusable", "error", message, run("pip", "install", "--force-reinstall", "pyopencl")
        )
    ours = {platform.name for platform in facts.inventory.platforms if not platform.bundled}
    if not system:
        return
    is_explained = any(driver.registration.defect == "wrong-type" for driver in facts.inventory.drivers)
    if not system.path and ours:
        fix = advice.on(host).loader()
        message = f"the system has no {SYSTEM_LOADER}, so C programs cannot use OpenCL"
        if host.environment.get("LD_LIBRARY_PATH") and not (system.error or "").startswith(SYSTEM_LOADER):
            message = f"{SYSTEM_LOADER} does not load, so C programs cannot use OpenCL"
            fix = Fix(
                f"Take the folder with the broken {SYSTEM_LOADER} out of LD_LIBRARY_PATH. Else reinstall it."
            )
        yield Problem("system-loader-missing", "warning", message, fix, (system.error or "",))
    elif system.path and system.error:
        message = f"the system's loader {system.path}, which C programs use, does not work: {system.error}"
        yield Problem(
            "loaders-disagree",
            "warning",
            message,
            Fix("Run `clinfo -l` to see it happen, and check that loader's drivers."),
        )
    elif system.platforms is not None and set(system.platforms) != ours and not is_explained:
        yield _disagreement(facts, system.path, ours, set(system.platforms))


def _disagreement(facts: Facts, loader: str, ours: set[str], theirs: set[str]) -> Problem:
    host, general = facts.host, advice.on(facts.host)
    sides = (general.our_loader, ours - theirs), (loader, theirs - ours)
    evidence = tuple(f"only {who} sees: {', '.join(sorted(names))}" for who, names in sides if names)
    message = "the system's loader, which C programs use, sees other platforms than pyopencl's"
    problem = Problem("loaders-disagree", "warning", message, general.loaders_disagree(), evidence)
    hidden = tuple(icd.library for icd in host.overridden)  # the fix of that finding serves both loaders
    tried = facts.loaders_agree_after
    variable = next((name for name in (VENDORS, VENDOR_PATH) if name in host.environment), "")
    if variable and (tried or (hidden and ours < theirs)):
        message += f", as they read {variable} differently"
        return replace(
            problem, message=message, fix=tried.fix if tried else problem.fix, files=hidden, is_symptom=True
        )
    missed = [
        driver
        for driver in facts.inventory.drivers
        if any(platform.name in ours - theirs for platform in driver.platforms)
    ]
    if named := [driver.registration.library for driver in missed if driver.registration.source == FILENAMES]:
        who = "loaders ignore it for an administrator" if host.is_elevated else "older loaders ignore it"
        fix = general.register(named[0]) or Fix(f"Register {named[0]} with an .icd file in {host.setting}.")
        problem = replace(problem, fix=fix, evidence=(*evidence, f"{FILENAMES} is set, and {who}"))
    elif loader.startswith(host.conda_folders):
        problem = replace(problem, fix=remedies.CONDA_BRIDGE)
    files = tuple(driver.registration.library for driver in missed) or hidden
    return replace(problem, files=files, is_symptom=True)
