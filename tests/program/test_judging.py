"""The verdict on a launch, from its evidence; and when two results differ."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clprobe.program import signatures
from clprobe.program.replay import checker, judging, sources
from clprobe.program.replay.records import Check, Evidence, KernelBug, Reference, Variation
from clprobe.worker.child import comparing

GROSS = {"memory": 0, "type": "float32", "amount": 0.4, "wrong": 50, "written": 100, "is_reordered": False}
SMALL, FEW = {**GROSS, "amount": 0.005}, {**GROSS, "wrong": 1, "written": 1000}
OVERRUN = {"memory": 0, "offset": 4}
RACE, READ, WRITE, UNSET = (
    Check(KernelBug(fault))
    for fault in ("read-write data race", "invalid read", "invalid write", "use of an unset value")
)
SOUND = Evidence(after=("own",), references=[Reference("one", ("own",), None)])
OVERRUN_TWICE = replace(SOUND, overrun=OVERRUN, references=[SOUND.references[0]._replace(has_overrun=True)])
RANDOM = np.random.default_rng(0)
FLOATS, PIXELS = RANDOM.random(1024, "f") * 100, RANDOM.integers(1, 255, 4096, "B")


def against(difference, **more):
    pair = tuple(Reference(name, ("right",), difference) for name in ("one", "two"))
    return Evidence(
        **{"after": ("own",), "references": list(pair), "agreeing": pair, "check": Check(), **more}
    )


def crashing(**more):
    return against(None, **{"after": None, "has_crashed": True, "crash_alone": "SIGSEGV", **more})


@pytest.mark.parametrize(
    ("evidence", "verdict"),
    [
        (SOUND, "agrees"),
        (Evidence(after=("own",)), "repeats"),
        (Evidence(obstacle="it does not build"), "unchecked"),
        (against(GROSS), "driver-fault"),
        (against(SMALL), "differs"),
        (against(FEW), "differs"),
        (against(GROSS, agreeing=()), "differs"),
        (against(GROSS, check=Check(gap="too slow")), "differs"),
        (against(GROSS, from_saved=GROSS), "differs"),
        (against(GROSS, doubt="a macro"), "differs"),
        (against(GROSS, is_sensitive=True), "agrees"),
        (against(GROSS, references=[*against(GROSS).references, *SOUND.references]), "agrees"),
        (against({**GROSS, "is_reordered": True}, doubt="it uses atomics"), "agrees"),
        (replace(SOUND, check=Check(), variation=Variation("group", GROSS)), "differs"),
        (against(GROSS, variation=Variation("group", GROSS)), "driver-fault"),
        (against(GROSS, variation=Variation("group", GROSS), check=READ), "differs"),
        (against(GROSS, variation=Variation("group", GROSS), check=RACE), "program-bug"),
        (against(GROSS, variation=Variation("run", GROSS), doubt="it uses atomics"), "repeats"),
        (against(GROSS, check=RACE), "program-bug"),
        (against(FEW, check=RACE), "differs"),
        (against(GROSS, check=READ), "differs"),
        (against(GROSS, check=UNSET), "differs"),
        (replace(SOUND, check=RACE), "agrees"),
        (replace(SOUND, check=READ, variation=Variation("filler", GROSS)), "program-bug"),
        (replace(SOUND, check=Check(), variation=Variation("filler", GROSS)), "differs"),
        (replace(SOUND, check=Check(), variation=Variation("unwritten", GROSS)), "program-bug"),
        (replace(SOUND, check=Check(), variation=Variation("run", GROSS)), "differs"),
        (Evidence(after=("own",), check=Check(gap="not installed"), overrun=OVERRUN), "program-bug"),
        (replace(OVERRUN_TWICE, check=Check(gap="too slow")), "program-bug"),
        (replace(SOUND, check=Check(gap="too slow"), overrun=OVERRUN), "differs"),
        (replace(SOUND, check=WRITE, overrun=OVERRUN), "program-bug"),
        (
            replace(SOUND, check=UNSET, variation=Variation("unwritten", GROSS), firm_doubt="padding"),
            "differs",
        ),
        (
            replace(SOUND, check=READ, variation=Variation("filler", GROSS), firm_doubt="padding"),
            "program-bug",
        ),
        (replace(SOUND, from_saved=GROSS, doubt="it uses atomics"), "differs"),
        (replace(SOUND, from_saved={**GROSS, "is_reordered": True}, doubt="it uses atomics"), "agrees"),
        (against(GROSS, from_saved=GROSS, doubt="it uses atomics"), "repeats"),
        (replace(SOUND, check=Check(), overrun=OVERRUN), "differs"),
        (crashing(), "driver-fault"),
        (crashing(check=WRITE), "program-bug"),
        (crashing(check=UNSET), "differs"),
        (crashing(agreeing=()), "differs"),
        (crashing(has_crashed=False), "unchecked"),
    ],
)
def test_who_is_blamed(evidence, verdict):
    assert judging.verdict(evidence, False, evidence.doubt, has_program_failed=False) == verdict


@pytest.mark.parametrize(
    ("check", "verdict"), [(WRITE, "program-bug"), (RACE, "agrees"), (Check(), "agrees")]
)
def test_that_the_program_failed_blames_no_driver(check, verdict):
    assert judging.verdict(replace(SOUND, check=check), False, "", has_program_failed=True) == verdict


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n", ""),
        ("#ifdef cl_khr_fp64\ntypedef double real;\n#endif\n", "cl_khr_fp64"),
        ("#if defined(cl_khr_fp16)\ntypedef half real;\n#endif\n", ""),
        ("#ifdef __NV_CL_C_VERSION\nint x;\n#endif\n", "__NV_CL_C_VERSION"),
        ("y = native_sin(x);", "precision"),
    ],
)
def test_why_sound_devices_may_differ(code, words):
    doubt = sources.doubt(code, ["cl_khr_fp16"], [["cl_khr_fp16", "cl_khr_fp64"]])
    assert words in doubt and bool(doubt) == bool(words)


@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        ("o = a / (n - 4096);", "int32", "divide by 0"),
        ("o = a / (n - 4096);", "float32", ""),
        ("o = a / 4 + b % 8;", "int32", ""),
        ("o = clamp(a, 5000, 100);", "int32", "undefined"),
        ("x = a + 2147480000;", "int32", "overflow"),
        ("x = a * 2654435761u;", "int32", ""),
    ],
)
def test_what_may_be_undefined_is_not_the_optimisers_fault(code, kind, words):
    evidence = against({**GROSS, "type": kind})
    evidence.agreeing = evidence.agreeing[0], evidence.agreeing[1]._replace(is_unoptimised=True)
    doubt = judging.doubt_of(evidence, {"is_exact": True, "memories": []}, code, is_on_gpu=False)
    assert words in doubt and bool(doubt) == bool(words)


@pytest.mark.parametrize(
    ("declaration", "code", "size"),
    [
        ("global float3 *o", "", 4),
        ("global const uchar3 * restrict o", "", 1),
        ("global float4 *o", "float3 x;", 0),
        ("global float *o", "float3 x = vload3(i, o);", 0),
        ("global uchar *o", "*(global double3 *)(o + at) = x;", 8),
        ("global Point *o", "typedef short3 Point;", 2),
        ("global T *o", "-DT=float3", 4),
        ("global T *o", "-DT=float", 0),
    ],
)
def test_which_buffers_have_an_unused_fourth_lane(declaration, code, size):
    assert signatures.padding_in(declaration, code) == size


@pytest.mark.parametrize(
    ("code", "has_one"),
    [
        ("global int count; kernel void k() { count = 1; }", True),
        ("int f(void) { return 1; } float table[2] = {1, 2};", True),
        ("kernel void k() { static global int count; }", True),
        ("struct { int a; } state;", True),
        (
            "constant int n = 1; const sampler_t s = 0; int f(int); static int g() { int x; { x = 1; } }",
            False,
        ),
        ("#define A int x;\ntypedef struct { int a; } T; struct S { int a; }; enum { B = 1 };", False),
    ],
)
def test_variables_that_outlast_a_launch(code, has_one):
    assert sources.has_lasting_variables(code, "-cl-std=CL2.0") == has_one
    assert not sources.has_lasting_variables(code, "")


def difference(folder, found, expected, holds="", is_exact=False):
    for name, data in {"found": found, "expected": expected, "before": np.zeros_like(found)}.items():
        data.tofile(folder / name)
    launch = {
        "memories": [{"holds": holds, "size": found.nbytes, "padding": 0}],
        "before": [folder / "before"],
        "is_exact": is_exact,
    }
    return comparing.difference(launch, [folder / "found"], [folder / "expected"])


def halved(values):
    return np.where(np.arange(values.size) < values.size // 2, values, 0).astype(values.dtype)


@pytest.mark.parametrize(
    ("found", "expected", "is_gross"),
    [
        (FLOATS * np.float32(1.0002), FLOATS, None),
        (FLOATS * np.float32(1.5), FLOATS, True),
        (np.where(FLOATS > 50, np.float32("nan"), FLOATS), FLOATS, True),
        (np.nextafter(np.arange(1.0, 513), 0), np.arange(1.0, 513), None),
        (RANDOM.random(512), RANDOM.random(512), True),
        (PIXELS + RANDOM.integers(0, 2, 4096, "B"), PIXELS, None),
        (halved(PIXELS), PIXELS, True),
        (np.arange(-500_000, 500_000, 1000, "i") + 90, np.arange(-500_000, 500_000, 1000, "i"), None),
        (halved(np.arange(1000, dtype="i")), np.arange(1000, dtype="i"), True),
        (
            np.append(halved(np.arange(999, dtype="i")), np.int32(2**31 - 1)),
            np.append(np.arange(999, dtype="i"), np.int32(2**31 - 1)),
            True,
        ),
        (halved(np.ones(1000, "i")), np.ones(1000, "i"), True),
        (np.append(FLOATS[:-1], np.float32(0.5)), np.append(FLOATS[:-1], np.float32(90)), False),
    ],
)
def test_results_of_unknown_type(tmp_path, found, expected, is_gross):
    found = difference(tmp_path, found, expected)
    assert (found and judging.is_gross(found, False)) == is_gross


def test_integer_code_has_no_rounding(tmp_path):
    numbers = np.arange(1 << 20, (1 << 20) + 8, dtype="i")
    assert difference(tmp_path, numbers ^ (numbers == 1 << 20), numbers, is_exact=True)["wrong"] == 1


@given(
    st.binary(min_size=1, max_size=40),
    st.data(),
    st.sampled_from(["", "float16", "float32", "float64", "uint8"]),
)
def test_any_bytes_can_be_compared_and_equal_ones_never_differ(tmp_path_factory, one, data, holds):
    folder, other = (
        tmp_path_factory.mktemp("bytes"),
        data.draw(st.binary(min_size=len(one), max_size=len(one))),
    )
    one, other = (np.frombuffer(each, "B") for each in (one, other))
    found = difference(folder, one, other, holds)
    assert not difference(folder, one, one, holds) and (not found or 0 < found["amount"] <= 1)


@pytest.mark.parametrize(("items", "group"), [((1000,), (250,)), ((6, 100), (6, 25)), ((257,), (1,))])
def test_the_checker_gets_large_groups_where_the_program_names_none(items, group):
    assert checker.group_for({"items": items, "group": None}) == group
