import os
import shutil
from ctypes.util import find_library

import pytest
from rig import NVIDIA, WHEEL_FOLDER, compile_c, cpu_driver, real_library, unprivileged


@pytest.mark.slow
def test_a_healthy_machine_gets_a_short_report_and_is_left_alone(pocl):
    pocl.card("0000:03:00.0", vendor=0x1A03, kind=0x030000, driver="ast")
    pocl.card("0000:04:00.0", vendor=0x1002, kind=0x030000, model=0x515E, driver="radeon")
    pocl.card("0000:05:00.0", vendor=0x1234, kind=0x030000, driver="bochs")
    before, env = sorted(pocl.folder.rglob("*")), {"POCL_CACHE_DIR": None}
    outcome = pocl.run("doctor", env=env)
    assert "error[" not in outcome.out and len(outcome.out.splitlines()) < 18 and "libpocl" in outcome.out
    assert sorted(pocl.folder.rglob("*")) == before


@pytest.mark.slow
def test_real_drivers_raise_no_false_alarm(with_driver):
    for name in ("pocl", "rusticl"):  # Intel's runtime and Oclgrind come with the tests
        rig = with_driver(name)
    report = rig.json("doctor", env={"CLPROBE_BUNDLED": None})
    failing = [(each["bundled"], each["state"]) for each in report["drivers"] if each["state"] != "ok"]
    assert (report.ids, failing) == ([], [])


@pytest.mark.slow
@pytest.mark.parametrize("command", ["vecadd", "doctor", "check", "autoconf", "selftest --only loops"])
def test_a_pocl_that_does_not_know_the_processor_is_named(rig, command):
    log = "log=error: unknown target CPU 'generic'"
    rig.driver("Portable Computing Language", "build_error=-11", log)
    report = rig.json(*command.split(), status=1)
    problem = report.problem("opencl-failed" if command == "autoconf" else "device-failed")
    assert problem["fix"].startswith("Install PoCL 5") and "the cause is unknown" not in str(report)
    assert command == "autoconf" or "does not know this processor" in problem["message"]


def test_no_driver(rig):
    report = rig.json("doctor", status=1)
    assert "pocl-opencl-icd" in report.problem("no-driver")["fix"] and "no-working-device" in report.ids


@pytest.mark.parametrize(
    ("release", "conda", "expected"),
    [
        ('ID=linuxmint\nID_LIKE="ubuntu debian"', None, "apt install pocl-opencl-icd"),
        ("ID=fedora", None, "dnf install pocl"),
        ("ID=manjaro\nID_LIKE=arch", None, "pacman -S pocl"),
        ("ID=alpine", "/opt/conda", "conda install -c conda-forge pocl"),
        ('ID=rocky\nID_LIKE="rhel centos fedora"', None, "Install your GPU vendor's"),
    ],
)
def test_packages_fit_the_distribution(rig, release, conda, expected):
    rig.write("root/etc/os-release", release)
    assert expected in rig.json("doctor", status=1, env={"CONDA_PREFIX": conda}).problem("no-driver")["fix"]


def nvidia_library(rig, *settings, version="580.1"):
    """Installs a stand-in under NVIDIA's names, and gives the environment that finds it."""
    library = rig.faulty_library(f"libnvidia-opencl.so.{version}", *NVIDIA, *settings)
    library.with_name("libnvidia-opencl.so.1").symlink_to(library)
    shutil.copy(f"{library}.conf", library.with_name("libnvidia-opencl.so.1.conf"))
    return {"LD_LIBRARY_PATH": library.parent}


@pytest.mark.slow
def test_the_nvidia_container_and_its_fix(cpu):
    cpu.card("0000:01:00.0")
    env = nvidia_library(cpu)
    problem = cpu.json("doctor", status=1, env=env).problem("driver-unregistered")
    assert "nvidia.icd" in problem["fix"] and "A card" in problem["evidence"][0]
    hint = cpu.json("vecadd", "-t", "gpu", status=1, env=env).problem("no-device")
    assert "no .icd file registers it" in hint["message"] and "clprobe doctor" in hint["message"]
    assert cpu.apply(problem, "clprobe vecadd --type gpu", env) == 0


def test_wsl_is_not_told_to_create_nvidia_icd(healthy):
    healthy.write("root/proc/version", "Linux version 6.6.87.2-microsoft-standard-WSL2")
    healthy.write("root/usr/lib/wsl/lib/libcuda.so.1", "")
    assert healthy.json("doctor", status=1, env=nvidia_library(healthy, "no_platform")).ids == ["wsl"]


@pytest.mark.slow
def test_a_conda_folder_that_the_loader_does_not_read(healthy):
    healthy.write("conda/etc/OpenCL/vendors/oclgrind.icd", str(healthy.faulty_library("libextra.so")))
    problem = healthy.json("doctor", env={"CONDA_PREFIX": healthy.folder / "conda"}).problem(
        "icd-folder-unread"
    )
    assert healthy.apply(problem, "clprobe devices -p faulty && clprobe devices -p oclgrind") == 0


def test_condas_pyopencl_reads_its_own_folder(healthy, need):
    wheel = WHEEL_FOLDER
    packages = healthy.folder / "conda/lib/python3/site-packages"
    shutil.copytree(wheel.parent, packages / "pyopencl", ignore=shutil.ignore_patterns(".libs"))
    healthy.write("conda/conda-meta/history", "")
    icd = healthy.write("conda/etc/OpenCL/vendors/own.icd", str(healthy.faulty_library("libown.so")))
    env = {"PYTHONPATH": packages, "LD_LIBRARY_PATH": wheel, "OPENCL_VENDOR_PATH": None}
    assert "ocl-icd-system" in healthy.json("doctor", env=env).problem("icd-folder-unread")["fix"]
    icd.with_name("ocl-icd-system").symlink_to(healthy.vendors)
    assert [each["platform"] for each in healthy.json("devices", env=env).devices] == ["Oclgrind", "Faulty"]


MALFORMED = [
    ("{}\r\n", "utf-8", "CRLF"),
    ("{}\n", "utf-8-sig", "byte order mark"),
    ("{}\r\n", "utf-16", "byte order mark"),
    ("\n{}\n", "utf-8", "blank first line"),
    (" {} \n", "utf-8", "spaces"),
]


def test_each_malformed_icd_and_its_fix(healthy):
    for number, (template, encoding, _) in enumerate(MALFORMED):
        library = healthy.faulty_library(f"libodd{number}.so", f"name=odd{number}", f"platform=odd{number}")
        healthy.write(healthy.vendors / f"it's odd{number}.icd", template.format(library).encode(encoding))
    report = healthy.json("doctor", status=1)
    assert report.ids == healthy.json("devices").ids == ["icd-malformed"] * len(MALFORMED)
    for problem, (_, _, cause) in zip(report["problems"], MALFORMED, strict=True):
        assert cause in problem["message"] and healthy.apply(problem) == 0
    assert len(healthy.json("devices", "-d", "odd").devices) == len(MALFORMED)


@pytest.mark.parametrize("name", ["pocl.ICD", "pocl.icd.txt", "pocl"])
@pytest.mark.slow
def test_a_misnamed_icd_and_its_fix(healthy, name):
    healthy.write(healthy.vendors / name, str(healthy.faulty_library("libodd.so", "name=odd")))
    healthy.write(healthy.vendors / "off.icd.disabled", str(healthy.faulty_library("liboff.so")))
    report = healthy.json("doctor")
    assert report.ids == ["icd-misnamed"]
    assert healthy.apply(report.problem("icd-misnamed"), "clprobe devices -d odd") == 0


def test_an_empty_icd(healthy):
    healthy.write(healthy.vendors / "blank.icd", " \n")
    assert healthy.apply(healthy.json("doctor", status=1).problem("icd-empty"), "clprobe doctor") == 0


def test_an_unreadable_icd(healthy, tool):
    healthy.register("closed", real_library(cpu_driver())).chmod(0)
    (healthy.vendors / "dangling.icd").symlink_to("gone")
    report = healthy.json("doctor", status=1, under=unprivileged(tool))
    assert report.ids == ["icd-unreadable"] * 2 and "chmod a+r" in report["problems"][0]["fix"]


def test_each_kind_of_bad_library(healthy, need):
    source = healthy.write("plain.c", "int plain(void) { return 0; }")
    plain = compile_c(healthy.folder / "libplain.so", "-shared", source)
    gone = compile_c(healthy.folder / "libgone.so", "-shared", "-Wl,-soname,libgone.so.7", source)
    needy = compile_c(healthy.folder / "libneedy.so", "-shared", source, "-Wl,--no-as-needed", gone)
    elf = plain.read_bytes()
    cases = {
        "libabsent.so.1": ("library-missing", "not installed"),
        needy: ("library-dependency-missing", "libgone.so.7"),
        healthy.write("libpower.so", elf[:18] + b"\x15" + elf[19:]): (
            "library-wrong-architecture",
            "64-bit POWER",
        ),
        healthy.write("lib32.so", elf[:4] + b"\1" + elf[5:]): ("library-wrong-architecture", "32-bit"),
        healthy.write("libtext.so", "not a library " * 9): ("library-unloadable", "invalid ELF header"),
        plain: ("library-not-icd", "clIcdGetPlatformIDsKHR"),
        need(find_library("OpenCL"), "a system loader"): ("library-is-loader", "loader"),
    }
    for place, library in enumerate(cases):
        healthy.register(f"bad{place}", library)
    found = healthy.json("doctor", status=1)["problems"]
    for problem, (expected, cause) in zip(found, cases.values(), strict=False):
        assert (problem["id"], problem["severity"]) == (expected, "error") and cause in problem["message"]
    assert len(found) >= len(cases)


@pytest.mark.parametrize(
    ("setting", "finding", "status"),
    [
        ("load=crash", "driver-crashed", 1),
        ("enumerate=hang", "driver-hung", 1),
        ("platforms=exit", "driver-exited", 1),
        ("no_platform", "driver-no-platform", 1),
        ("exit=crash", "driver-crashed-at-exit", 0),
        ("exit=hang", "driver-hung-at-exit", 0),
        ("devices=0", "platform-empty", 0),
        ("no_compiler", "no-compiler", 1),
        ("flip_bit", "wrong-result", 1),
    ],
)
@pytest.mark.slow
def test_one_fault_gives_one_finding(healthy, setting, finding, status):
    if setting == "exit=hang":  # fills the cache, so that the work is well within the timeout
        healthy.driver("bad")
        healthy.run("doctor")
    healthy.driver("bad", setting)
    assert healthy.json("doctor", "--timeout", "3" if "hang" in setting else "30", status=status).ids == [
        finding
    ]


@pytest.mark.slow
def test_drivers_that_fail_only_together(healthy):
    healthy.driver("left", "clash")
    healthy.driver("right", "clash")
    report = healthy.json("doctor", status=1)
    assert report.ids == ["drivers-conflict"] and all(each["ok"] for each in report["results"])
    (problem,) = report["problems"]
    assert "left.icd and " in problem["message"] and "oclgrind" not in problem["message"]
    assert problem["evidence"] == ["the driver printed: option registered more than once"]


def test_a_driver_registered_twice(healthy):
    env = {"OCL_ICD_FILENAMES": real_library("oclgrind")}
    problem = healthy.json("doctor", env=env).problem("driver-duplicate")
    assert problem["fix"] == "unset OCL_ICD_FILENAMES"


def test_one_gpu_under_two_platforms(rig):
    rig.card("0000:01:00.0")
    rig.driver("first", *NVIDIA)
    rig.driver("second", *NVIDIA)
    assert len(rig.json("doctor").problem("gpu-duplicate")["evidence"]) == 2


def test_the_system_loader_sees_other_drivers(healthy):
    source = """int clGetPlatformIDs(void) { return -1001; }
        void *clGetExtensionFunctionAddress(void) { return 0; }"""
    compile_c(healthy.folder / "libOpenCL.so.1", "-shared", healthy.write("blind.c", source))
    problem = healthy.json("doctor", env={"LD_LIBRARY_PATH": healthy.folder}).problem("loaders-disagree")
    assert problem["evidence"] == ["only pyopencl's loader sees: Oclgrind"]


def test_no_usable_system_loader(healthy):
    healthy.write("libOpenCL.so.1", "not a library " * 9)
    problem = healthy.json("doctor", env={"LD_LIBRARY_PATH": healthy.folder}).problem("system-loader-missing")
    assert "LD_LIBRARY_PATH" in problem["fix"] and "does not load" in problem["message"]


@pytest.mark.parametrize("value", [None, "1"])
@pytest.mark.slow
def test_rusticl_is_not_enabled(with_driver, value):
    rig, env = with_driver("rusticl"), {"RUSTICL_ENABLE": value}
    assert (
        rig.apply(rig.json("doctor", status=1, env=env).problem("rusticl-disabled"), "clprobe vecadd", env)
        == 0
    )
    rig.card("0000:01:00.0", vendor=0x1002, driver="amdgpu")
    report = rig.json("doctor", status=1, env=env)
    assert "RUSTICL_ENABLE=radeonsi" in report.problem("rusticl-disabled")["message"]
    assert not any("llvmpipe" in problem["fix"] for problem in report["problems"])


@pytest.mark.parametrize(
    "env", [{"POCL_CACHE_DIR": "/proc/none"}, {"POCL_CACHE_DIR": None, "HOME": "/proc/none"}]
)
@pytest.mark.slow
def test_pocl_cannot_use_its_cache(pocl, env):
    problem = pocl.json("doctor", status=1, env=env).problem("pocl-cache-unusable")
    assert "/proc/none" in problem["message"]
    assert pocl.apply(problem, "clprobe devices", {**env, "TMPDIR": pocl.folder}) == 0


def test_an_empty_cuda_visible_devices_is_the_cause(healthy):
    healthy.card("0000:01:00.0")
    healthy.register("nvidia", "libnvidia-opencl.so.1")
    report = healthy.json(
        "doctor", status=1, env={**nvidia_library(healthy, "no_platform"), "CUDA_VISIBLE_DEVICES": ""}
    )
    assert report.ids == ["devices-hidden", "driver-no-platform", "gpu-unserved"]
    assert {(each["severity"], each["fix"]) for each in report["problems"]} == {
        ("error", "unset CUDA_VISIBLE_DEVICES")
    }


@pytest.mark.slow
def test_the_vendors_variable_hides_registered_drivers(healthy):
    healthy.driver("hidden")
    problem = healthy.json("doctor", env={"OCL_ICD_VENDORS": "oclgrind.icd"}).problem("drivers-hidden")
    assert problem["fix"] == "unset OCL_ICD_VENDORS" and "hidden.icd" in problem["evidence"][0]


@pytest.mark.parametrize(
    ("card", "advice", "status"),
    [
        ({"vendor": 0x8086, "kind": 0x030000, "driver": "i915"}, "apt install intel-opencl-icd", 1),
        ({"vendor": 0x1002, "kind": 0x120000, "driver": None}, "kernel module", 1),
        ({}, "--gpus all", 1),
        ({"driver": "vfio-pci"}, "virtual machine", 0),
    ],
)
def test_a_gpu_without_a_device(healthy, card, advice, status):
    healthy.card("0000:01:00.0", **card)
    problem = healthy.json("doctor", status=status).problem("gpu-unserved")
    assert "0000:01:00.0" in problem["message"] and advice in problem["fix"]


@pytest.mark.parametrize(("nodes", "status"), [(["nvidia0"], 0), (["nvidia0", "nvidia1"], 1)])
def test_a_second_card_is_withheld_or_lost(rig, nodes, status):
    rig.card("0000:01:00.0")
    rig.card("0000:02:00.0")
    rig.driver("cuda", *NVIDIA)
    for node in nodes:
        rig.write(f"root/dev/{node}", "")
    assert "0000:02:00.0" in rig.json("doctor", status=status).problem("gpu-unserved")["message"]


@pytest.mark.parametrize(
    ("node", "vendor"), [("kfd", 0x1002), ("dri/renderD128", 0x8086), ("nvidia0", 0x10DE)]
)
def test_a_device_node_that_cannot_be_opened(healthy, tool, node, vendor):
    healthy.card("0000:01:00.0", vendor=vendor)
    healthy.write("root/sys/class/drm/renderD128/device/vendor", f"{vendor:#06x}\n")
    path = healthy.write(f"root/dev/{node}", "")
    path.chmod(0o060)
    if os.geteuid() == 0:
        shutil.chown(path, group="video")
    problem = healthy.json("doctor", status=1, under=unprivileged(tool)).problem("device-node-denied")
    assert f"/dev/{node}" in problem["message"] and problem["severity"] == "error"
    assert "usermod -aG video" in problem["fix"] or os.geteuid() != 0


def test_nvidias_module_and_library_differ(healthy):
    healthy.write(
        "root/proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  575.57.08  Sat"
    )
    healthy.register("nvidia", "libnvidia-opencl.so.1")
    env = nvidia_library(healthy, "no_platform", version="580.178.04")
    message = healthy.json("doctor", status=1, env=env).problem("nvidia-version-mismatch")["message"]
    assert "575.57.08" in message and "580.178.04" in message
