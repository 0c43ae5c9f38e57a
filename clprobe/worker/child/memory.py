"""Fills the device's memory with patterns, and checks them there."""

import random
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clprobe.worker.child import regions
from clprobe.worker.child.channel import step
from clprobe.worker.child.regions import ALL_BITS, SCRAMBLE, Flaw, Region, Regions
from clprobe.worker.child.runtime import runtime
from clprobe.worker.replies import BadRange, MemoryScan

_SAMPLE_WORDS = 256
_SOLID = 0x00000000
_ALTERNATING = 0x55555555
_WALKING = tuple(0x11111111 << bit for bit in range(4))  # one bit in four, as each pass takes its time


class Pattern(NamedTuple):
    factor: int  # of the address
    mask: int

    @property
    def complement(self) -> "Pattern":
        return Pattern(self.factor, self.mask ^ ALL_BITS)

    def base(self, region: Region) -> int:
        """The high part of the address counts too, so that words 16 GiB apart differ."""
        return (region.start + (region.start >> 32) * SCRAMBLE) * self.factor & ALL_BITS


def scan(size: int, buffer_size: int, seed: int, is_cpu: bool) -> MemoryScan:
    """The buffers are freed on return."""
    chance = random.Random(seed)
    halves = [Pattern(0, mask) for mask in (_SOLID, _ALTERNATING, *_WALKING)]
    halves.append(Pattern(SCRAMBLE, chance.getrandbits(32)))
    patterns = [pattern for half in halves for pattern in (half, half.complement)]

    tester = Tester(size, buffer_size, is_cpu)
    memory = tester.memory
    bad: dict[int, BadRange] = {}
    flaw, seconds, passes = "", 0.0, 0
    try:
        tester.allocate()
        for pattern in patterns:
            began = time.perf_counter()
            tester.fill(pattern, memory.all)  # all of it before any is read, so that aliased addresses show
            for bad_range in tester.check(pattern, memory.all):
                bad[bad_range["buffer"]] = _merged(bad.get(bad_range["buffer"], bad_range), bad_range)
            seconds, passes = seconds + time.perf_counter() - began, passes + 1
        if not bad:
            tester.sample(patterns[-1], chance)
            region = chance.choice(memory.all)
            memory.prove_checker(region, region.words, lambda: tester.check(patterns[-1], [region]))
    except Flaw as error:
        flaw = str(error)
    return {
        "covered": memory.covered,
        "passes": passes,
        "bytes_per_s": 2 * passes * memory.covered / seconds if passes else 0,
        "bad": [bad[index] for index in sorted(bad)],
        "flaw": flaw,
    }


def _merged(before: BadRange, now: BadRange) -> BadRange:
    """The count is that of the worst pass."""
    return {
        "buffer": now["buffer"],
        "count": max(before["count"], now["count"]),
        "first": min(before["first"], now["first"]),
        "last": max(before["last"], now["last"]),
        "bits": before["bits"] | now["bits"],
    }


class Tester:
    def __init__(self, size: int, buffer_size: int, is_cpu: bool) -> None:
        self._fill, self._check = regions.build(runtime(), is_cpu, "memory", ("fill", "check"))
        self.memory = Regions(runtime(), size, buffer_size)

    def allocate(self) -> None:
        self.memory.allocate(lambda region: self.memory.launch(self._fill, region, 1, 0, 0, 0))

    def fill(self, pattern: Pattern, chosen: Sequence[Region]) -> None:
        self._run(self._fill, pattern, chosen, "filling memory")

    def check(self, pattern: Pattern, chosen: Sequence[Region]) -> list[BadRange]:
        return self._run(self._check, pattern, chosen, "checking memory")

    def _run(
        self, kernel: regions.Kernel, pattern: Pattern, chosen: Sequence[Region], doing: str
    ) -> list[BadRange]:
        for region in chosen:
            self.memory.launch(kernel, region, region.blocks, pattern.base(region), *pattern)
        return self.memory.errors(doing)

    def sample(self, pattern: Pattern, chance: random.Random) -> None:
        """The host checks too, in case both kernels are wrong in the same way."""
        step("run", "reading samples")
        for region in self.memory.all:
            for offset in (0, chance.randrange(region.words - _SAMPLE_WORDS), region.words - _SAMPLE_WORDS):
                words = np.arange(offset, offset + _SAMPLE_WORDS, dtype=np.uint32)
                expected = words * np.uint32(pattern.factor) + np.uint32(pattern.base(region))
                actual = self.memory.read(region, offset, _SAMPLE_WORDS) ^ np.uint32(pattern.mask)
                if len(wrong := np.flatnonzero(actual != expected)):
                    address = 4 * (region.start + offset + int(wrong[0]))
                    raise Flaw(f"the host read a wrong word at {address:#x}")
