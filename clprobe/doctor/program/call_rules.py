"""Findings from the program's calls. One that ends well gets only warnings: it may fail calls on purpose."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem
from clprobe.common.text import counted
from clprobe.doctor.program import failed_calls
from clprobe.doctor.program.calls import Calls, RecordedBuild
from clprobe.doctor.program.failed_calls import WorkingDevice, kernel_names
from clprobe.doctor.program.fixes import RERUN_ON_OCLGRIND
from clprobe.doctor.program.records import Program

_MOST_WARNINGS = 3
_LONG_COMPILING_S = 5


def diagnose(program: Program, working: Sequence[WorkingDevice]) -> Iterator[Problem]:
    if calls := program.calls:
        yield from _failures(program, calls, working)
        yield from _no_gpu(program, calls, working)
        yield from _no_kernel(program, calls)
        yield from _slow_device(calls, working)
        yield from _compiling(program, calls)


def _failures(program: Program, calls: Calls, working: Sequence[WorkingDevice]) -> Iterator[Problem]:
    """The first that no launch followed is the cause. A program may go on after it, and fail more calls."""
    builds = (build for build in calls.builds if build.error and not _was_built_later(build, calls))
    failures = [(build.time, failed_calls.of_build(build, calls, working)) for build in builds]
    failures += [(call.time, failed_calls.of_call(call, calls, working)) for call in calls.failed]
    failures.sort(key=lambda failure: failure[0])
    last_launch = max((kernel.time for kernel in calls.kernels), default=0)
    went_on = max(last_launch, _time_of_another_buffer(program, calls))
    final = [problem for time, problem in failures if time > went_on and program.has_failed]
    harmless = [problem for _, problem in failures if problem not in final]
    yield from (replace(problem, severity="warning") for problem in harmless[-_MOST_WARNINGS:])
    if final:
        yield final[0]
        yield from (problem.following(final[0]) for problem in final[1 : 1 + _MOST_WARNINGS])


def _time_of_another_buffer(program: Program, calls: Calls) -> int:
    """Programs ask for less until they get one. Without checks, they would fail other calls, or crash."""
    has_coped = program.ending == "exited" and {call.call for call in calls.failed} == {"clCreateBuffer"}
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
    only_lists = any(request.type == "accelerator" for request in calls.requests) and not program.has_failed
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
    is_the_cause = program.has_failed and not calls.devices
    yield Problem("program-got-no-gpu", "error" if is_the_cause else "warning", message, Fix(fix))


def _no_kernel(program: Program, calls: Calls) -> Iterator[Problem]:
    has_failures = calls.failed or any(build.error for build in calls.builds)
    has_ended_well = program.ending == "exited" and not program.has_failed
    if (
        has_ended_well
        and any(request.found for request in calls.requests)
        and not (calls.kernels or has_failures)
    ):
        fix = Fix(
            "Ignore this if it only lists them. Else it refused them: its log or its settings may say why."
        )
        yield Problem("program-ran-no-kernel", "warning", "it listed devices, and ran no kernel", fix)


def _slow_device(calls: Calls, working: Sequence[WorkingDevice]) -> Iterator[Problem]:
    used = calls.working_devices
    best = next(iter(_gpus(working)), None)
    if (
        not used
        or not best
        or any((device.name, device.platform) == (best.device.name, best.device.platform) for device in used)
    ):
        return
    is_on_cpu = all(device.type == "cpu" for device in used)
    if not best.limits.is_integrated and (is_on_cpu or all(device.limits.is_integrated for device in used)):
        kind = "the CPU" if is_on_cpu else "an integrated GPU"
        message = f"it computed on {kind} ({used[0].name}), while {best.device.name} stood idle"
        fix = Fix(f"In its settings, choose {best.device.name} on the platform {best.device.platform}.")
        yield Problem("program-slow-device", "warning", message, fix)


def _compiling(program: Program, calls: Calls) -> Iterator[Problem]:
    seconds = min(sum(build.seconds for build in calls.builds), program.seconds)  # threads build at once
    if seconds > max(_LONG_COMPILING_S, program.seconds / 2):
        count, repeats = (
            sum(build.count for build in calls.builds),
            max(build.count for build in calls.builds),
        )
        message = (
            f"it spent {seconds:.0f} of its {program.seconds:.0f} s compiling, in {counted(count, 'build')}"
        )
        fix = "If the next run is as slow, see that the program's and the driver's caches can be written."
        if repeats > 2:
            fix = f"It built one source {repeats:,} times. Tell its authors, as once is enough."
        yield Problem("program-mostly-compiling", "warning", message, Fix(fix))


def at_the_end(program: Program) -> tuple[str, Fix | None]:
    """Where it was when it crashed or was stopped, in words that follow its ending; and what to do."""
    calls = program.calls
    if not calls or program.ending == "exited":
        return "", None
    words, fix = "", None
    if ongoing := max(calls.in_progress, key=lambda call: call.seconds or 0, default=None):
        words = f" in {ongoing.call}" + (f" of kernel `{ongoing.kernel}`" if ongoing.kernel else "")
        words += f" (the call had taken {ongoing.seconds:.0f} s)" if (ongoing.seconds or 0) >= 1 else ""
    build = next((build for build in calls.builds if not build.has_ended), None)
    if ongoing and build and (device := calls.device(build.device)):
        return f"{words}, in the compiler of {device.platform}", failed_calls.repeating(build, device)
    if calls.unfinished:
        words += f", with {kernel_names(calls.unfinished)} unfinished"
        fix = RERUN_ON_OCLGRIND
        if program.was_stopped:
            fix = Fix("If that kernel is only slow, allow more time. Else it is stuck: tell the authors.")
    elif not ongoing and calls.devices:
        words = " outside the OpenCL calls that clprobe records"
    return words, fix
