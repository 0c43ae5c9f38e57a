"""Self-tests that need the host: ranges, contention, sub-buffers, copies, maps and shared contexts."""

from collections.abc import Callable

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clprobe.worker.child import api
from clprobe.worker.child.channel import step
from clprobe.worker.child.runtime import Runtime, launch_range, runtime, set_arguments
from clprobe.worker.replies import Exercise, ExerciseResult

Words = NDArray[np.uint32]

_COUNT = 4096


def run(name: Exercise) -> ExerciseResult:
    if name == "gl_sharing":
        from clprobe.worker.child import opengl

        return opengl.share()
    return _EXERCISES[name](runtime())


def compared(found: Words, expected: Words, what: str) -> ExerciseResult:
    wrong = np.flatnonzero(found != expected)
    if not len(wrong):
        return "passed", ""
    first = f"word {wrong[0]} is {found[wrong[0]]:#x} and not {expected[wrong[0]]:#x}"
    return "failed", f"{what}: {len(wrong):,} of {len(expected):,} words are wrong; {first}"


def kernel(device: Runtime, name: str, *arguments: object) -> cl.Kernel:
    made = cl.Kernel(device.build_own("exercises", ""), name)
    set_arguments(made, *arguments)
    step("run", f"running {name}")
    return made


def _counting(count: int = _COUNT) -> Words:
    return np.arange(count, dtype=np.uint32)


def _read(device: Runtime, buffer: cl.Buffer) -> Words:
    return device.read(buffer, np.zeros(buffer.size // 4, np.uint32))


def _ranges(device: Runtime) -> ExerciseResult:
    sizes, offsets = (12, 6, 4), (5, 30, 7)
    group = (
        (4, 3, 2) if device.group_size() >= 32 and min(device.device.max_work_item_sizes) >= 4 else (1, 1, 1)
    )
    out = device.buffer_of(np.zeros(12 * 6 * 4, np.uint32))
    launch_range(device.queue, kernel(device, "ranges", out), sizes, group, offsets)
    x, y, z = (
        _counting(size) + np.uint32(2 * offset + size) for size, offset in zip(sizes, offsets, strict=True)
    )
    expected = (np.uint32(3 << 30) | z[:, None, None] << 20 | y[:, None] << 10 | x).ravel()
    return compared(
        _read(device, out), expected.astype(np.uint32), "a range in three dimensions, with offsets"
    )


def _contended_atomics(device: Runtime) -> ExerciseResult:
    ids, total = _counting(), _COUNT * (_COUNT - 1) // 2
    out = device.buffer_of(np.zeros(8 + _COUNT, np.uint32))
    device.launch(kernel(device, "contended_atomics", out), _COUNT, device.group_size(64))
    squares = int(np.bitwise_xor.reduce(ids * ids))
    sums = [_COUNT, total, 2**32 - total, _COUNT - 1, 2**32 - 1, squares, 3 * _COUNT, 2**32 - _COUNT]
    return compared(
        _read(device, out), np.array(sums + [1] * _COUNT, np.uint32), "atomics from all work-groups"
    )


def _sub_buffers(device: Runtime) -> ExerciseResult:
    words = max(device.device.mem_base_addr_align // 32, 256)
    expected = _counting(3 * words)
    whole = device.buffer_of(expected)
    middle = whole.get_sub_region(4 * words, 4 * words)
    device.launch(kernel(device, "advance", middle), words, 1).wait()
    expected[words : 2 * words] = expected[words : 2 * words] * 3 + 1
    return compared(_read(device, whole), expected, "a kernel on the middle third of a buffer")


def _copies(device: Runtime) -> ExerciseResult:
    step("run", "copying buffers")
    source, target = device.buffer_of(_counting()), device.buffer_of(np.zeros(_COUNT, np.uint32))
    expected = np.zeros(_COUNT, np.uint32)
    api.call("clEnqueueCopyBuffer", device.queue, source, target, 28, 12, 400, *api.NO_EVENTS)
    expected[3:103] = _counting()[7:107]
    rectangle = (8, 2, 0), (16, 10, 0), (20, 3, 1)  # from, to, and its size
    pitches = 128, 0, 256, 0
    api.call("clEnqueueCopyBufferRect", device.queue, source, target, *rectangle, *pitches, *api.NO_EVENTS)
    expected.reshape(-1, 64)[10:13, 4:9] = _counting().reshape(-1, 32)[2:5, 2:7]
    return compared(_read(device, target), expected, "a copy with offsets, and one of a rectangle")


def _maps(device: Runtime) -> ExerciseResult:
    step("run", "mapping a buffer")
    expected = _counting()
    buffer = device.buffer_of(expected)
    with device.mapped(buffer, cl.map_flags.WRITE, 1024, 512) as words:
        words[:] = expected[1024:1536] = 7
    device.launch(kernel(device, "advance", buffer), _COUNT, 1)
    with device.mapped(buffer, cl.map_flags.READ, 0, _COUNT) as words:
        return compared(
            words,
            (expected * 3 + 1).astype(np.uint32),
            "writing through a map, a kernel, and reading through one",
        )


def _all_devices(device: Runtime) -> ExerciseResult:
    members = device.device.platform.get_devices()
    shared = Runtime(*members)
    expected = _counting()
    buffer = shared.buffer_of(expected)
    advance = kernel(shared, "advance", buffer)
    before = None
    for member in members:
        queue = cl.CommandQueue(shared.context, member)
        before = launch_range(queue, advance, (_COUNT,), (1,), after=before)
        queue.flush()
        expected = (expected * 3 + 1).astype(np.uint32)
    queue.finish()
    return compared(_read(shared, buffer), expected, f"a buffer handed through {len(members)} devices")


_EXERCISES: dict[Exercise, Callable[[Runtime], ExerciseResult]] = {
    "ranges": _ranges,
    "contended_atomics": _contended_atomics,
    "sub_buffers": _sub_buffers,
    "copies": _copies,
    "maps": _maps,
    "all_devices": _all_devices,
}
