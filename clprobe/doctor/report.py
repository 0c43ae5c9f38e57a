"""The whole examination, and the records that `doctor` shows."""

from dataclasses import dataclass

from clprobe.common.problems import Problem
from clprobe.devices import inventory, selection
from clprobe.devices.inventory import Driver
from clprobe.devices.model import devices_of
from clprobe.devices.selection import Selector
from clprobe.doctor import facts as collecting
from clprobe.doctor.findings import diagnose
from clprobe.doctor.loaders import Loader
from clprobe.host.hardware import Gpu
from clprobe.measure import vecadd
from clprobe.worker.session import Session


@dataclass(frozen=True)
class DriverState:
    source: str
    library: str
    path: str | None
    bundled: bool
    state: str
    platforms: tuple[str, ...]
    devices: tuple[str, ...]


@dataclass(frozen=True)
class Report:
    loader: Loader | None = None
    system_loader: Loader | None = None
    drivers: tuple[DriverState, ...] = ()
    gpus: tuple[Gpu, ...] = ()
    results: tuple[vecadd.Result, ...] = ()


def examine(session: Session, selector: Selector) -> Report:
    """Findings go to the session."""
    found = inventory.take(session, fresh=True, rescue=False)
    devices = devices_of(selection.select(found.platforms, selector))
    facts = collecting.collect(session, found, devices)
    findings = diagnose(facts)
    if not any(result.ok for result in facts.trials):
        message = f"no device {f'matching {selector} ' if selector.narrows else ''}can run a kernel"
        fix = "Mend the other findings first." if findings else "Check the selection with `clprobe devices`."
        findings.append(Problem("no-working-device", "error", message, fix))
    for finding in findings:
        session.report(finding)
    failing = {result.device.id for result in facts.trials if not result.ok}
    states = tuple(_state(driver, failing) for driver in found.drivers)
    return Report(facts.loader, facts.system_loader, states, facts.host.gpus, facts.trials)


def _state(driver: Driver, failing: set[str]) -> DriverState:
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
        state = "ok" if failing.isdisjoint(ids) else "failed"
    names = tuple(platform.name for platform in driver.platforms)
    return DriverState(
        registration.source,
        registration.library,
        driver.path or None,
        registration.bundled,
        state,
        names,
        ids,
    )
