"""--all-devices for questions to a compiler, which equal devices of one driver answer alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from clprobe.compiler.probes import catalogue, trial
from clprobe.compiler.probes.trial import Answer
from clprobe.devices import fanout
from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.worker.session import Session

Result = TypeVar("Result")


@dataclass(frozen=True)
class Shared(Generic[Result]):
    device: Device
    result: Result
    copied_from: str | None = None  # the id of the equal device that gave the result


def ask(
    session: Session,
    devices: Sequence[Device],
    all_devices: bool,
    work: Callable[[Connection], Result],
    of_failure: Callable[[Device, Answer], Result],
) -> list[Shared[Result]]:
    """Each device first runs a trivial kernel. Of equal ones that can, only the first does the work."""
    failures = _failures(session, devices) if all_devices else {}
    askers: dict[object, Device] = {}
    for device in devices:
        if device not in failures:
            askers.setdefault(_compiler_of(device), device)
    for device in set(devices) - set(askers.values()):
        Connection(session, device).release()
    results = dict(zip(askers.values(), fanout.on_devices(session, work, list(askers.values())), strict=True))

    def shared(device: Device) -> Shared[Result]:
        if device in failures:
            return Shared(device, of_failure(device, failures[device]))
        asker = askers[_compiler_of(device)]
        return Shared(device, results[asker], None if asker == device else asker.id)

    return list(map(shared, devices))


def _failures(session: Session, devices: Sequence[Device]) -> dict[Device, Answer]:
    answers = fanout.on_devices(
        session, lambda connection: trial.ask(connection, catalogue.baseline(), ""), devices, frees=False
    )
    return {device: answer for device, answer in zip(devices, answers, strict=True) if not answer.supported}


def _compiler_of(device: Device) -> object:
    versions = device.version, device.driver_version
    return device.driver, device.platform, device.name, *versions, *device.extensions
