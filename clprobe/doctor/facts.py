"""Everything that the findings are drawn from, and the experiments that collect it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from clprobe.devices import inventory, physical
from clprobe.devices.inventory import Driver, Inventory
from clprobe.devices.model import Device
from clprobe.devices.reader import Reader
from clprobe.host import machine as host_facts
from clprobe.host import registry, vendors
from clprobe.host.hardware import Gpu
from clprobe.host.machine import Host
from clprobe.host.registry import Registration
from clprobe.measure import vecadd
from clprobe.worker.client import Session, Target, Worker
from clprobe.worker.faults import DriverFault

SYSTEM_LOADER = "libOpenCL.so.1"


@dataclass(frozen=True)
class Loader:
    path: str = ""
    name: str = ""
    version: str = ""
    platforms: tuple[str, ...] | None = None  # None: not asked, or no answer
    error: str | None = None


@dataclass(frozen=True)
class Clash:
    drivers: tuple[Driver, ...]
    reason: str
    output: str = ""


@dataclass(frozen=True)
class Facts:
    host: Host
    inventory: Inventory
    unregistered: tuple[Driver, ...] = ()  # libraries that no loader reads, as they behaved when tried
    trials: tuple[vecadd.Result, ...] = ()
    loader: Loader = Loader()
    system_loader: Loader | None = None
    clash: Clash | None = None

    def gpu_devices(self, vendor: str = "") -> list[Device]:
        gpus = [device for device in self.inventory.devices if device.is_real_gpu]
        return [gpu for gpu in gpus if not vendor or (gpu.maker and gpu.maker.key == vendor)]

    def unserved(self, vendor: str) -> list[Gpu]:
        """The vendor's cards without a device. Counts decide, as virtual machines change addresses."""
        cards = [gpu for gpu in self.host.gpus if gpu.vendor == vendor]
        devices = self.gpu_devices(vendor)
        # The partitions of one card share its address.
        served = {group[0].pci_address or group[0].id for group in physical.group(devices)}
        if len(served) >= len(cards):
            return []
        return [gpu for gpu in cards if gpu.pci_address not in served][: len(cards) - len(served)]


def of_listing(found: Inventory) -> Facts:
    """The facts that need no further child."""
    unloadable = [driver.registration.library for driver in found.drivers if driver.defect == "unloadable"]
    return Facts(host_facts.inspect(registry.system_root(), unloadable), found)


def with_unregistered(session: Session, facts: Facts) -> Facts:
    host, drivers = facts.host, facts.inventory.drivers
    if not registry.SEPARABLE:
        return facts
    named = [
        replace(each, defect="")
        for each in (*host.misnamed, *host.overridden, *host.elsewhere)
        if each.library
    ]
    stems = {vendors.library_stem(each.library) for each in (*named, *(d.registration for d in drivers))}
    named += [
        Registration("", each.name)
        for each in vendors.LIBRARIES
        if vendors.library_stem(each.name) not in stems
    ]
    registered = {driver.registration.library for driver in drivers}
    candidates = [each for each in named if each.library not in registered]
    # A trial's faults are not this machine's problems, so they stay in a session of their own.
    with session.aside() as aside:
        tried = aside.map(lambda each: inventory.load(aside, each, facts.inventory.caches), candidates)
    paths = {"", *(driver.path for driver in drivers)}
    new = {driver.path: driver for driver in reversed(tried) if driver.path not in paths}
    return replace(facts, unregistered=tuple(reversed(new.values())))


def collect(session: Session, found: Inventory, devices: Sequence[Device]) -> Facts:
    def try_driver(driver: Driver) -> list[vecadd.Result]:
        return [vecadd.run(each, vecadd.fitted(each)) for each in devices if each.worker in driver.workers]

    facts = with_unregistered(session, of_listing(found))
    tried = {
        result.device: result for results in session.map(try_driver, found.drivers) for result in results
    }
    trials = tuple(tried[device] for device in devices)
    session.settle()
    troubled = {result.device.worker for result in trials if not result.ok} | session.faulty
    sound = [d for d in found.drivers if d.platforms and not d.is_broken and troubled.isdisjoint(d.workers)]
    all_load = all(driver in sound or not (driver.fault or driver.platforms) for driver in found.drivers)
    environment = found.caches.environment
    with session.aside() as aside:
        loader = _describe(aside, None)
        system = _describe(aside, SYSTEM_LOADER) if registry.SEPARABLE else None
        clash = _find_clash(aside, sound, devices, environment)
        # It loads every driver, so a known fault would only be met a second time.
        if system and not system.error and all_load and not clash:
            system = _with_platforms(
                system, aside.worker(Target(SYSTEM_LOADER, (), environment, SYSTEM_LOADER))
            )
    return replace(facts, trials=trials, loader=loader, system_loader=system, clash=clash)


def _describe(session: Session, loader: str | None) -> Loader:
    # Even this question makes a loader start its drivers, so it is shown none.
    no_drivers = {registry.VENDORS: os.devnull, registry.FILENAMES: None}
    try:
        return Loader(
            **session.worker(Target(loader or "pyopencl's loader", (), no_drivers, loader)).call(
                "loader.describe"
            )
        )
    except DriverFault as fault:
        return (
            Loader(error=fault.detail) if fault.kind == "failed" else Loader(loader or "", error=fault.reason)
        )


def _with_platforms(loader: Loader, worker: Worker) -> Loader:
    try:
        readers = [Reader(worker, (index,)) for index in range(worker.call("loader.load")["platforms"])]
    except DriverFault as fault:
        return replace(loader, error=fault.reason)
    for reader in readers:
        reader.read(["CL_PLATFORM_NAME"])
    return replace(loader, platforms=tuple(each.values.get("CL_PLATFORM_NAME", "") for each in readers))


def _find_clash(
    session: Session, drivers: Sequence[Driver], devices: Sequence[Device], environment: dict[str, str]
) -> Clash | None:
    """Loads the drivers in one process, as applications do. If that fails, looks for the guilty pair."""

    def attempt(subset: Sequence[Driver]) -> Clash | None:
        try:
            folder = Path(session.scratch_folder())
            for place, driver in enumerate(subset):
                (folder / f"{place}.icd").write_text(driver.registration.library, errors="surrogateescape")
        except OSError:
            return None
        settings = {**environment, registry.VENDORS: str(folder), registry.FILENAMES: None}
        libraries = tuple(driver.registration.library for driver in subset)
        worker = session.worker(Target("set", libraries, settings))
        try:
            reason = _use_together(worker, subset, devices)
            return Clash(tuple(subset), reason, worker.output) if reason else None
        except DriverFault as fault:
            return Clash(tuple(subset), f"the process {fault.reason}", fault.output)
        finally:
            worker.discard()

    whole = attempt(drivers) if len(drivers) > 1 else None
    pairs = combinations(drivers, 2) if whole and len(drivers) > 2 else ()
    return next(filter(None, map(attempt, pairs)), whole)


def _use_together(worker: Worker, drivers: Sequence[Driver], devices: Sequence[Device]) -> str:
    def identity(reader: Reader) -> list[str | None]:
        reader.read(["CL_PLATFORM_NAME", "CL_PLATFORM_VERSION"])
        return [reader.values.get("CL_PLATFORM_NAME"), reader.values.get("CL_PLATFORM_VERSION")]

    listed = {
        index: (identity(Reader(worker, (index,))), worker.call("loader.count_devices", platform=index))
        for index in range(worker.call("loader.load")["platforms"])
    }
    for platform in (each for driver in drivers for each in driver.platforms):
        alone = identity(platform.reader), len(platform.devices)
        place = next((index for index, together in listed.items() if together == alone), None)
        if place is None:
            return f"the platform {platform.title} or a device of it disappears"
        del listed[place]
        for device in [each for each in platform.devices if each in devices][:1]:
            # Another width than before, so that the compiler really runs.
            result = vecadd.run(device.in_worker(worker, place), vecadd.fitted(device, 4, 4096))
            if result.fault:
                raise result.fault
            if not result.ok:
                return f"{device.title} adds wrongly"
    worker.dismiss()
    if fault := worker.await_exit():
        raise fault
    return ""
