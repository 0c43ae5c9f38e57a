"""Findings about .icd files and the libraries that they name."""

import errno
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from clprobe.common.fixes import NO_FIX, Fix, SetVariable, do, run
from clprobe.common.problems import Problem, Severity
from clprobe.devices.inventory import Driver
from clprobe.doctor.facts import Facts, about
from clprobe.doctor.fixes import advice
from clprobe.doctor.fixes.remedies import only_unregisters, rewrite, unregister
from clprobe.doctor.rules import faults
from clprobe.host import vendors
from clprobe.host.records import Host
from clprobe.host.variables import VENDORS


def broken_drivers(facts: Facts) -> Iterator[Problem]:
    for driver in facts.inventory.drivers:
        if driver.is_broken:
            problem, maker = about(driver, _broken(facts, driver)), vendors.named(driver.vendor)
            cards = [card for card in facts.unserved(driver.vendor) if maker and not card.is_set_aside]
            if maker and cards and only_unregisters(problem.fix):  # which brings no GPU back
                new_driver = advice.on(facts.host).gpu_driver(facts, maker, cards)
                problem = replace(problem, fix=_in_place_of(facts, driver, new_driver))
            yield problem


def _in_place_of(facts: Facts, old: Driver, fix: Fix) -> Fix:
    """Also disables the old .icd file, unless the new package has it: dpkg would not bring it back."""
    icd, known = old.registration, vendors.known_library(old.registration.library)
    has_usual_name = known is not None and os.path.basename(icd.source) == known.icd
    installs_mesa = any(isinstance(step, SetVariable) and step.name == "RUSTICL_ENABLE" for step in fix.steps)
    if not icd.is_file or (has_usual_name and not installs_mesa and not facts.loaded_drivers(old.vendor)):
        return fix
    remark = fix.prose if fix.steps else f"disables the old file. {fix.prose}"
    return do(*unregister(facts.host, icd).steps, *fix.steps, remark=remark)


def _broken(facts: Facts, driver: Driver) -> Problem:
    host, registration = facts.host, driver.registration
    source, library = registration.source, registration.library
    remove = unregister(host, registration) if source else NO_FIX
    if driver.fault:
        return faults.of_fault(driver.fault, host.tight_ulimits)
    match registration.defect or driver.defect:
        case "icd-unreadable":
            denied = registration.error_number == errno.EACCES
            fix = run("chmod", "a+r", source, as_root=True) if denied else remove
            if registration.error_number == errno.ENOENT and host.setting == Path(source):
                fix = do(SetVariable(VENDORS, None))
            return Problem("icd-unreadable", "error", f"{source} cannot be read: {registration.detail}", fix)
        case "icd-empty":
            names = {library.name for library in vendors.LIBRARIES if library.icd == os.path.basename(source)}
            installed = (other.registration.library for other in facts.unregistered)
            known = next((library for library in installed if os.path.basename(library) in names), "")
            fix = rewrite(replace(registration, library=known), source)
            fix = fix if known else replace(remove, prose="or reinstall that driver")
            return Problem("icd-empty", "error", f"{source} names no driver library", fix)
        case "icd-malformed":
            message = f"{source} has {registration.detail}, so loaders ignore the driver, with no message"
            return Problem("icd-malformed", "error", message, rewrite(registration, source))
        case "wrong-type":
            message = f"loaders skip the value {library or '(Default)'} in {source}, "
            message += f"as it must be a REG_DWORD of 0, and is {registration.detail}"
            fix = advice.on(host).register(library) if library.lower().endswith(".dll") else remove
            return Problem("registry-value-wrong", "error", message, fix)
        case "unloadable":
            problem = _unloadable(host, driver, remove)
            is_certain = problem.id == "library-wrong-architecture" or library in host.lacking
            # The library path may be to blame, which only the experiments rule out.
            fix = problem.fix if is_certain or facts.experiments_on(driver.name) else NO_FIX
            return replace(problem, fix=fix, is_symptom=not is_certain)
        case "loader":
            message = f"{source} names {library}, which is an OpenCL loader and not a driver"
            return Problem("library-is-loader", "error", message, remove)
        case "no-icd":
            message = (
                f"{source} names {library}, which is not an OpenCL driver: it lacks clIcdGetPlatformIDsKHR"
            )
            return Problem("library-not-icd", "error", message, remove)
    message = f"driver {registration.name} loads, but offers no platform"
    vendor = vendors.of_library(library)
    if vendor and not any(gpu.vendor == vendor for gpu in host.gpus):
        message += ", and no GPU for it is on the PCI bus"
        fix = Fix("Ignore this if the machine has no such GPU.")  # as with a shared system image
        return Problem("driver-no-platform", "warning", message, fix, is_symptom=True)
    fix = advice.on(facts.host).kernel_side(facts, vendor) if vendor else NO_FIX
    return Problem("driver-no-platform", "error", message, fix, is_symptom=True)


def _unloadable(host: Host, driver: Driver, remove: Fix) -> Problem:
    library, error = driver.registration.library, driver.detail
    names = f"{driver.registration.source} names {library}"
    if library in host.foreign or "wrong ELF class" in error:
        message = (
            f"{names}, which is for another architecture ({host.foreign.get(library, 'another word size')})"
        )
        return Problem(
            "library-wrong-architecture",
            "error",
            message,
            _or(remove, "or install this machine's build"),
        )
    if driver.registration.is_file or driver.registration.kind == "value":  # no package sets a variable
        remove = _or(remove, "or reinstall that driver")
    not_found = re.match(r"(.*): cannot open shared object file: No such file", error)
    missing = not_found[1] if not_found else host.lacking.get(library)
    if missing and missing != library:
        fix = advice.on(host).missing_dependency(library, missing)
        message = f"{names}, which needs the missing {missing}"
        return Problem("library-dependency-missing", "error", message, fix, (error,))
    if missing:
        message = f"{names}, which is not installed or not on the library path"
        return Problem("library-missing", "error", message, remove)
    return Problem("library-unloadable", "error", f"{names}, which cannot be loaded: {error}", remove)


def _or(fix: Fix, alternative: str) -> Fix:
    """A fix with a remark or without steps has said it all."""
    return replace(fix, prose=fix.prose or alternative)


def duplicates(facts: Facts) -> Iterator[Problem]:
    for driver in facts.inventory.drivers:
        if first := driver.duplicate_of:
            again = driver.registration
            sources = " and ".join(dict.fromkeys([first.source, again.source]))
            message = f"one driver is registered twice, in {sources}"
            fix = unregister(facts.host, first if again.bundled else again)
            yield Problem(
                "driver-duplicate", "warning", message, fix, (f"both load {driver.path or again.library}",)
            )


def extra_lines(facts: Facts) -> Iterator[Problem]:
    for driver in facts.inventory.drivers:
        icd = driver.registration
        if icd.has_extra_lines and not icd.bundled:
            message = f"{icd.source} has more than one line, so the Khronos loader drops the driver"
            yield Problem("icd-malformed", "warning", message, rewrite(icd, icd.source), files=(icd.library,))


def nothing_registered(facts: Facts) -> Iterator[Problem]:
    host, drivers = facts.host, facts.inventory.drivers
    if all(driver.registration.bundled for driver in drivers):
        message = f"no OpenCL driver is registered in {host.setting}{advice.on(host).other_registrars}"
        if drivers:
            message += ": other programs will find no device"
        severity: Severity = "warning" if drivers else "error"
        cards = [card for card in facts.unserved() if not card.is_set_aside]
        if cards:  # the fix is that of the GPU
            yield Problem("no-driver", severity, message, vendor=cards[0].vendor, is_symptom=True)
        elif libraries := tuple(
            driver.registration.library for driver in facts.unregistered if driver.devices
        ):
            fix = Fix(f"Register {libraries[0]}, which is installed.")
            yield Problem("no-driver", severity, message, fix, files=libraries, is_symptom=True)
        else:
            fix = advice.on(host).cpu_runtime()
            yield Problem("no-driver", severity, message, fix)
