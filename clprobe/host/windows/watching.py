"""Notes what a program's processes have and load on Windows.

One that clprobe starts is followed as by a debugger, which is told of every process and every DLL.
"""

import ctypes
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from ctypes import byref, wintypes
from dataclasses import dataclass, field

assert sys.platform == "win32"

import psutil

from clprobe.common.problems import InputError
from clprobe.host import variables
from clprobe.host.windows.system import is_service

_DEBUG_PROCESS = 0x1  # and those that it starts
_EXCEPTION, _PROCESS_STARTED, _PROCESS_ENDED, _DLL_LOADED = 1, 3, 5, 6
_CONTINUE, _NOT_HANDLED = 0x00010002, 0x80010001
_BREAKPOINTS = (0x80000003, 0x4000001F)  # Windows stops each new process once, and a 32-bit one twice
_WAIT_MS = 100  # then Ctrl-C can be seen

_kernel = ctypes.WinDLL("kernel32")


class _Details(ctypes.Union):
    _fields_ = (("file", wintypes.HANDLE), ("code", wintypes.DWORD), ("room", ctypes.c_size_t * 32))


class _Event(ctypes.Structure):  # DEBUG_EVENT
    _fields_ = (
        ("kind", wintypes.DWORD),
        ("pid", wintypes.DWORD),
        ("thread", wintypes.DWORD),
        ("details", _Details),
    )


@dataclass
class Seen:
    pid: int
    file: str = ""
    libraries: list[str] | None = None
    variables: Mapping[str, str] | None = None
    user: str | None = None
    is_service: bool = False
    stops: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Watched:
    seen: Sequence[Seen]  # the first is the one that clprobe started or was told of
    status: int | None = None  # None while it runs
    was_interrupted: bool = False


def look_at(pid: int) -> Watched:
    """A running process, and its descendants."""
    parents = {process.pid: process.info["ppid"] for process in psutil.process_iter(["ppid"])}
    if pid not in parents:
        raise InputError(f"no process with the id {pid} is running", "Find its id with `Get-Process NAME`.")
    family = [pid]
    for member in family:
        family += [
            child
            for child, parent in parents.items()
            if parent == member and child not in (*family, os.getpid())
        ]
    seen = [Seen(member) for member in family]
    for process in seen:
        _read(process)
        with suppress(psutil.Error, OSError):
            files = [mapped.path for mapped in psutil.Process(process.pid).memory_maps()]
            process.file = next((file for file in files if file.lower().endswith(".exe")), "")
            process.libraries = [file for file in files if file.lower().endswith(".dll")]
    return Watched(seen)


def look_at_self() -> Seen:
    _read(seen := Seen(os.getpid()))
    return seen


def _read(seen: Seen) -> None:
    seen.is_service = is_service(seen.pid)
    with suppress(psutil.Error, OSError):
        seen.user = psutil.Process(seen.pid).username()
    with suppress(psutil.Error, OSError):
        own = psutil.Process(seen.pid).environ()
        seen.variables = {name: own[name.upper()] for name in variables.LISTED if name.upper() in own}


def run(command: Sequence[str], output_to_stderr: bool) -> Watched:
    _kernel.SetErrorMode(0x8003)  # which the program inherits: a missing DLL or a crash opens no dialog
    try:
        program = subprocess.Popen(
            command,
            env={**os.environ, "_NO_DEBUG_HEAP": "1"},  # or its heap would not be the usual one
            stdout=sys.stderr if output_to_stderr else None,
            creationflags=_DEBUG_PROCESS,
        )
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
    _kernel.DebugSetProcessKillOnExit(False)
    seen = {program.pid: Seen(program.pid, variables=variables.in_force())}
    try:
        status = _follow(program.pid, seen)
    except KeyboardInterrupt:
        return Watched(list(seen.values()), was_interrupted=True)
    finally:
        for pid in seen:
            _kernel.DebugActiveProcessStop(pid)
    return Watched(list(seen.values()), status)


def _follow(first: int, seen: dict[int, Seen]) -> int:
    event = _Event()
    while True:
        if not _kernel.WaitForDebugEvent(byref(event), _WAIT_MS):
            continue
        process, answer = seen.setdefault(event.pid, Seen(event.pid)), _CONTINUE
        code = int(event.details.code)
        if event.kind == _PROCESS_STARTED:
            process.file, process.libraries = _take_name(event.details.file), []
        elif event.kind == _DLL_LOADED:
            process.libraries = [*(process.libraries or ()), _take_name(event.details.file)]
        elif event.kind == _EXCEPTION and code in _BREAKPOINTS and code not in process.stops:
            process.stops.add(code)
            _read(process)
        elif event.kind == _EXCEPTION:
            answer = _NOT_HANDLED
        _kernel.ContinueDebugEvent(event.pid, event.thread, wintypes.DWORD(answer))
        if event.kind == _PROCESS_ENDED and event.pid == first:
            return code


def _take_name(file: int | None) -> str:
    handle, name = wintypes.HANDLE(file), ctypes.create_unicode_buffer(1 << 15)
    if file:
        _kernel.GetFinalPathNameByHandleW(handle, name, len(name), 0)
        _kernel.CloseHandle(handle)
    return name.value.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")
