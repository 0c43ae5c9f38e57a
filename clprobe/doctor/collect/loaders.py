"""Asks pyopencl's loader and the system's what they are, and what the latter sees."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from clprobe.common.fixes import setting
from clprobe.devices.connection import DriverConnection
from clprobe.doctor.collect.experiments import Settings
from clprobe.doctor.facts import SYSTEM_LOADER, Attempt, Facts, Listed, Loader
from clprobe.host import caches
from clprobe.host.variables import FILENAMES, VENDOR_PATH, VENDORS, changed
from clprobe.worker.client import Route, Target
from clprobe.worker.faults import Fault
from clprobe.worker.session import Session

Item = TypeVar("Item")
_SORTING = "OCL_ICD_PLATFORM_SORT"


def describe(session: Session, loader: str | None) -> Loader:
    # Even this question makes a loader start its drivers and layers, so it is shown none.
    settings = ((VENDORS, os.devnull), (FILENAMES, None), ("OPENCL_LAYERS", None))
    target = Target(loader or "pyopencl's loader", settings=settings, loader=loader, is_experiment=True)
    try:
        return Loader(**DriverConnection(session, Route(target)).describe_loader().value)
    except Fault as fault:
        if fault.kind == "failed":
            return Loader(error=fault.detail)
        return Loader(loader or "", error=fault.told_of("it"))


def _as_programs_have_it(session: Session, loader: str, changes: Settings) -> Target:
    """With empty caches, as PoCL leaves a file in its own at each start."""
    environment, package = changed(os.environ, changes), os.path.dirname(loader).removesuffix("/.libs")
    settings = {
        _SORTING: environment.get(_SORTING),  # other children switch that off
        **changes,
        **caches.arrange(session.scratch_folder, fresh=True, rescue=False, variables=environment).environment,
    }
    if package.endswith("/pyopencl"):  # pyopencl tells its loader where the bundled runtime is
        settings["PYOPENCL_HOME"] = package
    return Target(loader, settings=tuple(settings.items()), loader=loader, is_experiment=True)


def _platforms(
    session: Session, loader: str, changes: Settings, describe: Callable[[Session, Route], Item]
) -> tuple[Item, ...]:
    target = _as_programs_have_it(session, loader, changes)
    try:
        count = DriverConnection(session, Route(target)).load().value["platforms"]
        return tuple(describe(session, Route(target, (index,))) for index in range(count))
    finally:
        session.dismiss(lambda worker: worker.target == target)


def with_platforms(session: Session, system: Loader, changes: Settings | None = None) -> Loader:
    try:
        return replace(system, platforms=_platforms(session, SYSTEM_LOADER, changes or {}, _name))
    except Fault as fault:
        return replace(system, error="; ".join([fault.told_of("it"), *fault.quoted]))


def change_that_shows(session: Session, facts: Facts, system: Loader) -> Attempt | None:
    """Loaders read the variables differently. After this change, the system's has all of our platforms."""
    ours = {platform.name for platform in facts.inventory.platforms if not platform.bundled}
    if system.platforms is None or ours <= set(system.platforms):
        return None
    for changes in _other_spellings(facts):
        if ours <= set(with_platforms(session, system, changes).platforms or ()):
            return Attempt("loaders-disagree", setting(changes), ", ".join(sorted(ours)))
    return None


def _other_spellings(facts: Facts) -> Iterator[Settings]:
    """Khronos's loader knows no OPENCL_VENDOR_PATH. In OCL_ICD_VENDORS it takes only a folder."""
    host = facts.host
    if host.environment.get(VENDORS) == "":
        yield {VENDORS: None}
    if not any(map(host.environment.get, (VENDORS, VENDOR_PATH))) or not host.uses_ld_so:
        return
    if host.setting_is_folder:
        yield {VENDORS: os.path.join(host.setting, "")}  # older ones need the slash
        return
    yield {VENDORS: None}
    libraries = (driver.registration.library for driver in facts.inventory.drivers if driver.platforms)
    yield {VENDORS: None, FILENAMES: ":".join(libraries)}


def listing(session: Session, loader: str, changes: Settings | None = None) -> tuple[Listed, ...] | None:
    """What a program gets from this loader. None if listing fails."""
    try:
        return _platforms(session, loader, changes or {}, _listed)
    except Fault:
        return None


def _name(session: Session, route: Route) -> str:
    return DriverConnection(session, route).value("CL_PLATFORM_NAME") or ""


def _listed(session: Session, route: Route) -> Listed:
    count = DriverConnection(session, route).count_devices().value
    devices = [replace(route, address=(*route.address, index)) for index in range(count)]
    kinds = [DriverConnection(session, device).value("CL_DEVICE_TYPE") or () for device in devices]
    return Listed(
        _name(session, route),
        tuple(DriverConnection(session, device).value("CL_DEVICE_NAME") or "" for device in devices),
        has_gpu=any("CL_DEVICE_TYPE_GPU" in kind and "CL_DEVICE_TYPE_CPU" not in kind for kind in kinds),
    )
