"""What plain `doctor` says on behalf of other programs."""

import pytest
from rig import GPU, NVIDIA

RADEON = (GPU, "vendor=AMD", "name=Radeon")
CLOVER = (*RADEON, "version=OpenCL 1.1 Mesa", "no_images")


def on_chip(rig, kernel_driver):
    rig.write("root/sys/class/drm/renderD128/device/uevent", "").with_name("driver").symlink_to(kernel_driver)


@pytest.mark.slow
def test_the_order_of_platforms_is_that_of_other_programs(healthy, tool):
    healthy.driver("cuda", *NVIDIA)
    for first in (0, 1):
        env = {"OCL_ICD_DEFAULT_PLATFORM": first}
        report, listing = healthy.json("doctor", env=env), healthy.execute(tool("clinfo"), "-l", env=env).out
        order = [line.partition(": ")[2] for line in listing.splitlines() if line.startswith("Platform")]
        assert report["system_loader"]["platforms"] == order and report.ids == []
        assert any("Oclgrind as their first platform" in remark for remark in report["remarks"]) == (
            order[0] == "Oclgrind"
        )


@pytest.mark.slow
def test_the_remark_on_a_first_platform_without_a_gpu(rig):
    rig.driver("cuda", *NVIDIA)
    rig.driver("simulator", "type=14", "devices=2")  # ocl-icd puts the platform with most GPUs first
    assert "Tell them to use cuda, which is their 2nd" in rig.run("doctor").out
    rig.run("check", "--strict")


def test_a_gpu_under_clover_is_not_enough(rig):
    rig.card("0000:01:00.0", vendor=0x1002, driver="amdgpu")
    rig.driver("Clover", *CLOVER)
    problem = rig.json("doctor").problem("gpu-limited")
    assert (
        "only OpenCL 1.1 and no images" in problem["message"] and "RUSTICL_ENABLE=radeonsi" in problem["fix"]
    )


@pytest.mark.slow
def test_of_two_drivers_for_one_card_the_better_is_kept(rig):
    rig.card("0000:01:00.0", vendor=0x1002, driver="amdgpu")
    rig.driver("Clover", *CLOVER)
    rig.driver("rusticl", *RADEON, "pci_bus=1")
    report = rig.json("doctor")
    assert report.ids == ["gpu-duplicate"] and "keep rusticl" in report["problems"][0]["fix"]
    assert rig.apply(report["problems"][0]) == 0 and rig.json("doctor").ids == []


def test_a_card_that_has_no_images_under_its_vendors_driver_is_only_a_remark(rig):
    rig.driver("AMD", *RADEON, "no_images")
    report = rig.json("doctor")
    assert report.ids == [] and any("has no images" in remark for remark in report["remarks"])


@pytest.mark.parametrize("command", ["doctor", "devices"])
def test_an_empty_clover_leads_to_a_cpu_runtime(rig, command):
    rig.driver("Clover", "devices=0")
    assert "apt install pocl-opencl-icd" in rig.json(command, status=1)["problems"][-1]["fix"]


@pytest.mark.parametrize("command", ["doctor", "devices"])
def test_one_who_asks_for_a_cpu_is_offered_a_runtime(rig, command):
    rig.driver("cuda", *NVIDIA)
    assert "pocl-opencl-icd" in rig.json(command, "--type", "cpu", status=1)["problems"][-1]["fix"]


def test_an_apple_gpu_and_a_mesa_without_rusticl(rig):
    on_chip(rig, "asahi")
    rig.driver("Clover", "devices=0")
    report = rig.json("doctor", status=1, env={"RUSTICL_ENABLE": "asahi"})
    assert "Apple GPU (asahi)" in report.problem("gpu-unserved")["message"]
    assert report.problem("gpu-unserved")["fix"] == report.problem("rusticl-missing")["fix"]


@pytest.mark.parametrize(("kernel_driver", "is_a_gpu"), [("lima", True), ("vgem", False)])
def test_a_gpu_on_the_chip_that_no_driver_serves_is_only_a_remark(healthy, kernel_driver, is_a_gpu):
    on_chip(healthy, kernel_driver)
    report = healthy.json("doctor")
    assert report.ids == [] and any(kernel_driver in remark for remark in report["remarks"]) == is_a_gpu


def test_an_intel_gpu_under_wsl_is_not_told_about_cuda(healthy):
    healthy.write("root/dev/dxg", "")
    healthy.write("root/usr/lib/wsl/drivers/iigd_dch.inf_amd64_1/file", "")
    problem = healthy.json("doctor", status=1).problem("wsl")
    assert "apt install intel-opencl-icd" in problem["fix"] and "CUDA" not in problem["message"]
