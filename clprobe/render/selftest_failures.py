"""What failed in `selftest`, the worst first, and what that means."""

from collections.abc import Iterator, Sequence

from clprobe.render.document import Block, Line, Span
from clprobe.selftest.records import Change, Impact, Test, urgency

KNOWN = "a known fault of this driver version, not of your machine"

_MOST_NAMES = 12
_IMPACTS: dict[Impact | None, str] = {
    "hardware": "Bad hardware",
    "ordinary": "Ordinary code goes wrong",
    "corner": "Corner cases",
}
_CHANGES: dict[Change, str] = {
    "lost": "Passed in the baseline, and now skipped",
    "untested": "Failed, and not run in the baseline",
    "fixed": "Fixed since the baseline",
    "known": "Known failures, as in the baseline",
}


def report(tests: Sequence[Test]) -> Iterator[Block]:
    worst_first = sorted(tests, key=urgency)
    for impact, title in _IMPACTS.items():
        own = [
            test for test in worst_first if test.outcome == "failed" and not test.ok and test.impact == impact
        ]
        yield from _section(
            f"New: {title.lower()}" if any(test.change for test in own) else title, own, has_details=True
        )
    for change, title in _CHANGES.items():
        own = [test for test in worst_first if test.change == change]
        yield from _section(title, own, has_details=change in ("lost", "untested"))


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
        families.setdefault((test.suite, family, test.known and test.known.fault), []).append(test)
    for members in families.values():
        yield from _family(sorted(members, key=lambda test: len(test.listing)))


def _family(tests: Sequence[Test]) -> Iterator[Block]:
    first, *others = tests
    yield Line("    ", Span(first.name, "warn" if first.ok else "bad"), f"  {first.message}")
    yield from (Line(f"        {line}", verbatim=True) for line in first.listing.splitlines())
    if others:
        more = f" and {len(others) - _MOST_NAMES:,} more" if len(others) > _MOST_NAMES else ""
        yield Line(
            Span(f"      likewise: {', '.join(test.name for test in others[:_MOST_NAMES])}{more}", "quiet")
        )
    if first.known:
        yield Line(Span(f"      {KNOWN}", "quiet"))


def meaning(tests: Sequence[Test]) -> str:
    """One sentence on the failures that count."""
    failed = [test for test in tests if test.outcome == "failed" and not test.ok]
    impacts = {test.impact for test in failed}
    if "hardware" in impacts:
        return "The hardware gave wrong data: do not use this device."
    if not failed:
        if any(test.change == "lost" for test in tests):
            return "The driver offers less than in the baseline."
        is_accepted = any(test.outcome == "failed" for test in tests) and all(test.ok for test in tests)
        return "Nothing that passed in the baseline fails now." if is_accepted else ""
    sentence = (
        "The driver gets ordinary code wrong" if "ordinary" in impacts else "Only corner cases are wrong"
    )
    known = sum(test.known is not None for test in failed)
    if known == len(failed):
        return f"{sentence}; each failure is {KNOWN}."
    return (
        f"{sentence}; {known:,} of the failures are known for this driver version."
        if known > 1
        else f"{sentence}."
    )
