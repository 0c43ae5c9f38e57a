"""The self-tests as checks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from clprobe.check.records import Check
from clprobe.common.text import counted
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device
from clprobe.doctor import selftests
from clprobe.selftest import baseline, running
from clprobe.selftest.hardware import stress
from clprobe.selftest.records import Result, urgency
from clprobe.selftest.suites import SUITES
from clprobe.worker.session import Session


def run(
    session: Session,
    inventory: Inventory,
    plan: running.Plan,
    devices: Sequence[Device],
    earlier: baseline.EarlierTests | None,
) -> list[Check]:
    results, problems = selftests.run(session, inventory, plan, devices, earlier)
    session.report(*problems)
    causes = {problem.device: problem.id for problem in problems if problem.severity == "error"}
    found = [check for result in results for check in checks(result, causes.get(result.device.id, ""))]
    if words := baseline.left_out(plan.settings):
        found.append(Check("baseline-tests", True, words, skipped=True))
    return found


def checks(result: Result, cause: str = "") -> Iterator[Check]:
    """One for each suite. If every test was skipped, nothing shows that the device is fit.

    `cause` is the id of the problem that left tests undecided.
    """
    nothing_ran = all(test.outcome == "skipped" for test in result.tests)
    for suite, tests in result.by_suite().items():
        check = partial(Check, "selftest", device=result.device.id, subject=suite, tested=result)
        tally = Counter(test.outcome for test in tests)
        message = f"{tally['passed']:,} of {counted(len(tests), 'test')} passed"
        if as_before := sum(test.change == "known" for test in tests):
            message += f", {as_before:,} failed as before"
        if bad := sorted((test for test in tests if not test.ok and not test.interrupted), key=urgency):
            worst, word = bad[0], "lost" if bad[0].change == "lost" else bad[0].outcome
            problem = cause if all(test.outcome == "undecided" and test.fault for test in bad) else ""
            if all(test.change == "untested" for test in bad):
                problem = "selftest-untested"
            if worst.impact == "hardware":
                message += "; bad hardware, do not use this device"
            elif worst.change in ("new", "lost", "untested") and SUITES[suite].judges == "driver":
                message += f"; {baseline.news(result, tests)}"
            message += f"; {worst.name} {word}: {worst.message}"
            yield check(False, message, cause=f"{suite} {word}", problem=problem)
        elif any(test.interrupted for test in tests):
            yield check(
                True, f"not finished: {stress.summary(result.device, tests) or message}", skipped=True
            )
        elif tally["failed"]:
            yield check(True, f"{message}; {baseline.news(result, tests)}")
        elif not tally["passed"]:
            message = f"no test ran: {tests[0].message}"
            yield check(not nothing_ran, message, skipped=not nothing_ran, cause=f"{suite} skipped")
        elif SUITES[suite].judges == "hardware":
            figures = ", ".join(test.message for test in tests if test.outcome == "passed")
            yield check(True, ": ".join(filter(None, [stress.summary(result.device, tests), figures])))
        else:
            yield check(True, message + (f", {tally['skipped']:,} skipped" if tally["skipped"] else ""))
