"""Findings about a card that works, but perhaps not at its best."""

from collections.abc import Iterator, Mapping, Sequence

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem
from clprobe.common.text import counted
from clprobe.devices.cards.state import CardState
from clprobe.devices.model import Device
from clprobe.measure import bench, hardware_limits


def of_all(devices: Sequence[Device], cards: Mapping[Device, CardState]) -> list[Problem]:
    """The states must be from before our own work began."""
    return [problem for device in devices for problem in condition(device, cards[device])]


def condition(device: Device, card: CardState) -> Iterator[Problem]:
    """What needs no measuring."""
    if card.link and card.link.width < card.link.full_width:
        message = f"has a link of {card.link.width} lanes, where card and slot have {card.link.full_width}"
        yield _warning(
            device,
            "link-narrowed",
            message,
            "Reseat the card and its riser, unless the slot shares its lanes.",
        )
    if card.users and not card.is_partitioned:
        message = f"is in use by {', '.join(map(str, card.users))}"
        yield _warning(device, "device-shared", message, "Wait for that process, or stop it.")
    if card.slowdowns:
        yield throttling(device, card)
    errors = []
    if card.uncorrected_errors:
        errors.append(counted(card.uncorrected_errors, "uncorrected memory error"))
    if card.repair_pending:
        errors.append("bad memory that waits to be retired")
    if card.repair_failed:
        errors.append("bad memory that could not be retired")
    if errors:
        fix = f"Drain and restart the machine, then run `clprobe selftest --only memory -d {device.id}`."
        yield _warning(device, "memory-errors", f"has {' and '.join(errors)}", fix)


def throttling(device: Device, card: CardState, lost_share: float = 0) -> Problem:
    """`lost_share` is the part of its speed that the card lost under load, if that was measured."""
    message = "is throttled, or shared with other work"
    if card.slowdowns:
        message = f"is slowed by {' and '.join(card.slowdowns)}"
        message += f", at {card.temperature} C" if card.temperature else ""
    if lost_share:
        message = f"got {lost_share:.0%} slower under load: it {message}"
    return _warning(device, "throttling", message, "Check its cooling and power supply.")


def slowness(result: bench.Result, card: CardState, suspects: Sequence[Problem]) -> Iterator[Problem]:
    """`card` is its state just after the work. `suspects` are the findings of `condition`."""
    evidence = []
    for name, limit in result.limits.items():
        measure, figure = bench.MEASURES[name], result.figures[name].median
        if figure < hardware_limits.FAR_BELOW[name] * limit:
            evidence.append(
                f"{measure.label}: {figure:,.1f} of {limit:,.0f} {measure.unit} ({figure / limit:.0%})"
            )
    if not evidence:
        return
    if card.slowdowns:
        evidence.append(f"under load it was slowed by {' and '.join(card.slowdowns)}")
    if card.power_limit_w and card.power_limit_w < (card.default_power_limit_w or 0):
        evidence.append(f"its power limit is lowered to {card.power_limit_w:.0f} W")
    unknown = Fix("The cause is unknown. Look for other work on the card or the host, and for capped clocks.")
    fix = next((suspect.fix for suspect in suspects if suspect.device == result.device.id), unknown)
    message = f"{result.device.located} is far below what its hardware can do"
    yield Problem("below-limit", "warning", message, fix, tuple(evidence))


def _warning(device: Device, name: str, message: str, fix: str) -> Problem:
    return Problem(name, "warning", f"{device.located} {message}", Fix(fix), device=device.id)
