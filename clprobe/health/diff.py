"""Compares snapshots. Each is kept only as its difference from the first, so memory stays small."""

import fnmatch
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from clprobe.common.problems import INTERNAL, InputError, Problem
from clprobe.common.text import counted
from clprobe.health.snapshots import Node

# A key is a path such as ("NVIDIA CUDA", "device 0", "CL_DRIVER_VERSION"), and a value is JSON text.
Key = tuple[str, ...]
Flat = dict[Key, str]

# Values that identify one card, or change by themselves.
IGNORED = (
    "*UUID*",
    "*LUID*",
    "CL_DEVICE_NODE_MASK_KHR",
    "CL_DEVICE_PCI_*",
    "CL_DEVICE_TOPOLOGY_AMD",
    "CL_DEVICE_P2P_DEVICES_AMD",
    "CL_DEVICE_GLOBAL_FREE_MEMORY_AMD",
    "CL_DEVICE_PROFILING_TIMER_OFFSET_AMD",
    "CL_DEVICE_CORE_TEMPERATURE_ALTERA",
)
_DEVICE_KEYS = ("name", "vendor", "type", "platform", "version", "driver_version")
_ABSENT = "null"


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
    found: Any


@dataclass(frozen=True)
class Group:
    """Hosts that are equal, and how they differ from the first group, which is the largest."""

    hosts: tuple[str, ...]
    changes: tuple[Change, ...] = field(metadata=INTERNAL)


@dataclass(frozen=True)
class Comparison:
    groups: tuple[Group, ...]
    differences: tuple[Difference, ...]
    failed: tuple[str, ...]
    problems: tuple[Problem, ...]


class _Flattener:
    def __init__(self, ignored: Sequence[str]) -> None:
        # A plain word is part of a key; a pattern must match a key or its last part.
        patterns = [each if re.search(r"[*?]", each) else f"*{each}*" for each in (*IGNORED, *ignored)]
        literal = (fnmatch.translate(each.replace("[", "[[]")) for each in patterns)
        matches = re.compile("|".join(literal), re.IGNORECASE).match
        self._ignores = cache(lambda key: bool(matches(key[-1]) or matches("/".join(key))))
        self._places: dict[str, list[str]] = defaultdict(list)

    def flatten(self, snapshot: dict[str, Any]) -> Flat:
        pairs = self._info(snapshot) if snapshot["command"] == "info" else _autoconf(snapshot)
        return {key: _encode(value) for key, value in pairs if not self._ignores(key)}

    def _info(self, snapshot: dict[str, Any]) -> Iterator[tuple[Key, Any]]:
        # By name, not index: losing one platform renumbers the others.
        seen: Counter[str] = Counter()
        for platform in snapshot["platforms"]:
            name = platform["name"] + (" (bundled)" if platform.get("bundled") else "")
            seen[name] += 1
            name += f" #{seen[name]}" if seen[name] > 1 else ""
            yield from _details((name,), platform)
            for place, device in self._placed(name, platform["devices"]):
                yield from _details((name, f"device {place}"), device)

    def _placed(self, platform: str, devices: list[dict[str, Any]]) -> list[tuple[int, dict[str, Any]]]:
        """Devices keep the place of an earlier namesake; the rest, perhaps renamed, fill the gaps."""
        known = self._places[platform]
        free: dict[str, list[int]] = defaultdict(list)
        for place in reversed(range(len(known))):
            free[known[place]].append(place)
        placed, strangers = [], []
        for device in devices:
            if free[device["name"]]:
                placed.append((free[device["name"]].pop(), device))
            else:
                strangers.append(device)
        gaps = sorted((place for places in free.values() for place in places), reverse=True)
        for device in strangers:
            if not gaps:
                gaps.append(len(known))
                known.append(device["name"])
            placed.append((gaps.pop(), device))
        return placed


def _details(path: Key, owner: dict[str, Any]) -> Iterator[tuple[Key, Any]]:
    yield path, owner["name"] or "(no name)"
    for name, value in owner["properties"].items():
        yield (*path, name), value
    for name, reason in owner["errors"].items():
        yield (*path, name), f"error: {reason}"
    if formats := owner.get("image_formats"):
        yield (*path, "IMAGE_FORMATS"), formats


def _autoconf(snapshot: dict[str, Any]) -> Iterator[tuple[Key, Any]]:
    yield ("options",), snapshot.get("options")
    for key in _DEVICE_KEYS:
        yield ("device", key), (snapshot["device"] or {}).get(key)
    for probe in snapshot["probes"]:
        yield (probe["macro"],), probe["outcome"] + (f" with {probe['needs']}" if probe.get("needs") else "")


_to_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def _encode(value: Any) -> str:
    if type(value) is int:
        return str(value)
    # Lists of names are sets: their order means nothing.
    if isinstance(value, list) and value and not isinstance(value[0], int):
        if isinstance(value[0], dict):
            value = [":".join(map(str, each.values())) if isinstance(each, dict) else each for each in value]
        value = sorted(map(str, value))
    return _to_json(value)


def compare(nodes: Iterable[Node], ignored: Sequence[str] = (), expected: int | None = None) -> Comparison:
    flattener = _Flattener(ignored)
    first: Flat = {}
    command = ""
    texts: dict[str, str] = {}  # so that equal values are stored once
    members: dict[frozenset[tuple[Key, str]], list[int]] = defaultdict(list)
    identities, errors = [], {}
    for place, node in enumerate(nodes):
        snapshot = node.snapshot
        identities.append((node.label, snapshot["host"] if snapshot else "", node.origin))
        if snapshot is None:
            errors[place] = f"sent no snapshot, but {node.rubbish}"
            continue
        if command not in ("", snapshot["command"]):
            raise InputError(
                f"{node.label or node.origin} is from {snapshot['command']}, but others are from {command}"
            )
        if reported := [each["message"] for each in snapshot["problems"] if each["severity"] == "error"]:
            errors[place] = f"reports an error: {'; '.join(reported)}"
        flat = flattener.flatten(snapshot)
        if not command:
            first, command = flat, snapshot["command"]
        changed = {key: texts.setdefault(text, text) for key, text in flat.items() if first.get(key) != text}
        members[frozenset({**dict.fromkeys(first.keys() - flat.keys(), _ABSENT), **changed}.items())].append(
            place
        )
    names = _names(identities)
    if len(names) < 2 and not errors and expected is None:
        raise InputError("one snapshot has nothing to be compared with", "Give two or more.")
    problems = [Problem("node-failed", "error", f"{names[place]} {text}") for place, text in errors.items()]
    if expected is not None and len(names) != expected:
        problems.append(
            Problem(
                "nodes-missing", "error", f"expected {counted(expected, 'node')}, heard from {len(names)}"
            )
        )
    ranked = sorted(members.items(), key=lambda item: -len(item[1]))
    groups, differences = _explain(
        first, [(dict(delta), tuple(names[p] for p in places)) for delta, places in ranked]
    )
    if differences:
        problems.append(
            Problem(
                "snapshots-differ", "error", f"the snapshots differ in {counted(len(differences), 'value')}"
            )
        )
    return Comparison(groups, differences, tuple(names[place] for place in errors), tuple(problems))


def _names(identities: list[tuple[str, str, str]]) -> list[str]:
    """The engine's label, else the host where that tells it from the others, else the file."""
    hosts = Counter(host for _, host, _ in identities)
    used: Counter[str] = Counter()
    names = []
    for label, host, origin in identities:
        own = host if hosts[host] == 1 else ""
        name = (own or f"task {label}") if label.isdigit() else label or own or origin  # srun labels by task
        used[name] += 1
        names.append(name if used[name] == 1 else f"{name} #{used[name]}")
    return names


def _explain(
    first: Flat, groups: list[tuple[Flat, tuple[str, ...]]]
) -> tuple[tuple[Group, ...], tuple[Difference, ...]]:
    decode = cache(_decode)

    def value(delta: Flat, key: Key) -> str:
        return delta.get(key) or first.get(key, _ABSENT)

    def variants(key: Key) -> dict[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        for delta, hosts in groups:
            # A lost device is one difference, not one for each of its properties.
            if len(key) == 1 or key[:-1] not in parents or value(delta, key[:-1]) != _ABSENT:
                found[value(delta, key)] += hosts
        return found

    changed = {key: None for delta, _ in groups for key in sorted(delta)}
    parents = {key[:-1] for key in changed} & (first.keys() | changed.keys())
    differing = {key: found for key in sorted(changed) if len(found := variants(key)) > 1}
    # A renamed device is still there; its name shows among its properties.
    for key in [key for key, found in differing.items() if key in parents and _ABSENT not in found]:
        del differing[key]
    differences = tuple(
        Difference(
            "/".join(key),
            tuple(
                Variant(decode(text), tuple(hosts))
                for text, hosts in sorted(found.items(), key=lambda item: -len(item[1]))
            ),
        )
        for key, found in differing.items()
    )

    def changes(delta: Flat) -> Iterator[Change]:
        usual = groups[0][0]
        for key in sorted((delta.keys() | usual.keys()) & differing.keys()):
            before, after = value(usual, key), value(delta, key)
            orphaned = key[:-1] in parents and _ABSENT in (value(usual, key[:-1]), value(delta, key[:-1]))
            renamed = key in parents and _ABSENT not in (before, after)
            if before != after and not orphaned and not renamed:
                yield Change(key, decode(before), decode(after))

    return tuple(Group(hosts, tuple(changes(delta))) for delta, hosts in groups), differences


def _decode(text: str) -> Any:
    value = json.loads(text)
    return sorted(_leaves(value)) if isinstance(value, dict) else value


def _leaves(value: Any) -> Iterator[str]:
    """Image formats as a list of names, such as "2d read CL_RGBA CL_FLOAT"."""
    if isinstance(value, dict):
        yield from (f"{key} {leaf}" for key, part in value.items() for leaf in _leaves(part))
    else:
        yield from map(str, value if isinstance(value, list) else [value])
