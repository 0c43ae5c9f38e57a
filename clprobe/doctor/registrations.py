"""Findings about .icd files and the libraries that they name."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from clprobe.common.problems import Problem, Severity
from clprobe.devices.inventory import Driver
from clprobe.doctor import advice, remedies
from clprobe.doctor.facts import Facts
from clprobe.doctor.remedies import command
from clprobe.host import registry, vendors
from clprobe.host.machine import Host
from clprobe.host.registry import Registration


def _write(host: Host, library: str, path: object) -> str:
    return f"{command('echo', library)} | {host.sudo}{command('tee', path)}"


def _register(facts: Facts, library: str, icd: str) -> str:
    host, taken = facts.host, {os.path.basename(each.registration.source) for each in facts.inventory.drivers}
    while icd in taken:  # by another build of the same driver
        icd = f"other-{icd}"
    folder, first = (
        (host.setting, "") if host.setting_is_folder else (host.system_folder, "unset OCL_ICD_VENDORS; ")
    )
    return f"{first}{host.sudo}{command('mkdir', '-p', folder)} && {_write(host, library, folder / icd)}"


def _install_pocl(host: Host) -> str:
    return remedies.install(
        "pocl", host.family, host.sudo, "Install your GPU vendor's OpenCL driver, or PoCL"
    )


def unregister(host: Host, registration: Registration) -> str:
    if registration.is_file:
        return host.sudo + command("mv", "--", registration.source, f"{registration.source}.disabled")
    others = host.environment.get(registration.source, "").split(":")
    if registration.library in others:
        others.remove(registration.library)
    if registration.source == registry.FILENAMES and any(others):
        return f"export {registration.source}={command(':'.join(others))}"
    return f"unset {registration.source}"


def broken_drivers(facts: Facts) -> Iterator[Problem]:
    for driver in facts.inventory.drivers:
        if driver.is_broken:
            problem = _broken(facts, driver)
            if driver.registration.bundled:
                problem = replace(problem, fix=f"{_install_pocl(facts.host)}  # in place of the bundled one")
            yield replace(problem, vendor=vendors.of_library(driver.registration.library))


def _broken(facts: Facts, driver: Driver) -> Problem:
    host, registration = facts.host, driver.registration
    source, library = registration.source, registration.library
    remove = unregister(host, registration) if source else ""
    if driver.fault:
        problem = advice.of_fault(driver.fault)
        return (
            replace(problem, fix=f"{remove}  # or update that driver")
            if remove and problem.id.startswith("driver-")
            else problem
        )
    match registration.defect or driver.defect:
        case "icd-unreadable":
            denied = registration.detail == "Permission denied"
            fix = host.sudo + command("chmod", "a+r", source) if denied else remove
            if "No such file" in registration.detail and host.setting == Path(source):
                fix = f"unset {registry.VENDORS}"
            return Problem("icd-unreadable", "error", f"{source} cannot be read: {registration.detail}", fix)
        case "icd-empty":
            known = next(
                (each.name for each in vendors.LIBRARIES if each.icd == os.path.basename(source)), ""
            )
            fix = _write(host, known, source) if known else f"{remove}  # or reinstall that driver"
            return Problem("icd-empty", "error", f"{source} is empty: it should name a driver library", fix)
        case "icd-malformed":
            message = f"{source} has {registration.detail}, so loaders drop the driver without a word"
            return Problem("icd-malformed", "error", message, _write(host, library, source))
        case "unloadable":
            return _unloadable(host, driver, remove)
        case "loader":
            message = f"{source} names {library}, which is an OpenCL loader and not a driver"
            return Problem("library-is-loader", "error", message, remove)
        case "no-icd":
            message = f"{source} names {library}, which is no OpenCL driver: it lacks clIcdGetPlatformIDsKHR"
            return Problem("library-not-icd", "error", message, remove)
    message = f"driver {registration.name} loads, but offers no platform"
    vendor = vendors.of_library(library)
    if vendor and not any(gpu.vendor == vendor for gpu in host.gpus):
        # A shared system image on a machine without that vendor's card.
        return Problem(
            "driver-no-platform", "warning", f"{message}, and no GPU for it is on the PCI bus", remove
        )
    fix = "Check that its hardware is present and its kernel module loaded."
    return Problem("driver-no-platform", "error", message, fix)


def _unloadable(host: Host, driver: Driver, remove: str) -> Problem:
    library, error = driver.registration.library, driver.detail
    names = f"{driver.registration.source} names {library}"
    if library in host.foreign or "wrong ELF class" in error:
        message = (
            f"{names}, which is for another architecture ({host.foreign.get(library, 'another word size')})"
        )
        return Problem(
            "library-wrong-architecture", "error", message, f"{remove}  # or install this machine's build"
        )
    missing = re.match(r"(.*): cannot open shared object file: No such file", error)
    if missing and missing[1] != library:
        fix = (
            f"{command('ldd', library) if '/' in library else 'ldconfig -p'}  # then install what provides it"
        )
        return Problem(
            "library-dependency-missing",
            "error",
            f"{names}, which needs the missing {missing[1]}",
            fix,
            (error,),
        )
    if missing:
        fix = f"{remove}  # or reinstall that driver"
        return Problem(
            "library-missing", "error", f"{names}, which is not installed or not on the library path", fix
        )
    return Problem(
        "library-unloadable",
        "error",
        f"{names}, which cannot be loaded: {error}",
        f"{remove}  # or reinstall that driver",
    )


def duplicates(facts: Facts) -> Iterator[Problem]:
    for driver in facts.inventory.drivers:
        if first := driver.duplicate_of:
            again = driver.registration
            message = f"one driver is registered twice, in {first.source} and {again.source}"
            fix = unregister(facts.host, first if again.bundled else again)
            yield Problem(
                "driver-duplicate", "warning", message, fix, (f"both load {driver.path or again.library}",)
            )


def unregistered(facts: Facts) -> Iterator[Problem]:
    """Libraries that the loader never hears of, each with the reason."""
    host = facts.host
    misnamed, overridden = ({each.source for each in group} for group in (host.misnamed, host.overridden))
    has_installed = any(not device.bundled for device in facts.inventory.devices)
    for driver in facts.unregistered:
        source, library = driver.registration.source, driver.registration.library
        gpus = [device for device in driver.devices if device.is_real_gpu]
        vendor = vendors.of_library(library) or next((gpu.maker.key for gpu in gpus if gpu.maker), "")
        if (host.is_wsl and vendor == "nvidia" and not gpus) or source in overridden:
            continue
        names = ", ".join(device.name for device in driver.devices)
        evidence = (f"loaded by itself, it offers {names or 'no device'}",)
        brings_gpu = bool(gpus) and not facts.gpu_devices(vendor)
        severity: Severity = "error" if brings_gpu else "warning"
        if source in misnamed:
            wanted = Path(source).with_name(
                re.sub(r"(\.icd.*|\.\w+)$", "", Path(source).name, flags=re.IGNORECASE) + ".icd"
            )
            message = f"{source} is ignored, as its name does not end in .icd"
            finding = Problem(
                "icd-misnamed", "warning", message, host.sudo + command("mv", "-n", "--", source, wanted)
            )
        elif source:
            message = f"{source} lies in a folder that this loader does not read"
            finding = Problem(
                "icd-folder-unread", "warning", message, _register(facts, library, Path(source).name)
            )
        elif brings_gpu or facts.unserved(vendor) or (driver.devices and not has_installed):
            icd = next(each.icd for each in vendors.LIBRARIES if each.name == library)
            message = f"{library} is installed, but no .icd file registers it"
            finding = Problem("driver-unregistered", "warning", message, _register(facts, library, icd))
        else:
            continue
        yield replace(finding, severity=severity, evidence=evidence, vendor=vendor)


def diverted(facts: Facts) -> Iterator[Problem]:
    host = facts.host
    variable = next(
        (name for name in (registry.VENDORS, "OPENCL_VENDOR_PATH") if host.environment.get(name)), ""
    )
    sources = {each.source for each in host.overridden}
    hidden = [driver for driver in facts.unregistered if driver.registration.source in sources]
    if hidden:
        gpus = [device for driver in hidden for device in driver.devices if device.is_real_gpu]
        makers = [gpu.maker.key for gpu in gpus if gpu.maker]
        makers += filter(None, (vendors.of_library(driver.registration.library) for driver in hidden))
        name, cause, fix = "drivers-hidden", f"{variable}={host.setting}", f"unset {variable}"
        if not variable:
            name, cause, fix = "icd-folder-unread", "conda's loader", remedies.CONDA_BRIDGE
        message = f"{cause} hides drivers that are registered in {host.system_folder}"
        evidence = tuple(f"hidden: {driver.registration.source}" for driver in hidden)
        yield Problem(name, "warning", message, fix, evidence, next(iter(makers), ""))


def nothing_registered(facts: Facts) -> Iterator[Problem]:
    host, drivers = facts.host, facts.inventory.drivers
    if all(driver.registration.bundled for driver in drivers):
        message = f"no OpenCL driver is registered in {host.setting}"
        if drivers:
            message += ": other programs will find no device"
        yield Problem(
            "no-driver",
            "warning" if drivers else "error",
            message,
            f"{_install_pocl(host)}  # for a CPU device",
        )
