"""`selftest`: a line for each suite, then whatever did not pass."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import mean

from clprobe.common.problems import Problem
from clprobe.common.text import counted
from clprobe.measure.selftest.records import Result, Test
from clprobe.measure.selftest.suites import SUITES
from clprobe.render import junit as junit_xml
from clprobe.render.devices import heading
from clprobe.render.document import SKIPPED, Block, Cell, Closing, Line, Span, Table, verdict

_BARS = "▁▂▃▄▅▆▇█"
_PLOT_WIDTH = 40
_STATES: dict[str, junit_xml.State] = {
    "passed": "passed",
    "failed": "failure",
    "skipped": "skipped",
    "undecided": "error",
}


def catalogue(names: Mapping[str, Sequence[str]]) -> Iterator[Block]:
    yield Table([[Span(suite, "id"), name] for suite, own in names.items() for name in own])


def report(result: Result) -> Iterator[Block]:
    yield heading(result.device)
    for suite in dict.fromkeys(test.suite for test in result.tests):
        tests = [test for test in result.tests if test.suite == suite]
        state = verdict(all(test.ok for test in tests))
        if all(test.outcome == "skipped" for test in tests):
            state = SKIPPED
        is_one_test = len(SUITES[suite].tests()) == 1
        summary = tests[0].message if is_one_test else _counts(tests)
        yield Table([[state, f"{suite:<8}", summary]], indent=2, first_width=7)
        yield Table([] if is_one_test else list(_details(tests)), indent=4)


def closing(results: Sequence[Result], ok: bool) -> Closing | None:
    tests = [test for result in results for test in result.tests]
    outcomes = {test.outcome for test in tests}
    words = counted(len(tests), "test")
    if outcomes not in ({"passed"}, {"skipped"}):
        words += f": {_counts(tests)}"
    line = Line(SKIPPED if ok and outcomes == {"skipped"} else verdict(ok), f"  {words}")
    return Closing(line, line, replaces="selftest-undecided") if tests else None


def _counts(tests: Sequence[Test]) -> str:
    tally = Counter[str](test.outcome for test in tests)
    return ", ".join(f"{tally[outcome]:,} {outcome}" for outcome in _STATES if outcome in tally)


def _details(tests: Sequence[Test]) -> Iterator[list[Cell]]:
    for test in tests:
        if test.outcome == "failed" or (test.outcome == "passed" and test.message):
            plot = [Line(Span(sparkline(test.rates), "id"))] if test.rates else []
            yield [Span(test.name, "title" if test.ok else "bad"), [Line(test.message), *plot]]
    reasons = Counter(
        (test.outcome, test.message) for test in tests if test.outcome in ("skipped", "undecided")
    )
    for (outcome, reason), count in reasons.items():
        yield [Span(f"{count:,} {outcome}", "quiet" if outcome == "skipped" else "warn"), reason]


def sparkline(rates: Sequence[float]) -> str:
    """From zero to the highest rate, so that noise looks flat."""
    width = min(len(rates), _PLOT_WIDTH)
    points = [
        mean(rates[place * len(rates) // width : (place + 1) * len(rates) // width]) for place in range(width)
    ]
    return "".join(_BARS[round(point / max(points) * (len(_BARS) - 1))] for point in points)


def junit(results: Sequence[Result], problems: Sequence[Problem]) -> bytes:
    cases = [
        junit_xml.Case(
            f"{test.suite}: {test.name} on {result.device.title}", _STATES[test.outcome], test.message
        )
        for result in results
        for test in result.tests
    ]
    return junit_xml.report("selftest", cases, problems)


def probe_files(results: Sequence[Result], folder: Path) -> Iterator[tuple[Path, str]]:
    for result in results:
        own = folder / result.device.id.replace(":", "-") if len(results) > 1 else folder
        for test in result.tests:
            if test.reproducer:
                yield own / f"correct_{re.sub('[^a-z0-9]', '_', test.name)}.cl", test.reproducer
