"""The self-tests as checks."""

from collections.abc import Iterator, Sequence

from clprobe.check.records import Check
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device
from clprobe.doctor import selftests
from clprobe.measure.selftest import running
from clprobe.measure.selftest.records import Result
from clprobe.measure.selftest.suites import SUITES
from clprobe.worker.session import Session


def run(session: Session, inventory: Inventory, plan: running.Plan, devices: Sequence[Device]) -> list[Check]:
    results = running.run(session, plan, devices)
    session.report(*selftests.problems(session, inventory, plan, results))
    return [check for result in results for check in checks(result)]


def checks(result: Result) -> Iterator[Check]:
    """One for each suite."""
    for suite in dict.fromkeys(test.suite for test in result.tests):
        tests = [test for test in result.tests if test.suite == suite]
        bad = [test for test in tests if not test.ok]
        message = f"{sum(test.outcome == 'passed' for test in tests):,} of {len(tests):,} tests passed"
        if bad:
            message += f"; {bad[0].name} {bad[0].outcome}: {bad[0].message}"
        elif SUITES[suite].judges == "hardware":
            message = "; ".join(test.message for test in tests)
        yield Check(
            "selftest",
            not bad,
            message,
            result.device.id,
            subject=suite,
            cause=f"{suite} {bad[0].outcome}" if bad else "",
        )
