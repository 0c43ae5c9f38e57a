"""Loads the drivers in one process, as applications do."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from clprobe.devices.connection import Connection, DriverConnection
from clprobe.devices.inventory import Driver
from clprobe.devices.model import Device
from clprobe.doctor.facts import Clash
from clprobe.host.operating_system import OS
from clprobe.measure import vecadd
from clprobe.worker.client import Route, Target
from clprobe.worker.faults import Blame, Fault
from clprobe.worker.session import Session


def takes_part(driver: Driver) -> bool:
    """No other program loads the runtime of the extra `cpu`."""
    return (
        bool(driver.platforms)
        and not driver.is_broken
        and driver.registration.kind not in ("wheel", "loader")
    )


def find_clash(
    session: Session, drivers: Sequence[Driver], devices: Sequence[Device], environment: Mapping[str, str]
) -> Clash | None:
    """If drivers that work alone fail together, looks for the guilty pair."""

    def attempt(subset: Sequence[Driver]) -> Clash | None:
        try:
            reason = _use(session, _target(session, subset, environment), subset, devices)
        except OSError:
            return None
        except Fault as fault:
            if fault.blame not in (Blame.DRIVER, Blame.VERDICT):
                session.note(subset[0].platforms[0].route.target, fault)  # so it is not known to work
                return None
            return Clash(tuple(subset), fault.told_of("the process"), fault.quoted)
        return Clash(tuple(subset), reason) if reason else None

    whole = attempt(drivers) if len(drivers) > 1 else None
    pairs = combinations(drivers, 2) if whole and len(drivers) > 2 else ()
    return next(filter(None, map(attempt, pairs)), whole)


def _target(session: Session, drivers: Sequence[Driver], environment: Mapping[str, str]) -> Target:
    libraries = tuple(driver.registration.library for driver in drivers)
    settings = {**environment, **OS.showing_only(libraries, session.scratch_folder)}
    return Target("all drivers", libraries, tuple(settings.items()), is_experiment=True, shares_child=True)


def _use(session: Session, target: Target, drivers: Sequence[Driver], devices: Sequence[Device]) -> str:
    DriverConnection(session, Route(target)).load()
    for platform in (platform for driver in drivers for platform in driver.platforms):
        try:
            count = DriverConnection(session, replace(platform.route, target=target)).count_devices().value
        except Fault as fault:
            if fault.kind != "failed":
                raise
            count = None
        if count != len(platform.devices):
            return f"the platform {platform.title} or a device of it disappears"
        for device in [device for device in platform.devices if device in devices][:1]:
            connection = Connection(session, replace(device, route=replace(device.route, target=target)))
            # Another width than before, so that the compiler really runs.
            failure = vecadd.smoke_test(connection, width=4, size=4096).failure
            if isinstance(failure, Fault):
                raise failure
            if failure:
                return f"{device.title} {failure}"
    for incident in session.settle(target):
        raise incident
    return ""
