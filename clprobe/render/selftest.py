"""`selftest`: a line for each suite, and its verdict."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from clprobe.common.problems import Problem
from clprobe.common.text import counted
from clprobe.devices.cards.watch import CardHistory
from clprobe.devices.model import Device
from clprobe.render import cards, selftest_failures
from clprobe.render import junit as junit_xml
from clprobe.render.devices import heading
from clprobe.render.document import SKIPPED, Block, Cell, Closing, Line, Span, Table, verdict
from clprobe.selftest.hardware import stress
from clprobe.selftest.records import Result, Test
from clprobe.selftest.suites import SUITES

_STATES: dict[str, junit_xml.State] = {
    "passed": "passed",
    "failed": "failure",
    "skipped": "skipped",
    "undecided": "error",
}


def catalogue(names: Mapping[str, Sequence[str]]) -> Iterator[Block]:
    yield Table([[Span(suite, "id"), name] for suite, own in names.items() for name in own])


def report(result: Result, histories: Sequence[CardHistory]) -> Iterator[Block]:
    yield heading(result.device)
    for suite in dict.fromkeys(test.suite for test in result.tests):
        tests = [test for test in result.tests if test.suite == suite]
        state = SKIPPED if _all_skipped(tests) else verdict(all(test.ok for test in tests))
        is_one_measure = SUITES[suite].judges == "hardware" and len(tests) == 1 and not tests[0].period
        summary = tests[0].message if is_one_measure and tests[0].outcome != "failed" else _counts(tests)
        if extent := stress.summary(result.device, tests):
            summary += f": {extent}"
        yield Table([[state, f"{suite:<9}", summary]], indent=2, first_width=7)
        yield Table(list(_plots(result.device, tests, histories)), indent=4)
        yield Table([] if is_one_measure else list(_remarks(tests)), indent=4)
    yield from selftest_failures.report(result.tests)


def closing(results: Sequence[Result], ok: bool) -> Closing | None:
    tests = [test for result in results for test in result.tests]
    words = counted(len(tests), "test")
    if {test.outcome for test in tests} not in ({"passed"}, {"skipped"}):
        words += f": {_counts(tests)}"
    if not ok and all(test.ok for test in tests):
        words += ". No test failed, but there is an error above"
    if meaning := selftest_failures.meaning(tests):
        words += f". {meaning}"
    line = Line(SKIPPED if ok and _all_skipped(tests) else verdict(ok), f"  {words}")
    return Closing(line, line, replaces="selftest-undecided") if tests else None


def _all_skipped(tests: Sequence[Test]) -> bool:
    return all(test.outcome == "skipped" and test.ok for test in tests)


def _plots(device: Device, tests: Sequence[Test], histories: Sequence[CardHistory]) -> Iterator[list[Cell]]:
    for test in tests:
        if test.outcome == "passed" and test.rates:
            yield cards.plotted(test.name, test.message, test.rates)
    period = next((test.period for test in tests if test.period), None)
    for card in histories:
        if period and card.device == device:
            yield from cards.over_time(card, period)


def _remarks(tests: Sequence[Test]) -> Iterator[list[Cell]]:
    """On all but the failures."""
    for test in tests:
        if test.outcome == "passed" and test.message and not test.rates:
            yield [Span(test.name, "title"), test.message]
    reasons = Counter(
        (test.outcome, test.message) for test in tests if test.outcome in ("skipped", "undecided")
    )
    for (outcome, reason), count in reasons.items():
        yield [Span(f"{count:,} {outcome}", "quiet" if outcome == "skipped" else "warn"), reason]


def _counts(tests: Sequence[Test]) -> str:
    tally = Counter[str](test.outcome for test in tests)
    return ", ".join(f"{tally[outcome]:,} {outcome}" for outcome in _STATES if outcome in tally)


def junit(results: Sequence[Result], problems: Sequence[Problem]) -> bytes:
    return junit_xml.report(
        "selftest", [_case(result.device, test) for result in results for test in result.tests], problems
    )


def _case(device: Device, test: Test) -> junit_xml.Case:
    """The report is red only for what fails the run."""
    state, message = _STATES[test.outcome], test.message
    if test.change in ("known", "untested"):
        state, message = "skipped", f"it fails, but that is not new since the baseline: {message}"
    elif test.change == "lost":
        state, message = "failure", f"it passed in the baseline, and is now skipped: {message}"
    properties = {} if test.ok else {"device": device.name, "impact": test.impact}
    return junit_xml.Case(
        f"{test.suite}: {test.name} on {device.lasting_title}", state, message, properties=properties
    )
