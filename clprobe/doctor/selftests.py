"""Explains what happened during the self-tests, for `selftest` and for `check`."""

from collections.abc import Sequence

from clprobe.common.problems import Problem
from clprobe.devices.cards import sources
from clprobe.devices.inventory import Inventory
from clprobe.doctor import explain
from clprobe.doctor.conclude import card_health
from clprobe.measure.selftest import stress
from clprobe.measure.selftest.records import Result
from clprobe.worker.session import Session


def problems(session: Session, inventory: Inventory, results: Sequence[Result]) -> list[Problem]:
    """Slowdowns, and the faults that left tests undecided."""
    slowed = []
    for result in results:
        if lost := max((stress.slowdown(test.rates) for test in result.tests), default=0):
            card = sources.read(session, [result.device])[result.device]
            slowed.append(card_health.throttling(result.device, card, lost))
    faults = {
        result.device: test.fault
        for result in results
        for test in result.tests
        if test.fault and test.outcome == "undecided"
    }
    return [*slowed, *explain.failures(session, inventory, list(faults.items()))]
