"""The whole examination, and the records that `doctor` shows."""

from dataclasses import dataclass, replace

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem, has_error
from clprobe.devices import selection
from clprobe.devices.inventory import Driver, take_inventory
from clprobe.devices.model import devices_of
from clprobe.devices.selection import Selector
from clprobe.doctor.collect import gathering, unregistered
from clprobe.doctor.facts import Loader
from clprobe.doctor.fixes import last_resort
from clprobe.doctor.program.records import Program
from clprobe.doctor.rules import hidden_drivers, remarks
from clprobe.doctor.rules.diagnosis import diagnose
from clprobe.host.records import Gpu, System
from clprobe.measure import vecadd
from clprobe.worker.session import Session

_OTHER_FINDINGS = Fix("See the other findings.")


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


@dataclass(frozen=True)
class Report:
    system: System | None = None
    loader: Loader | None = None
    system_loader: Loader | None = None
    drivers: tuple[DriverState, ...] = ()
    gpus: tuple[Gpu, ...] = ()
    results: tuple[vecadd.Result, ...] = ()
    remarks: tuple[str, ...] = ()
    program: Program | None = None


def examine(session: Session, selector: Selector) -> Report:
    """Findings go to the session."""
    inventory = take_inventory(session, fresh=True, rescue=False)
    devices = devices_of(selection.select(inventory.platforms, selector))
    facts, trials = gathering.examine(session, inventory, devices)
    facts = unregistered.with_tried_fixes(session, facts, hidden_drivers.proposed_fixes(facts))
    findings = diagnose(facts)
    if not any(result.ok for result in trials):
        message = f"no device {f'matching {selector} ' if selector.narrows else ''}can run a kernel"
        fix = last_resort.fix(facts, selector)
        will_work = any(finding.verified or finding.id == "device-busy" for finding in findings)
        if will_work and selector.types != ("cpu",):
            fix = _OTHER_FINDINGS
        elif has_error(findings):
            fix = last_resort.cpu_runtime(facts, selector) or _OTHER_FINDINGS
        findings.append(Problem("no-working-device", "error", message, fix))
    session.report(*findings)
    states = tuple(_state(driver, trials) for driver in inventory.drivers)
    return Report(
        facts.host.system,
        facts.loader,
        facts.system_loader,
        states,
        facts.host.gpus,
        # A report may cross to another process, so it holds only plain records, and no Fault.
        tuple(replace(trial, failure=str(trial.failure)) for trial in trials),
        tuple(remarks.of(facts)),
    )


def _state(driver: Driver, trials: list[vecadd.Result]) -> DriverState:
    registration, ids = driver.registration, tuple(device.id for device in driver.devices)
    if driver.duplicate_of:
        state = "duplicate"
    elif driver.fault:
        state = driver.fault.kind if driver.fault.is_death else "failed"
    elif registration.defect or driver.defect:
        state = "bad-icd" if registration.defect else "bad-library"
    elif not ids:
        state = "no-devices" if driver.platforms else "no-platform"
    else:
        own = [result.ok for result in trials if result.device.id in ids]
        state = "failed" if own and not any(own) else "ok"  # one bad card is not the driver's failure
    return DriverState(
        source=registration.source,
        library=registration.library,
        path=driver.path or None,
        bundled=registration.bundled,
        state=state,
        platforms=tuple(platform.name for platform in driver.platforms),
        devices=ids,
        versions=tuple(platform.version for platform in driver.platforms),
    )
