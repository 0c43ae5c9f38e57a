"""Runs the user's program once, and notes what each of its processes has and loads."""

import fcntl
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from clprobe.common.problems import InputError
from clprobe.host.files import below, files_in
from clprobe.host.linux import linker_trace, processes
from clprobe.host.linux.linker_trace import LinkerTrace
from clprobe.host.linux.processes import Glimpse, Process

assert sys.platform != "win32"

# A linker that cannot open its trace writes it to the program's stdout. Nearly every sandbox and user
# can write to this folder, and none could write to a folder of our own.
_SHARED_MEMORY = Path("/dev/shm")
_LONGEST_TRACE = 64 << 20
_BUSY_S = 0.05  # after a new process, look often for this long: it may live only for milliseconds
_SHORT_PAUSE_S, _LONG_PAUSE_S = 0.0001, 0.25
_GRACE_S = 2  # for the program to end after Ctrl-C
_MOST_NEW_PIDS = 2000
_MOST_VIEWS = 100  # each takes two open files
_MOST_WAITING = 200  # traces of ended processes, which take memory


@dataclass
class Seen:
    """One process. Either source may have missed it."""

    pid: int
    own_pid: int  # as it knows itself, in a namespace
    glimpse: Glimpse | None = None  # the last
    process: Process | None = None  # which takes longer to read, and so may be from before that
    history: LinkerTrace | None = None
    libraries: tuple[str, ...] | None = None  # from /proc
    root: list[int] = field(default_factory=list)  # held open where it has a view of its own

    @property
    def root_folder(self) -> Path:
        return Path(f"/proc/self/fd/{self.root[0]}" if self.root else "/")


@dataclass(frozen=True)
class Watched:
    seen: Sequence[Seen]  # the first is the one that clprobe started or was told of
    status: int | None = None  # as Popen gives it; None while it runs
    was_interrupted: bool = False


def look_at(pid: int) -> Watched:
    """A running process, and its descendants."""
    import psutil

    views = _Views()
    try:
        pids = [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]
    except psutil.NoSuchProcess:
        pids = [pid]
    seen = [Seen(each, each) for each in pids if each != os.getpid()]
    for each in seen:
        _refresh(each, views)
        each.libraries = processes.libraries(each.pid)
    if not seen or not seen[0].process:
        raise InputError(f"no process with the id {pid} is running", "Find its id with `pgrep -a NAME`.")
    return Watched(seen)


def run(command: Sequence[str], output_to_stderr: bool) -> Watched:
    folder = _SHARED_MEMORY if os.access(_SHARED_MEMORY, os.W_OK) else Path(tempfile.gettempdir())
    trace = folder / f"clprobe-{os.urandom(8).hex()}"
    watch = _Watch(trace)
    environment = {**os.environ, **{name: str(value) for name, value in linker_trace.tracing(trace).items()}}
    try:
        program = subprocess.Popen(
            command, env=environment, stdout=sys.stderr if output_to_stderr else None, close_fds=False
        )
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
    was_interrupted = False
    try:
        watch.follow(program)
    except KeyboardInterrupt as interruption:
        if interruption.args:  # no Ctrl-C, which the terminal sends to the program too
            program.send_signal(interruption.args[0])
            raise
        was_interrupted = True
        with suppress(subprocess.TimeoutExpired):
            program.wait(_GRACE_S)
    finally:
        watch.collect_traces(spared=set())
    return Watched(list(watch.seen.values()), program.returncode, was_interrupted)


class _Views:
    """Keeps the files of each sandbox readable after its processes have ended."""

    def __init__(self) -> None:
        ourselves = processes.glimpse(os.getpid())
        self._ours = ourselves.mounts if ourselves else ""
        self._held: dict[str, list[int]] = {}

    def hold(self, pid: int, mounts: str) -> list[int]:
        """Its processes share the list. The root is opened anew, as a sandbox changes it while it starts."""
        if mounts == self._ours:
            return []
        held = self._held.setdefault(mounts, [])
        if opened := processes.hold_root(pid):
            processes.release(held)
            held += opened
        if len(self._held) > _MOST_VIEWS:
            processes.release(self._held.pop(next(iter(self._held))))
        return held


def _refresh(seen: Seen, views: _Views) -> bool:
    """Tells whether it has changed, as it does when it runs another program."""
    glimpse = processes.glimpse(seen.pid)
    if not glimpse or glimpse == seen.glimpse:
        return False
    seen.glimpse, seen.root = glimpse, views.hold(seen.pid, glimpse.mounts)
    seen.process = processes.read(seen.pid) or seen.process
    return True


class _Watch:
    def __init__(self, trace: Path) -> None:
        self.seen: dict[int, Seen] = {}
        self._trace = trace
        self._alive: set[int] = set()
        self._views = _Views()
        self._newest_pid = processes.newest_pid()

    def follow(self, program: "subprocess.Popen[bytes]") -> None:
        self._add(Seen(program.pid, program.pid))
        began = last_news = last_chores = time.monotonic()
        with _woken_by_writes(self._trace.parent):
            while program.poll() is None:
                now = time.monotonic()
                self._find_new_processes()
                if [
                    pid for pid in sorted(self._alive, reverse=True) if _refresh(self.seen[pid], self._views)
                ]:
                    last_news = now
                if now - last_chores > _BUSY_S:
                    self._do_chores()
                    last_chores = now
                if now - began > 1:  # a program that starts processes all the time must not be slowed
                    time.sleep((time.monotonic() - now) * 25)
                pause = _SHORT_PAUSE_S if now - last_news < _BUSY_S else _LONG_PAUSE_S
                signal.sigtimedwait({signal.SIGIO, signal.SIGCHLD}, pause)

    def _add(self, seen: Seen) -> None:
        self.seen[seen.pid] = seen
        self._alive.add(seen.pid)

    def _find_new_processes(self) -> None:
        """Process ids count up, so only the new ones need a look."""
        newest = processes.newest_pid()
        first = self._newest_pid + 1 if newest >= self._newest_pid else 1
        self._newest_pid = newest
        for pid in range(max(first, newest - _MOST_NEW_PIDS), newest + 1):
            self._add_if_descendant(pid)

    def _add_if_descendant(self, pid: int) -> None:
        status = processes.status_of(pid) if pid not in self.seen else {}
        if status and int(status["Tgid"]) == pid and int(status["PPid"]) in self.seen:
            self._add(Seen(pid, int(status.get("NSpid", str(pid)).split()[-1])))

    def _do_chores(self) -> None:
        traced = self._traces_in(self._trace.parent)
        for pid in sorted(traced):
            self._add_if_descendant(pid)
        self._alive = {pid for pid in self._alive if processes.status_of(pid)}
        for seen in (self.seen[pid] for pid in self._alive):
            seen.process = processes.read(seen.pid) or seen.process  # it may have changed its user
            if seen.own_pid not in traced or seen.root:  # a sandbox may drop the linker's variable
                seen.libraries = processes.libraries(seen.pid) or seen.libraries
        if len(traced) > len(self._alive) + _MOST_WAITING:
            self.collect_traces(spared={self.seen[pid].own_pid for pid in self._alive})

    def collect_traces(self, spared: set[int]) -> None:
        """Reads and removes them, but for those of the `spared` processes."""
        roots = {seen.root_folder for seen in self.seen.values() if seen.root}
        by_own_pid = {seen.own_pid: seen for seen in self.seen.values()}
        for folder in (self._trace.parent, *(below(root, self._trace.parent) for root in roots)):
            for pid, path in sorted(self._traces_in(folder).items()):
                if pid not in spared:
                    seen = by_own_pid.get(pid) or self.seen.setdefault(pid, Seen(pid, pid))
                    seen.history = _take(path) or seen.history

    def _traces_in(self, folder: Path) -> dict[int, Path]:
        own = (path for path in files_in(folder) if path.stem == self._trace.name)
        return {int(path.suffix[1:]): path for path in own if path.suffix[1:].isdecimal()}


def _take(path: Path) -> LinkerTrace | None:
    """Anyone can put a link or a pipe in that folder."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            text = os.fsdecode(file.read(_LONGEST_TRACE) or b"")
    except OSError:
        return None
    with suppress(OSError):
        path.unlink()
    return linker_trace.history(text)


@contextmanager
def _woken_by_writes(folder: Path) -> Iterator[None]:
    """Has Linux send SIGIO when a process starts its trace. The signals wait until they are asked for."""
    signals = {signal.SIGIO, signal.SIGCHLD}
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # then short-lived processes may be missed
            fcntl.fcntl(descriptor, fcntl.F_NOTIFY, fcntl.DN_CREATE | fcntl.DN_MODIFY | fcntl.DN_MULTISHOT)
        yield
    finally:
        os.close(descriptor)
        signal.sigtimedwait({signal.SIGIO}, 0)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)
