"""Windows's CPython, Khronos's loader and Intel's CPU runtime under Wine. The cards are made up."""

import fcntl
import json
import re
import subprocess

import pytest
from rig import copy_package
from wine_rig import (
    COMPILER,
    DRIVE,
    ENVIRONMENT,
    INTEL,
    PACKAGES,
    POWERSHELL,
    PREFIX,
    PYTHON,
    SYSTEM_LOADER,
    WineRig,
    build,
)

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("wine")]

CLIENT = r"C:\test\client.exe"
LINUX_WORDS = re.compile(r"dmesg|export |sudo|\.icd|\.so\b|ldd|LD_|apt |pip install|/dev/|/etc/")


@pytest.fixture(scope="module")
def built(tmp_path_factory, need, tool):
    need((PREFIX / "ready").exists() and POWERSHELL.exists(), "`make drivers`")
    tool("wine"), tool(COMPILER)
    folder = tmp_path_factory.mktemp("windows")
    with (PREFIX / "ready").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # there is one registry
        build(folder)
        copy_package(DRIVE / "venv/Lib/site-packages")
        quiet = {
            "env": ENVIRONMENT,
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
        }
        subprocess.run(["wineserver", "--persistent"], **quiet)
        subprocess.run(["wine", "wineboot"], **quiet)  # or Wine's own services would keep a test's pipes open
        # When its desktop first starts, Wine removes the display adapters that it does not know.
        start_desktop = "import ctypes; ctypes.windll.user32.GetDesktopWindow()"
        subprocess.run(["wine", PYTHON, "-c", start_desktop], **quiet)
        yield folder
        subprocess.run(["wineserver", "--kill"], **quiet)


@pytest.fixture
def windows(tmp_path, built):
    return WineRig(tmp_path, built)


def doctor(windows, *words, **how):
    report = windows.json("doctor", "--timeout", 60, after=words, **how)
    assert not LINUX_WORDS.search(json.dumps(report["problems"])), report["problems"]
    return report


def platforms(report):
    return [platform["name"] for platform in report["platforms"] if platform["devices"]]


def test_the_cpu_extra_works_with_no_driver(windows):
    bundled = {"CLPROBE_BUNDLED": None}
    assert windows.json("vecadd", env=bundled)["results"][0]["device"]["bundled"]
    assert (
        windows.execute("wine", "cmd", "/c", f"{PYTHON} -m clprobe autoconf > flags.txt", env=bundled).status
        == 0
    )
    assert re.fullmatch(rb"-DHAVE_OPENCL( -[DU]HAVE_\w+){4}", (windows.folder / "flags.txt").read_bytes())
    report = doctor(windows, env=bundled)
    assert report.ids == ["no-driver"] and "other programs" in report["problems"][0]["message"]


def test_the_cpu_extra_is_found_after_an_install_for_one_user(windows):
    for_user = {
        "CLPROBE_BUNDLED": None,
        "PYTHONUSERBASE": r"C:\venv",
        "PYTHONPATH": r"C:\venv\Lib\site-packages",
    }
    outcome = windows.execute(
        "wine", r"C:\python\python.exe", "-m", "clprobe", "devices", "--json", env=for_user
    )
    assert platforms(json.loads(outcome.out)) == ["Intel(R) OpenCL"]


def test_each_bad_driver_is_named_and_the_healthy_one_goes_on(windows):
    faults = {
        "platforms=crash": ("driver-crashed", "access violation"),
        "devices=crash": ("driver-crashed", "while listing its devices"),
        "devices=abort": ("driver-exited", "status 3"),
        "devices=fastfail": ("driver-crashed", "(abort)"),
        "load=hang": ("driver-hung", "while loading its library"),
        "platforms=spawn": (
            "driver-hung",
            "while listing its platforms",
        ),  # and its own child must not survive
    }
    libraries = {
        fault: windows.register(windows.dll(f"bad{place}.dll", fault)) for place, fault in enumerate(faults)
    }
    windows.register(INTEL)
    report = windows.json("devices", "--timeout", 20)
    assert platforms(report) == ["Intel(R) OpenCL"] and "memory" not in json.dumps(report["problems"])
    for fault, (id, words) in faults.items():
        (problem,) = [problem for problem in report["problems"] if libraries[fault] in problem["message"]]
        assert problem["id"] == id and words in problem["message"]


def test_no_process_outlives_a_clprobe_that_is_killed(windows):
    windows.register(windows.dll("stuck.dll", "platforms=spawn"))
    script = """
import os, subprocess, sys, time
os.environ["PYTHONPATH"] = sys.path[-1]  # the venv's own python.exe would end all of them for us
main = subprocess.Popen([sys._base_executable, "-m", "clprobe", "devices"], stdin=subprocess.PIPE)
while not os.path.exists("sleeping") and main.poll() is None:
    time.sleep(0.2)
print(main.poll())
main.kill()"""
    assert windows.execute("wine", PYTHON, "-c", script).out.strip() == "None" and not windows.survivors()


def test_drivers_are_found_wherever_the_loader_looks(windows):
    card = windows.dll("card.dll")
    windows.adapter(OpenCLDriverName=[card])
    windows.register(card)  # as drivers do, which is no duplicate
    windows.adapter(1, is_present=False, OpenCLDriverName=r"C:\removed\long\ago.dll")
    windows.software_component(OpenCLDriverName=windows.dll("component.dll"))
    windows.dll("pack/x64/OpenCLOn12.dll")
    windows.set(
        rf"{PACKAGES}\Microsoft.D3DMappingLayers_1.2.3.0_x64__8wekyb3d8bbwe",
        PackageRootFolder=r"C:\test\pack",
    )
    windows.register(windows.dll("café/new.dll", "icd2"))
    report = windows.json(
        "devices", env={"OCL_ICD_FILENAMES": f"{windows.dll('a.dll')};{windows.dll('b.dll')}"}
    )
    names = ["OpenCLOn12.dll", "a.dll", "b.dll", "card.dll", "component.dll", "new.dll"]
    assert (sorted(platforms(report)), report.ids) == (names, [])


@pytest.mark.parametrize("blindness", ["", "loader_listing.Listing.others_than = lambda *_: []"])
def test_a_driver_that_only_the_loader_finds_is_still_offered(windows, blindness):
    windows.register(windows.dll("hidden.dll"))
    script = "from clprobe.cli.main import main; from clprobe.devices import loader_listing; "
    script += "from clprobe.host.windows import registry_values; registry_values.registered = lambda _: []; "
    script += f"{blindness}\nmain()"
    windows.command = "wine", PYTHON, "-c", script
    assert platforms(windows.json("devices")) == ["hidden.dll"]


def test_a_healthy_card_is_shown_with_its_driver_and_not_accused(windows):
    library = windows.register(windows.dll("nvopencl64.dll", "intel", "gpu"))
    windows.adapter(OpenCLDriverName=library)
    out = windows.run("doctor", "--timeout", 60).out
    assert (
        re.search(r"Cards\n +GeForce RTX 3060 +kernel driver nvlddmkm 32.0.15.6094\n", out)
        and "0 errors, 0 warnings" in out
    )
    assert "System32\\OpenCL.dll".lower() in out.lower()
    assert (
        windows.json("check", "--type", "gpu", "--strict", "--selftest", "memory", "--memory", "4MiB").ids
        == []
    )


def test_bad_registrations_are_named_and_their_fixes_work(windows):
    windows.register(INTEL)
    windows.register(r"C:\test\it's ‘gone’ $x [1].dll")  # noqa: RUF001
    windows.register(windows.dll("crashing.dll", "platforms=crash"))
    windows.register(windows.dll("plain.dll", built="needed.dll"))
    windows.register(r"C:\venv\Library\..\Library\bin\intelocl64.dll")
    narrow = windows.register(windows.dll("narrow.dll"))
    image = bytearray((DRIVE / "test/narrow.dll").read_bytes())
    machine = int.from_bytes(image[0x3C:0x40], "little") + 4
    image[machine : machine + 2] = b"\x4c\x01"
    (DRIVE / "test/narrow.dll").write_bytes(image)

    report = doctor(windows, status=1)
    ids = [
        "driver-crashed",
        "driver-duplicate",
        "library-missing",
        "library-not-icd",
        "library-wrong-architecture",
    ]
    assert sorted(report.ids) == ids and f"{narrow}, which is for another architecture (32-bit x86)" in str(
        report.problem("library-wrong-architecture")["message"]
    )
    assert all("as administrator" in problem["fix"] for problem in report["problems"])
    windows.paste({"fix": "\n".join(problem["fix"] for problem in report["problems"])})
    assert doctor(windows).ids == []


def test_a_missing_dependency_is_named(windows):
    windows.register(windows.dll("needy.dll", built="needy.dll"))
    problem = doctor(windows, status=1).problem("library-dependency-missing")
    assert "needs the missing needed.dll" in problem["message"]
    windows.dll("needed.dll", built="needed.dll")
    assert platforms(windows.json("devices")) == ["needy.dll"]


@pytest.mark.parametrize(
    ("value", "id", "is_tried"),
    [
        (1, "driver-disabled", True),
        ("zero", "registry-value-wrong", False),
        (None, "driver-unregistered", True),
    ],
)
def test_a_cards_driver_that_the_loader_skips(windows, value, id, is_tried):
    library = windows.dll("store/nvopencl64.dll", "intel", "gpu")
    windows.adapter(UserModeDriverName=[r"C:\test\store\nvldumdx.dll"])
    if value:
        windows.register(library, value)
    report = doctor(windows, status=1)
    assert (
        report.problem(id)["verified"] == is_tried
        and report.problem("gpu-unserved")["fix"] == report.problem(id)["fix"]
    )
    assert windows.execute("wine", CLIENT).status == 1
    windows.paste(report.problem(id))
    assert windows.execute("wine", CLIENT).status == 0


def test_a_long_value_hides_the_later_drivers_from_programs(windows):
    windows.register(windows.dll("a.dll"), "zero")
    later = windows.register(windows.dll("b.dll"))
    assert f"also miss {later}" in windows.json("devices").problem("registry-value-wrong")["message"]
    assert windows.execute("wine", CLIENT).status == 1


@pytest.mark.parametrize(
    ("service", "id", "words"),
    [
        ("nvlddmkm", "gpu-driver-lacks-opencl", "full graphics driver"),
        ("BasicDisplay", "gpu-unserved", "basic display driver"),
    ],
)
def test_a_card_whose_driver_came_without_opencl(windows, service, id, words):
    windows.adapter(service=service)
    report = doctor(windows, status=1)
    assert (
        words in report.problem(id)["fix"] and report.problem("no-driver")["fix"] == report.problem(id)["fix"]
    )
    assert "32.0.15.6094" in report["gpus"][0]["driver_version"]


def test_no_opencl_dll_stops_other_programs_but_not_clprobe(windows):
    windows.register(INTEL)
    SYSTEM_LOADER.unlink()
    assert doctor(windows).ids == ["system-loader-missing"]
    report = doctor(windows, "--", CLIENT, status=1)
    assert report.ids == ["program-failed", "program-loader-missing"]


def test_the_compatibility_pack_is_the_one_to_go(windows):
    windows.dll("pack/x64/OpenCLOn12.dll", "clash")
    windows.set(
        rf"{PACKAGES}\Microsoft.D3DMappingLayers_1.2.3.0_x64__8wekyb3d8bbwe",
        PackageRootFolder=r"C:\test\pack",
    )
    windows.register(windows.dll("cpu.dll", "intel", "clash"))
    report = windows.json("doctor", "-p", "intel", "--timeout", 60, status=1)
    fix = report.problem("drivers-conflict")["fix"]
    # Only Windows has these two commands.
    stand_ins = (
        "function Get-AppxPackage($name) { $name }; function Remove-AppxPackage { $input > removed.txt }"
    )
    windows.paste({"fix": f"{stand_ins}\n{fix}"})
    assert (windows.folder / "removed.txt").read_text() == "Microsoft.D3DMappingLayers\n"


def test_a_program_that_a_driver_takes_down(windows):
    windows.register(INTEL)
    crashing = windows.register(windows.dll("crashing.dll", "platforms=fastfail"))
    report = doctor(windows, "--", "cmd", "/c", f"set CUDA_VISIBLE_DEVICES=7&& {CLIENT}", status=1)
    program = report["program"]
    assert (program["name"], program["variables"]["CUDA_VISIBLE_DEVICES"]) == (CLIENT, "7")
    assert program["loader"].lower() == r"c:\windows\system32\opencl.dll"
    assert f"it loaded {crashing}, which fails without" in report.problem("program-failed")["message"]


def test_the_dll_in_which_a_program_crashed_is_named(windows):
    windows.register(INTEL)
    report = doctor(windows, "--", CLIENT, "crash", status=1)
    assert r"inside c:\windows\system32\opencl.dll" in report.problem("program-failed")["evidence"][0].lower()
    assert "its OpenCL calls, as the recorder is for Linux" in report["program"]["unseen"]


def test_a_program_with_an_old_loader_beside_it(windows):
    windows.register(INTEL)
    source = windows.write("old.c", "__declspec(dllexport) int clGetPlatformIDs(void) { return -1001; }")
    subprocess.run([COMPILER, "-shared", "-o", DRIVE / "test/OpenCL.dll", source], check=True)
    problem = doctor(windows, "--", CLIENT, status=1).problem("program-lacks-devices")
    assert r"the cause is its loader, C:\test\OpenCL.dll" in problem["message"]
    windows.paste(problem)
    assert windows.execute("wine", CLIENT).status == 0


def test_a_working_program_that_closes_a_stale_handle_or_runs_in_the_background(windows):
    windows.register(INTEL)
    report = doctor(windows, "--", "cmd", "/c", f"start /b {CLIENT}")
    assert (report.ids, report["program"]["name"], report["program"]["status"]) == ([], CLIENT, 0)


def test_a_running_process(windows):
    windows.register(INTEL)
    windows.save_registry()
    with subprocess.Popen(
        ["wine", CLIENT, "sleep", "loaded"], env=ENVIRONMENT, cwd=windows.folder, stdout=subprocess.PIPE
    ) as client:
        try:
            report = doctor(windows, "--pid", int(client.stdout.readline()))
        finally:
            client.kill()
    assert report.ids == [] and [driver["state"] for driver in report["program"]["drivers"]] == ["loaded"]
    assert "Get-Process" in windows.refuses("doctor", "--pid", 999999)


def test_build_with_nul_a_closed_pipe_and_windows_paths(windows):
    windows.register(INTEL)
    windows.write("my dir/good.cl", "kernel void k(global int *a) { *a = 1; }")
    windows.write("my dir/bad.cl", '#include "part.h"')
    windows.write("my dir/part.h", "\nint x = nothing;")
    out = windows.run("build", r"my dir\good.cl", "-o", "NUL", "--junit", "nul").out
    assert out.startswith("Device 0:0") and "\0" not in out
    log = windows.json("build", r"my dir\bad.cl", status=1)["files"][0]
    assert (log["diagnostics"][0]["file"], log["diagnostics"][0]["line"]) == (r"my dir\part.h", 2), log
    script = "import subprocess as s, sys"
    script += "; p = s.Popen([sys.executable, '-m', 'clprobe', *sys.argv[1:]], stdout=s.PIPE)"
    script += "; p.stdout.close(); sys.exit(p.wait())"
    for words in (["devices"], ["--help"], ["autoconf", "--probe", "opencl", "-o", "-"]):
        outcome = windows.execute("wine", PYTHON, "-c", script, *words)
        assert outcome.status == 0 and "rror" not in outcome.err, outcome
