"""OpenCL C's scalar types, and exact rounding to them."""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

ROUNDINGS: dict[str, Callable[[Any], int]] = {
    "rte": round,
    "rtz": math.trunc,
    "rtp": math.ceil,
    "rtn": math.floor,
}


@dataclass(frozen=True)
class Scalar:
    name: str
    code: str  # struct's

    @cached_property
    def size(self) -> int:
        return struct.calcsize(f"={self.code}")

    def pack(self, values: Sequence[Any]) -> bytes:
        return struct.pack(f"={len(values)}{self.code}", *values)

    def unpack(self, data: bytes) -> tuple[Any, ...]:
        return struct.unpack(f"={len(data) // self.size}{self.code}", data)

    def literal(self, value: Any) -> str:
        """As C reads it."""
        raise NotImplementedError

    def shown(self, value: Any) -> str:
        return str(value)


class Integer(Scalar):
    @cached_property
    def bits(self) -> int:
        return 8 * self.size

    @cached_property
    def low(self) -> int:
        return -(1 << (self.bits - 1)) if self.code.islower() else 0

    @cached_property
    def high(self) -> int:
        return self.low + (1 << self.bits) - 1

    @property
    def unsigned(self) -> "Integer":
        return INTEGERS["u" + self.name.removeprefix("u")]

    @property
    def signed(self) -> "Integer":
        return INTEGERS[self.name.removeprefix("u")]

    def wrapped(self, value: int) -> int:
        return (value - self.low) % (1 << self.bits) + self.low

    def saturated(self, value: int) -> int:
        return min(max(value, self.low), self.high)

    def defined(self, value: int) -> int | None:
        """Unsigned arithmetic wraps. Signed overflow is undefined."""
        return self.wrapped(value) if self.low == 0 or self.low <= value <= self.high else None

    def literal(self, value: Any) -> str:
        suffix = ("" if self.low else "U") + ("L" if self.bits == 64 else "")
        return f"({value + 1}{suffix} - 1)" if value < 0 and value == self.low else f"{value}{suffix}"


@dataclass(frozen=True)
class Real(Scalar):
    digits: int
    least_exponent: int  # of a normal number

    @cached_property
    def least_normal(self) -> float:
        return math.ldexp(1, self.least_exponent)

    @cached_property
    def largest(self) -> float:
        return math.ldexp(2 - 2.0 ** (1 - self.digits), 1 - self.least_exponent)

    @property
    def same_size_integer(self) -> Integer:
        return next(kind for kind in INTEGERS.values() if kind.size == self.size and kind.low)

    def ulp(self, value: float) -> float:
        exponent = math.frexp(value)[1] - 1 if value else self.least_exponent
        exponent = min(max(exponent, self.least_exponent), 1 - self.least_exponent)
        return math.ldexp(1, exponent + 1 - self.digits)

    def nearest(self, value: float) -> float:
        try:
            return float(struct.unpack(code := f"={self.code}", struct.pack(code, value))[0])
        except OverflowError:
            return math.copysign(math.inf, value)

    def rounded(self, value: Fraction | float, mode: str = "rte") -> float:
        """With shifts, as arithmetic on fractions would take seconds over all tests."""
        top, bottom = value.as_integer_ratio()
        exponent = top.bit_length() - bottom.bit_length()
        if abs(top) << max(-exponent, 0) < bottom << max(exponent, 0):
            exponent -= 1
        last_digit = max(exponent, self.least_exponent) + 1 - self.digits
        steps, rest = divmod(abs(top) << max(-last_digit, 0), step := bottom << max(last_digit, 0))
        rounds_inwards = mode in ("rtz", "rtp" if top < 0 else "rtn")
        if mode == "rte":
            steps += 2 * rest + steps % 2 > step  # a tie goes to the even one
        elif rest and not rounds_inwards:
            steps += 1
        sign = -1.0 if top < 0 else 1.0
        if steps.bit_length() + last_digit <= 2 - self.least_exponent:
            return sign * math.ldexp(steps, last_digit)
        return sign * (self.largest if rounds_inwards else math.inf)

    def literal(self, value: Any) -> str:
        if math.isnan(value):
            return "NAN"
        if math.isinf(value):
            return "INFINITY" if value > 0 else "-INFINITY"
        mantissa, exponent = float(value).hex().split("p")
        return f"{mantissa.rstrip('0')}p{exponent}{'' if self is DOUBLE else 'f'}"

    def shown(self, value: Any) -> str:
        """With the fewest digits that tell it from its neighbours."""
        texts = (f"{value:.{digits}g}" for digits in range(min(self.digits // 3, 6), 18))
        return next((text for text in texts if self.nearest(float(text)) == value), str(value))


INTEGERS = {
    name: Integer(name, code)
    for name, code in zip(
        ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"), "bBhHiIqQ", strict=True
    )
}
INT = INTEGERS["int"]
FLOAT = Real("float", "f", 24, -126)
DOUBLE = Real("double", "d", 53, -1022)
HALF = Real("half", "e", 11, -14)
