"""The CI gate: every matching device must work and meet every requirement."""

from collections.abc import Callable, Iterator, Sequence

from clprobe.check import requirements
from clprobe.check.records import Check, Requirements, compared
from clprobe.common.problems import Problem
from clprobe.common.text import counted
from clprobe.devices import fanout, physical, selection
from clprobe.devices.connection import Connection
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device, devices_of
from clprobe.devices.selection import Selector
from clprobe.doctor import explain
from clprobe.measure import vecadd
from clprobe.worker.faults import Fault
from clprobe.worker.session import Session


def run(
    session: Session, found: Inventory, selector: Selector, devices: Sequence[Device], needs: Requirements
) -> list[Check]:
    def examine(connection: Connection) -> tuple[vecadd.Result, list[Check]]:
        added = vecadd.smoke_test(connection)
        return added, list(requirements.of_device(connection, needs, works=added.ok))

    checks = [_enough_devices(devices, needs.min_devices), *_of_selection(found, selector)]
    selftest = _selftest(session, found, devices, needs)
    turns = fanout.by_hardware if needs.min_bandwidth else fanout.all_at_once
    examined = fanout.on_devices(session, examine, devices, turns)
    failed = [
        (added.device, added.failure) for added, _ in examined if added.failure and not _was_cut_short(added)
    ]
    causes = {problem.device: problem for problem in explain.failures(session, found, failed)}
    for added, own in examined:
        checks += [_of_addition(added, causes.get(added.device.id)), *own]
    checks += selftest([added.device for added, _ in examined if added.ok])
    session.report(*causes.values(), *explain.incidents(session))
    if selector.types != ("cpu",) and not session.clock.expired:
        session.report(*explain.lost_cards(found))
    if needs.strict and not failed:
        session.report(*explain.conflicts(session, found, devices))
    return [*checks, *_in_hindsight(session, needs.strict)]


def _selftest(
    session: Session, found: Inventory, devices: Sequence[Device], needs: Requirements
) -> Callable[[Sequence[Device]], list[Check]]:
    """Refuses a size at once, and gives the function that tests those of the devices that work."""
    if not (settings := needs.selftest):
        return lambda working: []
    from clprobe.check import selftests
    from clprobe.measure.selftest import suites

    sizes = suites.memory_sizes(session, devices, settings)

    def test(working: Sequence[Device]) -> list[Check]:
        results = (
            selftests.run(session, found, working, sizes, settings, lambda doing: None) if working else []
        )
        return [check for result in results for check in selftests.checks(result)]

    return test


def _enough_devices(devices: Sequence[Device], wanted: int) -> Check:
    count = len(physical.group(devices))
    found = f"{count} (listed {len(devices)} times)" if len(devices) > count else str(count)
    return compared("min-devices", count >= wanted, counted(wanted, "device"), found)


def _of_selection(found: Inventory, selector: Selector) -> Iterator[Check]:
    """Only failures: is what matches really what was asked for?"""
    alternatives = selector.alternatives()
    lost = [driver.name for driver in found.drivers if driver.fault]
    for named in alternatives:
        if not devices_of(selection.select(found.platforms, named)):
            if len(alternatives) > 1:  # else min-devices says so
                yield compared("selection", False, str(named), "no such device")
        elif lost and named.is_by_number_alone:
            doubt = f"that another device may have that number, as {lost[0]} did not list its own; add --type"
            yield compared("selection", False, str(named), doubt)


def _was_cut_short(added: vecadd.Result) -> bool:
    return isinstance(added.failure, Fault) and added.failure.kind == "deadline"


def _of_addition(added: vecadd.Result, problem: Problem | None) -> Check:
    if added.ok:
        return Check("vecadd", True, f"added {added.elements:,} floats correctly", added.device.id)
    message = problem.message if problem else "not tried to the end, as the deadline passed"
    return Check("vecadd", False, message, added.device.id)


def _in_hindsight(session: Session, strict: bool) -> Iterator[Check]:
    """The checks that can be made only once every driver has exited."""
    if session.clock.expired:
        yield Check("deadline", False, "the deadline passed before every driver had finished")
    if strict:
        warnings = [problem.id for problem in session.problems if problem.severity == "warning"]
        found = f"{len(warnings)} ({', '.join(dict.fromkeys(warnings))})" if warnings else "none"
        yield compared("strict", not warnings, "no warnings", found)
