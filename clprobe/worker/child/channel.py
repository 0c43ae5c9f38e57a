"""The child's line to the main process, out of reach of a driver's printf."""

from __future__ import annotations

import ctypes
import os
import sys

from clprobe.worker import frames
from clprobe.worker.status import status_name

requests = open(os.dup(0), "rb")  # noqa: SIM115 - these live as long as the process
_replies = open(os.dup(1), "wb")  # noqa: SIM115
_output = os.dup(2)
os.dup2(2, 1)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

libc = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


class Refused(Exception):
    """The driver answered, but with an error or with nonsense."""


def check(status: int, call: str) -> None:
    if status:
        raise Refused(f"{call}: {status_name(status)}")


def step(doing: str) -> None:
    """Name what comes next, in case the driver never returns. It also restarts the timeout."""
    frames.write(_replies, ("step", doing))


def emit(item: object) -> None:
    frames.write(_replies, ("item", item))


def finish(kind: str, value: object) -> None:
    libc.fflush(None)
    os.write(_output, b"\n" + frames.END_OF_OUTPUT)
    frames.write(_replies, (kind, value))
