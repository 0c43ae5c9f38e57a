"""Tells whether anyone has read from a pipe or a terminal, without standing in between."""

import ctypes
import os
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

assert sys.platform != "win32"

_IN_ACCESS = 1


@contextmanager
def watched(descriptor: int) -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether it may have been read since. Where Linux does not tell, it may."""
    with ExitStack() as stack:
        # Not every kernel or sandbox tells of every kind of file, so one of our own is tried first.
        writing, reading = os.openpty() if os.isatty(descriptor) else os.pipe()[::-1]
        stack.callback(os.close, reading)
        stack.callback(os.close, writing)
        trial = _watch(stack, reading)
        os.write(writing, b"\n")
        os.read(reading, 1)
        events = _watch(stack, descriptor) if trial is not None and _has_event(trial) else None
        yield lambda: events is None or _has_event(events)


def _watch(stack: ExitStack, descriptor: int) -> int | None:
    libc = ctypes.CDLL(None)
    events: int = libc.inotify_init1(os.O_CLOEXEC)
    if events < 0:
        return None
    stack.callback(os.close, events)
    is_watched = libc.inotify_add_watch(events, f"/proc/self/fd/{descriptor}".encode(), _IN_ACCESS) >= 0
    return events if is_watched else None


def _has_event(events: int) -> bool:
    return bool(select.select([events], [], [], 0)[0])
