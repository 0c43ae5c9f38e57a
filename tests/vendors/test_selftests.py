"""Our own kernels on the vendors' compilers, and the self-tests on a device that flushes denormals."""

import json
import re

import pytest
from rig import PROJECT

from clprobe.selftest.generated import suite as generated
from clprobe.selftest.language.suite import EXERCISES

pytestmark = pytest.mark.slow
PATIENT = "--timeout", 600
# The other widths only repeat a built-in. The benchmark builds them.
VECTORS = [f"* {real}{width}" for real in ("float", "double", "half") for width in (3, 4, 8, 16)]
VECTORS += [f"* {sign}{name}4" for sign in ("", "u") for name in ("char", "short", "int", "long")]
UNBUILT = re.compile(
    r"does not build|while (building|compiling)|cl(Build|Compile|Link)Program|clCreateKernel"
)
MESA_CANNOT_LINK = ["sin", "cos", "tan", "sincos", "half_sin", "half_cos", "half_tan", "remquo"]


def self_tests(vendor, skipped, *more):
    only = "--only", "math,integer,language,images", "--skip", ",".join([*VECTORS, *skipped])
    report = vendor.json("selftest", *only, *more, *PATIENT, status=1)
    return {test["name"]: test for test in report["results"][0]["tests"]}


@pytest.mark.parametrize("vendor", ["zink"], indirect=True)
def test_a_device_that_flushes_denormals_fails_only_what_the_table_says(vendor):
    vendor.libclc = None  # the table is of Debian's own build
    tests = self_tests(vendor, [])
    bad = {name: test for name, test in tests.items() if test["outcome"] in ("failed", "undecided")}
    assert {name: test["message"] for name, test in bad.items() if not test["known"]} == {}
    unbuilt = {name.split()[0] for name, test in bad.items() if UNBUILT.search(test["message"])}
    assert unbuilt <= {*MESA_CANNOT_LINK, "fma"} and tests["select float"]["outcome"] == "passed"


@pytest.mark.parametrize("vendor", ["neo-skylake", "neo-arc", "rocm", "radeonsi"], indirect=True)
def test_the_self_tests_build(vendor):
    """Where nothing is computed, a built-in that does not build leaves its whole program undecided."""
    vendor.write("own/broken.cl", "kernel void k(global int *a) { *a = nothing; }\n")
    skipped = [*EXERCISES, *(MESA_CANNOT_LINK if vendor.driver_name == "radeonsi" else ())]
    tests = self_tests(vendor, skipped, "--only", "broken", "--probe-dir", "own")
    unbuilt = {name: test["message"] for name, test in tests.items() if UNBUILT.search(test["message"])}
    assert unbuilt.pop("broken") and unbuilt == {}


def test_the_generated_kernels_build(vendor):
    """Not by `selftest`, which would shrink each kernel where the device computes nothing."""
    paths = [vendor.write(f"{name}.cl", kernel.source) for name, kernel in generated.kernels(0).items()]
    assert len(vendor.json("build", *paths, *PATIENT)["files"]) == len(paths)


@pytest.mark.parametrize(
    ("command", "kernel"),
    [
        ("selftest --only memory --memory 4MiB", "memory"),
        *(
            (f"selftest --only {load} --memory 4MiB --duration 0.2", "burn")
            for load in ("traffic", "doubles")
        ),
        ("selftest --only ranges,separate_linking", "exercises"),
        ("vecadd --size 1024", "vecadd"),
    ],
)
def test_the_other_kernels_build(vendor, command, kernel):
    # On radeonsi with no card, the search for the cause of wrong results can stall until the timeout.
    vendor.execute(*vendor.command, "devices", *PATIENT)  # a first start may take longer than that
    limit = ("--timeout", 20) if vendor.driver_name == "radeonsi" else PATIENT
    outcome = vendor.execute(*vendor.command, *command.split(), *limit, "--json", "-v")
    is_skipped = "doubles" in command and "no cl_khr_fp64" in outcome.out
    assert is_skipped or f"building the {kernel} kernel" in outcome.err
    assert json.loads(outcome.out)["results"] and not UNBUILT.search(outcome.out)


def test_the_kernels_of_bench_build(vendor):
    """Not by `bench`, which takes minutes where nothing is computed."""
    has_doubles = "cl_khr_fp64" in vendor.json("info").devices[0]["properties"]["CL_DEVICE_EXTENSIONS"]
    measures = ["memory", "fp32", *["fp64"] * has_doubles]
    source = (PROJECT / "clprobe/worker/child/bench.cl").read_text()
    paths = [vendor.write(f"{name}.cl", f"#define WITH_{name}\n{source}") for name in measures]
    files = vendor.json("build", *paths, "-DGROUP=256", "-DWORDS=256", "-DSTRIDE=7u", *PATIENT)["files"]
    assert len(files) == len(measures) and all(len(file["kernels"]) > 5 for file in files)
