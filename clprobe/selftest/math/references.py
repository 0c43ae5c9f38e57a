"""Float built-ins in Python's doubles, with the special values of C99's Annex F and of OpenCL C.

Those that must be correctly rounded give a Fraction. None stands for an undefined result.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from math import copysign, inf, isfinite, isinf, isnan, nan
from typing import Any

from clprobe.selftest.math.scalars import DOUBLE, Real

Value = float | Fraction


def exactly(operation: Callable[..., Any]) -> Callable[..., Value]:
    """Floats give the infinities, the NaNs and the sign of a zero."""

    def reference(*values: float) -> Value:
        exact = operation(*map(Fraction, values)) if all(map(isfinite, values)) else 0
        result: Value = exact or operation(*values)
        return result

    return reference


def divide(x: float, y: float) -> Value:
    if y == 0:
        return nan if x == 0 or isnan(x) else copysign(inf, x) * copysign(1, y)
    return exactly(lambda a, b: a / b)(x, y)


def fma(x: float, y: float, z: float) -> Value:
    if isfinite(x) and isfinite(y) and not isfinite(z):
        return z  # the product cannot overflow
    return exactly(lambda a, b, c: a * b + c)(x, y, z)


def fdim(x: float, y: float) -> Value:
    return 0.0 if x <= y else exactly(lambda a, b: a - b)(x, y)


def ldexp(x: float, k: int) -> Value:
    return Fraction(x) * Fraction(2) ** min(max(k, -3000), 3000) if x and isfinite(x) else x


def whole(rounding: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: copysign(rounding(x), x) if isfinite(x) else x


def half_away(x: float) -> int:
    return math.trunc(abs(x)) + (abs(x) % 1 >= 0.5)


def fract(t: Real, x: float) -> Value:
    if not isfinite(x) or x == 0:
        return x if isnan(x) else copysign(0, x)
    return min(Fraction(x) % 1, Fraction(1 - t.ulp(0.5))) or 0.0


def nextafter(t: Real, x: float, y: float) -> float:
    if t is DOUBLE or isnan(x) or isnan(y) or x == y:
        return math.nextafter(x, y)
    if x == 0:
        return copysign(t.ulp(0), y)
    word = t.same_size_integer.unsigned
    (bits,) = word.unpack(t.pack([x]))
    return float(t.unpack(word.pack([bits + (1 if (y > x) == (x > 0) else -1)]))[0])


def logarithm(function: Callable[[float], float], pole: float = 0) -> Callable[[float], float]:
    return lambda x: -inf if x == pole else function(x)


def atanh(x: float) -> float:
    return copysign(inf, x) if abs(x) == 1 else math.atanh(x)


def sinh(x: float) -> float:
    return copysign(inf, x) if abs(x) > 710.4758600739439 else math.sinh(x)


def tgamma(x: float) -> float:
    return copysign(inf, x) if abs(x) < 5.6e-309 else math.gamma(x)


def lgamma(x: float) -> float | None:
    """Only where a wrong value is beyond doubt, as the specification gives it no accuracy."""
    if isinf(x) or (x <= 0 and x.is_integer()):
        return inf
    return math.lgamma(x) if isnan(x) or 0.01 < x < 1000 else None


def sign_of_gamma(x: float) -> int | None:
    if not isfinite(x) or (x <= 0 and x.is_integer()):
        return None
    return -1 if x < 0 and math.floor(x) % 2 else 1


def logb(x: float) -> float:
    if x == 0 or not isfinite(x):
        return -inf if x == 0 else abs(x)
    return math.frexp(x)[1] - 1.0


def ilogb(x: float) -> int | None:
    if isinf(x):
        return 2**31 - 1
    return math.frexp(x)[1] - 1 if x and not isnan(x) else None  # for these a device has two choices


def sinpi(x: float) -> float:
    turn = math.remainder(x, 2)
    return math.sin(math.pi * (copysign(1, turn) - turn if abs(turn) > 0.5 else turn))


def cospi(x: float) -> float:
    return math.sin(math.pi * (0.5 - abs(math.remainder(x, 2))))


def tanpi(x: float) -> float:
    cosine = cospi(x)
    return sinpi(x) / cosine if cosine else copysign(inf, sinpi(x))


def power(x: float, y: float) -> float:
    try:
        return inf * _sign_of_power(x, y) if x == 0 and y < 0 else math.pow(x, y)
    except OverflowError:
        return inf * _sign_of_power(x, y)


def _sign_of_power(x: float, y: float) -> float:
    return copysign(1, x) if isfinite(y) and y % 2 == 1 else 1


def powr(x: float, y: float) -> float:
    is_indeterminate = (y == 0 and (x == 0 or isinf(x))) or (x == 1 and isinf(y))
    return nan if x < 0 or isnan(x) or isnan(y) or is_indeterminate else power(abs(x), y)


def rootn(x: float, k: int) -> float:
    if k == 0 or (x < 0 and k % 2 == 0):
        return nan
    return copysign(power(abs(x), 1 / k), x if k % 2 else 1)


def rsqrt(x: float) -> float:
    return 1 / math.sqrt(x) if x else copysign(inf, x)


def quotient_bits(x: float, y: float) -> int | None:
    if not (isfinite(x) and isfinite(y) and y):
        return None
    quotient = round(Fraction(x) / Fraction(y))
    return -(-quotient % 128) if quotient < 0 else quotient % 128


def chosen(
    choose: Callable[..., float], key: Callable[[float], Any] = float
) -> Callable[[float, float], float]:
    """fmax and its relatives ignore a NaN."""
    return lambda x, y: y if isnan(x) else x if isnan(y) else choose(x, y, key=key)


def if_finite(function: Callable[..., float | None]) -> Callable[..., float | None]:
    return lambda *values: function(*values) if all(map(isfinite, values)) else None


def smoothstep(low: float, high: float, x: float) -> float | None:
    if high - low < 0.01:
        return None
    share = min(max((x - low) / (high - low), 0), 1)
    return share * share * (3 - 2 * share)
