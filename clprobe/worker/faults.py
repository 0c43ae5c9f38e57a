"""The one shape in which a request to a driver fails."""

import re
import signal
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from typing import Literal

from clprobe.worker.shortages import Shortage

Kind = Literal["rejected", "failed", "crashed", "exited", "hung", "starved", "busy", "deadline", "bug"]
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
    "starved": (Blame.HOST, "ran short of the host's resources"),
    "busy": (Blame.HOST, "could not get the device"),
    "deadline": (Blame.DEADLINE, "was stopped"),
    "bug": (Blame.BUG, "was left by an error in clprobe"),
}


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
        return self.kind == "rejected" and re.search("error|invalid", words, re.IGNORECASE) is not None

    @property
    def reason(self) -> str:
        return f"{_KINDS[self.kind][1]} while {self.step} ({self.detail})"

    @property
    def last_words(self) -> tuple[str, ...]:
        return tuple(line[:300] for line in self.printed.strip().splitlines()[-3:])

    def __str__(self) -> str:
        return f"driver {self.driver} {self.reason}"


def describe_end(status: int | None) -> tuple[Kind, str]:
    if status is None:
        return "crashed", "it closed clprobe's pipe"
    if status < 0:
        name = {member.value: member.name for member in signal.Signals}.get(-status, f"signal {-status}")
        # These come from outside: the kernel's out-of-memory killer, or a ulimit.
        return "starved" if name in ("SIGKILL", "SIGXCPU", "SIGXFSZ") else "crashed", name
    if status >= 0xC0000000:  # how Windows reports an unhandled exception
        return "crashed", f"exception {status:#x}"
    return "exited", f"status {status}"
