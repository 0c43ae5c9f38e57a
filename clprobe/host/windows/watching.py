"""Notes what a program's processes have and load on Windows.

One that clprobe starts is followed as by a debugger, which is told of every process and every DLL.
"""

import ctypes
import os
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from ctypes import byref, wintypes
from dataclasses import replace
from typing import Any

assert sys.platform == "win32"

import psutil

from clprobe.common.problems import InputError
from clprobe.host import variables
from clprobe.host.processes import Command, Imitation, Process, Wait, Watched
from clprobe.host.vendors import is_loader
from clprobe.host.windows import dlls
from clprobe.host.windows.devices import is_administrator, is_service

_DEBUG_PROCESS = 0x1  # and those that it starts
_EXCEPTION, _PROCESS_STARTED, _PROCESS_ENDED, _DLL_LOADED = 1, 3, 5, 6
_CONTINUE, _NOT_HANDLED = 0x00010002, 0x80010001
_BREAKPOINTS = (0x80000003, 0x4000001F)  # Windows stops each new process once, and a 32-bit one twice
_ONLY_FOR_DEBUGGERS = (0xC0000008, 0xC0000235)  # otherwise CloseHandle only fails on such a handle
_DLL_NOT_FOUND, _FUNCTION_NOT_FOUND = 0xC0000135, 0xC0000139
_DLL_ADDRESS, _FAULT_ADDRESS, _PROGRAM_ADDRESS = 1, 2, 3  # among the words of those events
_USUAL_HEAP = {"_NO_DEBUG_HEAP": "1"}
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


def look_at(pid: int) -> Watched:
    parents = {process.pid: process.info["ppid"] for process in psutil.process_iter(["ppid"])}
    if pid not in parents:
        raise InputError(f"no process with the id {pid} is running", "Find its id with `Get-Process NAME`.")
    family = [pid]
    for member in family:
        children = (child for child, parent in parents.items() if parent == member)
        family += [child for child in children if child not in (*family, os.getpid())]
    return Watched([_with_its_files(_read(Process(pid=member, is_running=True))) for member in family])


def _with_its_files(process: Process) -> Process:
    with suppress(psutil.Error, OSError):
        files = [mapped.path for mapped in psutil.Process(process.pid).memory_maps()]
        name = next((file for file in files if file.lower().endswith(".exe")), "")
        libraries = tuple(file for file in files if file.lower().endswith(".dll"))
        return replace(process, name=name, libraries=libraries, has_all_libraries=True)
    return process


def ourselves() -> Process:
    return _read(Process(pid=os.getpid()))


def _read(process: Process) -> Process:
    process = replace(process, is_windows_service=is_service(process.pid))
    with suppress(psutil.Error, OSError):
        process = replace(process, user=psutil.Process(process.pid).username())
    with suppress(psutil.Error, OSError):
        spelling = {name.upper(): name for name in variables.LISTED}
        found = psutil.Process(process.pid).environ()
        process = replace(process, environment={spelling.get(name, name): found[name] for name in found})
        process = replace(process, folders=(psutil.Process(process.pid).cwd(),))
    return process


def imitation(process: Process, was_started_by_us: bool) -> Imitation:
    return Imitation(was_started_by_us or (process.user == ourselves().user and not is_administrator()))


def run_as(process: Process, work: Callable[[], Any]) -> Any:
    """In this process, as no rights change."""
    environment, folder = dict(os.environ), os.getcwd()
    try:
        _enter(process.environment or environment, next(iter(process.folders), folder))
        return work()
    finally:
        _enter(environment, folder)


def _enter(environment: Mapping[str, str], folder: str) -> None:
    os.environ.clear()
    os.environ.update({name: value for name, value in environment.items() if "=" not in name})
    with suppress(OSError):
        os.chdir(folder)


def run(command: Command) -> Watched:
    _kernel.SetErrorMode(0x8003)  # which the program inherits: a missing DLL or a crash opens no dialog
    environment = variables.changed(os.environ, {**command.variables, **_USUAL_HEAP})
    program = command.start(environment, creationflags=_DEBUG_PROCESS)
    _kernel.DebugSetProcessKillOnExit(False)
    family = {program.pid: replace(ourselves(), pid=program.pid, is_running=True)}
    wait = Wait(command.notify, command.deadline)
    usual_handler = signal.signal(signal.SIGINT, lambda *_: wait.ctrl_c())
    try:
        _follow(program.pid, family, wait)
    finally:
        signal.signal(signal.SIGINT, usual_handler)
        for pid in (pid for pid, process in family.items() if process.is_running):
            _kernel.DebugActiveProcessStop(pid)
            with suppress(psutil.Error):
                if wait.must_stop:
                    psutil.Process(pid).terminate()
    return wait.result(list(family.values()))


def _follow(first: int, family: dict[int, Process], wait: Wait) -> None:
    event, stops = _Event(), set()
    modules: dict[int, dict[int, str]] = {}  # of each process, by their address
    while wait.goes_on(family[first].is_running, any(process.is_running for process in family.values())):
        if not _kernel.WaitForDebugEvent(byref(event), _WAIT_MS):
            continue
        process, answer = family.get(event.pid) or Process(pid=event.pid), _CONTINUE
        code = int(event.details.code)
        if event.kind == _PROCESS_STARTED:
            name = _take_name(event.details.file)
            modules[event.pid] = {event.details.room[_PROGRAM_ADDRESS]: name}
            process = replace(process, name=name, libraries=(), has_all_libraries=True, is_running=True)
        elif event.kind == _DLL_LOADED:
            name = modules[event.pid][event.details.room[_DLL_ADDRESS]] = _take_name(event.details.file)
            process = replace(process, libraries=(*(process.libraries or ()), name))
        elif event.kind == _EXCEPTION and code in _BREAKPOINTS and (event.pid, code) not in stops:
            stops.add((event.pid, code))
            process = _read(process)
        elif event.kind == _EXCEPTION and code not in _ONLY_FOR_DEBUGGERS:
            below = (start for start in modules[event.pid] if start <= event.details.room[_FAULT_ADDRESS])
            process = replace(process, crashed_in=modules[event.pid].get(max(below, default=0), ""))
            answer = _NOT_HANDLED
        elif event.kind == _PROCESS_ENDED:  # a status is its launcher's to judge, while that one runs
            is_ours_to_judge = event.pid == first or not family[first].is_running
            process = replace(_ended(process, code), status=code if is_ours_to_judge else None)
        family[event.pid] = process
        _kernel.ContinueDebugEvent(event.pid, event.thread, wintypes.DWORD(answer))


def _ended(process: Process, status: int) -> Process:
    process = replace(process, is_running=False, was_cut_short=status >> 31 == 1)  # an exception
    if status == _DLL_NOT_FOUND:
        return replace(process, missing=(dlls.missing_file(process.name),))
    loaders = filter(is_loader, process.libraries or ())
    if status == _FUNCTION_NOT_FOUND and any(dlls.lacks_a_function(path, process.name) for path in loaders):
        return replace(process, loader_error="it lacks a function that the program needs")
    return process


def _take_name(file: int | None) -> str:
    handle, name = wintypes.HANDLE(file), ctypes.create_unicode_buffer(1 << 15)
    if file:
        _kernel.GetFinalPathNameByHandleW(handle, name, len(name), 0)
        _kernel.CloseHandle(handle)
    return name.value.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")
