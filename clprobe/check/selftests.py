"""The self-tests as checks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from clprobe.check.records import Check
from clprobe.common.text import counted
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
    """One for each suite. If every test was skipped, nothing shows that the device is fit."""
    nothing_ran = all(test.outcome == "skipped" for test in result.tests)
    for suite in dict.fromkeys(test.suite for test in result.tests):
        tests = [test for test in result.tests if test.suite == suite]
        check = partial(Check, "selftest", device=result.device.id, subject=suite)
        tally = Counter(test.outcome for test in tests)
        message = f"{tally['passed']:,} of {counted(len(tests), 'test')} passed"
        # A failure says more than the tests that it left undecided.
        bad = [test for outcome in ("failed", "undecided") for test in tests if test.outcome == outcome]
        if bad:
            worst = bad[0]
            yield check(
                False,
                f"{message}; {worst.name} {worst.outcome}: {worst.message}",
                cause=f"{suite} {worst.outcome}",
            )
        elif not tally["passed"]:
            yield check(
                not nothing_ran,
                f"no test ran: {tests[0].message}",
                skipped=not nothing_ran,
                cause=f"{suite} skipped",
            )
        elif SUITES[suite].judges == "hardware":
            yield check(True, "; ".join(test.message for test in tests))
        else:
            yield check(True, message + (f", {tally['skipped']:,} skipped" if tally["skipped"] else ""))
