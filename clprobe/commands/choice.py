"""Finds the devices that a command is to work on, and explains when there are none.

The doctor's rules are imported only once something is wrong, to keep a healthy run quick.
"""

from dataclasses import replace

from clprobe.common.problems import Failure, Problem
from clprobe.devices import inventory, selection
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device, Platform, devices_of
from clprobe.devices.selection import Selector
from clprobe.host import hardware, registry
from clprobe.worker.client import Session

_DOCTOR = "`clprobe doctor` tells more"


class NoDevice(Failure):
    def __init__(self, problem: Problem, platforms: list[Platform]) -> None:
        super().__init__(problem)
        self.platforms = platforms  # those that match, all without devices


def platforms(session: Session, selector: Selector, fresh: bool = False) -> list[Platform]:
    """The matching platforms. At least one of them has a device."""
    found = inventory.take(session, fresh)
    if found.caches.pocl_trouble or any(driver.is_broken for driver in found.drivers):
        _warn_of_broken_drivers(session, found)
    matches = selection.select(found.platforms, selector)
    if not any(platform.devices for platform in matches):
        raise NoDevice(_explain_absence(session, found, selector), matches)
    return matches


def devices(session: Session, selector: Selector) -> list[Device]:
    return _candidates(session, selector, platforms(session, selector))


def best_with_platform(session: Session, selector: Selector, fresh: bool = False) -> tuple[Platform, Device]:
    """The best device, and its platform as if it had no other."""
    matches = platforms(session, selector, fresh)
    device = selection.best(_candidates(session, selector, matches), selector.prefer_vendor)
    session.dismiss_idle(keep=[device.worker])
    return next(replace(each, devices=(device,)) for each in matches if device in each.devices), device


def best(session: Session, selector: Selector, fresh: bool = False) -> Device:
    return best_with_platform(session, selector, fresh)[1]


def best_or_all(session: Session, selector: Selector, every: bool) -> list[Device]:
    return devices(session, selector) if every else [best(session, selector)]


def _candidates(session: Session, selector: Selector, matches: list[Platform]) -> list[Device]:
    found = devices_of(matches)
    if not selector.narrows and not any(device.is_real_gpu for device in found):
        _warn_of_unused_gpus(session, selection.best(found))
    return found


def _warn_of_broken_drivers(session: Session, found: Inventory) -> None:
    from clprobe.doctor import facts, platforms, registrations

    known = facts.of_listing(found)
    for problem in (*registrations.broken_drivers(known), *platforms.pocl_cache(known)):
        session.report(replace(problem, severity="warning"))


def _warn_of_unused_gpus(session: Session, device: Device) -> None:
    root = registry.system_root()
    cards = [gpu.title for gpu in hardware.gpus(root) if not gpu.is_passed_through]
    if cards or hardware.wsl_has_nvidia(root):
        message = f"using {device.title}, as no OpenCL driver serves the {', '.join(cards) or 'NVIDIA GPU'}"
        session.report(
            Problem("cpu-fallback", "warning", message, "Run `clprobe doctor`, or pass --type cpu.")
        )


def _explain_absence(session: Session, found: Inventory, selector: Selector) -> Problem:
    from clprobe.doctor import facts, findings

    known = facts.with_unregistered(session, facts.of_listing(found))
    suspects = sorted(findings.diagnose(known), key=lambda problem: problem.severity != "error")
    if found.devices:  # then only what keeps a further device away is of interest
        wanted = (selector.platform or "").strip().casefold()
        suspects = [
            each
            for each in suspects
            if each.vendor or each.severity == "error" or (wanted and wanted in each.message.casefold())
        ]
    message = (
        f"no device matches {selector}"
        if selector.narrows and found.devices
        else "no OpenCL device was found"
    )
    listed = tuple(
        f"there is {each.title}: {each.type}, {each.vendor}, on {each.platform}" for each in found.devices
    )
    if suspects:
        return Problem(
            "no-device",
            "error",
            f"{message}; likeliest cause: {suspects[0].message} ({_DOCTOR})",
            suspects[0].fix,
            listed,
        )
    if selector.type == "gpu" and registry.SEPARABLE and not (known.host.gpus or known.gpu_devices()):
        message += "; likeliest cause: there is no GPU on the PCI bus"
    return Problem(
        "no-device",
        "error",
        message,
        f"Choose one of these. If yours is missing, {_DOCTOR}." if listed else f"{_DOCTOR}.",
        listed,
    )
