"""The burn-in: arithmetic and memory traffic at once, with every result checked.

The two halves of the memory take turns. One is worked on, which keeps the card hot, while the other holds a
pattern that must still be there after that idle time.
"""

import random
import time
from collections.abc import Iterator, Sequence
from itertools import count, cycle, islice
from typing import NamedTuple

import mpmath
import numpy as np
import pyopencl as cl

from clprobe.worker.child import regions
from clprobe.worker.child.channel import emit
from clprobe.worker.child.memory import Pattern, Tester
from clprobe.worker.child.regions import ALL_BITS, BLOCK, SCRAMBLE, Flaw, Region, Regions
from clprobe.worker.child.runtime import Words, runtime
from clprobe.worker.replies import BadRange, Burn, Load, Slice

# An odd number of turns, so that each load gets both halves. Traffic alone draws the least power.
_SCHEDULE: tuple[Load, ...] = (
    "arithmetic", "arithmetic", "doubles", "traffic", "arithmetic", "doubles", "arithmetic", "doubles",
    "arithmetic",
)  # fmt: skip
_TURN_S = 1.5
_FEWEST_TURNS = 4  # each half then rests with a pattern and with its complement
_SLICES_IN_A_TURN = 3
_LAUNCH_S = 0.01  # a screen on the card stays smooth
_BATCH_S = 0.1
_MOST_QUEUED = 500
_STEPS = (4, 8, 12, 16, 20, 24, 28, 32, 40, 48, 64, 96, 128)
# A card draws the most power where arithmetic just begins to hold its memory up.
_HELD_UP = 1.12
_TRIAL_WINDOWS = 4
_SAMPLE_WORDS = 8
_ADDEND = float(np.float32(-1.9))
# Whether a multiply-add is rounded once, and how: to the nearest, or towards zero in the embedded profile.
# Compilers also fuse or split it against the rules, which is no fault of the hardware.
_ARITHMETICS = ((True, "n"), (False, "n"), (True, "d"), (False, "d"))


class _WrongWords(Exception):
    def __init__(self, bad: list[BadRange], rest_s: float = 0) -> None:
        self.bad, self.rest_s = bad, rest_s


class _Miscompiled(Exception):
    pass


class _Window(NamedTuple):
    """What one launch covers."""

    region: Region
    first_block: int
    blocks: int


def run(loads: list[Load], size: int, buffer_size: int, seconds: float, seed: int, is_cpu: bool) -> Burn:
    """Emits slices, and stops at the first wrong result."""
    chance = random.Random(seed)
    tester = Tester(size, min(buffer_size, size // 4), is_cpu)
    burners = {load: _Burner(tester.memory, load, is_cpu, chance) for load in loads}
    result: Burn = {"load": loads[0], "covered": 0, "elapsed_s": 0, "rest_s": 0, "bad": [], "flaw": ""}
    began = time.perf_counter()
    try:
        tester.allocate()
        result["covered"] = tester.memory.covered
        for result["load"], burner in burners.items():
            burner.calibrate()
        began = time.perf_counter()
        _take_turns(tester, burners, seconds, Pattern(SCRAMBLE, chance.getrandbits(32)), result)
    except _WrongWords as wrong:
        result["bad"], result["rest_s"] = wrong.bad, wrong.rest_s
    except Flaw as flaw:
        result["flaw"] = str(flaw)
    except _Miscompiled:
        result["is_miscompiled"] = True
    result["elapsed_s"] = time.perf_counter() - began
    return result


def _take_turns(
    tester: Tester, burners: dict[Load, "_Burner"], seconds: float, pattern: Pattern, result: Burn
) -> None:
    every = tester.memory.all
    halves = (every[0::2], every[1::2] or every)
    held = [pattern, pattern]
    tester.fill(pattern, every)
    began = time.perf_counter()
    filled = [began, began]

    def check_rested(side: int) -> float:
        rest_s = time.perf_counter() - filled[side]
        if len(every) > 1 and (bad := tester.check(held[side], halves[side])):
            raise _WrongWords(bad, rest_s)
        return rest_s

    turn_s = seconds / max(int(seconds / _TURN_S), _FEWEST_TURNS)
    schedule = cycle(load for load in _SCHEDULE if load in burners)
    for turn in count():
        side, turn_began = turn % 2, time.perf_counter()
        if turn >= _FEWEST_TURNS and turn_began - began > seconds - turn_s / 2:
            break
        result["rest_s"] = max(check_rested(side), result["rest_s"])
        result["load"] = next(schedule)
        burners[result["load"]].burn(halves[side], turn_began + turn_s, began)
        held[side] = held[side].complement
        tester.fill(held[side], halves[side])
        filled[side] = time.perf_counter()
    for side in (0, 1):
        check_rested(side)


class _Burner:
    """Runs one load. Each round checks the one before it, and a last round only checks."""

    def __init__(self, memory: Regions, load: Load, is_cpu: bool, chance: random.Random) -> None:
        self._memory, self._load, self._chance = memory, load, chance
        # Without that flag a driver computes fma() in software, which is too slow to heat anything.
        is_fused = load == "doubles" or runtime().device.single_fp_config & cl.device_fp_config.FMA
        options = ["-DDOUBLES" if load == "doubles" else "", "-DFUSED" if is_fused else ""]
        (self._kernel,) = regions.build(runtime(), is_cpu, "burn", ["burn"], " ".join(options))
        self._blocks = 1  # of one launch
        self._steps = 0 if load == "traffic" else _STEPS[0]
        self._launch_s = _LAUNCH_S
        self._salt = self._rounds = 0

    def calibrate(self) -> None:
        largest = self._memory.all[0].blocks
        while (fastest := self._trial()) < _LAUNCH_S / 4 and self._blocks < largest:
            self._blocks = min(4 * self._blocks, largest)
        for steps in _STEPS[1:] if self._steps else ():
            self._steps = steps
            fastest = min(self._trial(), fastest)
            if self._launch_s > _HELD_UP * fastest:
                break
        window = next(self._windows(self._memory.all))
        self._start([window])
        self._memory.prove_checker(window.region, window.blocks * BLOCK // 4, lambda: self._repeat([window]))

    def _trial(self) -> float:
        """The time of one launch."""
        windows = list(islice(self._windows(self._memory.all), _TRIAL_WINDOWS))
        self._start(windows)
        self._launch_s = min(self._timed(windows, 1) for _ in range(3)) / len(windows)
        self._finish(windows)
        return self._launch_s

    def burn(self, half: Sequence[Region], until: float, run_began: float) -> None:
        windows = list(self._windows(half))
        slice_s = (until - time.perf_counter()) / _SLICES_IN_A_TURN
        round_s = self._launch_s * len(windows)
        rounds = max(min(int(min(_BATCH_S, slice_s) / round_s), _MOST_QUEUED // len(windows)), 1)
        self._start(windows)
        spent, batches, is_over = 0.0, 0, False
        while not is_over:
            batch_s = self._timed(windows, rounds)
            spent, batches = spent + batch_s, batches + 1
            is_over = time.perf_counter() + batch_s / 2 + batch_s / rounds > until
            if is_over or spent >= slice_s:
                size = batches * rounds * BLOCK * sum(window.blocks for window in windows)
                emit(self._slice(size / spent, time.perf_counter() - run_began))
                spent, batches = 0.0, 0
        self._finish(windows)

    def _slice(self, size_per_s: float, elapsed_s: float) -> Slice:
        values_per_s = size_per_s / (8 if self._load == "doubles" else 4)
        # Each value is read and written, and computed twice, with two operations in a step.
        rate = 2 * size_per_s if self._load == "traffic" else values_per_s * 2 * 2 * self._steps
        return {"load": self._load, "elapsed_s": elapsed_s, "rate": rate}

    def _windows(self, chosen: Sequence[Region]) -> Iterator[_Window]:
        for region in chosen:
            for first in range(0, region.blocks, self._blocks):
                yield _Window(region, first, min(self._blocks, region.blocks - first))

    def _start(self, windows: Sequence[_Window]) -> None:
        self._enqueue(windows, self._chance.getrandbits(32), checks=False)
        self._await()

    def _timed(self, windows: Sequence[_Window], rounds: int) -> float:
        began = time.perf_counter()
        for _ in range(rounds):
            self._enqueue(windows, self._chance.getrandbits(32))
        self._await()
        return time.perf_counter() - began

    def _repeat(self, windows: Sequence[_Window]) -> list[BadRange]:
        self._enqueue(windows, self._salt)
        return self._memory.errors(f"stressing {self._load}")

    def _finish(self, windows: Sequence[_Window]) -> None:
        if bad := self._repeat(windows):
            raise _WrongWords(bad)
        self._sample(self._chance.choice(windows))

    def _enqueue(self, windows: Sequence[_Window], salt: int, checks: bool = True) -> None:
        self._rounds += 1
        for region, first_block, blocks in windows:
            salts = self._salt + region.start, salt + region.start
            numbers = first_block, self._rounds % blocks, *salts, self._steps, checks
            self._memory.launch(self._kernel, region, blocks, *numbers)
        self._salt = salt

    def _await(self) -> None:
        if bad := self._memory.errors(f"stressing {self._load}"):
            raise _WrongWords(bad)

    def _sample(self, window: _Window) -> None:
        """The host checks too, in case the device is wrong in the same way each time."""
        region, words = window.region, BLOCK // 4
        offset = window.first_block * words + self._chance.randrange(0, window.blocks * words, _SAMPLE_WORDS)
        actual = self._memory.read(region, offset, _SAMPLE_WORDS)
        fewest = _SAMPLE_WORDS
        for expected in _possible_words(
            offset, _SAMPLE_WORDS, self._salt + region.start, self._steps, self._load == "doubles"
        ):
            if not (fewest := min(fewest, int(np.count_nonzero(actual != expected)))):
                return
        if fewest > _SAMPLE_WORDS // 2:
            raise _Miscompiled
        raise Flaw(f"the host read a wrong word near {4 * (region.start + offset):#x}")


def _possible_words(offset: int, count: int, salt: int, steps: int, are_doubles: bool) -> Iterator[Words]:
    """What burn.cl must give in the `count` words at `offset`, under each kind of arithmetic."""
    noise = (np.arange(count, dtype=np.uint32) + np.uint32((offset + salt) & ALL_BITS)) * np.uint32(SCRAMBLE)
    noise = (noise ^ (noise >> 15)) * np.uint32(SCRAMBLE)
    if are_doubles:
        starts = (noise.view(np.uint64) & np.uint64((1 << 52) - 1) | np.uint64(0x3FE << 52)).view(np.float64)
    else:
        starts = (noise & np.uint32((1 << 23) - 1) | np.uint32(0x7E << 23)).view(np.float32)
    precision = 53 if are_doubles else 24
    for is_fused, rounding in _ARITHMETICS:
        results = [_iterated(float(start), steps, precision, is_fused, rounding) for start in starts]
        yield np.array(results, starts.dtype).view(np.uint32) ^ noise


def _iterated(value: float, steps: int, precision: int, is_fused: bool, rounding: str) -> float:
    for _ in range(steps):
        square = mpmath.fmul(value, value, prec=2 * precision if is_fused else precision, rounding=rounding)
        value = mpmath.fadd(square, _ADDEND, prec=precision, rounding=rounding)
    return float(value)
