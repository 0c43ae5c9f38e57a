"""Times a device by the host's clock, and checks everything that it times.

Each measure returns its samples, in bytes or operations a second, or in seconds for `launch`.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyopencl as cl

from clprobe.worker.child.channel import step
from clprobe.worker.child.runtime import Program, Runtime, Words, runtime, set_arguments
from clprobe.worker.replies import Samples

_WIDTHS = (1, 2, 4, 8, 16)
_STRIDE = 2654435761  # odd, so that every word of the buffer differs
_SAMPLES = 9
_SAMPLE_S = 0.008
_LONGEST_LAUNCH_S = 0.15
_CHAINS = 8  # as in bench.cl
_ROUND = 128  # as in bench.cl
_MOST_ROUNDS = 2048  # keeps the sum of all lanes exact in a float


class _Wrong(Exception):
    pass


@dataclass(frozen=True)
class _Bench:
    device: Runtime
    program: Program
    group: int
    words: int  # read by one work-item
    size: int  # the most bytes that a buffer may take


_built: list[_Bench] = []  # a child measures one device


def measure(name: str, size: int, is_cpu: bool) -> Samples:
    try:
        if name in ("to_device", "from_device"):
            return {"samples": _transfers(size)[name]}
        if name == "launch":
            return {"samples": _launch(_prepared(name, size, is_cpu))}
        width, launches = _best_width(name, _prepared(name, size, is_cpu))
        step("run", f"measuring {name} at its best width")
        return {"samples": launches.rates(_SAMPLES), "width": width}
    except _Wrong as error:
        return {"samples": [], "wrong": str(error)}


def _prepared(name: str, size: int, is_cpu: bool) -> _Bench:
    # Every variant holds the launch kernel, so that measure needs no build of its own.
    if name == "launch" and _built:
        return _built[-1]
    device = runtime()
    # A CPU reads fastest in one long run for each thread, a GPU with many threads side by side.
    group, words = (1, 16384) if is_cpu else (device.group_size(), 256)
    program, group = device.build_to_fit(
        "bench",
        lambda group: f"-DWITH_{name} -DGROUP={group} -DWORDS={words} -DSTRIDE={_STRIDE}u",
        group,
        ["fill", *(f"memory_{width}" for width in _WIDTHS)] if name == "memory" else ["launch"],
    )
    _built.append(_Bench(device, program, group, words, size))
    return _built[-1]


class _Launches:
    """A kernel whose output grows by `expected` with each launch, which does `work`."""

    def __init__(self, bench: _Bench, kernel: cl.Kernel, expected: Words, work: int, *inputs: object) -> None:
        self._device, self._kernel, self._expected, self._work = bench.device, kernel, expected, work
        self._launch = self._device.launcher(kernel, len(expected), min(bench.group, len(expected)))
        self._count = 0
        self._out = self._device.buffer(expected.nbytes)
        self._inputs = inputs  # kept alive
        self._device.write(self._out, np.zeros_like(expected))
        set_arguments(kernel, self._out, *inputs)

    def seconds(self, launches: int = 1) -> float:
        began = time.perf_counter()
        for _ in range(launches):
            self._launch()
        self._device.queue.finish()
        self._count += launches
        return time.perf_counter() - began

    def rates(self, samples: int) -> list[float]:
        once = self.seconds()  # also the warm-up
        launches = min(int(_SAMPLE_S / once) + 1, 1000)
        if once > _LONGEST_LAUNCH_S:  # a slow device gets fewer, to stay within seconds
            samples = max(samples // 3, 1)
        rates = [self._work * launches / self.seconds(launches) for _ in range(samples)]
        self.verify()
        return rates

    def verify(self) -> None:
        actual = self._device.read(self._out, np.zeros_like(self._expected))
        _compare(actual, self._expected * np.uint32(self._count), f"kernel {self._kernel.function_name}")


def _compare(actual: Words, expected: Words, what: str) -> None:
    if wrong := np.count_nonzero(actual != expected):
        raise _Wrong(f"{what} gave {wrong:,} wrong values of {len(expected):,}")


def _best_width(name: str, bench: _Bench) -> tuple[int, _Launches]:
    prepare = _memory(bench) if name == "memory" else _flops(bench, name)
    rates, prepared = {}, {}
    for width in _WIDTHS:
        step("run", f"measuring {name} at width {width}")
        prepared[width] = prepare(width)
        rates[width] = max(prepared[width].rates(2))
    best = max(rates, key=rates.__getitem__)
    return best, prepared[best]


def _memory(bench: _Bench) -> Callable[[int], _Launches]:
    device, group, words = bench.device, bench.group, bench.words
    most = max(bench.size // (4 * group * words), 1)
    data = device.buffer(4 * group * words * most)
    fill = cl.Kernel(bench.program, "fill")
    set_arguments(fill, data)
    step("run", "filling a buffer")
    device.launch(fill, group, group).wait()  # some drivers compile at the first launch
    # A simulator is too slow for the whole buffer, so grow only while the pace allows.
    groups = 1
    while groups < most:
        began = time.perf_counter()
        device.launch(fill, groups * group, group).wait()
        if time.perf_counter() - began > _LONGEST_LAUNCH_S / 4 and groups * group * words < 1 << 21:
            break
        groups = min(groups * 4, most)
    else:
        device.launch(fill, most * group, group).wait()

    def prepare(width: int) -> _Launches:
        # The sum of the indices that each work-item reads. All arithmetic wraps at 32 bits.
        reads = words // width
        blocks = np.arange(groups, dtype=np.uint32)[:, None] * np.uint32(group * words)
        first = (blocks + np.arange(group, dtype=np.uint32) * np.uint32(width)).ravel()
        rest = group * width * width * reads * (reads - 1) // 2 + reads * width * (width - 1) // 2
        expected = (first * np.uint32(words) + np.uint32(rest & 0xFFFFFFFF)) * np.uint32(_STRIDE)
        moved = 4 * len(expected) * (words + 2)  # out is read and written too
        return _Launches(bench, cl.Kernel(bench.program, f"memory_{width}"), expected, moved, data)

    return prepare


def _flops(bench: _Bench, name: str) -> Callable[[int], _Launches]:
    # Each width starts from the amount of work that suited the last.
    items, rounds = bench.group * max(bench.device.device.max_compute_units, 1), 1

    def prepare(width: int) -> _Launches:
        nonlocal items, rounds
        kernel = cl.Kernel(bench.program, f"{name}_{width}")
        group = bench.device.group_size(min(bench.group, bench.device.largest_group(kernel)))

        def sized(items: int, rounds: int) -> _Launches:
            lanes = _CHAINS * width
            start = lanes * (np.arange(items, dtype=np.uint32) & 63) + lanes * (width + _CHAINS - 2) // 2
            expected = (start + _ROUND * rounds).astype(np.uint32)
            arguments = np.float32(1), np.float32(1), np.int32(rounds)
            return _Launches(
                replace(bench, group=group), kernel, expected, 2 * _ROUND * rounds * items, *arguments
            )

        # Grow the work until a launch lasts a sample: first each work-item's, then their number.
        sized(group, 1).seconds()  # some drivers compile at the first launch
        while (elapsed := (launches := sized(items, rounds)).seconds()) < _SAMPLE_S / 2:
            launches.verify()  # or a driver that does nothing would make it grow without end
            factor = min(max(int(_SAMPLE_S / elapsed), 2), 16)
            if rounds < _MOST_ROUNDS:
                rounds = min(rounds * factor, _MOST_ROUNDS)
            elif 4 * items * factor <= bench.size:
                items *= factor
            else:
                break
        return launches

    return prepare


def _launch(bench: _Bench) -> list[float]:
    step("run", "measuring launch latency")
    launches = _Launches(bench, cl.Kernel(bench.program, "launch"), np.ones(1, np.uint32), 1)
    launches.seconds()
    count = min(max(int(_SAMPLE_S * _SAMPLES / launches.seconds(10) * 10), _SAMPLES), 1001)
    samples = [launches.seconds() for _ in range(count)]
    launches.verify()
    return samples


@cache
def _transfers(size: int) -> dict[str, list[float]]:
    """Round trips, as each direction checks the other. Host memory is pinned, as in programs that care."""
    step("run", "measuring transfers")
    device, count = runtime(), size // 4
    pinned, remote = device.buffer(4 * count, cl.mem_flags.ALLOC_HOST_PTR), device.buffer(4 * count)
    with device.mapped(pinned, cl.map_flags.READ | cl.map_flags.WRITE, 0, count) as host:
        return _round_trips(device, host, remote)


def _round_trips(device: Runtime, host: Words, remote: cl.Buffer) -> dict[str, list[float]]:
    count = len(host)
    pattern = np.arange(count, dtype=np.uint32)
    pattern *= np.uint32(_STRIDE)
    host[:] = pattern

    def rate(copy: Callable[[cl.Buffer, Words], object]) -> float:
        began = time.perf_counter()
        copy(remote, host)
        device.queue.finish()
        return 4 * count / (time.perf_counter() - began)

    marks = slice(None, None, 1 << 14)  # changed each round, so that no copy can be skipped
    up, down = [], []
    for trip in range(_SAMPLES + 1):
        pattern[marks] += np.uint32(1)
        host[marks] = pattern[marks]
        up.append(rate(device.write))
        host[marks if trip else slice(None)] = 0
        down.append(rate(device.read))
        _compare(host[marks], pattern[marks], "a copy to the device and back")
    _compare(host, pattern, "a copy to the device and back")
    return {"to_device": up[1:], "from_device": down[1:]}  # the first trip is the warm-up
