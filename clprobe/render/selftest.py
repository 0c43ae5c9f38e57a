"""`selftest`: a line for each suite, the failures with the worst first, and the verdict."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from clprobe.common.problems import Problem, has_error, has_id
from clprobe.common.text import counted, first_few
from clprobe.devices.cards.watch import CardHistory
from clprobe.devices.model import Device
from clprobe.render import cards
from clprobe.render import junit as junit_xml
from clprobe.render.devices import MISSING_SINCE_BASELINE, heading
from clprobe.render.document import (
    SKIPPED,
    STOPPED,
    Block,
    Cell,
    Closing,
    Line,
    Span,
    Table,
    verdict,
    verdict_of,
)
from clprobe.selftest import baseline
from clprobe.selftest.hardware import stress
from clprobe.selftest.records import Change, Impact, Result, Test, urgency
from clprobe.selftest.suites import SUITES

KNOWN = "a known fault of this driver version, not of your machine"

_MOST_NAMES = 12
_IMPACTS: dict[Impact | None, str] = {
    "hardware": "Bad hardware",
    "ordinary": "Ordinary code goes wrong",
    "corner": "Corner cases",
    None: "Your probes",
}
_CHANGES: dict[Change, str] = {
    "lost": "Passed in the baseline, and now skipped",
    "untested": "Failed, and not run in the baseline",
    "fixed": "Fixed since the baseline",
    "known": "Failed as before",
}
_AS_BEFORE = "failed as before"
_STATES: dict[str, junit_xml.State] = {
    "passed": "passed",
    "failed": "failure",
    "skipped": "skipped",
    "undecided": "error",
}


def catalogue(names: Mapping[str, Sequence[str]]) -> Iterator[Block]:
    yield Table([[Span(suite, "id"), name] for suite, suite_tests in names.items() for name in suite_tests])


def report(result: Result, histories: Sequence[CardHistory]) -> Iterator[Block]:
    yield heading(result.device)
    for suite, tests in result.by_suite().items():
        is_one_measure = SUITES[suite].judges == "hardware" and len(tests) == 1 and not tests[0].period
        has_own_words = is_one_measure and tests[0].outcome != "failed" and not tests[0].interrupted
        summary = tests[0].message if has_own_words else _counts(tests)
        if extent := stress.summary(result.device, tests):
            summary += f": {extent}"
        yield Table([[_state(tests), f"{suite:<9}", summary]], indent=2, first_width=7)
        yield Table(list(_plots(result.device, tests, histories)), indent=4)
        yield Table([] if is_one_measure else list(_remarks(tests)), indent=4)
    yield from _failures(result.tests)


def closing(results: Sequence[Result], problems: Sequence[Problem]) -> Closing | None:
    tests, ok = [test for result in results for test in result.tests], not has_error(problems)
    words = counted(len(tests), "test")
    if not ok or {test.outcome for test in tests} not in ({"passed"}, {"skipped"}):
        words += f": {_counts(tests)}"
    sentences, state = meaning(results, ok), verdict_of(problems)
    if has_id(problems, "baseline-device-missing"):
        sentences.append(MISSING_SINCE_BASELINE)
    elif not ok and all(test.ok or test.interrupted for test in tests) and state != STOPPED:
        sentences.append("There is an error above.")
    if sentences:
        words += f". {' '.join(sentences)}"
    line = Line(SKIPPED if ok and _all_skipped(tests) else state, f"  {words}")
    return Closing(line, replaces="selftest-undecided") if tests else None


def _state(tests: Sequence[Test]) -> Span:
    if _all_skipped(tests):
        return SKIPPED
    ok = all(test.ok or test.interrupted for test in tests)
    return STOPPED if ok and any(test.interrupted for test in tests) else verdict(ok)


def _all_skipped(tests: Sequence[Test]) -> bool:
    return all(test.outcome == "skipped" and test.ok for test in tests)


def _plots(device: Device, tests: Sequence[Test], histories: Sequence[CardHistory]) -> Iterator[list[Cell]]:
    for test in tests:
        if test.rates and (test.outcome == "passed" or test.interrupted):
            yield cards.plotted(test.name, stress.median_rate(test.name, test.rates), test.rates)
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
        (test.outcome, test.message)
        for test in tests
        if test.outcome in ("skipped", "undecided") and not test.interrupted
    )
    for (outcome, reason), count in reasons.items():
        yield [Span(f"{count:,} {outcome}", "quiet" if outcome == "skipped" else "warn"), reason]


def _counts(tests: Sequence[Test]) -> str:
    tally = Counter(
        "not finished" if test.interrupted else _AS_BEFORE if test.change == "known" else test.outcome
        for test in tests
    )
    order = "passed", "failed", _AS_BEFORE, "skipped", "undecided", "not finished"
    return ", ".join(f"{tally[words]:,} {words}" for words in order if words in tally)


def _failures(tests: Sequence[Test]) -> Iterator[Block]:
    worst_first = sorted(tests, key=urgency)
    failed = [test for test in worst_first if test.outcome == "failed" and test.change in (None, "new")]
    for impact, title in _IMPACTS.items():
        section = [test for test in failed if _impact(test) == impact]
        is_new = any(test.change for test in section)
        yield from _section(f"New: {title.lower()}" if is_new else title, section, has_details=True)
    for change, title in _CHANGES.items():
        section = [test for test in worst_first if test.change == change]
        yield from _section(title, section, has_details=change in ("lost", "untested"))


def _section(title: str, tests: Sequence[Test], has_details: bool) -> Iterator[Block]:
    if not tests:
        return
    yield Line()
    yield Line(Span(f"  {title}", "title"))
    if not has_details:
        yield Line(f"    {', '.join(test.name for test in tests)}")
        return
    families: dict[object, list[Test]] = {}
    for test in tests:
        family = test.family or (test.message if test.outcome == "skipped" else test.name)
        remarks = test.known and test.known.fault, *test.also_seen, bool(test.worse_than)
        families.setdefault((test.suite, family, remarks), []).append(test)
    for members in families.values():
        yield from _family(sorted(members, key=lambda test: len(test.listing)))


def _family(tests: Sequence[Test]) -> Iterator[Block]:
    first, *others = tests
    yield Line("    ", Span(first.name, "warn" if first.ok else "bad"), f"  {first.message}")
    yield from (Line(f"        {line}", verbatim=True) for line in first.listing.splitlines())
    yield from (Line(Span(f"      {line}", "quiet")) for line in (first.fault.quoted if first.fault else ()))
    if first.worse_than:
        yield Line(f"      now: {first.how}; in the baseline: {first.worse_than}")
    if others:
        names = first_few([test.name for test in others], _MOST_NAMES)
        yield Line(Span(f"      likewise: {names}", "quiet"))
    if first.known:
        yield Line(Span(f"      {KNOWN}", "quiet"))
    if first.also_seen:
        yield Line(Span(f"      also seen on {'; '.join(first.also_seen)}", "quiet"))


def meaning(results: Sequence[Result], ok: bool) -> list[str]:
    """Sentences on the failures that count. With a baseline, they tell what has changed."""
    if any(test.impact == "hardware" for result in results for test in result.tests):
        return ["The hardware gave wrong data: do not use this device."]
    uncompared = [
        test for result in results if result.baseline_driver_version is None for test in result.tests
    ]
    return [*baseline.summary(results, ok), *_of_the_driver(uncompared)]


def _of_the_driver(tests: Sequence[Test]) -> list[str]:
    failed = [test for test in tests if test.outcome == "failed"]
    impacts = {_impact(test) for test in failed}
    if "ordinary" in impacts:
        sentence = "The driver gets ordinary code wrong"
    elif impacts != {"corner"}:
        return []
    elif any(test.outcome == "undecided" for test in tests):
        sentence = "So far, only corner cases are wrong"
    else:
        sentence = "Only corner cases are wrong"
    known = sum(test.known is not None for test in failed)
    if known == len(failed):
        return [f"{sentence}; each failure is {KNOWN}."]
    if known > 1:
        sentence += f"; {known:,} of the failures are known for this driver version"
    return [f"{sentence}."]


def _impact(test: Test) -> Impact | None:
    """Only its author knows how ordinary a probe of the user's is."""
    return None if test.suite == "probes" else test.impact


def junit(results: Sequence[Result], problems: Sequence[Problem]) -> bytes:
    return junit_xml.report(
        "selftest", [_case(result.device, test) for result in results for test in result.tests], problems
    )


def _case(device: Device, test: Test) -> junit_xml.Case:
    """The report is red only for what fails the run."""
    state, message = _STATES[test.outcome], test.message
    if test.interrupted:
        state = "skipped"
    elif test.change == "known":
        state, message = "skipped", f"{_AS_BEFORE}: {message}"
    elif test.worse_than:
        message += f"; in the baseline: {test.worse_than}"
    elif test.change == "lost":
        state, message = "failure", f"it passed in the baseline, and is now skipped: {message}"
    properties = {} if test.ok else {"device": device.name, "impact": test.impact}
    return junit_xml.Case(
        f"{test.suite}: {test.name} on {device.lasting_title}", state, message, properties=properties
    )
