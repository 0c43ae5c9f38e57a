"""Fixes that would not help, or would do harm, on real cards and desktops."""

import pytest
from rig import GPU, LOADER, NVIDIA
from test_program import running, watch

pytestmark = pytest.mark.usefixtures("quick_backend")


@pytest.mark.parametrize("code", [-43, -66])
def test_each_code_for_refused_options(rig, code):
    rig.driver("picky", "type=14", "refused_option=-U", f"option_error={code}")
    assert rig.json("autoconf", "--probe", "opencl", "--probe", "asm_gcn").ids == ["undefine-refused"]
    assert rig.json("autoconf", "--options=-UX", status=1).ids == ["bad-options"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "fault", "is_the_cause"),
    [
        ("libva.so.9", "build_error=-11", False),
        ("libigdfcl.so.9", "build_error=-11", True),
        ("libigdfcl.so.9", "flip_bit", False),
        ("libown.so.9", "build=exit\nsays=no libown.so.9", True),
    ],
)
def test_a_library_is_a_cause_only_if_it_is_needed(rig, library, fault, is_the_cause):
    rig.driver("card", "type=14", fault, f"dlopen={library}")
    (problem,) = rig.json("vecadd", "--size", "1K", status=1)["problems"]
    assert (library in problem["fix"]) == is_the_cause and library in str(problem)


@pytest.mark.slow
def test_a_fix_counts_only_if_the_same_device_then_works(rig):
    rig.driver("card", GPU, "cured_type=2", "flip_bit", "hate=HSA_OVERRIDE_GFX_VERSION")
    problem = rig.json("vecadd", "--size", "1K", status=1, env={"HSA_OVERRIDE_GFX_VERSION": 1})["problems"][0]
    assert not problem["verified"]


def test_a_cards_missing_driver_is_to_be_installed_and_not_unregistered(healthy):
    healthy.card("0000:01:00.0", vendor=0x8086, kind=0x030000, model=0x46A6, driver="i915")
    healthy.register("intel", "/gone/libigdrcl.so")
    assert "apt install intel-opencl-icd" in healthy.json("doctor", status=1).problem("gpu-unserved")["fix"]


@pytest.mark.parametrize(("confinement", "container"), [("classic", None), ("strict", "snap")])
def test_a_classic_snap_is_no_sandbox(rig, confinement, container):
    rig.write("root/snap/code/1/meta/snap.yaml", f"name: code\nconfinement: {confinement}\n")
    report = rig.json("doctor", status=1, env={"SNAP": "/snap/code/1"})
    assert report["system"]["container"] == container
    assert ("apt install" in report.problem("no-driver")["fix"]) == (container is None)


def test_no_flatpak_update_brings_rocm(rig):
    rig.card("0000:01:00.0", vendor=0x1002, driver="amdgpu")
    rig.write("root/.flatpak-info", "")
    assert "flatpak update" not in str(rig.json("doctor", status=1)["problems"])


@pytest.mark.slow
@pytest.mark.parametrize("app", ["org.example.App", None])
def test_devices_are_opened_to_one_flatpak_only(healthy, client, tool, app):
    healthy.write("root/dev/kfd", "")
    shared = [
        word
        for folder in ("usr", "lib", "lib64", "bin", "etc", "tmp")
        for word in ("--bind", f"/{folder}", f"/{folder}")
    ]
    flatpak = [
        tool("bwrap"),
        *shared,
        "--dev",
        "/dev",
        "--dir",
        "/.flatpak-info",
        "--tmpfs",
        healthy.root / "dev",
    ]
    report = watch(healthy, *flatpak, client, LOADER, env={"FLATPAK_ID": app}, status=1)
    fix = report.problem("program-lacks-nodes")["fix"]
    assert fix.startswith(f"flatpak override --user --device=all {app}") if app else "override" not in fix


@pytest.mark.slow
def test_a_unit_that_denies_a_device_file(rig, client, tool):
    rig.driver("cuda", *NVIDIA)
    rig.files("root/dev", nvidia0="", nvidiactl="", **{"nvidia-uvm": ""})
    allowed = "DeviceAllow=/dev/nvidia0 rw\nDeviceAllow=/dev/nvidiactl rw"
    rig.write("bin/systemctl", f"#!/bin/sh\necho '{allowed}'\n").chmod(0o755)
    start = f"INVOCATION_ID=1 SYSTEMD_EXEC_PID=$$ exec {client} {LOADER} wait"
    with running(rig, "sh", "-c", start) as pid:
        cgroup = rig.write("cgroup", "0::/system.slice/render.service\n")
        under = [tool("bwrap"), "--dev-bind", "/", "/", "--ro-bind", cgroup, f"/proc/{pid}/cgroup"]
        env = {"PATH": f"{rig.folder}/bin:{rig.env['PATH']}"}
        problem = rig.json("doctor", "--pid", pid, under=under, env=env, status=1).problem(
            "device-node-denied"
        )
    assert "systemctl edit render.service`, add DeviceAllow=/dev/nvidia-uvm rw under" in problem["fix"]
