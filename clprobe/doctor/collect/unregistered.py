"""Loads the drivers that the loader never hears of, and tries the fixes that would tell it of them."""

import os
from collections.abc import Iterable
from dataclasses import replace

from clprobe.common.fixes import NO_FIX, Fix
from clprobe.devices import fanout
from clprobe.devices.inventory import Driver, load_driver, target_of
from clprobe.doctor.collect import experimenter, fix_steps
from clprobe.doctor.collect.experiments import FailingDriver
from clprobe.doctor.facts import Facts
from clprobe.doctor.trying import RUNS, VECTOR_ADD
from clprobe.host import vendors
from clprobe.host.records import Host, Registration
from clprobe.worker.session import Session


def with_libraries(session: Session, facts: Facts) -> Facts:
    settings = facts.inventory.caches.environment

    def load(icd: Registration) -> Driver:
        # A malformed file still tells which library is meant.
        driver = load_driver(session, replace(icd, defect=""), target_of(icd, settings, is_experiment=True))
        return replace(driver, registration=icd)

    known_paths = {"", *(driver.path for driver in facts.inventory.drivers)}
    by_path: dict[str, Driver] = {}
    for driver in fanout.side_by_side(session, load, _candidates(facts)):
        if driver.path not in known_paths:
            by_path.setdefault(driver.path, driver)
    return replace(facts, unregistered=tuple(by_path.values()))


def _candidates(facts: Facts) -> list[Registration]:
    host, registered = facts.host, [driver.registration for driver in facts.inventory.drivers]
    named = [
        icd for icd in (*host.misnamed, *host.disabled, *host.overridden, *host.elsewhere) if icd.library
    ]
    # After an update, an old copy may still be registered.
    stems = {
        vendors.library_stem(icd.library) for icd in (*named, *registered) if not _is_gone(host, icd.library)
    }
    named += [
        Registration("", library)
        for library in host.known_libraries
        if vendors.library_stem(library) not in stems
    ]
    known = {icd.library for icd in registered}
    return [icd for icd in named if icd.library not in known and not _is_gone(host, icd.library)]


def _is_gone(host: Host, library: str) -> bool:
    """A bare name does not count: the experiments find its folder."""
    return library in host.lacking or (library.startswith("/") and not os.path.exists(library))


def with_tried_fixes(session: Session, facts: Facts, proposed: Iterable[tuple[Fix, Driver]]) -> Facts:
    working = [
        (fix, driver.path)
        for fix, driver in proposed
        if driver.devices and _works(session, facts, fix, driver)
    ]
    return replace(facts, working_fixes=frozenset(working))


def _works(session: Session, facts: Facts, fix: Fix, driver: Driver) -> bool:
    """No control is needed: without the fix, no program finds the driver."""
    try:
        registrations = fix_steps.registrations_after(session, fix)
    except OSError:
        return False
    icd = next(
        (icd for icd in registrations if icd.library == driver.registration.library and not icd.defect), None
    )
    if not icd:
        return False
    runner = experimenter.Experimenter(
        session, FailingDriver(Driver(icd)), VECTOR_ADD, facts.inventory.caches.environment
    )
    return runner.all_hold([lambda: bool(runner.run(NO_FIX, with_empty_caches=False))] * RUNS)
