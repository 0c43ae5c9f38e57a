"""Failures as people have reported them, on a driver that really fails in that way."""

import os
import socket

import pytest
from rig import GPU, NVIDIA, compile_c, unprivileged

AMD = (GPU, "vendor=Advanced Micro Devices, Inc.", "pci_bus=1")
CRASHES = "__attribute__((constructor)) void f(void) { *(volatile int *)8 = 1; }"


def library(rig, name, source="int f(void) { return 0; }", *options):
    path = rig.write(name, "")
    return compile_c(path, "-shared", "-fPIC", rig.write("library.c", source), *options)


def rocm(rig, *settings):
    rig.card("0000:01:00.0", vendor=0x1002, driver="amdgpu")
    rig.write("root/dev/kfd", "")
    rig.register("amdocl64", rig.faulty_library("libamdocl64.so", *AMD, *settings))


def fixes(report):
    return " ".join(problem["fix"] for problem in report["problems"])


@pytest.mark.slow
def test_a_crashing_layer_is_blamed_and_not_the_drivers(with_driver):
    rig = with_driver("oclgrind")
    with_driver("rusticl")
    env = {"OPENCL_LAYERS": library(rig, "liblayer.so", CRASHES)}
    report = rig.json("doctor", status=1, env=env)
    problem = report.problem("layer-broken")
    assert problem["verified"] and problem["fix"] == "unset OPENCL_LAYERS" and "disabled" not in fixes(report)
    assert rig.apply(problem, "clprobe devices", env) == 0


@pytest.mark.slow
def test_an_older_libstdcxx_first_on_the_path(with_driver):
    rig = with_driver("oclgrind")
    old = library(rig, "conda/lib/libstdc++.so.6", "int f;", "-Wl,-soname,libstdc++.so.6").parent
    env = {"LD_LIBRARY_PATH": f"/opt/mine:{old}"}
    report = rig.json("doctor", status=1, env=env)
    assert report.problem("library-shadowed")["fix"] == "export LD_LIBRARY_PATH=/opt/mine"
    assert "disabled" not in fixes(report) + fixes(rig.json("devices", status=1, env=env))


@pytest.mark.parametrize(
    ("settings", "env", "fix"),
    [
        (["devices=0", "need=ROC_ENABLE_PRE_VEGA"], {}, "export ROC_ENABLE_PRE_VEGA=1"),
        (["context=crash", "need=HSA_ENABLE_SDMA"], {}, "export HSA_ENABLE_SDMA=0"),
        (
            ["kernel=crash", "hate=HSA_OVERRIDE_GFX_VERSION"],
            {"HSA_OVERRIDE_GFX_VERSION": "12.0.1"},
            "unset HSA_OVERRIDE_GFX_VERSION",
        ),
        (
            ["devices=0", "hate=ROCR_VISIBLE_DEVICES"],
            {"ROCR_VISIBLE_DEVICES": "3"},
            "unset ROCR_VISIBLE_DEVICES",
        ),
    ],
)
@pytest.mark.slow
def test_a_variable_brings_an_amd_card_back(rig, settings, env, fix):
    rocm(rig, *settings)
    problem = rig.json("vecadd", "--type", "gpu", status=1, env=env)["problems"][-1]
    assert (problem["fix"], problem["verified"]) == (fix, True)


@pytest.mark.slow
def test_intels_runtime_on_a_newer_kernel(rig):
    rig.card("0000:00:02.0", vendor=0x8086, kind=0x030000, model=0x46A6, driver="i915")
    settings = GPU, "vendor=Intel(R) Corporation", "no_platform", "need=OverrideGpuAddressSpace"
    rig.register("intel", rig.faulty_library("libigdrcl.so", *settings))
    problem = rig.json("devices", status=1).problem("no-device")
    assert problem["verified"] and rig.apply(problem, "clprobe devices --type gpu") == 0


@pytest.mark.slow
def test_a_missing_compiler_library_is_not_the_fault_of_the_users_file(rig):
    rig.write("root/.dockerenv", "")
    rig.driver("cuda", *NVIDIA, "build_error=-11", "log=", "dlopen=libnvidia-nvvm.so.9")
    report = rig.json("build", rig.write("k.cl", "kernel void k(global int *a) { *a = 1; }"), status=1)
    (problem,) = report["problems"]
    assert "libnvidia-nvvm.so.9" in problem["message"] and "container toolkit" in problem["fix"]


@pytest.mark.slow
def test_a_library_that_is_missing_and_then_off_the_path(rig):
    rocm(rig, "devices=0", "dlopen=libamd_comgr.so.9")
    assert "libamd_comgr.so.9" in rig.json("doctor", status=1).problem("gpu-unserved")["fix"]
    folder = library(rig, "root/opt/rocm-6.1/lib/libamd_comgr.so.9").parent
    problem = rig.json("doctor", status=1).problem("library-off-path")
    assert (problem["fix"], problem["verified"]) == (f"export LD_LIBRARY_PATH={folder}", True)


@pytest.mark.parametrize(
    ("error", "state", "words"),
    [
        (-6, {"pid": 4242, "free": 200 << 20}, "filled by trainer (pid 4242, 79 GiB)"),
        (-33, {"pid": 4242, "mode": 3}, "exclusive mode, and held by trainer (pid 4242"),
        (-6, {"crash": 1}, "CL_OUT_OF_HOST_MEMORY"),
    ],
)
@pytest.mark.slow
def test_a_card_that_another_process_holds(rig, error, state, words):
    rig.card("0000:01:00.0")
    rig.driver("cuda", *NVIDIA, f"context_error={error}")
    for command in ("check", "doctor"):
        report = rig.json(command, status=1, env=rig.nvml(**state))
        problem = report.problem("device-busy")
        assert words in problem["message"] and "process" in problem["fix"]
        assert "install" not in fixes(report).lower() and "SECRET" not in str(report)


@pytest.mark.slow
def test_an_unknown_cause_is_called_unknown_and_an_intermittent_fault_earns_no_fix(rig):
    rig.driver("bad", "context_error=-9999")
    problem = rig.json("vecadd", status=1, env={"LD_LIBRARY_PATH": "/opt/mine"}).problem("device-failed")
    assert "unknown" in problem["evidence"][-1] and "LD_LIBRARY_PATH" in problem["evidence"][-1]
    rig.driver("bad", "context_error=-9999", "once")
    problem = rig.json("vecadd", status=1, env={"LD_LIBRARY_PATH": "/opt/mine"}).problem("device-failed")
    assert "intermittent" in problem["evidence"][-1] and not problem["verified"]


@pytest.mark.slow
def test_a_mali_board_is_not_sent_to_a_cpu(rig, tool):
    node = rig.write("root/dev/mali0", "")
    env = {"LD_LIBRARY_PATH": rig.faulty_library("libmali.so", GPU, "vendor=ARM").parent}
    report = rig.json("doctor", status=1, env=env)
    assert "pocl" not in fixes(report) and report.problem("driver-unregistered")["verified"]
    assert rig.apply(report.problem("no-driver"), "clprobe devices --type gpu", env) == 0
    rig.faulty_library("libmali.so", GPU, "vendor=ARM", "enumerate_error=-6")
    node.chmod(0)
    problem = rig.json("devices", status=1, env=env, under=unprivileged(tool)).problem("no-device")
    assert "cannot open /dev/mali0" in problem["message"]


@pytest.mark.parametrize("folder", ["run/opengl-driver/etc/OpenCL/vendors", "usr/share/OpenCL/vendors"])
@pytest.mark.slow
def test_an_icd_in_another_folder(rig, folder):
    rig.write(f"root/{folder}/gpu.icd", f"{rig.faulty_library('libgpu.so', GPU)}\n")
    problem = rig.json("devices", status=1).problem("no-device")
    assert problem["verified"] and rig.apply(problem, "clprobe devices") == 0


@pytest.mark.slow
def test_pocls_cache_disk_is_full(pocl, tool, need):
    full = "mkdir full && mount -t tmpfs -o size=64k none full && POCL_CACHE_DIR=$PWD/full"
    need(pocl.execute(tool("unshare"), "-rm", "true").status == 0, "a mount namespace")
    outcome = pocl.shell(
        f"unshare -rm sh -c '{full}; export POCL_CACHE_DIR; clprobe doctor; clprobe autoconf --no-logs'"
    )
    assert "error[pocl-cache-unusable]" in outcome.out and "disk is full" in outcome.out
    assert outcome.status == 1 and "-UHAVE" not in outcome.out and "reinstall" not in outcome.err


def test_amd_cards_that_differ_only_in_their_domain(rig):
    for domain in range(4):
        rig.card(f"000{domain}:01:00.0", vendor=0x1002, driver="amdgpu")
    rig.driver("rocm", *AMD[:2], "devices=4", "topology=1", "extensions=cl_amd_device_attribute_query")
    assert rig.json("check", "--min-devices", 4).ids == []


@pytest.mark.slow
def test_check_tells_of_a_lost_card_and_of_drivers_that_clash(rig):
    for bus in (1, 2):
        rig.card(f"0000:0{bus}:00.0")
    rig.driver("cuda", *NVIDIA, "clash")
    rig.driver("other", "clash")
    assert "0000:02:00.0" in rig.json("check", "--type", "gpu", status=1).problem("gpu-unserved")["message"]
    assert "drivers-conflict" in rig.json("check", "--type", "gpu", "--strict", status=1).ids


@pytest.mark.slow
def test_one_bad_card_does_not_fail_its_driver(rig):
    rig.driver("cuda", *NVIDIA, "devices=2", "context_error=-9999", "bad_device=1")
    report = rig.json("doctor", status=1)
    assert report["drivers"][0]["state"] == "ok" and "other cards" in report.problem("device-failed")["fix"]


@pytest.mark.slow
def test_the_report_names_nobody_and_keeps_its_fences(rig):
    rig.card("0000:01:00.0")
    rig.driver("cuda", *NVIDIA[:2], "name=```<b>@all", "driver_version=580.1", "no_compiler")
    env = {
        "CUDA_VISIBLE_DEVICES": "GPU-12345678-1234-1234-1234-123456789abc",
        "LD_LIBRARY_PATH": f"/home/zoe/lib:/scratch/someone/{socket.gethostname()}",
        "USER": "someone",
        "API_TOKEN": "SECRET",
    }
    text = rig.run("doctor", "--report", status=1, env=env).out
    for private in (
        "zoe",
        "someone",
        f"/{socket.gethostname()}",
        "12345678",
        "SECRET",
        os.fspath(rig.folder),
    ):
        assert private not in text
    assert (
        "````text\nFAILED  0:0 ```<b>@all" in text
        and "0000:01:00.0  kernel driver nvidia" in text
        and "driver 580.1" in text
    )
