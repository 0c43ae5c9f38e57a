"""--all-devices for questions to a compiler, which equal devices of one driver answer alike."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from clprobe.compiler.probes import catalogue, trial
from clprobe.compiler.probes.trial import Answer
from clprobe.devices import fanout
from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.worker.session import Session

Result = TypeVar("Result")


def ask(
    session: Session,
    devices: Sequence[Device],
    all_devices: bool,
    work: Callable[[Connection], Result],
    of_failure: Callable[[Device, Answer], Result],
) -> list[tuple[Device, Result, str | None]]:
    """Each device first runs a trivial kernel. Of equal ones that can, only the first does the work.

    With each result comes the id of the device from which it is copied, if it is.
    """
    failures = _failures(session, devices) if all_devices else {}
    askers: dict[object, Device] = {}
    for device in devices:
        if device not in failures:
            askers.setdefault(_compiler_of(device), device)
    for device in set(devices) - set(askers.values()):
        Connection(session, device).release()
    results = dict(zip(askers.values(), fanout.on_devices(session, work, list(askers.values())), strict=True))

    shared: list[tuple[Device, Result, str | None]] = []
    for device in devices:
        if device in failures:
            shared.append((device, of_failure(device, failures[device]), None))
        else:
            asker = askers[_compiler_of(device)]
            shared.append((device, results[asker], None if asker == device else asker.id))
    return shared


def _failures(session: Session, devices: Sequence[Device]) -> dict[Device, Answer]:
    answers = fanout.on_devices(
        session, lambda connection: trial.ask(connection, catalogue.baseline(), ""), devices, frees=False
    )
    return {device: answer for device, answer in zip(devices, answers, strict=True) if not answer.supported}


def _compiler_of(device: Device) -> object:
    versions = device.version, device.driver_version
    return device.driver, device.platform, device.name, *versions, *device.extensions
