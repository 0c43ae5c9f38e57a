"""Intel's, AMD's and Mesa's real GPU drivers, with no card."""

import re

import pytest
from clinfo import assert_agreement

pytestmark = pytest.mark.slow
CLEAN = "kernel void k(global int *a) { *a = 1; }\n"


def only(*names):
    return pytest.mark.parametrize("vendor", names, indirect=True)


def test_info_agrees_with_clinfo(vendor):
    assert_agreement(vendor, "clinfo")


def test_info_shows_names_and_not_codes(vendor):
    report, text = vendor.json("info"), vendor.run("info").out
    assert report.ids == [] and report.devices[0]["type"] == "gpu"
    lists = [value for value in report.devices[0]["properties"].values() if isinstance(value, list)]
    assert not re.findall(r"'0x\w+'", str(lists)) and not re.findall(
        r"[a-z] (?:intel|amd|khr|ext)\b| CL_\w+", text.replace("error: CL_", "")
    )


def test_a_clean_file_builds_with_no_warning_and_so_does_its_binary(vendor):
    vendor.write("my dir/k.cl", '#include "part.h"\n#include <other.h>\n' + CLEAN)
    vendor.write("my dir/part.h", ""), vendor.write("inc/other.h", "")
    for arguments in (["my dir/k.cl", "-I", "inc", "-o", "k.bin", "--options=-Werror"], ["k.bin"]):
        report = vendor.json("build", "--strict", *arguments)
        assert (report.ids, report["files"][0]["diagnostics"]) == ([], [])


def test_errors_and_warnings_have_the_right_place(vendor):
    vendor.write("k.cl", '\n#include "part.h"\n#warning mine\n' + CLEAN)
    vendor.write("part.h", "\n\nint f(void) { return nothing; }\n")
    diagnostics = vendor.json("build", "k.cl", "-D", "A=a b", status=1)["files"][0]["diagnostics"]
    places = [
        (each["severity"], each["file"], each["line"]) for each in diagnostics if each["severity"] != "note"
    ]
    assert places == [("error", "part.h", 3), ("warning", "k.cl", 3)]


def test_a_linkers_error_is_the_files(vendor):
    vendor.write("k.cl", "int other(int);\nkernel void k(global int *a) { *a = other(*a); }\n")
    report = vendor.json("build", "k.cl", status=1)
    errors = [each for each in report["files"][0]["diagnostics"] if each["severity"] == "error"]
    assert report.ids == ["build-failed"] and "other" in errors[0]["message"]


@only("neo-skylake", "neo-arc", "rocm", "zink")  # radeonsi crashes on it
def test_too_much_local_memory_is_the_files(vendor):
    body = "local int big[100000]; big[*a] = 1; barrier(CLK_LOCAL_MEM_FENCE); *a = big[a[1]];"
    vendor.write("k.cl", f"kernel void k(global int *a) {{ {body} }}\n")
    outcome = vendor.run("build", "--strict", "k.cl", status=1)
    assert "local memory" in outcome.out + outcome.err and "vendor" not in outcome.err
    assert "<unknown>" not in outcome.out


def test_a_wrong_option_is_no_broken_driver(vendor):
    vendor.write("k.cl", CLEAN)
    report = vendor.json("build", "k.cl", "--options=-bogus", status=1)
    assert (
        report.ids == ["build-failed"]
        and "-bogus" in report["problems"][0]["fix"] + report["files"][0]["log"]
    )


@only("rocm")
def test_the_flags_of_autoconf_build_although_rocm_refuses_undefines(vendor):
    vendor.write("k.cl", CLEAN), vendor.write("flags.txt", "-DHAVE_A -UHAVE_B")
    assert (
        "-UHAVE_B"
        in vendor.json("build", "k.cl", "--options=-UHAVE_B", status=1).problem("build-failed")["fix"]
    )
    vendor.run("build", "--strict", "k.cl", "--flags-file", "flags.txt")


@only("neo-skylake", "neo-arc")
def test_spills(vendor):
    count = 150
    loads = "".join(f"float4 v{i} = a[id + {i} * n];" for i in range(count))
    work = "".join(f"v{i} = v{i} * v{(i + 7) % count} + 1;" for i in range(count))
    stores = "".join(f"a[id + {i} * n] = v{i};" for i in range(count))
    head = "kernel void big(global float4 *a, int n) { int id = get_global_id(0);"
    vendor.write("k.cl", f"{head} {loads} for (int t = 0; t < n; t++) {{ {work} }} {stores} }}\n{CLEAN}")
    kernels = {kernel["name"]: kernel for kernel in vendor.json("build", "k.cl")["files"][0]["kernels"]}
    assert kernels["big"]["spilled"] > 0 and not kernels["k"]["spilled"]


@only("rocm")
def test_an_offline_device_claims_an_impossible_limit(vendor):
    report = vendor.json("doctor", status=1)
    assert report.ids == ["device-failed", "no-working-device"]
    assert not report.problem("device-failed")["verified"]


@only("radeonsi", "zink")
@pytest.mark.parametrize("command", ["doctor", "check"])
def test_mesa_with_libclc_22_is_named(vendor, command):
    vendor.libclc = None
    problem = vendor.json(command, status=1).problem("built-ins-missing")
    assert "Patched Mesa libclc not detected" in " ".join(problem["evidence"])


@only("rocm")
def test_autoconf_blames_a_wrong_option_and_not_the_runtime(vendor):
    assert vendor.json("autoconf", "--options=-cl-bogus", status=1).ids == ["bad-options"]


@only("neo-skylake", "neo-arc", "radeonsi")
def test_a_device_that_computes_nothing_gets_no_made_up_cause(vendor):
    report = vendor.json("doctor", status=1)
    problem = report.problem("wrong-result")
    assert not problem["verified"] and "Do not use this device" in problem["fix"]
    assert report.ids == ["wrong-result", "no-working-device"]


@only("zink")
def test_a_gpu_that_computes_passes_every_command(vendor):
    for command in (
        "devices",
        "doctor",
        "vecadd --from-binary",
        "check --strict",
        "bench --only fp32,launch",
    ):
        assert vendor.json(*command.split()).ids == []
    probes = vendor.json("autoconf", "--all-probes")["probes"]
    assert {probe["outcome"] for probe in probes} <= {
        "yes",
        "build-failed",
        "wrong-result",
        "ignored",
        "crashed",
    }


def test_strict_fails_on_a_warning_also_from_the_cache(vendor):
    vendor.write("k.cl", "kernel void k(global int *a) {\n a[0] == 1;\n}\n")
    vendor.run("build", "k.cl", "--cache-dir", "cache")
    for _ in range(2):
        report = vendor.json("build", "--strict", "k.cl", "--cache-dir", "cache", status=1)
        found = [each for each in report["files"][0]["diagnostics"] if each["severity"] != "note"]
        assert report.ids == ["strict"]
        assert {(each["severity"], each["file"], each["line"]) for each in found} == {("warning", "k.cl", 2)}


def test_strict_passes_a_clean_file(vendor):
    vendor.write("k.cl", CLEAN)
    assert vendor.json("build", "--strict", "k.cl", "-I", ".").ids == []


@only("rocm")
@pytest.mark.parametrize("option", ["-cl-std=CL3.1", "-cl-bogus"])
def test_a_refused_option_is_named(vendor, option):
    vendor.write("k.cl", CLEAN)
    report = vendor.json("build", "k.cl", "-DA", option, status=1)
    assert report.problem("build-failed")["fix"].endswith(f"this option: {option}")
    assert "CL_INVALID_DEVICE" not in report["files"][0]["log"]


@only("neo-arc")
def test_a_linkers_error_comes_first(vendor):
    vendor.write("k.cl", "int other(int);\nkernel void k(global int *a) { *a = other(*a); }\n")
    assert "FAILED  k.cl\nerror: unresolved" in vendor.run("build", "k.cl", status=1).out
