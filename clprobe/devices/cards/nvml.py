"""NVIDIA's management library as a source of cards' states."""

from collections.abc import Sequence

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem
from clprobe.devices.cards.state import CardState, User
from clprobe.devices.connection import DriverConnection
from clprobe.devices.model import Device
from clprobe.host import registry, vendors
from clprobe.worker.client import Route, Target
from clprobe.worker.faults import Blame, Fault
from clprobe.worker.replies import NvmlCard
from clprobe.worker.session import Session

_TARGET = Target("NVML", is_experiment=True)

_IDLE = 0x01  # an idle card slows down by design
_POWER_CAP = 0x04
_SLOWDOWNS = {0x08: "a hardware slowdown", 0x20: "heat", 0x40: "heat", 0x80: "the power supply's brake"}
_EXCLUSIVE_MODES = (1, 3)
_PROHIBITED_MODE = 2


def serves(device: Device) -> bool:
    return device.gpu_vendor == "nvidia"


def is_expected() -> bool:
    """Whether NVIDIA's driver is registered, which is known before any device is."""
    return any(vendors.of_library(icd.library) == "nvidia" for icd in registry.registrations())


def ask(session: Session) -> list[NvmlCard]:
    """Empty without NVML."""
    try:
        return DriverConnection(session, Route(_TARGET)).nvml_cards().value
    except Fault as fault:
        if fault.is_death or fault.may_be_the_hosts or fault.blame is Blame.BUG:
            message = f"the state of NVIDIA's cards is unknown: {fault.told_of('NVML')}"
            fix = Fix("See whether `nvidia-smi` works. It uses the same library.")
            session.report(Problem("card-state-unknown", "warning", message, fix))
        return []


def state_of(device: Device, cards: Sequence[NvmlCard]) -> CardState | None:
    for card in cards if serves(device) else ():
        if card["uuid"] == device.uuid or (device.pci_address and card["pci_address"] == device.pci_address):
            return _state(card)
    return None


def _state(card: NvmlCard) -> CardState:
    users = [User(**process) for process in card["processes"]]
    mode, bits, cores = card["compute_mode"], card["bus_bits"], card["cores"]
    return CardState(
        memory=card["memory"],
        free_memory=card["free_memory"],
        users=tuple(sorted(users, key=lambda user: user.memory or 0, reverse=True)),
        compute_mode="exclusive"
        if mode in _EXCLUSIVE_MODES
        else "prohibited"
        if mode == _PROHIBITED_MODE
        else "default",
        is_partitioned=card["is_partitioned"],
        drives_display=card["drives_display"],
        # Two transfers in each cycle, and the two operations of one multiply-add.
        memory_limit_gb_s=bits / 8 * card["memory_mhz"] * 2 / 1000 if bits and card["memory_mhz"] else None,
        fp32_limit_gflops=cores * card["core_mhz"] * 2 / 1000 if cores and card["core_mhz"] else None,
        temperature=card["temperature"],
        slowdowns=_slowdowns(card["clock_reasons"]),
        power_limit_w=_watts(card["power_limit_mw"]),
        default_power_limit_w=_watts(card["default_power_limit_mw"]),
        uncorrected_errors=card["uncorrected_errors"],
        repair_pending=card["repair_pending"],
        repair_failed=card["repair_failed"],
    )


def _slowdowns(reasons: int) -> tuple[str, ...]:
    names = sorted({name for bit, name in _SLOWDOWNS.items() if reasons & bit})
    if reasons & _POWER_CAP and not reasons & _IDLE:
        names.append("its power limit")
    return tuple(names)


def _watts(milliwatts: int | None) -> float | None:
    return None if milliwatts is None else milliwatts / 1000
