"""Reads snapshots from files and from the labelled output of clush, pdsh and srun."""

import io
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

import webencodings

from clprobe import SCHEMA
from clprobe.common.files import read_bytes
from clprobe.common.problems import InputError
from clprobe.snapshots import lines
from clprobe.snapshots.kind import Maybe
from clprobe.snapshots.kinds import COMMANDS, KINDS

MOST_SNAPSHOTS = 10_000
_HINT = f"Snapshots come from clprobe's {COMMANDS}, with --json."

_DEEPEST = 20  # levels of nesting; a snapshot has 9
_ALL_BUT_NESTING = bytes(set(range(256)) - set(b'"[]{}'))
_ONE_BRACKET = bytes.maketrans(b"{}", b"[]")


@dataclass(frozen=True)
class Node:
    """What one host or file sent: a snapshot, or else the text that came in its place."""

    label: str  # from the engine; empty without one
    origin: str
    snapshot: dict[str, Any] | None
    instead: str = ""


class _NoSnapshot(Exception):
    pass


def read(paths: Sequence[Path], stdin: IO[bytes]) -> Iterator[Node]:
    """One node at a time, so that the caller need not keep the snapshots."""
    too_many = InputError(f"there are more than {MOST_SNAPSHOTS:,} snapshots, which is the limit")
    if len(paths) > MOST_SNAPSHOTS:
        raise too_many
    nodes = (_nodes(stdin, "stdin", False) if str(path) == "-" else _of_file(path) for path in paths)
    for count, node in enumerate(chain.from_iterable(nodes), 1):
        if count > MOST_SNAPSHOTS:
            raise too_many
        yield node


def read_one(path: Path) -> dict[str, Any]:
    nodes = list(_of_file(path))
    if len(nodes) > 1 or not nodes[0].snapshot:
        raise InputError(f"{path} must contain one snapshot and nothing else", _HINT)
    return nodes[0].snapshot


def _of_file(path: Path) -> Iterator[Node]:
    return _nodes(io.BytesIO(read_bytes(path)), str(path), True)


def _nodes(stream: IO[bytes], origin: str, must_hold_one: bool) -> Iterator[Node]:
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    encoding = webencodings.decode(buffered.peek(3)[:3], "utf-8")[1]  # by the byte order mark, if any
    text = io.TextIOWrapper(buffered, encoding.codec_info.name, "replace")
    answered: set[str] = set()
    silent: dict[str, Node] = {}
    broken: dict[str, Node] = {}
    for count, (number, label, content) in enumerate(lines.read(text, origin)):
        where = origin if must_hold_one and count == 0 else f"{origin}:{number}"
        try:
            snapshot = _parse(content, label or where)
        except _NoSnapshot as error:
            # Engines label a node's warnings too, so only the end tells whether it failed.
            node = Node(label, where, None, str(error))
            silent.setdefault(label or where, node)
            if label and re.match(r'\{\s*"schema"', content):  # a warning never looks like that
                broken[label] = node
            if len(silent) > MOST_SNAPSHOTS:
                break
        else:
            answered.add(label)
            yield Node(label, where, snapshot)
    if not answered and (must_hold_one or not any(node.label for node in silent.values())):
        cause = next((node.instead for node in silent.values()), "it is empty")
        raise InputError(f"{origin} is not a snapshot: {cause}", _HINT)
    unanswered = {name: node for name, node in silent.items() if not node.label or node.label not in answered}
    yield from (unanswered | broken).values()


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"{text[:20]} is not a number that JSON allows")
    return int(value) if value.is_integer() else value  # some tools write 64 back as 64.0


def _is_too_deep(content: str) -> bool:
    """On the text, as walking through ten thousand snapshots would take longer than comparing them."""
    unescaped = content.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets = b"".join(unescaped.translate(_ONE_BRACKET, _ALL_BUT_NESTING).split(b'"')[::2])
    for _ in range(_DEEPEST):
        brackets = brackets.replace(b"[]", b"")
    return bool(brackets)


def _parse(content: str, who: str) -> dict[str, Any]:
    if not content:
        raise _NoSnapshot("an empty line")
    try:
        data = json.loads(content, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError) as error:
        broken = f"broken JSON ({error})" if content.startswith("{") else repr(content[:200])
        raise _NoSnapshot(broken) from None
    if not isinstance(data, dict) or "schema" not in data:
        raise _NoSnapshot("JSON without a `schema` key")
    if _is_too_deep(content):
        raise _NoSnapshot(f"JSON that is nested more than {_DEEPEST} levels deep")
    if data["schema"] != SCHEMA:
        message = f"{who} has the unknown schema {data['schema']!r}; this clprobe reads schema {SCHEMA}"
        raise InputError(message, "Compare with the clprobe that wrote it, or a newer one.")
    if data.get("command") not in tuple(KINDS):
        raise _NoSnapshot(f"the output of {str(data.get('command'))[:40]!r}, not of {COMMANDS}")
    if flaw := _flaw(data, {**_COMMON, **KINDS[data["command"]].shape}, "the snapshot"):
        raise _NoSnapshot(flaw)
    return data


_COMMON = {"host": str, "problems": [{"id": str, "severity": str, "message": str}]}


def _flaw(value: Any, shape: Any, where: str) -> str:
    """What keeps a value from having the shape that the comparison relies on."""
    if isinstance(shape, Maybe):
        return "" if value is None else _flaw(value, shape.shape, where)
    if isinstance(shape, tuple):
        return "" if value in shape else f"{where} is not one of {', '.join(shape)}"
    kind: Any = type(shape) if isinstance(shape, dict | list) else shape
    if not isinstance(value, kind):
        return f"{where} is missing or of the wrong type"
    if isinstance(shape, dict):
        flaws = (_flaw(value.get(key), part, f"`{key}`") for key, part in shape.items())
    elif isinstance(shape, list):
        flaws = (_flaw(entry, shape[0], f"an entry of {where}") for entry in value)
    else:
        return ""
    return next(filter(None, flaws), "")
