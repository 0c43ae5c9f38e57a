"""The one shape in which a request to a driver fails, and how a failure is recognised."""

import re
import signal
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from itertools import pairwise
from typing import Literal, NamedTuple

from clprobe.common.text import shortened
from clprobe.worker.status import DEVICE_NOT_AVAILABLE, NO_MEMORY

Kind = Literal[
    "rejected", "failed", "crashed", "exited", "hung", "killed", "starved", "busy", "deadline", "bug"
]
# In "start" only Python is at work. "context" includes making buffers, "build" making kernels, and "run" all
# work in a queue: launches, transfers and waiting for them.
Phase = Literal["start", "load", "list", "context", "build", "run", "exit"]


class Blame(Enum):
    VERDICT = "the driver's verdict on a program"
    DRIVER = "the driver's fault"
    HOST = "the host's trouble"
    DEADLINE = "the user's deadline"
    BUG = "our bug"


_KINDS: dict[Kind, tuple[Blame, str]] = {
    "rejected": (Blame.VERDICT, "failed"),
    "failed": (Blame.DRIVER, "failed"),
    "crashed": (Blame.DRIVER, "crashed"),
    "exited": (Blame.DRIVER, "exited"),
    "hung": (Blame.DRIVER, "hung"),
    "killed": (Blame.HOST, "was killed"),
    "starved": (Blame.HOST, "ran out of resources"),
    "busy": (Blame.HOST, "could not get the device"),
    "deadline": (Blame.DEADLINE, "was stopped"),
    "bug": (Blame.BUG, "had an internal error"),
}


Resource = Literal["disk", "other"]

# How the C library, the dynamic linker, C++ and LLVM say that the host has run out of something.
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
QUOTE = "the driver printed: "
LOG_QUOTE = "the compiler said: "
_QUOTED_LINES = 3


class Shortage(NamedTuple):
    resource: Resource
    phrase: str


def shortage_in(text: str, source: bytes = b"") -> Shortage | None:
    """The user's own words do not count: those in `source`, or in a message about a line of any file."""
    lines = text.split("\n") if _ANY_PHRASE.search(text) else []
    for line, following in pairwise([*lines, ""]):
        is_about_source = _ABOUT_SOURCE.search(line) and not _UNREADABLE_INCLUDE.search(line)
        if is_about_source or _CARET.fullmatch(following):
            continue
        for phrase in _ANY_PHRASE.findall(line):
            if phrase.encode() not in source:
                return Shortage(_PHRASES[phrase], phrase)
    return None


def main_lines(printed: str) -> tuple[str, ...]:
    """Both ends of what a driver printed: an assertion comes before its stack dump, a fatal error last."""
    lines = list(dict.fromkeys(shortened(line.strip()) for line in printed.splitlines() if line.strip()))
    if (more := len(lines) - 2 * _QUOTED_LINES) > 1:
        lines[_QUOTED_LINES:-_QUOTED_LINES] = [f"[{more:,} more lines, which --verbose shows]"]
    return tuple(lines)


def quoted(printed: str) -> tuple[str, ...]:
    return tuple(QUOTE + line for line in main_lines(printed))


@dataclass
class Fault(Exception):
    kind: Kind
    driver: str
    phase: Phase
    step: str  # this and the detail are for people: no decision reads them
    detail: str
    _: KW_ONLY
    call: str = ""  # the OpenCL function that returned an error, if one did
    status: int = 0  # that error
    shortage: Shortage | None = None  # what the driver says that it ran out of
    was_absorbed: bool = False  # a second try passed
    device: str = ""  # for people, if the request was for one
    printed: str = ""  # by the driver, during the request
    log: str = ""  # of the build, if the request got that far

    @property
    def blame(self) -> Blame:
        return _KINDS[self.kind][0]

    @property
    def is_death(self) -> bool:
        return self.kind in ("crashed", "exited", "hung")

    @property
    def is_reasoned_verdict(self) -> bool:
        """A driver in trouble refuses programs too, but then it has no error to show."""
        words = f"{self.log}\n{self.printed}"
        # With that status, Apple's "Compile Server Error" may be about its compiler and not the program.
        sign = r":\d+: error: " if self.status == DEVICE_NOT_AVAILABLE else "error|invalid"
        return self.kind == "rejected" and re.search(sign, words, re.IGNORECASE) is not None

    @property
    def may_be_the_hosts(self) -> bool:
        return self.blame is Blame.HOST or self.shortage is not None

    @property
    def is_conclusive(self) -> bool:
        """Whether it says something about the driver or the program, and not about this moment."""
        return self.blame in (Blame.VERDICT, Blame.DRIVER) and not self.shortage and not self.was_absorbed

    def is_like(self, other: "Fault") -> bool:
        return (self.kind, self.phase, self.status) == (other.kind, other.phase, other.status)

    def told_of(self, subject: str) -> str:
        """A sentence that starts with `subject`, such as "the driver"."""
        verb, detail = _KINDS[self.kind][1], self.detail
        if self.kind == "bug":
            subject = "clprobe"
        elif self.kind == "starved" and self.status in NO_MEMORY:
            verb = "ran out of memory"
        elif self.shortage and self.kind != "starved":
            detail += f', after it said "{self.shortage.phrase}"'
        ending = "; a second try passed" if self.was_absorbed else ""
        return f"{subject} {verb} while {self.step} ({detail}){ending}"

    @property
    def quoted(self) -> tuple[str, ...]:
        return quoted(self.printed)

    def __str__(self) -> str:
        return self.told_of(f"driver {self.driver}")


# On Windows, an exception that ends a process is its exit status.
_FIRST_EXCEPTION = 0x80000000
_EXCEPTIONS = {
    0xC0000005: "access violation",
    0xC000001D: "illegal instruction",
    0xC00000FD: "stack overflow",
    0xC0000135: "a DLL was not found",
    0xC0000139: "a DLL lacks a function",
    0xC0000374: "heap corruption",
    0xC0000409: "abort",
    0xE06D7363: "uncaught C++ exception",
}


def signal_name(number: int) -> str:
    return {member.value: member.name for member in signal.Signals}.get(number, f"signal {number}")


def describe_end(status: int | None) -> tuple[Kind, str]:
    if status is None:
        return "crashed", "it closed clprobe's pipe"
    if status < 0:
        name = signal_name(-status)
        if name == "SIGVTALRM":  # the child has set this alarm itself
            return "hung", "an endless loop"
        # These come from outside: the kernel's out-of-memory killer, or a ulimit.
        return "killed" if name in ("SIGKILL", "SIGXCPU", "SIGXFSZ") else "crashed", name
    if status >= _FIRST_EXCEPTION:
        return "crashed", _EXCEPTIONS.get(status, f"exception {status:#x}")
    return "exited", f"status {status}"
