"""What the self-tests allow, directly."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clprobe.selftest.hardware import stress
from clprobe.selftest.math import accuracy, batches, integers
from clprobe.selftest.math.calls import Traits
from clprobe.selftest.math.scalars import DOUBLE, FLOAT, HALF

CALLS = {call.name: call for call in accuracy.calls()}
FULL, FLUSHING, EMBEDDED = Traits(), Traits(flushes_denormals=True), Traits(is_embedded=True)
TINY = FLOAT.ulp(0)


@given(st.floats(-3e38, 3e38))
def test_rounding_agrees_with_the_hardware(value):
    nearest, down, up = (FLOAT.rounded(Fraction(value), mode) for mode in ("rte", "rtn", "rtp"))
    assert nearest == float(np.float32(value)) and down <= value <= up
    assert up in (down, float(np.nextafter(np.float32(down), np.float32("inf"))))


@pytest.mark.parametrize(
    ("name", "case", "result", "traits", "is_allowed"),
    [
        ("exp2 float", (1.0,), 2 + 3 * FLOAT.ulp(2), FULL, True),
        ("exp2 float", (1.0,), 2 + 4 * FLOAT.ulp(2), FULL, False),
        ("exp2 float", (1.0,), 2 + 4 * FLOAT.ulp(2), EMBEDDED, True),
        ("exp2 float", (200.0,), math.inf, FULL, True),
        ("exp2 float", (200.0,), FLOAT.largest, FULL, False),
        ("exp2 float", (100.0,), math.inf, FULL, False),
        ("exp2 float", (-140.0,), 0.0, FULL, False),
        ("exp2 float", (-140.0,), 0.0, FLUSHING, True),
        ("ceil float", (TINY,), 0.0, FLUSHING, True),
        ("ceil float", (TINY,), 0.0, FULL, False),
        ("select float", (-TINY, 1.0, 0.0), -TINY, FLUSHING, True),  # isless flushes, and select does not
        ("select float4", (TINY, 1.0, 2 * TINY), TINY, FLUSHING, True),
        ("select float", (-TINY, 1.0, 0.0), -TINY, FULL, False),
        ("select float", (-TINY, 1.0, 0.0), TINY, FLUSHING, False),
        ("select float", (-TINY, 1.0, 1.0), -TINY, FLUSHING, False),
        ("select float", (TINY, 1.0, -TINY), 1.0, FLUSHING, False),
        ("select half", (-HALF.ulp(0), 1.0, 0.0), -HALF.ulp(0), Traits(halves_flush_denormals=True), True),
        ("select half", (-HALF.ulp(0), 1.0, 0.0), -HALF.ulp(0), FLUSHING, False),
        ("select double", (-DOUBLE.ulp(0), 1.0, 0.0), -DOUBLE.ulp(0), FLUSHING, False),
        ("max float", (-0.0, -TINY), -TINY, FLUSHING, True),
        ("max float", (-0.0, -TINY), -TINY, FULL, False),
        ("max float", (1.0, TINY), TINY, FLUSHING, False),
        ("max float", (-1.0, TINY), -1.0, FLUSHING, False),
        ("min float", (0.0, TINY), TINY, FLUSHING, True),
        ("clamp float", (-0.0, -TINY, 0.0), -TINY, FLUSHING, True),
        ("fmax float", (-0.0, -TINY), -TINY, FLUSHING, False),  # the conformance suite refuses it
        ("ceil float", (-0.5,), 0.0, FULL, False),
        ("add float", (1.0, 2.0**-24), 1 + 2.0**-23, FULL, False),  # a tie goes to even
        ("sqrt float", (-1.0,), 0.0, FULL, False),
        ("sqrt float", (1.0,), math.nan, FULL, False),
        ("max float", (math.nan, 1.0), 7.0, FULL, True),  # undefined
        ("add float", (-0.0, -0.0), 0.0, FULL, False),
        ("add float", (-0.0, -0.0), 0.0, EMBEDDED, True),
        ("multiply float4", (-1.0, 0.0), 0.0, EMBEDDED, True),
        ("sin float4", (1e-4,), 0.0128, FULL, False),
        ("isless float", (1.0, 2.0), 1, FULL, True),
        ("isless float4", (1.0, 2.0), 1, FULL, False),
        ("isless float4", (1.0, 2.0), -1, FULL, True),
        ("isnotequal float", (math.nan, math.nan), 1, FULL, True),
        ("lgamma float", (5.0,), 3.17, FULL, True),  # the specification gives it no bound
        ("lgamma float", (5.0,), 24.0, FULL, False),
        ("exp2 half", (1.0,), 2 + 2 * HALF.ulp(2), FULL, True),
        ("exp2 half", (1.0,), 2 + 3 * HALF.ulp(2), FULL, False),
        ("exp double", (1.0,), math.e + 3 * DOUBLE.ulp(2), FULL, True),  # math.e is 0.33 ulp too small
        ("exp double", (1.0,), math.e - 3 * DOUBLE.ulp(2), FULL, False),
    ],
)
def test_exactly_what_the_specification_allows(name, case, result, traits, is_allowed):
    assert (CALLS[name].judge([case], [result], traits) is None) == is_allowed


@pytest.mark.parametrize(
    ("names", "sizes"),
    [
        (["exp float", "exp float16", "atan2 float", "log double"], [4]),
        (["exp float", "pow double", "pow double16", "rootn double"], [1, 2, 1]),
        (["lgamma float", "lgamma float3", "tgamma double", "tgamma double4", "tgamma double8"], [2, 2, 1]),
    ],
)
def test_what_is_slow_to_build_shares_no_program_with_other_built_ins(names, sizes):
    assert list(map(len, batches._split([CALLS[name] for name in names], FULL, 20))) == sizes


def test_a_slowdown_is_told_from_noise():
    assert stress.slowdown([100] * 6 + [70] * 6) == pytest.approx(0.3)
    assert stress.slowdown([100, 60, 100, 95] * 4) == 0


# The specification's table "Relative Error as ULPs", for the full profile.
SPECIFIED = {
    2: "cbrt degrees log1p radians rsqrt",
    2.5: "divide reciprocal",
    3: "exp exp2 exp10 expm1 log log2 log10 sqrt",
    4: "acos acosh asin asinh cos cosh cospi hypot sin sincos sinh sinpi",
    5: "acospi asinpi atan atanh atanpi tan tanh",
    6: "atan2 atan2pi tanpi",
    16: "erf erfc pow pown powr rootn tgamma",
}
EXACT_AS_DOUBLE = ("divide", "reciprocal", "sqrt")


@pytest.mark.parametrize("real", [FLOAT, DOUBLE], ids=["float", "double"])
def test_each_bound_is_the_specifications(real):
    bounds = {name: ulp for ulp, names in SPECIFIED.items() for name in names.split()}
    bounds |= dict.fromkeys(EXACT_AS_DOUBLE if real is DOUBLE else (), 0.5)
    calls = {
        call.builtin.name: call
        for call in CALLS.values()
        if call.real is real and not call.builtin.only_in_span
    }
    inexact = {name for name, call in calls.items() if call.bound(FULL) > 0.5} - {"sincos cosine"}
    assert inexact <= bounds.keys() and {name: calls[name].bound(FULL) for name in bounds} == bounds


# Its table for halves, by the bounds of the full and of the embedded profile.
SPECIFIED_FOR_HALVES = {
    (1, 1): "divide reciprocal rsqrt",
    (1.5, 1.5): "sqrt",
    (2, 2): "cbrt cos cospi degrees radians sin sincos sinpi",
    (2, 3): "acos acosh acospi asin asinh asinpi atan atanh atanpi atan2 atan2pi cosh exp exp2 exp10 expm1 "
    "hypot log log2 log10 log1p sinh tanh tanpi",
    (2.5, 3): "tan",
    (4, 4): "erf erfc tgamma",
    (4, 5): "pow pown powr rootn",
}


def test_each_bound_for_halves_is_the_specifications():
    bounds = {name: pair for pair, names in SPECIFIED_FOR_HALVES.items() for name in names.split()}
    assert bounds | {"sincos cosine": bounds["sincos"]} == {
        call.builtin.name: (call.bound(FULL), call.bound(EMBEDDED))
        for call in CALLS.values()
        if call.real is HALF and call.bound(FULL) > 0.5
    }


@pytest.mark.parametrize(("name", "ulps"), [("cos", 4), ("tan", 5), ("erfc", 16)])
def test_a_bound_is_applied(name, ulps):
    exact = getattr(math, name)(1.0)
    inside, outside = (exact + (ulps + more) * FLOAT.ulp(exact) for more in (-0.01, 0.01))
    assert CALLS[f"{name} float"].judge([(1.0,)] * 2, [inside, outside], FULL)[:2] == (1, 1)


@pytest.mark.parametrize(
    ("name", "case", "result", "impact"),
    [
        ("sin float4", (0.005,), 0.01, "ordinary"),
        ("sin float", (0.005,), math.sin(0.005) + 9 * FLOAT.ulp(0.005), "corner"),
        ("sin float", (1e30,), 2.0, "corner"),
        ("sign float", (-0.0,), 0.0, "corner"),
        ("tgamma float", (-190.5,), math.inf, "corner"),
    ],
)
def test_what_ordinary_code_would_meet(name, case, result, impact):
    assert CALLS[name].judge([case], [result], FULL).impact == impact


def test_the_most_ordinary_wrong_input_is_the_one_shown():
    cases = [(math.inf,), (1e30,), (1.5,), (1e-5,)]
    assert CALLS["sin float"].judge(cases, [7.0] * 4, FULL).case_index == 2


@given(st.integers(0, 2**63))
def test_one_vector_mixes_tiny_and_huge_values(seed):
    lanes = [abs(x) for (x,) in CALLS["sin float3"].cases(FULL, seed)[:3]]
    assert min(lanes) <= 0.1 and max(lanes) >= 1000


@pytest.mark.parametrize(
    ("result", "is_allowed", "has_remark"),
    [(2**63 - 1, True, False), (-(2**63), True, True), (0, False, True)],
)
def test_mad_sat_may_follow_the_specification_or_the_conformance_suite(result, is_allowed, has_remark):
    call = next(call for call in integers.calls() if call.name == "mad_sat long")
    given = [(1, 1, 2**63 - 1)], [result]
    assert (call.judge(*given, FULL) is None, bool(call.remark(*given))) == (is_allowed, has_remark)
