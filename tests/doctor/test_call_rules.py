"""What is concluded from a record of calls, and from reruns."""

from dataclasses import replace

import pytest
import records

from clprobe.common.fixes import NO_FIX
from clprobe.common.problems import Problem
from clprobe.doctor.program import call_rules, failed_calls, rerun_rules
from clprobe.doctor.program.calls import (
    Calls,
    DeviceRequest,
    FailedCall,
    LaunchedKernel,
    Limits,
    RecordedBuild,
    UsedDevice,
)
from clprobe.doctor.program.failed_calls import WorkingDevice
from clprobe.doctor.program.records import Program, Rerun, Reruns, Simulation
from clprobe.doctor.program.reruns import simulation_of
from clprobe.host.linux.linker_trace import LinkerTrace

LIMITS = Limits(
    max_work_group_size=1024,
    max_work_item_sizes=(1024, 1024, 64),
    local_memory=49152,
    memory=1 << 30,
    max_buffer_size=1 << 28,
)
CARD = UsedDevice(name="card", platform="P", type="gpu", library="", limits=LIMITS)
ON_CARD = Calls(devices=(CARD,))
KERNEL = LaunchedKernel(name="k", device=0, launches=1, time=5)


def program(calls, status=1, seconds=1):
    return Program(name="app", pid=1, ending="exited", status=status, calls=calls, seconds=seconds)


def launch(error, group, items=(4096, 4096, 4096), kernel_limit=1024, required=(0, 0, 0)):
    arguments = {"global_size": items, "local_size": group, "required_size": required}
    arguments |= {"kernel_limit": (kernel_limit,), "local_memory": (0,)}
    return FailedCall(
        call="clEnqueueNDRangeKernel", error=f"CL_{error}", device=0, kernel="k", arguments=arguments
    )


@pytest.mark.parametrize(
    ("call", "unfinished", "words"),
    [
        (
            launch("INVALID_WORK_GROUP_SIZE", (32, 32, 2)),
            False,
            "2,048 work-items a group; its limit on this device is 1,024",
        ),
        (launch("INVALID_WORK_GROUP_SIZE", (1024, 0, 0)), False, "clEnqueueNDRangeKernel gave"),
        (launch("INVALID_WORK_ITEM_SIZE", (1, 1, 128)), False, "allows 64 in dimension 2"),
        (launch("INVALID_WORK_GROUP_SIZE", (64, 0, 0), required=(32, 1, 1)), False, "requires 32 x 1 x 1"),
        (
            launch("INVALID_WORK_GROUP_SIZE", (32, 0, 0), required=(32, 1, 1)),
            False,
            "clEnqueueNDRangeKernel gave",
        ),
        (launch("OUT_OF_RESOURCES", (512, 0, 0), kernel_limit=256), False, "its limit on this device is 256"),
        (launch("OUT_OF_RESOURCES", (512, 0, 0), kernel_limit=256), True, "failed while it ran kernel `k`"),
        (launch("MEM_OBJECT_ALLOCATION_FAILURE", (0, 0, 0)), True, "1 GiB of memory ran out"),
        (FailedCall(call="clFinish", error="CL_INVALID_COMMAND_QUEUE"), True, "out of bounds"),
        (FailedCall(call="clFinish", error="CL_INVALID_COMMAND_QUEUE"), False, "clFinish gave"),
    ],
)
def test_a_call_is_explained_only_by_numbers_that_explain_it(call, unfinished, words):
    calls = replace(ON_CARD, kernels=(replace(KERNEL, unfinished=unfinished),))
    assert words in failed_calls.of_call(call, calls, ()).message


@pytest.mark.parametrize(
    ("error", "options", "has_fp64", "words"),
    [
        ("use of type 'double' requires cl_khr_fp64 support", "", False, "needs fp64"),
        ("cannot convert 'double2' to 'int'", "", True, None),
        ("use of undeclared identifier 'read_imagef'", "", True, "needs images"),
        ("declaring variable of type '__private half' is not allowed", "", True, "needs cl_khr_fp16"),
        ("'a.h' file not found", "", True, "cannot find a.h"),
        ("passing '__generic int *' changes address space", "", True, "OpenCL C 2.0 or later"),
        ("passing '__generic int *' changes address space", "-cl-std=CL2.0", True, None),
    ],
)
def test_what_a_source_needs(error, options, has_fp64, words):
    build = RecordedBuild(
        device=0, options=options, error="CL_BUILD_PROGRAM_FAILURE", log=f"input.cl:3:1: error: {error}"
    )
    calls = Calls(devices=(replace(CARD, limits=replace(LIMITS, has_fp64=has_fp64)),))
    problem = failed_calls.of_build(build, calls, ())
    assert problem.evidence == (f"line 3: {error}",)
    assert words in problem.message if words else problem.message.endswith("(CL_BUILD_PROGRAM_FAILURE)")


@pytest.mark.parametrize(
    ("times", "status", "expected"),
    [
        ([4], 1, [("warning", False)]),
        ([6], 0, [("warning", False)]),
        ([4, 6, 7], 1, [("warning", False), ("error", False), ("error", True)]),
    ],
)
def test_the_cause_is_the_first_failure_that_no_launch_followed(times, status, expected):
    failed = tuple(FailedCall(call=f"call{time}", error="E", time=time) for time in times)
    found = call_rules.diagnose(program(replace(ON_CARD, kernels=(KERNEL,), failed=failed), status), ())
    assert [(problem.severity, problem.is_symptom) for problem in found] == expected


def test_a_build_that_worked_with_other_options_is_no_finding():
    failed = RecordedBuild(device=0, options="-a", error="CL_INVALID_BUILD_OPTIONS", time=1)
    builds = failed, RecordedBuild(device=0, options="", time=2)
    assert list(call_rules.diagnose(program(replace(ON_CARD, builds=builds)), ())) == []


@pytest.mark.parametrize(
    ("kind", "is_integrated", "other_is_integrated", "is_slow"),
    [
        ("cpu", True, False, True),
        ("gpu", True, False, True),
        ("gpu", False, False, False),
        ("cpu", True, True, False),
    ],
)
def test_only_a_card_is_taken_to_be_faster(kind, is_integrated, other_is_integrated, is_slow):
    used = replace(CARD, name="used", type=kind, limits=Limits(is_integrated=is_integrated))
    calls = Calls(devices=(used,), kernels=(KERNEL,), requests=(DeviceRequest("P", "any", True),))
    idle = [WorkingDevice(records.device(), Limits(is_integrated=other_is_integrated))]
    assert [problem.id for problem in call_rules.diagnose(program(calls, 0), idle)] == [
        "program-slow-device"
    ] * is_slow


@pytest.mark.parametrize(
    ("compiling", "seconds", "is_told"), [(6, 10, True), (6, 13, False), (4, 4, False), (40, 3, False)]
)
def test_time_spent_compiling(compiling, seconds, is_told):
    calls = replace(
        ON_CARD, kernels=(KERNEL,), builds=(RecordedBuild(device=0, options="", seconds=compiling),)
    )
    found = call_rules.diagnose(program(calls, 0, seconds), ())
    assert [problem.id for problem in found] == ["program-mostly-compiling"] * is_told


@pytest.mark.parametrize(
    ("simulation", "helped", "is_explained", "id"),
    [
        (Simulation("invalid read", "k", 3), "device", False, "program-kernel-bug"),
        (Simulation(is_clean=True), "optimiser", False, "program-driver-fault"),
        (Simulation(is_clean=True), None, False, "program-driver-fault"),
        (Simulation(is_clean=True), "device", True, "program-needs-change"),
        (Simulation(is_clean=True), "cache", False, "program-needs-change"),
        (Simulation(is_clean=True), None, True, None),
        (Simulation(), "device", False, "program-needs-change"),
        (None, "optimiser", False, "program-needs-change"),
        (None, None, False, None),
    ],
)
def test_who_is_blamed(simulation, helped, is_explained, id):
    reruns = Reruns(simulation=simulation, helped=helped and Rerun(helped, "so", NO_FIX, 2))
    problem = rerun_rules.diagnose(program(replace(ON_CARD, kernels=(KERNEL,))), reruns, is_explained)
    assert (problem and problem.id) == id and (
        not problem or problem.verified == (bool(helped) and "bug" not in id)
    )


@pytest.mark.parametrize(
    ("log", "passed", "is_clean"),
    [("\n", True, True), ("\n", False, False), ("OCLGRIND FATAL ERROR", True, False)],
)
def test_only_a_silent_oclgrind_has_found_the_kernels_clean(log, passed, is_clean):
    assert simulation_of(log, passed) == Simulation(is_clean=is_clean)


@pytest.mark.parametrize(
    ("line", "file"),
    [
        (
            "/app/libz.so: error: version lookup error: version `Z_2' not found (required by /d.so) (fatal)",
            "/app/libz.so",
        ),
        ("/d.so: error: symbol lookup error: undefined symbol: optional (fatal)", None),
    ],
)
def test_the_file_that_kept_a_driver_from_loading(line, file):
    trace = LinkerTrace(
        f"  7:\tfile=/d.so [0];  dynamically loaded by /lib/libOpenCL.so.1 [0]\n  7:\t{line}\n"
    )
    assert trace.load_errors.get("/d.so", [None])[0] == file


@pytest.mark.parametrize(("ending", "severity"), [("exited", "warning"), ("crashed", "error")])
def test_a_refused_buffer_after_which_it_got_another(ending, severity):
    refused = FailedCall(call="clCreateBuffer", error="E", device=0, time=1, arguments={"size": (1,)})
    calls = Calls(devices=(replace(CARD, last_buffer_time=2),), failed=(refused,))
    (problem,) = call_rules.diagnose(replace(program(calls), ending=ending), ())
    assert problem.severity == severity


def test_changes_with_the_same_words_are_listed_once():
    failed = Problem("program-failed", "error", "it failed")
    (told,) = rerun_rules.with_what_was_tried([failed], Reruns(useless=("with A", "with A", "with B")))
    assert told.evidence[0] == "it also fails with A, with B"
