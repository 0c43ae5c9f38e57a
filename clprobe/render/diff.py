"""`diff`: before and after for two snapshots, the odd ones out for more."""

from collections.abc import Iterator, Sequence
from typing import Any

from clprobe.common.text import counted
from clprobe.devices.info import IMAGE_FORMATS
from clprobe.render.document import Block, Line, Span
from clprobe.render.info import plain_value
from clprobe.snapshots.diff import Change, Comparison

_MOST_NAMES = 8


def report(comparison: Comparison) -> Iterator[Block]:
    groups = comparison.groups
    total = sum(len(group.hosts) for group in groups)
    if len(groups) == 1:
        yield Line(
            Span("No differences", "title"),
            f" among {counted(total, 'snapshot')}: {_some(_in_order(groups[0].hosts))}",
        )
    elif total == 2:
        yield Line("From ", Span(groups[0].hosts[0], "id"), " to ", Span(groups[1].hosts[0], "id"))
        yield from _changes(groups[1].changes)
    elif groups:
        yield Line(
            Span(f"The largest group, {len(groups[0].hosts):,} of {total:,}: ", "title"),
            _some(_in_order(groups[0].hosts)),
        )
        for group in groups[1:]:
            yield Line()
            yield Line(
                Span(", ".join(_in_order(group.hosts)), "id"),
                f" differ{'s' if len(group.hosts) == 1 else ''} from it",
            )
            yield from _changes(group.changes)
    if comparison.failed:
        yield Line()
        yield Line(Span("Failed: ", "bad"), ", ".join(_in_order(comparison.failed)))


def _in_order(hosts: Sequence[str]) -> list[str]:
    """Nodes answer in any order. Shorter names go first, which puts node9 before node10."""
    return sorted(hosts, key=lambda name: (len(name), name))


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def _changes(changes: Sequence[Change]) -> Iterator[Line]:
    owner: tuple[str, ...] = ()
    for change in sorted(changes, key=lambda each: each.key[:-1]):
        if change.key[:-1] != owner:
            owner = change.key[:-1]
            yield Line(Span(f"  {', '.join(owner)}", "title"))
        yield from _change("    " if owner else "  ", change.key[-1], change.usual, change.found)


def _change(indent: str, name: str, usual: Any, found: Any) -> Iterator[Line]:
    if usual is None:
        yield Line(f"{indent}{name}  ", Span("added: ", "good"), _value(name, found))
    elif found is None:
        yield Line(f"{indent}{name}  ", Span("lost: ", "bad"), _value(name, usual))
    elif _are_names(usual) and _are_names(found):
        yield Line(f"{indent}{name}")
        if gained := sorted({*found} - {*usual}):
            yield Line(f"{indent}  ", Span("gained: ", "good"), _value(name, gained))
        if lost := sorted({*usual} - {*found}):
            yield Line(f"{indent}  ", Span("lost: ", "bad"), _value(name, lost))
    else:
        yield Line(f"{indent}{name}  {_value(name, usual)} ", Span("->", "warn"), f" {_value(name, found)}")


def _are_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _value(name: str, value: Any) -> str:
    if name == IMAGE_FORMATS and isinstance(value, list):
        return _some(value)  # there can be a thousand; the JSON has them all
    return plain_value(value) or "(empty)"
