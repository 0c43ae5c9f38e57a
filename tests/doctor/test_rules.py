"""The rules, on facts as a machine would give them."""

from dataclasses import replace
from pathlib import Path

import pytest

from clprobe.common.fixes import SetVariable, do
from clprobe.devices.inventory import Driver, Inventory
from clprobe.devices.model import Device, Platform
from clprobe.doctor.facts import Attempt, DeviceFailure, DriverExperiments, Facts
from clprobe.doctor.rules import diagnosis
from clprobe.host.caches import Caches
from clprobe.host.linux import inspection, linker_trace
from clprobe.host.records import Distribution, Gpu, Registration
from clprobe.render.shells import one_line
from clprobe.worker.client import Route, Target
from clprobe.worker.faults import Fault

NVIDIA_CARD = Gpu("0000:01:00.0", "nvidia", "10de:2330", "nvidia")
AMD_CARD = Gpu("0000:01:00.0", "amd", "1002:73df", "amdgpu")


def driver(library, platform="", vendor="", **registration):
    """With a vendor it has one GPU; without a platform it offers nothing."""
    route, values = (
        Route(Target(f"{library}.icd")),
        {"CL_DEVICE_VENDOR": vendor, "CL_DEVICE_TYPE": ["CL_DEVICE_TYPE_GPU"]},
    )
    devices = (Device.described("0:0", platform, False, route, values, {}),) if vendor else ()
    listed = Platform(
        index=0,
        name=platform,
        vendor="",
        version="",
        driver=route.target.name,
        bundled=False,
        devices=devices,
        route=route,
    )
    return Driver(
        Registration(route.target.name, library, **registration),
        f"/lib/{library}",
        platforms=(listed,) if platform else (),
    )


@pytest.fixture
def diagnose(tmp_path):
    bare = inspection.inspect(tmp_path, [])

    def diagnose(*drivers, cards=(), nodes=(), env=None, container=None, limits=(), release="", **more):
        system = replace(bare.system, variables=env or {}, container=container)
        host = replace(
            bare,
            system=system,
            gpus=cards,
            nodes=nodes,
            tight_ulimits=limits,
            distribution=Distribution("", "debian", release),
        )
        facts = Facts(host, Inventory(drivers, Caches({}, Path(), None)), **more)
        return {
            problem.id: replace(problem, fix=one_line(problem.fix).removeprefix("sudo "))
            for problem in diagnosis.diagnose(facts)
        }

    return diagnose


CUDA = driver("libnvidia-opencl.so.1", "NVIDIA CUDA", "NVIDIA")


@pytest.mark.parametrize(
    "env",
    [
        {"NVIDIA_VISIBLE_DEVICES": "void"},
        {"ZE_AFFINITY_MASK": "", "GPU_DEVICE_ORDINAL": ""},
        {
            "CUDA_VISIBLE_DEVICES": "0",
            "ROCR_VISIBLE_DEVICES": "0",
            "GPU_DEVICE_ORDINAL": "0",
            "ZE_AFFINITY_MASK": "0",
        },
        {"OCL_ICD_DEFAULT_PLATFORM": "1"},
    ],
)
def test_variables_that_hide_nothing(diagnose, env):
    assert diagnose(CUDA, cards=(NVIDIA_CARD,), nodes=("nvidiactl",), env=env) == {}


def test_void_is_no_cause_where_the_container_got_its_gpu(diagnose):
    found = diagnose(
        driver("libnvidia-opencl.so.1"),
        cards=(NVIDIA_CARD,),
        nodes=("nvidiactl", "nvidia0"),
        env={"NVIDIA_VISIBLE_DEVICES": "void"},
    )
    assert "devices-hidden" not in found and found["gpu-unserved"].fix == "nvidia-modprobe -u -c=0"


def test_a_container_without_kfd(diagnose):
    found = diagnose(
        driver("libamdocl64.so", "AMD"), cards=(AMD_CARD,), nodes=("renderD128",), container="docker"
    )
    assert (
        "--device /dev/kfd" in found["gpu-unserved"].fix and found["device-node-missing"].severity == "error"
    )


@pytest.mark.parametrize(
    ("model", "advice"),
    [("5917", "legacy1"), ("8a52", "legacy1"), ("0166", "Beignet"), ("46a6", "apt install intel-opencl-icd")],
)
def test_intel_generations(diagnose, model, advice):
    found = diagnose(cards=(Gpu("0000:00:02.0", "intel", f"8086:{model}", "i915"),))
    assert advice in found["gpu-unserved"].fix and found["no-driver"].fix == found["gpu-unserved"].fix


def test_what_is_installed_and_loads_is_not_to_be_installed(diagnose):
    rocm = driver("libamdocl64.so", "AMD")
    found = diagnose(
        rocm,
        cards=(AMD_CARD,),
        nodes=("kfd",),
        experiments=(DriverExperiments(rocm.name, missing_libraries={}),),
    )
    assert (
        "dmesg" in found["gpu-unserved"].fix and "a missing library" in found["platform-empty"].evidence[-1]
    )


def test_a_device_that_cannot_run_a_kernel_does_not_serve_its_card(diagnose):
    clover, rusticl = (
        driver("libMesaOpenCL.so.1", "Clover", "AMD"),
        driver("libRusticlOpenCL.so.1", "rusticl"),
    )
    fault = Fault(
        "rejected",
        clover.name,
        "build",
        "building the vecadd kernel",
        "clBuildProgram",
        log="fatal error: no libclc",
    )
    tried = DriverExperiments(
        rusticl.name,
        proven=Attempt("rusticl-disabled", do(SetVariable("RUSTICL_ENABLE", "radeonsi")), "RX 6700"),
    )
    found = diagnose(
        clover,
        rusticl,
        cards=(AMD_CARD,),
        failures=(DeviceFailure(clover.devices[0], fault),),
        experiments=(tried,),
    )
    assert (found["gpu-unserved"].fix, found["gpu-unserved"].verified) == (
        "export RUSTICL_ENABLE=radeonsi",
        True,
    )


def test_a_hiding_variable_does_not_explain_a_wrong_result(diagnose):
    cards = NVIDIA_CARD, replace(NVIDIA_CARD, pci_address="0000:02:00.0")
    found = diagnose(
        CUDA,
        cards=cards,
        env={"CUDA_VISIBLE_DEVICES": "0"},
        failures=(DeviceFailure(CUDA.devices[0], "added wrongly"),),
    )
    assert "Do not use" in found["wrong-result"].fix


def test_a_tight_limit_comes_before_the_driver(diagnose):
    found = diagnose(
        driver("libnvidia-opencl.so.1"),
        cards=(NVIDIA_CARD,),
        nodes=("nvidiactl", "nvidia-uvm"),
        limits=("ulimit -v 8000000",),
    )
    assert "ulimit -v 8000000" in found["gpu-unserved"].fix


def test_a_second_line_in_an_icd(diagnose):
    found = diagnose(driver("libgpu.so", "P", "Someone", has_extra_lines=True))
    assert "Khronos loader" in found["icd-malformed"].message and found["icd-malformed"].severity == "warning"


def test_the_linkers_trace():
    lines = [
        "file=libgone.so.4 [0];  dynamically loaded by /lib/libdriver.so [0]",
        "file=/opt/a/libfound.so [0];  dynamically loaded by /lib/libdriver.so [0]",
        "file=libfound.so [0];  needed by /lib/libdriver.so [0]",
        "file=libfound.so [0];  generating link map",
        "file=libalias.so [0];  dynamically loaded by /lib/libdriver.so [0]",
        "opening file=/lib/libalias.so.1 [0]; direct_opencount=2",
    ]
    assert list(linker_trace.missing_in("\n\n".join(f"  12:\t{line}" for line in lines))) == ["libgone.so.4"]


def intel_card(model):
    return (Gpu("0000:00:02.0", "intel", f"8086:{model}", "i915"),)


@pytest.mark.parametrize(
    ("release", "cards", "advice"),
    [
        (
            "bookworm",
            intel_card("5917"),
            "apt install intel-opencl-icd  # this package still serves the card",
        ),
        ("sid", intel_card("5917"), "apt install intel-opencl-icd-legacy"),
        ("resolute", intel_card("5917"), "apt install intel-opencl-icd-legacy"),
        ("forky", intel_card("46a6"), "apt install intel-opencl-icd"),
        ("trixie", intel_card("46a6"), "Install Intel's compute runtime from Intel's own releases"),
        ("trixie", intel_card("5917"), "Install Intel's legacy runtime"),
        ("bookworm", (AMD_CARD,), "Install AMD's OpenCL driver from ROCm"),
        ("trixie", (AMD_CARD,), "apt install mesa-opencl-icd; export RUSTICL_ENABLE=radeonsi"),
    ],
)
def test_a_package_is_named_only_where_it_exists_and_serves_the_card(diagnose, release, cards, advice):
    fix = diagnose(cards=cards, release=release)["gpu-unserved"].fix
    assert fix == advice or (not advice.startswith("apt") and fix.startswith(advice))


@pytest.mark.parametrize("container", ["flatpak", "snap"])
@pytest.mark.parametrize("cards", [(), (AMD_CARD,), (NVIDIA_CARD,), intel_card("5917")])
def test_no_fix_in_a_sealed_sandbox_installs_a_package(diagnose, container, cards):
    fixes = [problem.fix for problem in diagnose(cards=cards, container=container, release="sid").values()]
    assert fixes and all(container in fix.lower() and "apt " not in fix for fix in fixes)


@pytest.mark.parametrize(
    ("release", "model", "has_package"),
    [
        ("noble", "e20b", False),
        ("noble", "64a0", False),
        ("noble", "7d51", False),
        ("noble", "7d55", True),
        ("jammy", "7d55", False),
        ("jammy", "56a0", False),
        ("jammy", "46a6", True),
        ("bookworm", "7d55", False),
        ("sid", "e20b", True),
    ],
)
def test_no_package_that_is_older_than_the_intel_card(diagnose, release, model, has_package):
    fix = diagnose(cards=intel_card(model), release=release)["gpu-unserved"].fix
    assert fix == "apt install intel-opencl-icd" if has_package else "Intel's own releases" in fix


@pytest.mark.parametrize(
    ("model", "gets_mesa"),
    [("74a1", False), ("740f", False), ("738c", False), ("744c", True), ("7550", True)],
)
def test_an_instinct_gets_rocm(diagnose, model, gets_mesa):
    fix = diagnose(cards=(replace(AMD_CARD, pci_id=f"1002:{model}"),), release="noble")["gpu-unserved"].fix
    assert ("mesa" in fix.lower(), "ROCm" in fix) == (gets_mesa, not gets_mesa)


RUSTICL = driver("libRusticlOpenCL.so.1", "rusticl")


@pytest.mark.parametrize(
    ("container", "cards", "installed", "advice"),
    [
        ("flatpak", (AMD_CARD,), RUSTICL, "`dri`"),
        ("flatpak", intel_card("9a49"), RUSTICL, "`dri`"),
        ("flatpak", (AMD_CARD,), driver("libamdocl64.so", "AMD"), "`all`"),
        ("snap", (AMD_CARD,), RUSTICL, "snap connections"),
        ("docker", (AMD_CARD,), RUSTICL, "--device /dev/dri"),
    ],
)
def test_a_sandbox_without_device_files(diagnose, container, cards, installed, advice):
    tried = (DriverExperiments(installed.name),)
    found = diagnose(installed, cards=cards, container=container, experiments=tried)
    assert advice in found["device-node-missing"].fix == found["gpu-unserved"].fix
    assert "rusticl-disabled" not in found
    given = diagnose(installed, cards=cards, container=container, nodes=("kfd", "renderD128"))
    assert "device-node-missing" not in given


def test_only_the_owner_of_an_amd_card_hears_of_rocm(diagnose):
    assert "ROCm" not in diagnose(cards=intel_card("9a49"), container="flatpak")["gpu-unserved"].fix
