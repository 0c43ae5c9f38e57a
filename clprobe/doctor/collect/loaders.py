"""Asks pyopencl's loader and the system's what they are, and what the latter sees."""

import os
from collections.abc import Mapping
from dataclasses import replace

from clprobe.devices.connection import DriverConnection
from clprobe.doctor.facts import SYSTEM_LOADER, Loader
from clprobe.host import registry
from clprobe.worker.client import Route, Target
from clprobe.worker.faults import Fault
from clprobe.worker.session import Session


def describe(session: Session, loader: str | None) -> Loader:
    # Even this question makes a loader start its drivers and layers, so it is shown none.
    settings = ((registry.VENDORS, os.devnull), (registry.FILENAMES, None), ("OPENCL_LAYERS", None))
    target = Target(loader or "pyopencl's loader", settings=settings, loader=loader, is_experiment=True)
    try:
        return Loader(**DriverConnection(session, Route(target)).describe_loader().value)
    except Fault as fault:
        if fault.kind == "failed":
            return Loader(error=fault.detail)
        return Loader(loader or "", error=fault.told_of("it"))


def with_platforms(session: Session, loader: Loader, environment: Mapping[str, str]) -> Loader:
    target = Target(
        SYSTEM_LOADER, settings=tuple(environment.items()), loader=SYSTEM_LOADER, is_experiment=True
    )
    try:
        count = DriverConnection(session, Route(target)).load().value["platforms"]
    except Fault as fault:
        return replace(loader, error=fault.told_of("it"))
    readers = [DriverConnection(session, Route(target, (index,))).reader for index in range(count)]
    for reader in readers:
        reader.read(["CL_PLATFORM_NAME"])
    return replace(loader, platforms=tuple(reader.values.get("CL_PLATFORM_NAME", "") for reader in readers))
