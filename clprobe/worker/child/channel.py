"""The child's line to the main process, out of reach of a driver's printf."""

from __future__ import annotations

import ctypes
import os
import sys

from clprobe.worker import frames
from clprobe.worker import status as codes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from clprobe.worker.faults import Kind, Phase

requests = open(os.dup(0), "rb")  # noqa: SIM115 - these live as long as the process
_replies = open(os.dup(1), "wb")  # noqa: SIM115
_output = os.dup(2)
os.dup2(2, 1)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

libc = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


_SHORTAGES = (codes.MEM_OBJECT_ALLOCATION_FAILURE, codes.OUT_OF_HOST_MEMORY)
# What clCreateContext says of a device that another process has filled, or holds in exclusive mode.
_TAKEN = (codes.DEVICE_NOT_AVAILABLE, codes.INVALID_DEVICE, *codes.NO_MEMORY)
_REJECTIONS = (
    codes.COMPILER_NOT_AVAILABLE,
    codes.BUILD_PROGRAM_FAILURE,
    codes.INVALID_BINARY,
    *codes.INVALID_OPTIONS,
)


class Refused(Exception):
    """The driver answered, but with an error or with nonsense."""

    def __init__(self, detail: str, kind: Kind = "failed", call: str = "", status: int = 0) -> None:
        super().__init__(detail)
        self.kind, self.call, self.status = kind, call, status


def check(status: int, call: str) -> None:
    if status:
        raise refusal(status, call)


def refusal(status: int, call: str) -> Refused:
    kind: Kind = "failed"
    if call == "clCreateContext" and status in _TAKEN:
        kind = "busy"
    elif status in _SHORTAGES and "IDs" not in call:  # a driver that cannot start also says that of its list
        kind = "starved"
    elif (call, status) == ("clBuildProgram", codes.DEVICE_NOT_AVAILABLE):
        kind = "rejected"  # as Apple's compiler refuses a program
    elif status in _REJECTIONS or (call.startswith("clCreateKernel") and status != codes.OUT_OF_RESOURCES):
        kind = "rejected"
    return Refused(f"{call}: {codes.status_name(status)}", kind, call, status)


def step(phase: Phase, doing: str) -> None:
    """Name what comes next, in case the driver never returns. It also restarts the timeout."""
    frames.write(_replies, ("step", (phase, doing)))


def emit(item: object) -> None:
    frames.write(_replies, ("item", item))


def log(text: bytes) -> None:
    """Sent at once, so that a build's log outlives a crash in a later step."""
    frames.write(_replies, ("log", text))


def finish(kind: str, value: object) -> None:
    libc.fflush(None)
    os.write(_output, b"\n" + frames.END_OF_OUTPUT)
    frames.write(_replies, (kind, value))
