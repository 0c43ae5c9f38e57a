import re
from pathlib import Path

import pytest
from clinfo import assert_agreement
from rig import GPU

from clprobe.devices.properties import DEVICE, PLATFORM

TABLE = PLATFORM | DEVICE


def test_values_agree_with_clinfo(real, tool):
    # Every loader reads the first. Without the second, PoCL's memory grows with a virtual machine's.
    env = {"OCL_ICD_VENDORS": f"{real.vendors}/", "POCL_MEMORY_LIMIT": 2}
    assert_agreement(real, tool("clinfo"), env)


def test_every_property_that_clinfo_knows_is_in_the_table(tool):
    known = set(re.findall(r"CL_(?:DEVICE|DRIVER|PLATFORM)_\w+", Path(tool("clinfo")).read_text("latin-1")))
    symbols = (
        r"_(TYPE|AFFINITY_DOMAIN|ATOMIC_ORDER|ATOMIC_SCOPE|FEATURE_FLAG|NOT|PARTITION_BY|SVM|SCHEDULING)_"
    )
    symbols += r"|PARTITION_EQUALLY|TERMINATION_[SFQ]|CAPABILITY_CONTEXT|QUEUE_(SUPPORTED|REPLACEABLE)"
    # CL_DEVICE_PLATFORM is a handle, which clinfo uses but does not show.
    assert {name for name in known - TABLE.keys() if not re.search(symbols, name)} == {"CL_DEVICE_PLATFORM"}


def test_json_has_real_types_and_image_formats(cpu):
    (device,) = cpu.json("info").devices
    values = device["properties"]
    assert values["CL_DEVICE_AVAILABLE"] is True and values["CL_DEVICE_GLOBAL_MEM_SIZE"] == device["memory"]
    assert "CL_FP_INF_NAN" in values["CL_DEVICE_SINGLE_FP_CONFIG"]
    assert "cl_khr_fp64" in values["CL_DEVICE_EXTENSIONS"]
    assert "CL_FLOAT" in device["image_formats"]["2d"]["read"]["CL_RGBA"]
    text = cpu.run("info").out
    assert (
        re.search(r"Global memory +[\d.]+ GiB", text)
        and "round to nearest" in text
        and "Image formats" in text
    )


def test_version_and_extensions_decide_what_is_asked(rig):
    rig.driver("old", "version=OpenCL 1.1", "extensions=cl_nv_device_attribute_query")
    (device,) = rig.json("info").devices
    assert "CL_DEVICE_OPENCL_C_VERSION" in device["properties"]
    assert device["errors"]["CL_DEVICE_WARP_SIZE_NV"] == "CL_INVALID_VALUE"
    asked = device["properties"].keys() | device["errors"].keys()
    assert not asked & {
        "CL_DEVICE_LINKER_AVAILABLE",
        "CL_DEVICE_SVM_CAPABILITIES",
        "CL_DEVICE_BOARD_NAME_AMD",
    }


def test_vendor_properties_decode(rig, quick_backend):
    extensions = {word for row in DEVICE.values() for word in row.condition.split() if word.startswith("cl_")}
    rig.driver("all", GPU, "all_properties", "version=OpenCL 3.0", f"extensions={' '.join(extensions)}")
    (device,) = rig.json("info").devices
    values = device["properties"]
    assert values["CL_DEVICE_TOPOLOGY_AMD"] == device["pci_address"] == "0000:02:03.0"
    assert values["CL_DEVICE_GLOBAL_FREE_MEMORY_AMD"] == [1024]
    assert values["CL_DEVICE_FEATURE_CAPABILITIES_INTEL"] == ["CL_DEVICE_FEATURE_FLAG_DP4A_INTEL"]
    assert values["CL_DEVICE_QUEUE_FAMILY_PROPERTIES_INTEL"][0]["count"] == 1
    assert values["CL_DEVICE_SPIRV_EXTENSIONS"] == ["SPV_one", "SPV_two"]
    assert values["CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR"] == ["CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR"]
    assert len(values) > 200
    assert "Queue families (Intel)" in rig.run("info").out and "_ARM " in rig.run("info", "--raw").out


def test_prop_filters_by_any_part_in_any_case(rig):
    rig.driver("A platform")
    lines = rig.run("info", "--raw", "--prop", "Address_bits", "--prop", "platform_name").out.splitlines()
    assert lines == ["0 CL_PLATFORM_NAME A platform", "0:0 CL_DEVICE_ADDRESS_BITS 64"]


@pytest.mark.parametrize("name", ["CL_DEVICE_NAME", "name", "cl_device_name"])
def test_get_prints_the_best_devices_value(cpu, name):
    cpu.driver("zgpu", GPU, "name=The card")
    assert cpu.run("info", "--get", name).out == "The card\n"


def test_get_explains_what_it_cannot_give(cpu):
    missing = cpu.run("info", "--get", "warp_size", status=1)
    assert missing.out == "" and "cl_nv_device_attribute_query" in missing.err
    assert "CL_DEVICE_LOCAL_MEM_SIZE" in cpu.refuses("info", "--get", "mem_size")
    assert "Did you mean CL_DEVICE_NAME" in cpu.refuses("info", "--get", "CL_DEVICE_NMAE")
