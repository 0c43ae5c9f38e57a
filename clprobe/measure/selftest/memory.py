"""The `memory` suite: how much to test, and what the result means."""

import math
from collections.abc import Sequence

from clprobe.common.problems import InputError
from clprobe.common.text import counted, format_bytes
from clprobe.devices.cards.state import CardState
from clprobe.devices.connection import Connection
from clprobe.host import hardware, registry
from clprobe.measure import room
from clprobe.measure.selftest import verdicts
from clprobe.measure.selftest.records import Amount, Test
from clprobe.measure.selftest.suite import Job, Situation, Suite
from clprobe.worker.faults import Fault
from clprobe.worker.replies import BadRange

NAME = "patterns"

_DEDICATED_SHARE = 0.95
_DISPLAY_SHARE = 0.5
_UNKNOWN_USE_SHARE = 0.8  # where the driver does not tell what is free; some would page to the host
_MOST_OF_THE_HOSTS = 1 << 30
_ON_A_SIMULATOR = 256 << 10
_HOST_RESERVE = 0.8  # the share of the host's free memory that may be asked for
_BUFFER = 1 << 30
_HOST_BUFFER = 256 << 20
_SHOWN_RANGES = 4


def _plan(situation: Situation, names: Sequence[str]) -> list[Job]:
    asked = situation.settings.memory
    size = size_to_test(situation.connection, situation.card, asked)
    is_demanded = bool(asked and asked.size)
    return [lambda connection: [run(connection, size, is_demanded, situation.settings.seed)]]


def size_to_test(connection: Connection, card: CardState, asked: Amount | None) -> int:
    """Raises InputError for more than there is."""
    device, shares_host = connection.device, room.uses_host_memory(connection)
    total = device.memory if device.memory and room.is_believable(device.memory) else _MOST_OF_THE_HOSTS
    told = None if card.is_partitioned else card.free_memory
    told = told or next(iter(connection.value("CL_DEVICE_GLOBAL_FREE_MEMORY_AMD") or ()), None)
    free = min(total, int(room.free_host_memory() * _HOST_RESERVE) if shares_host else told or total)
    if asked and asked.size:
        for limit, name in ((total, "memory"), (free, "free memory")):
            if asked.size > limit:
                message = f"--memory {format_bytes(asked.size)} is more than the {name} of {device.title}"
                raise InputError(f"{message}, which is {format_bytes(limit)}")
        return asked.size
    if asked and asked.percent:
        return math.ceil(free * asked.percent / 100)
    if device.is_simulator:
        return _ON_A_SIMULATOR
    if shares_host:
        return min(_MOST_OF_THE_HOSTS, free // 2)
    if _drives_display(connection, card):
        return int(free * _DISPLAY_SHARE)
    return min(math.ceil(told * _DEDICATED_SHARE), free) if told else int(free * _UNKNOWN_USE_SHARE)


def _drives_display(connection: Connection, card: CardState) -> bool:
    if card.drives_display or connection.value("CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV"):
        return True
    return hardware.drives_display(registry.system_root(), connection.device.pci_address)


def run(connection: Connection, size: int, is_demanded: bool, seed: int) -> Test:
    """`is_demanded`: the user gave the size, so less will not do."""
    device = connection.device
    most = _HOST_BUFFER if room.uses_host_memory(connection) else _BUFFER
    most = _ON_A_SIMULATOR if device.is_simulator else min(most, room.largest_buffer(connection, share=1))
    try:
        scan = connection.scan_memory(size, most, seed).value
    except Fault as fault:
        return verdicts.of_fault(connection, "memory", NAME, fault)
    covered, rate = scan["covered"], scan["bytes_per_s"] / 1e9
    figures = {"covered": covered, "bandwidth_gb_s": rate, "errors": sum(bad["count"] for bad in scan["bad"])}
    extent = format_bytes(covered) + (f" of {format_bytes(device.memory)}" if device.memory else "")
    if scan["bad"]:
        return Test(
            "memory",
            NAME,
            "failed",
            f"{_in_words(scan['bad'])}; covered {extent}",
            figures,
            impact="hardware",
        )
    if scan["flaw"]:
        return Test("memory", NAME, "failed", f"{scan['flaw']}; covered {extent}", figures, impact="hardware")
    if covered < size and (is_demanded or covered < size / 2):
        message = f"covered only {extent}, and could not allocate {format_bytes(size)}"
        return Test("memory", NAME, "undecided", message, figures)
    return Test(
        "memory",
        NAME,
        "passed",
        f"covered {extent} in {scan['passes']} passes at {rate:,.{0 if rate > 10 else 3}f} GB/s",
        figures,
    )


def _in_words(bad: Sequence[BadRange]) -> str:
    mask = 0
    for bad_range in bad:
        mask |= bad_range["bits"]
    bits = (
        "all bits"
        if mask == 0xFFFFFFFF
        else "bits " + ", ".join(str(bit) for bit in range(32) if mask >> bit & 1)
    )
    ranges = ", ".join(f"{bad_range['first']:#x}-{bad_range['last']:#x}" for bad_range in bad[:_SHOWN_RANGES])
    more = f" and {len(bad) - _SHOWN_RANGES} more ranges" if len(bad) > _SHOWN_RANGES else ""
    return (
        f"{counted(sum(bad_range['count'] for bad_range in bad), 'wrong word')} at {ranges}{more}, in {bits}"
    )


SUITE = Suite(name="memory", tests=lambda settings: [NAME], plan=_plan, runs="alone", judges="hardware")
