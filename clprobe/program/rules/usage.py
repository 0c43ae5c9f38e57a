"""Findings from the program's calls. One that ends well gets only warnings: it may fail calls on purpose."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem, has_error
from clprobe.common.text import counted
from clprobe.program.calls import Calls, RecordedBuild, ReleasedUse
from clprobe.program.reach.records import WorkingDevice
from clprobe.program.records import Program
from clprobe.program.rules import failed_builds, failed_calls, needs

_MOST_WARNINGS = 3
_LONG_COMPILING_S = 5


class _Failure(NamedTuple):
    time: int
    pid: int
    is_final: bool  # the program did not go on after it
    problem: Problem


def diagnose(program: Program) -> Iterator[Problem]:
    if not (calls := program.calls):
        return
    working = program.tested.working
    found = [*_failures(program, calls), *_no_gpu(program, calls, working)]
    has_given_up = program.ending.kind == "exited" or program.ending.signal == "SIGABRT"
    if program.ending.is_failure and has_given_up and not (has_error(found) or calls.in_progress):
        found += filter(None, [needs.of_last_questions(calls, working)])
    yield from found
    yield from _no_kernel(program, calls)
    yield from _slow_device(calls, working)
    yield from () if program.is_to_be_verified else _compiling(program, calls)  # its caches were empty


def _failures(program: Program, calls: Calls) -> Iterator[Problem]:
    """In each process, the first after which it did not go on is the cause. The last process comes first."""
    working, has_failed = program.tested.working, program.ending.is_failure
    last_launch = max((kernel.time for kernel in calls.kernels), default=0)
    went_on = max(last_launch, _time_of_another_buffer(program, calls))
    failures: list[_Failure] = []
    for build in calls.builds:
        if build.error and not _was_built_later(build, calls):
            is_final = build.time > max(went_on, _time_of_other_kernels(calls))
            problem = failed_builds.of_build(build, calls, working)
            failures.append(_Failure(build.time, build.pid, is_final, problem))
    for call in (call for call in calls.failed if not call.is_corrected):
        problem = failed_calls.of_call(call, calls, working)
        failures.append(_Failure(call.time, call.pid, call.time > went_on, problem))
    has_other_cause = any(failure.is_final for failure in failures)
    for use, has_shown in _released_uses(program, calls):
        pid = next((call.pid for call in calls.failed if failed_calls.is_refusal_of(use, call)), 0)
        is_final = has_shown or not has_other_cause  # its harm may show at any later time
        failures.append(_Failure(use.time, pid, is_final, failed_calls.of_released(use, calls)))
    failures.sort(key=lambda failure: failure.time)
    final = [failure for failure in failures if failure.is_final and has_failed]
    harmless = [failure.problem for failure in failures if failure not in final]
    yield from (replace(problem, severity="warning") for problem in harmless[-_MOST_WARNINGS:])
    for pid in list(dict.fromkeys(failure.pid for failure in reversed(final)))[:_MOST_WARNINGS]:
        first, *later = (failure.problem for failure in final if failure.pid == pid)
        yield first
        yield from (problem.following(first) for problem in later[:_MOST_WARNINGS])


def _released_uses(program: Program, calls: Calls) -> Iterator[tuple[ReleasedUse, bool]]:
    """Each with whether the driver refused it, or the program crashed on it."""
    last_launch = max((kernel.time for kernel in calls.kernels), default=0)
    final = [call for call in calls.failed if call.time > last_launch]
    shown = {use for use in calls.released_uses for call in final if failed_calls.is_refusal_of(use, call)}
    shown |= {
        call.released for call in calls.in_progress if call.released and program.ending.kind == "crashed"
    }
    yield from ((use, use in shown) for use in calls.released_uses if use.is_certain or use in shown)


def _time_of_other_kernels(calls: Calls) -> int:
    """They show that it coped with a failed build, unless it then asked for one of that build."""
    has_needed_it = any(call.error == "CL_INVALID_PROGRAM_EXECUTABLE" for call in calls.failed)
    return max((device.last_kernel_time for device in calls.devices if not has_needed_it), default=0)


def _time_of_another_buffer(program: Program, calls: Calls) -> int:
    """Programs ask for less until they get one. Without checks, they would fail other calls, or crash."""
    has_coped = program.ending.kind == "exited" and {call.call for call in calls.failed} == {"clCreateBuffer"}
    return max((device.last_buffer_time for device in calls.devices if has_coped), default=0)


def _was_built_later(build: RecordedBuild, calls: Calls) -> bool:
    """Programs try one set of options after another."""
    later = (
        other for other in calls.builds if other.time > build.time and other.has_ended and not other.error
    )
    return any((other.source_key, other.device) == (build.source_key, build.device) for other in later)


def _gpus(working: Sequence[WorkingDevice]) -> list[WorkingDevice]:
    """Cards before integrated ones."""
    return sorted(
        (gpu for gpu in working if gpu.device.is_real_gpu), key=lambda gpu: gpu.limits.is_integrated
    )


def _no_gpu(program: Program, calls: Calls, working: Sequence[WorkingDevice]) -> Iterator[Problem]:
    asked = [request for request in calls.requests if request.type == "gpu"]
    has_gpu = any(device.type == "gpu" for device in calls.devices)
    only_lists = (
        any(request.type == "accelerator" for request in calls.requests) and not program.ending.is_failure
    )
    if not asked or has_gpu or only_lists or any(request.found for request in asked):
        return
    message, fix = "it asked for a GPU, and got none", "If this machine has a GPU, install its driver."
    fix += "" if calls.devices else " Else tell the program to use a CPU device."
    if gpus := _gpus(working):
        platforms = " and ".join(
            dict.fromkeys(request.platform or "the default platform" for request in asked)
        )
        message += f": it asked only {platforms}, and {gpus[0].device.name} is on {gpus[0].device.platform}"
        fix = f"Tell it to use the platform {gpus[0].device.platform}, or unregister the other one."
    is_the_cause = program.ending.is_failure and not calls.devices
    yield Problem("program-got-no-gpu", "error" if is_the_cause else "warning", message, Fix(fix))


def _no_kernel(program: Program, calls: Calls) -> Iterator[Problem]:
    has_failures = calls.failed or any(build.error for build in calls.builds)
    has_ended_well = program.ending.kind == "exited" and not program.ending.is_failure
    has_found_one = any(request.found for request in calls.requests)
    if has_ended_well and has_found_one and not (calls.kernels or has_failures):
        fix = Fix("If it should compute, look in its log and its settings for why it uses no device.")
        yield Problem("program-ran-no-kernel", "warning", "it listed devices, and ran no kernel", fix)


def _slow_device(calls: Calls, working: Sequence[WorkingDevice]) -> Iterator[Problem]:
    used = calls.working_devices
    best = next(iter(_gpus(working)), None)
    names = {(device.name, device.platform) for device in used}
    if not used or not best or (best.device.name, best.device.platform) in names:
        return
    is_on_cpu = all(device.type == "cpu" for device in used)
    if not best.limits.is_integrated and (is_on_cpu or all(device.limits.is_integrated for device in used)):
        kind = "the CPU" if is_on_cpu else "an integrated GPU"
        message = f"it computed on {kind} ({used[0].name}), while {best.device.name} stood idle"
        fix = Fix(f"In its settings, choose {best.device.name} on the platform {best.device.platform}.")
        yield Problem("program-slow-device", "warning", message, fix)


def _compiling(program: Program, calls: Calls) -> Iterator[Problem]:
    # Threads build at once.
    seconds = min(sum(build.seconds for build in calls.builds), program.ending.seconds)
    if seconds > max(_LONG_COMPILING_S, program.ending.seconds / 2):
        counts = [build.count for build in calls.builds]
        count, repeats = sum(counts), max(counts)
        message = f"it spent {seconds:.0f} of its {program.ending.seconds:.0f} s compiling"
        message += f", in {counted(count, 'build')}"
        fix = "If the next run is as slow, see that the program's and the driver's caches can be written."
        if repeats > 2:
            fix = f"It built one source {repeats:,} times. Tell its authors, as once is enough."
        yield Problem("program-mostly-compiling", "warning", message, Fix(fix))
