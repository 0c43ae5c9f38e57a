"""Fills the device's memory with patterns that depend on the address, and checks them there."""

import random
import time
from typing import NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clprobe.worker.child import channel
from clprobe.worker.child.channel import Refused, step
from clprobe.worker.child.runtime import Runtime, runtime, set_arguments
from clprobe.worker.replies import BadRange, MemoryScan
from clprobe.worker.status import NO_MEMORY

Words = NDArray[np.uint32]

_BLOCK = 64 << 10  # bytes for one work-group; every buffer is a multiple of it
_ALL = 0xFFFFFFFF
_SCRAMBLE = 0x9E3779B1  # odd, so that different words stay different
_SAMPLE_WORDS = 256


class _Pattern(NamedTuple):
    factor: int
    mask: int


class _Region(NamedTuple):
    buffer: cl.Buffer
    start: int  # in words, through all regions
    words: int


def scan(size: int, buffer_size: int, seed: int, is_cpu: bool) -> MemoryScan:
    """The buffers are freed on return."""
    tester = _Tester(runtime(), is_cpu, 1 << (max(buffer_size, _BLOCK).bit_length() - 1))
    tester.allocate(size + -size % _BLOCK)
    chance = random.Random(seed)
    mask = chance.getrandbits(32)
    # The address itself, then the address scrambled, each followed by its complement.
    patterns = [
        _Pattern(1, 0),
        _Pattern(1, _ALL),
        _Pattern(_SCRAMBLE, mask),
        _Pattern(_SCRAMBLE, mask ^ _ALL),
    ]
    bad: dict[int, BadRange] = {}
    flaw, seconds = "", 0.0
    for pattern in patterns:
        began = time.perf_counter()
        tester.fill(pattern)  # all of it before any is read, so that aliased addresses show
        reports = tester.check(pattern, tester.regions)
        seconds += time.perf_counter() - began
        for region, report in zip(tester.regions, reports, strict=True):
            if report[0] != 4 * region.words // _BLOCK:
                flaw = "the checking kernel did not run over the whole buffer"
            elif report[1]:
                bad[region.start] = _merged(bad.get(region.start), region, report)
        flaw = flaw or tester.sample(pattern, chance)
    if not bad:
        flaw = flaw or tester.plant_errors(patterns[-1], chance)
    covered = 4 * sum(region.words for region in tester.regions)
    return {
        "covered": covered,
        "passes": len(patterns),
        "bytes_per_s": 2 * len(patterns) * covered / seconds,
        "bad": [bad[start] for start in sorted(bad)],
        "flaw": flaw,
    }


def _merged(before: BadRange | None, region: _Region, report: Words) -> BadRange:
    """Both ends are byte addresses. The count is that of the worst pass."""
    count, first, last, bits = map(int, report[1:])
    first, last = 4 * (region.start + first), 4 * (region.start + last) + 3
    if before:
        count, bits = max(count, before["count"]), bits | before["bits"]
        first, last = min(first, before["first"]), max(last, before["last"])
    return {"count": count, "first": first, "last": last, "bits": bits}


class _Tester:
    def __init__(self, device: Runtime, is_cpu: bool, buffer_size: int) -> None:
        self.regions: list[_Region] = []
        self._device, self._buffer_size = device, buffer_size
        program, self._group = device.build_to_fit(
            "memory",
            lambda group: f"-DGROUP={group}u -DRUN={_BLOCK // 16 // group}u -DSCRAMBLE={_SCRAMBLE}u",
            1 if is_cpu else device.group_size(),
            ("fill", "check"),
        )
        self._fill, self._check = cl.Kernel(program, "fill"), cl.Kernel(program, "check")

    def allocate(self, size: int) -> None:
        """Takes less if there is no more."""
        for start in range(0, size, self._buffer_size):
            length = min(self._buffer_size, size - start)
            try:
                self.regions.append(self._new_region(start, length))
            except Refused as refusal:
                if refusal.status not in NO_MEMORY or not self._is_full(start, length):
                    raise
                if not self.regions:
                    raise Refused(str(refusal), "starved", refusal.call, refusal.status) from None
                if len(self.regions) > 1:
                    self.regions.pop()  # leaves the driver room to work
                return

    def _is_full(self, start: int, length: int) -> bool:
        """A failed launch gives the same errors as full memory, but only full memory gives them again."""
        try:
            self._new_region(start, length)
        except Refused as refusal:
            return refusal.status in NO_MEMORY
        return False

    def _new_region(self, start: int, length: int) -> _Region:
        step("run", "allocating memory")
        region = _Region(self._device.buffer(length), start // 4, length // 4)
        try:  # drivers allocate at first use
            self._launch(self._fill, region, None, _Pattern(1, 0), blocks=1).wait()
        except cl.Error as error:
            raise channel.refusal(error.code, error.routine) from None
        return region

    def fill(self, pattern: _Pattern) -> None:
        self._await(
            [self._launch(self._fill, region, None, pattern) for region in self.regions], "filling memory"
        )

    def check(self, pattern: _Pattern, regions: list[_Region]) -> Words:
        reports = np.tile(np.array([0, 0, _ALL, 0, 0], np.uint32), (len(regions), 1))
        shared = self._device.buffer(reports.nbytes)
        self._device.write(shared, reports)
        launches = [
            self._launch(self._check, region, shared, pattern, place) for place, region in enumerate(regions)
        ]
        self._await(launches, "checking memory")
        return self._device.read(shared, reports)

    def sample(self, pattern: _Pattern, chance: random.Random) -> str:
        """The host's own look, in case both kernels are wrong in the same way."""
        step("run", "reading samples")
        for region in self.regions:
            for offset in (0, chance.randrange(region.words - _SAMPLE_WORDS), region.words - _SAMPLE_WORDS):
                found = self._device.read(region.buffer, np.zeros(_SAMPLE_WORDS, np.uint32), 4 * offset)
                wrong = np.flatnonzero(found != _expected(pattern, region.start + offset, _SAMPLE_WORDS))
                if len(wrong):
                    return f"the host read a wrong word at {4 * (region.start + offset + int(wrong[0])):#x}"
        return ""

    def plant_errors(self, pattern: _Pattern, chance: random.Random) -> str:
        """Proves the checker: it must find exactly the bits that the host flips."""
        step("run", "planting errors")
        region = chance.choice(self.regions)
        flips = {0: 1, chance.randrange(1, region.words - 1): 1 << 13, region.words - 1: 1 << 31}
        for offset, bit in flips.items():
            word = _expected(pattern, region.start + offset, 1) ^ np.uint32(bit)
            self._device.write(region.buffer, word, 4 * offset)
        found = self.check(pattern, [region])[0][1:].tolist()
        is_exact = found == [len(flips), 0, region.words - 1, sum(flips.values())]
        return (
            ""
            if is_exact
            else f"the checking kernel found {found[0]} of {len(flips)} planted errors, or misplaced them"
        )

    def _launch(
        self,
        kernel: cl.Kernel,
        region: _Region,
        report: cl.Buffer | None,
        pattern: _Pattern,
        *further: int,
        blocks: int = 0,
    ) -> cl.Event:
        numbers = map(np.uint32, (region.start >> 32, region.start & _ALL, *pattern, *further))
        set_arguments(kernel, region.buffer, report or region.buffer, *numbers)
        return self._device.launch(kernel, (blocks or 4 * region.words // _BLOCK) * self._group, self._group)

    def _await(self, launches: list[cl.Event], doing: str) -> None:
        for launch in launches:
            step("run", doing)  # each buffer gets the whole timeout
            launch.wait()


def _expected(pattern: _Pattern, start: int, count: int) -> Words:
    low = np.arange(count, dtype=np.uint32) + np.uint32(start & _ALL)
    return (low * np.uint32(pattern.factor) + np.uint32((start >> 32) * _SCRAMBLE & _ALL)) ^ np.uint32(
        pattern.mask
    )
