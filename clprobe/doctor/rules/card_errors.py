"""Findings from what a card itself has counted, before and during the work."""

import math
from collections.abc import Iterator

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem, Severity
from clprobe.common.text import counted
from clprobe.devices.cards.state import COUNTERS
from clprobe.devices.cards.watch import CardHistory
from clprobe.host.records import Link

# From NVIDIA's catalogue of Xid events. Most of the others are faults of a program, perhaps someone else's.
_HARDWARE_XIDS = {
    48: "an uncorrected memory error",
    62: "a halted controller",
    64: "bad memory that could not be retired",
    74: "an NVLink error",
    79: "it fell off the bus",
    94: "an uncorrected memory error",
    95: "an uncorrected memory error",
    119: "its firmware gave no answer",
    120: "an error in its firmware",
    140: "an uncorrected memory error",
    143: "it could not start",
}
_WARNING_XIDS = {63: "bad memory was retired", 92: "many corrected memory errors"}
_FEW_RETRIES = 8  # in a minute. Even a slow link has a few, as when it changes speed
_BIT_ERROR_RATE = 1e-12  # what PCIe allows
_FAST_LINK = Link(16, 16, 32)  # assumed where the link is unknown

_RESTART = "Drain and restart the machine."
_RESTART_AND_WATCH = Fix(f"{_RESTART} If it happens again, contact the card's vendor.")
_WATCH_IT = Fix("The data was right. If the count keeps rising, contact the card's vendor.")
_CHECK_THE_SLOT = Fix("Turn the machine off, and check the card's slot, riser, power cables and cooling.")


def of(card: CardHistory) -> Iterator[Problem]:
    if card.after.is_lost:
        yield _finding(
            card, "card-lost", "error", "is lost: it no longer answers on the bus", _CHECK_THE_SLOT
        )
    yield from _recovery(card)
    yield from _memory(card)
    yield from _xids(card)
    yield from _link(card)


def unlisted_lost(count: int) -> Problem:
    message = f"NVML has lost {counted(count, 'card')}, for which there is no OpenCL device"
    return Problem("card-lost", "error", message, _CHECK_THE_SLOT, ("`nvidia-smi` names the address",))


def _recovery(card: CardHistory) -> Iterator[Problem]:
    action = card.after.recovery_action or card.before.recovery_action
    if action in ("reset", "restart"):
        need = "a reset" if action == "reset" else "a restart of the machine"
        yield _finding(
            card, "card-needs-reset", "error", f"needs {need}, says its driver", _RESTART_AND_WATCH
        )
    elif action == "other":
        fix = Fix('Do what `nvidia-smi -q` shows as "GPU Recovery Action".')
        yield _finding(
            card, "card-needs-reset", "warning", "has a fault that its driver must recover from", fix
        )


def _memory(card: CardHistory) -> Iterator[Problem]:
    states = card.before, card.after
    uncorrected = max(state.uncorrected_errors or 0 for state in states)
    has_failed = any(state.repair_failed for state in states)
    is_worn_out = any(state.is_worn_out for state in states)
    errors = []
    if uncorrected:
        new = card.rise("uncorrected_errors")
        errors.append(
            counted(uncorrected, COUNTERS["uncorrected_errors"]) + (f" ({new:,} in this run)" if new else "")
        )
    if is_worn_out:
        errors.append("too much retired memory")
    if has_failed:
        errors.append("bad memory that could not be retired")
    elif any(state.repair_pending for state in states):
        errors.append("bad memory that waits to be retired")
    if errors:
        test = f"clprobe selftest --only memory,stress -d {card.device.id}"
        fix = f"{_RESTART} That retires the bad memory. Then run `{test}`."
        if has_failed or is_worn_out:
            fix = "Take the card out of service, and contact its vendor."
        severity: Severity = "error" if uncorrected or has_failed or is_worn_out else "warning"
        yield _finding(card, "memory-errors", severity, f"has {' and '.join(errors)}", Fix(fix))
    if risen := _risen(card, 0, "corrected_errors", "remapped_rows"):
        yield _finding(
            card, "corrected-errors", "warning", f"had {' and '.join(risen)} in this run", _WATCH_IT
        )


def _xids(card: CardHistory) -> Iterator[Problem]:
    known = _HARDWARE_XIDS | _WARNING_XIDS
    events = ", ".join(f"Xid {xid} ({known[xid]})" for xid in card.xids if xid in known)
    if any(xid in _HARDWARE_XIDS for xid in card.xids):
        yield _finding(card, "card-xid", "error", f"reported {events}", _RESTART_AND_WATCH)
    elif events:
        yield _finding(card, "card-xid", "warning", f"reported {events}", _WATCH_IT)


def _link(card: CardHistory) -> Iterator[Problem]:
    if count := max(state.uncorrected_link_errors or 0 for state in (card.before, card.after)):
        message = f"has {counted(count, COUNTERS['uncorrected_link_errors'])}, to the host or to another card"
        yield _finding(card, "link-errors", "error", message, _RESTART_AND_WATCH)
    minutes = (card.readings[-1].elapsed_s - card.readings[0].elapsed_s) / 60
    risen = _risen(
        card,
        _retries_in_a_minute(card.before.link or _FAST_LINK) * max(minutes, 1),
        "link_replays",
        "link_errors",
    )
    if risen := risen + _risen(card, 0, "fatal_link_errors"):
        fix = Fix("Reseat the card and its riser.")
        yield _finding(card, "link-errors", "warning", f"had {' and '.join(risen)} in this run", fix)


def _retries_in_a_minute(link: Link) -> int:
    bits = link.gigatransfers * 1e9 * link.full_width * 60
    return max(math.ceil(bits * _BIT_ERROR_RATE), _FEW_RETRIES)


def _risen(card: CardHistory, harmless: float, *counters: str) -> list[str]:
    return [counted(card.rise(name), COUNTERS[name]) for name in counters if card.rise(name) > harmless]


def _finding(card: CardHistory, name: str, severity: Severity, message: str, fix: Fix) -> Problem:
    return Problem(name, severity, f"{card.device.located} {message}", fix, device=card.device.id)
