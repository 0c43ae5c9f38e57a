import os
from unittest import mock

import click
import pytest
from rig import GPU, Rig, cpu_driver, real_library

from clprobe.cli.options import device_options
from clprobe.devices.inventory import take_inventory
from clprobe.devices.model import devices_of
from clprobe.devices.selection import select
from clprobe.worker.clock import Clock
from clprobe.worker.session import Session

NV = "vendor=NVIDIA Corporation"


@pytest.fixture
def mixed(rig):
    return with_mixed_drivers(rig)


@pytest.fixture(scope="module")
def mixed_platforms(tmp_path_factory, shared):
    environment = with_mixed_drivers(Rig(tmp_path_factory.mktemp("mixed"), *shared)).environment()
    with mock.patch.dict(os.environ, environment, clear=True), Session(Clock(30)) as session:
        return take_inventory(session).platforms


def with_mixed_drivers(rig):
    rig.driver("acpu", "vendor=AuthenticAMD", "name=  Ryzen 7950X ")
    rig.driver("empty", "devices=0")
    rig.driver("radeon", "type=5", "vendor=Advanced Micro Devices, Inc.", "name=gfx1100")
    rig.driver("cuda", GPU, NV, "name=GeForce RTX 4090", "devices=2", "pci_bus=0x41", "uuid=0x0a")
    return rig


def test_lists_a_real_device(real):
    (device,) = real.json("devices").devices
    assert device["id"] == "0:0" and device["compute_units"] > 0 and device["memory"] > 1 << 20
    assert not device["bundled"]
    text = real.run("devices").out
    assert all(
        part in text for part in (device["name"], device["vendor"], device["driver_version"], "(default)")
    )


def test_platforms_with_gpus_come_first_then_by_name(mixed):
    report = mixed.json("devices")
    assert [each["name"] for each in report["platforms"]] == ["cuda", "radeon", "acpu", "empty"]
    assert report["default"] == "0:0"
    assert "no devices" in mixed.run("devices").out


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ("-t GPU", "0:0 0:1 1:0"),
        ("-t cpu", "2:0"),
        ("-p 1", "1:0"),
        ("-p RADE", "1:0"),
        ("--vendor ati", "1:0 2:0"),  # not NVIDIA "Corpor-ati-on"
        ("--vendor corp", "0:0 0:1"),
        ("--gpu_type ATI", "1:0"),  # not the AMD CPU
        ("--gpu-type nvidia -d 1", "0:1"),
        ("-d 2:0", "2:0"),
        ("-d 2", "1:0"),
        ("-t cpu -d 0", "2:0"),
        ("-d 4090", "0:0 0:1"),
        ("-d ryzen", "2:0"),
        ("-d 42:00.0", "0:1"),
        ("-d 00000000:41:00.0", "0:0"),
        ("-d GPU-0B000000-0100-0000-0200-000003000000", "0:1"),
    ],
)
def test_what_the_options_select(mixed_platforms, options, ids):
    selector_of = click.command()(device_options(lambda common: common.selector))
    selector = selector_of.main(options.split(), standalone_mode=False)
    assert [device.id for device in devices_of(select(mixed_platforms, selector))] == ids.split()


def test_selection_keeps_the_numbering(mixed):
    assert [device["id"] for device in mixed.json("devices", "-t", "cpu", "-d", "0").devices] == ["2:0"]


@pytest.mark.parametrize("options", ["-t accelerator", "-d 9", "-d 0:5", "--vendor intel", "-p empty"])
def test_no_match_lists_what_there_is(mixed, options):
    problem = mixed.json("devices", *options.split(), status=1).problem("no-device")
    listed = [line for line in problem["evidence"] if line.startswith("there is ")]
    assert len(listed) == 4 and "gfx1100" in listed[2]


def test_preferred_vendor_falls_back(mixed):
    assert mixed.json("devices", "--prefer-vendor", "amd")["default"] == "1:0"
    assert mixed.json("devices", "--prefer-vendor", "apple")["default"] == "0:0"


def test_environment_gives_defaults_that_options_override(mixed):
    env = {"CLPROBE_TYPE": " CPU "}
    assert mixed.json("devices", env=env)["default"] == "2:0"
    assert mixed.json("devices", "-t", "gpu", env=env)["default"] == "0:0"
    assert mixed.json("devices", "--gpu_type", "ATI", env=env)["default"] == "1:0"
    assert mixed.json("devices", env={"CLPROBE_PLATFORM": "cuda", "CLPROBE_DEVICE": "1"})["default"] == "0:1"


@pytest.mark.parametrize(
    "options", [["--timeout", "0"], ["--timeout", "nan"], ["-d", ""], ["-t", "cpu", "--gpu_type", "ATI"]]
)
def test_wrong_usage(rig, options):
    assert "error[bad-usage]" in rig.refuses("devices", *options)


def init_data(gpu_type, in_platform, in_vendor):
    return (
        "<app_init_data>\n<authenticator>SECRET</authenticator>\n<user_name>Zoë</user_name>\n"
        f"<gpu_type>{gpu_type}</gpu_type>\n<gpu_device_num>{in_vendor}</gpu_device_num>\n"
        f"<gpu_opencl_dev_index>{in_platform}</gpu_opencl_dev_index>\n</app_init_data>\n"
    )


@pytest.mark.parametrize(
    ("task", "chosen"),
    [(("NVIDIA", 1, 0), "0:1"), (("NVIDIA", -1, 1), "0:1"), (("ATI", 0, 5), "1:0"), (("", -1, -1), "2:0")],
)
def test_boinc_assignment(mixed, task, chosen):
    path = mixed.write("init_data.xml", init_data(*task))
    assert [each["id"] for each in mixed.json("devices", "--boinc-init-data", path).devices] == [chosen]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_boinc_file_as_saved_elsewhere(mixed, encoding):
    path = mixed.write(
        "init.xml", ("\n" + init_data(" nvidia ", 1, 0)).replace("\n", "\r\n").encode(encoding)
    )
    assert mixed.json("devices", "--boinc-init-data", path, "--device", "0")["default"] == "0:1"


@pytest.mark.parametrize(
    "text", ["<app_init_data><authenticator>&SECRET;", "<SECRET/>", init_data("NVIDIA", "SECRET", 0)]
)
def test_boinc_errors_never_quote_the_file(rig, text):
    message = rig.refuses("devices", "--boinc-init-data", rig.write("init.xml", text))
    assert "init.xml" in message and "SECRET" not in message


def test_an_absent_boinc_gpu_is_not_replaced(mixed):
    path = mixed.write("init.xml", init_data("NVIDIA", 2, 0))
    assert "no-device" in mixed.json("vecadd", "--boinc-init-data", path, status=1).ids


def test_a_library_under_two_names_is_listed_once(rig):
    library = rig.faulty_library("libone.so")
    alias = rig.folder / "libalias.so"
    alias.symlink_to(library)
    rig.write("libalias.so.conf", library.with_suffix(".so.conf").read_bytes())
    rig.register("one", library)
    report = rig.json("devices", env={"OCL_ICD_FILENAMES": alias})
    assert [each["driver"] for each in report["platforms"]] == [str(rig.vendors / "one.icd")]
    assert report.ids == []


def test_the_vendors_variable_takes_a_folder_a_file_or_a_library(cpu):
    icd = cpu.driver("other")
    for setting, count in ((cpu.vendors, 2), (icd, 1), ("other.icd", 1), (real_library(cpu_driver()), 1)):
        assert len(cpu.json("devices", env={"OCL_ICD_VENDORS": setting}).devices) == count


@pytest.mark.parametrize("command", ["devices", "info", "vecadd", "autoconf", "bench", "check"])
def test_no_driver_fails_and_names_the_package(rig, command):
    problem = rig.json(command, status=1).problem("no-device")
    assert "apt install pocl-opencl-icd" in problem["fix"] and "clprobe doctor" in problem["message"]


def test_boincs_unescaped_paths_and_preferences(mixed):
    loose = "<project_dir>/R&D/a<b</project_dir>"
    loose += "<project_preferences>&<gpu_type>ATI</gpu_type></project_preferences>"
    path = mixed.write("init.xml", init_data("NVIDIA", 1, 0).replace("<user_name>", loose + "<user_name>"))
    assert mixed.json("devices", "--boinc-init-data", path)["default"] == "0:1"


def test_repeated_selectors_add_up_and_a_variable_is_one_name(mixed):
    assert [each["id"] for each in mixed.json("devices", "-p", "radeon", "-p", "2").devices] == ["1:0", "2:0"]
    assert mixed.json("devices", env={"CLPROBE_DEVICE": "Ryzen 7950X"})["default"] == "2:0"
