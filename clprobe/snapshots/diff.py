"""Compares snapshots."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any

from clprobe.common.problems import INTERNAL, InputError, Problem
from clprobe.common.text import counted
from clprobe.snapshots import flattening, speeds
from clprobe.snapshots.flattening import ABSENT, Flat
from clprobe.snapshots.kind import Card, Key, doubts
from clprobe.snapshots.kinds import KINDS
from clprobe.snapshots.pool import Pool
from clprobe.snapshots.reading import Node
from clprobe.snapshots.speeds import Gap, HostCards, Speed

_BASELINE = 0  # its index among the nodes


@dataclass(frozen=True)
class Variant:
    value: Any  # None: these hosts lack the key
    hosts: tuple[str, ...]


@dataclass(frozen=True)
class Difference:
    key: str
    values: tuple[Variant, ...]  # the commonest first


@dataclass(frozen=True)
class Change:
    key: Key
    usual: Any
    actual: Any


@dataclass(frozen=True)
class HostGroup:
    """Hosts that are equal, and how they differ from the first group, the baseline's or else the largest."""

    hosts: tuple[str, ...]
    changes: tuple[Change, ...] = field(metadata=INTERNAL)


@dataclass(frozen=True)
class Comparison:
    groups: tuple[HostGroup, ...]
    differences: tuple[Difference, ...]
    failed: tuple[str, ...]
    speeds: tuple[Speed, ...]
    gaps: tuple[Gap, ...] = field(metadata=INTERNAL)  # the JSON has them among the differences
    has_baseline: bool = field(metadata=INTERNAL)  # then the first group is the baseline's
    problems: tuple[Problem, ...] = field(metadata=INTERNAL)


def compare(
    nodes: Iterable[Node],
    ignored: Sequence[str] = (),
    expected: int | None = None,
    baseline: Node | None = None,
    tolerance: float = 10,
) -> Comparison:
    pool, cards = Pool(ignored), dict[int, list[Card]]()
    command = ""
    identities, errors = [], {}
    for index, node in enumerate(chain([baseline] if baseline else [], nodes)):
        snapshot = node.snapshot
        identities.append((node.label, snapshot["host"] if snapshot else "", node.origin))
        if snapshot is None:
            errors[index] = f"sent no snapshot, but {node.instead}"
            continue
        if command not in ("", snapshot["command"]):
            raise InputError(
                f"{node.label or node.origin} is from {snapshot['command']}, but others are from {command}"
            )
        if reported := KINDS[snapshot["command"]].errors(snapshot):
            errors[index] = f"reports an error: {'; '.join(reported)}"
        command = snapshot["command"]
        pool.add(index, snapshot)
        if KINDS[command].has_figures:
            cards[index] = speeds.cards_of(list(KINDS[command].devices(snapshot)), pool.slots)
    others = identities[1:] if baseline else identities
    names = [*([baseline.origin] if baseline else []), *_names(others)]
    if len(names) < 2 and not errors and expected is None:
        raise InputError("one snapshot has nothing to be compared with", "Give two or more.")
    problems = [Problem("node-failed", "error", f"{names[index]} {text}") for index, text in errors.items()]
    if baseline and baseline.snapshot:
        problems += doubts(baseline.origin, baseline.snapshot)
    heard = len({label or host or origin for label, host, origin in others})  # a node may answer twice
    if expected is not None and heard != expected:
        problems.append(
            Problem("nodes-missing", "error", f"expected {counted(expected, 'node')}, heard from {heard}")
        )
    ranked = pool.groups()
    if baseline:
        ranked.sort(key=lambda group: _BASELINE not in group.indices)
    groups, differences = _explain(
        pool.first, [(delta, tuple(names[index] for index in indices)) for delta, indices in ranked]
    )
    hosts = [HostCards(names[index], host_cards) for index, host_cards in cards.items()]
    _refuse_without_figures(hosts[:1] if baseline else hosts, has_errors=bool(errors))
    compared = speeds.compare(hosts, bool(baseline), tolerance)
    figures = [figure for figure in compared if pool.keeps((figure.model, figure.place, figure.figure))]
    differences += tuple(
        _as_difference(figure) for figure in figures if isinstance(figure, Gap) or figure.differs
    )
    if differences:
        message = f"the snapshots differ in {counted(len(differences), 'value')}"
        problems.append(Problem("snapshots-differ", "error", message))
    return Comparison(
        groups=groups,
        differences=differences,
        failed=tuple(names[index] for index in errors),
        speeds=tuple(figure for figure in figures if isinstance(figure, Speed)),
        gaps=tuple(figure for figure in figures if isinstance(figure, Gap)),
        has_baseline=bool(baseline),
        problems=tuple(problems),
    )


def _refuse_without_figures(hosts: Sequence[HostCards], has_errors: bool) -> None:
    """Where a node has failed, that is the result."""
    if hosts and not has_errors and not any(card.figures for host in hosts for card in host.cards):
        who = f"{hosts[0].name} has" if len(hosts) == 1 else "the snapshots have"
        raise InputError(
            f"{who} no figure to compare: all are null or 0", "Run `clprobe bench --json` again."
        )


def _as_difference(figure: Speed | Gap) -> Difference:
    value = figure.value if isinstance(figure, Speed) else None
    values = Variant(figure.reference, ()), Variant(value, (figure.host,))
    return Difference(f"{figure.model}/{figure.place}/{figure.figure}", values)


def _names(identities: list[tuple[str, str, str]]) -> list[str]:
    """The engine's label, else the host where that tells it from the others, else the file."""
    hosts = Counter(host for _, host, _ in identities)
    used: Counter[str] = Counter()
    names = []
    for label, host, origin in identities:
        unique_host = host if hosts[host] == 1 else ""
        name = label or unique_host or origin
        if label.isdigit():  # srun labels by task
            name = unique_host or f"task {label}"
        used[name] += 1
        names.append(name if used[name] == 1 else f"{name} #{used[name]}")
    return names


def _explain(
    first: Flat, groups: list[tuple[Flat, tuple[str, ...]]]
) -> tuple[tuple[HostGroup, ...], tuple[Difference, ...]]:
    decode = cache(flattening.decode)

    def value(delta: Flat, key: Key) -> str:
        return delta.get(key) or first.get(key, ABSENT)

    def variants(key: Key) -> dict[str, list[str]]:
        hosts_by_value: dict[str, list[str]] = defaultdict(list)
        for delta, hosts in groups:
            # A lost device is one difference, not one for each of its properties.
            if key[:-1] not in parents or value(delta, key[:-1]) != ABSENT:
                hosts_by_value[value(delta, key)] += hosts
        return hosts_by_value

    changed = {key for delta, _ in groups for key in delta}
    parents = {key[:-1] for key in changed} & (first.keys() | changed)
    differing = {key: hosts_by_value for key in sorted(changed) if len(hosts_by_value := variants(key)) > 1}
    differences = []
    for key, hosts_by_value in differing.items():
        commonest_first = sorted(hosts_by_value.items(), key=lambda item: -len(item[1]))
        values = tuple(Variant(decode(text), tuple(hosts)) for text, hosts in commonest_first)
        differences.append(Difference("/".join(key), values))

    def changes(delta: Flat) -> Iterator[Change]:
        usual = groups[0][0]
        for key in sorted((delta.keys() | usual.keys()) & differing.keys()):
            before, after = value(usual, key), value(delta, key)
            orphaned = key[:-1] in parents and ABSENT in (value(usual, key[:-1]), value(delta, key[:-1]))
            if before != after and not orphaned:
                yield Change(key, decode(before), decode(after))

    return tuple(HostGroup(hosts, tuple(changes(delta))) for delta, hosts in groups), tuple(differences)
