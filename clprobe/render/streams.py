"""Writes to stdout and stderr: styled on a terminal, plain in a pipe, and quietly if the pipe has closed."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TextIO

from clprobe.common.files import is_closed_pipe
from clprobe.common.problems import InputError
from clprobe.render.document import Block, plain


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def write(text: str, stderr: bool = False) -> None:
    if stream := sys.stderr if stderr else sys.stdout:
        with _guarded(stream):
            stream.write(text)
            stream.flush()


def show(blocks: Iterable[Block], stderr: bool = False) -> None:
    if is_terminal(sys.stderr if stderr else sys.stdout):
        if blocks := list(blocks):
            from clprobe.render import terminal

            with _guarded(sys.stderr if stderr else sys.stdout):
                terminal.draw(blocks, stderr)
    else:
        write("".join(f"{line}\n" for block in blocks for line in plain(block)), stderr)


def progress(total: int | None, is_wanted: bool = True) -> AbstractContextManager[Callable[[str, int], None]]:
    """Gives a function to call with what is under way and how many steps are done."""
    if not is_wanted or not is_terminal(sys.stderr):
        return nullcontext(lambda doing, done: None)
    from clprobe.render import terminal

    return terminal.progress(total)


def replace_closed_pipes() -> None:
    """By the terminal, if there is one. Ctrl-C also ends the reader, as in `| tee log`."""
    if sys.platform != "win32":
        import select

        poll = select.poll()
        poll.register(1, 0)
        poll.register(2, 0)
        with suppress(OSError), open("/dev/tty", "w") as terminal:
            for descriptor, state in poll.poll(0):
                if state & (select.POLLERR | select.POLLHUP):
                    os.dup2(terminal.fileno(), descriptor)


@contextmanager
def _guarded(stream: TextIO) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if stream is sys.stdout and not is_closed_pipe(error):
            raise abandon_stdout(error) from None
        _abandon(stream)


def abandon_stdout(error: OSError) -> InputError:
    _abandon(sys.stdout)
    return InputError(f"cannot write the output: {error.strerror}")


def _abandon(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or the flush at exit fails again
