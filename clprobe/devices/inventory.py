"""Loads every registered driver in a child of its own, and numbers the platforms and devices."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from clprobe.devices.connection import DriverConnection
from clprobe.devices.fanout import both, side_by_side
from clprobe.devices.model import DEVICE_BASICS, IDENTIFYING, PLATFORM_BASICS, Device, Platform, devices_of
from clprobe.devices.properties import DEVICE, PLATFORM
from clprobe.devices.reader import Reader
from clprobe.host import caches, cpu_extra, vendors
from clprobe.host.operating_system import OS
from clprobe.host.records import Registration
from clprobe.worker.client import Route, Target
from clprobe.worker.faults import Fault, shortage_in
from clprobe.worker.session import Session


@dataclass(frozen=True)
class Driver:
    registration: Registration
    path: str = ""  # of the library as loaded, with links resolved
    defect: str = ""  # unloadable, loader or no-icd
    detail: str = ""
    fault: Fault | None = None
    platforms: tuple[Platform, ...] = ()
    duplicate_of: Registration | None = None
    printed: str = ""  # while it was loaded and listed its devices

    @property
    def name(self) -> str:
        return self.registration.name

    @property
    def devices(self) -> list[Device]:
        return devices_of(self.platforms)

    @property
    def vendor(self) -> str:
        """The key of the GPU vendor whose cards it is for, or nothing."""
        makers = [device.maker for device in self.devices if device.is_real_gpu]
        if not self.devices:
            makers = [vendors.identify(platform.vendor) for platform in self.platforms]
        by_maker = next((maker.key for maker in makers if maker), "")
        return vendors.of_library(self.registration.library) or by_maker

    @property
    def is_pocl(self) -> bool:
        return any(platform.name == caches.POCL_PLATFORM for platform in self.platforms)

    @property
    def is_rusticl(self) -> bool:
        return any(platform.name == "rusticl" for platform in self.platforms)

    @property
    def is_mesa(self) -> bool:
        return self.is_rusticl or any(platform.name == "Clover" for platform in self.platforms)

    @property
    def is_broken(self) -> bool:
        return not self.duplicate_of and (self.fault is not None or not self.platforms)


@dataclass(frozen=True)
class Inventory:
    drivers: tuple[Driver, ...]
    caches: caches.Caches

    @property
    def platforms(self) -> list[Platform]:
        platforms = (platform for driver in self.drivers for platform in driver.platforms)
        return sorted(platforms, key=lambda platform: platform.index)

    @property
    def devices(self) -> list[Device]:
        return devices_of(self.platforms)


def take_inventory(
    session: Session, fresh: bool = False, rescue: bool = True, further: Sequence[Registration] = ()
) -> Inventory:
    """For `fresh` and `rescue`, see `caches.arrange`."""
    arranged = caches.arrange(session.scratch_folder, fresh, rescue)

    def load_alone(registration: Registration) -> Driver:
        return load_driver(session, registration, target_of(registration, arranged.environment))

    def load_registered() -> list[Driver]:
        registered = OS.registrations(os.environ)
        return side_by_side(
            session, load_alone, [*registered, *(icd for icd in further if icd not in registered)]
        )

    if OS.MAY_MISS_DRIVERS:
        from clprobe.devices import loader_listing

        loaded, listing = both(
            session, load_registered, lambda: loader_listing.ask(session, arranged.environment)
        )
        unregistered = listing.others_than([driver.registration for driver in loaded])
        loaded += side_by_side(session, load_alone, unregistered)
        installed = sum(len(driver.platforms) for driver in loaded if not driver.registration.bundled)
        if listing.platforms > installed:
            loaded += _only_new_platforms(load_alone(loader_listing.THE_REST), loaded)
    else:
        loaded = load_registered()
    return Inventory(_numbered(list(_without_duplicates(loaded))), arranged)


def _only_new_platforms(driver: Driver, known: Sequence[Driver]) -> list[Driver]:
    names = {platform.name for other in known for platform in other.platforms}
    new = tuple(platform for platform in driver.platforms if platform.name not in names)
    return [replace(driver, platforms=new, fault=None)] if new else []


def target_of(
    registration: Registration, settings: Mapping[str, str | None], is_experiment: bool = False
) -> Target:
    """A child that sees this driver alone."""
    libraries = () if registration.kind == "loader" else (registration.library,)
    if libraries:
        settings = {**settings, **OS.showing_only(libraries, None)}
    folder = cpu_extra.safe_folder(registration.library)
    return Target(
        registration.name, libraries, tuple(settings.items()), folder=folder, is_experiment=is_experiment
    )


def load_driver(session: Session, registration: Registration, target: Target) -> Driver:
    if registration.defect:
        return Driver(registration)
    try:
        reply = DriverConnection(session, Route(target)).load()
    except Fault as fault:
        return Driver(registration, fault=fault, printed=fault.printed)
    loaded = reply.value
    if shortage := shortage_in(loaded["detail"]):
        starved = Fault(
            "starved", target.name, "load", "loading its library", shortage.phrase, shortage=shortage
        )
        return Driver(registration, fault=starved)
    listed = [_platform(session, registration, target, index) for index in range(loaded["platforms"])]
    return Driver(
        registration,
        path=loaded["path"],
        defect=loaded["defect"],
        detail=loaded["detail"],
        fault=next((fault for _, fault, _ in listed if fault), None),
        platforms=tuple(platform for platform, *_ in listed),
        printed="\n".join([reply.printed, *(printed for *_, printed in listed)]).strip(),
    )


def _platform(
    session: Session, registration: Registration, target: Target, index: int
) -> tuple[Platform, Fault | None, str]:
    """Also the fault while its devices were listed, and what the driver printed then."""
    connection = DriverConnection(session, Route(target, (index,)))
    connection.reader.read(PLATFORM_BASICS)
    name, vendor, version = (connection.reader.values.get(basic, "") for basic in PLATFORM_BASICS)
    route = Route(target, (index,), _identity(connection.reader))
    try:
        reply = connection.count_devices()
        count, fault, printed = reply.value, None, reply.printed
    except Fault as caught:
        count, fault, printed = 0, caught, caught.printed
    devices = []
    for device_index in range(count):
        reader = DriverConnection(session, Route(target, (index, device_index))).reader
        reader.read(DEVICE_BASICS)
        device_route = Route(target, (index, device_index), route.identity + _identity(reader))
        id, bundled = f"{index}:{device_index}", registration.bundled
        devices.append(Device.described(id, name, bundled, device_route, reader.values, reader.errors))
    platform = Platform(
        index=index,
        name=name,
        vendor=vendor,
        version=version,
        driver=registration.name,
        bundled=registration.bundled,
        devices=tuple(devices),
        route=route,
    )
    return platform, fault, printed


def _identity(reader: Reader) -> tuple[tuple[int, bytes], ...]:
    known = (name for name in IDENTIFYING if name in reader.raw)
    return tuple(((DEVICE.get(name) or PLATFORM[name]).code, reader.raw[name]) for name in known)


def _without_duplicates(drivers: Sequence[Driver]) -> Iterator[Driver]:
    first: dict[str, Driver] = {}
    for driver in drivers:
        registration = driver.registration
        key = driver.path or registration.library
        original = driver if registration.defect else first.setdefault(key, driver)
        if original is not driver:
            driver = replace(driver, platforms=(), fault=None, duplicate_of=original.registration)
        yield driver


def _numbered(drivers: Sequence[Driver]) -> tuple[Driver, ...]:
    def order(platform: Platform) -> tuple[bool, bool, bool, str]:
        has_gpu = any("gpu" in device.real_types for device in platform.devices)
        is_pack = platform.name == vendors.PACK_PLATFORM
        return not has_gpu, platform.bundled, is_pack, os.path.basename(platform.driver)

    platforms = [platform for driver in drivers for platform in driver.platforms]
    numbered = {}
    for index, platform in enumerate(sorted(platforms, key=order)):
        devices = tuple(
            replace(device, id=f"{index}:{device_index}")
            for device_index, device in enumerate(platform.devices)
        )
        numbered[platform] = replace(platform, index=index, devices=devices)
    return tuple(
        replace(driver, platforms=tuple(map(numbered.__getitem__, driver.platforms))) for driver in drivers
    )
