"""Trouble on the way to an answer is never the answer."""

import pytest

FLAGS = "-DHAVE_OPENCL -DHAVE_ATTRIBUTE_OPENCL_UNROLL_HINT -DHAVE_ATTRIBUTE_UNUSED -DHAVE_BUILTIN_EXPECT"
FLAGS += " -DHAVE_PRAGMA_UNROLL"


@pytest.mark.slow
def test_few_file_descriptors_give_the_same_flags(cpu):
    outcome = cpu.shell("ulimit -n 20; clprobe autoconf -j 4")
    assert (outcome.status, outcome.out) == (0, FLAGS)


def test_one_shortage_flips_nothing(rig):
    rig.driver("tight", "build_error=-6", "once", "marker=__builtin_expect")
    assert rig.run("autoconf", "--probe", "builtin_expect").out == "-DHAVE_BUILTIN_EXPECT"


@pytest.mark.parametrize(
    ("fault", "marker", "cause"),
    [
        ("build_error=-6", "#pragma unroll", "CL_OUT_OF_HOST_MEMORY"),
        ("build_error=-5", "#pragma unroll -1", "CL_OUT_OF_RESOURCES"),
        ("kernel_error=-4", "#pragma unroll", "CL_MEM_OBJECT_ALLOCATION_FAILURE"),
        ("build=full_disk", "#pragma unroll", "No space left"),
    ],
)
@pytest.mark.slow
def test_lasting_trouble_gives_no_flags(rig, fault, marker, cause):
    rig.driver("tight", fault, f"marker={marker}")
    old = rig.write("flags.txt", "old")
    report = rig.json("autoconf", "--probe", "pragma_unroll", "-o", old, status=1)
    assert (report["flags"], old.read_text(), report["probes"][0]["outcome"]) == ("", "old", "undecided")
    problem = report.problem("probe-undecided")
    assert "HAVE_PRAGMA_UNROLL" in problem["message"] and cause in problem["message"]
    assert "reinstall" not in problem["fix"]


@pytest.mark.slow
def test_a_twin_that_meets_trouble_is_not_refused(rig):
    rig.driver("tight", "build_error=-6", "marker=kernel void twin")
    rig.write("own/invented.cl", "#pragma frobnicate\nconstant int x = 1;")
    assert rig.run("autoconf", "--probe-dir", "own", "--probe", "invented", status=1).out == ""


@pytest.mark.slow
def test_a_crash_is_no_only_if_the_baseline_works_after_it(rig):
    rig.driver("dying", "build=crash", "marker=control_")
    rig.write("own/fatal.cl", "constant int control_ = 1;")
    report = rig.json("autoconf", "--probe-dir", "own", "--probe", "fatal", status=1)
    assert "a trivial kernel fails as well" in report.problem("probe-undecided")["message"]


@pytest.mark.slow
def test_a_device_in_exclusive_mode_gives_the_serial_answers(rig):
    rig.driver("exclusive", "exclusive")
    assert rig.run("autoconf", "-j", "4").out == FLAGS


@pytest.mark.slow
def test_a_small_work_group_limit(pocl):
    env, names = (
        {"POCL_MAX_WORK_GROUP_SIZE": 1},
        ["int32_atomics", "byte_stores", "attribute_reqd_work_group_size"],
    )
    report = pocl.json("autoconf", *(f"--probe={name}" for name in names), env=env)
    assert [each["outcome"] for each in report["probes"]] == ["yes"] * 3
    kernel = "kernel void probe(global int *in, global int *out) { out[0] = get_local_size(0); }"
    pocl.write("own/four.cl", f"/* clprobe\nwork_items = 4\nexpect = [4]\n*/\n{kernel}")
    report = pocl.json("autoconf", "--probe-dir", "own", "--probe", "four", env=env, status=1)
    assert "the device allows 1" in report.problem("probe-undecided")["message"]


def test_a_crash_that_another_probe_left_behind_is_no_answer(rig, quick_backend):
    rig.driver("fragile", "kernel=crash", "skip=1")  # the second launch of each process
    report = rig.json("autoconf", "--probe", "int64", "-j", 1)
    assert report["flags"] == "-DHAVE_INT64" and report.ids == ["driver-crashed"]
