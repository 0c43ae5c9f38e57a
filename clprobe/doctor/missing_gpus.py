"""For commands that give a verdict: the GPUs that should have been tested, and have no device."""

from collections.abc import Sequence
from dataclasses import replace

from clprobe.common.fixes import RUN_THE_DOCTOR
from clprobe.common.problems import Problem, Severity
from clprobe.common.text import counted
from clprobe.devices import selection
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device
from clprobe.devices.selection import Selector
from clprobe.doctor import explain
from clprobe.host import vendors
from clprobe.host.files import system_root
from clprobe.host.linux import hardware, nodes
from clprobe.host.operating_system import OS
from clprobe.host.records import Gpu
from clprobe.worker.session import Session


def cpu_fallback(
    session: Session, inventory: Inventory, selector: Selector, devices: Sequence[Device], is_verdict: bool
) -> list[Problem]:
    """For a CPU or an accelerator that nobody asked for. --vendor does not: AMD and Intel make both."""
    is_asked_for = bool(selector.types or selector.assignment or selector.platforms or selector.devices)
    has_gpu = any(device.is_real_gpu for device in devices)
    if is_asked_for or has_gpu or not devices or not _may_lack_a_gpu(inventory):
        return []
    from clprobe.doctor.collect import gathering
    from clprobe.doctor.rules import given_cards

    facts = gathering.of_listing(inventory)
    makers = [maker for maker in vendors.VENDORS if _is_wanted(maker.key, selector, devices)]
    cards = [card for maker in makers for card in given_cards.lost(facts, maker.key)]
    lost = [card.title for card in cards]
    lost += filter(None, (given_cards.signs_off_the_bus(facts, maker) for maker in makers))
    if lost and is_verdict:
        absence = explain.absence(session, inventory, replace(selector, types=("gpu",)))
        best = selection.best(devices, ())
        stand_in = "an accelerator" if best.kind == "accelerator" else "a CPU"
        message = f"only {stand_in} could be tested, as there is no OpenCL device for the {', '.join(lost)}"
        hint = f"--type {best.kind}" if best.kind in ("cpu", "accelerator") else f"--device {best.id}"
        evidence = (
            *(absence.cause.evidence if absence.cause else ()),
            f"to test it on purpose, add {hint}",
        )
        if absence.cause and absence.cause.id != "gpu-unserved":  # which would only say the same
            message += f"; {explain.as_cause(absence.cause)}"
        fix = absence.fix if absence.cause else RUN_THE_DOCTOR
        return [
            replace(
                absence,
                id="cpu-fallback",
                message=message,
                fix=fix,
                evidence=evidence,
                cards=_addresses(cards),
            )
        ]
    unused = lost or [
        card.title for maker in makers for card in facts.unserved(maker.key) if not card.is_set_aside
    ]
    message = f"using {devices[0].title}, as no OpenCL driver serves the {', '.join(unused)}"
    return [Problem("cpu-fallback", "warning", message, RUN_THE_DOCTOR)] if unused else []


def lost_cards(
    inventory: Inventory, selector: Selector, devices: Sequence[Device], severity: Severity
) -> tuple[list[str], list[Problem]]:
    """The addresses of our cards that have no device, and a finding for each vendor.

    It has this severity only beside a working GPU, as a CPU that stands in has a finding of its own.
    """
    if {card.pci_address for card in OS.gpus()} <= {device.pci_address for device in inventory.devices}:
        return [], []
    from clprobe.doctor.collect import gathering
    from clprobe.doctor.rules import given_cards, gpus, quotes

    facts = gathering.of_listing(inventory)
    addresses, problems = list[str](), []
    for problem in quotes.added(facts, list(gpus.unserved(facts))):
        if cards := given_cards.lost(facts, problem.vendor) if problem.vendor else []:
            addresses += _addresses(cards)
            problem = replace(problem, cards=_addresses(cards))
            counts = (
                any(device.is_real_gpu for device in devices)
                and _is_wanted(problem.vendor, selector, devices)
                and not all(given_cards.is_idle(facts, card) for card in cards)
            )
            given, served = given_cards.counts(facts, problem.vendor)
            if given - served < len(cards):  # then nothing tells which of them it is
                message = f"{counted(given, 'GPU')} of this kind should work here, but only {served} did"
                problem = replace(problem, message=message, cards=())
            if counts or severity == "error":
                problems.append(
                    replace(problem, severity=severity if counts else "warning", fix=RUN_THE_DOCTOR)
                )
    return addresses, problems


def _addresses(cards: Sequence[Gpu]) -> tuple[str, ...]:
    return tuple(card.pci_address for card in cards if card.pci_address)


def _is_wanted(vendor: str, selector: Selector, devices: Sequence[Device]) -> bool:
    """Whether the options would take every GPU of this vendor."""
    if selector.devices or selector.assignment or "gpu" not in (selector.types or ["gpu"]):
        return False
    if selector.platforms:
        return any(device.gpu_vendor == vendor for device in devices)
    return not selector.vendors or vendors.named(vendor) in map(vendors.named, selector.vendors)


def _may_lack_a_gpu(inventory: Inventory) -> bool:
    """A quick look, which spares machines without a GPU the rules."""
    root = system_root()
    has_sign = OS.gpus() or hardware.wsl_vendors(root) or nodes.of_gpus(root)
    return bool(has_sign) or any(driver.fault for driver in inventory.drivers)
