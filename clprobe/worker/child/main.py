"""The child's loop: take a request, run it, reply.

Listing devices must be quick, so this module and those that it imports keep to built-in modules.
"""

from __future__ import annotations

import _thread
import gc
import os
import sys
from _queue import SimpleQueue

from clprobe.worker import frames
from clprobe.worker.child import channel, loader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def serve() -> None:
    gc.set_threshold(50_000)  # importing pyopencl makes many objects and no garbage
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    inbox: SimpleQueue[Any] = SimpleQueue()
    _thread.start_new_thread(_listen, (inbox,))
    loader.configure(*inbox.get())
    for operation, arguments in iter(inbox.get, ("exit", {})):
        channel.finish(*_run(operation, arguments))
    # As a C program ends: contexts are released and the driver's exit handlers run,
    # without Python's slow teardown.
    if used := sys.modules.get(f"{__package__}.runtime"):
        used.runtime.cache_clear()
    channel.libc.exit(0)


def _run(operation: str, arguments: dict[str, object]) -> tuple[str, object]:
    module, function = operation.split(".")
    try:
        return "done", getattr(__import__(f"{__package__}.{module}", fromlist=["*"]), function)(**arguments)
    except channel.Refused as error:
        return "error", str(error)
    except Exception as error:
        return "error", f"{type(error).__name__}: {error}"


def _listen(inbox: SimpleQueue[Any]) -> None:
    """Reads on while a driver hangs, so that the child notices when its parent has died."""
    try:
        while (request := frames.read(channel.requests)) != ("exit", {}):
            inbox.put(request)
    except EOFError:
        os._exit(1)
    inbox.put(request)
