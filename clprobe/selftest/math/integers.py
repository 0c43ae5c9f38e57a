"""The `integer` suite: built-ins, operators and conversions, each compared exactly. A new one is one row."""
# fmt: off

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from random import Random
from typing import Any, NamedTuple

from clprobe.common.text import Version
from clprobe.selftest.math import batches
from clprobe.selftest.math.calls import CallTest, Case, Miss, Traits
from clprobe.selftest.math.scalars import DOUBLE, FLOAT, INTEGERS, ROUNDINGS, Integer, Real, Scalar
from clprobe.selftest.records import Impact

VECTOR = 4
_RANDOM_CASES = 96
_ON_A_SIMULATOR = 8


class Row(NamedTuple):
    name: str
    expression: str
    # Takes the type, the vector width and the arguments. None: the result is undefined.
    reference: Callable[..., int | None]
    result: str = "same"  # or unsigned, signed, wider
    types: Sequence[str] = tuple(INTEGERS)
    since: Version = (1, 1)
    conformance: Callable[..., int] | None = None  # what Khronos's conformance suite demands, if that differs


def _quotient(t: Integer, x: int, y: int) -> int | None:
    return t.defined(abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)) if y else None


def _remainder(t: Integer, x: int, y: int) -> int | None:
    quotient = _quotient(t, x, y)
    return None if quotient is None else x - quotient * y


def _product(t: Integer, width: int, x: int, y: int) -> int | None:
    overflows_when_promoted = width == 1 and t.bits < 32 and x * y >= 2**31
    return None if overflows_when_promoted else t.defined(x * y)


def _shift(t: Integer, width: int, y: int) -> int:
    """A narrow scalar is promoted to int first, and a vector is not."""
    return y % (t.bits if width > 1 else max(t.bits, 32))


def _rotated(t: Integer, x: int, y: int) -> int:
    twice = t.unsigned.wrapped(x) * ((1 << t.bits) + 1)
    return t.wrapped(twice >> (t.bits - y % t.bits))


def _truth(width: int, holds: bool) -> int:
    true = -1 if width > 1 else 1
    return true if holds else 0


def _is_set(t: Integer, width: int, z: int) -> bool:
    """In a vector, only the top bit counts."""
    return t.signed.wrapped(z) < 0 if width > 1 else z != 0


def _mad24(t: Integer, x: int, y: int, z: int) -> int | None:
    low, high = (-(2**23), 2**23) if t.low else (0, 2**24)
    fits = low <= x < high and low <= y < high and t.defined(x * y) is not None
    return t.defined(x * y + z) if fits else None


def _suites_mad_sat(t: Integer, x: int, y: int, z: int) -> int:
    """For `long`, its reference looks only at the high word, and so lets results near the limits wrap."""
    total = x * y + z
    return t.wrapped(total) if t.name == "long" and total >> 64 in (0, -1) else t.saturated(total)


ROWS = (
    Row("abs", "abs(x)", lambda t, w, x: abs(x), "unsigned"),
    Row("abs_diff", "abs_diff(x, y)", lambda t, w, x, y: abs(x - y), "unsigned"),
    Row("add_sat", "add_sat(x, y)", lambda t, w, x, y: t.saturated(x + y)),
    Row("sub_sat", "sub_sat(x, y)", lambda t, w, x, y: t.saturated(x - y)),
    Row("hadd", "hadd(x, y)", lambda t, w, x, y: (x + y) >> 1),
    Row("rhadd", "rhadd(x, y)", lambda t, w, x, y: (x + y + 1) >> 1),
    Row("clamp", "clamp(x, y, z)", lambda t, w, x, y, z: min(max(x, y), z) if y <= z else None),
    Row("clz", "clz(x)", lambda t, w, x: t.bits - t.unsigned.wrapped(x).bit_length()),
    Row("ctz", "ctz(x)", lambda t, w, x: (x & -x).bit_length() - 1 if x else t.bits, since=(2, 0)),
    Row("popcount", "popcount(x)", lambda t, w, x: t.unsigned.wrapped(x).bit_count(), since=(1, 2)),
    Row("mad_hi", "mad_hi(x, y, z)", lambda t, w, x, y, z: t.defined((x * y >> t.bits) + z)),
    Row("mad_sat", "mad_sat(x, y, z)", lambda t, w, x, y, z: t.saturated(x * y + z),
        conformance=_suites_mad_sat),
    Row("max", "max(x, y)", lambda t, w, x, y: max(x, y)),
    Row("min", "min(x, y)", lambda t, w, x, y: min(x, y)),
    Row("mul_hi", "mul_hi(x, y)", lambda t, w, x, y: x * y >> t.bits),
    Row("rotate", "rotate(x, y)", lambda t, w, x, y: _rotated(t, x, y)),
    Row("upsample", "upsample(x, u)", lambda t, w, x, u: x << t.bits | u, "wider", tuple(INTEGERS)[:6]),
    Row("mul24", "mul24(x, y)", lambda t, w, x, y: _mad24(t, x, y, 0), types=("int", "uint")),
    Row("mad24", "mad24(x, y, z)", lambda t, w, x, y, z: _mad24(t, x, y, z), types=("int", "uint")),
    Row("bitselect", "bitselect(x, y, z)", lambda t, w, x, y, z: t.wrapped(x & ~z | y & z)),
    Row("select", "select(x, y, z)", lambda t, w, x, y, z: y if _is_set(t, w, z) else x),
    Row("add", "x + y", lambda t, w, x, y: t.defined(x + y)),
    Row("subtract", "x - y", lambda t, w, x, y: t.defined(x - y)),
    Row("multiply", "x * y", _product),
    Row("divide", "x / y", lambda t, w, x, y: _quotient(t, x, y)),
    Row("modulo", "x % y", lambda t, w, x, y: _remainder(t, x, y)),
    Row("negate", "-x", lambda t, w, x: t.defined(-x)),
    Row("and", "x & y", lambda t, w, x, y: x & y),
    Row("or", "x | y", lambda t, w, x, y: x | y),
    Row("xor", "x ^ y", lambda t, w, x, y: x ^ y),
    Row("complement", "~x", lambda t, w, x: t.wrapped(~x)),
    Row("shift_left", "x << y", lambda t, w, x, y: t.wrapped(x << _shift(t, w, y))),
    Row("shift_right", "x >> y", lambda t, w, x, y: x >> _shift(t, w, y)),
    Row("less", "x < y", lambda t, w, x, y: _truth(w, x < y), "signed"),
    Row("less_equal", "x <= y", lambda t, w, x, y: _truth(w, x <= y), "signed"),
    Row("greater", "x > y", lambda t, w, x, y: _truth(w, x > y), "signed"),
    Row("greater_equal", "x >= y", lambda t, w, x, y: _truth(w, x >= y), "signed"),
    Row("equal", "x == y", lambda t, w, x, y: _truth(w, x == y), "signed"),
    Row("not_equal", "x != y", lambda t, w, x, y: _truth(w, x != y), "signed"),
    Row("logical_and", "x && y", lambda t, w, x, y: _truth(w, bool(x and y)), "signed"),
    Row("logical_or", "x || y", lambda t, w, x, y: _truth(w, bool(x or y)), "signed"),
    Row("logical_not", "!x", lambda t, w, x: _truth(w, not x), "signed"),
)
# fmt: on


@dataclass(frozen=True, kw_only=True)
class Exact(CallTest):
    reference: Callable[..., Any]
    conformance: Callable[..., int] | None = None
    rule: str

    def cases(self, traits: Traits, seed: int) -> list[Case]:
        types, random = list(self.arguments.values()), Random(f"{seed} {self.name}")
        cases = list(product(*(_edges(scalar, is_alone=len(types) == 1) for scalar in types)))
        for _ in range(_ON_A_SIMULATOR if traits.is_simulator else _RANDOM_CASES):
            cases.append(tuple(_random(scalar, random) for scalar in types))
        if not traits.has_infinities:
            cases = [case for case in cases if all(map(math.isfinite, case))]
        return [case for case in cases if self.reference(*case) is not None]

    def judge(self, cases: Sequence[Case], results: Sequence[Any], traits: Traits) -> Miss | None:
        wrong = [
            index
            for index, (case, result) in enumerate(zip(cases, results, strict=True))
            if result != self.reference(*case)
            and not (self.conformance and result == self.conformance(*case))
        ]
        if not wrong:
            return None
        index = min(wrong, key=lambda index: max(map(abs, cases[index])))
        wanted, pairs = self.reference(*cases[index]), zip(self.arguments.values(), cases[index], strict=True)
        is_ordinary = all(abs(value) <= 2 ** (4 * scalar.size) for scalar, value in pairs)  # half of its bits
        condition = f"{{r}} == {self.result.literal(wanted)}"
        impact: Impact = "ordinary" if is_ordinary else "corner"
        return Miss(index, len(wrong), self.result.shown(wanted), condition, impact, self.rule, wanted)

    def remark(self, cases: Sequence[Case], results: Sequence[Any]) -> str:
        pairs = zip(cases, results, strict=True)
        if self.conformance and any(self.reference(*case) != result for case, result in pairs):
            return (
                "some results wrap, as the conformance suite demands; the specification would saturate them"
            )
        return ""


@cache
def _edges(scalar: Scalar, is_alone: bool) -> list[Any]:
    """A single argument can afford the edges of every type."""
    borders = [value + step for t in INTEGERS.values() for value in (t.low, t.high) for step in (-1, 0, 1)]
    if isinstance(scalar, Real):
        values = [*borders, *(value + 0.5 for value in borders), 0.25, 0.49999997, 1.5, 2.5, 1e30, math.inf]
        return sorted({scalar.nearest(sign * float(value)) for value in values for sign in (1, -1)})
    assert isinstance(scalar, Integer)
    half = 1 << (scalar.bits // 2)
    values = [scalar.low, scalar.low + 1, -2, -1, 0, 1, 2, scalar.bits, half - 1, half, scalar.high // 2 + 1]
    values += [scalar.high - 1, scalar.high]
    if is_alone:  # with the first integers that a float or double cannot hold
        values += [
            *borders,
            *(sign * (2**bits + odd) for bits in (24, 53) for odd in (1, 3) for sign in (1, -1)),
        ]
    return sorted({value for value in values if scalar.low <= value <= scalar.high})


def _random(scalar: Scalar, random: Random) -> Any:
    if isinstance(scalar, Real):
        return scalar.nearest(random.uniform(-1, 1) * 2 ** random.randrange(66))
    assert isinstance(scalar, Integer)
    value = scalar.wrapped(random.getrandbits(scalar.bits))
    return value >> random.choice((0, random.randrange(scalar.bits)))


def _converted(target: Scalar, saturates: bool, mode: str, value: Any) -> Any:
    if isinstance(target, Real):
        return target.rounded(value, mode) if math.isfinite(value) else None
    assert isinstance(target, Integer)
    if isinstance(value, int):
        return target.saturated(value) if saturates else target.defined(value)
    # NaN is not tried: even with saturation, the specification only recommends a result for it.
    whole = ROUNDINGS[mode](min(max(value, -1e30), 1e30))
    return target.saturated(whole) if saturates or target.low <= whole <= target.high else None


def _operations(width: int, suffix: str) -> Iterator[Exact]:
    for row in ROWS:
        names = [name for name in "xyzu" if name in row.expression.rpartition("(")[2]]
        for t in map(INTEGERS.__getitem__, row.types):
            results = {"same": t, "unsigned": t.unsigned, "signed": t.signed}
            same_sign = (other for other in INTEGERS.values() if bool(other.low) == bool(t.low))
            wider = (other for other in same_sign if other.bits == 2 * t.bits)
            yield Exact(
                name=f"{row.name} {t.name}{suffix}",
                family=row.name,
                rule="OpenCL C: Integer Functions" if "(" in row.expression else "OpenCL C: Operators",
                conformance=partial(row.conformance, t) if row.conformance else None,
                expression=row.expression,
                arguments={name: t.unsigned if name == "u" else t for name in names},
                result=results.get(row.result) or next(wider),
                width=width,
                since=row.since,
                reference=partial(row.reference, t, width),
            )


def _conversions(width: int, suffix: str) -> Iterator[Exact]:
    for target, source in product((*INTEGERS.values(), FLOAT, DOUBLE), repeat=2):
        is_to_real = isinstance(target, Real)
        if is_to_real and isinstance(source, Real) and target.size >= source.size:
            continue
        modes = ROUNDINGS if is_to_real or isinstance(source, Real) else [""]
        for saturates, mode in product([False] if is_to_real else [False, True], modes):
            ending = ("_sat" if saturates else "") + (f"_{mode}" if mode else "")
            yield Exact(
                name=f"convert_{target.name}{ending} {source.name}{suffix}",
                family=f"convert{ending}",
                rule="OpenCL C: Explicit Conversions",
                expression=f"convert_{target.name}{suffix}{ending}(x)",
                arguments={"x": source},
                result=target,
                width=width,
                reference=partial(_converted, target, saturates, mode),
            )


@cache
def calls() -> list[CallTest]:
    shapes = (1, ""), (VECTOR, str(VECTOR))
    return [call for kind in (_operations, _conversions) for shape in shapes for call in kind(*shape)]


SUITE = batches.suite_of("integer", calls, per_program=64)
