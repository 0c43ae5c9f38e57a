"""The files to which the linker writes a program's traces, one for each process. They must not pile up."""

import mmap
import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

assert sys.platform != "win32"

from clprobe.host.files import files_in
from clprobe.host.linux import linker_trace, processes
from clprobe.host.linux.linker_trace import LinkerTrace

# A linker that cannot open its trace writes it to the program's stdout. Nearly every sandbox and user
# can write to this folder, and none could write to a folder of our own.
_SHARED_MEMORY = Path("/dev/shm")
_MOST_AT_ONCE = 64 << 20
_PIDS_AHEAD = 64
_CLEANING_PAUSE_S = 0.2


class TraceFiles:
    def __init__(self) -> None:
        self.folder = _SHARED_MEMORY if os.access(_SHARED_MEMORY, os.W_OK) else Path(tempfile.gettempdir())
        self._name = f"clprobe-{os.urandom(8).hex()}"
        self.variables = linker_trace.tracing(self.folder / self._name)
        self.by_pid: dict[int, LinkerTrace] = {}  # as each process knows itself
        self._offsets: dict[Path, int] = {}
        self._prepared = range(0)

    def prepare(self, newest_pid: int) -> None:
        """One of root's processes may become another user's, and must still be able to open its trace."""
        coming = range(newest_pid + 1, newest_pid + _PIDS_AHEAD) if os.geteuid() == 0 else range(0)
        for path in (self.folder / f"{self._name}.{pid}" for pid in coming if pid not in self._prepared):
            with suppress(OSError), path.open("x") as file:
                os.fchmod(file.fileno(), 0o666)
        self._prepared = coming

    def read(self, folder: Path, growing: Collection[int]) -> None:
        """Takes what is new, and frees its room. Only the files of the `growing` processes stay."""
        for pid, path in self._files_in(folder).items():
            with suppress(OSError, ValueError), _opened(path) as descriptor:
                start = self._offsets.pop(path, 0)
                data = os.pread(descriptor, min(os.fstat(descriptor).st_size - start, _MOST_AT_ONCE), start)
                lines = data[: data.rfind(b"\n") + 1]
                if lines:
                    self.by_pid.setdefault(pid, LinkerTrace()).add(os.fsdecode(lines))
                if pid not in growing and pid not in self._prepared:
                    path.unlink()
                    continue
                end = self._offsets[path] = start + len(lines)
                if lines and end >= mmap.PAGESIZE:  # a hole, as cutting the file could lose a new line
                    with mmap.mmap(descriptor, end - end % mmap.PAGESIZE) as done:
                        done.madvise(mmap.MADV_REMOVE)

    def _files_in(self, folder: Path) -> dict[int, Path]:
        paths = (path for path in files_in(folder) if path.stem == self._name)
        return {int(path.suffix[1:]): path for path in paths if path.suffix[1:].isdecimal()}

    def cleaned_up(self) -> AbstractContextManager[None]:
        return _cleaning_later(self._name, self._clean)

    def _clean(self, writers: Collection[int]) -> None:
        for pid, path in self._files_in(self.folder).items():
            with suppress(OSError), _opened(path) as descriptor:
                os.ftruncate(descriptor, 0)
                if pid not in writers:
                    path.unlink()


def removing_later(folder: Path) -> AbstractContextManager[None]:
    return _cleaning_later(str(folder), lambda users: None, lambda: shutil.rmtree(folder, ignore_errors=True))


@contextmanager
def _cleaning_later(
    mark: str, meanwhile: Callable[[Collection[int]], None], at_last: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """The program may outlive clprobe. So a process stays for as long as any has the mark in a variable."""
    reading, writing = os.pipe()
    if not os.fork():
        try:
            os.setsid()
            os.chdir("/")
            os.dup2(reading, 0)
            os.closerange(1, os.sysconf("SC_OPEN_MAX"))
            os.read(0, 1)  # until clprobe is done, or dead
            idle_rounds = 0
            while idle_rounds < 2:  # one look may miss a process that is just starting another program
                meanwhile(users := processes.having_variable(mark))
                idle_rounds = 0 if users else idle_rounds + 1
                time.sleep(_CLEANING_PAUSE_S if users else _CLEANING_PAUSE_S / 10)
            at_last()
        finally:
            os._exit(0)
    os.close(reading)
    try:
        yield
    finally:
        os.close(writing)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    """Anyone can put a link or a pipe in that folder."""
    descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
            raise OSError(f"{path} is not a trace")
        yield descriptor
    finally:
        os.close(descriptor)
