"""Which failure is the cause, and what else is concluded from a record of calls."""

from dataclasses import replace

import pytest
import records
from program.programs import CARD, KERNEL, ON_CARD, card, failed, program

from clprobe.common.problems import Problem
from clprobe.doctor.facts import Limits
from clprobe.host.linux import kernel_log
from clprobe.program.calls import (
    Calls,
    DeviceRequest,
    Held,
    OngoingCall,
    Question,
    RecordedBuild,
    ReleasedUse,
)
from clprobe.program.reach.records import WorkingDevice
from clprobe.program.recorder.constants import CONSTANTS
from clprobe.program.rules import diagnosis, endings, usage

CRASH = {"kind": "crashed", "signal": "SIGSEGV", "status": None}
BAD_BUILD = RecordedBuild(device=0, options="-a", error="CL_BUILD_PROGRAM_FAILURE", time=1)


def cause(*arguments, **parts):
    (ending,) = (
        found for found in diagnosis.diagnose(program(*arguments, **parts)) if found.id == "program-failed"
    )
    return ending.cause.id if ending.cause else None


@pytest.mark.parametrize(
    ("times", "status", "expected"),
    [
        ([4], 1, [("warning", False)]),
        ([6], 0, [("warning", False)]),
        ([4, 6, 7], 1, [("warning", False), ("error", False), ("error", True)]),
    ],
)
def test_the_cause_is_the_first_failure_that_no_launch_followed(times, status, expected):
    calls = tuple(failed("clFlush", f"E{time}", {"time": time}) for time in times)
    found = usage.diagnose(program(replace(ON_CARD, kernels=(KERNEL,), failed=calls), status))
    assert [(problem.severity, problem.is_symptom) for problem in found] == expected


def test_a_build_that_worked_with_other_options_is_no_finding():
    builds = BAD_BUILD, RecordedBuild(device=0, options="", time=2)
    assert list(usage.diagnose(program(replace(ON_CARD, builds=builds), 1))) == []


@pytest.mark.parametrize(
    ("kernel_time", "error", "id"),
    [
        (0, "INVALID_VALUE", "program-build-failed"),
        (2, "INVALID_VALUE", "program-call-failed"),
        (2, "INVALID_PROGRAM_EXECUTABLE", "program-build-failed"),
    ],
)
def test_a_failed_build_that_other_kernels_followed(kernel_time, error, id):
    devices = (replace(CARD, last_kernel_time=kernel_time),)
    assert (
        cause(Calls(devices=devices, builds=(BAD_BUILD,), failed=(failed("clCreateKernel", error),)), 1) == id
    )


@pytest.mark.parametrize(("kernels", "id"), [((), "gpu-unserved"), ((KERNEL,), None)])
def test_a_program_that_went_on_with_another_device_did_not_fail_for_lack_of_a_gpu(kernels, id):
    problems = (Problem("gpu-unserved", "error", "a card has no device"),)
    assert cause(replace(ON_CARD, kernels=kernels), 1, tested={"problems": problems}) == id


@pytest.mark.parametrize(
    ("is_certain", "then", "severity"),
    [
        (True, "ends well", "warning"),
        (True, "fails", "error"),
        (False, "fails", None),
        (False, "INVALID_CONTEXT", "error"),
        (False, "INVALID_VALUE", None),
        (False, "crashes", "error"),
    ],
)
def test_a_released_object_that_may_be_alive_counts_only_if_the_driver_shows_it(is_certain, then, severity):
    use = ReleasedUse(call="clCreateBuffer", kind="context", is_certain=is_certain, time=8)
    calls = replace(
        ON_CARD,
        released_uses=(use,),
        failed=(failed(use.call, then, {"released": use}, size=4),) * then.isupper(),
        in_progress=(OngoingCall(use.call, released=use),) * (then == "crashes"),
    )
    found = usage.diagnose(program(calls, int(then != "ends well"), CRASH if then == "crashes" else None))
    assert {problem.id: problem.severity for problem in found}.get("program-used-released") == severity


def asked(name, device, followed_by=0, error=None):
    return Question(
        call="clGetDeviceInfo",
        code=CONSTANTS[f"CL_DEVICE_{name}"],
        device=device,
        followed_by=followed_by,
        error=error,
    )


@pytest.mark.parametrize(
    ("questions", "words"),
    [
        ([asked("DOUBLE_FP_CONFIG", card(has_fp64=False), 2)], "most likely gave up because card lacks fp64"),
        ([asked("DOUBLE_FP_CONFIG", card(has_fp64=False), 3)], None),
        ([asked("DOUBLE_FP_CONFIG", card(has_fp64=False), None)], None),
        ([asked("DOUBLE_FP_CONFIG", CARD)], None),
        ([asked("DOUBLE_FP_CONFIG", CARD, 9), asked("DOUBLE_FP_CONFIG", card(has_fp64=False))], None),
        ([asked("EXTENSIONS", card(has_fp64=False))], "lacks fp64, or another extension"),
        ([asked("SVM_CAPABILITIES", card(has_svm=False), error="CL_INVALID_VALUE")], "lacks shared virtual"),
        ([asked("IMAGE_SUPPORT", card(has_images=False))], "lacks images"),
        ([asked("VERSION", card(version=(1, 1)))], "has only OpenCL 1.1"),
        ([asked("VERSION", CARD)], None),
        ([asked("MAX_MEM_ALLOC_SIZE", CARD)], "buffers of only 256 MiB"),
        ([asked("MAX_MEM_ALLOC_SIZE", CARD, 1)], None),
        ([asked("NAME", CARD, error="CL_INVALID_VALUE")], "its last call failed"),
        ([asked("NAME", CARD, 1, error="CL_INVALID_VALUE")], None),
    ],
)
def test_the_last_things_that_it_asked(questions, words):
    calls = Calls(questions=tuple(questions))
    assert [words in problem.message for problem in usage.diagnose(program(calls, 1))] == [True] * bool(words)
    assert [*usage.diagnose(program(calls)), *usage.diagnose(program(calls, ending=CRASH))] == []


@pytest.mark.parametrize(
    ("libraries", "name"),
    [
        (["/a/libLLVM-14.so.1", "/a/libLLVM-15.so.1"], "libLLVM"),
        (["/app/libstdc++.so.6", "/lib/libstdc++.so.6"], "libstdc++"),
        (["/a/libxcb-dri2.so.0", "/a/libxcb-dri3.so.0", "/a/libpcre2-8.so", "/a/libpcre2-16.so"], None),
        (["/numpy/_common.so", "/scipy/_common.so"], None),
    ],
)
def test_a_library_in_two_versions(libraries, name):
    assert [words.split()[2] for words in endings.two_versions(libraries)] == [name] * bool(name)


@pytest.mark.parametrize(
    ("held", "is_leak"), [(Held(99, 1 << 32), True), (Held(99, 1 << 32, 1), False), (Held(2, 1 << 32), False)]
)
def test_a_program_that_is_killed_with_much_memory(held, is_leak):
    (found,) = diagnosis.diagnose(program(replace(ON_CARD, held=held), ending={**CRASH, "kind": "killed"}))
    assert "4 GiB in all" in found.evidence[0] and ("only ever grew" in found.fix.prose) == is_leak


def test_the_kernels_log_names_the_faulting_library():
    log = "6,9,1,-;my app[41]: segfault at 0 ip 7f in libz.so.1[3000,7f+1000]\n6,9,2,-;app[42]: hello"
    assert kernel_log.crashes_in(log) == {41: "libz.so.1"}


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
    assert [problem.id for problem in usage.diagnose(program(calls, tested={"working": idle}))] == [
        "program-slow-device"
    ] * is_slow


@pytest.mark.parametrize(
    ("compiling", "seconds", "is_told"), [(6, 10, True), (6, 13, False), (4, 4, False), (40, 3, False)]
)
def test_time_spent_compiling(compiling, seconds, is_told):
    calls = replace(
        ON_CARD, kernels=(KERNEL,), builds=(RecordedBuild(device=0, options="", seconds=compiling),)
    )
    found = usage.diagnose(program(calls, ending={"seconds": seconds}))
    assert [problem.id for problem in found] == ["program-mostly-compiling"] * is_told


@pytest.mark.parametrize(("ending", "severity"), [(None, "warning"), (CRASH, "error")])
def test_a_refused_buffer_after_which_it_got_another(ending, severity):
    calls = Calls(
        devices=(replace(CARD, last_buffer_time=10),), failed=(failed("clCreateBuffer", "E", size=1),)
    )
    assert [problem.severity for problem in usage.diagnose(program(calls, 1, ending))] == [severity]


def test_a_released_argument_that_the_driver_refuses_only_at_the_launch():
    use = ReleasedUse(call="clSetKernelArg", kind="buffer", kernel="k", argument=0, time=8)
    calls = replace(ON_CARD, released_uses=(use,), failed=(failed("clEnqueueTask", "INVALID_MEM_OBJECT"),))
    assert cause(calls, 1) == "program-used-released"
