"""`doctor --verify`: which launch computes wrongly, whose bug that is, and the proof."""

import json
import re
import signal
import subprocess
import time

import pytest
from cli.test_interrupts import interrupt
from program.test_objects import scripted
from rig import POCL, real_library

slow = pytest.mark.slow
BUGS = {
    "overrun": "a[me + 1] = me + 8;",
    "unset": "local int sums[64]; sums[me] += 8; a[me] = sums[me];",
    "race": "local int near[65]; near[me] = near[64] = 0; barrier(CLK_LOCAL_MEM_FENCE); "
    "near[me] = 8; a[me] = near[me + 1];",
}
MEMORY = """
flags, pixels = 1 | 32, bytes(range(256))
whole, closed = (make('CreateBuffer', context, flags | more, 1024, pixels * 4) for more in (0, 512))
part = make('CreateSubBuffer', whole, 0, 0x1220, words(512, 256))
shape = words(0x10F1, 8, 8, 0, 0, 0, 0, 0, 0)
image = make('CreateImage', context, 4 | 32, words(0x10DA000010B5), shape, pixels)
k = built('''kernel void k(global int *whole, global int *part, global int *again, global int *closed,
    global int *none, local int *near, read_only image2d_t image, sampler_t sampler, long4 value) {
    part[0] = closed[1] + read_imageui(image, sampler, (int2)(9, 1)).y;
    near[0] = value.w + !none;
    again[1] = ((volatile global int *)whole)[128] + near[0];
    closed[0] = 5;
}''')
for index, memory in enumerate((whole, part, whole, closed, 0)): give(k, index, memory)
do('SetKernelArg', k, 5, 64, NULL), give(k, 6, image)
give(k, 7, make('CreateSampler', context, 0, 0x1131, 0x1140))
do('SetKernelArg', k, 8, 32, words(1, 2, 3, 4))
launch(k)
"""


def launcher(rig):
    """It gives the program only the driver `bad`, where there is one."""
    return ["env", f"OCL_ICD_VENDORS={rig.vendors}/bad.icd"] * (rig.vendors / "bad.icd").exists()


def verify(rig, *command, flags=(), **how):
    return rig.watch(*launcher(rig), *command, flags=("--verify", *flags), **how)


def verdicts(report):
    return [launch["verdict"] for launch in report["program"]["launches"]]


def with_kernel(rig, computing, statements, *settings):
    rig.write("k.cl", f"kernel void fill(global int *a) {{ int me = get_global_id(0);\n{statements}\n}}")
    return computing("source=k.cl", "ignore", *settings)


@pytest.fixture
def spoiling(rig, quick_backend):
    """The program's driver, and two sound ones."""

    def spoiling(*faults, references=2):
        rig.driver("bad", "only_kernel=fill", *faults)
        for name in ("one", "two")[:references]:
            rig.driver(name)
        return rig

    return spoiling


def test_a_sound_program_passes_and_the_last_line_says_what_was_checked(healthy, computing):
    assert healthy.run("doctor", "--", *computing()).out.endswith("; results not checked: add --verify\n")
    out = healthy.run("doctor", "--verify", "--", *computing("launches=70")).out
    assert out.endswith("0 warnings; 3 of 70 launches checked (3 against -cl-opt-disable), 67 not\n")
    assert "old cache" in out


def test_a_write_outside_a_buffer_is_named_with_its_line_argument_and_work_item(cpu, computing):
    problem = verify(cpu, *with_kernel(cpu, computing, BUGS["overrun"]), status=1).problem(
        "program-kernel-bug"
    )
    assert (
        "an invalid write in kernel `fill`, line 2, at argument 0 (`a`), by work-item 63"
        in problem["message"]
    )


@slow
@pytest.mark.parametrize(("bug", "words"), [("unset", "an unset value"), ("race", "data race")])
def test_a_result_that_varies_is_the_programs_bug(pocl, computing, bug, words):
    pocl.env["CLPROBE_BUNDLED"] = None
    report = verify(pocl, *with_kernel(pocl, computing, BUGS[bug], "group=64"), status=1)
    assert (
        report.ids == ["program-kernel-bug"]
        and f"{words} in kernel `fill`, line 2" in report["problems"][0]["message"]
    )


@slow
@pytest.mark.parametrize(
    ("statements", "status"),
    [
        ("a[me] += 8;", 1),
        ("if (me == 1) a[me] = 8;", 0),
        ("a[me] = me ? 8 : a[me];", 0),
        ("a[me] = 8 + (a[me + 9] & 0);", 0),
    ],
)
def test_a_buffer_that_nothing_wrote_counts_only_if_it_changes_the_result(cpu, computing, statements, status):
    report = verify(cpu, *with_kernel(cpu, computing, statements), status=status)
    assert ["nothing has written" in str(problem) for problem in report["problems"]] == [True] * status


@slow
def test_a_drivers_fault_comes_with_a_program_that_shows_it(spoiling, computing):
    rig = spoiling("idle_half", "marker=VALUE")
    rig.write("my headers/a.h", "#define SEVEN 7\n")
    command = with_kernel(
        rig,
        computing,
        '#include "a.h"\na[me] = me + SEVEN; // VALUE',
        "group=8",
        'options=-I "my headers"',
    )
    report = verify(rig, *command, flags=("--save-kernels", "saved"), status=1)
    problem = report.problem("program-driver-fault")
    assert "driver of bad" in problem["message"] and "32 of 64 values" in problem["evidence"][0]
    assert "holds your data" in problem["evidence"][-1] and problem["fix"].startswith(
        "Tell the program to use"
    )
    (rig.folder / "my headers/a.h").unlink()
    folder = rig.folder / report["program"]["launches"][0]["reproducer"]
    subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", "launch.c", "-lOpenCL"], cwd=folder, check=True)
    assert [
        rig.execute("env", "-C", folder, "./a.out", *name).status for name in ([], ["one"], ["none such"])
    ] == [1, 0, 2]


@slow
def test_a_miscompiled_kernel_gets_the_variable_that_cures_it(rig, quick_backend, computing):
    faults = "platform=Clover", "miscompile=-DWRONG", "need=CLOVER_EXTRA_BUILD_OPTIONS"
    rig.register("bad", rig.faulty_library("libbad.so", *faults))
    rig.driver("other")
    problem = verify(rig, *computing("ignore"), status=1).problem("program-driver-fault")
    assert problem["verified"] and problem["fix"].startswith(
        "export CLOVER_EXTRA_BUILD_OPTIONS=-cl-opt-disable"
    )


@slow
@pytest.mark.parametrize(
    ("references", "statements", "why"),
    [(1, "a[me] = 8;", "no two references"), (2, "a[me] = 8; atomic_or(a + me, 8);", "it uses atomics")],
)
def test_without_enough_evidence_nobody_is_blamed(spoiling, computing, references, statements, why):
    rig = spoiling("idle_half", references=references)
    report = verify(rig, *with_kernel(rig, computing, statements, "group=8"))
    assert why in str(report.problem("program-launch-differs"))


@slow
@pytest.mark.parametrize("has_own_reason", [False, True])
def test_a_rerun_tries_the_cure_of_a_launch_on_the_program(rig, quick_backend, computing, has_own_reason):
    rig.driver("bad", "platform=" + POCL, "miscompile=-DWRONG", "need=POCL_EXTRA_BUILD_FLAGS")
    rig.driver("one"), rig.driver("two")
    script = f'"$@" && exit {int(has_own_reason)}'
    report = rig.watch(*launcher(rig), "sh", "-c", script, "-", *computing(), flags=["--rerun"], status=1)
    cure = report.problem("program-driver-fault")["fix"]
    assert "POCL_EXTRA" in cure and (report.problem("program-failed")["fix"] == cure) != has_own_reason


@slow
def test_a_launch_that_crashes(spoiling, computing):
    report = verify(spoiling("kernel=crash", "marker=WRONG"), *computing(), status=1)
    assert "it crashes on kernel `fill`" in report.problem("program-driver-fault")["message"]


@slow
def test_a_kernel_that_crashes_its_program(cpu, computing):
    report = verify(cpu, *with_kernel(cpu, computing, "a[(long)me << 32] = 8;"), status=1)
    assert "an invalid write in kernel `fill`, line 2" in report.problem("program-kernel-bug")["message"]
    assert report.problem("program-failed")["fix"] == report.problem("program-kernel-bug")["fix"]


@slow
@pytest.mark.parametrize(
    ("fault", "source", "words"),
    [
        ("build=crash", "", "which one builds"),
        ("", "tpyo;", "refuses line 2 too"),
        ("build_error=-11", "", "but one builds it"),
    ],
)
def test_a_build_that_failed_is_repeated(spoiling, computing, fault, source, words):
    rig = spoiling(fault, "marker=int me", "says=Assertion failed" * ("crash" in fault), references=1)
    rig.write("k.cl", f"kernel void fill(global int *a) {{ int me;\n{source} }}")
    report = verify(rig, *computing("source=k.cl"), status=1)
    assert words in str(report["problems"]) and ("program-driver-fault" in report.ids) == ("crash" in fault)
    assert ("the driver printed: Assertion failed" in str(report["problems"])) == ("crash" in fault)


@slow
@pytest.mark.parametrize(
    ("line", "is_the_drivers"),
    [
        ('_Static_assert(0, "too small");', False),
        ("#error Internal error: no such device", False),
        ('#define H "own.h"\n#include H', False),
        ("tpyo; // cannot select a size", False),
        ("tpyo;", True),
    ],
)
def test_only_a_compilers_own_words_show_that_it_broke(spoiling, computing, line, is_the_drivers):
    rig = spoiling(
        "miscompile=-DONLY_HERE", *["log=LLVM ERROR: Cannot select"] * is_the_drivers, references=1
    )
    rig.write("own.h", "#error Internal error: no such device\n")
    report = verify(rig, *with_kernel(rig, computing, f"#ifdef ONLY_HERE\n{line}\n#endif"), status=1)
    assert (
        "one builds" in str(report["problems"]) and ("program-driver-fault" in report.ids) == is_the_drivers
    )


@slow
@pytest.mark.parametrize("option", ['-I"{}"', '-I "my kernels"', "-I my kernels"])
def test_a_build_that_fails_only_for_the_spelling_of_a_folder(pocl, computing, option):
    pocl.write("k.cl", '#include "part.h"')
    folder = pocl.write("my kernels/part.h", "kernel void fill(global int *a) {}").parent
    report = verify(pocl, *computing("source=k.cl", f"options={option.format(folder)}"), status=1)
    problem = report.problem("program-build-failed")
    assert "without quotes or spaces" in problem["fix"] and "the source builds there" not in str(problem)


@slow
def test_drivers_that_the_shells_variable_hides_are_still_references(spoiling, computing):
    rig = spoiling("idle_half")
    chosen = {"OCL_ICD_VENDORS": rig.vendors / "bad.icd"}
    report = rig.watch(*computing("group=8"), flags=["--verify"], env=chosen, status=1)
    assert report.ids == ["program-driver-fault"]


@slow
@pytest.mark.parametrize("form", [["--verify"], ["--json"], ["--report"]])
def test_a_signal_while_the_drivers_are_tried_keeps_what_was_recorded(rig, computing, form):
    rig.driver("card", "kernel=hang", "marker=vecadd")
    outcome = interrupt(rig, "doctor", *form, when="kernel hang", after=("--", *computing()))
    assert "fill" in outcome.out and "before the drivers were tested" in outcome.out
    assert not re.search('PASSED|"ok": true|launched no kernel', outcome.out)


@slow
def test_every_kind_of_argument_is_replayed_as_the_program_had_it(pocl):
    pocl.env["CLPROBE_BUNDLED"] = None
    (launch,) = verify(pocl, *scripted(MEMORY))["program"]["launches"]
    assert launch["verdict"] == "agrees" and {replay["outcome"] for replay in launch["replays"]} == {"same"}


@slow
def test_every_kind_of_argument_is_in_the_proof(rig):
    rig.backend = real_library("pocl")
    rig.register(
        "bad", rig.backend
    )  # the stand-in hides sub-buffers from the recorder, so it is the reference
    rig.driver("one", "only_kernel=k", "idle_half")
    verify(rig, *scripted(MEMORY), flags=("--save-kernels", "saved"))
    folder = rig.folder / "saved/launch-k"
    subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", "launch.c", "-lOpenCL"], cwd=folder, check=True)
    assert [rig.execute("env", "-C", folder, "./a.out", name).status for name in (POCL, "one")] == [1, 0]


@slow
def test_headers_that_are_given_in_memory(healthy):
    statements = """
parts = program('#include "in/h.h"\\nkernel void k(global int *out) { *out = X; }'), program('#define X 3')
names = ctypes.byref(ctypes.c_char_p(b'in/h.h'))
do('CompileProgram', parts[0], 0, NULL, NULL, 1, words(parts[1]), names, NULL, NULL)
linked = make('LinkProgram', context, 0, NULL, NULL, 1, words(parts[0]), NULL, NULL)
launch(give(make('CreateKernel', linked, b'k'), 0, buffer()))
"""
    assert verdicts(verify(healthy, *scripted(statements))) == ["agrees"]


@slow
@pytest.mark.parametrize(
    ("statements", "why"),
    [
        ("gate = make('CreateUserEvent', context); "
         "do('EnqueueBarrierWithWaitList', queue, 1, words(gate), NULL); "
         "launch(give(kernel(), 0, buffer())); do('SetUserEventStatus', gate, 0)", "waited for other work"),
        ("launch(give(kernel(), 0, buffer(300 << 20)))", "too large"),
        ("shared = _call('SVMAlloc', ctypes.c_size_t, context, 1, 64, 0); "
         "do('SetKernelArgSVMPointer', k := kernel(), 0, shared); launch(k)", "shared virtual memory"),
    ],
)  # fmt: skip
def test_what_could_not_be_saved_is_said_and_is_no_pass(cpu, statements, why):
    report = verify(cpu, *scripted(f"{statements}; do('Finish', queue)"), status=1)
    assert report.ids == ["program-unchecked"] and why in report["problems"][0]["evidence"][0]


def test_without_the_recorder_it_is_no_pass(healthy, computing):
    report = verify(healthy, *computing(), env={"CLPROBE_RECORD": "0"}, status=1)
    assert (
        "CLPROBE_RECORD is 0" in report.problem("program-unchecked")["message"]
        and not report["program"]["launches"]
    )


@slow
def test_the_first_launch_that_makes_nan(cpu):
    statements = """
k = built('kernel void k(global float *x) { *x = sqrt(*x - 2); }')
give(k, 0, make('CreateBuffer', context, 33, 4, bytes(4)))
for _ in range(8): launch(k)
"""
    report = verify(cpu, *scripted(statements))
    assert report.problem("program-makes-nan")["message"].startswith("kernel `k` is the first")


@slow
def test_the_data_is_private_and_is_removed_and_in_no_report(cpu, computing):
    (temporary := cpu.folder / "tmp").mkdir()
    start = (
        "sh",
        "-c",
        '"$@"; stat -c %a $TMPDIR/clprobe-* >&2',
        "-",
        *with_kernel(cpu, computing, "a[me] += 31337;"),
    )
    outcome = cpu.run("doctor", "--verify", "--report", "--", *start, env={"TMPDIR": temporary}, status=1)
    assert outcome.err.split()[-1] == "700" and "31337" not in outcome.out and not list(temporary.iterdir())


@slow
def test_a_limit_on_the_size_of_files_does_not_end_the_program(healthy, computing):
    report = verify(healthy, "prlimit", "--fsize=100", *computing(), status=1)
    assert report["program"]["status"] == 0 and "program-unchecked" in report.ids


@slow
@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, -signal.SIGTERM), (signal.SIGINT, 1)])
def test_a_signal_during_the_replays_brings_the_report(rig, computing, number, status):
    rig.driver("bad")
    rig.driver("stuck", "kernel=hang", "marker=WRONG", "says=waiting")
    command = [*rig.command, "doctor", "--json", "--verbose", "--verify", "--", *launcher(rig), *computing()]
    with subprocess.Popen(
        command,
        env=rig.environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        next(line for line in process.stderr if b"printed: waiting" in line)
        for _ in range(20):  # as from a key that is held
            process.send_signal(number)
            time.sleep(0.001)
        report = json.loads(process.communicate()[0])
    assert (verdicts(report), report["ok"]) == (["unchecked"], False)
    assert process.returncode in (status, -number)  # a late signal may meet Python as it exits
