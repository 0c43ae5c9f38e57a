"""Beside a healthy driver, each fault must leave that one usable and name the culprit and the step."""

import signal
import subprocess
import sys
import time

import pytest
from rig import CLPROBE, GPU

from clprobe.devices.connection import DriverConnection
from clprobe.doctor.rules import faults
from clprobe.worker.client import Route, Target
from clprobe.worker.clock import Clock
from clprobe.worker.faults import Fault
from clprobe.worker.session import Session

QUICK = ("--timeout", "3")


LISTING_FAULTS = [
    ("load=crash", "driver-crashed", "loading its library (SIGSEGV)"),
    ("load=hang", "driver-hung", "loading its library"),
    ("platforms=exit", "driver-exited", "listing its platforms (status 0)"),
    ("enumerate=crash", "driver-crashed", "listing its devices"),
    ("enumerate=hang", "driver-hung", "listing its devices"),
    ("enumerate=fork", "driver-crashed", "listing its devices"),
    ("exit=crash", "driver-crashed-at-exit", "exiting"),
    ("exit=hang", "driver-hung-at-exit", "exiting"),
]


def test_each_fault_in_listing_is_a_warning(healthy):
    for number, (setting, _, _) in enumerate(LISTING_FAULTS):
        healthy.driver(f"zbad{number}", setting)
    report = healthy.json("devices", *QUICK)
    for number, (_, id, step) in enumerate(LISTING_FAULTS):
        (found,) = [problem for problem in report["problems"] if f"zbad{number}.icd" in problem["message"]]
        assert (found["id"], found["severity"]) == (id, "warning") and step in found["message"]
    assert "Oclgrind" in [device["platform"] for device in report.devices]


def test_the_best_device_is_used_despite_a_warning(cpu):
    cpu.driver("bad", "load=crash")
    outcome = cpu.run("vecadd")
    assert "PASSED" in outcome.out and "bad.icd crashed" in outcome.err
    assert not list(cpu.folder.glob("core*"))


def test_a_fault_on_one_property_costs_only_that_one(rig):
    for action in ("crash", "exit", "hang"):
        rig.driver(action, f"property={action}", "property_code=0x100C")
    report = rig.json("info", *QUICK)
    assert len(report.devices) == len(report["problems"]) == 3
    for device in report.devices:
        assert "CL_DEVICE_MAX_CLOCK_FREQUENCY" not in device["properties"]
        assert (
            "while reading CL_DEVICE_MAX_CLOCK_FREQUENCY" in device["errors"]["CL_DEVICE_MAX_CLOCK_FREQUENCY"]
        )
        assert device["properties"]["CL_DEVICE_ADDRESS_BITS"] == 64


def test_a_device_that_crashes_on_its_name_is_still_listed(rig):
    rig.driver("bad", "property=crash", "property_code=0x102B")
    assert "(no name)" in rig.run("devices").out


def test_a_driver_that_dies_on_everything_is_given_up(rig):
    rig.driver("bad", "property=crash")
    errors = rig.json("info").devices[0]["errors"]
    assert "not asked, as the driver keeps failing" in errors.values()
    assert rig.trace().count("loaded") < 15


def test_an_oversized_property_is_refused(rig):
    rig.driver("bad", "huge_property", "property_code=0x102E")
    assert "16 MiB" in rig.json("info").devices[0]["errors"]["CL_DEVICE_PROFILE"]


@pytest.mark.parametrize(
    ("setting", "problem", "step"),
    [
        ("context=crash", "driver-crashed", "creating a context"),
        ("build=crash", "driver-crashed", "building the vecadd kernel"),
        ("build=exit", "driver-exited", "building the vecadd kernel"),
        ("build=hang", "driver-hung", "building the vecadd kernel"),
        ("kernel=hang", "driver-hung", "running the vecadd kernel"),
        ("no_compiler", "no-compiler", "CL_COMPILER_NOT_AVAILABLE"),
        ("lying_build", "device-failed", "clCreateKernel: CL_INVALID_PROGRAM_EXECUTABLE"),
    ],
)
@pytest.mark.slow
def test_a_fault_at_work_fails_that_device_alone(cpu, setting, problem, step):
    if "hang" in setting:  # fills the cache, so that the healthy driver is well within the timeout
        cpu.run("vecadd")
    cpu.driver("bad", setting)
    report = cpu.json("vecadd", "--all-devices", "--timeout", "3" if "hang" in setting else "30", status=1)
    assert [each["ok"] for each in report["results"]] == [False, True]
    assert "bad.icd" in report.problem(problem)["message"] and step in report.problem(problem)["message"]


def test_chatter_stays_off_stdout_and_shows_under_verbose(rig):
    rig.driver("talks", *(f"{place}=chatter" for place in ("load", "enumerate", "build", "kernel", "exit")))
    assert rig.json("vecadd").ids == []
    outcome = rig.run("devices", "--verbose")
    assert "from the driver" not in outcome.out
    assert r"\x1b[31mfrom the driver" in outcome.err and "listing its devices" in outcome.err


def test_a_flood_is_cut_with_a_mark(rig):
    rig.driver("floods", "build=flood")
    rig.run("autoconf", "--probe", "opencl")
    log = (rig.folder / "clprobe-logs/test_opencl.log").read_text()
    assert "[output cut at 1 MiB]" in log and len(log) < 1.1 * (1 << 20)


@pytest.mark.parametrize("command", [["devices"], ["info"], ["info", "--raw"], ["vecadd"], ["check"]])
def test_a_hostile_name_stays_text(rig, command):
    rig.driver("odd", "name= \udcffé[gfx1100] [/x] \x1b[2J\rend  ")
    assert r"\xffé[gfx1100] [/x] \x1b[2J\rend" in rig.run(*command).out


def test_a_hostile_name_in_json(rig):
    rig.driver("odd", "name=\udcffé\x1b")
    assert rig.json("devices").devices[0]["name"] == "\\xffé\x1b"
    assert "\\xe9" in rig.run("devices", env={"PYTHONIOENCODING": "ascii"}).out


def test_minicl_gives_values_or_errors_but_nothing_made_up(rig):
    rig.driver("mini", "minicl")
    (device,) = rig.json("info").devices
    assert device["properties"] == {
        "CL_DEVICE_NAME": "MiniCL CPU",
        "CL_DEVICE_TYPE": ["CL_DEVICE_TYPE_CPU"],
        "CL_DEVICE_VERSION": "1.0",
        "CL_DEVICE_MAX_COMPUTE_UNITS": 4,
        "CL_DEVICE_MAX_WORK_GROUP_SIZE": 128,
        "CL_DEVICE_GLOBAL_MEM_SIZE": 0xA5000000,
    }
    assert set(device["errors"].values()) == {"the driver reported success but wrote no value"}
    assert "OpenCL 1.0" in rig.run("devices").out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize(
    ("command", "place"), [("devices", "load"), ("check", "kernel"), ("autoconf", "build")]
)
def test_a_signal_ends_everything(cpu, number, command, place):
    cpu.driver("stuck", GPU, "devices=2", f"{place}=hang")
    with subprocess.Popen(
        [CLPROBE, command, "--timeout", "9999"],
        cwd=cpu.folder,
        env=cpu.environment(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        while f"{place} hang" not in cpu.trace() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(number)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == -number
    assert not cpu.survivors()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["devices", "vecadd", "autoconf --probe opencl"])
def test_works_with_no_writable_home(pocl, command):
    report = pocl.json(
        *command.split(), env={"HOME": "/proc/nobody", "POCL_CACHE_DIR": None, "TMPDIR": pocl.folder}
    )
    assert report.ids == ["pocl-cache-unusable"]
    assert not list(pocl.folder.glob("clprobe-????????"))


@pytest.mark.slow
def test_a_driver_that_forks_a_daemon_and_crashes_is_not_called_hung(cpu):
    cpu.driver("bad", "enumerate=daemon")
    outcome = cpu.shell("clprobe devices --timeout 20; rm trace")
    assert "driver-crashed" in outcome.err and not cpu.survivors()


@pytest.mark.parametrize(
    ("setting", "problem"), [("exit=crash", "driver-crashed-at-exit"), ("load=raise", "driver-crashed")]
)
def test_a_crash_is_seen_whatever_signals_the_caller_ignores(cpu, setting, problem):
    cpu.driver("bad", setting)
    deaf = "import os, sys, signal as s; s.signal(s.SIGCHLD, s.SIG_IGN); s.signal(s.SIGSEGV, s.SIG_IGN);"
    deaf += "s.pthread_sigmask(s.SIG_BLOCK, [s.SIGSEGV]); os.execv(sys.argv[1], sys.argv[1:])"
    assert cpu.json("devices", under=(sys.executable, "-c", deaf)).ids == [problem]


def test_an_error_in_our_child_code_is_our_bug():
    with Session(Clock(30)) as session, pytest.raises(Fault) as caught:
        DriverConnection(session, Route(Target("any", libraries=(7,)))).load()
    problem = faults.of_fault(caught.value, ())
    assert (
        problem.id == "internal-error"
        and "TypeError" in problem.message
        and "driver" not in problem.fix.prose
    )
