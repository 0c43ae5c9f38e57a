"""The float built-ins that are tested, with their accuracy ("Relative Error as ULPs"). A new one is one row."""
# ruff: noqa: E501
# fmt: off

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from clprobe.selftest.math import references as r

ROUNDED = 0.5  # correctly

# The bounds of the inexact built-ins for halves, in the full and in the embedded profile.
USUAL_HALF_ULPS = (2, 3)
HALF_ULPS: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("divide", "reciprocal", "rsqrt"), (1, 1)),
    "sqrt": (1.5, 1.5),
    **dict.fromkeys(("cbrt", "cos", "cospi", "degrees", "radians", "sin", "sincos", "sinpi"), (2, 2)),
    "tan": (2.5, 3),
    **dict.fromkeys(("erf", "erfc", "tgamma"), (4, 4)),
    **dict.fromkeys(("pow", "pown", "powr", "rootn"), (4, 5)),
}


class Builtin(NamedTuple):
    name: str
    ulp: float
    reference: Callable[..., Any]
    # In C, if it is not name(x). x, y and z have the type T, and k is an int. `t` and `n` take further results.
    # I and U are the integer types of T's size.
    expression: str = ""
    # With mpmath, for doubles, if it is not the function of the same name.
    precise: Callable[..., Any] | None = None
    span: tuple[float, float] = (-10, 10)  # where most random arguments lie
    double_ulp: float | None = None  # if it differs
    only_in_span: bool = False
    only_float: bool = False
    gives_int: bool = False
    is_relation: bool = False  # it gives 0 or 1; in a vector, 0 or -1
    is_geometric: bool = False  # it takes whole vectors, and is not tested at further widths
    takes_type: bool = False  # the reference gets it first
    any_zero: bool = False  # the sign of a zero result is free
    # It compares, and then gives an argument. The comparison may flush a denormal that is then given unchanged.
    # The conformance suite refuses that of fmax and its relatives.
    picks: bool = False
    absolute: Callable[..., float] | None = None  # the error allowed, in place of `ulp`


B = Builtin
UNIT = (-1.0, 1.0)
POSITIVE = (0.0, 20.0)
A = "(T4)(x, y, z, 1)"
C = "(T4)(z, x, y, 2)"


def _half(name: str, reference: Callable[..., Any], span: tuple[float, float], expression: str = "") -> Builtin:
    return B(f"half_{name}", 8192, reference, expression, span=span, only_in_span=True, only_float=True, any_zero=True)


def _geometric(name: str, ulp: float, double_ulp: float, expression: str, formula: Callable[..., Any], operations: int = 0) -> Builtin:
    """`formula` takes math or mpmath first."""
    absolute = (lambda *values: max(2, *map(abs, values)) ** 2 * operations * 2**-23) if operations else None
    return B(name, ulp, lambda *values: formula(math, *values), expression, formula, double_ulp=double_ulp, only_in_span=True, only_float=not double_ulp, any_zero=True, absolute=absolute, is_geometric=True)


def _relation(name: str, holds: Callable[..., Any], arguments: str = "x, y") -> Builtin:
    return B(name, 0, holds, f"{name}({arguments})", gives_int=True, is_relation=True)


def _length(m: Any, x: Any, y: Any, z: Any) -> Any:
    return m.sqrt(x * x + y * y + z * z + 1)


def _distance(m: Any, x: Any, y: Any, z: Any) -> Any:
    return _length(m, x - z, y - x, z - y)


BUILTINS = (
    B("add", ROUNDED, r.exactly(lambda x, y: x + y), "x + y"),
    B("subtract", ROUNDED, r.exactly(lambda x, y: x - y), "x - y"),
    B("multiply", ROUNDED, r.exactly(lambda x, y: x * y), "x * y"),
    B("divide", 2.5, r.divide, "x / y", double_ulp=ROUNDED),
    B("reciprocal", 2.5, lambda x: r.divide(1.0, x), "1 / x", double_ulp=ROUNDED),
    B("acos", 4, math.acos, span=UNIT),
    B("acosh", 4, math.acosh, span=(1, 10)),
    B("acospi", 5, lambda x: math.acos(x) / math.pi, precise=lambda m, x: m.acos(x) / m.pi, span=UNIT),
    B("asin", 4, math.asin, span=UNIT),
    B("asinh", 4, math.asinh),
    B("asinpi", 5, lambda x: math.asin(x) / math.pi, precise=lambda m, x: m.asin(x) / m.pi, span=UNIT),
    B("atan", 5, math.atan),
    B("atan2", 6, math.atan2, "atan2(x, y)"),
    B("atan2pi", 6, lambda x, y: math.atan2(x, y) / math.pi, "atan2pi(x, y)", lambda m, x, y: m.atan2(x, y) / m.pi),
    B("atanh", 5, r.atanh, span=UNIT),
    B("atanpi", 5, lambda x: math.atan(x) / math.pi, precise=lambda m, x: m.atan(x) / m.pi),
    B("cbrt", 2, math.cbrt, precise=lambda m, x: m.sign(x) * m.cbrt(abs(x))),
    B("ceil", ROUNDED, r.whole(math.ceil)),
    B("clamp", 0, r.if_finite(lambda x, y, z: min(max(x, y), z) if y <= z else None), "clamp(x, y, z)", any_zero=True, picks=True),
    B("copysign", 0, lambda x, y: None if math.isnan(y) else math.copysign(x, y), "copysign(x, y)"),
    B("cos", 4, math.cos),
    B("cosh", 4, math.cosh, span=(-90, 90)),
    B("cospi", 4, r.cospi),
    B("degrees", 2, math.degrees),
    B("erf", 16, math.erf, span=(-5, 5)),
    B("erfc", 16, math.erfc, span=(-3, 11)),
    B("exp", 3, math.exp, span=(-105, 90)),
    B("exp2", 3, math.exp2, precise=lambda m, x: 2**x, span=(-150, 130)),
    B("exp10", 3, lambda x: r.power(10, x), precise=lambda m, x: 10**x, span=(-46, 40)),
    B("expm1", 3, math.expm1),
    B("fabs", 0, abs),
    B("fdim", ROUNDED, r.fdim, "fdim(x, y)"),
    B("floor", ROUNDED, r.whole(math.floor)),
    B("fma", ROUNDED, r.fma, "fma(x, y, z)"),
    B("fmax", 0, r.chosen(max), "fmax(x, y)", any_zero=True),
    B("fmin", 0, r.chosen(min), "fmin(x, y)", any_zero=True),
    B("fmod", 0, math.fmod, "fmod(x, y)"),
    B("fract", ROUNDED, r.fract, "fract(x, &t)", takes_type=True, any_zero=True),
    B("fract floor", ROUNDED, r.whole(math.floor), "(t = 7, (void)fract(x, &t), t)"),
    B("frexp", 0, lambda x: math.frexp(x)[0], "frexp(x, &n)"),
    B("frexp exponent", 0, lambda x: math.frexp(x)[1], "(n = 7, (void)frexp(x, &n), n)", gives_int=True),
    B("hypot", 4, math.hypot, "hypot(x, y)"),
    B("ilogb", 0, r.ilogb, gives_int=True),
    B("ldexp", ROUNDED, r.ldexp, "ldexp(x, k)"),
    B("lgamma", 0, r.lgamma, span=POSITIVE, any_zero=True, absolute=lambda x: max(1, abs(math.lgamma(x))) / 100),
    B("lgamma sign", 0, r.sign_of_gamma, "(n = 7, (void)lgamma_r(x, &n), n)", gives_int=True),
    B("log", 3, r.logarithm(math.log), span=POSITIVE),
    B("log2", 3, r.logarithm(math.log2), precise=lambda m, x: m.log(x) / m.ln2, span=POSITIVE),
    B("log10", 3, r.logarithm(math.log10), span=POSITIVE),
    B("log1p", 2, r.logarithm(math.log1p, pole=-1), span=(-1, 3)),
    B("logb", 0, r.logb),
    B("max", 0, r.if_finite(max), "max(x, y)", any_zero=True, picks=True),
    B("min", 0, r.if_finite(min), "min(x, y)", any_zero=True, picks=True),
    B("maxmag", 0, r.chosen(max, lambda x: (abs(x), x)), "maxmag(x, y)", any_zero=True),
    B("minmag", 0, r.chosen(min, lambda x: (abs(x), x)), "minmag(x, y)", any_zero=True),
    B("mix", 0, lambda x, y, z: x + (y - x) * z, "mix(x, y, z)", span=(0, 1), only_in_span=True, only_float=True, absolute=lambda *values: 1e-3),
    B("modf", 0, lambda x: math.modf(x)[0], "modf(x, &t)"),
    B("modf whole", 0, lambda x: math.modf(x)[1], "(t = 7, (void)modf(x, &t), t)"),
    B("nan", 0, lambda k: math.nan, "nan(convert_U(k))"),
    B("nextafter", 0, r.nextafter, "nextafter(x, y)", takes_type=True, any_zero=True),
    B("pow", 16, r.power, "pow(x, y)", lambda m, x, y: x**y),
    B("pown", 16, r.power, "pown(x, k)", lambda m, x, k: x**k),
    B("powr", 16, r.powr, "powr(x, y)", lambda m, x, y: x**y, span=POSITIVE),
    B("radians", 2, math.radians),
    B("remainder", 0, math.remainder, "remainder(x, y)"),
    B("remquo", 0, math.remainder, "remquo(x, y, &n)"),
    B("remquo quotient", 0, r.quotient_bits, "(n = 7, (void)remquo(x, y, &n), n % 128)", gives_int=True),
    B("rint", ROUNDED, r.whole(round)),
    B("rootn", 16, r.rootn, "rootn(x, k)", lambda m, x, k: m.sign(x) * abs(x) ** (1 / k)),
    B("round", ROUNDED, r.whole(r.half_away)),
    B("rsqrt", 2, r.rsqrt, precise=lambda m, x: 1 / m.sqrt(x), span=POSITIVE),
    B("sign", 0, lambda x: 0.0 if math.isnan(x) else math.copysign(x != 0, x)),
    B("sin", 4, math.sin),
    B("sincos", 4, math.sin, "sincos(x, &t)", lambda m, x: m.sin(x)),
    B("sincos cosine", 4, math.cos, "(t = 7, (void)sincos(x, &t), t)", lambda m, x: m.cos(x)),
    B("sinh", 4, r.sinh, span=(-90, 90)),
    B("sinpi", 4, r.sinpi),
    B("smoothstep", 0, r.smoothstep, "smoothstep(x, y, z)", only_in_span=True, only_float=True, absolute=lambda *values: 1e-5),
    B("sqrt", 3, math.sqrt, span=POSITIVE, double_ulp=ROUNDED),
    B("step", 0, r.if_finite(lambda x, y: float(y >= x)), "step(x, y)"),
    B("tan", 5, math.tan),
    B("tanh", 5, math.tanh),
    B("tanpi", 6, r.tanpi, precise=lambda m, x: m.sinpi(x) / m.cospi(x)),
    B("tgamma", 16, r.tgamma, precise=lambda m, x: m.gamma(x), span=(-36, 36)),
    B("trunc", ROUNDED, r.whole(math.trunc)),
    B("select", 0, lambda x, y, z: y if x < z else x, "select(x, y, convert_I(isless(x, z)))", picks=True),
    _relation("isequal", operator.eq),
    _relation("isnotequal", operator.ne),
    _relation("isgreater", operator.gt),
    _relation("isgreaterequal", operator.ge),
    _relation("isless", operator.lt),
    _relation("islessequal", operator.le),
    _relation("islessgreater", lambda x, y: x < y or x > y),
    _relation("isordered", lambda x, y: not (math.isnan(x) or math.isnan(y))),
    _relation("isunordered", lambda x, y: math.isnan(x) or math.isnan(y)),
    _relation("isfinite", math.isfinite, "x"),
    _relation("isinf", math.isinf, "x"),
    _relation("isnan", math.isnan, "x"),
    _relation("signbit", lambda x: None if math.isnan(x) else math.copysign(1, x) < 0, "x"),
    _relation("isnormal", lambda t, x: t.least_normal <= abs(x) < math.inf, "x")._replace(takes_type=True),
    _geometric("dot", 1, 1, f"dot({A}, {C})", lambda m, x, y, z: x * z + y * x + z * y + 2, operations=7),
    _geometric("cross", 1, 1, f"cross({A}, {C}).s0", lambda m, x, y, z: y * y - z * x, operations=3),
    _geometric("length", 4.75, 9.5, f"length({A})", _length),
    _geometric("distance", 10.5, 13.5, f"distance({A}, {C})", _distance),
    _geometric("normalize", 6, 8.5, f"normalize({A}).s0", lambda m, x, y, z: x / _length(m, x, y, z)),
    _geometric("fast_length", 8195.5, 0, f"fast_length({A})", _length),
    _geometric("fast_distance", 8199.5, 0, f"fast_distance({A}, {C})", _distance),
    _geometric("fast_normalize", 8196, 0, f"fast_normalize({A}).s0", lambda m, x, y, z: x / _length(m, x, y, z)),
    _half("cos", math.cos, (-65536, 65536)),
    _half("sin", math.sin, (-65536, 65536)),
    _half("tan", math.tan, (-65536, 65536)),
    _half("divide", r.divide, (-1000, 1000), "half_divide(x, y)"),
    _half("recip", lambda x: r.divide(1.0, x), (-1000, 1000)),
    _half("exp", math.exp, (-80, 80)),
    _half("exp2", math.exp2, (-120, 120)),
    _half("exp10", lambda x: 10**x, (-35, 35)),
    _half("log", r.logarithm(math.log), POSITIVE),
    _half("log2", r.logarithm(math.log2), POSITIVE),
    _half("log10", r.logarithm(math.log10), POSITIVE),
    _half("powr", r.powr, (0.1, 10), "half_powr(x, y)"),
    _half("rsqrt", r.rsqrt, POSITIVE),
    _half("sqrt", math.sqrt, POSITIVE),
)
