"""Collects the facts. Whatever needs a child runs side by side."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from clprobe.common.fixes import Fix
from clprobe.devices import fanout
from clprobe.devices.cards import sources
from clprobe.devices.connection import Connection
from clprobe.devices.inventory import Driver, Inventory
from clprobe.devices.model import Device
from clprobe.doctor.collect import conflicts, experiments, loaders, unregistered
from clprobe.doctor.collect.experimenter import Experimenter
from clprobe.doctor.collect.experiments import FailingDriver, Settings
from clprobe.doctor.facts import SYSTEM_LOADER, DeviceFailure, Facts, Limits
from clprobe.doctor.trying import VECTOR_ADD, Work
from clprobe.host.operating_system import OS
from clprobe.measure import vecadd
from clprobe.worker.client import Cancelled
from clprobe.worker.faults import Blame, Fault
from clprobe.worker.session import Session


def of_listing(inventory: Inventory, failures: Sequence[DeviceFailure] = ()) -> Facts:
    """The facts that need no further child."""
    unloadable = [
        driver.registration.library for driver in inventory.drivers if driver.defect == "unloadable"
    ]
    return Facts(OS.inspect(unloadable), inventory, tuple(failures))


def examine(
    session: Session, inventory: Inventory, devices: Sequence[Device], shell_values: Settings
) -> tuple[Facts, list[vecadd.Result]]:
    """All that `doctor` looks at."""
    listed = replace(of_listing(inventory), shell_values=shell_values)
    environment = inventory.caches.environment
    loading = [driver for driver in inventory.drivers if conflicts.takes_part(driver)]

    limits: dict[str, Limits] = {}

    def try_device(connection: Connection) -> vecadd.Result:
        result = vecadd.smoke_test(connection)
        if result.ok:
            limits[result.device.id] = _limits(connection)
        return result

    add_vectors = partial(fanout.on_devices, session, try_device, devices, fanout.by_driver)
    load_together = partial(conflicts.find_clash, session, loading, devices, environment)
    # On a healthy machine these do not depend on one another, so they do not wait for one another.
    worked, facts = fanout.both(
        session,
        lambda: fanout.both(session, add_vectors, load_together),
        lambda: _with_loaders(session, unregistered.with_libraries(session, listed)),
    )
    trials, clash = worked
    failures = tuple(DeviceFailure(trial.device, trial.failure) for trial in trials if trial.failure)
    troubled = {failure.device.driver for failure in failures} | {fault.driver for fault in session.settle()}
    system = facts.system_loader
    if clash and troubled:  # a driver that fails alone proves nothing about its company
        sound = [driver for driver in loading if driver.name not in troubled]
        clash = conflicts.find_clash(session, sound, devices, environment)
    if system and system.path and (troubled or clash):  # the known fault would be told a second time
        system = replace(system, platforms=None, error=None)
    facts = replace(facts, failures=failures, system_loader=system, clash=clash, limits=limits)
    return with_experiments(session, facts, inventory.drivers, VECTOR_ADD, waits_for_hangs=True), trials


def _limits(connection: Connection) -> Limits:
    def number(name: str) -> int:
        return int(connection.value(f"CL_DEVICE_{name}") or 0)

    return Limits(
        max_work_group_size=number("MAX_WORK_GROUP_SIZE"),
        max_buffer_size=number("MAX_MEM_ALLOC_SIZE"),
        memory=connection.device.memory or 0,
        local_memory=number("LOCAL_MEM_SIZE"),
        has_fp64="cl_khr_fp64" in connection.device.extensions,
        has_images=connection.value("CL_DEVICE_IMAGE_SUPPORT") is not False,
        is_integrated=sources.is_integrated(connection.device),
    )


def changes_to_try(facts: Facts) -> tuple[Fix, ...]:
    """On a program that fails, although the drivers work. It gets all the caches empty at once."""
    drivers = (driver for driver in facts.inventory.drivers if driver.devices)
    planned = (change for driver in drivers for change in experiments.planned(_failing_driver(facts, driver)))
    return tuple(dict.fromkeys(fix for finding, fix in planned if "cache" not in finding))


def _with_loaders(session: Session, facts: Facts) -> Facts:
    system = loaders.describe(session, SYSTEM_LOADER) if SYSTEM_LOADER else None
    if system and not system.error and not any(driver.fault for driver in facts.inventory.drivers):
        system = loaders.with_platforms(session, system)
        facts = replace(facts, loaders_agree_after=loaders.change_that_shows(session, facts, system))
    return replace(facts, loader=loaders.describe(session, None), system_loader=system)


def with_experiments(
    session: Session,
    facts: Facts,
    drivers: Sequence[Driver],
    work: Work | None,
    waits_for_hangs: bool = False,
) -> Facts:
    """Experiments on those of the drivers that are in trouble. There are none without `work`."""
    session.settle()  # so that no child of ours shows among a card's processes
    facts = replace(facts, cards=sources.read(session, facts.failed))
    if not work:
        return facts
    experimenters = [
        Experimenter(session, _failing_driver(facts, driver), work, facts.inventory.caches.environment)
        for driver in drivers
        if _needs_experiments(facts, driver, waits_for_hangs)
    ]
    try:
        tried = fanout.side_by_side(session, Experimenter.try_everything, experimenters)
    except Cancelled:
        return facts
    tried = [replace(result, missing_files=_named_and_missing(facts, result.driver)) for result in tried]
    return (
        facts if session.clock.expired or session.is_interrupted else replace(facts, experiments=tuple(tried))
    )


def _named_and_missing(facts: Facts, driver: str) -> tuple[str, ...]:
    causes = (
        *(other.fault for other in facts.inventory.drivers),
        *(failure.cause for failure in facts.failures),
    )
    said = "\n".join(
        f"{cause.log}\n{cause.printed}"
        for cause in causes
        if isinstance(cause, Fault) and cause.driver == driver
    )
    complaints = re.findall(
        r".*(?:no such file|not found|cannot open|can't open|failed to open).*", said, re.IGNORECASE
    )
    paths = re.findall(r"""(?<![^\s'"`])/(?:usr|opt|lib\w*|etc)/[^\s'"`:,)]+""", "\n".join(complaints))
    return tuple(path for path in dict.fromkeys(paths) if not os.path.lexists(path))


def _needs_experiments(facts: Facts, driver: Driver, waits_for_hangs: bool) -> bool:
    if driver.duplicate_of or driver.registration.defect or driver.defect in ("loader", "no-icd"):
        return False
    failures = [failure for failure in facts.failures if failure.device in driver.devices]
    causes = [driver.fault] if driver.fault else [failure.cause for failure in failures]
    for cause in causes:
        if isinstance(cause, Fault) and (
            cause.blame in (Blame.DEADLINE, Blame.BUG)
            or cause.was_absorbed
            or (cause.kind == "hung" and not waits_for_hangs)
        ):
            return False
    is_hosts = all(isinstance(cause, Fault) and cause.blame is Blame.HOST for cause in causes)
    if failures and is_hosts and all(facts.cards[failure.device].users for failure in failures):
        return False  # the cause is known
    if causes:
        return True
    if driver.is_mesa and driver.platforms:
        return bool(facts.unserved()) or (
            not driver.devices and bool(facts.mesa_drivers()) and driver.is_rusticl
        )
    return not driver.devices or (
        any(gpu.is_real_gpu for gpu in driver.devices) and bool(facts.unserved(driver.vendor))
    )


def _failing_driver(facts: Facts, driver: Driver) -> FailingDriver:
    makers = {driver.vendor}
    if not driver.vendor and not driver.devices:
        makers |= {card.vendor for card in facts.unserved()}
    return FailingDriver(
        driver=driver,
        vendors=frozenset(() if driver.is_mesa else makers),
        healthy=() if driver.fault else tuple(facts.working(driver)),
        failed=tuple(device for device in driver.devices if device not in facts.working(driver)),
        mesa_drivers=facts.mesa_drivers() if driver.is_rusticl else "",
        environment=facts.host.environment,
        uses_ld_so=facts.host.uses_ld_so,
        shell_values=facts.shell_values,
    )
