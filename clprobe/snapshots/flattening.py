"""Turns a snapshot into keys and values that can be compared."""

import fnmatch
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from clprobe.devices import symbols
from clprobe.devices.decoders import Named
from clprobe.devices.info import IMAGE_FORMATS
from clprobe.devices.properties import DEVICE, PLATFORM
from clprobe.snapshots.kind import EACH_DEVICE, Key
from clprobe.snapshots.kinds import KINDS
from clprobe.snapshots.matching import Slots

Flat = dict[Key, str]  # each value is JSON text

# Values that identify one card, or change by themselves.
IGNORED = (
    "CL_DEVICE_UUID_KHR",
    "CL_DRIVER_UUID_KHR",
    "CL_DEVICE_LUID_KHR",
    "CL_DEVICE_LUID_VALID_KHR",
    "CL_DEVICE_NODE_MASK_KHR",
    "CL_DEVICE_PCI_*",
    "CL_DEVICE_TOPOLOGY_AMD",
    "CL_DEVICE_P2P_DEVICES_AMD",
    "CL_DEVICE_COMMAND_BUFFER_SYNC_DEVICES_KHR",
    "CL_DEVICE_GLOBAL_FREE_MEMORY_AMD",
    "CL_DEVICE_PROFILING_TIMER_OFFSET_AMD",
    "CL_DEVICE_CORE_TEMPERATURE_ALTERA",
)
ABSENT = "null"


class Flattener:
    def __init__(self, ignored: Sequence[str]) -> None:
        # A plain word is part of a key; a pattern must match a key or its last part.
        patterns = [*IGNORED, *(word if re.search(r"[*?]", word) else f"*{word}*" for word in ignored)]
        literal = (fnmatch.translate(pattern.replace("[", "[[]")) for pattern in patterns)
        matches = re.compile("|".join(literal), re.IGNORECASE).match
        # Remembering the answer also makes all snapshots share one copy of each key.
        self.kept = cache(lambda key: None if matches(key[-1]) or matches("/".join(key)) else key)
        self._last: dict[Key, tuple[Any, str]] = {}
        self.slots = Slots()

    def flatten(self, snapshot: dict[str, Any]) -> Flat:
        pairs = KINDS[snapshot["command"]].entries(snapshot, self.slots)
        return {kept: self._text(kept, value) for key, value in pairs if (kept := self.kept(key))}

    def is_redundant(self, key: Key) -> bool:
        """Known only once every snapshot has been read."""
        return key[0] == EACH_DEVICE and self.slots.count(EACH_DEVICE) < 2

    def _text(self, key: Key, value: Any) -> str:
        """Most values are those of the snapshot before, and comparing is far quicker than encoding."""
        before, text = self._last.get(key, (None, ABSENT))
        if value != before or type(value) is not type(before):
            text = _encode(value)
            if '"0x' in text:  # an older clprobe wrote in base 16 what it had no name for
                text = _with_names(key[-1], text)
            self._last[key] = value, text
        return text


_to_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def _encode(value: Any) -> str:
    if type(value) is int:
        return str(value)
    # Lists of names are sets: their order means nothing.
    if isinstance(value, list) and value and not isinstance(value[0], int):
        if isinstance(value[0], dict):
            value = [":".join(map(str, part.values())) if isinstance(part, dict) else part for part in value]
        value = sorted(map(str, value))
    return _to_json(value)


def _with_names(name: str, text: str) -> str:
    row = DEVICE.get(name) or PLATFORM.get(name)
    names: Mapping[int, str] = {}
    if name == IMAGE_FORMATS:
        names = symbols.CHANNEL_ORDERS | symbols.CHANNEL_TYPES
    elif row and isinstance(row.decode, Named):
        names = row.decode.names
    named = re.sub(
        r'(?<=[ \[{]")0x[0-9a-f]+(?=")|(?<=^")0x[0-9a-f]+(?="$)',
        lambda code: names.get(int(code[0], 16), code[0]),
        text,
    )
    return _encode(json.loads(named))


def decode(text: str) -> Any:
    value = json.loads(text)
    return sorted(_leaves(value)) if isinstance(value, dict) else value


def _leaves(value: Any) -> Iterator[str]:
    """Image formats as a list of names, such as "2d read CL_RGBA CL_FLOAT"."""
    if isinstance(value, dict):
        yield from (f"{key} {leaf}" for key, part in value.items() for leaf in _leaves(part))
    else:
        yield from map(str, value if isinstance(value, list) else [value])
