"""Findings about drivers that are installed, but that the loader never hears of."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from clprobe.common.fixes import Fix, MoveFile, SetVariable, Step, WriteFile, do
from clprobe.common.problems import Problem, Severity
from clprobe.devices.inventory import Driver
from clprobe.doctor.facts import Facts
from clprobe.doctor.fixes import advice, remedies
from clprobe.host import vendors
from clprobe.host.records import Registration
from clprobe.host.variables import FILENAMES, VENDOR_PATH, VENDORS


def proposed_fixes(facts: Facts) -> Iterator[tuple[Fix, Driver]]:
    """The fixes that the two rules will show, so that they can be tried first."""
    for driver in facts.unregistered:
        if driver.registration in facts.host.overridden:
            yield _end_diversion(facts), driver
        elif problem := _unregistered(facts, driver):
            yield problem.fix, driver


def diverted(facts: Facts) -> Iterator[Problem]:
    host = facts.host
    hidden = [driver for driver in facts.unregistered if driver.registration in host.overridden]
    if not hidden:
        return
    name, cause, fix = "icd-folder-unread", "conda's loader", _end_diversion(facts)
    if variable := next(filter(host.environment.get, (VENDORS, VENDOR_PATH)), ""):
        name, cause = "drivers-hidden", f"{variable}={host.setting}"
    yield Problem(
        name,
        "warning",
        f"{cause} hides drivers that are registered in {host.system_folder}",
        fix,
        tuple(f"hidden: {driver.registration.source}" for driver in hidden),
        verified=any((fix, driver.path) in facts.working_fixes for driver in hidden),
        vendor=next((driver.vendor for driver in hidden if driver.vendor), ""),
        files=tuple(driver.registration.library for driver in hidden),
    )


def _end_diversion(facts: Facts) -> Fix:
    """With the first variable gone, the loader would follow the second. What they bring must stay."""
    host = facts.host
    names = [VENDORS] if host.environment.get(VENDORS) else []
    if Path(host.environment.get(VENDOR_PATH) or host.system_folder) != host.system_folder:
        names.append(VENDOR_PATH)
    steps: list[Step] = [SetVariable(name, None) for name in names]
    registered = {vendors.library_stem(icd.library) for icd in host.overridden}
    for icd in (driver.registration for driver in facts.inventory.drivers if driver.devices):
        stem = vendors.library_stem(icd.library)
        if not icd.bundled and icd.source != FILENAMES and stem not in registered:
            path = host.system_folder / _free_name(facts, f"{stem}.icd")
            steps.append(WriteFile(str(path), icd.library, makes_folder=True))
    return do(*steps) if names else remedies.CONDA_BRIDGE


def unregistered(facts: Facts) -> Iterator[Problem]:
    for driver in facts.unregistered:
        if driver.registration in facts.host.overridden or not (problem := _unregistered(facts, driver)):
            continue
        works = (problem.fix, driver.path) in facts.working_fixes
        names = ", ".join(device.name for device in driver.devices)
        evidence = f"loaded by itself, it offers {names or 'no device'}"
        if names and not works:
            evidence += ", but a try of this fix did not succeed"
        yield replace(problem, evidence=(evidence,), verified=works)


def _unregistered(facts: Facts, driver: Driver) -> Problem | None:
    host, icd, vendor = facts.host, driver.registration, driver.vendor
    offers_gpu = any(device.is_real_gpu for device in driver.devices)
    if host.is_wsl and vendor == "nvidia" and not offers_gpu:
        return None
    has_installed = any(not device.bundled for device in facts.inventory.devices)
    brings_gpu = offers_gpu and not facts.gpu_devices(vendor)
    old = _old_copies(facts, driver)
    is_needed = (
        brings_gpu
        or (vendor and facts.unserved(vendor))
        or (driver.devices and old)
        or (driver.devices and not has_installed and not facts.unserved())
    )
    if icd in host.disabled:
        if vendor and not is_needed:  # left by an older version of a driver that works
            return None
        name = "driver-disabled"
        message = f"{icd.library} is switched off in {icd.source}, as its value is not 0"
        fix = advice.on(host).register(icd.library)
    elif icd in host.misnamed:
        name, message = "icd-misnamed", f"{icd.source} is ignored, as its name does not end in .icd"
        message += f"; it also has {icd.detail}" if icd.defect else ""
        fix = _rename(facts, icd)
    elif icd.source:
        name, message = "icd-folder-unread", f"{icd.source} is in a folder that this loader does not read"
        fix = _register(facts, icd.library, Path(icd.source).name)
        if not has_installed and "/run/opengl-driver/" in icd.source:  # NixOS, whose /etc is not to be edited
            fix = do(SetVariable(VENDORS, os.path.dirname(icd.source) + "/"))
    elif is_needed and (known := vendors.known_library(icd.library)):
        registrar = "no .icd file" if known.icd else "nothing"
        name, message = "driver-unregistered", f"{icd.library} is installed, but {registrar} registers it"
        fix = _register(facts, icd.library, known.icd) if known.icd else advice.on(host).register(icd.library)
    else:
        return None
    severity: Severity = "error" if brings_gpu else "warning"
    if old and fix.steps:
        fix = do(*fix.steps, *(step for stale in old for step in remedies.unregister(host, stale).steps))
    files, replaced = (icd.source, icd.library), tuple(stale.name for stale in old)
    return Problem(name, severity, message, fix, vendor=vendor, drivers=replaced, files=files)


def _old_copies(facts: Facts, driver: Driver) -> list[Registration]:
    """The .icd files that name the same library in a folder where it no longer is."""
    stem = vendors.library_stem(driver.registration.library)
    return [
        other.registration
        for other in facts.inventory.drivers
        if other.defect == "unloadable"
        and other.registration.is_file
        and other.detail.startswith(f"{other.registration.library}: cannot open shared object file: No such")
        and vendors.library_stem(other.registration.library) == stem
    ]


def _rename(facts: Facts, icd: Registration) -> Fix:
    source = Path(icd.source)
    stem = re.sub(r"(\.icd.*|\.\w+)$", "", source.name, flags=re.IGNORECASE)
    target = str(source.with_name(_free_name(facts, f"{stem}.icd")))
    steps: list[Step] = [MoveFile(icd.source, target, keeps_target=True)]
    if icd.defect or icd.has_extra_lines:
        steps += remedies.rewrite(icd, target).steps
    return do(*steps)


def _register(facts: Facts, library: str, name: str) -> Fix:
    host, name = facts.host, _free_name(facts, name)
    if host.setting_is_folder:
        return do(WriteFile(str(host.setting / name), library, makes_folder=True))
    write = WriteFile(str(host.system_folder / name), library, makes_folder=True)
    return do(*_end_diversion(facts).steps, write)


def _free_name(facts: Facts, name: str) -> str:
    """Another build of the same driver may have the usual one."""
    icds = [*(driver.registration for driver in facts.inventory.drivers), *facts.host.overridden]
    while name in {os.path.basename(icd.source) for icd in icds}:
        name = f"other-{name}"
    return name
