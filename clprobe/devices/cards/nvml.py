"""NVIDIA's management library as a source of cards' states."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from clprobe.devices.cards.state import CardState, ComputeMode, RecoveryAction, Slowdown, User
from clprobe.devices.connection import DriverConnection
from clprobe.devices.model import Device
from clprobe.host import vendors
from clprobe.host.operating_system import OS
from clprobe.worker.client import Route, Target
from clprobe.worker.replies import NvmlCard, NvmlSensors
from clprobe.worker.session import Session

Card = TypeVar("Card", bound=NvmlSensors)

_ROUTE = Route(Target("NVML", is_experiment=True, is_observer=True))
_IDLE = 0x01  # an idle card slows down by design
# The bare "hardware slowdown", 0x08, is left out: it is also set while the clocks change.
_SLOWDOWNS: dict[int, Slowdown] = {0x40: "heat", 0x80: "power-brake"}
_SLOWDOWNS_AT_WORK: dict[int, Slowdown] = {0x20: "heat", 0x04: "power-limit"}
_WORKING_STATES = range(3)  # GeForce cards compute in P2
_UNKNOWN_STATE = 32
_MODES: dict[int | None, ComputeMode] = {
    1: "exclusive",
    2: "prohibited",
    3: "exclusive",
}
# The others are about traffic between cards.
_RECOVERY_ACTIONS: dict[int, RecoveryAction] = {
    0: "none",
    1: "reset",
    2: "restart",
    4: "reset",  # once its jobs have ended
    6: "reset",  # of its bus
    7: "restart",
}
# From these counts on, NVIDIA's DCGM fails a card.
_TOO_MANY_PAGES = 63
_TOO_MANY_UNCORRECTED_ROWS = 512


def serves(device: Device) -> bool:
    return device.gpu_vendor == "nvidia"


def is_expected() -> bool:
    """Whether NVIDIA's driver is registered, which is known before any device is."""
    return any(vendors.of_library(icd.library) == "nvidia" for icd in OS.registrations(os.environ))


def connect(session: Session) -> DriverConnection:
    return DriverConnection(session, _ROUTE)


def find(device: Device, cards: Sequence[Card]) -> Card | None:
    for card in cards:
        if card["uuid"] == device.uuid or (device.pci_address and card["pci_address"] == device.pci_address):
            return card
    return None


def of_sensors(card: NvmlSensors) -> CardState:
    reasons, level = card["clock_reasons"], card["performance_state"]
    is_idle = None if level in (None, _UNKNOWN_STATE) else level not in _WORKING_STATES
    known = _SLOWDOWNS if is_idle or reasons & _IDLE else _SLOWDOWNS | _SLOWDOWNS_AT_WORK
    return CardState(
        is_lost=card["is_lost"],
        is_idle=is_idle,
        temperature=card["temperature"],
        power_w=_watts(card["power_mw"]),
        clock_mhz=card["clock_mhz"],
        slowdowns=tuple(sorted({name for bit, name in known.items() if reasons & bit})),
        xids=tuple(card["xids"]),
    )


def of_card(card: NvmlCard) -> CardState:
    users = [User(**process) for process in card["processes"]]
    bits, cores = card["bus_bits"], card["cores"]
    rows, pages, action = card["remapped_rows"], card["retired_pages"], card["recovery_action"]
    return replace(
        of_sensors(card),
        memory=card["memory"],
        free_memory=card["free_memory"],
        users=tuple(sorted(users, key=lambda user: user.memory or 0, reverse=True)),
        compute_mode=_MODES.get(card["compute_mode"], "default"),
        is_partitioned=card["is_partitioned"],
        drives_display=card["drives_display"],
        # Two transfers in each cycle, and the two operations of one multiply-add.
        memory_limit_gb_s=bits / 8 * card["memory_mhz"] * 2 / 1000 if bits and card["memory_mhz"] else None,
        fp32_limit_gflops=cores * card["core_mhz"] * 2 / 1000 if cores and card["core_mhz"] else None,
        power_limit_w=_watts(card["power_limit_mw"]),
        default_power_limit_w=_watts(card["default_power_limit_mw"]),
        uncorrected_errors=card["uncorrected_errors"],
        corrected_errors=card["corrected_errors"],
        remapped_rows=pages if rows is None else rows,
        repair_pending=card["repair_pending"],
        repair_failed=card["repair_failed"],
        is_worn_out=(pages or 0) >= _TOO_MANY_PAGES or card["uncorrected_rows"] >= _TOO_MANY_UNCORRECTED_ROWS,
        recovery_action=None if action is None else _RECOVERY_ACTIONS.get(action, "other"),
        link_replays=card["link_replays"],
        link_errors=card["link_errors"],
        fatal_link_errors=card["fatal_link_errors"],
    )


def _watts(milliwatts: int | None) -> float | None:
    return None if milliwatts is None else milliwatts / 1000
