"""One child process: its pipes, and making sure that it dies."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, cast

from clprobe.common.files import working_folder_exists
from clprobe.common.text import from_driver
from clprobe.worker import frames

OUTPUT_LIMIT = 1 << 20
# How long a killed child gets to go: one stuck in a kernel driver may never.
_GRACE_S = 0.5
_PACKAGE_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_BOOT = "import sys; sys.path += sys.argv[1:]; from clprobe.worker.child.main import serve; serve()"

if sys.platform == "win32":
    from clprobe.host.windows.job import Job

    # A virtual environment's python.exe only starts the real one, which could then be outside the job.
    _PYTHON: str = getattr(sys, "_base_executable", sys.executable)
    _CREATION_FLAGS = subprocess.CREATE_NO_WINDOW  # Ctrl-C then reaches only us
else:
    _PYTHON, _CREATION_FLAGS = sys.executable, 0


class Child:
    """Threads read the pipes, since Windows cannot poll them."""

    def __init__(
        self, environment: Mapping[str, str], folder: str | None, on_output: Callable[[str], None] | None
    ) -> None:
        self.replies: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        self._requests: SimpleQueue[object] = SimpleQueue()
        self._outputs: SimpleQueue[str] = SimpleQueue()
        self._ended = threading.Event()
        self.was_killed_by_us = False
        self._on_output = on_output
        self._output = bytearray()  # of the request at hand
        inherited = os.pipe() if sys.platform == "linux" else ()
        try:
            # -S skips site's start-up cost, so the child is handed our import path.
            self._process = subprocess.Popen(
                [_PYTHON, "-S", "-P", "-c", _BOOT, *sys.path, _PACKAGE_ROOT],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment,
                cwd=folder
                or (None if working_folder_exists() else os.sep),  # compilers fail in a deleted one
                start_new_session=True,
                creationflags=_CREATION_FLAGS,
                pass_fds=inherited[:1],
            )
        except OSError:
            for descriptor in inherited:
                os.close(descriptor)
            raise
        if sys.platform == "win32":
            self._job = Job(self._process.pid)
        self._lifeline = _arm(self._process.pid, *inherited) if inherited else None
        self._readers = [
            threading.Thread(target=job, daemon=True) for job in (self._read_replies, self._read_output)
        ]
        others = [threading.Thread(target=job, daemon=True) for job in (self._write_requests, self._reap)]
        try:
            for thread in (*self._readers, *others):
                thread.start()
        except RuntimeError:
            self._kill_group()
            raise

    def send(self, message: object) -> None:
        self._requests.put(message)

    def take_output(self) -> str:
        """What the driver printed during the request that has just ended."""
        try:
            return self._outputs.get(timeout=_GRACE_S)
        except Empty:
            return _cut(self._output)

    def wait(self, timeout: float = _GRACE_S) -> int | None:
        """The exit status, or None if the child still runs."""
        self._ended.wait(timeout)
        return self._process.returncode

    @property
    def is_alive(self) -> bool:
        return not self._ended.is_set()

    def kill(self) -> None:
        if self._process.returncode is None:
            self.was_killed_by_us = True
            self._kill_group()

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._job.kill()
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)

    def _reap(self) -> None:
        self._process.wait()
        self._kill_group()  # whatever the driver started, such as a linker
        if self._lifeline is not None:
            os.close(self._lifeline)
        self._requests.put(frames.EXIT)
        # A daemon that the driver forked keeps the pipes open, so their end may never come.
        for reader in self._readers:
            reader.join(_GRACE_S / 4)
        self._ended.set()
        self._readers[0].join(_GRACE_S)
        self.replies.put(("gone", None))

    def _write_requests(self) -> None:
        with suppress(OSError), cast(IO[bytes], self._process.stdin) as stream:
            for message in iter(self._requests.get, frames.EXIT):
                frames.write(stream, message)
            frames.write(stream, frames.EXIT)

    def _read_replies(self) -> None:
        with cast(IO[bytes], self._process.stdout) as stream:
            try:
                while True:
                    kind, value = frames.read(stream, frames.REPLY_LIMIT)
                    self.replies.put((kind, value))
            except EOFError:
                self.replies.put(("gone", None))
            except (ValueError, TypeError) as error:
                self.replies.put(("unreadable", str(error)))

    def _read_output(self) -> None:
        kept = self._output
        with cast(IO[bytes], self._process.stderr) as stream:
            for line in iter(lambda: stream.readline(1 << 16), b""):
                if line == frames.END_OF_OUTPUT:
                    self._outputs.put(_cut(kept.removesuffix(b"\n")))
                    kept.clear()
                elif len(kept) <= OUTPUT_LIMIT:
                    kept += line
                    if self._on_output and line.strip():
                        self._on_output(from_driver(line).rstrip())
        self._outputs.put(_cut(kept))


def _cut(output: bytearray) -> str:
    mark = "\n[output cut at 1 MiB]" if len(output) >= OUTPUT_LIMIT else ""
    return from_driver(bytes(output[:OUTPUT_LIMIT])) + mark


def _arm(group: int, childs_end: int, our_end: int) -> int:
    """Have Linux SIGKILL the child's process group when our end of the pipe closes.

    That covers our own death by SIGKILL. Unlike PR_SET_PDEATHSIG, it reaches grandchildren,
    and does not fire when the thread that started the child ends.
    """
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # some sandboxes lack these; the child's own watch remains
            fcntl.fcntl(childs_end, fcntl.F_SETOWN, -group)
            fcntl.fcntl(childs_end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(childs_end, fcntl.F_SETFL, os.O_ASYNC)
    os.close(childs_end)
    return our_end
