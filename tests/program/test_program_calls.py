"""What `doctor -- PROGRAM` makes of a program's calls."""

import os
import signal
import subprocess
import time

import pytest
from rig import CLPROBE, GPU, LOADER, NVIDIA, TESTS, compile_c

slow = pytest.mark.slow
LOCAL = "kernel void fill(global int *a, local int *b) { b[0] = 8; a[get_global_id(0)] = b[0]; }"
ENDLESS = "kernel void fill(volatile global int *a) { a[0] = 1; while (a[0]); }"
TYPO = "kernel void fill(global int *a) {\n a[0] = tpyo; }"


def errors(report):
    return [problem["id"] for problem in report["problems"] if problem["severity"] == "error"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (
            "items=8192 group=8192",
            "`fill` was launched with 8,192 work-items a group; its limit on this device is 1,024",
        ),
        pytest.param("group=7", "64 work-items, not a multiple of its group size, 7", marks=slow),
        pytest.param(
            "source=k.cl local=0x100000", "needs 1 MiB of local memory; this device has 32 KiB", marks=slow
        ),
        pytest.param("kernel=fil", "kernel `fil`, which the driver did not find", marks=slow),
        pytest.param("no_arguments", "argument 0, `a`, of kernel `fill` was never set", marks=slow),
        pytest.param("local=4", "it set argument 1 of kernel `fill`, which has 1 argument", marks=slow),
    ],
)
def test_a_failed_call_is_told_with_its_numbers(healthy, computing, settings, words):
    healthy.write("k.cl", LOCAL)
    report = healthy.watch(*computing(*settings.split()), status=1)
    assert words in report.problem("program-call-failed")["message"]
    assert report.problem("program-failed")["fix"] == report.problem("program-call-failed")["fix"]


@slow
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("buffer=0x10000000000", "it asked for a buffer of 1 TiB; this device allows"),
        ("image=0x10BD", "an image of CL_DEPTH CL_FLOAT"),
        ("image=0x10B5 width=1000000", "1,000,000 x 4 pixels"),
    ],
)
def test_a_buffer_or_an_image_that_the_device_cannot_have(with_driver, computing, settings, words):
    report = with_driver("rusticl").watch(*computing(*settings.split()), status=1)
    assert words in report.problem("program-call-failed")["message"]


def test_a_program_that_ends_well_gets_only_warnings(healthy, computing):
    assert (
        healthy.watch(*computing("group=7", "ignore")).problem("program-call-failed")["severity"] == "warning"
    )


@slow
def test_a_source_that_needs_fp64_is_sent_to_the_device_that_has_it(with_driver, computing):
    with_driver("oclgrind")
    rig = with_driver("rusticl")
    rig.write("k.cl", "kernel void fill(global double *a) { a[0] = 1; }")
    order = rig.json("doctor")["system_loader"]["platforms"]
    report = rig.watch(*computing("source=k.cl", f"platform={order.index('rusticl')}"), status=1)
    problem = report.problem("program-build-failed")
    assert "needs fp64, which this device lacks" in problem["message"] and "on Oclgrind" in problem["fix"]


@slow
def test_the_printed_command_repeats_a_failed_build(healthy, computing):
    healthy.write("app/my headers/a.h", "#define VALUE NAME\n")
    healthy.write("app/b.h", '#include "my headers/a.h"\n')
    healthy.write("app/later/b.h", "#define VALUE 1\n")
    healthy.write("app/k.cl", '#include "b.h"\nkernel void fill(global int *a) { a[0] = VALUE; }')
    start = ("sh", "-c", 'cd app; exec "$@"', "-", *computing("source=k.cl", "options=-I later -D NAME=tpyo"))
    problem = healthy.watch(*start, flags=("--save-kernels", "it's here"), status=1).problem(
        "program-build-failed"
    )
    assert "line 2: use of undeclared identifier 'tpyo'" in problem["evidence"]
    repeated = healthy.shell(problem["fix"])
    assert repeated.status == 1 and "001-fill.cl:2:" in repeated.out + repeated.err
    assert "undeclared identifier 'tpyo'" in repeated.out + repeated.err


@slow
@pytest.mark.parametrize(
    "settings", ["source=k.cl", "options=-DTOKEN=hunter2 -bogus", "source=k.cl options=-Dtpyo=pw-hunter2.x"]
)
def test_the_report_has_limits_and_calls_but_no_source_or_values(healthy, computing, settings):
    healthy.write("k.cl", TYPO)
    out = healthy.run(
        "doctor", "--report", "--", *computing(*settings.replace(" options", "|options").split("|")), status=1
    ).out
    assert "work-groups of 1,024, buffers of 128 MiB, 32 KiB of local memory, fp64, images" in out
    assert "**Calls**" in out and "1 failed" in out
    assert "hunter2" not in out and "tpyo;" not in out


@slow
def test_a_gpu_that_is_not_there_not_asked_for_or_not_used(pocl, computing):
    problem = pocl.watch(*computing(GPU), status=1).problem("program-got-no-gpu")
    assert (problem["severity"], problem["message"]) == ("error", "it asked for a GPU, and got none")
    pocl.driver("card", *NVIDIA)
    problem = pocl.watch(*computing(GPU, "platform=1"), status=1).problem("program-got-no-gpu")
    assert "it asked only Portable Computing Language, and A card is on card" in problem["message"]
    assert (
        "while A card stood idle"
        in pocl.watch(*computing("platform=1")).problem("program-slow-device")["message"]
    )
    assert pocl.watch(*computing(GPU)).ids == []


@slow
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("build=crash", "crashed (SIGSEGV) in clBuildProgram, in the compiler of bad"),
        ("kernel=crash", "crashed (SIGSEGV) in clEnqueueNDRangeKernel of kernel `fill`"),
        ("build=hang", "was stopped after 3 s in clBuildProgram"),
    ],
)
def test_the_call_in_which_it_ended(rig, computing, fault, words):
    rig.driver("bad", fault, "marker=WRONG")
    report = rig.watch(*computing(), flags=("--deadline", 3 if "hang" in fault else 60), status=1)
    assert words in report.problem("program-failed")["message"] and errors(report) == ["program-failed"]


@slow
def test_a_program_that_ignores_sigterm_is_still_stopped(healthy):
    report = healthy.watch("sh", "-c", "trap '' TERM; sleep 100 & wait", flags=("--deadline", 0.5), status=1)
    assert report["program"]["ending"] == "stopped"


@slow
@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, -signal.SIGTERM), (signal.SIGINT, 1)])
def test_a_hung_program_that_a_signal_stops_has_failed(healthy, computing, number, status):
    healthy.write("k.cl", ENDLESS)
    with subprocess.Popen(
        [CLPROBE, "doctor", "--", "stdbuf", "-oL", *computing("source=k.cl", "timed")],
        env=healthy.environment(),
        cwd=healthy.folder,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        assert process.stdout.readline().startswith(b"launch=")
        time.sleep(2)
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        out = process.stdout.read().decode()
    assert "in clFinish" in out and "with kernel `fill` unfinished" in out and "FAILED" in out
    assert process.returncode == status and not healthy.survivors()


@slow
def test_a_crash_after_the_program_saw_its_kernel_complete_blames_no_kernel_or_driver(with_driver, computing):
    with_driver("oclgrind")
    problem = with_driver("rusticl").watch(*computing("poll"), status=1).problem("program-failed")
    assert "unfinished" not in problem["message"] and "to blame" not in problem["fix"]


@slow
def test_no_command_is_given_that_would_lack_the_headers(healthy, computing):
    healthy.write("k.cl", '#include "h.h"')
    report = healthy.watch(
        *computing("source=k.cl", "header=tpyo"), flags=("--save-kernels", "saved"), status=1
    )
    assert "headers" in report.problem("program-build-failed")["fix"]


@slow
def test_a_program_that_only_lists_every_type_has_not_missed_a_gpu(with_driver, tool):
    assert with_driver("rusticl").watch(tool("clinfo")).ids == ["program-ran-no-kernel"]


@pytest.mark.parametrize("flag", ["--rerun", "--verify", "--deadline=1", "--save-kernels=here"])
def test_these_flags_need_a_program(rig, flag):
    assert "go with a PROGRAM" in rig.refuses("doctor", flag)


@slow
@pytest.mark.parametrize("way", ["LD_LIBRARY_PATH", "RPATH"])
def test_an_old_library_that_the_program_brings(with_driver, way):
    rig = with_driver("oclgrind")
    versions = rig.write("versions", "GLIBCXX_3.4 { global: *; };")
    old = rig.write("app/libstdc++.so.6", "")
    source = rig.write("old.c", "void old(void) {}")
    compile_c(old, "-shared", "-fPIC", source, f"-Wl,-soname,{old.name},--version-script,{versions}")
    rpath = [f"-Wl,-rpath,{old.parent}"] * (way == "RPATH")
    program = compile_c(
        rig.folder / "app/program", TESTS / "client.c", "-ldl", "-pthread", "-Wl,--no-as-needed", old, *rpath
    )
    command = ("env", f"LD_LIBRARY_PATH={old.parent}" if not rpath else "A=1", program, LOADER)
    report = rig.watch(*command, status=1)
    problem = report.problem("program-breaks-driver")
    assert problem["message"].startswith(f"{old}, which the program brings") and "not found" in str(
        problem["evidence"]
    )
    assert {other["fix"] for other in report["problems"] if other["severity"] == "error"} == {problem["fix"]}
    assert rig.apply(problem) == 0 and rig.execute(*command).out == "1 platforms\n"


@slow
def test_a_library_that_the_program_brings_lacks_a_function_of_the_drivers(rig):
    def library(path, code, *more):
        source = rig.write("code.c", code)
        return compile_c(
            rig.write(path, ""), "-shared", "-fPIC", f"-Wl,-soname,{os.path.basename(path)}", source, *more
        )

    new = library("system/libpart.so.1", "int old, later;")
    old = library("app/libpart.so.1", "int old;")
    uses_later = "extern int later; int *use(void) { return &later; }"
    rig.register(
        "card", library("libcard.so", uses_later, TESTS / "faulty_icd.c", new, f"-Wl,-rpath,{new.parent}")
    )
    rig.write("libcard.so.conf", f"backend={rig.backend}\n")
    linking = "-ldl", "-pthread", "-Wl,--no-as-needed", old, f"-Wl,-rpath,{old.parent}"
    program = compile_c(rig.folder / "app/program", TESTS / "client.c", *linking)
    problem = rig.watch(program, LOADER, "fail", status=1).problem("program-breaks-driver")
    assert problem["message"].startswith(str(old)) and "undefined symbol: later" in problem["evidence"][0]


def test_saved_kernels_never_overwrite_an_edited_file(healthy, computing):
    healthy.write("saved/001-fill.cl", "edited")
    healthy.watch(*computing(), flags=("--save-kernels", "saved"))
    assert healthy.read("saved/001-fill.cl") == "edited" and "void fill" in healthy.read(
        "saved/001-fill-2.cl"
    )


@slow
def test_the_report_is_not_lost_where_kernels_cannot_be_saved(healthy, computing):
    start = "sh", "-c", 'touch saved; exec "$@"', "-", *computing()
    report = healthy.watch(*start, flags=("--save-kernels", "saved"), status=2)
    assert report.ids == ["bad-input"] and report["program"]["calls"]["kernels"]


@slow
def test_plain_doctor_names_a_file_that_a_log_misses(rig):
    rig.driver(
        "bad",
        "build_error=-11",
        "log=fatal error: cannot open file '/usr/lib/clc/absent.bc': No such file or directory",
    )
    report = rig.json("doctor", status=1)
    assert any("/usr/lib/clc/absent.bc" in problem["fix"] for problem in report["problems"]), report[
        "problems"
    ]
    assert "unknown" not in str(report["problems"])
