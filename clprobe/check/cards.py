"""Holds each card to what it has counted itself."""

from collections.abc import Iterator, Sequence

from clprobe.check.records import Check
from clprobe.common.problems import Problem
from clprobe.devices.cards import sources
from clprobe.devices.cards.watch import CardHistory
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device
from clprobe.devices.selection import Selector
from clprobe.doctor.rules import card_errors
from clprobe.worker.session import Session


def of_card(card: CardHistory) -> Iterator[Check]:
    """None for a card that counts no memory errors, or that could not be read after the work."""
    errors = [problem for problem in card_errors.of(card) if problem.severity == "error"]
    yield from map(_failed, errors)
    if not errors and card.after.uncorrected_errors is not None:
        yield Check("card", True, f"counted no uncorrected error{_peaks(card)}", card.device.id)


def of_machine(
    session: Session, inventory: Inventory, selector: Selector, devices: Sequence[Device]
) -> Iterator[Check]:
    """A lost card has no device that a selector could match. It counts unless others were asked for."""
    wants_any_gpu = "gpu" in (selector.types or ["gpu"]) and not (selector.vendors or selector.platforms)
    wants_nvidia = wants_any_gpu or any(device.gpu_vendor == "nvidia" for device in devices)
    if selector.devices or selector.assignment or not wants_nvidia:
        return
    if count := sources.unlisted_lost_cards(session, inventory.devices):
        session.report(problem := card_errors.unlisted_lost(count))
        yield _failed(problem)


def _failed(problem: Problem) -> Check:
    return Check(
        "card",
        False,
        problem.message,
        problem.device or None,
        problem.id,
        cause=problem.id,
        problem=problem.id,
    )


def _peaks(card: CardHistory) -> str:
    peaks = [f"{card.peak_temperature} C"] if card.peak_temperature else []
    peaks += [f"{card.peak_power_w:.0f} W"] if card.peak_power_w else []
    return f"; at most {' and '.join(peaks)}" if peaks else ""
