"""Takes a device's memory as many buffers, and collects what kernels report about them."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from clprobe.worker.child import channel
from clprobe.worker.child.channel import Refused, step
from clprobe.worker.child.runtime import Runtime, Words, set_arguments
from clprobe.worker.replies import BadRange
from clprobe.worker.status import NO_MEMORY

BLOCK = 64 << 10  # bytes for one work-group; every buffer is a multiple of it
ALL_BITS = 0xFFFFFFFF
SCRAMBLE = 0x9E3779B1  # odd, so that different words stay different

_SMALLEST_BUFFER = 16 << 20  # of those that are tried once memory runs out
_DRIVERS_ROOM = 32 << 20
_EMPTY_ROW = (0, 0, ALL_BITS, 0, 0)  # see regions.cl


class Flaw(Exception):
    """The device did not do what it was asked, so its reports prove nothing."""


class Region(NamedTuple):
    buffer: cl.Buffer
    row: int
    start: int  # in words, through all regions
    words: int

    @property
    def blocks(self) -> int:
        return 4 * self.words // BLOCK


class Kernel(NamedTuple):
    function: cl.Kernel
    group: int


def build(
    device: Runtime, is_cpu: bool, name: str, kernels: Sequence[str], options: str = ""
) -> list[Kernel]:
    program, group = device.build_to_fit(
        name,
        lambda group: f"-DGROUP={group}u -DRUN={BLOCK // 16 // group}u -DSCRAMBLE={SCRAMBLE}u {options}",
        1 if is_cpu else device.group_size(),
        kernels,
        prelude="regions",
    )
    return [Kernel(cl.Kernel(program, kernel), group) for kernel in kernels]


class Regions:
    def __init__(self, device: Runtime, size: int, buffer_size: int) -> None:
        self.device = device
        self.all: list[Region] = []
        self._size = size + -size % BLOCK
        self._buffer_size = 1 << (max(buffer_size, BLOCK).bit_length() - 1)
        rows = self._size // min(self._buffer_size, _SMALLEST_BUFFER) + 1
        self._empty = np.tile(np.array(_EMPTY_ROW, np.uint32), (rows, 1))
        self._report = device.buffer_of(self._empty)
        self._launches: list[cl.Event] = []
        self._groups = [0] * rows  # that were launched on each region since the last report

    @property
    def covered(self) -> int:
        return 4 * sum(region.words for region in self.all)

    def allocate(self, touch: Callable[[Region], None]) -> None:
        """Takes less if there is no more. `touch` launches a kernel, as drivers allocate at first use."""
        buffer_size = self._buffer_size
        while self.covered < self._size:
            length = min(buffer_size, self._size - self.covered)
            if not (refusal := self._try_to_add(length, touch)):
                continue
            # A failed launch gives the same errors as full memory, but only full memory gives them again.
            if not self._try_to_add(length, touch):
                raise refusal
            if buffer_size > _SMALLEST_BUFFER:
                buffer_size //= 2
            elif self.all:
                self._leave_room()
                return
            else:
                raise Refused(str(refusal), "starved", refusal.call, refusal.status)

    def _try_to_add(self, length: int, touch: Callable[[Region], None]) -> Refused | None:
        step("run", "allocating memory")
        row = len(self.all)
        try:
            try:
                self.all.append(Region(self.device.buffer(length), row, self.covered // 4, length // 4))
                touch(self.all[row])
                self.errors("allocating memory")
            except cl.Error as error:
                raise channel.refusal(error.code, error.routine) from None
        except Refused as refusal:
            if refusal.status not in NO_MEMORY:
                raise
            del self.all[row:]
            self._launches, self._groups[row] = [], 0
            return refusal.with_traceback(None)  # whose frames would keep the buffer
        return None

    def _leave_room(self) -> None:
        """A driver needs a little memory to launch a kernel. A large buffer is too much to give up."""
        goal = self.covered - _DRIVERS_ROOM
        while len(self.all) > 2 and self.covered > goal and 4 * self.all[-1].words <= 4 * _DRIVERS_ROOM:
            self.all.pop()

    def launch(self, kernel: Kernel, region: Region, blocks: int, *numbers: int) -> None:
        arguments = (np.uint32(number & ALL_BITS) for number in (region.row, *numbers))
        set_arguments(kernel.function, region.buffer, self._report, *arguments)
        self._launches.append(self.device.launch(kernel.function, blocks * kernel.group, kernel.group))
        self._groups[region.row] += blocks

    def errors(self, doing: str) -> list[BadRange]:
        """Waits for the launches, and gives the wrong words that they found. Raises Flaw."""
        announced = -np.inf
        for launch in self._launches:
            if time.monotonic() - announced > 0.1:  # the timeout is for one launch, not for all
                step("run", doing)
                announced = time.monotonic()
            launch.wait()
        empty = self._empty[: len(self.all)]
        rows = self.device.read(self._report, np.zeros_like(empty))
        self.device.write(self._report, empty)
        launched, self._groups, self._launches = self._groups, [0] * len(self._groups), []
        if rows[:, 0].tolist() != launched[: len(rows)]:
            raise Flaw(f"a kernel did not run over the whole buffer while {doing}")
        return [_bad_range(self.all[row], rows[row]) for row in np.flatnonzero(rows[:, 1])]

    def read(self, region: Region, offset: int, count: int) -> Words:
        return self.device.read(region.buffer, np.zeros(count, np.uint32), 4 * offset)

    def prove_checker(self, region: Region, words: int, check: Callable[[], list[BadRange]]) -> None:
        """`check` must find exactly the bits that the host flips in the region's first `words`."""
        step("run", "planting errors")
        middle = words // 12 * 4  # so that each of the four lanes gets one
        flips = {0: 1, middle + 1: 1 << 13, middle + 2: 1 << 22, words - 1: 1 << 31}
        for offset, bit in flips.items():
            self.device.write(region.buffer, self.read(region, offset, 1) ^ np.uint32(bit), 4 * offset)
        reported = check()
        if reported != [_bad_range(region, (0, len(flips), 0, words - 1, sum(flips.values())))]:
            count = sum(bad["count"] for bad in reported)
            if count == len(flips):
                raise Flaw("the checking kernel misplaced the planted errors")
            raise Flaw(f"the checking kernel found {count} wrong words where {len(flips)} were planted")


def _bad_range(region: Region, counts: Words | Sequence[int]) -> BadRange:
    count, first, last, bits = map(int, counts[1:])
    first, last = 4 * (region.start + first), 4 * (region.start + last) + 3
    return {"buffer": region.row, "count": count, "first": first, "last": last, "bits": bits}
