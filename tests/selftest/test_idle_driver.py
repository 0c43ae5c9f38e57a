"""Nothing passes on a driver that runs a trivial kernel, but only pretends to run the one under test."""

import pytest

from clprobe.selftest.generated.suite import kernels

slow = pytest.mark.slow

ALL_BUT_TRIVIAL = "spare=out[0] = in[0] * in[1];"  # probes/opencl.cl, on which the other answers depend
WITHOUT_A_KERNEL = {"copies", "fills"}
# Every answer is one that a buffer might hold by chance.
PROBES = {"zero": 0, "ones": -1, "same_as_input": 7}


def outcomes(rig, *arguments):
    tests = rig.json("selftest", *arguments, status=1)["results"][0]["tests"]
    return {test["name"]: test["outcome"] for test in tests if test["outcome"] != "skipped"}


@pytest.mark.parametrize(
    "names",
    [
        "language",
        "images",
        pytest.param("contexts", marks=slow),
        "isnan float,sqrt float4,clz int,rotate uchar4",
        pytest.param("integer", marks=slow),
        pytest.param("math", marks=slow),
    ],
)
def test_a_suite(rig, quick_backend, names):
    rig.driver("idle", "idle_kernel", ALL_BUT_TRIVIAL, "devices=2", "extensions=cl_khr_fp64")
    found = outcomes(rig, "--only", names)
    assert found and {name for name in found if found[name] != "failed"} <= WITHOUT_A_KERNEL


@pytest.mark.parametrize(
    ("family", "fault"),
    [("random_private", "idle_kernel"), pytest.param("random_barriers", "idle_group", marks=slow)],
)
def test_a_generated_kernel(rig, quick_backend, family, fault):
    name = next(name for name, kernel in kernels(0).items() if name.startswith(family) and kernel.groups > 1)
    rig.driver("card")
    rig.json("selftest", "--only", name)  # so it is none of those that the real driver gets wrong
    rig.driver("card", fault, ALL_BUT_TRIVIAL)
    assert outcomes(rig, "--only", name) == {name: "failed"}


@slow
@pytest.mark.parametrize(("name", "kernel"), [("memory", "fill"), ("memory", "check"), ("traffic", "burn")])
@pytest.mark.parametrize("fault", ["idle_kernel", "idle_group"])
def test_one_kernel_of_the_hardware_suites(rig, fault, name, kernel):
    rig.driver("idle", fault, f"only_kernel={kernel}")
    duration = ["--duration", 1e-6] * (name != "memory")
    assert list(outcomes(rig, "--only", name, "--memory", "128KiB", *duration).values()) == ["failed"]


@slow
def test_a_users_probes(rig):
    for name, answer in PROBES.items():
        kernel = f"kernel void probe(global int *in, global int *out) {{ out[0] = {answer}; }}"
        rig.write(f"probes/{name}.cl", f"/* clprobe\ninput = [7]\nexpect = [{answer}]\n*/\n{kernel}\n")
    rig.driver("card")
    rig.json("selftest", "--only", "probes", "--probe-dir", "probes")
    rig.driver("card", "idle_kernel", ALL_BUT_TRIVIAL)
    assert outcomes(rig, "--only", "probes", "--probe-dir", "probes") == dict.fromkeys(PROBES, "failed")


@slow
def test_the_built_in_probes(rig):
    rig.driver("idle", "idle_kernel", ALL_BUT_TRIVIAL)
    assert [each["name"] for each in rig.json("autoconf")["probes"] if each["supported"]] == ["opencl"]


@pytest.mark.parametrize("width", [1, pytest.param(4, marks=slow)])
def test_the_last_work_group_of_vecadd(rig, width):
    rig.driver("idle", "idle_group")
    size = 64 * width + 1  # the last group has one element
    report = rig.json("vecadd", "--size", size, "--local-size", 64, "--width", width, status=1)
    assert [each["index"] for each in report["results"][0]["first_mismatches"]] == [size - 1]


@slow
@pytest.mark.parametrize(
    ("measure", "faults"),
    [
        ("memory", ["idle_kernel", "only_kernel=fill"]),
        ("memory", ["idle_kernel", "only_kernel=memory_16"]),
        ("memory", ["idle_group", "only_kernel=memory_1"]),
        ("fp32", ["idle_kernel", "only_kernel=fp32_16"]),
        ("fp64", ["idle_kernel", "only_kernel=fp64_1"]),
        ("launch", ["idle_kernel", "only_kernel=launch"]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else value,
)
def test_one_kernel_of_bench(rig, measure, faults):
    rig.driver("idle", *faults, "extensions=cl_khr_fp64", f"memory={16 << 20}")
    report = rig.json("bench", "--only", measure, status=1)
    (result,) = report["results"]
    assert len(result["failed"]) == 1 and not any(result["spread"].values()) and "wrong-result" in report.ids
