"""Why a kernel could not be made, given an argument or launched, or failed while it ran."""

import math
import re

from clprobe.common.text import counted, format_bytes
from clprobe.program import signatures
from clprobe.program.rules import needs
from clprobe.program.rules.fixes import VERIFY
from clprobe.program.rules.reasons import Failure, Reason, kernel_names, shape, with_article

_SMALLER = "Lower the program's work-group size to"
# What drivers answer to any call once a kernel has done something wrong. NVIDIA has the last.
_AFTER_A_FAULT = (
    "CL_INVALID_COMMAND_QUEUE",
    "CL_OUT_OF_RESOURCES",
    "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST",
    "OpenCL error -9999",
)
_WANTED = {"CL_INVALID_MEM_OBJECT": "buffer or image", "CL_INVALID_SAMPLER": "sampler"}


def kernel_name(failure: Failure) -> Reason | None:
    call, _, calls = failure
    if call.error != "CL_INVALID_KERNEL_NAME":
        return None
    words = f"it asked for kernel `{call.kernel}`, which the driver did not find"
    if any(signatures.parameters_in(build.source, call.kernel or "") for build in calls.builds):
        fix = "Its source has that name. See whether a condition leaves it out for this device."
        return Reason(words, fix)
    if not all(build.source for build in calls.builds):
        return Reason(words, "Delete the program's cache of compiled kernels, as one of them may be old.")
    return Reason(words)


def argument(failure: Failure) -> Reason | None:
    call, _, calls = failure
    state, index, size = call.kernel_state, call.number("arg_index"), call.number("arg_size")
    if call.error == "CL_INVALID_KERNEL_ARGS" and state.unset_arguments:
        first = signatures.argument_words(calls, call.kernel, state.first_unset, state.argument_count)
        more = f", nor {counted(state.unset_arguments - 1, 'other')}" if state.unset_arguments > 1 else ""
        return Reason(f"{first} was never set{more}")
    if call.call != "clSetKernelArg" or not call.kernel:
        return None
    if call.error == "CL_INVALID_ARG_INDEX" and index >= state.argument_count:
        has = counted(state.argument_count, "argument")
        return Reason(f"it set argument {index} of kernel `{call.kernel}`, which has {has}, counted from 0")
    which = signatures.argument_words(calls, call.kernel, index, state.argument_count)
    if call.error == "CL_INVALID_ARG_SIZE":
        known = signatures.parameter(calls, call.kernel, index, state.argument_count)
        needed = ", which is not its size"
        if known and known.size not in (None, size):
            needed = f", but takes {known.size}"
        return Reason(f"{which} was given {counted(size, 'byte')}{needed}")
    if call.error in _WANTED and "arg_value" not in call.objects:
        return Reason(f"{which} was given something that is not {with_article(_WANTED[call.error])}")
    if call.error == "CL_INVALID_ARG_VALUE":
        given = "no value" if "arg_value" in call.null_arguments else "a value of the wrong kind"
        return Reason(f"{which} was given {given}")
    return None


def local_memory(failure: Failure) -> Reason | None:
    call, there = failure.call, failure.device.limits.local_memory
    needed = call.number("arg_size") if "arg_value" in call.null_arguments else call.kernel_state.local_memory
    if not (0 < there < needed and re.search("OUT_OF|ALLOCATION|_SIZE", call.error)):
        return None
    words = f"kernel `{call.kernel}` needs {format_bytes(needed)} of local memory"
    words += f"; this device has {format_bytes(there)}"
    return Reason(
        words,
        "Lower the program's tile or work-group size.",
        lambda other: other.limits.local_memory >= needed,
    )


def work_group(failure: Failure) -> Reason | None:
    call, device, _ = failure
    if call.call != "clEnqueueNDRangeKernel" or not re.search(
        "WORK_(GROUP|ITEM)_SIZE|OUT_OF_RESOURCES", call.error
    ):
        return None
    group, required = call.arguments.get("local_work_size", ()), call.kernel_state.required_size
    size, limit = math.prod(group), device.limits.max_work_group_size
    launched = f"kernel `{call.kernel}` was launched with"
    if "WORK_GROUP" in call.error and required and (not group or (*group, 1, 1)[:3] != required):
        return Reason(f"{launched} groups of {shape(group) or 'no set size'}, but requires {shape(required)}")
    if 0 < limit < size:
        words = f"{launched} {size:,} work-items a group; its limit on this device is {limit:,}"
        return Reason(words, f"{_SMALLER} {limit:,}.", lambda other: other.limits.max_work_group_size >= size)
    for axis, (part, most) in enumerate(zip(group, device.limits.max_work_item_sizes, strict=False)):
        if 0 < most < part:
            words = f"{launched} groups of {shape(group)}; this device allows {most:,} in dimension {axis}"
            return Reason(words, f"{_SMALLER} fit that.")
    return _uneven_groups(failure, launched) or _kernels_own_limit(failure, launched, size)


def _uneven_groups(failure: Failure, launched: str) -> Reason | None:
    """From OpenCL C 2.0 on, the last group may be smaller."""
    call, device, calls = failure
    group, items = (call.arguments.get(name, ()) for name in ("local_work_size", "global_work_size"))
    is_uneven = any(part and whole % part for whole, part in zip(items, group, strict=False))
    if "WORK_GROUP" not in call.error or not is_uneven:
        return None
    words = f"{launched} {shape(items)} work-items, not a multiple of its group size, {shape(group)}"
    fix = "Choose sizes in the program that divide evenly."
    if not device.features.has_non_uniform_groups:
        return needs.lacking(f"{words}. That", Reason("non-uniform work-groups", fix))
    if not any(re.search(r"-cl-std=CL[23]", build.options) for build in calls.builds):
        return Reason(
            words, f"{fix} Or add -cl-std=CL{(device.features.version or (2, 0))[0]}.0 to its build options."
        )
    if any("-cl-uniform-work-group-size" in build.options for build in calls.builds):
        return Reason(words, fix)
    return None


def _kernels_own_limit(failure: Failure, launched: str, size: int) -> Reason | None:
    """NVIDIA and Mesa launch more than they give as that limit, so it counts only if none such worked."""
    call, _, calls = failure
    limit = call.kernel_state.max_work_group_size
    same = (kernel for kernel in calls.kernels if (kernel.name, kernel.device) == (call.kernel, call.device))
    if not 0 < limit < size or any(kernel.largest_group >= size for kernel in same):
        return None
    fix = f"{_SMALLER} {limit:,}."
    if call.error in _AFTER_A_FAULT and calls.unfinished:
        fix += f" If it still fails, {kernel_names(calls.unfinished)} may have failed before."
    return Reason(f"{launched} {size:,} work-items a group; its limit on this device is {limit:,}", fix)


def while_it_ran(failure: Failure) -> Reason | None:
    call, _, calls = failure
    if call.has_cancelled and "EXEC_STATUS_ERROR" in call.error:
        words = "it waited for work that it had cancelled itself, by giving a user event an error"
        return Reason(words, "Read the program's own messages: they may say why it cancelled.")
    has_no_queue = call.error == "CL_INVALID_COMMAND_QUEUE" and "command_queue" not in call.objects
    if call.error not in _AFTER_A_FAULT or not calls.unfinished or has_no_queue:
        return None
    words = f"the device failed while it ran {kernel_names(calls.unfinished)}"
    return Reason(f"{words}, most likely through an access out of bounds", VERIFY.prose)
