"""The child's line to the main process, out of reach of a driver's printf."""

from __future__ import annotations

import ctypes
import os
import sys

from clprobe.worker import frames
from clprobe.worker.status import status_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from clprobe.worker.faults import Kind

requests = open(os.dup(0), "rb")  # noqa: SIM115 - these live as long as the process
_replies = open(os.dup(1), "wb")  # noqa: SIM115
_output = os.dup(2)
os.dup2(2, 1)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

libc = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


_OUT_OF_RESOURCES = -5
_SHORTAGES = (-4, -6)  # CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY
# What clCreateContext says of a device that another process has filled, or holds in exclusive mode.
_TAKEN = (-2, -33, _OUT_OF_RESOURCES, *_SHORTAGES)  # CL_DEVICE_NOT_AVAILABLE, CL_INVALID_DEVICE
# CL_COMPILER_NOT_AVAILABLE, CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BINARY, CL_INVALID_BUILD_OPTIONS
_REJECTIONS = (-3, -11, -42, -43)


class Refused(Exception):
    """The driver answered, but with an error or with nonsense."""

    def __init__(self, detail: str, kind: Kind = "failed") -> None:
        super().__init__(detail)
        self.kind = kind


def check(status: int, call: str) -> None:
    if status:
        raise refusal(status, call)


def refusal(status: int, call: str) -> Refused:
    kind: Kind = "failed"
    if call == "clCreateContext" and status in _TAKEN:
        kind = "busy"
    elif status in _SHORTAGES:
        kind = "starved"
    elif status in _REJECTIONS or (call.startswith("clCreateKernel") and status != _OUT_OF_RESOURCES):
        kind = "rejected"
    return Refused(f"{call}: {status_name(status)}", kind)


def step(doing: str) -> None:
    """Name what comes next, in case the driver never returns. It also restarts the timeout."""
    frames.write(_replies, ("step", doing))


def emit(item: object) -> None:
    frames.write(_replies, ("item", item))


def log(text: bytes) -> None:
    """Sent at once, so that a build's log outlives a crash in a later step."""
    frames.write(_replies, ("log", text))


def finish(kind: str, value: object) -> None:
    libc.fflush(None)
    os.write(_output, b"\n" + frames.END_OF_OUTPUT)
    frames.write(_replies, (kind, value))
