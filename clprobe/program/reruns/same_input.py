"""Gives a rerun the input that the first run had. With less, it might empty what that one wrote."""

import io
import os
import select
import stat
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

# Gives the descriptor for the next run, or None if the input cannot be given again.
SameInput = Callable[[], int | None]


@contextmanager
def watched() -> Iterator[SameInput]:
    """Enter it before the first run."""
    with ExitStack() as stack:
        try:
            again = _prepared(stack)
        except OSError:
            again = _nothing if sys.stdin is None else _unrepeatable
        others = list(_other_descriptors(stack))
        yield lambda: again() if all(other() is not None for other in others) else None


def _other_descriptors(stack: ExitStack) -> Iterator[SameInput]:
    """As from `3< FILE` or `<(COMMAND)`."""
    if sys.platform == "win32":
        return
    import fcntl

    from clprobe.host.linux import reads

    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            is_input = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_WRONLY
            if descriptor > 2 and is_input and os.get_inheritable(descriptor):
                mode = os.fstat(descriptor).st_mode
                if stat.S_ISREG(mode):
                    yield _from_the_same_place(stack, descriptor)
                elif stat.S_ISFIFO(mode):
                    yield partial(_unless_read, stack.enter_context(reads.watched(descriptor)))


def _unless_read(may_have_been_read: Callable[[], bool]) -> int | None:
    return None if may_have_been_read() else subprocess.DEVNULL


def _nothing() -> int:
    return subprocess.DEVNULL


def _unrepeatable() -> None:
    return None


def _prepared(stack: ExitStack) -> SameInput:
    mode = os.fstat(0).st_mode
    if stat.S_ISREG(mode):
        return _from_the_same_place(stack, 0)
    if sys.platform == "win32":  # there, NUL too says that it is a terminal
        is_console = not isinstance(getattr(sys.stdin.buffer, "raw", None), io.FileIO)
        return _nothing if stat.S_ISCHR(mode) and not is_console else _unrepeatable
    if stat.S_ISCHR(mode) and not os.isatty(0):  # such as /dev/null
        return lambda: 0
    if not (os.isatty(0) or stat.S_ISFIFO(mode)):
        return _unrepeatable
    from clprobe.host.linux import reads

    may_have_been_read = stack.enter_context(reads.watched(0))
    poll = select.poll()
    poll.register(0, select.POLLIN)
    if poll.poll(0) == [(0, select.POLLHUP)]:  # an empty pipe that nobody writes to
        return _nothing
    # If it read nothing, it gets one of the same kind, in which nothing arrives.
    other_end, silent = os.openpty() if os.isatty(0) else os.pipe()[::-1]
    stack.callback(os.close, other_end)
    stack.callback(os.close, silent)

    def again() -> int | None:
        if may_have_been_read():
            return None
        return subprocess.DEVNULL if poll.poll(0) == [(0, select.POLLHUP)] else silent

    return again


def _from_the_same_place(stack: ExitStack, descriptor: int) -> SameInput:
    """Whatever reads the file after clprobe goes on where the first run stopped."""
    start, ends = os.lseek(descriptor, 0, os.SEEK_CUR), list[int]()

    def again() -> int:
        ends.append(os.lseek(descriptor, 0, os.SEEK_CUR))
        os.lseek(descriptor, start, os.SEEK_SET)
        return descriptor

    @stack.callback
    def restore() -> None:
        with suppress(IndexError):
            os.lseek(descriptor, ends[0], os.SEEK_SET)

    return again
