"""`diff`: before and after for two snapshots, the odd ones out for more."""

from collections.abc import Iterator, Sequence
from typing import Any

from clprobe.common.text import counted
from clprobe.health.diff import Change, Comparison
from clprobe.render.document import Block, Line, Span
from clprobe.render.info import plain_value

_MOST_NAMES = 8


def report(comparison: Comparison) -> Iterator[Block]:
    groups = comparison.groups
    total = sum(len(group.hosts) for group in groups)
    if len(groups) == 1:
        yield Line(
            Span("No differences", "title"), f" among {counted(total, 'snapshot')}: {_some(groups[0].hosts)}"
        )
    elif total == 2:
        yield Line("From ", Span(groups[0].hosts[0], "id"), " to ", Span(groups[1].hosts[0], "id"))
        yield from _changes(groups[1].changes)
    elif groups:
        yield Line(
            Span(f"The largest group, {len(groups[0].hosts):,} of {total:,}: ", "title"),
            _some(groups[0].hosts),
        )
        for group in groups[1:]:
            yield Line()
            yield Line(
                Span(", ".join(group.hosts), "id"), f" differ{'s' if len(group.hosts) == 1 else ''} from it"
            )
            yield from _changes(group.changes)
    if comparison.failed:
        yield Line()
        yield Line(Span("Failed: ", "bad"), ", ".join(comparison.failed))


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def _changes(changes: Sequence[Change]) -> Iterator[Line]:
    for change in changes:
        key, usual, found = Span(f"  {change.key}", "title"), change.usual, change.found
        if usual is None:
            yield Line(key, Span("  added: ", "good"), _value(change.key, found))
        elif found is None:
            yield Line(key, Span("  lost: ", "bad"), _value(change.key, usual))
        elif _are_names(usual) and _are_names(found):
            yield Line(key)
            for word, names in (
                (Span("    gained: ", "good"), {*found} - {*usual}),
                (Span("    lost: ", "bad"), {*usual} - {*found}),
            ):
                if names:
                    yield Line(word, _value(change.key, sorted(names)))
        else:
            yield Line(key, f"  {_value(change.key, usual)} -> {_value(change.key, found)}")


def _are_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _value(key: str, value: Any) -> str:
    if key.endswith("IMAGE_FORMATS") and isinstance(value, list):
        return _some(value)  # there can be a thousand; the JSON has them all
    return plain_value(value) or "(empty)"
