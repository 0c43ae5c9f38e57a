"""Ctrl-C, SIGTERM and SIGHUP. clprobe always ends by the signal, but some commands report first."""

import math
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

_REPEAT_S = 1  # timeout(1) sends its signal twice, and so does a key that is held


def prepare() -> list[int]:
    """Gives the signals that were ignored, for a program that `doctor` starts."""
    last_at = -math.inf

    def interrupt(number: int, frame: object) -> None:
        nonlocal last_at
        before, last_at = last_at, time.monotonic()
        if last_at - before > _REPEAT_S:  # a repeat would break into the clean-up
            raise KeyboardInterrupt if number == signal.SIGINT else KeyboardInterrupt(number)

    ignored = [
        number for number in _existing("SIGINT", "SIGTERM", "SIGHUP", "SIGCHLD") if _is_ignored(number)
    ]
    for number in _existing("SIGINT", "SIGTERM", "SIGHUP"):
        if number == signal.SIGTERM or number not in ignored:  # nohup ignores SIGHUP
            signal.signal(number, interrupt)
    if sys.platform != "win32":
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # where it is ignored, a crash looks like status 0
    return ignored


@contextmanager
def deferred(stop_work: Callable[[int], None]) -> Iterator[None]:
    """The first signal only stops the work, and ends us after this block. A second one ends us at once."""
    first, first_at = 0, 0.0

    def handle(number: int, frame: object) -> None:
        nonlocal first, first_at
        if not first:
            first, first_at = number, time.monotonic()
            stop_work(number)
        elif time.monotonic() - first_at > _REPEAT_S:
            raise KeyboardInterrupt(number)

    for number in _existing("SIGINT", "SIGTERM", "SIGHUP"):
        if not _is_ignored(number):
            signal.signal(number, handle)
    try:
        yield
    finally:
        if first:
            die_of(first)


def die_of(number: int) -> NoReturn:
    """End by the signal itself, so that a calling shell script stops too."""
    if sys.platform != "win32":
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)
    sys.exit(128 + number)


def _existing(*names: str) -> list[int]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


def _is_ignored(number: int) -> bool:
    return signal.getsignal(number) is signal.SIG_IGN
