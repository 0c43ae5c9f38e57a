"""Keeps track of a process and its descendants, from /proc and from the linker's traces."""

import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

assert sys.platform != "win32"

from clprobe.host.files import below
from clprobe.host.linux import linker_trace, processes
from clprobe.host.linux.linker_trace import LinkerTrace
from clprobe.host.linux.processes import ProcessSnapshot
from clprobe.host.linux.trace_files import TraceFiles
from clprobe.host.processes import Process

_MOST_NEW_PIDS = 2000
_MOST_SANDBOXES = 100  # each takes two open files
_MOST_FOLDERS = 20
_SHELL = re.compile(r"(^|/)(ba|da|a|k|z)?sh$")  # they end without a word in their trace


@dataclass
class _Member:
    process: Process
    inner_pid: int  # as it knows itself, in a namespace
    snapshot: ProcessSnapshot | None = None
    is_traced: bool = True  # it has the linker's variables
    is_fork: bool = False  # it still runs its parent's program, and writes to that one's trace
    libraries: dict[str, None] | None = None  # from /proc
    root: list[int] = field(default_factory=list)  # held open where it sees other files
    status: int | None = None


class Family:
    def __init__(self, traces: TraceFiles | None) -> None:
        self.alive: set[int] = set()
        self._members: dict[int, _Member] = {}
        self._traces = traces
        self._ourselves = processes.snapshot(os.getpid())
        self._roots: dict[str, list[int]] = {}
        self._newest_pid = processes.newest_pid()

    def add(self, pid: int, parent: int = 0, inner_pid: int = 0) -> None:
        self._members[pid] = _Member(Process(pid=pid, parent=parent), inner_pid or pid)
        self.alive.add(pid)

    def has_ended(self, pid: int, status: int) -> None:
        if pid in self._members:
            self._members[pid].status = status
            self.alive.discard(pid)

    def find_new_members(self) -> None:
        """Process ids count up, so only the new ones need a look. Orphans have become our own children."""
        newest = processes.newest_pid()
        first = self._newest_pid + 1 if newest >= self._newest_pid else 1
        self._newest_pid = newest
        if self._traces:
            self._traces.prepare(newest)
        for pid in range(max(first, newest - _MOST_NEW_PIDS), newest + 1):
            status = processes.status_of(pid) if pid not in self.alive else {}
            parent = int(status["PPid"]) if status and int(status["Tgid"]) == pid else 0
            if parent == os.getpid() or parent in self._members:
                self.add(pid, parent, int(status.get("NSpid", str(pid)).split()[-1]))

    def refresh(self) -> bool:
        """Tells whether any has changed, as it does when it runs another program."""
        return any([self._refresh(self._members[pid]) for pid in sorted(self.alive, reverse=True)])  # noqa: C419

    @property
    def has_untraced(self) -> bool:
        return not all(self._members[pid].is_traced for pid in self.alive)

    def _refresh(self, member: _Member) -> bool:
        pid, before = member.process.pid, member.snapshot
        now = processes.snapshot(pid)
        if not now:
            return False
        if not before or not _is_same_program(before, now):
            self._take_program(member, now)
        elif now.folder not in member.process.folders[:_MOST_FOLDERS]:
            member.process = replace(
                member.process, folders=(*member.process.folders[:_MOST_FOLDERS], now.folder)
            )
        if not member.is_traced:
            self._read_libraries(member)
        return member.snapshot is not before

    def _take_program(self, member: _Member, now: ProcessSnapshot) -> None:
        pid = member.process.pid
        root = self._hold_root(pid, now.mounts)
        if process := processes.read(pid, now):
            parent = self._members.get(member.process.parent)
            member.is_fork = not member.snapshot and parent is not None and parent.snapshot == now
            member.process = replace(process, parent=member.process.parent or process.parent)
            member.snapshot, member.root, member.libraries = now, root, None
            member.is_traced = bool(self._traces) and linker_trace.OUTPUT in (process.environment or ())

    def _read_libraries(self, member: _Member) -> None:
        if (libraries := processes.libraries(member.process.pid)) is not None:
            member.libraries = (member.libraries or {}) | dict.fromkeys(libraries)

    def _hold_root(self, pid: int, mounts: str) -> list[int]:
        """Keeps a sandbox's files readable after it has ended. Its processes share the list."""
        if not mounts or not self._ourselves or mounts == self._ourselves.mounts:
            return []
        held, opened = self._roots.setdefault(mounts, []), list[int]()
        with suppress(OSError):  # anew each time, as a sandbox changes its root while it starts
            opened += (os.open(f"/proc/{pid}/{name}", os.O_RDONLY) for name in ("root", "ns/mnt"))
            held[:], opened = opened, held[:]
        if len(self._roots) > _MOST_SANDBOXES:
            oldest = self._roots.pop(next(iter(self._roots)))
            opened, oldest[:] = opened + oldest, []
        for descriptor in opened:
            os.close(descriptor)
        return held

    def read_the_rest(self) -> None:
        """What takes longer: who has ended, who has changed its rights, and the traces."""
        self.alive = set(filter(_is_alive, self.alive))
        growing = set()
        for member in (self._members[pid] for pid in self.alive):
            if member.snapshot and (now := processes.read(member.process.pid, member.snapshot)):
                member.process = replace(member.process, rights=now.rights)
            if member.root or not (member.is_fork or self._trace_of(member)):
                self._read_libraries(member)
            growing.add(self._trace_owner(member).inner_pid)
            growing.add(member.inner_pid)
        if self._traces:
            folder = self._traces.folder
            for root in (None, *filter(None, self._roots.values())):
                self._traces.read(below(_folder_of(root), folder) if root else folder, growing)

    def _trace_owner(self, member: _Member) -> _Member:
        is_unseen = not member.snapshot and member.process.parent in self._members
        return (
            self._trace_owner(self._members[member.process.parent]) if member.is_fork or is_unseen else member
        )

    def _trace_of(self, member: _Member) -> LinkerTrace | None:
        by_pid = self._traces.by_pid if self._traces else {}
        return by_pid.get(member.inner_pid) or by_pid.get(self._trace_owner(member).inner_pid)

    def described(self) -> list[Process]:
        traces = self._traces.by_pid if self._traces else {}
        known = {member.inner_pid for member in self._members.values()}
        missed = [_Member(Process(pid=pid), pid) for pid in sorted(traces) if pid not in known]
        launchers = {name for trace in traces.values() for name in trace.programs}
        first, *others = self._members.values()
        others = sorted([*others, *missed], key=lambda member: member.process.pid)
        return [self._described(member, launchers) for member in (first, *others)]

    def _described(self, member: _Member, launchers: set[str]) -> Process:
        process, trace = member.process, self._trace_of(member)
        is_running = process.pid in self.alive
        last = trace.programs[-1] if trace and trace.programs else None
        called = member.snapshot.words[0] if member.snapshot else None
        if not member.is_traced and called != last:
            trace = None  # it is of a launcher that dropped the linker's variables
        elif last and called != last and (called is None or called in launchers):
            # It was seen only while it was still its launcher.
            process = Process(pid=process.pid, parent=process.parent, name=last)
        root = _folder_of(member.root) if member.root else None
        process = replace(
            processes.with_names(process), root=root, is_running=is_running, status=member.status
        )
        if not trace or not last:
            libraries = None if member.libraries is None else tuple(member.libraries)
            return replace(process, libraries=libraries, has_all_libraries=is_running and bool(libraries))
        is_complete = trace.has_ended or is_running or bool(_SHELL.search(last))
        return replace(
            process,
            libraries=tuple(trace.loaded),
            has_all_libraries=is_complete,
            was_cut_short=not is_complete and not member.is_fork,
            opened=tuple(trace.opened),
            missing=trace.missing,
            load_errors=trace.load_errors,
            loader_error=trace.opencl_error,
        )


def _is_alive(pid: int) -> bool:
    """A zombie may still have threads. Our own child counts until we have taken its status."""
    status = processes.status_of(pid)
    return bool(status) and (
        status["State"][0] != "Z" or int(status["Threads"]) > 1 or int(status["PPid"]) == os.getpid()
    )


def _is_same_program(before: ProcessSnapshot, now: ProcessSnapshot) -> bool:
    """A program may write over its variables and its name, but cannot change the room that they take."""
    sizes = {len(taken.environment or b"") for taken in (before, now)}
    return (before.file, before.mounts) == (now.file, now.mounts) and len(sizes) == 1


def _folder_of(root: list[int]) -> Path:
    return Path(f"/proc/self/fd/{root[0]}")
