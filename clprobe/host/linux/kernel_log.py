"""The library in which a thread has crashed, as Linux logs it. Many systems let only root read that."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

assert sys.platform != "win32"

_CRASH = re.compile(r"\[(\d+)\]:? (?:segfault at|trap |general protection).* in (\S+?)\[")
_MOST_MESSAGES = 10_000


def crashes_in(text: str) -> dict[int, str]:
    return {int(thread): library for thread, library in _CRASH.findall(text)}


@contextmanager
def crashes_from_now() -> Iterator[Callable[[], dict[int, str]]]:
    try:
        log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        yield dict
        return

    def read() -> dict[int, str]:
        messages: list[bytes] = []
        with suppress(OSError):  # at the end, or where messages have been overwritten
            while len(messages) < _MOST_MESSAGES and (message := os.read(log, 1 << 13)):
                messages.append(message)
        return crashes_in(os.fsdecode(b"".join(messages)))

    try:
        with suppress(OSError):
            os.lseek(log, 0, os.SEEK_END)
        yield read
    finally:
        os.close(log)
