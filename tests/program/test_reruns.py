"""`doctor --rerun`: is it the program's bug, the driver's or the machine's?"""

import re
import signal

import pytest
from program.test_verify import launcher
from rig import GPU, NVIDIA

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_backend")]
COUNTED = ("sh", "-c", 'echo >> runs; exec "$@"', "-")


def rerun(rig, *command, status=1):
    return rig.watch(*command, flags=["--rerun"], status=status)


def test_a_program_runs_once_unless_it_fails_and_reruns_are_allowed(healthy, computing):
    assert rerun(healthy, *COUNTED, *computing(), status=0)["program"]["reruns"] is None
    healthy.watch(*COUNTED, *computing("group=7"), status=1)
    assert healthy.read("runs") == "\n\n"


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("a[get_global_id(0) + 1] = 0;", "an invalid write"),
        ("a[1] = get_global_id(0) + 9;", "a write-write data race"),
    ],
)
def test_a_kernels_own_bug_is_named_with_its_line(with_driver, computing, tool, statement, words):
    tool("oclgrind")
    rig = with_driver("rusticl")
    rig.write("k.cl", f"kernel void fill(global int *a) {{\n\n{statement}\n}}")
    report = rerun(rig, *computing("source=k.cl"))
    assert f"{words} in kernel `fill`, line 3" in report.problem("program-kernel-bug")["message"]
    assert "program-driver-fault" not in report.ids
    # Nothing shows that this bug is why it gave that status.
    assert report.problem("program-failed")["fix"] != report.problem("program-kernel-bug")["fix"]


@pytest.mark.parametrize("has_reference", [True, False])
def test_a_driver_is_blamed_only_if_its_launch_goes_wrong_beside_two_references(
    rig, computing, has_reference
):
    rig.driver("bad", "miscompile=-DWRONG")
    if has_reference:
        rig.driver("other")
    problem = rerun(rig, *launcher(rig), *computing()).problem(
        "program-driver-fault" if has_reference else "program-needs-change"
    )
    assert (
        "it works with -cl-opt-disable" in str(problem)
        and problem["verified"]
        and "6 of 6 runs" in str(problem)
    )


def test_a_program_that_fails_on_one_driver_for_its_own_reasons_blames_none(cpu, computing):
    start = "sh", "-c", '"$@" && grep -q oclgrind "${OCL_ICD_VENDORS:-/none}"', "-", *computing()
    assert "program-driver-fault" not in rerun(cpu, *start).ids


def test_a_driver_that_only_this_program_crashes_on_is_left_out(cpu, computing):
    cpu.driver("card", *NVIDIA, "build=crash", "marker=WRONG")
    problem = rerun(cpu, *computing()).problem("program-driver-fault")
    assert problem["message"].startswith("the compiler of card crashed")
    assert re.search("it works without .*libcard.so", str(problem["evidence"]))
    assert cpu.shell(problem["fix"]).out == "done\n"


def test_ending_well_without_a_device_is_not_working(cpu, computing):
    cpu.driver("card", *NVIDIA, "build=crash", "marker=WRONG")
    report = rerun(cpu, *computing(GPU, "ignore"))
    assert not any(problem["verified"] for problem in report["problems"])


def test_a_variable_of_its_launcher(healthy, computing):
    start = ("env", "OCLGRIND_MAX_WGSIZE=8", "HARMLESS=1", *computing("group=16"))
    problem = rerun(healthy, *start).problem("program-needs-change")
    assert problem["message"] == "it works with this shell's OCLGRIND_MAX_WGSIZE"
    assert "unset OCLGRIND_MAX_WGSIZE" in problem["fix"]


def test_a_program_that_the_recorder_breaks(healthy, computing):
    start = ("sh", "-c", '[ -z "$LD_AUDIT" ] && exec "$@"', "-", *computing())
    problem = rerun(healthy, *start).problem("program-needs-change")
    assert problem["fix"] == "export CLPROBE_RECORD=0"


def test_a_fault_that_comes_and_goes_gets_no_fix(healthy, computing):
    report = rerun(healthy, "sh", "-c", '"$@"; [ -e ran ] || { touch ran; exit 1; }', "-", *computing())
    assert report.ids == ["program-failed"] and "intermittent" in str(report["problems"])


def test_where_nothing_helps_the_changes_are_listed(healthy, computing):
    report = rerun(healthy, *computing("options=-DWRONG"))
    assert report.ids == ["program-failed"] and "it also fails without clprobe's recorder" in str(
        report["problems"]
    )


def test_reruns_that_were_done_are_not_asked_for_again(rig, computing):
    rig.driver("bad", "kernel_error=-5", "skip=1", "marker=WRONG")
    rig.write("k.cl", "kernel void fill(global int *a) { /* WRONG */ }")
    report = rerun(rig, *computing("source=k.cl", "launches=2"))
    assert "--rerun" not in str(report["problems"])
    assert "it also fails" in str(report.problem("program-call-failed")["evidence"])


@pytest.mark.parametrize(
    ("start", "is_rerun"),
    [
        ("cat input | {}", False),
        ("{} < input", True),
        ("3<input {} </dev/null", True),
        ("3< <(cat input) {} </dev/null", False),
    ],
)
def test_a_rerun_gets_the_same_input_or_is_not_made(healthy, start, is_rerun):
    healthy.write("input", "precious")
    script = f"cat <&{3 * ('3' in start)} > output; echo >> runs; exit 1"
    outcome = healthy.shell(start.format(f"clprobe doctor --rerun -- sh -c '{script}'"))
    assert healthy.read("output") == "precious" and (len(healthy.read("runs")) > 1) == is_rerun
    assert ("cannot be given twice" in outcome.out) != is_rerun


def test_a_rerun_keeps_the_variables_that_are_not_about_opencl(healthy, computing):
    healthy.write("real", "precious")
    start = (
        "env",
        "OUT=/dev/null",
        "POCL_DEVICES=basic",
        "sh",
        "-c",
        '"$@" > $OUT',
        "-",
        *computing("group=7"),
    )
    report = healthy.watch(*start, flags=["--rerun"], status=1, env={"OUT": "real"})
    assert healthy.read("real") == "precious"
    assert {"change": "with this shell's POCL_DEVICES", "outcome": "failed"} in report["program"]["reruns"][
        "runs"
    ]


@pytest.mark.parametrize("form", ["--report", "--json", "--verbose"])
def test_no_output_shows_the_value_of_a_variable_that_is_not_listed(rig, computing, form):
    rig.driver("touchy", "build_error=-11", "need=API_TOKEN")
    start = "doctor", form, "--rerun", "--", "env", "-u", "API_TOKEN", *computing()
    outcome = rig.run(*start, status=1, env={"API_TOKEN": "hunter2"})
    assert "set API_TOKEN=" in outcome.out and "hunter2" not in outcome.out + outcome.err


def test_the_report_and_the_runs_so_far_survive_a_hang_up(healthy, computing):
    script = '"$@"; echo >> runs; [ $(wc -l < runs) = 3 ] && kill -HUP $PPID && sleep 5; exit 1'
    out = healthy.run(
        "doctor", "--rerun", "--", "sh", "-c", script, "-", *computing(), status=-signal.SIGHUP
    ).out
    assert re.search(r"Reruns\n  failed +with no change\n  stopped ", out) and "FAILED" in out


def test_where_another_card_helps_their_driver_is_not_blamed(rig, computing):
    rig.driver("cards", *NVIDIA, "devices=2", "build=crash", "marker=WRONG", "need=CUDA_VISIBLE_DEVICES")
    problem = rerun(rig, *computing()).problem("program-needs-change")
    assert problem["fix"] == "export CUDA_VISIBLE_DEVICES=0" and problem["verified"]


def test_a_variable_that_hides_the_driver_that_it_needs_is_tried(rig, computing):
    rig.driver("card", GPU), rig.driver("processor")
    env = {"OCL_ICD_VENDORS": rig.vendors / "processor.icd"}
    report = rig.watch(*computing("platform=1"), flags=["--rerun"], status=1, env=env)
    problem = report.problem("program-needs-change")
    assert (problem["fix"], problem["verified"]) == ("unset OCL_ICD_VENDORS", True)
