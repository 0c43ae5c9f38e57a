import pytest
from rig import POCL, WITHOUT_LINKER


@pytest.mark.slow
def test_passes_on_real_drivers(real):
    (result,) = real.json("vecadd")["results"]
    assert (result["ok"], result["elements"], result["width"], result["mismatches"]) == (True, 800_000, 8, 0)
    assert result["bandwidth_gb_s"] == pytest.approx(12 * 800_000 / result["kernel_s"] / 1e9)
    assert "PASSED" in real.run("vecadd", "--from-binary", "--size", "1001").out


@pytest.mark.parametrize(
    ("size", "width", "elements"),
    [("1", 16, 1), ("17", 1, 17), ("1023", 2, 1023), ("600003", 4, 600_003), ("17M", 8, 17 << 20)],
)
def test_any_size_and_width(cpu, size, width, elements):
    (result,) = cpu.json("vecadd", "--size", size, "--width", width, "--local-size", 7)["results"]
    assert (result["ok"], result["elements"], result["local_size"]) == (True, elements, 7)


def test_from_binary_really_reloads(rig):
    rig.driver("traced")
    rig.run("vecadd")
    assert "binary" not in rig.trace()
    rig.run("vecadd", "--from-binary")
    assert "binary" in rig.trace()


@pytest.mark.slow
def test_one_flipped_bit_fails(rig):
    rig.driver("flips", "flip_bit")
    (result,) = rig.json("vecadd", "--size", 1000, status=1)["results"]
    assert result["mismatches"] == 1 and result["bandwidth_gb_s"] is None
    assert result["first_mismatches"] == [
        {"inputs": "constant", "index": 500, "expected": "502.0", "found": "502.00003"}
    ]
    assert "FAILED" in rig.run("vecadd", status=1).out


@pytest.mark.parametrize(("setting", "inputs"), [("idle_kernel=0", "constant"), ("idle_kernel=1", "random")])
def test_a_kernel_that_does_nothing_fails(rig, setting, inputs):
    rig.driver("idle", setting)
    report = rig.json("vecadd", status=1)
    assert report["results"][0]["mismatches"] > 799_990
    assert [each["inputs"] for each in report["results"][0]["first_mismatches"]] == [inputs] * 5
    assert "never written" in report.problem("wrong-result")["message"]


def test_the_random_pass_catches_what_constants_hide(rig):
    rig.driver("subtle", "constants_only")
    assert rig.json("vecadd", status=1)["results"][0]["first_mismatches"][0]["inputs"] == "random"


def test_a_gpu_is_never_replaced_by_a_cpu(cpu):
    report = cpu.json("vecadd", "--type", "gpu", status=1)
    assert report["results"] == [] and "no GPU" in report.problem("no-device")["message"]


def test_limits_are_stated(rig):
    rig.driver("small", "memory=1200000")
    assert "largest allocation" in rig.refuses("vecadd", "--size", "1T")
    assert "--size 100000" in rig.refuses("vecadd", "--size", "100001")
    assert "above the limit" in rig.refuses("vecadd", "--size", "8", "--local-size", "1M")
    assert "at least 1" in rig.refuses("vecadd", "--size", "0")


@pytest.mark.parametrize(
    ("command", "has_ld"),
    [("vecadd", False), ("autoconf", True), ("doctor", True), ("build k.cl -o k.bin", False)],
)
@pytest.mark.slow
def test_without_a_working_linker_the_path_or_the_packages_are_named(rig, tool, command, has_ld):
    rig.write("k.cl", "kernel void k(global int *a) { a[0] = 1; }")
    if has_ld:  # as on a machine with binutils, but no libraries to link against
        rig.write("bin/ld", "").chmod(0o755)
        rig.driver(POCL, "build_error=-11", "says=ld: cannot find -lgcc")
    else:
        rig.driver(POCL, *WITHOUT_LINKER)
    env = {"PATH": rig.folder / "bin"}
    fixes = [each["fix"] for each in rig.json(*command.split(), status=1, env=env)["problems"]]
    wanted = "apt install binutils gcc libc6-dev" if has_ld else "export PATH="
    assert any(wanted in fix for fix in fixes), fixes


def test_event_times_that_the_hosts_clock_contradicts_are_not_believed(rig):
    rig.driver("apple", "short_events", "delay=5000")
    assert rig.json("vecadd")["results"][0]["kernel_s"] >= 0.005


@pytest.mark.parametrize("command", ["vecadd", "check", "doctor"])
def test_a_driver_that_only_adds_fails(rig, command):
    rig.driver(
        "rusticl",
        "marker=sin(",
        "build_error=-11",
        "log=Internal compilation error: nir_shader not fully linked",
    )
    problem = rig.json(command, status=1).problem("built-ins-missing")
    assert "libclc" in problem["message"] and "libclc" in problem["fix"]
    assert "not fully linked" in problem["evidence"][0]


@pytest.mark.parametrize("function", ["sin", "fma"])
def test_a_wrong_built_in_fails_and_is_named(rig, function):
    wrong = {"sin": "-Dsin(x)=(x)", "fma": "-Dfma(a,b,c)=(a*b)"}[function]
    rig.driver("wrong", f"miscompile={wrong}")
    assert f"computed {function}(" in rig.json("check", status=1).problem("wrong-result")["message"]


def test_fast_maths_is_no_wrong_built_in(rig):
    rig.driver("fast", "miscompile=-cl-fast-relaxed-math")
    assert rig.json("check").ids == []
