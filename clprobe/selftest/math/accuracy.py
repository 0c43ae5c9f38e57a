"""The `math` suite: allows of each float built-in what the specification allows."""

import math
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Any

from clprobe.selftest.math import arguments, batches
from clprobe.selftest.math.builtins import BUILTINS, HALF_ULPS, ROUNDED, USUAL_HALF_ULPS, Builtin
from clprobe.selftest.math.calls import CallTest, Case, Miss, Traits
from clprobe.selftest.math.scalars import DOUBLE, FLOAT, HALF, INT, Real, Scalar
from clprobe.selftest.records import Impact

WIDTHS = (1, 3, 4, 8, 16)

_ORDINARY_SIZES = (2.0**-20, 2.0**24)
_ZERO_SIGN_IS_FREE_IF_EMBEDDED = ("add", "subtract", "multiply", "fma")
_SLOWEST_TO_BUILD = ("lgamma", "tgamma", "pown double")
_SLOW_TO_BUILD = ("pow", "pown", "powr", "rootn", "atan2 double", "atan2pi double")
_LONG_CODE = re.compile(r"pow|rootn|gamma|rem|fmod|erfc|a(sin|cos)h|(^|_)(sin|cos|tan|sincos)\b")
_MPMATH_LOCK = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Bounded(CallTest):
    builtin: Builtin
    real: Real

    def cases(self, traits: Traits, seed: int) -> list[Case]:
        names = tuple(self.arguments)
        if self.width > 1:
            return arguments.for_vectors(self.builtin, self.real, names, seed)
        return arguments.for_scalars(self.builtin, self.real, names, seed, traits.is_simulator)

    def judge(self, cases: Sequence[Case], results: Sequence[Any], traits: Traits) -> Miss | None:
        traits = traits.for_halves if self.real is HALF else traits
        bound = self.bound(traits)
        excesses = [
            self._excess(case, result, traits, bound) for case, result in zip(cases, results, strict=True)
        ]
        wrong = [index for index, excess in enumerate(excesses) if excess]
        if not wrong:
            return None

        def importance(index: int) -> tuple[bool, float]:
            return self._impact(cases[index], excesses[index]) == "ordinary", -_distance_from_one(
                cases[index]
            )

        worst = max(wrong, key=importance)
        case, result = cases[worst], results[worst]
        expected, allowed, condition = self._allowed(case, result, traits)
        is_a_zeros_sign = not self.builtin.gives_int and result == 0 == self._reference(case)
        if is_a_zeros_sign:
            allowed += "; the conformance suite accepts a zero of either sign"
        is_an_edge = is_a_zeros_sign or math.isinf(_distance_from_one(case))
        rule = "OpenCL C: Edge Case Behavior" if is_an_edge else "OpenCL C: Relative Error as ULPs"
        if self.builtin.gives_int or not self.builtin.ulp:
            rule = "OpenCL C: Built-in Functions"
        # Once every digit is wrong, a larger error is no worse.
        ulp = None if self.builtin.gives_int else min(max(excesses), 2.0**self.real.digits)
        impact = self._impact(case, excesses[worst])
        return Miss(worst, len(wrong), allowed, condition, impact, rule, expected, ulp)

    def _impact(self, case: Case, excess: float) -> Impact:
        """Ordinary code is hit where usual arguments give a usual result with half of its digits wrong."""
        least, most = _ORDINARY_SIZES
        wanted = self._reference(case) or 0
        is_usual = all(value == 0 or least <= abs(value) <= most for value in (*case, wanted))
        if wanted == 0 and self.builtin.ulp > ROUNDED:  # mostly a result that is too small for any type
            is_usual = is_usual and 0 in case
        is_far_off = excess > 2 ** (self.real.digits / 2) + self.builtin.ulp
        return "ordinary" if is_usual and is_far_off else "corner"

    def bound(self, traits: Traits) -> float:
        builtin = self.builtin
        if self.real is DOUBLE:
            return builtin.double_ulp or builtin.ulp
        if self.real is HALF and builtin.ulp > ROUNDED:
            full, embedded = HALF_ULPS.get(builtin.name.split()[0], USUAL_HALF_ULPS)
            return embedded if traits.is_embedded else full
        if traits.is_embedded and builtin.ulp > ROUNDED and builtin.name not in ("degrees", "radians"):
            return 3 if builtin.name in ("divide", "reciprocal") else max(builtin.ulp, 4)
        return 1 if builtin.ulp == ROUNDED and not traits.rounds_to_nearest else builtin.ulp

    def _excess(self, case: Case, result: Any, traits: Traits, bound: float) -> float:
        """0 for a result that is allowed; else the more, the further it is off."""
        wanted, real = self._reference(case), self.real
        error = self._error(case, wanted, result, traits, bound)
        if not error or real is DOUBLE:
            return error
        if traits.is_embedded and (self.builtin.only_in_span and not self.builtin.name.startswith("half_")):
            return 0  # the geometric functions have no bound there
        if not traits.has_infinities and not all(abs(value) <= real.largest for value in (*case, wanted)):
            return 0
        if traits.flushes_denormals:
            for flushed in _flushed(case, real):
                wanted = self._reference(flushed)
                if self.builtin.picks and wanted == 0 and result in case and abs(result) < real.least_normal:
                    return 0
                tiny = real.least_normal * (1 + bound * real.ulp(1))
                is_tiny = wanted is not None and not self.builtin.gives_int and abs(wanted) < tiny
                skips_denormals = self.builtin.name == "nextafter" and abs(result) == real.least_normal
                is_flushed_result = is_tiny and (result == 0 or skips_denormals)
                if is_flushed_result or not self._error(flushed, wanted, result, traits, bound):
                    return 0
        return error

    def _error(self, case: Case, wanted: Any, result: Any, traits: Traits, bound: float) -> float:
        builtin, real = self.builtin, self.real
        if wanted is None or builtin.gives_int:
            return 0 if wanted in (None, result) else math.inf
        if bound <= ROUNDED and type(wanted) is Fraction:
            wanted = real.rounded(wanted)
        if isinstance(wanted, float) and (not math.isfinite(wanted) or wanted == result):
            is_same = wanted == result or (math.isnan(wanted) and math.isnan(result))
            is_free = builtin.any_zero or (
                traits.is_embedded and real is not DOUBLE and builtin.name in _ZERO_SIGN_IS_FREE_IF_EMBEDDED
            )
            has_signed_zero = wanted == 0 and not is_free and (bound <= ROUNDED or case[0] == 0)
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
        try:
            size = abs(float(wanted))
        except OverflowError:
            size = real.largest if abs(wanted) / 2 <= real.largest else math.inf
        if size / 2 > real.largest:
            return math.inf
        spacing = real.ulp(size)
        if isinstance(wanted, float):
            return abs(result - wanted) / spacing
        # With whole numbers, as fractions would take a second over all tests.
        result_top, result_bottom = result.as_integer_ratio()
        wanted_top, wanted_bottom = wanted.as_integer_ratio()
        spacing_top, spacing_bottom = spacing.as_integer_ratio()
        top = abs(result_top * wanted_bottom - wanted_top * result_bottom) * spacing_bottom
        bottom = result_bottom * wanted_bottom * spacing_top
        return float(min(top, bottom * 10**300) / bottom)

    def _reference(self, case: Case) -> Any:
        builtin = self.builtin
        try:
            value = builtin.reference(self.real, *case) if builtin.takes_type else builtin.reference(*case)
        except ValueError:
            return math.nan
        except OverflowError:
            return math.inf
        if builtin.is_relation and value is not None:
            return (-1 if self.width > 1 else 1) if value else 0
        is_inexact = self.real is DOUBLE and (builtin.double_ulp or builtin.ulp) > ROUNDED
        if is_inexact and all(number and math.isfinite(number) for number in (value, *case)):
            return _precisely(builtin, case)
        return value

    def _allowed(self, case: Case, result: Any, traits: Traits) -> tuple[Any, str, str]:
        """The best result, and all that are allowed: in words, and in C."""
        wanted, real, bound = self._reference(case), self.real, self.bound(traits)
        if self.builtin.gives_int:
            return wanted, str(wanted), f"{{r}} == {wanted}"
        if isinstance(wanted, float) and math.isnan(wanted):
            return wanted, "NaN", "isnan({r}) != 0"
        nearest = real.rounded(wanted) if isinstance(wanted, Fraction) else real.nearest(wanted)
        if nearest == result == 0:
            has_sign = "signbit({r})" if math.copysign(1, nearest) < 0 else "!signbit({r})"
            return nearest, real.shown(nearest), f"{{r}} == 0 && {has_sign}"
        if math.isinf(nearest) or (bound <= ROUNDED and not self.builtin.absolute):
            return nearest, real.shown(nearest), f"{{r}} == {real.literal(nearest)}"
        if self.builtin.absolute:
            slack, words = self.builtin.absolute(*case), f"within {self.builtin.absolute(*case):.3g}"
        else:
            slack = bound * real.ulp(float(abs(wanted)))
            ulps = math.inf if math.isnan(result) else self._ulps(wanted, result)
            words = f"within {bound:g} ulp" + (f", not {ulps:,.3g}" if ulps < 1e3 else "")
        low, high = (
            real.rounded(Fraction(wanted) + sign * Fraction(slack), mode)
            for sign, mode in ((-1, "rtp"), (1, "rtn"))
        )
        condition = f"{{r}} >= {real.literal(low)} && {{r}} <= {real.literal(high)}"
        return nearest, f"{real.shown(nearest)} {words}", condition


def _distance_from_one(case: Case) -> float:
    """How far the arguments are from 1, in powers of two."""
    return sum(abs(math.log2(abs(value))) if value and math.isfinite(value) else math.inf for value in case)


@cache
def _mpmath() -> Any:
    import mpmath

    mpmath.mp.prec = 90
    return mpmath.mp


@cache  # the widths of one built-in share their arguments
def _precisely(builtin: Builtin, case: Case) -> Fraction:
    with _MPMATH_LOCK:  # its functions change the shared precision while they work
        context = _mpmath()
        values = map(context.mpf, case)
        value = (
            builtin.precise(context, *values) if builtin.precise else getattr(context, builtin.name)(*values)
        )
    mantissa, exponent = abs(value).man_exp
    whole, shift = int(-mantissa if value < 0 else mantissa), max(int(exponent), -3000)
    return Fraction(whole << max(shift, 0), 1 << max(-shift, 0))


def _flushed(case: Case, real: Real) -> Iterator[Case]:
    """Each denormal argument may be taken as it is, or as a zero of either sign."""
    return product(
        *((value, 0.0, -0.0) if 0 < abs(value) < real.least_normal else (value,) for value in case)
    )


@cache
def calls() -> list[CallTest]:
    return [
        _call(builtin, real, width)
        for real, builtin, width in product((FLOAT, DOUBLE, HALF), BUILTINS, WIDTHS)
        if (real is FLOAT or not builtin.only_float)
        and not (builtin.is_geometric and (width > 1 or real is HALF))
    ]


def _call(builtin: Builtin, real: Real, width: int) -> Bounded:
    suffix, integer = str(width) if width > 1 else "", real.same_size_integer
    expression = re.sub(r"\bT(?=\d)", real.name, builtin.expression or f"{builtin.name}(x)")
    expression = expression.replace("_I(", f"_{integer.name}{suffix}(")
    expression = expression.replace("_U(", f"_u{integer.name}{suffix}(")
    words = set(re.findall(r"\w+", expression))
    result: Scalar = INT if builtin.gives_int else real
    return Bounded(
        name=f"{builtin.name} {real.name}{suffix}",
        family=builtin.name,
        expression=expression,
        arguments={name: INT if name == "k" else real for name in "xyzk" if name in words},
        result=integer if builtin.is_relation and width > 1 else result,
        width=width,
        locals=f"{real.name}{suffix} t;" if "t" in words else f"int{suffix} n;" if "n" in words else "",
        program=_program(builtin, real, width),
        build_cost=width * (2 if real is DOUBLE else 1) * (10 if _LONG_CODE.search(builtin.name) else 1),
        builtin=builtin,
        real=real,
    )


def _program(builtin: Builtin, real: Real, width: int) -> str:
    """A GPU's compiler inlines a built-in once for each lane, and its time grows faster than the program.

    tests/benchmarks/vendor_builds.py shows which are slow.
    """
    name = f"{builtin.name} {real.name}"
    if name in _SLOWEST_TO_BUILD or builtin.name in _SLOWEST_TO_BUILD:
        return f"{name}{width}" if width > 4 else name
    return name if name in _SLOW_TO_BUILD or builtin.name in _SLOW_TO_BUILD else ""


SUITE = batches.suite_of("math", calls, per_program=20)
