"""Findings from what a card itself has counted, before and during the work."""

from collections.abc import Iterator

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem, Severity
from clprobe.common.text import counted
from clprobe.devices.cards.state import COUNTERS
from clprobe.devices.cards.watch import CardHistory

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
_RETRIES_IN_A_MINUTE = 8  # a healthy link has a few, as when it changes speed

_RESTART = "Drain and restart the machine."
_WATCH_IT = Fix("The data was right. If the count keeps rising, contact the card's vendor.")
_CHECK_THE_SLOT = Fix("Turn the machine off, and check the card's slot, riser, power cables and cooling.")


def of(card: CardHistory) -> Iterator[Problem]:
    yield from _lost(card)
    yield from _memory(card)
    yield from _xids(card)
    yield from _link(card)


def unlisted_lost(count: int) -> Problem:
    message = f"NVML has lost {counted(count, 'card')}, for which there is no OpenCL device"
    return Problem("card-lost", "error", message, _CHECK_THE_SLOT, ("`nvidia-smi` names the address",))


def _lost(card: CardHistory) -> Iterator[Problem]:
    if card.after.is_lost:
        yield _finding(
            card, "card-lost", "error", "is lost: it no longer answers on the bus", _CHECK_THE_SLOT
        )


def _memory(card: CardHistory) -> Iterator[Problem]:
    states = card.before, card.after
    uncorrected = max(state.uncorrected_errors or 0 for state in states)
    has_failed = any(state.repair_failed for state in states)
    errors = []
    if uncorrected:
        new = card.rise("uncorrected_errors")
        errors.append(
            counted(uncorrected, COUNTERS["uncorrected_errors"]) + (f" ({new:,} in this run)" if new else "")
        )
    if has_failed:
        errors.append("bad memory that could not be retired")
    elif any(state.repair_pending for state in states):
        errors.append("bad memory that waits to be retired")
    if errors:
        test = f"clprobe selftest --only memory,stress -d {card.device.id}"
        fix = f"{_RESTART} That retires the bad memory. Then run `{test}`."
        if has_failed:
            fix = "Take the card out of service, and contact its vendor."
        severity: Severity = "error" if uncorrected or has_failed else "warning"
        yield _finding(card, "memory-errors", severity, f"has {' and '.join(errors)}", Fix(fix))
    if risen := _risen(card, 0, "corrected_errors", "remapped_rows"):
        yield _finding(
            card, "corrected-errors", "warning", f"had {' and '.join(risen)} in this run", _WATCH_IT
        )


def _xids(card: CardHistory) -> Iterator[Problem]:
    known = _HARDWARE_XIDS | _WARNING_XIDS
    events = ", ".join(f"Xid {xid} ({known[xid]})" for xid in card.xids if xid in known)
    if any(xid in _HARDWARE_XIDS for xid in card.xids):
        fix = Fix(f"{_RESTART} If it happens again, contact the card's vendor.")
        yield _finding(card, "card-xid", "error", f"reported {events}", fix)
    elif events:
        yield _finding(card, "card-xid", "warning", f"reported {events}", _WATCH_IT)


def _link(card: CardHistory) -> Iterator[Problem]:
    minutes = (card.readings[-1].elapsed_s - card.readings[0].elapsed_s) / 60
    risen = _risen(card, _RETRIES_IN_A_MINUTE * max(minutes, 1), "link_replays", "link_errors")
    if risen := risen + _risen(card, 0, "fatal_link_errors"):
        fix = Fix("Reseat the card and its riser.")
        yield _finding(card, "link-errors", "warning", f"had {' and '.join(risen)} in this run", fix)


def _risen(card: CardHistory, harmless: float, *counters: str) -> list[str]:
    return [counted(card.rise(name), COUNTERS[name]) for name in counters if card.rise(name) > harmless]


def _finding(card: CardHistory, name: str, severity: Severity, message: str, fix: Fix) -> Problem:
    return Problem(name, severity, f"{card.device.located} {message}", fix, device=card.device.id)
