"""The `math` suite: chooses each built-in's arguments, and allows what the specification allows."""

import math
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import product
from random import Random
from typing import Any

from clprobe.measure.selftest import batches
from clprobe.measure.selftest.builtins import BUILTINS, ROUNDED, Builtin
from clprobe.measure.selftest.calls import Call, Case, Miss, Traits
from clprobe.measure.selftest.scalars import DOUBLE, FLOAT, INT, Real

# A double's reference costs about twenty times a float's.
_RANDOM_CASES = {"float": 1200, "double": 160}
_ON_A_SIMULATOR = 40
_INTEGERS = (0, 1, -1, 2, -2, 3, -3, 4, 127, -128, 1100, -1100, 2**31 - 1, -(2**31))
_MPMATH_LOCK = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Bounded(Call):
    builtin: Builtin
    real: Real

    def cases(self, traits: Traits, random: Random) -> list[Case]:
        names, real = list(self.arguments), self.real
        specials = (_INTEGERS if name == "k" else _specials(real, len(names)) for name in names)
        cases = [] if self.builtin.only_in_span else list(product(*specials))
        count = _ON_A_SIMULATOR if traits.is_simulator else _RANDOM_CASES[real.name]
        for place in range(count // len(names) // (1 if self.builtin.ulp > ROUNDED else 4)):
            anywhere = place % 3 == 0 and not self.builtin.only_in_span
            cases.append(
                tuple(
                    random.randint(-40, 40) if name == "k" else self._random(random, anywhere)
                    for name in names
                )
            )
        if len(names) == 1 and names != ["k"] and not traits.is_simulator:
            cases += [(value,) for value in self._below_powers_of_two(random, count // 80)]
        return cases

    def _below_powers_of_two(self, random: Random, count: int) -> Iterator[float]:
        """Errors peak there, and that is where libraries change from one approximation to the next."""
        low, high = self.builtin.span
        for edge in (sign * 2.0**exponent for exponent in range(-2, 8) for sign in (1, -1)):
            if low <= edge <= high:
                yield from (self.real.nearest(edge * (1 - random.random() / 256)) for _ in range(count))

    def _random(self, random: Random, anywhere: bool) -> float:
        if not anywhere:
            return self.real.nearest(random.uniform(*self.builtin.span))
        reach = random.choice((30, -self.real.least_exponent))
        return self.real.nearest(math.ldexp(random.uniform(-1, 1), random.randint(-reach, reach)))

    def judge(self, cases: Sequence[Case], results: Sequence[Any], traits: Traits) -> Miss | None:
        excesses = [self._excess(case, result, traits) for case, result in zip(cases, results, strict=True)]
        wrong = [place for place, excess in enumerate(excesses) if excess]
        if not wrong:
            return None

        def severity(place: int) -> tuple[bool, float]:
            is_ordinary = all(self.real.least_normal <= abs(value) < math.inf for value in cases[place])
            return is_ordinary, excesses[place]

        worst = max(wrong, key=severity)
        return Miss(worst, len(wrong), *self._allowed(cases[worst], results[worst], traits))

    def bound(self, traits: Traits) -> float:
        builtin = self.builtin
        if self.real is DOUBLE:
            return builtin.double_ulp or builtin.ulp
        if traits.is_embedded and builtin.ulp > ROUNDED and builtin.name not in ("degrees", "radians"):
            return 3 if builtin.name in ("divide", "reciprocal") else max(builtin.ulp, 4)
        return 1 if builtin.ulp == ROUNDED and not traits.rounds_to_nearest else builtin.ulp

    def _excess(self, case: Case, result: Any, traits: Traits) -> float:
        """0 for a result that is allowed; else the more, the further it is off."""
        wanted, real = self._reference(case), self.real
        error = self._error(case, wanted, result, traits)
        if not error or real is DOUBLE:
            return error
        if traits.is_embedded and (self.builtin.only_in_span and not self.builtin.name.startswith("half_")):
            return 0  # the geometric functions have no bound there
        if not traits.has_infinities and not all(abs(value) <= real.largest for value in (*case, wanted)):
            return 0
        if traits.flushes_denormals:
            for flushed in _flushed(case, real):
                wanted = self._reference(flushed)
                is_tiny = wanted is not None and abs(wanted) < real.least_normal * (
                    1 + self.bound(traits) * 2**-23
                )
                skips_denormals = self.builtin.name == "nextafter" and abs(result) == real.least_normal
                if (is_tiny and (result == 0 or skips_denormals)) or not self._error(
                    flushed, wanted, result, traits
                ):
                    return 0
        return error

    def _error(self, case: Case, wanted: Any, result: Any, traits: Traits) -> float:
        builtin, real, bound = self.builtin, self.real, self.bound(traits)
        if wanted is None or builtin.gives_int:
            return 0 if wanted in (None, result) else math.inf
        if bound <= ROUNDED and isinstance(wanted, Fraction):
            wanted = real.rounded(wanted)
        if isinstance(wanted, float) and (not math.isfinite(wanted) or wanted == result):
            is_same = wanted == result or (math.isnan(wanted) and math.isnan(result))
            has_signed_zero = wanted == 0 and not builtin.any_zero and (bound <= ROUNDED or case[0] == 0)
            if is_same and has_signed_zero:
                return float(math.copysign(1, wanted) != math.copysign(1, result))
            return 0 if is_same else math.inf
        if math.isnan(result):
            return math.inf
        ulps = self._ulps(wanted, result)
        if builtin.absolute:
            return 0 if abs(result - wanted) <= builtin.absolute(*case) else ulps
        return 0 if bound > ROUNDED and ulps <= bound else max(ulps, ROUNDED)

    def _ulps(self, wanted: Any, result: float) -> float:
        real = self.real
        if math.isinf(result):  # it counts as the number after the largest
            if (result > 0) != (wanted > 0):
                return math.inf
            last_step = Fraction(real.ulp(real.largest))
            short_by = Fraction(real.largest) + last_step - abs(Fraction(wanted))
            return float(short_by / last_step) if short_by > 0 else 0
        if abs(wanted) > 2 * Fraction(real.largest):
            return math.inf
        spacing = real.ulp(float(min(abs(wanted), real.largest)))
        if isinstance(wanted, float):
            return abs(result - wanted) / spacing
        return float(min(abs(Fraction(result) - wanted) / Fraction(spacing), 10**300))

    def _reference(self, case: Case) -> Any:
        builtin = self.builtin
        try:
            value = builtin.reference(self.real, *case) if builtin.takes_type else builtin.reference(*case)
        except ValueError:
            return math.nan
        except OverflowError:
            return math.inf
        is_inexact = self.real is DOUBLE and (builtin.double_ulp or builtin.ulp) > ROUNDED
        if is_inexact and all(number and math.isfinite(number) for number in (value, *case)):
            return _precisely(builtin, case)
        return value

    def _allowed(self, case: Case, result: Any, traits: Traits) -> tuple[str, str]:
        wanted, real, bound = self._reference(case), self.real, self.bound(traits)
        if self.builtin.gives_int:
            return str(wanted), f"{{r}} == {wanted}"
        if isinstance(wanted, float) and math.isnan(wanted):
            return "NaN", "isnan({r}) != 0"
        nearest = real.rounded(wanted) if isinstance(wanted, Fraction) else real.nearest(wanted)
        if nearest == result == 0:
            has_sign = "signbit({r})" if math.copysign(1, nearest) < 0 else "!signbit({r})"
            return real.shown(nearest), f"{{r}} == 0 && {has_sign}"
        if math.isinf(nearest) or (bound <= ROUNDED and not self.builtin.absolute):
            return real.shown(nearest), f"{{r}} == {real.literal(nearest)}"
        if self.builtin.absolute:
            slack, words = self.builtin.absolute(*case), f"give or take {self.builtin.absolute(*case):.3g}"
        else:
            slack = bound * real.ulp(float(abs(wanted)))
            ulps = math.inf if math.isnan(result) else self._ulps(wanted, result)
            words = f"within {bound:g} ulp" + (f", not {ulps:,.3g}" if ulps < 1e3 else "")
        low, high = (
            real.rounded(Fraction(wanted) + sign * Fraction(slack), mode)
            for sign, mode in ((-1, "rtp"), (1, "rtn"))
        )
        return (
            f"{real.shown(nearest)} {words}",
            f"{{r}} >= {real.literal(low)} && {{r}} <= {real.literal(high)}",
        )


@cache
def _mpmath() -> Any:
    import mpmath

    mpmath.mp.prec = 90
    return mpmath.mp


def _precisely(builtin: Builtin, case: Case) -> Fraction:
    with _MPMATH_LOCK:  # its functions change the shared precision while they work
        context = _mpmath()
        values = map(context.mpf, case)
        value = (
            builtin.precise(context, *values) if builtin.precise else getattr(context, builtin.name)(*values)
        )
    mantissa, exponent = abs(value).man_exp
    return (-1 if value < 0 else 1) * int(mantissa) * Fraction(2) ** max(int(exponent), -3000)


def _flushed(case: Case, real: Real) -> Iterator[Case]:
    """Each denormal argument may be taken as it is, or as a zero of either sign."""
    return product(
        *((value, 0.0, -0.0) if 0 < abs(value) < real.least_normal else (value,) for value in case)
    )


@cache
def _specials(real: Real, arguments: int) -> list[float]:
    """Fewer for more arguments, as all their combinations are tried."""
    sizes = [0.0, 1.0, math.inf, real.largest, real.ulp(0)]
    if arguments < 3:
        sizes += [0.5, 2.0, 3.0, 2.5, real.least_normal]
    if arguments < 2:
        whole = 2.0 ** (real.digits - 1)  # from here on, every number is
        sizes += [
            0.25,
            1.5,
            10.0,
            100.0,
            math.pi,
            math.pi / 2,
            math.pi / 4,
            math.e,
            whole - 0.5,
            whole + 1,
            2 * whole,
        ]
        sizes += [
            1 - real.ulp(0.5),
            1 + real.ulp(1),
            0.5 - real.ulp(0.25),
            real.least_normal - real.ulp(0),
            1e-10,
            1e10,
        ]
    return [math.nan, *(sign * real.nearest(size) for size in sizes for sign in (1, -1))]


@cache
def calls() -> list[Call]:
    all_calls: list[Call] = []
    for real, builtin in product((FLOAT, DOUBLE), BUILTINS):
        if real is DOUBLE and builtin.only_float:
            continue
        expression = re.sub(r"\bT(?=\d)", real.name, builtin.expression or f"{builtin.name}(x)")
        words = set(re.findall(r"\w+", expression))
        all_calls.append(
            Bounded(
                name=f"{builtin.name} {real.name}",
                expression=expression.replace("(U)", "(ulong)" if real is DOUBLE else "(uint)"),
                arguments={name: INT if name == "k" else real for name in "xyzk" if name in words},
                result=INT if builtin.gives_int else real,
                locals=f"{real.name} t;" if "t" in words else "int n;" if "n" in words else "",
                builtin=builtin,
                real=real,
            )
        )
    return all_calls


SUITE = batches.suite_of("math", calls, per_program=16)
