"""Asks pyopencl's loader and the system's what they are, and what the latter sees."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from clprobe.devices.connection import DriverConnection
from clprobe.doctor.facts import SYSTEM_LOADER, Loader
from clprobe.doctor.program.records import Listed
from clprobe.host.variables import FILENAMES, VENDORS
from clprobe.worker.client import Route, Target
from clprobe.worker.faults import Fault
from clprobe.worker.session import Session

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


def as_programs_have_it(loader: str, settings: Mapping[str, str | None]) -> Target:
    """Other children switch off the sorting of platforms."""
    settings = {_SORTING: os.environ.get(_SORTING), **settings}
    return Target(loader, settings=tuple(settings.items()), loader=loader, is_experiment=True)


def with_platforms(session: Session, loader: Loader, environment: Mapping[str, str]) -> Loader:
    target = as_programs_have_it(SYSTEM_LOADER, environment)
    try:
        count = DriverConnection(session, Route(target)).load().value["platforms"]
    except Fault as fault:
        return replace(loader, error=fault.told_of("it"))
    names = (_value(session, Route(target, (index,)), "CL_PLATFORM_NAME") or "" for index in range(count))
    return replace(loader, platforms=tuple(names))


def listing(session: Session, target: Target) -> tuple[Listed, ...] | None:
    """What a program gets from this loader. None if listing fails."""
    try:
        count = DriverConnection(session, Route(target)).load().value["platforms"]
        return tuple(_listed(session, Route(target, (index,))) for index in range(count))
    except Fault:
        return None


def _listed(session: Session, route: Route) -> Listed:
    count = DriverConnection(session, route).count_devices().value
    devices = [replace(route, address=(*route.address, place)) for place in range(count)]
    kinds = [_value(session, device, "CL_DEVICE_TYPE") or () for device in devices]
    return Listed(
        _value(session, route, "CL_PLATFORM_NAME") or "",
        tuple(_value(session, device, "CL_DEVICE_NAME") or "" for device in devices),
        has_gpu=any("CL_DEVICE_TYPE_GPU" in kind and "CL_DEVICE_TYPE_CPU" not in kind for kind in kinds),
    )


def _value(session: Session, route: Route, name: str) -> Any:
    reader = DriverConnection(session, route).reader
    reader.read([name])
    return reader.values.get(name)
