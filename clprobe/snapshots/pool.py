"""Holds many snapshots, each only as its difference from the first, so that memory stays small."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from clprobe.snapshots.flattening import ABSENT, Flat, Flattener
from clprobe.snapshots.kind import Key

Release = tuple[int, ...]
_Delta = frozenset[tuple[Key, str]]


class Equals(NamedTuple):
    delta: Flat  # how these snapshots differ from the first of all
    indices: list[int]


class Pool:
    def __init__(self, ignored: Sequence[str]) -> None:
        self.first: Flat = {}
        self._flattener = Flattener(ignored)
        self.slots = self._flattener.slots
        self._texts: dict[str, str] = {}  # so that equal values are stored once
        self._members: dict[tuple[Release, _Delta], list[int]] = defaultdict(list)
        self._known: dict[Release, set[Key]] = defaultdict(set)

    def add(self, index: int, snapshot: dict[str, Any]) -> None:
        flat = self._flattener.flatten(snapshot)
        if not self._members:
            self.first = flat
        delta = dict.fromkeys(self.first.keys() - flat.keys(), ABSENT)
        for key, text in flat.items():
            if self.first.get(key) != text:
                delta[key] = self._texts.setdefault(text, text)
        release = tuple(map(int, re.findall(r"\d{1,9}", str(snapshot.get("clprobe")))[:3]))
        self._members[release, frozenset(delta.items())].append(index)
        self._known[release].update(flat)

    def keeps(self, key: Key) -> bool:
        """Whether it is not ignored."""
        return self._flattener.kept(key) is not None

    def groups(self) -> list[Equals]:
        """The largest first."""
        unknown = {release: self._unknown_to(release) for release in self._known}
        groups: dict[_Delta, list[int]] = defaultdict(list)
        for (release, delta), indices in self._members.items():
            if unknown[release]:
                delta = self._completed(dict(delta), unknown[release])
            delta = frozenset((key, text) for key, text in delta if not self._flattener.is_redundant(key))
            groups[delta] += indices
        largest_first = sorted(groups.items(), key=lambda group: -len(group[1]))
        return [Equals(dict(delta), sorted(indices)) for delta, indices in largest_first]

    def _unknown_to(self, release: Release) -> Flat:
        """The properties, probes and tests that only later releases wrote, with their commonest values.

        One that is really lost comes with a lost extension or version, which every release knows.
        """
        names = {key[-1] for key in self._known[release]}
        later = {key for other, keys in self._known.items() if other > release for key in keys}
        values: dict[Key, Counter[str]] = {
            key: Counter() for key in later if key[-1] not in names and _is_named_by_us(key)
        }
        for (other, delta), indices in self._members.items() if values else ():
            changed = dict(delta)
            for key, counts in values.items() if other > release else ():
                counts[changed.get(key) or self.first.get(key, ABSENT)] += len(indices)
        return {key: counts.most_common(1)[0][0] for key, counts in values.items()}

    def _completed(self, delta: Flat, unknown: Flat) -> _Delta:
        for key, text in unknown.items():
            if len(key) == 1 or (delta.get(key[:-1]) or self.first.get(key[:-1], ABSENT)) != ABSENT:
                delta[key] = text
        return frozenset((key, text) for key, text in delta.items() if text != self.first.get(key, ABSENT))


def _is_named_by_us(key: Key) -> bool:
    """A property, a built-in probe's macro or a self-test, as opposed to a platform or a device."""
    return bool(re.fullmatch(r"CL_\w+|\w*HAVE_\w+|(?!probes)[a-z]+: .+", key[-1]))
