"""Tells from a driver's own words that the host has run out of something."""

import re
from itertools import pairwise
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

# A compiler's message about a place in the source, and the lines with which it quotes that place.
_ABOUT_SOURCE = re.compile(r"\S:\d+:|, line \d+:|^\s*\d+ \| ")
_CARET = re.compile(r"[\s|~]*\^[\s~^]*")
_UNREADABLE_INCLUDE = re.compile(r"error: (?:\S+:\d+: )?(?:cannot open file|error opening file) '")


class Shortage(NamedTuple):
    resource: Resource
    phrase: str


def shortage_in(text: str, source: bytes = b"") -> Shortage | None:
    """The user's own words do not count: those in `source`, or in a message about a line of any file."""
    lines = text.split("\n") if _ANY_PHRASE.search(text) else []
    for line, following in pairwise([*lines, ""]):
        if _CARET.fullmatch(following) or (
            _ABOUT_SOURCE.search(line) and not _UNREADABLE_INCLUDE.search(line)
        ):
            continue
        for phrase in _ANY_PHRASE.findall(line):
            if phrase.encode() not in source:
                return Shortage(_PHRASES[phrase], phrase)
    return None
