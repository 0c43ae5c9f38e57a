"""One cause is one error on the screen, and the reader ends at its fix."""

import re
from pathlib import Path

import pytest
from rig import LOADER, NVIDIA, POCL, WHEEL_FOLDER, WITHOUT_LINKER, real_library


def ids_after(label, text):
    return re.findall(rf"^{label}\[([a-z-]+)\]", text, re.MULTILINE)


def last_fix(text):
    return re.findall(r"^ *fix.*?: (.*)", text, re.MULTILINE)[-1]


@pytest.fixture
def without_uvm(rig):
    rig.card("0000:01:00.0")
    rig.files("root/dev", nvidiactl="", nvidia0="")
    return rig


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["no_platform", "context_error=-5"])
def test_a_missing_device_file_is_one_error(without_uvm, fault):
    without_uvm.register("nvidia", without_uvm.faulty_library("libnvidia-opencl.so.1", *NVIDIA, fault))
    without_uvm.register("stale", "libgone.so")
    out = without_uvm.run("doctor", status=1).out
    assert ids_after("error", out) == ["library-missing", "device-node-missing"]
    assert "nvidia-modprobe" in last_fix(out) and "pocl" not in out and "2 errors, 0 warnings" in out
    assert ids_after("  symptom", out)[1:] == ["gpu-unserved", "no-working-device"]
    assert len(without_uvm.json("doctor", status=1).ids) == 5


@pytest.mark.slow
@pytest.mark.parametrize("command", ["vecadd --all-devices", "doctor --report"])
def test_several_cards_with_one_cause_are_one_error(without_uvm, command):
    library = without_uvm.faulty_library("libnvidia-opencl.so.1", *NVIDIA, "devices=3", "context_error=-5")
    without_uvm.register("nvidia", library)
    outcome = without_uvm.run(*command.split(), status=1)
    assert len(ids_after("error", outcome.out + outcome.err)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["load=crash", "no_platform", "no_compiler", "flip_bit", "kernel=crash"])
@pytest.mark.parametrize("is_watched", [False, True])
def test_a_broken_driver_is_one_error(rig, client, fault, is_watched):
    rig.driver("bad", fault, "type=14")
    out = rig.run("doctor", *(["--", client, LOADER, "fail"] if is_watched else []), status=1).out
    assert len(ids_after("error", out)) == 1 and "1 error, 0 warnings" in out


def test_an_unregistered_driver_is_one_error(rig):
    rig.write(rig.vendors / "card.txt", str(rig.faulty_library("libcard.so", "type=14")))
    out = rig.run("doctor", status=1).out
    assert ids_after("error", out) == ["icd-misnamed"] and "card.icd" in last_fix(out)


def test_an_error_that_keeps_no_wanted_device_away_is_not_called_the_cause(healthy):
    healthy.register("stale", "libgone.so")
    assert len(ids_after("error", healthy.run("doctor", "--device", "nothing", status=1).out)) == 2


@pytest.mark.slow
def test_a_linker_that_is_only_off_the_path_is_not_to_be_installed(rig):
    rig.driver(POCL, *WITHOUT_LINKER)
    problem = rig.json("doctor", status=1, env={"PATH": "/none"}).problem("no-linker")
    assert problem["verified"] and problem["fix"].startswith("export PATH=/none:")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OCL_ICD_VENDORS", "own.icd"),
        ("OCL_ICD_VENDORS", ""),
        ("OCL_ICD_VENDORS", "{}/other/own.icd"),
        ("OPENCL_VENDOR_PATH", "{}/other"),
    ],
)
def test_the_variable_that_two_loaders_read_differently(rig, need, tool, name, value):
    khronos = Path(need(real_library("intel"), "`make drivers`")).with_name(LOADER)
    rig.write("loader/placeholder", "").with_name(LOADER).symlink_to(khronos)
    rig.write("other/own.icd", real_library("oclgrind"))
    if "{}" not in value:
        rig.register("own", real_library("oclgrind"))
    env = {"LD_LIBRARY_PATH": f"{rig.folder}/loader:{khronos.parent}", name: value.format(rig.folder)}
    inside = [tool("bwrap"), "--dev-bind", "/", "/", "--bind", str(rig.vendors), "/etc/OpenCL/vendors"]
    problem = rig.json("doctor", env=env, under=inside).problem("loaders-disagree")
    assert f"read {name} differently" in problem["message"] and "Register" not in problem["fix"]
    assert (
        rig.apply(problem, f"{' '.join(inside)} sh -c 'clinfo -l | grep Oclgrind && clprobe devices'", env)
        == 0
    )


@pytest.mark.slow
def test_a_variable_is_not_unset_at_the_cost_of_the_driver_that_it_brings(healthy):
    env = {"OCL_ICD_VENDORS": healthy.write("own.icd", str(healthy.faulty_library("libown.so", "name=own")))}
    problem = healthy.json("doctor", env=env).problem("drivers-hidden")
    assert healthy.apply(problem, "clprobe devices -d own && clprobe devices -p oclgrind", env) == 0


@pytest.mark.slow
def test_a_launcher_that_drops_the_gpus_variable_is_one_error(healthy, client):
    healthy.card("0000:01:00.0")
    library = healthy.faulty_library("libnvidia-opencl.so.1", *NVIDIA)
    env = {"OCL_ICD_FILENAMES": library.name, "LD_LIBRARY_PATH": library.parent}
    loader = next(WHEEL_FOLDER.glob("libOpenCL*"))  # Debian 12's ignores the variable
    library.with_name(LOADER).symlink_to(loader)
    env["PYOPENCL_HOME"] = "/dev/null"
    out = healthy.run("doctor", "--", "env", "-u", "OCL_ICD_FILENAMES", client, LOADER, env=env, status=1).out
    assert ids_after("error", out) == ["program-lacks-devices"]


@pytest.mark.slow
def test_the_cause_whose_fix_brings_a_device_comes_last(rig):
    rig.register("a-stale", "libgone.so")
    rig.write(rig.vendors / "card.icd", f"{rig.faulty_library('libcard.so')}\r\n")
    assert ids_after("error", rig.run("doctor", status=1).out) == ["library-missing", "icd-malformed"]
