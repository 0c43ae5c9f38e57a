"""Runs the self-tests and explains what happened, for `selftest` and for `check`."""

from collections.abc import Mapping, Sequence

from clprobe.common.problems import Problem
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device
from clprobe.doctor import explain
from clprobe.doctor.rules import card_health
from clprobe.doctor.trying import VECTOR_ADD, Work
from clprobe.selftest import baseline, running
from clprobe.selftest.hardware import coverage, stress
from clprobe.selftest.records import Result, Test
from clprobe.selftest.suites import SUITES
from clprobe.worker.faults import Fault
from clprobe.worker.session import Session


def run(
    session: Session,
    inventory: Inventory,
    plan: running.Plan,
    devices: Sequence[Device],
    earlier: baseline.EarlierTests | None,
) -> tuple[list[Result], list[Problem]]:
    """The results, held to the baseline if there is one, and their problems."""
    results = running.run(session, plan, devices)
    warnings: list[Problem] = []
    if earlier:
        results = list(baseline.compared(earlier, results))
        warnings += baseline.warnings(earlier, results)
    return results, [*warnings, *_problems(session, inventory, plan, results)]


def _problems(
    session: Session, inventory: Inventory, plan: running.Plan, results: Sequence[Result]
) -> list[Problem]:
    """Slowdowns, small coverage, and the faults that left tests undecided."""
    warnings = []
    for result in results:
        if lost := max((stress.slowdown(test.rates) for test in result.tests), default=0):
            warnings.append(card_health.fading(result.device, lost))
        if crowded := [test for test in result.tests if coverage.is_crowded_out(result.device, test)]:
            figures = crowded[0].figures
            limit = coverage.limit_met(result.device, figures)
            warnings.append(card_health.small_coverage(result.device, int(figures["covered"]), limit))

    undecided: dict[Device, Test] = {}
    faults: dict[Device, Fault] = {}
    for result in results:
        for test in result.tests:
            if test.fault and test.outcome == "undecided" and result.device not in faults:
                undecided[result.device], faults[result.device] = test, test.fault
    return [*warnings, *explain.failures(session, inventory, list(faults.items()), _work(plan, undecided))]


def _work(plan: running.Plan, tests: Mapping[Device, Test]) -> Work | None:
    """A load on the hardware takes too long to repeat, so no fix is tried once one has begun."""
    if all(test.fault and test.fault.phase not in ("build", "run") for test in tests.values()):
        return VECTOR_ADD  # any work would have failed there
    if any(SUITES[test.suite].judges == "hardware" for test in tests.values()):
        return None
    return Work(
        "the test that failed",
        lambda connection, device: running.passes_again(plan, device, tests[device], connection),
    )
