"""Loads every registered driver in a child of its own, and numbers the platforms and devices."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from clprobe.devices.model import DEVICE_BASICS, PLATFORM_BASICS, Device, Platform, devices_of
from clprobe.devices.reader import Reader
from clprobe.host import caches, registry
from clprobe.host.registry import Registration
from clprobe.worker.client import Session, Target, Worker
from clprobe.worker.faults import DriverFault


@dataclass(frozen=True)
class Driver:
    registration: Registration
    path: str = ""  # of the library as loaded, with links resolved
    defect: str = ""  # unloadable, loader or no-icd
    detail: str = ""
    fault: DriverFault | None = None
    platforms: tuple[Platform, ...] = ()
    duplicate_of: Registration | None = None

    @property
    def devices(self) -> list[Device]:
        return devices_of(self.platforms)

    @property
    def workers(self) -> set[Worker]:
        return {platform.reader.worker for platform in self.platforms}

    @property
    def is_broken(self) -> bool:
        return not self.duplicate_of and (self.fault is not None or not self.platforms)


@dataclass(frozen=True)
class Inventory:
    drivers: tuple[Driver, ...]
    caches: caches.Caches

    @property
    def platforms(self) -> list[Platform]:
        return sorted((each for driver in self.drivers for each in driver.platforms), key=lambda p: p.index)

    @property
    def devices(self) -> list[Device]:
        return devices_of(self.platforms)


def take(session: Session, fresh: bool = False, rescue: bool = True) -> Inventory:
    """For `fresh` and `rescue`, see `caches.arrange`."""
    arranged = caches.arrange(session, fresh, rescue)
    loaded = session.map(lambda each: load(session, each, arranged), registry.registrations())
    return Inventory(_numbered(_without_duplicates(loaded)), arranged)


def load(session: Session, registration: Registration, arranged: caches.Caches) -> Driver:
    driver = Driver(registration)
    if registration.defect:
        return driver
    worker = session.worker(_target(registration, arranged))
    try:
        facts = worker.call("loader.load")
    except DriverFault as fault:
        return replace(driver, fault=fault)
    count = facts.pop("platforms")
    driver = replace(driver, **facts)
    for index in range(count):
        reader = Reader(worker, (index,))
        reader.read(PLATFORM_BASICS)
        name, vendor, version = (reader.values.get(each, "") for each in PLATFORM_BASICS)
        devices = []
        try:
            for place in range(worker.call("loader.count_devices", platform=index)):
                details = Reader(worker, (index, place))
                details.read(DEVICE_BASICS)
                devices.append(Device.described("", name, registration.bundled, details))
        except DriverFault as fault:
            driver = replace(driver, fault=fault)
        platform = Platform(
            index, name, vendor, version, registration.name, registration.bundled, tuple(devices), reader
        )
        driver = replace(driver, platforms=(*driver.platforms, platform))
    return driver


def _target(registration: Registration, arranged: caches.Caches) -> Target:
    if not registry.SEPARABLE:
        return Target(registration.name, environment=arranged.environment)
    # ocl-icd takes a library in the first variable, the Khronos loader only in the second.
    alone = dict.fromkeys((registry.VENDORS, registry.FILENAMES), registration.library)
    return Target(registration.name, (registration.library,), {**arranged.environment, **alone})


def _without_duplicates(drivers: Sequence[Driver]) -> list[Driver]:
    first: dict[str, Driver] = {}
    result = []
    for driver in drivers:
        registration = driver.registration
        key = driver.path or registration.library
        original = driver if registration.defect else first.setdefault(key, driver)
        if original is not driver:
            driver = replace(driver, platforms=(), fault=None, duplicate_of=original.registration)
        result.append(driver)
    return result


def _numbered(drivers: Sequence[Driver]) -> tuple[Driver, ...]:
    def order(platform: Platform) -> tuple[bool, bool, str]:
        has_gpu = any("gpu" in device.types for device in platform.devices)
        return not has_gpu, platform.bundled, os.path.basename(platform.driver)

    numbered = {}
    for index, platform in enumerate(sorted((p for driver in drivers for p in driver.platforms), key=order)):
        devices = tuple(replace(each, id=f"{index}:{place}") for place, each in enumerate(platform.devices))
        numbered[platform] = replace(platform, index=index, devices=devices)
    return tuple(replace(each, platforms=tuple(numbered[p] for p in each.platforms)) for each in drivers)
