"""Tells from a driver's own words that the host has run out of something."""

import re
from typing import Literal, NamedTuple

Resource = Literal["disk", "other"]

# How the C library, the dynamic linker, C++ and LLVM say it.
_PHRASES: dict[str, Resource] = {
    "No space left on device": "disk",
    "Disk quota exceeded": "disk",
    "File too large": "other",
    "Too many open files": "other",
    "Cannot allocate memory": "other",
    "Resource temporarily unavailable": "other",
    "failed to map segment from shared object": "other",
    "cannot map zero-fill pages": "other",
    "std::bad_alloc": "other",
    "LLVM ERROR: out of memory": "other",
}
_ANY_PHRASE = re.compile("|".join(_PHRASES))


class Shortage(NamedTuple):
    resource: Resource
    phrase: str


def shortage_in(text: str, source: bytes = b"") -> Shortage | None:
    """A phrase that is quoted from `source` does not count."""
    for phrase in _ANY_PHRASE.findall(text):
        if phrase.encode() not in source:
            return Shortage(_PHRASES[phrase], phrase)
    return None
