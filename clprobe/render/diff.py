"""`diff`: before and after for two snapshots, the odd ones out for more."""

from collections.abc import Iterator, Sequence
from typing import Any

from clprobe.common.grouping import grouped
from clprobe.common.text import counted, first_few
from clprobe.devices.info import IMAGE_FORMATS
from clprobe.measure.bench import MEASURES
from clprobe.render.document import Block, Cell, Line, Span, Table
from clprobe.render.info_data import plain_value
from clprobe.snapshots.diff import Change, Comparison
from clprobe.snapshots.speeds import Gap, Speed

_MOST_NAMES = 8
_ALIKE_PERCENT = 2
_BY_KEY = {measure.key: measure for measure in MEASURES.values()}


def report(comparison: Comparison) -> Iterator[Block]:
    groups = comparison.groups
    total = sum(len(group.hosts) for group in groups)
    usual_hosts = first_few(_in_order(groups[0].hosts), _MOST_NAMES) if groups else ""
    if total == 1 and not comparison.differences:
        yield Line(Span("Nothing to compare", "title"), f": only {usual_hosts} gave a snapshot")
    elif len(groups) == 1 and not comparison.differences:
        yield Line(Span("No differences", "title"), f" among {counted(total, 'snapshot')}: {usual_hosts}")
    elif len(groups) == total == 2:
        yield Line("From ", Span(groups[0].hosts[0], "id"), " to ", Span(groups[1].hosts[0], "id"))
        yield from _changes(groups[1].changes)
    elif len(groups) > 1:
        title = "Like the baseline" if comparison.has_baseline else "The largest group"
        yield Line(Span(f"{title}, {len(groups[0].hosts):,} of {total:,}: ", "title"), usual_hosts)
        for group in groups[1:]:
            verb = "differs" if len(group.hosts) == 1 else "differ"
            yield Line()
            yield Line(Span(", ".join(_in_order(group.hosts)), "id"), f" {verb} from it")
            yield from _changes(group.changes)
    yield from _speeds(comparison.speeds)
    yield from _gaps(comparison.gaps)
    if comparison.failed:
        yield Line()
        yield Line(Span("Failed: ", "bad"), ", ".join(_in_order(comparison.failed)))


def _in_order(hosts: Sequence[str]) -> list[str]:
    """Nodes answer in any order. Shorter names go first, which puts node9 before node10."""
    return sorted(hosts, key=lambda name: (len(name), name))


def _speeds(speeds: Sequence[Speed]) -> Iterator[Block]:
    """Cards of one host that changed alike share a row."""
    by_host: dict[tuple[str, str], list[list[Speed]]] = {}
    for speed in speeds:
        rows = by_host.setdefault((speed.host, speed.model), [])
        if similar := next((row for row in rows if _are_alike(row[0], speed)), None):
            similar.append(speed)
        else:
            rows.append([speed])
    for (host, model), alike in by_host.items():
        yield Line(Span(host, "id"), "  ", Span(model.replace("/", ", ", 1), "title"))
        table: list[list[Cell]] = []
        for first, *others in alike:
            measure = _BY_KEY[first.figure]
            change = Span(f"{first.change_percent:+.1f}%", "bad" if first.differs else "quiet")
            figures = f"{first.reference:,.1f} -> {first.value:,.1f} {measure.unit}"
            table.append(
                [measure.label, change, figures, ", ".join(member.place for member in (first, *others))]
            )
        yield Table(table, indent=2, right_aligned=[1])


def _gaps(gaps: Sequence[Gap]) -> Iterator[Block]:
    locations = grouped(((gap.host, gap.figure), gap.place) for gap in gaps)
    for (host, figure), lacking in locations.items():
        what = f" for {_BY_KEY[figure].label} at {', '.join(lacking)}"
        yield Line(Span(host, "id"), "  ", Span("has no figure", "bad"), what)


def _are_alike(one: Speed, other: Speed) -> bool:
    is_close = abs(one.change_percent - other.change_percent) <= _ALIKE_PERCENT
    return one.figure == other.figure and one.differs == other.differs and is_close


def _changes(changes: Sequence[Change]) -> Iterator[Line]:
    """A change that several devices share is shown once."""
    sharing: dict[tuple[object, ...], list[Change]] = {}
    for change in sorted(changes, key=lambda change: change.key[:-1]):
        key = change.key
        across_devices = (key[0], key[2]) if len(key) == 3 else key
        sharing.setdefault((across_devices, repr(change.usual), repr(change.actual)), []).append(change)
    by_owner: dict[str, list[Change]] = {}
    for first, *others in sharing.values():
        owner = ", ".join(first.key[:-1])
        if others:
            numbers = (member.key[1].removeprefix("device ") for member in (first, *others))
            owner = f"{first.key[0]}, devices {', '.join(_in_order(list(numbers)))}"
        by_owner.setdefault(owner, []).append(first)
    for owner, owner_changes in by_owner.items():
        if owner:
            yield Line(Span(f"  {owner}", "title"))
        for change in owner_changes:
            yield from _change("    " if owner else "  ", change.key[-1], change.usual, change.actual)


def _change(indent: str, name: str, usual: Any, actual: Any) -> Iterator[Line]:
    if usual is None:
        yield Line(f"{indent}{name}  ", Span("added: ", "good"), _value(name, actual))
    elif actual is None:
        yield Line(f"{indent}{name}  ", Span("lost: ", "bad"), _value(name, usual))
    elif _are_names(usual) and _are_names(actual):
        yield Line(f"{indent}{name}")
        if gained := sorted({*actual} - {*usual}):
            yield Line(f"{indent}  ", Span("gained: ", "good"), _value(name, gained))
        if lost := sorted({*usual} - {*actual}):
            yield Line(f"{indent}  ", Span("lost: ", "bad"), _value(name, lost))
    else:
        yield Line(f"{indent}{name}  {_value(name, usual)} ", Span("->", "warn"), f" {_value(name, actual)}")


def _are_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(entry, str) for entry in value)


def _value(name: str, value: Any) -> str:
    if name == IMAGE_FORMATS and isinstance(value, list):
        return first_few(value, _MOST_NAMES)  # there can be a thousand; the JSON has them all
    return plain_value(value) or "(empty)"
