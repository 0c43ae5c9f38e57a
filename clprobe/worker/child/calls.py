"""Runs a kernel that holds many calls of built-ins."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyopencl as cl

from clprobe.worker.child.channel import emit, step
from clprobe.worker.child.runtime import runtime, set_arguments
from clprobe.worker.replies import CALL_GROUP, UNWRITTEN, CallsRun

# A call takes milliseconds. Idle threads may spin for a moment after each launch, so more cores get more.
_PROCESSOR_SECONDS = 1 + (os.cpu_count() or 1) / 4


def run(what: str, source: bytes, options: bytes, given: CallsRun, is_cpu: bool, one_by_one: bool) -> bytes:
    """The kernel's work-items are independent. Each call has its own range of them.

    `one_by_one`: the number of each call is emitted before its own launch, so that a fault points at it.
    """
    device = runtime()
    kernel = cl.Kernel(device.build(what, source, options), "probe")
    step("run", f"running {what}")
    output = np.full(given["output_size"], UNWRITTEN, np.uint8)
    buffers = device.buffer_of(given["inputs"]), device.buffer_of(output)
    # For a larger group, a CPU's compiler would spend seconds on vectorising the kernel.
    group = 1 if is_cpu else device.group_size(min(CALL_GROUP, device.largest_group(kernel)))

    def launch(first_call: int, count: int = 1) -> None:
        set_arguments(kernel, *buffers, np.uint32(first_call))
        device.launch(kernel, count * given["work_items"], group).wait()

    if one_by_one:
        launch(given["count"])  # no call has that number, but the first launch makes the machine code
        for number in range(given["count"]):
            emit(number)
            with _limited_processor_time():
                launch(number)
    else:
        launch(0, given["count"])
    return device.read(buffers[1], output).tobytes()


@contextmanager
def _limited_processor_time() -> Iterator[None]:
    """Ends an endless loop, and this process, long before the timeout. A busy machine cannot set it off."""
    if sys.platform == "win32":
        yield
        return
    signal.setitimer(signal.ITIMER_VIRTUAL, _PROCESSOR_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
