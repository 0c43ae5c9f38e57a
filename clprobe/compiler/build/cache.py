"""Program binaries and their logs on disk.

An entry is one file: a format line, a SHA-256 of the key and all that follows, a line of JSON,
and the binary. Drivers crash on damaged binaries, so nothing unverified is returned.
"""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from clprobe.common.files import write_atomically

_FORMAT = b"clprobe binary cache 1"
_LARGEST_ENTRY = 256 << 20  # more than the limits on a binary and its log can add up to


@dataclass(frozen=True)
class Entry:
    log: str
    binary: bytes


def key_of(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _seal(key: str, payload: bytes) -> bytes:
    return b"%s\n%s\n" % (_FORMAT, hashlib.sha256(key.encode() + payload).hexdigest().encode())


def load(folder: Path, key: str) -> Entry | None:
    try:
        with (folder / f"{key}.clbin").open("rb") as file:
            seal, payload = file.read(len(_seal(key, b""))), file.read(_LARGEST_ENTRY)
    except OSError:
        return None
    if seal != _seal(key, payload):
        return None
    header, _, binary = payload.partition(b"\n")
    return Entry(json.loads(header)["log"], binary)


def store(folder: Path, key: str, entry: Entry) -> None:
    payload = json.dumps({"log": entry.log}).encode() + b"\n" + entry.binary
    write_atomically(folder / f"{key}.clbin", _seal(key, payload) + payload, make_folder=True)
