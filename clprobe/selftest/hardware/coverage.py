"""How much memory `memory` and `stress` aim at, and whether they got enough of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from clprobe.common.problems import InputError
from clprobe.common.text import counted, format_bytes
from clprobe.devices.cards import sources
from clprobe.devices.cards.state import CardState
from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.host import ulimits
from clprobe.measure import room
from clprobe.selftest.records import Amount, Settings, Test
from clprobe.worker.faults import Fault
from clprobe.worker.replies import BadRange

_DEDICATED_SHARE = 0.95
_DISPLAY_SHARE = 0.5
_UNKNOWN_USE_SHARE = 0.8  # where the driver does not tell what is free; some would page to the host
_MOST_OF_THE_HOSTS = 1 << 30
_ON_A_CPU = 256 << 20
_ON_A_SIMULATOR = 128 << 10
_HOST_RESERVE = 0.8  # the share of the host's free memory that may be asked for
_BUFFER = 1 << 30
_HOST_BUFFER = 256 << 20
_LARGEST_CONTEXT = 1 << 30
_LARGEST_SHORTFALL = 256 << 20
_SHORTFALL_SHARE = 1 / 8
_SHOWN_RANGES = 4


@dataclass(frozen=True)
class Aim:
    size: int
    least: int  # less than this decides nothing
    buffer_size: int
    free: int | None = None  # of a card, where that is known and the size follows from it

    def figures(self, covered: int) -> dict[str, float]:
        """A card that gives less than was thought free has no more than it gave."""
        free = covered if covered < self.size - _LARGEST_SHORTFALL else self.free
        return {"covered": covered} if free is None else {"covered": covered, "free": free}


def refuse_too_much(connection: Connection, card: CardState, settings: Settings) -> None:
    """Raises InputError for a size that the device does not have, before any work starts."""
    size, device = settings.memory.size if settings.memory else None, connection.device
    limits = {"memory": _total(device)}
    if not settings.may_skip_busy or room.uses_host_memory(connection):
        limits["free memory"] = _free(connection, card)
    for name, limit in limits.items():
        if size and size > limit:
            message = f"--memory {format_bytes(size)} is more than the {name} of {device.title}"
            raise InputError(f"{message}, which is {format_bytes(limit)}")


def aim_now(connection: Connection, settings: Settings) -> Aim:
    """By what is free once our context exists. Raises Fault."""
    card = room.card_with_context(connection)
    aimed, free = aim(connection, card, settings.memory), _free(connection, card)
    is_taken = _total(connection.device) - free > _LARGEST_CONTEXT and not room.uses_host_memory(connection)
    if aimed.least > free and is_taken:
        detail = f"only {format_bytes(free)} is free"
        raise Fault("busy", connection.device.driver, "context", "allocating memory", detail)
    return aimed


def aim(connection: Connection, card: CardState, asked: Amount | None) -> Aim:
    device, shares_host = connection.device, room.uses_host_memory(connection)
    reported, free = None if shares_host else room.free_memory(connection, card), _free(connection, card)
    buffer_size = min(_HOST_BUFFER if shares_host else _BUFFER, room.largest_buffer(connection, share=1))
    if asked and asked.size:
        return Aim(asked.size, asked.size, buffer_size)
    if asked and asked.percent:
        size = max(math.ceil(free * asked.percent / 100), 1)
        return Aim(size, size - min(_LARGEST_SHORTFALL, int(size * _SHORTFALL_SHARE)), buffer_size, reported)
    if device.is_simulator:
        size = _ON_A_SIMULATOR
    elif shares_host:
        size = min(_ON_A_CPU if "cpu" in device.types else _MOST_OF_THE_HOSTS, free // 2)
    elif sources.may_drive_display(device, card) or connection.value("CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV"):
        size = int(free * _DISPLAY_SHARE)
    else:
        size = int(free * (_UNKNOWN_USE_SHARE if reported is None else _DEDICATED_SHARE))
    # Where nothing tells what other programs hold, whatever could be had is tested, with a warning.
    return Aim(max(size, 1), 1 if reported is None and not shares_host else size // 2, buffer_size, reported)


def _total(device: Device) -> int:
    return device.memory if device.memory and room.is_believable(device.memory) else _MOST_OF_THE_HOSTS


def _free(connection: Connection, card: CardState) -> int:
    total = _total(connection.device)
    if room.uses_host_memory(connection):
        return min(total, int(room.free_host_memory() * _HOST_RESERVE))
    reported = room.free_memory(connection, card)
    return total if reported is None else min(reported, total)


def is_crowded_out(device: Device, test: Test) -> bool:
    """Whether the test passed on a small part of a card, as the rest was taken."""
    return test.outcome == "passed" and test.figures.get("free", math.inf) < _total(device) / 2


def limit_met(device: Device, figures: Mapping[str, float]) -> str:
    """The ulimit, in words, under which the device gave no more memory. Else nothing."""
    return ulimits.on_memory(_total(device)) if figures.get("free") == figures["covered"] else ""


def extent(device: Device, figures: Mapping[str, float]) -> str:
    words = _share(device, int(figures["covered"]))
    return f"{words} under {limit}" if (limit := limit_met(device, figures)) else words


def _share(device: Device, covered: int) -> str:
    return format_bytes(covered) + (f" of {format_bytes(device.memory)}" if device.memory else "")


def shortfall(device: Device, aimed: Aim, covered: int) -> str:
    """In words; nothing if enough was covered."""
    if covered >= aimed.least:
        return ""
    words = f"covered only {_share(device, covered)}, and could not allocate {format_bytes(aimed.size)}"
    return f"{words} under {limit}" if (limit := ulimits.on_memory(aimed.size)) else words


def wrong_words(bad: Sequence[BadRange]) -> str:
    mask = 0
    for bad_range in bad:
        mask |= bad_range["bits"]
    numbers = ", ".join(str(bit) for bit in range(32) if mask >> bit & 1)
    bits = f"bit {numbers}" if mask.bit_count() == 1 else f"bits {numbers}"
    if mask == 0xFFFFFFFF:
        bits = "all bits"
    ranges = ", ".join(f"{bad_range['first']:#x}-{bad_range['last']:#x}" for bad_range in bad[:_SHOWN_RANGES])
    more = f" and {len(bad) - _SHOWN_RANGES} more ranges" if len(bad) > _SHOWN_RANGES else ""
    count = sum(bad_range["count"] for bad_range in bad)
    return f"{counted(count, 'wrong word')} at {ranges}{more}, in {bits}"
