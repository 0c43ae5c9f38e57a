"""The state of NVIDIA's cards, which OpenCL does not tell."""

from collections.abc import Iterable, Sequence

from clprobe.common.text import format_bytes
from clprobe.devices.connection import DriverConnection
from clprobe.devices.model import Device
from clprobe.worker.client import Route, Target
from clprobe.worker.faults import Fault
from clprobe.worker.replies import NvidiaCard
from clprobe.worker.session import Session

_NVML = Target("NVML", is_experiment=True)


def is_nvidias(device: Device) -> bool:
    return device.is_real_gpu and device.maker is not None and device.maker.key == "nvidia"


def cards(session: Session, devices: Iterable[Device]) -> list[NvidiaCard]:
    """Empty without NVML, or if none of the devices is NVIDIA's. Our own children show as processes too."""
    return ask(session) if any(map(is_nvidias, devices)) else []


def ask(session: Session) -> list[NvidiaCard]:
    try:
        return DriverConnection(session, Route(_NVML)).nvidia_cards().value
    except Fault:
        return []


def card_of(device: Device, known: Sequence[NvidiaCard]) -> NvidiaCard | None:
    for card in known if is_nvidias(device) else ():
        if card["uuid"] == device.uuid or (device.pci_address and card["pci_address"] == device.pci_address):
            return card
    return None


def users_of(card: NvidiaCard) -> list[str]:
    """Its processes in words, the largest first."""
    users = []
    for process in sorted(card["processes"], key=lambda process: -(process["memory"] or 0)):
        memory = f", {format_bytes(process['memory'])}" if process["memory"] else ""
        users.append(f"{process['name'] or 'a process'} (pid {process['pid']}{memory})")
    return users


def slowdowns_of(card: NvidiaCard) -> list[str]:
    return [*card["slowdowns"], "its power limit"] if card["is_power_capped"] else card["slowdowns"]
