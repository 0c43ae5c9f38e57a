"""What Apple's driver is reported to do, on the stand-in, with a clprobe that is told that it is on macOS."""

import json
import re
import sys

import pytest

AS_ON_MACOS = (
    "import os; real = os.uname(); os.uname = lambda: os.uname_result(('Darwin', *real[1:]))\n"
    "from clprobe.cli.main import main; main()"
)


@pytest.fixture
def mac(rig, quick_backend):
    rig.command = sys.executable, "-c", AS_ON_MACOS
    return rig


def test_a_refusal_with_device_not_available_is_a_no(mac):
    mac.driver("Apple", "build_error=-2", "marker=__builtin_expect", "log=Compile Server Error.")
    flags = mac.run("autoconf", "--probe", "opencl", "--probe", "builtin_expect").out
    assert flags == "-DHAVE_OPENCL -UHAVE_BUILTIN_EXPECT"
    mac.write("k.cl", "kernel void k(global int *a) { *a = __builtin_expect(*a, 0); }")
    assert mac.json("build", "k.cl", status=1).ids == ["build-failed"]


def test_a_compile_server_that_breaks_down_is_no_answer(mac):
    mac.driver("Apple", "build_error=-2", "first_build_works", "log=Compile Server Error.")
    report = mac.json("autoconf", "--probe", "builtin_expect", "--jobs", 1, status=1)
    assert "-UHAVE_BUILTIN_EXPECT" not in (report["flags"] or "") and "probe-undecided" in report.ids


@pytest.mark.slow
def test_tiny_work_groups_for_kernels_with_barriers_fail_nothing(mac):
    mac.driver("Apple", "barrier_limit=1")
    assert mac.run("autoconf", "--probe", "int32_atomics").out == "-DHAVE_INT32_ATOMICS"
    report = mac.json("selftest", "--only", "barrier*,local_*,random_barriers*,ranges,contended_atomics")
    assert {test["outcome"] for test in report["results"][0]["tests"]} == {"passed", "skipped"}


@pytest.mark.parametrize("faults", [None, ["enumerate=crash"], ["devices=0"], ["context_error=-9999"]])
def test_no_linux_advice(mac, faults):
    mac.card("0000:01:00.0")
    if faults:
        mac.driver("Apple", *faults)
    for command in (["doctor"], ["vecadd", "--type", "gpu"]):
        problems = json.dumps(mac.json(*command, status=1)["problems"])
        assert not re.search(r"dmesg|sudo|apt |\.icd|libOpenCL|PCI|LD_|PoCL|POCL|/dev/|NVIDIA", problems), (
            problems
        )
