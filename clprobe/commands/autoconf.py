from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from clprobe.commands import choice
from clprobe.common.problems import Problem
from clprobe.compiler.probes import autoconf
from clprobe.compiler.probes.trial import Answer
from clprobe.devices import fanout
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device
from clprobe.devices.selection import Selector
from clprobe.doctor import explain
from clprobe.worker.session import Session


@dataclass(frozen=True)
class Answers:
    device: Device | None = None
    probes: Sequence[Answer] = ()


def run(
    session: Session, selector: Selector, plan: autoconf.Plan, announce: Callable[[Device | Answer], None]
) -> Answers:
    chosen = choice.require(session, selector)
    device = chosen.only("autoconf")
    announce(device)
    (found,) = fanout.on_devices(
        session, lambda each: autoconf.configure(session, each, plan, announce), [device]
    )
    session.report(*found.problems, *_errors(session, chosen.inventory, found))
    return Answers(device, found.answers)


def _errors(session: Session, inventory: Inventory, found: autoconf.Configuration) -> list[Problem]:
    """One for each cause that left the answers incomplete."""
    device, errors = found.device, []
    by_cause: dict[object, list[Answer]] = {}
    for answer in found.unsettled:
        by_cause.setdefault(answer.fault.detail if answer.fault else answer.detail, []).append(answer)
    for answers in by_cause.values():
        first, macros = answers[0], ", ".join(answer.macro for answer in answers)
        if first.fault or first.outcome != "undecided":
            cause = explain.failure(session, inventory, device, first.fault or first.detail)
        else:
            cause = Problem("probe-undecided", "error", first.detail, "Lower `work_items` in its header.")
        if found.baseline_failed and first.outcome != "undecided":
            name, message = (
                "opencl-failed",
                f"{device.title} cannot build and run a trivial kernel: {first.detail}",
            )
        else:
            name, message = (
                "probe-undecided",
                f"{macros} could not be decided on {device.title}: {first.detail}",
            )
        evidence = (*cause.evidence, f"See {first.log}.") if first.log else cause.evidence
        evidence += (f"cause: {cause.cause}",) if cause.cause else ()
        if cause.id == "internal-error":
            errors.append(cause)
        errors.append(replace(cause, id=name, message=message, evidence=evidence))
    return errors
