"""Findings about a card that works, but perhaps not at its best."""

from collections.abc import Iterator, Sequence

from clprobe.common.fixes import (
    Fix,
)
from clprobe.common.problems import Problem
from clprobe.common.text import counted
from clprobe.devices import nvidia
from clprobe.devices.model import Device
from clprobe.host import registry
from clprobe.host.pcie import Link, link_of
from clprobe.measure import bench, hardware_limits
from clprobe.worker.replies import NvidiaCard


def of_all(devices: Sequence[Device], known: Sequence[NvidiaCard]) -> list[Problem]:
    """`known` must be from before our own work began."""
    root = registry.system_root()
    found = (
        condition(device, nvidia.card_of(device, known), link_of(root, device.pci_address))
        for device in devices
    )
    return [problem for problems in found for problem in problems]


def condition(device: Device, card: NvidiaCard | None, link: Link | None) -> Iterator[Problem]:
    """What needs no measuring."""

    def warning(name: str, message: str, fix: str) -> Problem:
        return Problem(name, "warning", f"{device.located} {message}", Fix(fix), device=device.id)

    if link and link.width < link.full_width:
        message = f"has a link of {link.width} lanes, where card and slot have {link.full_width}"
        yield warning(
            "link-narrowed", message, "Reseat the card and its riser, unless the slot shares its lanes."
        )
    if not card:
        return
    if (users := nvidia.users_of(card)) and not card["is_partitioned"]:
        yield warning(
            "device-shared", f"is in use by {', '.join(users)}", "Wait for that process, or stop it."
        )
    if reasons := nvidia.slowdowns_of(card):
        heat = f", at {card['temperature']} C" if card["temperature"] else ""
        yield warning(
            "throttling", f"is slowed by {' and '.join(reasons)}{heat}", "Check its cooling and power supply."
        )
    errors = (
        [counted(card["uncorrected_errors"], "uncorrected memory error")]
        if card["uncorrected_errors"]
        else []
    )
    errors += ["bad memory that waits to be retired"] if card["repair_pending"] else []
    errors += ["bad memory that could not be retired"] if card["repair_failed"] else []
    if errors:
        fix = f"Drain and restart the machine, then run `clprobe selftest --only memory -d {device.id}`."
        yield warning("memory-errors", f"has {' and '.join(errors)}", fix)


def slowness(result: bench.Result, card: NvidiaCard | None, suspects: Sequence[Problem]) -> Iterator[Problem]:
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
    own = [problem for problem in suspects if problem.device == result.device.id]
    fix = (
        own[0].fix
        if own
        else Fix("The cause is unknown. Look for other work on the card or the host, and for capped clocks.")
    )
    if card and (reasons := nvidia.slowdowns_of(card)):
        evidence.append(f"under load it was slowed by {' and '.join(reasons)}")
    if card and card["power_limit_mw"] and card["power_limit_mw"] < (card["default_power_limit_mw"] or 0):
        evidence.append(f"its power limit is lowered to {card['power_limit_mw'] / 1000:.0f} W")
    message = f"{result.device.located} is far below what its hardware can do"
    yield Problem("below-limit", "warning", message, fix, tuple(evidence))
