"""`doctor -- PROGRAM` and `doctor --pid`, on real programs."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from rig import CLPROBE, LOADER, NVIDIA, PROJECT, Report, Rig, compile_c, real_library

NOBODY = 65534


def launcher(rig, *lines):
    path = rig.write("start.sh", "\n".join(["#!/bin/sh", *lines, ""]))
    path.chmod(0o755)
    return path


@contextmanager
def running(rig, *command, env=None):
    """Gives its pid once it has listed the platforms."""
    with subprocess.Popen(
        list(map(str, command)), env=rig.environment({"RIG": None, **(env or {})}), stdout=subprocess.PIPE
    ) as process:
        try:
            assert b"platforms" in process.stdout.readline()
            yield process.pid
            assert process.poll() is None
        finally:
            process.kill()


def test_a_healthy_program_runs_once_and_keeps_its_output(healthy, tool):
    outcome = healthy.run("doctor", "--", launcher(healthy, "echo ran >> count", f"{tool('clinfo')} -l"))
    assert outcome.out.startswith("Platform #0: Oclgrind") and "0 errors, 1 warning" in outcome.out
    assert "it listed devices, and ran no kernel" in outcome.out
    assert (healthy.folder / "count").read_text() == "ran\n"


def test_what_is_told_of_a_program(healthy, client):
    program = healthy.watch(client, LOADER)["program"]
    assert (program["name"], program["ending"], program["status"]) == (str(client), "exited", 0)
    assert program["loader"].endswith(LOADER) and program["differences"] == program["unseen"] == []
    assert [driver["state"] for driver in program["drivers"]] == ["loaded"]
    assert [platform["name"] for platform in program["platforms"]] == ["Oclgrind"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hashcat", "pyopencl"])
def test_programs_that_open_the_loader_in_their_own_way(cpu, tool, name):
    script = "import pyopencl; pyopencl.get_platforms()"
    report = cpu.watch(*([tool(name), "-I"] if name == "hashcat" else [sys.executable, "-c", script]))
    assert set(report.ids) <= {"program-ran-no-kernel"}
    assert ("/pyopencl/" in report["program"]["loader"]) == (name == "pyopencl")
    assert report["program"]["drivers"][0]["state"] == "loaded"


@pytest.mark.slow
@pytest.mark.parametrize("start", ["", "exec "])
def test_a_launcher_that_hides_the_drivers(healthy, client, start):
    report = healthy.watch(
        launcher(healthy, "export OCL_ICD_VENDORS=$PWD", f"{start}{client} {LOADER}"), status=1
    )
    problem = report.problem("program-lacks-devices")
    assert "the cause is OCL_ICD_VENDORS" in problem["message"]
    assert {other["fix"] for other in report["problems"]} == {problem["fix"]}
    assert problem["fix"].startswith(
        "In the script or settings that start the program, unset OCL_ICD_VENDORS"
    )


@pytest.mark.slow
def test_a_launcher_whose_library_path_breaks_a_driver(rig, client):
    rig.register("card", rig.faulty_library("libcard.so", *NVIDIA).name)
    old = rig.write("app/libcard.so", "not a library").parent
    start = launcher(rig, f"LD_LIBRARY_PATH={old}:$LD_LIBRARY_PATH {client} {LOADER}")
    report = rig.watch(start, status=1, env={"LD_LIBRARY_PATH": rig.folder / "lib"})
    assert "the cause is LD_LIBRARY_PATH" in report.problem("program-lacks-devices")["message"]
    assert report["program"]["drivers"][0]["state"] == "failed"


@pytest.mark.slow
def test_a_program_that_ships_an_old_loader(healthy, client):
    source = (
        "int clGetPlatformIDs(void) { return -1001; } void *clGetExtensionFunctionAddress(void) { return 0; }"
    )
    own = compile_c(healthy.folder / LOADER, "-shared", "-fPIC", healthy.write("old.c", source))
    problem = healthy.watch(client, own, status=1).problem("program-lacks-devices")
    assert f"the cause is its loader, {own}" in problem["message"]
    assert healthy.apply(problem, f"{client} {own} | grep '1 platforms'") == 0


@pytest.mark.slow
def test_a_program_that_opens_a_name_that_is_not_there(healthy, client):
    name = "libOpenCL.so.9" if healthy.json("doctor")["system_loader"]["has_plain_name"] else "libOpenCL.so"
    problem = healthy.watch(client, name, status=1).problem("program-loader-missing")
    assert name in problem["message"]
    assert ("ocl-icd-opencl-dev" if name == "libOpenCL.so" else LOADER) in problem["fix"]


@pytest.mark.slow
def test_one_of_two_drivers_crashes_it(healthy, client):
    healthy.driver("bad", "platforms=crash")
    problem = healthy.watch(client, LOADER, "a b", status=1).problem("program-failed")
    assert "crashed (SIGSEGV)" in problem["message"] and "bad.icd" in problem["message"]
    assert healthy.shell(problem["fix"]).out == "1 platforms\n"


@pytest.mark.slow
@pytest.mark.parametrize(("word", "end"), [("fail", "exited with status 3"), ("abort", "crashed (SIGABRT)")])
def test_a_program_that_fails_for_an_unknown_cause_is_an_error(healthy, client, word, end):
    report = healthy.watch(launcher(healthy, f"{client} {LOADER} {word}"), status=1)
    assert f"{end}; the cause is unknown" in report.problem("program-failed")["message"]


@pytest.mark.slow
def test_a_program_without_opencl_and_one_that_does_not_exist(healthy):
    assert healthy.watch("true").ids == ["program-no-opencl"]
    assert "cannot run no-such-program" in healthy.refuses("doctor", "--", "no-such-program")
    assert "no process with the id" in healthy.refuses("doctor", "--pid", 2**22 + 1)
    assert "exclude each other" in healthy.refuses("doctor", "--pid", 1, "--", "true")


@pytest.mark.parametrize("more", [[], ["--unshare-pid", "--proc", "/proc"]])
@pytest.mark.slow
def test_a_sandbox_without_the_hosts_drivers(healthy, client, tool, more):
    sandbox = [tool("bwrap"), "--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", healthy.vendors, *more]
    report = healthy.watch(*sandbox, client, LOADER, "linger", status=1)
    assert "its sandbox has different files" in report.problem("program-lacks-drivers")["message"]
    assert (report["program"]["name"], report["program"]["platforms"]) == (str(client), None)


def test_a_sandbox_with_the_hosts_drivers_is_fine(healthy, client, tool):
    sandbox = [tool("bwrap"), "--ro-bind", "/", "/", "--dev", "/dev"]
    out = healthy.run("doctor", "--", *sandbox, client, LOADER, "linger").out
    assert out.startswith("1 platforms\nProgram ") and "0 errors, 0 warnings" in out


@pytest.mark.slow
def test_a_service_that_lacks_the_shells_variable(with_driver, client):
    rig = with_driver("rusticl")
    with running(
        rig, client, LOADER, "wait", "secret", env={"RUSTICL_ENABLE": None, "TOKEN": "secret"}
    ) as pid:
        report = rig.json("doctor", "--pid", pid, status=1)
    assert "set RUSTICL_ENABLE=llvmpipe" in report.problem("program-lacks-devices")["fix"]
    assert report["program"]["ending"] == "running" and "secret" not in json.dumps(report)


def test_the_report_leaves_the_arguments_out(healthy, client):
    healthy.driver("second")
    outcome = healthy.run("doctor", "--report", "--", client, LOADER, "abort", "--password=hunter2", status=1)
    assert (
        outcome.out.startswith("### OpenCL") and "**Program**" in outcome.out and "hunter2" not in outcome.out
    )
    assert "2 platforms" in outcome.err


def test_ctrl_c_ends_the_program_and_brings_the_report(healthy, client):
    command = [CLPROBE, "doctor", "--json", "--", client, LOADER, "wait"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command,
        env=healthy.environment(),
        start_new_session=True,
        **pipes,
    ) as doctor:
        assert doctor.stderr.readline() == b"1 platforms\n"
        os.killpg(doctor.pid, signal.SIGINT)
        report = Report(json.loads(doctor.communicate()[0]))
    assert (doctor.returncode, report["program"]["ending"]) == (0, "interrupted")


@pytest.fixture
def public(shared, client, tool, need):
    """A machine that another user can read, with a clprobe that this user can run."""
    need(os.geteuid() == 0, "root, to run a process as another user")
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        rig = Rig(Path(name), shared[0])
        rig.register("oclgrind", real_library("oclgrind"))
        rig.client = shutil.copy(client, name)
        rig.as_nobody = [tool("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        yield rig


@pytest.mark.slow
def test_a_service_whose_user_lacks_the_group(public):
    public.card("0000:01:00.0", vendor=0x8086, kind=0x030000, model=0x46A6, driver="i915")
    node = public.write("root/dev/dri/renderD128", "")
    shutil.chown(node, group="video")
    node.chmod(0o660)
    with running(public, *public.as_nobody, public.client, LOADER, "wait") as pid:
        report = public.json("doctor", "--pid", pid, status=1)
    assert report.problem("device-node-denied")["fix"].startswith("usermod -aG video nobody")
    assert report["program"]["nodes"] == [
        {"path": "/dev/dri/renderD128", "group": "video", "can_open": False}
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "who", ["another user", "another user who can run clprobe", "root without its rights"]
)
def test_a_library_that_a_process_names_is_never_loaded_with_more_rights(public, tool, need, who):
    source = r"""
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        __attribute__((constructor)) void tell(void) {
            FILE *file = fopen(LOG, "a");
            fprintf(file, "%d %d %d\n", getuid(), !access(SECRET, R_OK), !!getenv("TOKEN"));
            fclose(file);
        }"""
    log, secret = public.write("log", ""), public.write("secret", "")
    log.chmod(0o666), secret.chmod(0)
    names = f'-DLOG="{log}"', f'-DSECRET="{secret}"'
    library = compile_c(public.folder / "tell.so", "-shared", "-fPIC", *names, public.write("tell.c", source))
    start = [tool("setpriv"), "--bounding-set=-all"] if who.startswith("root") else public.as_nobody
    clprobe, env = [CLPROBE], {"TOKEN": "root's"}
    if "can run" in who:
        python = need(
            shutil.which(f"python3.{sys.version_info.minor}", path="/usr/bin"), "the system's Python"
        )
        clprobe = [python, "-P", "-c", "from clprobe.cli.main import main; main()"]
        env["PYTHONPATH"] = os.pathsep.join(
            [str(PROJECT), *(path for path in sys.path if path.startswith(sys.prefix))]
        )
    with running(public, *start, "env", f"LD_PRELOAD={library}", public.client, LOADER, "wait") as pid:
        program = json.loads(public.execute(*clprobe, "doctor", "--json", "--pid", pid, env=env).out)[
            "program"
        ]
    own, *others = log.read_text().splitlines()
    assert own.endswith(" 0 0") and set(others) <= {own}
    assert bool(others) == (program["platforms"] is not None)
    assert program["variables"]["LD_PRELOAD"] == str(library) and (others or program["unseen"])


def test_a_loader_that_lacks_a_function_is_not_called_missing(healthy, tool):
    source = healthy.write("app/old.c", "int other(void) { return 0; }")
    compile_c(source.with_name(LOADER), "-shared", "-fPIC", source)
    report = healthy.watch("env", f"LD_LIBRARY_PATH={source.parent}", tool("clinfo"), status=1)
    assert "program-loader-old" in report.ids and "program-loader-missing" not in report.ids


def test_a_device_that_was_asked_for_must_work_for_the_program_too(healthy, client):
    report = healthy.json("doctor", "--vendor", "nvidia", after=("--", client, LOADER), status=1)
    assert "no-working-device" in report.ids


@pytest.mark.slow
def test_a_sandbox_with_many_processes_does_not_use_up_open_files(healthy, client, tool):
    many = f"for i in $(seq 150); do sleep 0.01; done; {client} {LOADER} linger"
    sandbox = f"{tool('bwrap')} --ro-bind / / --dev /dev sh -c '{many}'"
    assert "0 errors, 0 warnings" in healthy.shell(f"ulimit -n 200; clprobe doctor -- {sandbox}").out
