"""Self-tests that need the host: ranges, atomics, buffers, events, SVM, linking and shared contexts."""

from collections.abc import Callable
from ctypes import byref, c_char_p, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np
import pyopencl as cl

from clprobe.worker.child import api, loader
from clprobe.worker.child.channel import step
from clprobe.worker.child.runtime import Program, Runtime, Words, launch_range, runtime, set_arguments
from clprobe.worker.replies import Exercise, ExerciseResult

_COUNT = 4096


def run(name: Exercise) -> ExerciseResult:
    return _EXERCISES[name](runtime())


def compared(actual: Words, expected: Words, what: str, are_bit_patterns: bool = False) -> ExerciseResult:
    wrong = np.flatnonzero(actual != expected)
    if not len(wrong):
        return "passed", ""
    index, form = wrong[0], "#010x" if are_bit_patterns else "d"
    first = f"word {index} is {actual[index]:{form}}, expected {expected[index]:{form}}"
    share = f"{len(wrong):,} of {len(expected):,} values wrong"
    return "failed", f"{what}: {first} ({share})", len(wrong), len(expected)


def kernel(device: Runtime, name: str, *arguments: object) -> cl.Kernel:
    made = cl.Kernel(device.build_file("exercises", ""), name)
    set_arguments(made, *arguments)
    step("run", f"running {name}")
    return made


def _counting(count: int = _COUNT) -> Words:
    return np.arange(count, dtype=np.uint32)


def advanced(words: Words) -> Words:
    """What the kernel `advance` makes of them."""
    return (words * 3 + 1).astype(np.uint32)


def _read(device: Runtime, buffer: cl.Buffer) -> Words:
    return device.read(buffer, np.zeros(buffer.size // 4, np.uint32))


def _ranges(device: Runtime) -> ExerciseResult:
    sizes, offsets = (12, 6, 4), (5, 30, 7)
    out = device.buffer_of(np.zeros(12 * 6 * 4, np.uint32))
    ranges = kernel(device, "ranges", out)
    fits = device.largest_group(ranges) >= 32 and min(device.device.max_work_item_sizes) >= 4
    group = (4, 3, 2) if fits else (1, 1, 1)
    launch_range(device.queue, ranges, sizes, group, offsets)
    x, y, z = (
        _counting(size) + np.uint32(2 * offset + size) for size, offset in zip(sizes, offsets, strict=True)
    )
    expected = (np.uint32(3 << 30) | z[:, None, None] << 20 | y[:, None] << 10 | x).ravel()
    what = "a range in three dimensions, with offsets"
    return compared(_read(device, out), expected.astype(np.uint32), what, are_bit_patterns=True)


def _contended_atomics(device: Runtime) -> ExerciseResult:
    ids, total = _counting(), _COUNT * (_COUNT - 1) // 2
    out = device.buffer_of(np.zeros(8 + _COUNT, np.uint32))
    atomics = kernel(device, "contended_atomics", out)
    device.launch(atomics, _COUNT, device.group_size(min(64, device.largest_group(atomics))))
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
    expected[words : 2 * words] = advanced(expected[words : 2 * words])
    return compared(_read(device, whole), expected, "a kernel on the middle third of a buffer")


def _copies(device: Runtime) -> ExerciseResult:
    step("run", "copying buffers")
    source, target = device.buffer_of(_counting()), device.buffer_of(np.zeros(_COUNT, np.uint32))
    expected = np.zeros(_COUNT, np.uint32)
    device.enqueue("clEnqueueCopyBuffer", source, target, 28, 12, 400)
    expected[3:103] = _counting()[7:107]
    rectangle = (8, 2, 0), (16, 10, 0), (20, 3, 1)  # from, to, and its size
    pitches = 128, 0, 256, 0
    device.enqueue("clEnqueueCopyBufferRect", source, target, *rectangle, *pitches)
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
        return compared(words, advanced(expected), "writing through a map, a kernel, and reading through one")


def _fills(device: Runtime) -> ExerciseResult:
    step("run", "filling a buffer")
    expected = _counting()
    buffer = device.buffer_of(expected)
    for index, size in enumerate((1, 2, 4, 16, 128)):
        pattern, offset = np.arange(7, 7 + size, dtype=np.uint8), 1024 * index + size
        device.enqueue("clEnqueueFillBuffer", buffer, pattern, size, offset, 3 * size)
        expected.view(np.uint8)[offset : offset + 3 * size] = np.tile(pattern, 3)
    return compared(
        _read(device, buffer), expected, "fills with patterns of 1 to 128 bytes", are_bit_patterns=True
    )


def _events(device: Runtime) -> ExerciseResult:
    buffer = device.buffer_of(_counting())
    advance, other_queue = kernel(device, "advance", buffer), cl.CommandQueue(device.context, device.device)
    start = cl.UserEvent(device.context)
    first = launch_range(device.queue, advance, (_COUNT,), (1,), after=start)
    second = launch_range(other_queue, advance, (_COUNT,), (1,), after=first)
    is_early = first.command_execution_status == cl.command_execution_status.COMPLETE
    start.set_status(cl.command_execution_status.COMPLETE)
    device.queue.flush()
    second.wait()
    if is_early:
        return "failed", "a kernel ran before the event that it had to wait for"
    expected = advanced(advanced(_counting()))
    return compared(_read(device, buffer), expected, "two queues in an order that events give")


def _svm(device: Runtime) -> ExerciseResult:
    advance, size = kernel(device, "advance"), 4 * _COUNT
    allocate = loader.api().clSVMAlloc
    allocate.restype = c_void_p
    address = allocate(c_void_p(device.context.int_ptr), c_uint64(cl.mem_flags.READ_WRITE), c_size_t(size), 0)
    if not address:
        return "failed", f"clSVMAlloc could not allocate {size:,} bytes"
    words, pointer = np.ctypeslib.as_array((c_uint * _COUNT).from_address(address)), c_void_p(address)

    def exchange(new: Words) -> Words:
        access = c_uint64(cl.map_flags.READ | cl.map_flags.WRITE)
        device.enqueue("clEnqueueSVMMap", api.BLOCKING, access, pointer, size)
        old, words[:] = words.copy(), new
        device.enqueue("clEnqueueSVMUnmap", pointer)
        return old

    expected = _counting()
    exchange(expected)
    api.call("clSetKernelArgSVMPointer", advance, c_uint(0), c_void_p(address + size // 2))
    device.launch(advance, _COUNT // 2, 1)
    actual = exchange(expected)
    device.queue.finish()
    loader.api().clSVMFree(c_void_p(device.context.int_ptr), pointer)
    expected[_COUNT // 2 :] = advanced(expected[_COUNT // 2 :])
    return compared(actual, expected, "a kernel on a pointer into the middle of shared virtual memory")


def _separate_linking(device: Runtime) -> ExerciseResult:
    step("build", "compiling and linking apart")
    header = device.create(b"uint next(uint value);")
    callee = device.create(b'#include "next.h"\nuint next(uint value) { return value * FACTOR + 1; }')
    caller = device.create(
        b'#include "next.h"\nkernel void advance(global uint *data) '
        b"{ data[get_global_id(0)] = next(data[get_global_id(0)]); }"
    )
    every_device = c_uint(0), None
    headers = c_uint(1), (header.int_ptr,), byref(c_char_p(b"next.h"))
    for part in (callee, caller):
        api.call("clCompileProgram", part, *every_device, b"-DFACTOR=3", *headers, None, None)
    parts = c_uint(2), (callee.int_ptr, caller.int_ptr)
    linked = Program.from_int_ptr(
        api.create("clLinkProgram", device.context, *every_device, b"", *parts, None, None), retain=False
    )
    buffer, advance = device.buffer_of(_counting()), cl.Kernel(linked, "advance")
    set_arguments(advance, buffer)
    step("run", "running a linked program")
    device.launch(advance, _COUNT, 1)
    return compared(_read(device, buffer), advanced(_counting()), "a call to another file")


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
        expected = advanced(expected)
    queue.finish()
    return compared(_read(shared, buffer), expected, f"a buffer handed through {len(members)} devices")


_EXERCISES: dict[Exercise, Callable[[Runtime], ExerciseResult]] = {
    "ranges": _ranges,
    "contended_atomics": _contended_atomics,
    "sub_buffers": _sub_buffers,
    "copies": _copies,
    "maps": _maps,
    "fills": _fills,
    "events": _events,
    "svm": _svm,
    "separate_linking": _separate_linking,
    "all_devices": _all_devices,
}
