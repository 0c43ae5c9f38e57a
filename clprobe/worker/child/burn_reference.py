"""What burn.cl must give, computed on the host."""

from collections.abc import Iterator

import mpmath
import numpy as np

from clprobe.worker.child.regions import ALL_BITS, SCRAMBLE, Words

_ADDEND = float(np.float32(-1.9))
# Whether a multiply-add is rounded once, and how: to the nearest, or towards zero in the embedded profile.
# Compilers also fuse or split it against the rules, which is no fault of the hardware.
_ARITHMETICS = ((True, "n"), (False, "n"), (True, "d"), (False, "d"))


def possible_words(offset: int, count: int, salt: int, steps: int, are_doubles: bool) -> Iterator[Words]:
    """The `count` words at `offset`, under each kind of arithmetic."""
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
