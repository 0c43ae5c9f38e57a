"""Causes and fixes for the other commands. The rules are imported only once something is wrong."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from clprobe.common.fixes import RAISE_THE_DEADLINE
from clprobe.common.problems import Problem
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device
from clprobe.devices.selection import Selector
from clprobe.worker.faults import QUOTE, Fault, quoted
from clprobe.worker.session import Session

if TYPE_CHECKING:  # `devices` should not pay for importing it
    from clprobe.doctor.trying import Work

_DOCTOR = "`clprobe doctor` tells more"


def incidents(session: Session) -> list[Problem]:
    """Waits for every driver to exit, and gives the faults that cost no result."""
    if not (noted := session.settle()):
        return []
    from clprobe.doctor.rules import faults
    from clprobe.host import ulimits

    return [faults.of_incident(fault, ulimits.tight(), os.environ) for fault in noted]


def failures(
    session: Session, inventory: Inventory, failed: Sequence[tuple[Device, Fault | str]], work: "Work | None"
) -> list[Problem]:
    """For each, why `work` failed on that device. Call it once no device is at work any more.

    Without `work`, no fix is tried.
    """
    if not failed:
        return []
    from clprobe.doctor.collect import gathering
    from clprobe.doctor.facts import DeviceFailure
    from clprobe.doctor.rules import diagnosis

    facts = gathering.of_listing(inventory, [DeviceFailure(*failure) for failure in failed])
    names = {device.driver for device, _ in failed}
    facts = gathering.with_experiments(
        session, facts, [driver for driver in inventory.drivers if driver.name in names], work
    )
    problems = []
    for failure in facts.failures:
        others = tuple(other for other in facts.failures if other.device != failure.device)
        findings = diagnosis.diagnose(
            replace(facts, failures=(failure, *others)), diagnosis.DEVICE_FAILURE_RULES
        )
        problem = next(problem for problem in findings if problem.device == failure.device.id)
        if problem.cause:
            said = [line for line in problem.cause.evidence if line.startswith(QUOTE)]
            message = f"{problem.message}; cause: {problem.cause.message}"
            problem = replace(problem, message=message, evidence=(*problem.evidence, *said))
        is_cured = problem.id == "device-busy" and problem.verified  # then no process is to blame
        problems.append(replace(problem, id="device-failed") if is_cured else problem)
    return problems


def broken_drivers(inventory: Inventory) -> list[Problem]:
    """Warnings, from what the listing has shown already.

    It is an error if the host kept a driver from starting, as nothing is then known of its devices.
    """
    if not inventory.caches.pocl_trouble and not any(driver.is_broken for driver in inventory.drivers):
        return []
    from clprobe.doctor.collect import gathering
    from clprobe.doctor.rules import diagnosis, platforms, registrations

    problems = diagnosis.diagnose(
        gathering.of_listing(inventory), (platforms.pocl_cache, registrations.broken_drivers)
    )
    return [
        replace(problem, severity="error" if problem.id == "host-trouble" else "warning")
        for problem in problems
    ]


def driver_conflicts(session: Session, inventory: Inventory, working: Sequence[Device]) -> list[Problem]:
    """Loads the drivers together, as programs do."""
    from clprobe.doctor.collect import conflicts, gathering
    from clprobe.doctor.rules import platforms

    troubled = {fault.driver for fault in session.settle()}
    sound = [
        driver for driver in inventory.drivers if conflicts.takes_part(driver) and driver.name not in troubled
    ]
    clash = conflicts.find_clash(session, sound, working, inventory.caches.environment)
    facts = replace(gathering.of_listing(inventory), clash=clash)
    return [replace(problem, severity="warning") for problem in platforms.clash(facts)]


def as_cause(suspect: Problem) -> str:
    return f"{'cause' if suspect.verified else 'most likely cause'}: {suspect.message} ({_DOCTOR})"


def absence(session: Session, inventory: Inventory, selector: Selector) -> Problem:
    """Why no device matches."""
    if session.clock.expired:
        return Problem(
            "no-device", "error", "the deadline passed before a device was found", RAISE_THE_DEADLINE
        )
    from clprobe.doctor.collect import gathering, unregistered
    from clprobe.doctor.rules import diagnosis, hidden_drivers, unknown_causes
    from clprobe.doctor.trying import VECTOR_ADD

    facts = unregistered.with_libraries(session, gathering.of_listing(inventory))
    facts = unregistered.with_tried_fixes(session, facts, hidden_drivers.proposed_fixes(facts))
    facts = gathering.with_experiments(session, facts, inventory.drivers, VECTOR_ADD)
    suspects = diagnosis.suspects(facts, diagnosis.diagnose(facts), selector)
    message = "no OpenCL device was found"
    if selector.narrows and inventory.devices:
        message = f"no device matches {selector}"
    listed = tuple(
        f"there is {device.title}: {device.kind}, {device.vendor}, on {device.platform}"
        for device in inventory.devices
    )
    said = [line for driver in inventory.drivers if not driver.devices for line in quoted(driver.printed)]
    if suspects:
        cause = suspects[0]
        message += f"; {as_cause(cause)}"
        evidence = tuple(dict.fromkeys([*cause.evidence, *said, *listed]))
        return Problem(
            "no-device", "error", message, cause.fix, evidence, verified=cause.verified, cause=cause
        )
    if selector.types == ("gpu",) and facts.host.lists_gpus and not (facts.host.gpus or facts.gpu_devices()):
        message += "; most likely cause: there is no GPU on the PCI bus"
    return Problem(
        "no-device", "error", message, unknown_causes.last_resort(facts, selector), (*said, *listed)
    )
