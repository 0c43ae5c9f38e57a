"""Keeps track of a process and its descendants, from /proc."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

assert sys.platform != "win32"

from clprobe.host.linux import processes
from clprobe.host.linux.processes import ProcessSnapshot
from clprobe.host.processes import Process

_MOST_NEW_PIDS = 2000
_MOST_SANDBOXES = 100  # each takes two open files
_MOST_FOLDERS = 20
_MOST_THREADS = 10_000


@dataclass
class _Member:
    process: Process
    inner_pid: int  # as it knows itself, in a namespace
    snapshot: ProcessSnapshot | None = None
    has_recorder: bool = False
    is_fork: bool = True
    libraries: dict[str, None] | None = None  # from /proc
    root: list[int] = field(default_factory=list)  # held open where it sees other files
    status: int | None = None


class Family:
    def __init__(self, record: Path | None = None) -> None:
        self.alive: set[int] = set()
        self._members: dict[int, _Member] = {}
        self._record = record
        self._threads: dict[int, int] = {}  # the process of each one that was seen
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
        for pid in range(max(first, newest - _MOST_NEW_PIDS), newest + 1):
            status = processes.status_of(pid) if pid not in self.alive else {}
            if status and int(status["Tgid"]) in self.alive:
                self._threads[pid] = int(status["Tgid"])
                if len(self._threads) > _MOST_THREADS:
                    del self._threads[next(iter(self._threads))]
            parent = int(status["PPid"]) if status and int(status["Tgid"]) == pid else 0
            if parent == os.getpid() or parent in self._members:
                self.add(pid, parent, int(status.get("NSpid", str(pid)).split()[-1]))

    def refresh(self) -> bool:
        """Tells whether any has changed, as it does when it runs another program."""
        return any([self._refresh(self._members[pid]) for pid in sorted(self.alive, reverse=True)])  # noqa: C419

    @property
    def has_unrecorded(self) -> bool:
        return not all(self._members[pid].has_recorder for pid in self.alive)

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
        if not member.has_recorder:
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
            member.has_recorder = not root and self._can_record(process)

    def _can_record(self, process: Process) -> bool:
        environment, rights = process.environment or {}, process.rights
        has_variables = str(self._record) in environment.values() and "LD_AUDIT" in environment
        return has_variables and rights is not None and rights.user in (0, os.geteuid())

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
        """What takes longer: who has ended, and who has changed its rights."""
        self.alive = set(filter(_is_alive, self.alive))
        for member in (self._members[pid] for pid in self.alive):
            if member.snapshot and (now := processes.read(member.process.pid, member.snapshot)):
                member.process = replace(member.process, rights=now.rights)
            self._read_libraries(member)

    def described(self, crashes: Mapping[int, str]) -> list[Process]:
        """`crashes` gives the library in which each thread has crashed."""
        by_process = {self._threads.get(thread, thread): library for thread, library in crashes.items()}
        first, *others = self._members.values()
        others.sort(key=lambda member: member.process.pid)
        return [
            self._described(member, by_process.get(member.process.pid, "")) for member in (first, *others)
        ]

    def _described(self, member: _Member, crashed_in: str) -> Process:
        is_running = member.process.pid in self.alive
        return replace(
            processes.with_names(member.process),
            inner_pid=member.inner_pid,
            is_fork=member.is_fork and member.process.parent in self._members,
            has_recorder=member.has_recorder,
            root=Path(f"/proc/self/fd/{member.root[0]}") if member.root else None,
            is_running=is_running,
            status=member.status,
            libraries=None if member.libraries is None else tuple(member.libraries),
            has_all_libraries=is_running and bool(member.libraries),
            crashed_in=crashed_in,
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
