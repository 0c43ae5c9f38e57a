"""Runs a kernel that holds many calls of built-ins."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyopencl as cl

from clprobe.worker.child.channel import emit, step
from clprobe.worker.child.runtime import runtime, set_arguments
from clprobe.worker.replies import EVERY_CALL, CallsRun

# A call takes milliseconds. Idle threads may spin for a moment after each launch, so more cores get more.
_PROCESSOR_SECONDS = 1 + (os.cpu_count() or 1) / 4


def run(what: str, source: bytes, options: bytes, given: CallsRun, is_cpu: bool) -> bytes:
    """The kernel's work-items are independent. Its third argument chooses a call.

    On a CPU, the place of each call is emitted before its own launch, so that a fault points at it.
    """
    device = runtime()
    kernel = cl.Kernel(device.build(what, source, options), "probe")
    step("run", f"running {what}")
    output = np.full(given["output_size"], 0xA5, np.uint8)
    buffers = device.buffer_of(given["inputs"]), device.buffer_of(output)
    # For a larger group, a CPU's compiler would spend seconds on vectorising the kernel.
    group = 1 if is_cpu else min(32, device.largest_group(kernel))

    def launch(chosen: int) -> None:
        set_arguments(kernel, *buffers, np.int32(chosen))
        device.launch(kernel, given["work_items"] + -given["work_items"] % group, group).wait()

    if is_cpu:
        launch(given["count"])  # chooses none: a driver makes its machine code at the first launch
        for place in range(given["count"]):
            emit(place)
            with _limited_processor_time():
                launch(place)
    else:
        launch(EVERY_CALL)
    return device.read(buffers[1], output).tobytes()


@contextmanager
def _limited_processor_time() -> Iterator[None]:
    """Ends an endless loop, and this process, long before the timeout. A busy machine cannot set it off."""
    if not hasattr(signal, "setitimer"):
        yield
        return
    signal.setitimer(signal.ITIMER_VIRTUAL, _PROCESSOR_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
