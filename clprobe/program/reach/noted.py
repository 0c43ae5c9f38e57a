"""Joins what /proc showed of each process with what the recorder noted inside it."""

import re
from dataclasses import replace

from clprobe.host.processes import Process, Watched
from clprobe.program.recorder.notes import ProcessNote
from clprobe.program.recorder.reading import Recorded

_SHELL = re.compile(r"(^|/)((ba|da|a|k|z)?sh|busybox)$")  # they end without exit()


def with_notes(watched: Watched, recorded: Recorded) -> Watched:
    last = {note.pid: note for note in recorded.processes}
    notes = last | {note.pid: note for note in recorded.processes if note.uses_opencl}
    known = {process.inner_pid for process in watched.processes}
    first, *others = watched.processes
    others += [Process(pid=pid, inner_pid=pid, has_recorder=True) for pid in notes if pid not in known]
    recorded_pids = {process.pid for process in watched.processes if process.inner_pid in notes}

    def joined(process: Process) -> Process:
        note = notes.get(process.inner_pid)
        if note and (note.uses_opencl or process.has_recorder or not process.name or _is_of(note, process)):
            return _noted(process, note, has_run_another=note is not last[note.pid])
        # A fork gets a note once it loads a library or makes a call, and only idle processes are forgotten.
        is_idle_fork = process.is_fork and process.parent in recorded_pids
        if is_idle_fork or (recorded.has_forgotten_processes and (process.has_recorder or not process.name)):
            return replace(process, libraries=(), has_all_libraries=True, opened=())
        return process

    others.sort(key=lambda process: process.pid)
    return watched._replace(processes=list(map(joined, (first, *others))))


def _is_of(note: ProcessNote, process: Process) -> bool:
    """/proc gives only a short name for a process that is protected."""
    return process.name == note.name or (bool(process.name) and "/" not in process.name)


def _noted(process: Process, note: ProcessNote, has_run_another: bool) -> Process:
    if not _is_of(note, process):  # it was seen only while it was still its launcher
        process = Process(
            pid=process.pid,
            parent=process.parent,
            name=note.name,
            is_running=process.is_running,
            status=process.status,
            crashed_in=process.crashed_in,
        )
    # Else it has crashed, or has run a program that lacks the recorder.
    is_complete = note.has_ended or process.is_running or has_run_another or bool(_SHELL.search(note.name))
    return replace(
        process,
        libraries=note.libraries,
        has_all_libraries=is_complete and note.has_all_libraries,
        was_cut_short=not (is_complete or note.is_fork or note.has_forked),  # those often end with _exit()
        opened=note.opened if note.has_all_libraries else None,
        found=note.found,
        missing=note.missing if note.has_all_libraries else (),
    )
