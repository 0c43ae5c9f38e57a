"""The whole examination, and the records that `doctor` shows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from clprobe.common.fixes import Fix
from clprobe.common.problems import INTERNAL, Problem, with_causes_as_errors
from clprobe.devices import selection
from clprobe.devices.inventory import Driver, take_inventory
from clprobe.devices.model import devices_of
from clprobe.devices.selection import Selector
from clprobe.doctor.collect import gathering, unregistered
from clprobe.doctor.facts import Facts, Limits, Loader
from clprobe.doctor.rules import diagnosis, hidden_drivers, remarks, unknown_causes
from clprobe.host.records import Gpu, System
from clprobe.measure import vecadd
from clprobe.worker.faults import main_lines
from clprobe.worker.session import Session

# Runs work in a session of its own. It gives the result, or else the second argument, and the problems.
InSession = Callable[[Callable[[Session], Any], Any], tuple[Any, Sequence[Problem]]]


@dataclass(frozen=True)
class DriverState:
    source: str
    library: str
    path: str | None
    bundled: bool
    state: str
    platforms: tuple[str, ...]
    devices: tuple[str, ...]
    versions: tuple[str, ...]  # of its platforms
    printed: tuple[str, ...]  # while it was loaded and listed its devices


@dataclass(frozen=True)
class Report:
    system: System | None = None
    loader: Loader | None = None
    system_loader: Loader | None = None
    drivers: tuple[DriverState, ...] = ()
    gpus: tuple[Gpu, ...] = ()
    results: tuple[vecadd.Result, ...] = ()
    remarks: tuple[str, ...] = ()
    limits: Mapping[str, Limits] = field(default_factory=dict, metadata=INTERNAL)  # by a device's id
    changes_to_try: tuple[Fix, ...] = field(default=(), metadata=INTERNAL)


def examine(
    session: Session,
    selector: Selector,
    shell_values: Mapping[str, str | None] | None = None,
    is_driver_chosen: bool = False,
) -> Report:
    """Findings go to the session. For `shell_values`, see `Facts`."""
    inventory = take_inventory(session, fresh=True, rescue=False)
    devices = devices_of(selection.select(inventory.platforms, selector))
    facts, trials = gathering.examine(session, inventory, devices, shell_values or {})
    works = any(result.ok for result in trials)
    if not (is_driver_chosen and works):  # else the other drivers were left out on purpose
        facts = unregistered.with_tried_fixes(session, facts, hidden_drivers.proposed_fixes(facts))
    findings = diagnosis.diagnose(facts)
    if not works:
        findings.append(_nothing_works(facts, findings, selector))
    session.report(*with_causes_as_errors(findings))
    states = tuple(_described(driver, trials) for driver in inventory.drivers)
    return Report(
        facts.host.system,
        facts.loader,
        facts.system_loader,
        states,
        facts.host.gpus,
        # A report may cross to another process, so it holds only plain records, and no Fault.
        tuple(replace(trial, failure=str(trial.failure)) for trial in trials),
        tuple(remarks.of(facts)),
        limits=facts.limits,
        changes_to_try=gathering.changes_to_try(facts),
    )


def _nothing_works(facts: Facts, findings: Sequence[Problem], selector: Selector) -> Problem:
    message = "no device can run a kernel"
    if selector.narrows:
        message = f"no device matching {selector} can run a kernel"
    problem = Problem("no-working-device", "error", message, unknown_causes.last_resort(facts, selector))
    causes = [finding for finding in findings if finding.device and finding.severity == "error"]
    others_are_there = selector.narrows and facts.inventory.devices  # then only a GPU's trouble is a cause
    for suspect in diagnosis.suspects(facts, findings, selector):
        if (suspect.severity == "error" or suspect.verified) and (suspect.vendor or not others_are_there):
            causes.append(suspect)
    return problem.following(causes[0]) if causes else problem


def _state(driver: Driver, trials: Sequence[vecadd.Result]) -> str:
    if driver.duplicate_of:
        return "duplicate"
    if driver.fault:
        return driver.fault.kind if driver.fault.is_death else "failed"
    if driver.registration.defect:
        return "bad-icd"
    if driver.defect:
        return "bad-library"
    if not driver.devices:
        return "no-devices" if driver.platforms else "no-platform"
    passes = [result.ok for result in trials if result.device in driver.devices]
    return "failed" if passes and not any(passes) else "ok"  # one bad card is not the driver's failure


def _described(driver: Driver, trials: Sequence[vecadd.Result]) -> DriverState:
    return DriverState(
        source=driver.registration.source,
        library=driver.registration.library,
        path=driver.path or None,
        bundled=driver.registration.bundled,
        state=_state(driver, trials),
        platforms=tuple(platform.name for platform in driver.platforms),
        devices=tuple(device.id for device in driver.devices),
        versions=tuple(platform.version for platform in driver.platforms),
        printed=main_lines(driver.printed),
    )
