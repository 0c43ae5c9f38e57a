"""The child's loop: take a request, run it, reply.

Listing devices must be quick, so this module and those that it imports keep to built-in modules.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import gc
import os
import sys
from _queue import SimpleQueue

from clprobe.worker import frames
from clprobe.worker.child import channel, loader, queries  # noqa: F401 - every child needs it

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def serve() -> None:
    gc.set_threshold(50_000)  # importing pyopencl makes many objects and no garbage
    if sys.platform == "win32":
        import msvcrt

        msvcrt.SetErrorMode(  # no dialogs
            msvcrt.SEM_FAILCRITICALERRORS | msvcrt.SEM_NOGPFAULTERRORBOX | msvcrt.SEM_NOOPENFILEERRORBOX
        )
        channel.libc._set_error_mode(1)  # a failed assert() goes to stderr
        channel.libc._set_abort_behavior(0, 1)  # abort() shows no message
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # Ignored and blocked signals are inherited, and would let a driver that raises one run on.
        _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
        for number in (_signal.SIGABRT, _signal.SIGBUS, _signal.SIGFPE, _signal.SIGILL, _signal.SIGSEGV):
            _signal.signal(number, _signal.SIG_DFL)
        # systemd and Slurm signal every process of a job, which would look like a crash. The parent ends us.
        for number in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP):
            _signal.signal(number, _signal.SIG_IGN)
    inbox: SimpleQueue[Any] = SimpleQueue()
    _thread.start_new_thread(_listen, (inbox,))
    loader.configure(*inbox.get())
    for request in iter(inbox.get, frames.EXIT):
        channel.finish(*_run(*request))
    # As a C program ends: contexts are released and the driver's exit handlers run,
    # without Python's slow teardown.
    if used := sys.modules.get(f"{__package__}.runtime"):
        used.release()
    channel.libc.exit(0)


def _run(operation: str, arguments: tuple[object, ...], named: dict[str, object]) -> tuple[str, object]:
    module, _, function = operation.rpartition(".")
    try:
        if module not in sys.modules:
            channel.step("start", "importing its Python modules")
            __import__(module)
            channel.step("context", "getting ready")
        value = getattr(sys.modules[module], function)(*arguments, **named)
        if not hasattr(value, "__next__"):
            return "done", value
        for item in value:
            channel.emit(item)
        return "done", None
    except Exception as error:
        return "fault", _blame(error)


def _blame(error: Exception) -> tuple[str, str, str, int]:
    """The fault's kind and detail, and the OpenCL function and error code behind it, if any."""
    pyopencl = sys.modules.get("pyopencl")
    if pyopencl and isinstance(error, pyopencl.Error):
        error = channel.refusal(error.code, error.routine)
    if isinstance(error, channel.Refused):
        return error.kind, str(error), error.call, error.status
    if sys.platform == "win32" and isinstance(error, OSError):  # ctypes turns a crash into this
        if str(error).startswith("exception: "):
            return "crashed", str(error).removeprefix("exception: "), "", 0
        if (error.winerror or 0) < 0:
            return "crashed", f"exception {error.winerror & 0xFFFFFFFF:#x}", "", 0
    while isinstance(error, ImportError) and isinstance(error.__cause__, ImportError):
        error = error.__cause__  # numpy wraps it in a page of advice
    is_hosts = isinstance(error, MemoryError | OSError | ImportError)
    return "starved" if is_hosts else "bug", f"{type(error).__name__}: {error}", "", 0


def _listen(inbox: SimpleQueue[Any]) -> None:
    """Reads on while a driver hangs, so that the child notices when its parent has died."""
    try:
        while (request := frames.read(channel.requests)) is not frames.EXIT:
            inbox.put(request)
    except EOFError:
        os._exit(1)
    inbox.put(request)
