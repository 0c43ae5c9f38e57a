"""Fixes that would not help, or would do harm, on real cards and desktops."""

import pytest
from program.test_program import running
from rig import GPU, LOADER, NVIDIA


@pytest.mark.parametrize("code", [-43, -66])
def test_each_code_for_refused_options(rig, quick_backend, code):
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
    report = healthy.watch(*flatpak, client, LOADER, env={"FLATPAK_ID": app}, status=1)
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


@pytest.mark.slow
def test_an_upgraded_driver_is_registered_in_the_place_of_the_old_one(rig):
    rig.card("0000:01:00.0", vendor=0x1002, model=0x744C, driver="amdgpu")
    rig.files("root/dev", kfd="")
    rig.faulty_library("libamdocl64.so", GPU, "vendor=AMD", "pci_bus=1", f"max_allocation={1 << 20}")
    (rig.root / "opt/rocm-6.4.0").mkdir(parents=True)
    (rig.root / "opt/rocm-6.4.0/lib").symlink_to(rig.folder / "lib")
    rig.register("amdocl64_50700", rig.root / "opt/rocm-5.7.0/lib/libamdocl64.so")
    report = rig.json("doctor", status=1)
    problem = report.problem("driver-unregistered")
    assert problem["verified"] and report.problem("library-missing")["fix"] == problem["fix"]
    assert rig.apply(problem, "clprobe doctor") == 0


@pytest.mark.parametrize(
    ("vendor", "model", "module", "icd", "library", "advice", "is_disabled"),
    [
        (0x1002, 0x744C, "amdgpu", "amdocl64_50700", "/gone/libamdocl64.so", "mesa-opencl-icd", True),
        (0x1002, 0x699F, "amdgpu", "amdocl64", "/gone/libamdocl64.so", "mesa-opencl-icd", True),
        (0x1002, 0x74A1, "amdgpu", "amdocl64_50700", "/gone/libamdocl64.so", "Install AMD's ROCm", True),
        # dpkg would not bring back a file of its package that was moved away.
        (0x8086, 0x46A6, "i915", "intel", "/gone/libigdrcl.so", "intel-opencl-icd", False),
    ],
)
def test_an_old_icd_is_disabled_unless_the_new_driver_needs_it(
    rig, vendor, model, module, icd, library, advice, is_disabled
):
    rig.card("0000:01:00.0", vendor=vendor, model=model, driver=module)
    rig.register(icd, library)
    fix = rig.json("doctor", status=1).problem("library-missing")["fix"]
    assert advice in fix and (f"{icd}.icd.disabled" in fix) == is_disabled


@pytest.mark.parametrize(
    ("info", "env", "advice"),
    [
        ("[Application]\nname=org.example.App\n", {}, "flatpak override --user --device=dri org.example.App"),
        ("", {"FLATPAK_ID": "org.example.App"}, "flatpak override --user --device=dri org.example.App"),
        ("[Runtime]\nname=org.example.Sdk\n", {}, "In the permissions of this Flatpak"),
    ],
)
def test_a_flatpak_without_the_cards_device_file(rig, info, env, advice):
    rig.card("0000:01:00.0", vendor=0x8086, kind=0x030000, model=0x9A49, driver="i915")
    rig.register("intel", rig.faulty_library("libigdrcl.so", "devices=0"))
    rig.write("root/.flatpak-info", info)
    assert rig.json("doctor", status=1, env=env).problem("device-node-missing")["fix"].startswith(advice)


def test_an_impossible_limit_is_no_bad_memory(rig):
    rig.driver("liar", "max_allocation=4")
    assert "another version" in rig.json("doctor", status=1).problem("device-failed")["fix"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("driver", "variable", "value"),
    [("intel", "CL_CONFIG_CPU_TARGET_ARCH", "avx2"), ("pocl", "POCL_MAX_WORK_GROUP_SIZE", "")],
)
def test_a_drivers_own_variable_is_tried_before_the_driver_is_blamed(with_driver, driver, variable, value):
    rig, env = with_driver(driver), {variable: value}
    problem = rig.json("doctor", env=env, status=1).problem("variable-harmful")
    assert problem["verified"] and problem["fix"] == f"unset {variable}"


def test_no_other_process_holds_a_cpu(rig):
    rig.driver("cpu", "type=2", "context_error=-2")
    assert rig.json("check", "--allow", "device-busy", status=1).ids == ["device-failed", "check-failed"]


@pytest.mark.slow
def test_a_card_that_a_variable_breaks_is_not_skipped_as_busy(rig):
    rig.driver("card", GPU, "context_error=-33", "hate=HSA_ODD")
    report = rig.json("check", "--allow", "device-busy", env={"HSA_ODD": "1"}, status=1)
    assert report.problem("device-failed")["fix"] == "unset HSA_ODD"


def test_a_code_for_no_memory_while_listing_blames_the_driver_and_spares_the_others(cpu):
    cpu.driver("other", "enumerate_error=-6")
    assert cpu.json("vecadd", "--type", "cpu", "--size", "99").ids == ["driver-failed"]


@pytest.mark.parametrize("text", ["# my driver\n{}\n", "{}\nlibsecond.so\n"])
def test_rewriting_an_icd_file_loses_no_line(rig, quick_backend, text):
    icd = rig.driver("card")
    icd.write_text(text := text.format(icd.read_text().strip()))
    report = rig.json("doctor", status=int(text.startswith("#")))
    assert "library-missing" not in report.ids and rig.apply(report.problem("icd-malformed")) == 0
    assert rig.json("doctor").ids == [] and text in [path.read_text() for path in rig.vendors.iterdir()]


@pytest.mark.parametrize(
    ("name", "text", "finding"),
    [
        ("card", "# note\n{}\n", "icd-malformed"),
        ("card", "{} # mine\n", "icd-malformed"),
        ("card", "libgone.so\n", "library-missing"),
        ("card", "# libold.so\n# off\n", "icd-empty"),
        ("nvidia", "# off\n", "icd-empty"),
    ],
)
@pytest.mark.slow
def test_a_fix_keeps_the_icd_file_and_an_earlier_copy(healthy, quick_backend, name, text, finding):
    icd = healthy.driver(name)
    icd.write_text(text := text.format(icd.read_text().strip()))
    healthy.write(f"{icd}.disabled", "earlier")
    report = healthy.json("doctor", status=1)
    assert report.ids == [finding] and healthy.apply(report.problem(finding)) == 0
    assert healthy.json("doctor").ids == []
    assert {text, "earlier"} <= {path.read_text() for path in healthy.vendors.iterdir()}


@pytest.mark.slow
def test_an_empty_icd_file_gets_the_name_of_its_installed_library(rig, quick_backend):
    library = rig.faulty_library("libnvidia-opencl.so.1")
    icd = rig.write(rig.vendors / "nvidia.icd", "")
    report = rig.json("doctor", env={"LD_LIBRARY_PATH": library.parent}, status=1)
    assert rig.apply(report.problem("icd-empty")) == 0 and icd.read_text() == "libnvidia-opencl.so.1\n"
