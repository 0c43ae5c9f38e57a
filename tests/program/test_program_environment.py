"""`doctor -- PROGRAM` judges the environment that the program really had, and leaves it as it was."""

import json
import os
import pty
import subprocess
import termios
import time
from pathlib import Path

import pytest
from program.test_program import launcher, public, running  # noqa: F401
from rig import CLPROBE, LOADER, POCL, WITHOUT_LINKER, Report, compile_c, real_library


def errors_shown(outcome):
    return [line.partition("]")[0][6:] for line in outcome.out.splitlines() if line.startswith("error[")]


def wait_until(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.05)


@pytest.fixture
def app(rig):
    """A machine whose only driver lies in ./lib, where no linker looks."""
    rig.register("card", rig.faulty_library("libcard.so", "type=14").name)
    (rig.folder / "elsewhere").mkdir()
    return rig


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting",
    ["LD_LIBRARY_PATH=../lib", "LD_LIBRARY_PATH=$RIG/lib OCL_ICD_VENDORS=../root/etc/OpenCL/vendors"],
)
def test_relative_paths_mean_the_programs_own_folder(app, client, setting):
    report = app.watch(launcher(app, "cd elsewhere", f"export {setting}", f"{client} {LOADER}"))
    assert report.ids == [] and report["program"]["platforms"][0]["devices"] == ["Faulty device"]


@pytest.mark.slow
def test_a_service_that_has_left_the_folder_that_it_started_in(app, client):
    start = f"cd {app.folder}/elsewhere; LD_LIBRARY_PATH=../lib exec {client} {LOADER} leave wait"
    with running(app, "sh", "-c", start) as pid:
        wait_until(lambda: os.readlink(f"/proc/{pid}/cwd") == "/")
        assert app.json("doctor", "--pid", pid).ids == []


@pytest.mark.slow
def test_a_driver_that_only_the_program_can_load_is_not_accused(app):
    source = app.write("own.c", '#include <dlfcn.h>\n#include <unistd.h>\nint main(void) { unsigned n; usleep(200000); return ((int (*)())dlsym(dlopen("libOpenCL.so.1", 1), "clGetPlatformIDs"))(0, 0, &n); }')  # fmt: skip # noqa: E501
    rpath = f"-Wl,--disable-new-dtags,-rpath,{app.folder}/lib"
    report = app.watch(compile_c(app.folder / "own", source, rpath, "-ldl"))
    assert report.ids == ["program-unseen"] and "libcard.so" in report["problems"][0]["message"]


@pytest.mark.slow
def test_an_unusable_home_is_the_cause(pocl, client):
    start = launcher(pocl, f"HOME=/proc/none {client} {LOADER} fail")
    outcome = pocl.run("doctor", "--", start, status=1, env={"POCL_CACHE_DIR": None})
    assert errors_shown(outcome) == ["program-lacks-devices"]
    assert "the cause is HOME" in outcome.out and "HOME is '/proc/none'" in outcome.out


@pytest.mark.slow
def test_a_path_without_the_linker_is_the_cause(rig, client):
    rig.driver(POCL, *WITHOUT_LINKER)
    outcome = rig.run("doctor", "--", launcher(rig, f"PATH=/none {client} {LOADER} fail"), status=1)
    assert errors_shown(outcome) == ["no-linker"] and "PATH is '/none'" in outcome.out
    assert "fix (tried): In the script or settings that start the program, set PATH=/none:" in outcome.out
    assert "apt install" not in outcome.out


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["build_error=-11", "devices=0"])
def test_any_variable_can_be_the_cause_and_only_that_one_is_named(rig, client, fault):
    rig.driver("touchy", fault, "hate=STRANGE", "type=14")
    others = " ".join(f"OTHER_{number}=secret" for number in range(9))
    report = rig.watch(launcher(rig, f"{others} STRANGE=secret {client} {LOADER}"), status=1)
    assert all("unset STRANGE. " in problem["fix"] for problem in report["problems"])
    assert report["program"]["differences"] == ["10 other variables"]
    assert "secret" not in json.dumps(report) and "OTHER_" not in json.dumps(report)


@pytest.mark.slow
def test_a_service_with_a_home_of_its_own(pocl, client):
    with running(pocl, client, LOADER, "wait", env={"POCL_CACHE_DIR": None}) as pid:
        assert pocl.json("doctor", "--pid", pid, env={"POCL_CACHE_DIR": None, "HOME": "/proc/none"}).ids == []


@pytest.mark.slow
def test_a_launchers_ulimit_is_a_difference(healthy, client):
    report = healthy.watch(launcher(healthy, "ulimit -n 200", f"{client} {LOADER}"))
    assert report["program"]["differences"] == ["it runs under `ulimit -n 200`"] and report.ids == []


@pytest.mark.slow
def test_a_helper_that_fails_is_reported_as_that(healthy, client):
    source = healthy.write("no.c", '#include <stdlib.h>\n#include <string.h>\n__attribute__((constructor)) void no(int n, char **words) { if (strstr(*words, "python")) _Exit(9); }')  # fmt: skip # noqa: E501
    library = compile_c(healthy.folder / "no.so", "-shared", "-fPIC", source)
    report = healthy.watch("env", f"LD_PRELOAD={library}", client, LOADER)
    assert report.ids == ["program-unseen"] and "helper process" in report["problems"][0]["message"]


@pytest.mark.slow
@pytest.mark.parametrize("start", ["env -i {}", "exec env -i {}", "{} &", "(setsid env -i {} &)"])
def test_a_program_without_the_recorder_or_in_the_background_is_followed(healthy, client, start):
    command = f"env OPENCL_VENDOR_PATH={healthy.vendors} {client} {LOADER} linger"
    report = healthy.watch(launcher(healthy, start.format(command)))
    program = report["program"]
    assert (report.ids, program["name"], program["drivers"][0]["state"]) == ([], str(client), "loaded")


@pytest.mark.slow
def test_a_crash_in_the_background_fails(healthy, client):
    report = healthy.watch(launcher(healthy, f"{client} {LOADER} abort &"), status=1)
    assert report.problem("program-failed")["message"].startswith(f"{client} crashed (SIGABRT)")


@pytest.mark.slow
def test_a_missing_record_is_no_answer(healthy):
    kept = f"OPENCL_VENDOR_PATH={healthy.vendors}"  # in case that short process is seen
    assert healthy.watch("env", "-i", kept, "/bin/true").ids == ["program-unseen"]
    assert healthy.watch(launcher(healthy, "/bin/true", "ls")).ids == ["program-no-opencl"]


@pytest.mark.slow
@pytest.mark.parametrize("start", [("env", "A=1"), ("timeout", "60"), ("sh", "-c", '"$@"; exit $?', "sh")])
def test_a_crash_is_the_programs_and_not_its_launchers(healthy, client, start):
    report = healthy.watch(*start, client, LOADER, "abort", status=1)
    assert report.problem("program-failed")["message"].startswith(f"{client} crashed (SIGABRT)")


@pytest.mark.slow
def test_a_later_crash_is_not_the_programs(healthy, client):
    report = healthy.watch(launcher(healthy, f"{client} {LOADER}", f"{client} nothing abort"), status=1)
    assert report.problem("program-failed")["message"].startswith("the command crashed")


@pytest.mark.slow
def test_what_a_loader_is_linked_against_is_no_driver(healthy, client, need):
    folder = Path(need(real_library("intel"), "Intel's runtime")).parent
    env = {"OCL_ICD_VENDORS": healthy.vendors, "LD_LIBRARY_PATH": folder}
    program = healthy.watch(client, folder / LOADER, env=env)["program"]
    assert [driver["library"] for driver in program["drivers"]] == [real_library("oclgrind")]


def test_the_program_gets_our_variables_and_signals_and_nothing_else(healthy):
    show = "sh -c 'env | grep -v -e _RECORD_ -e _AUDIT | sort; grep -e SigIgn -e SigBlk /proc/self/status'"
    start = "env --ignore-signal=TERM,USR1,HUP,INT,CHLD"
    alone = healthy.shell(f"{start} {show}", {"LANG": None}).out
    assert healthy.shell(f"{start} clprobe doctor -- {show}", {"LANG": None}).out.startswith(alone)
    status = "grep ^SigIgn /proc/self/status"
    assert healthy.shell(f"{start} clprobe doctor -- {status}").out.startswith(
        healthy.shell(f"{start} {status}").out
    )


@pytest.mark.slow
def test_no_record_and_no_cache_file_stays(pocl):
    pocl.watch(launcher(pocl, "echo $CLPROBE_RECORD_FILE > where"), env={"POCL_CACHE_DIR": None})
    assert pocl.read("where").endswith("/record\n") and not Path(pocl.read("where")).parent.exists()
    assert not (pocl.folder / ".cache").exists()


@pytest.mark.slow
@pytest.mark.parametrize("end", ["left running", "clprobe is killed"])
def test_a_program_that_outlives_clprobe_goes_on_undisturbed_and_leaves_no_record(healthy, end):
    loop = "echo $CLPROBE_RECORD_FILE > where; while [ ! -e stop ]; do sleep 0.1; done; /bin/echo over"
    script = f"({loop}) >out 2>&1 &" if end == "left running" else f"kill -9 $PPID; exec >out 2>&1; {loop}"
    try:
        outcome = healthy.execute(CLPROBE, "doctor", "--", "sh", "-c", script)
        assert "program-no-opencl" not in outcome.out
        assert ("--pid" in outcome.out) == (end == "left running")
    finally:
        healthy.write("stop", "")
    wait_until(lambda: not healthy.survivors())
    assert healthy.read("out") == "over\n" and not Path(healthy.read("where")).parent.exists()


@pytest.mark.slow
@pytest.mark.parametrize(("then", "ending"), [(b"quit\n", "exited"), (b"\x03", "interrupted")])
@pytest.mark.parametrize("start", [[], ["sh", "-c", '"$@"; exit', "sh"]])
def test_a_program_that_handles_ctrl_c_keeps_the_terminal(healthy, client, start, then, ending):
    ours, theirs = pty.openpty()
    command = [
        "setsid",
        "--ctty",
        "--wait",
        CLPROBE,
        "doctor",
        "--json",
        "--",
        *start,
        client,
        LOADER,
        "prompt",
    ]
    pipes = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command,
        env=healthy.environment(),
        **pipes,
    ) as doctor:
        try:
            assert [doctor.stderr.readline() for _ in range(2)] == [b"1 platforms\n", b"ready\n"]
            subprocess.run(["stty", "-echo"], stdin=theirs, check=True)  # as a prompt does
            os.write(ours, b"\x03")
            assert b"Ctrl-C again" in doctor.stderr.readline()
            os.write(ours, then)
            report = Report(json.loads(doctor.communicate(timeout=120)[0]))
            assert termios.tcgetattr(ours)[3] & termios.ECHO or then == b"quit\n"
        finally:
            os.close(ours), os.close(theirs)
    ending = "interrupted" if start else ending  # a shell passes Ctrl-C on once its command has ended
    assert report["program"]["ending"] == ending and not healthy.survivors()
    assert report.ids == ([] if then == b"quit\n" else ["program-failed"])  # it had to be stopped


@pytest.mark.slow
def test_another_users_files_are_read_with_that_users_rights(public):  # noqa: F811
    public.write("secret", "hunter2.so\n").chmod(0o600)
    public.write("theirs/good.icd", real_library("oclgrind")).with_name("link.icd").symlink_to("../secret")
    env = {"OCL_ICD_VENDORS": public.folder / "theirs"}
    with running(public, *public.as_nobody, public.client, LOADER, "wait", env=env) as pid:
        out = public.execute(CLPROBE, "doctor", "--json", "--pid", pid).out
    assert "good.icd" in out and "hunter2" not in out


@pytest.mark.slow
@pytest.mark.parametrize(("then", "severity"), [("; s=$?; {}; exit $s", "error"), (" | cat", "warning")])
def test_a_crash_is_not_hidden_by_what_follows_it(healthy, client, tool, then, severity):
    start = launcher(healthy, f"{client} {LOADER} abort{then.format(tool('clinfo'))}")
    problem = healthy.watch(start, status=int(severity == "error")).problem("program-failed")
    assert problem["message"].startswith(str(client)) and problem["severity"] == severity


@pytest.mark.slow
def test_a_second_process_with_other_variables_is_named(healthy, client):
    report = healthy.watch(
        launcher(healthy, f"OCL_ICD_VENDORS=/none {client} {LOADER}", f"{client} {LOADER}")
    )
    assert "another OCL_ICD_VENDORS" in report.problem("program-unseen")["message"]


@pytest.mark.slow
def test_a_limit_that_is_too_low_only_for_clprobe(healthy, client):
    assert healthy.watch(launcher(healthy, "ulimit -v 400000", f"{client} {LOADER}")).ids == []
    report = healthy.watch(launcher(healthy, "ulimit -v 400000", f"{client} {LOADER} fail"), status=1)
    assert "without `ulimit -v 400000`" in report.problem("program-failed")["fix"]


@pytest.mark.slow
def test_a_folder_that_the_launcher_has_removed(healthy, client):
    start = launcher(
        healthy, f"cp -r {healthy.vendors} own", f"OCL_ICD_VENDORS=$PWD/own {client} {LOADER}", "rm -r own"
    )
    assert healthy.watch(start).ids == ["program-unseen"]


@pytest.mark.slow
def test_a_loader_on_the_programs_library_path_is_not_taken_for_the_systems(healthy, client):
    code = (
        "int clGetPlatformIDs(void) { return -1001; } void *clGetExtensionFunctionAddress(void) { return 0; }"
    )
    source = healthy.write("app/old.c", code)
    compile_c(source.with_name(LOADER), "-shared", "-fPIC", source)
    command = "env", f"LD_LIBRARY_PATH={source.parent}", client, LOADER
    problem = healthy.watch(*command, status=1).problem("program-lacks-devices")
    assert (
        healthy.apply(problem, f"test -f app/{LOADER} && {' '.join(map(str, command))} | grep '1 platforms'")
        == 0
    )


@pytest.mark.slow
@pytest.mark.parametrize("start", ["exec ", ""])
def test_a_launcher_that_changes_its_user_gets_nothing_in_its_output(public, start):  # noqa: F811
    script = f"sleep 0.3; {start}{' '.join(public.as_nobody)} {public.client} {LOADER} > out"
    program = public.watch("sh", "-c", script)["program"]
    assert (public.read("out"), program["user"]) == ("1 platforms\n", "nobody")


@pytest.mark.slow
def test_a_program_has_not_ended_until_all_its_threads_have(healthy, client):
    report = healthy.json("doctor", after=("--", client, LOADER, "thread"), status=1)
    assert (report["program"]["ending"], report["program"]["status"]) == ("exited", 3)
