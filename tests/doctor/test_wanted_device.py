"""A finding is the cause of a missing device only if its fix can bring the device that was asked for."""

import pytest
from rig import NVIDIA

from clprobe.devices.selection import BoincAssignment, Selector

CPU = "type=2", "name=Some CPU", "vendor=Makers", "platform=Soft"


def hide(rig, way, name, *settings):
    """Installs a driver that the loader does not hear of, and gives the environment for that."""
    library = rig.faulty_library(f"lib{name}.so", *settings)
    if way == "misnamed":
        rig.write(rig.vendors / f"{name}.txt", str(library))
        return {}
    rig.register(name, library)
    return {"OCL_ICD_VENDORS": rig.write("elsewhere/nothing", "").parent}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "settings", "options", "is_the_cause"),
    [
        ("diverted", CPU, "--vendor nvidia", False),
        ("misnamed", CPU, "--device H100", False),
        ("diverted", CPU, "--platform cuda", False),
        ("misnamed", CPU, "--type accelerator", False),
        ("diverted", CPU, "--platform soft --type cpu", True),
        ("misnamed", NVIDIA, "--vendor amd", False),
        ("diverted", NVIDIA, "--device other", False),
        ("misnamed", NVIDIA, "--vendor nvidia --device card", True),
        ("diverted", NVIDIA, "--device 1:0", True),  # nobody knows which number it will get
    ],
)
def test_a_hidden_driver_is_the_cause_only_if_it_offers_the_device(rig, way, settings, options, is_the_cause):
    env = hide(rig, way, "hidden", *settings)
    if settings == NVIDIA:
        rig.card("0000:01:00.0")  # its lack of a device is a symptom, with the same fix
    problem = rig.json("devices", *options.split(), status=1, env=env).problem("no-device")
    assert problem["verified"] == is_the_cause
    assert ("cause" in problem["message"]) == is_the_cause


@pytest.mark.slow
def test_the_crashed_driver_is_suspected_before_hidden_ones_that_lack_the_device(rig):
    env = hide(rig, "diverted", "soft", *CPU)
    rig.write("elsewhere/card.icd", str(rig.faulty_library("libcard.so", "load=crash")))
    problem = rig.json("vecadd", "--vendor", "nvidia", status=1, env=env).problem("no-device")
    assert "most likely cause: driver" in problem["message"] and "card.icd crashed" in problem["message"]
    report = rig.json("doctor", "--vendor", "nvidia", status=1, env=env)
    assert report.problem("no-working-device")["fix"] == report.problem("driver-crashed")["fix"]


@pytest.mark.slow
def test_a_fix_that_was_tried_on_a_cpu_is_not_called_tried_for_a_gpu(rig):
    hide(rig, "diverted", "soft", *CPU)
    env = hide(rig, "diverted", "nvidia-opencl", *NVIDIA, "devices=0")
    problem = rig.json("devices", "--type", "gpu", status=1, env=env).problem("no-device")
    assert not problem["verified"] and "most likely cause: OCL_ICD_VENDORS" in problem["message"]


@pytest.mark.slow
@pytest.mark.parametrize(("vendor", "is_suspected"), [("nvidia", True), ("amd", False)])
def test_one_vendors_trouble_is_no_cause_for_another(healthy, vendor, is_suspected):
    healthy.card("0000:01:00.0")
    problem = healthy.json("devices", "--vendor", vendor, status=1).problem("no-device")
    assert ("NVIDIA GPU" in problem["message"]) == is_suspected


@pytest.mark.parametrize(
    ("selector", "excludes_amd"),
    [
        (Selector(), False),
        (Selector(vendors=("NVIDIA",)), True),
        (Selector(vendors=("nvidia", "ati")), False),
        (Selector(vendors=("nvidia", "advanced")), False),
        (Selector(platforms=("intel",)), True),
        (Selector(platforms=("rusticl",)), False),
        (Selector(assignment=BoincAssignment("NVIDIA")), True),
        (Selector(assignment=BoincAssignment("ATI")), False),
    ],
)
def test_which_options_exclude_a_vendor(selector, excludes_amd):
    assert selector.excludes_vendor("amd") == excludes_amd
