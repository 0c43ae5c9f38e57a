"""Causes and fixes for the other commands. The rules are imported only once something is wrong."""

from dataclasses import replace

from clprobe.common.problems import Problem
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device
from clprobe.devices.selection import Selector
from clprobe.doctor import advice
from clprobe.host import hardware, registry
from clprobe.worker.faults import Fault
from clprobe.worker.session import Session

_DOCTOR = "`clprobe doctor` tells more"


def incidents(session: Session) -> list[Problem]:
    """Waits for every driver to exit, and gives the faults that cost no result."""
    return [advice.of_fault(fault, "warning") for fault in session.settle()]


def failure(session: Session, found: Inventory, device: Device, cause: Fault | str) -> Problem:
    """Why work on a device failed."""
    return advice.of_failure(device, cause)


def broken_drivers(found: Inventory) -> list[Problem]:
    """Warnings, from what the listing has shown already."""
    if not found.caches.pocl_trouble and not any(driver.is_broken for driver in found.drivers):
        return []
    from clprobe.doctor import facts, platforms, registrations

    known = facts.of_listing(found)
    problems = (*registrations.broken_drivers(known), *platforms.pocl_cache(known))
    return [replace(problem, severity="warning") for problem in problems]


def unused_gpus(device: Device) -> list[Problem]:
    """For a CPU that was taken although nobody asked for one."""
    root = registry.system_root()
    cards = [gpu.title for gpu in hardware.gpus(root) if not gpu.is_passed_through]
    if not cards and not hardware.wsl_has_nvidia(root):
        return []
    message = f"using {device.title}, as no OpenCL driver serves the {', '.join(cards) or 'NVIDIA GPU'}"
    return [Problem("cpu-fallback", "warning", message, "Run `clprobe doctor`, or pass --type cpu.")]


def absence(session: Session, found: Inventory, selector: Selector) -> Problem:
    """Why no device matches."""
    from clprobe.doctor import facts, findings

    known = facts.with_unregistered(session, facts.of_listing(found))
    suspects = sorted(findings.diagnose(known), key=lambda problem: problem.severity != "error")
    if found.devices:
        suspects = [suspect for suspect in suspects if _keeps_a_device_away(suspect, selector)]
    message = "no OpenCL device was found"
    if selector.narrows and found.devices:
        message = f"no device matches {selector}"
    fix = f"Choose one of these. If yours is missing, {_DOCTOR}." if found.devices else f"{_DOCTOR}."
    if suspects:
        message += f"; likeliest cause: {suspects[0].message} ({_DOCTOR})"
        fix = suspects[0].fix
    elif selector.types == ("gpu",) and registry.SEPARABLE and not (known.host.gpus or known.gpu_devices()):
        message += "; likeliest cause: there is no GPU on the PCI bus"
    listed = (
        f"there is {device.title}: {device.type}, {device.vendor}, on {device.platform}"
        for device in found.devices
    )
    return Problem("no-device", "error", message, fix, tuple(listed))


def _keeps_a_device_away(problem: Problem, selector: Selector) -> bool:
    names_the_platform = any(wanted.casefold() in problem.message.casefold() for wanted in selector.platforms)
    return bool(problem.vendor) or problem.severity == "error" or names_the_platform
