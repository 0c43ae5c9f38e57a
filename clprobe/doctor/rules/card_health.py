"""Findings about a card that works, but perhaps not at its best."""

from collections.abc import Iterator, Sequence

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem
from clprobe.common.text import format_bytes
from clprobe.devices.cards.watch import CardHistory
from clprobe.devices.model import Device
from clprobe.doctor.rules import card_errors
from clprobe.measure import bench, hardware_limits

# A card that works hard is held at its power limit by design, so that is no finding.
_HARMFUL_SLOWDOWNS = {"heat": "heat", "power-brake": "the power supply's brake"}
_CHECK_THE_COOLING = "Check its cooling and power supply."


def of_all(cards: Sequence[CardHistory]) -> list[Problem]:
    return [problem for card in cards for problem in (*condition(card), *card_errors.of(card))]


def condition(card: CardHistory) -> Iterator[Problem]:
    device, link, lanes = card.device, card.before.link, card.lanes_under_load
    if link and lanes and lanes < link.full_width:
        message = f"has a link of {lanes} lanes, where card and slot have {link.full_width}"
        fix = (
            "Reseat the card and its riser, unless the slot shares its lanes or a power setting limits them."
        )
        yield _warning(device, "link-narrowed", message, fix)
    if card.before.users and not card.before.is_partitioned:
        message = f"is in use by {', '.join(map(str, card.before.users))}"
        yield _warning(device, "device-shared", message, "Wait for that process, or stop it.")
    if causes := [words for name, words in _HARMFUL_SLOWDOWNS.items() if name in card.slowdowns]:
        message = f"is slowed by {' and '.join(causes)}"
        message += f", at up to {card.peak_temperature} C" if card.peak_temperature else ""
        yield _warning(device, "throttling", message, _CHECK_THE_COOLING)


def fading(device: Device, lost_share: float) -> Problem:
    message = f"got {lost_share:.0%} slower under load: it is throttled, or shared with other work"
    return _warning(device, "throttling", message, _CHECK_THE_COOLING)


def small_coverage(device: Device, covered: int, ulimit: str) -> Problem:
    extent = f"{format_bytes(covered)} of {format_bytes(device.memory or 0)}"
    cause, fix = "as other programs hold most of its memory", "Run the test again when the card is free."
    if ulimit:
        cause, fix = f"under {ulimit}", "Run the test again without that limit."
    return _warning(device, "memory-mostly-untested", f"was tested in only {extent}, {cause}", fix)


def slowness(result: bench.Result, card: CardHistory, suspects: Sequence[Problem]) -> Iterator[Problem]:
    """`suspects` are the other findings about the cards."""
    evidence = []
    for name, limit in result.limits.items():
        measure, figure = bench.MEASURES[name], result.figures[name].median
        if figure < hardware_limits.FAR_BELOW[name] * limit:
            evidence.append(
                f"{measure.label}: {figure:,.1f} of {limit:,.0f} {measure.unit} ({figure / limit:.0%})"
            )
    if not evidence:
        return
    if "power-limit" in card.slowdowns:
        evidence.append("under load it was slowed by its power limit")
    state = card.before
    if state.power_limit_w and state.power_limit_w < (state.default_power_limit_w or 0):
        evidence.append(f"its power limit is lowered to {state.power_limit_w:.0f} W")
    unknown = Fix("The cause is unknown. Look for other work on the card or the host, and for capped clocks.")
    fix = next((suspect.fix for suspect in suspects if suspect.device == result.device.id), unknown)
    message = f"{result.device.located} is far below what its hardware can do"
    yield Problem("below-limit", "warning", message, fix, tuple(evidence))


def _warning(device: Device, name: str, message: str, fix: str) -> Problem:
    return Problem(name, "warning", f"{device.located} {message}", Fix(fix), device=device.id)
