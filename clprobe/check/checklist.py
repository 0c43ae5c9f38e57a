"""Runs the checks: every matching device must work and meet every requirement."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from clprobe.check import requirements, speed
from clprobe.check.records import Check, Requirements, compared
from clprobe.common.problems import Problem, has_error, has_id
from clprobe.common.text import counted
from clprobe.devices import fanout, physical, selection
from clprobe.devices.cards import sources
from clprobe.devices.cards.state import CardState
from clprobe.devices.cards.watch import CardHistory, Watch
from clprobe.devices.connection import Connection
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device, devices_of
from clprobe.devices.selection import Selector
from clprobe.doctor import explain, missing_gpus
from clprobe.doctor.rules import card_errors, card_health
from clprobe.doctor.trying import VECTOR_ADD
from clprobe.measure import vecadd
from clprobe.worker.client import Cancelled
from clprobe.worker.faults import Fault
from clprobe.worker.session import Session


class _Examined(NamedTuple):
    added: vecadd.Result
    seconds: float
    checks: list[Check]
    speeds: speed.Speeds


def run(
    session: Session, inventory: Inventory, selector: Selector, devices: Sequence[Device], needs: Requirements
) -> tuple[list[Check], list[CardHistory]]:
    missing = missing_gpus.cpu_fallback(session, inventory, selector, devices, is_verdict=True)
    lost: list[str] = []
    if selector.types != ("cpu",) and not session.clock.expired:
        lost, unserved = missing_gpus.lost_cards(inventory, selector, devices, "error")
        missing += unserved if not has_error(missing) else []
    with Watch(session, devices) as watch:
        checks, all_work = _of_work(session, inventory, selector, devices, watch, needs, lost)
        histories = watch.finish()
    session.report(*_without_repeats(card_health.of_all(histories), session.problems))
    checks += [check for history in histories for check in _of_card(history)]
    checks += _of_unlisted_cards(session, inventory, selector, devices)
    checks += _of_missing_gpus(session, missing)

    session.report(*explain.incidents(session))
    if needs.strict and all_work:
        with suppress(Cancelled):
            session.report(*explain.driver_conflicts(session, inventory, devices))
    checks += _final_checks(session, needs.strict)
    detailed = (_with_details(check, devices, session.problems) for check in checks)
    return [_with_allowance(check, session.allowed) for check in detailed], histories


def _of_work(
    session: Session,
    inventory: Inventory,
    selector: Selector,
    devices: Sequence[Device],
    watch: Watch,
    needs: Requirements,
    lost: Sequence[str],
) -> tuple[list[Check], bool]:
    """Also whether no device failed the vector add. `lost` are the addresses of cards without a device."""

    def examine(connection: Connection) -> _Examined | None:
        began = time.monotonic()
        try:
            added = vecadd.smoke_test(connection)
        except Cancelled:
            return None
        seconds = time.monotonic() - began
        device_checks = []
        with suppress(Cancelled):
            for check in requirements.of_device(connection, needs, works=added.ok):
                device_checks.append(check)
        return _Examined(added, seconds, device_checks, speed.measure_once(connection, needs, works=added.ok))

    if needs.selftest:
        from clprobe.check import selftests  # plain `check` should not pay for their tables
        from clprobe.selftest import running

        plan = running.plan(session, inventory, devices, watch, needs.selftest)
    turns = fanout.by_hardware if speed.is_asked_for(needs) else fanout.all_at_once
    outcomes = dict(zip(devices, fanout.on_devices(session, examine, devices, turns), strict=True))
    examined = list(filter(None, outcomes.values()))
    checks = [*_of_counts(session, inventory, devices, needs, lost), *_of_selection(inventory, selector)]
    checks += [
        Check("vecadd", True, "not finished", device.id, skipped=True)
        for device in devices
        if not outcomes[device]
    ]
    speed.measure_misses_again(session, [outcome.speeds for outcome in examined])

    failed = [
        (added.device, added.failure) for added, *_ in examined if added.failure and not _was_cut_short(added)
    ]
    causes = {problem.device: problem for problem in explain.failures(session, inventory, failed, VECTOR_ADD)}
    for outcome in examined:
        device = outcome.added.device
        checks += _of_device(outcome, causes.get(device.id), watch.before[device], needs)
    working = [outcome.added.device for outcome in examined if outcome.added.ok]
    if needs.selftest and working:
        if needs.selftest.alert:  # the tests may take hours
            needs.selftest.alert([cause for cause in causes.values() if cause.id not in needs.allowed])
        checks += selftests.run(session, inventory, plan, working, needs.earlier_tests)
    session.report(*causes.values())
    return checks, not failed


def _of_device(
    outcome: _Examined, cause: Problem | None, card: CardState, needs: Requirements
) -> Iterator[Check]:
    """`cause` is why the vector add failed. What needs a working device then follows from it too."""
    problem = cause.id if cause else ""
    yield replace(_of_addition(outcome.added, cause), seconds=outcome.seconds, problem=problem)
    for check in outcome.checks:
        yield replace(check, problem=problem) if check.name == "require-feature" else check
    for check in speed.checks(outcome.speeds):
        is_slowed_by_others = bool(card.users) and check.found is not None
        yield replace(check, problem="device-shared" if is_slowed_by_others else problem)
    if cause and needs.selftest:
        for suite in needs.selftest.names:
            message = "no test ran, as the device fails the vector add"
            yield Check("selftest", True, message, cause.device, suite, skipped=True)


def _of_counts(
    session: Session,
    inventory: Inventory,
    devices: Sequence[Device],
    needs: Requirements,
    lost: Sequence[str],
) -> Iterator[Check]:
    real = [device for device in devices if not device.is_simulator] or devices
    count, wanted = len(physical.group(real)), needs.min_devices
    listed = f"{count} (listed {len(real)} times)" if len(real) > count else str(count)
    needed = counted(wanted, "device")
    counts = [compared("min-devices", count >= wanted, needed, listed, numbers=(wanted, count))]
    if needs.baseline:
        from clprobe.check import baseline

        counts += baseline.of_machine(needs.baseline, devices, inventory.devices)
        session.report(*baseline.driver_changes(needs.baseline, devices))
    for check in counts:
        gone = f"; no device at {', '.join(lost)}" if lost and not check.ok else ""
        yield replace(check, message=check.message + gone, cause=check.cause + gone)


def _of_selection(inventory: Inventory, selector: Selector) -> Iterator[Check]:
    """Only failures: is what matches really what was asked for?"""
    alternatives = selector.alternatives()
    lost = [driver.name for driver in inventory.drivers if driver.fault]
    for named in alternatives:
        if not devices_of(selection.select(inventory.platforms, named)):
            if len(alternatives) > 1:  # else min-devices says so
                yield compared("selection", False, str(named), "no such device")
        elif lost and named.is_by_number_alone:
            doubt = f"possibly a different device, as {lost[0]} did not list its devices; add --type"
            yield compared("selection", False, str(named), doubt, cause="a driver is lost")


def _of_card(card: CardHistory) -> Iterator[Check]:
    """None for a card that counts no memory errors, or that could not be read after the work."""
    errors = [problem for problem in card_errors.of(card) if problem.severity == "error"]
    yield from map(_failed_card, errors)
    if not errors and card.after.uncorrected_errors is not None:
        yield Check("card", True, f"counted no uncorrected error{_peaks(card)}", card.device.id)


def _of_unlisted_cards(
    session: Session, inventory: Inventory, selector: Selector, devices: Sequence[Device]
) -> Iterator[Check]:
    """A lost card has no device that a selector could match. It counts unless others were asked for."""
    wants_any_gpu = "gpu" in (selector.types or ["gpu"]) and not (selector.vendors or selector.platforms)
    wants_nvidia = wants_any_gpu or any(device.gpu_vendor == "nvidia" for device in devices)
    if selector.devices or selector.assignment or not wants_nvidia:
        return
    if count := sources.unlisted_lost_cards(session, inventory.devices):
        session.report(problem := card_errors.unlisted_lost(count))
        yield _failed_card(problem)


def _of_missing_gpus(session: Session, problems: Sequence[Problem]) -> Iterator[Check]:
    """A card that NVIDIA's driver calls lost has its own error, and needs no second allowance."""
    is_explained = has_id(session.problems, "card-lost")
    for problem in problems:
        if is_explained and (problem.id, problem.vendor) == ("gpu-unserved", "nvidia"):
            problem = replace(problem, severity="warning")
        session.report(problem)
        if problem.severity == "error":
            yield _failed_card(problem)


def _failed_card(problem: Problem) -> Check:
    device, name = problem.device or None, problem.id
    cause = name + (f" at {','.join(problem.cards)}" if problem.cards else "")
    cause += f" ({problem.cause.id})" if problem.cause and problem.cause.id != "gpu-unserved" else ""
    return Check("card", False, problem.message, device, subject=name, cause=cause, problem=name)


def _peaks(card: CardHistory) -> str:
    peaks = [f"{card.peak_temperature} C"] if card.peak_temperature else []
    peaks += [f"{card.peak_power_w:.0f} W"] if card.peak_power_w else []
    return f"; at most {' and '.join(peaks)}" if peaks else ""


def _was_cut_short(added: vecadd.Result) -> bool:
    return isinstance(added.failure, Fault) and added.failure.kind == "deadline"


def _of_addition(added: vecadd.Result, problem: Problem | None) -> Check:
    if added.ok:
        return Check("vecadd", True, f"added {added.elements:,} floats correctly", added.device.id)
    if not problem:
        return Check(
            "vecadd", False, "not finished, as the deadline passed", added.device.id, cause="deadline"
        )
    return Check("vecadd", False, problem.message, added.device.id, cause=problem.id)


def _with_details(check: Check, devices: Sequence[Device], problems: Sequence[Problem]) -> Check:
    """A failure names its card, and a slow one also what may be slowing it."""
    device = next((device for device in devices if device.id == check.device), None)
    if check.ok or not device:
        return check
    if check.measure and check.found is not None:
        for problem in problems:
            if problem.device == device.id and problem.severity == "warning":
                message, cause = f"{check.message}; {problem.message}", f"{check.cause} ({problem.id})"
                check = replace(check, message=message, cause=cause)
    if device.pci_address and device.pci_address not in check.message:
        check = replace(check, message=f"{check.message}, at {device.pci_address}")
    return check


def _final_checks(session: Session, strict: bool) -> Iterator[Check]:
    """The checks that can be made only once every driver has exited."""
    if session.clock.expired:
        yield Check("deadline", False, "the deadline passed before every driver had finished")
    if strict:
        warnings = [
            problem.id
            for problem in session.problems
            if problem.severity == "warning" and not problem.allowed
        ]
        names = ", ".join(dict.fromkeys(warnings))
        found = f"{len(warnings)} ({names})" if warnings else "none"
        if warnings or not session.is_interrupted:  # more might have come
            yield compared(
                "strict", not warnings, "no warnings", found, numbers=(0, len(warnings)), cause=names
            )


def _with_allowance(check: Check, allowed: Collection[str]) -> Check:
    """A check that failed only through an allowed problem is skipped, and never passed."""
    if check.ok or check.problem not in allowed:
        return check
    return replace(check, ok=True, skipped=True, message=f"{check.message} (--allow {check.problem})")


def _without_repeats(findings: Sequence[Problem], reported: Sequence[Problem]) -> list[Problem]:
    """A busy card is a shared one, and needs no second allowance for that."""
    busy = {problem.device for problem in reported if problem.id == "device-busy" and problem.allowed}
    return [problem for problem in findings if problem.id != "device-shared" or problem.device not in busy]
