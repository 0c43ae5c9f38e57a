"""Adds two vectors on the device and compares every element, a chunk at a time. Also tries built-ins."""

import math
import random
import time
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clprobe.worker.child.channel import step
from clprobe.worker.child.runtime import Program, Runtime, runtime, set_arguments
from clprobe.worker.replies import Addition, Mismatch

Floats = NDArray[np.float32]
Inputs = Callable[[int, int], tuple[Floats, Floats]]

_CHUNK = 1 << 18  # elements on the host at once
_SHOWN = 5
_TIMING_BUDGET_S = 0.02
_MOST_TIMINGS = 15
_LAUNCH_OVERHEAD_S = 50e-6

_OFFSETS = np.arange(_CHUNK, dtype=np.float64)
_TWOS = np.full(_CHUNK, 2, np.float32)
_UNWRITTEN = np.full(_CHUNK, -1, np.float32)

_X, _Y, _Z = 1.25, 2.5, -0.75
_BUILT_INS = {  # in the kernel's order
    f"sin({_X})": math.sin(_X),
    f"cos({_X})": math.cos(_X),
    f"exp({_X})": math.exp(_X),
    f"log({_Y})": math.log(_Y),
    f"sqrt({_Y})": math.sqrt(_Y),
    f"pow({_Y}, {_X})": math.pow(_Y, _X),
    f"fma({_X}, {_Y}, {_Z})": _X * _Y + _Z,
}
_GROSS_ERROR = 0.01  # far more than fast maths may be off. Accuracy is for `selftest`


def _counting(start: int, count: int) -> tuple[Floats, Floats]:
    return (_OFFSETS[:count] + start).astype(np.float32), _TWOS[:count]


@cache
def _random_pool() -> Floats:
    # Fractions of 24 bits: they use the whole mantissa, yet their sums are exact in any rounding mode.
    words = np.frombuffer(random.Random(0).randbytes(4 * 2 * _CHUNK), np.int32) >> 8
    return words.astype(np.float32) * np.float32(2**-12)


def _random(start: int, count: int) -> tuple[Floats, Floats]:
    """Two windows on one pool, placed anew for each chunk, as drawing every value is slow."""
    a, b = random.Random(start).sample(range(_CHUNK), 2)
    return _random_pool()[a : a + count], _random_pool()[b : b + count]


def run(size: int, width: int, local_size: int | None, from_binary: bool) -> Addition:
    device = runtime()
    began = time.perf_counter()
    options = f"-DWIDTH={width} -DVECTOR=float{width if width > 1 else ''}"
    program = device.build_file("vecadd", options)
    if from_binary:
        program = device.build("from its own binary", device.binary(program), options.encode(), "binary")
    step("build", "creating the vecadd kernel")
    kernel = cl.Kernel(program, "vecadd")
    build_s = time.perf_counter() - began
    group = local_size or min(256, device.largest_group(kernel))
    work = _Work(device, kernel, size, -(-size // (width * group)) * group, group)
    mismatches, first = work.verify("constant", _counting)
    if not mismatches:
        mismatches, first = work.verify("random", _random)
    return {
        "mismatches": mismatches,
        "first_mismatches": tuple(first),
        "local_size": group,
        "build_s": build_s,
        "transfer_s": work.transfer_s,
        "kernel_s": None if mismatches else work.median_time(),
        "wrong_built_in": "" if mismatches else _wrong_built_in(device, program),
    }


def _wrong_built_in(device: Runtime, program: Program) -> str:
    step("build", "creating the kernel with built-in functions")
    kernel = cl.Kernel(program, "built_ins")
    step("run", "running the kernel with built-in functions")
    results = np.full(len(_BUILT_INS), np.nan, np.float32)
    buffers = device.buffer_of(np.array([_X, _Y, _Z], np.float32)), device.buffer_of(results)
    set_arguments(kernel, *buffers)
    device.launch(kernel, 1, 1).wait()
    for (call, expected), found in zip(_BUILT_INS.items(), device.read(buffers[1], results), strict=True):
        if not math.isclose(found, expected, rel_tol=_GROSS_ERROR):
            return f"computed {call} as {found:.4g}, and not {expected:.4g}"
    return ""


class _Work:
    def __init__(self, device: Runtime, kernel: cl.Kernel, size: int, items: int, group: int) -> None:
        self.device, self.kernel, self.size, self.items, self.group = device, kernel, size, items, group
        self.transfer_s = 0.0
        self.last_run_s = 0.0
        step("context", "allocating buffers")
        self.buffers = [device.buffer(4 * size) for _ in "abc"]
        set_arguments(kernel, *self.buffers, np.uint32(size & 0xFFFFFFFF), np.uint32(size >> 32))

    def verify(self, name: str, inputs: Inputs) -> tuple[int, list[Mismatch]]:
        self.transfer_s = 0.0
        for start, count in self._chunks(f"writing the {name} inputs"):
            arrays = *inputs(start, count), _UNWRITTEN[:count]
            for buffer, array in zip(self.buffers, arrays, strict=True):
                self._transfer(self.device.write, buffer, array, start)
        self._run()
        mismatches, first = 0, list[Mismatch]()
        for start, count in self._chunks(f"reading the {name} results"):
            expected = np.add(*inputs(start, count))
            actual = np.full(count, np.nan, np.float32)
            self._transfer(self.device.read, self.buffers[2], actual, start)
            wrong = np.flatnonzero(actual.view(np.uint32) != expected.view(np.uint32))
            mismatches += len(wrong)
            first += [
                Mismatch(inputs=name, index=start + int(i), expected=str(expected[i]), found=str(actual[i]))
                for i in wrong[: _SHOWN - len(first)]
            ]
        return mismatches, first

    def median_time(self) -> float:
        """Over further runs, as a first one also pays for caches and lazy allocation."""
        repeats = min(int(_TIMING_BUDGET_S / self.last_run_s), _MOST_TIMINGS)
        times = sorted(self._run() for _ in range(repeats)) or [self.last_run_s]
        return times[len(times) // 2]

    def _run(self) -> float:
        step("run", "running the vecadd kernel")
        began = time.perf_counter()
        event = self.device.launch(self.kernel, self.items, self.group)
        event.wait()
        wall = time.perf_counter() - began
        try:
            timed = (event.profile.end - event.profile.start) * 1e-9
        except cl.Error:
            timed = 0
        # The host's clock must confirm it: rusticl's times are 0 and 1 ns, and Apple's 42 times too short.
        is_plausible = max(1e-7, wall - max(_LAUNCH_OVERHEAD_S, wall / 2)) < timed <= wall
        self.last_run_s = timed if is_plausible else wall
        return self.last_run_s

    def _chunks(self, doing: str) -> Iterator[tuple[int, int]]:
        for start in range(0, self.size, _CHUNK):
            step("run", doing)
            yield start, min(_CHUNK, self.size - start)

    def _transfer(
        self, copy: Callable[[cl.Buffer, Floats, int], object], buffer: cl.Buffer, host: Floats, start: int
    ) -> None:
        began = time.perf_counter()
        copy(buffer, host, 4 * start)
        self.transfer_s += time.perf_counter() - began
