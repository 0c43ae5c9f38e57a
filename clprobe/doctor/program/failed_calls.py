"""What a failed call or build means, in numbers, and what to do about it."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from clprobe.common.fixes import Fix, run
from clprobe.common.problems import Problem
from clprobe.common.text import format_bytes
from clprobe.compiler import buildlog
from clprobe.devices import symbols
from clprobe.devices.model import Device
from clprobe.doctor.program.calls import Calls, FailedCall, Limits, RecordedBuild, UsedDevice
from clprobe.doctor.program.fixes import RERUN, RERUN_ON_OCLGRIND

_MOST_ERROR_LINES = 3
_UNKNOWN_DEVICE = UsedDevice(name="its device", platform="", type="", library="", limits=Limits())
# What drivers answer to any call once a kernel has done something wrong. NVIDIA has the last.
_AFTER_A_FAULT = (
    "CL_INVALID_COMMAND_QUEUE",
    "CL_OUT_OF_RESOURCES",
    "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST",
    "OpenCL error -9999",
)
_NO_ROOM = (
    "CL_MEM_OBJECT_ALLOCATION_FAILURE",
    "CL_OUT_OF_RESOURCES",
    "CL_OUT_OF_HOST_MEMORY",
    "CL_INVALID_BUFFER_SIZE",
)
_ITS_OWN_BUG = "This is a bug in the program: tell its authors."


class WorkingDevice(NamedTuple):
    """One of this machine's, which has passed the vector add."""

    device: Device
    limits: Limits


class _Reason(NamedTuple):
    words: str
    fix: str
    suits: Callable[[WorkingDevice], bool] | None = None  # whether another device would do


def of_build(build: RecordedBuild, calls: Calls, others: Sequence[WorkingDevice]) -> Problem:
    device = calls.device(build.device) or _UNKNOWN_DEVICE
    log = buildlog.rename(build.log, [buildlog.Part(build.saved_as or "kernel")])
    errors = [diagnostic for diagnostic in buildlog.diagnostics(log) if diagnostic.severity == "error"]
    lines = [f"line {error.line}: {error.message}" if error.line else error.message for error in errors]
    evidence = tuple(
        line[:300] for line in lines[:_MOST_ERROR_LINES] or filter(None, [buildlog.first_error(log)])
    )
    message = f"a build failed on {device.name} ({build.error})"
    if reason := _why_unbuilt(build, device, " ".join(lines) or log):
        return Problem(
            "program-build-failed",
            "error",
            f"{message}: {reason.words}",
            _fix(reason, device, others),
            evidence,
        )
    return Problem("program-build-failed", "error", message, repeating(build, device), evidence)


def repeating(build: RecordedBuild, device: UsedDevice) -> Fix:
    if build.has_headers or not build.source:
        return Fix(
            "Tell the program's authors. It builds from binaries or headers that clprobe does not record."
        )
    if not build.saved_as:
        return Fix("Add --save-kernels DIR before the `--`, to get its source and a command that builds it.")
    # A flags file would have its -U carried out for the driver.
    options = (
        f"--options={build.options}" if "-U" in build.options else f"--flags-file={build.saved_as[:-3]}.flags"
    )
    words = (
        "clprobe",
        "build",
        build.saved_as,
        options,
        "--platform",
        device.platform,
        "--device",
        device.name,
    )
    return run(*words, remark="repeats the build")


def _why_unbuilt(build: RecordedBuild, device: UsedDevice, errors: str) -> _Reason | None:
    if "OPTIONS" in (build.error or ""):
        return _Reason(
            f"the driver refuses one of the options {build.options}",
            "Make the program leave that option out, or give it a device whose driver has it.",
        )
    if re.search(r"\bdouble\d*\b|fp64", errors) and not device.limits.has_fp64:
        fix = "Set the program to single precision, if it has such a setting."
        return _Reason(
            "the source needs fp64, which this device lacks", fix, lambda other: other.limits.has_fp64
        )
    if re.search(r"image|sampler", errors, re.IGNORECASE) and not device.limits.has_images:
        return _Reason(
            "the source needs images, which this device lacks",
            "Use another driver for this card.",
            lambda other: other.limits.has_images,
        )
    named = re.findall(r"\bcl_(?:khr|ext|amd|nv|intel|arm)_\w+", errors)
    named += ["cl_khr_fp16"] if re.search(r"'(__\w+ )?half\d*'", errors) else []
    if lacking := next((name for name in named if name not in device.extensions), None):
        fix = "Switch off the program's feature that needs it."
        return _Reason(
            f"the source needs {lacking}, which this device lacks",
            fix,
            lambda other: lacking in other.device.extensions,
        )
    if "__generic" in errors and "-cl-std" not in build.options:  # without that option, it must be 1.x
        fix = "Add -cl-std=CL1.2 to the program's build options."
        return _Reason("the driver takes the source for OpenCL C 2.0 or later, which was not asked for", fix)
    if missing := re.search(
        r"""['"]([^'"]+)['"] file not found|cannot open (?:source )?file ['"]([^'"]+)""", errors
    ):
        fix = f"Install that file, or start the program in another folder than {build.folder}."
        return _Reason(f"the compiler cannot find {missing[1] or missing[2]}", fix)
    return None


def of_call(call: FailedCall, calls: Calls, others: Sequence[WorkingDevice]) -> Problem:
    device = calls.device(call.device) or _UNKNOWN_DEVICE
    failure = f"{call.call} gave {call.error}" + (f" on {device.name}" if call.device is not None else "")
    failure += f", {call.count:,} times" if call.count > 1 else ""
    reasons = (
        rule(call, device, calls) for rule in (_work_group, _memory, _image, _wrong_use, _kernel_fault)
    )
    if reason := next(filter(None, reasons), None):
        return Problem("program-call-failed", "error", reason.words, _fix(reason, device, others), (failure,))
    fix = RERUN
    return Problem(
        "program-call-failed",
        "error",
        failure + (f", for kernel `{call.kernel}`" if call.kernel else ""),
        fix,
    )


def _fix(reason: _Reason, device: UsedDevice, others: Sequence[WorkingDevice]) -> Fix:
    fitting = (other.device for other in others if reason.suits and reason.suits(other))
    better = next(
        (other for other in fitting if (other.name, other.platform) != (device.name, device.platform)), None
    )
    return Fix(
        reason.fix
        + (f" Or tell it to use {better.name} on {better.platform}, which can do that." if better else "")
    )


def _shape(sizes: Sequence[int]) -> str:
    return " x ".join(f"{size:,}" for size in sizes if size)


def _work_group(call: FailedCall, device: UsedDevice, calls: Calls) -> _Reason | None:
    if "local_size" not in call.arguments or not re.search(
        "WORK_(GROUP|ITEM)_SIZE|OUT_OF_RESOURCES", call.error
    ):
        return None
    group, items, required = (call.arguments[name] for name in ("local_size", "global_size", "required_size"))
    size, limit = math.prod(filter(None, group)), device.limits.max_work_group_size
    launched, smaller = f"kernel `{call.kernel}` was launched with", "Lower the program's work-group size to"
    if any(required) and [part or 1 for part in group] != list(required):
        return _Reason(
            f"{launched} groups of {_shape(group) or 'no set size'}, but requires {_shape(required)}",
            _ITS_OWN_BUG,
        )
    if 0 < limit < size:
        words = f"{launched} {size:,} work-items a group; its limit on this device is {limit:,}"
        return _Reason(words, f"{smaller} {limit:,}.", lambda other: other.limits.max_work_group_size >= size)
    for axis, (part, most) in enumerate(zip(group, device.limits.max_work_item_sizes, strict=False)):
        if 0 < most < part:
            return _Reason(
                f"{launched} groups of {_shape(group)}; this device allows {most:,} in dimension {axis}",
                f"{smaller} fit that.",
            )
    if "WORK_GROUP" in call.error and any(
        part and whole % part for whole, part in zip(items, group, strict=True)
    ):
        return _Reason(
            f"{launched} {_shape(items)} work-items, not a multiple of its group size, {_shape(group)}",
            _ITS_OWN_BUG,
        )
    # Last, as NVIDIA and Mesa launch more than they give as a kernel's own limit.
    (limit,), (local,) = call.arguments["kernel_limit"], call.arguments["local_memory"]
    if 0 < limit < size and local <= device.limits.local_memory and not calls.unfinished:
        return _Reason(
            f"{launched} {size:,} work-items a group; its limit on this device is {limit:,}",
            f"{smaller} {limit:,}.",
        )
    return None


def _memory(call: FailedCall, device: UsedDevice, calls: Calls) -> _Reason | None:
    limits, less = device.limits, "Give the program less data, or lower its memory setting."
    (local,) = call.arguments.get("local_memory", (0,))
    if 0 < limits.local_memory < local:
        needed, there = format_bytes(local), format_bytes(limits.local_memory)
        words = f"kernel `{call.kernel}` needs {needed} of local memory; this device has {there}"
        return _Reason(
            words,
            "Lower the program's tile or work-group size.",
            lambda other: other.limits.local_memory >= local,
        )
    if call.error not in _NO_ROOM:
        return None
    # NVIDIA accepts a buffer of any size, and fails when it is first used.
    size = call.arguments["size"][0] if call.call == "clCreateBuffer" else device.largest_buffer
    limit = limits.max_buffer_size if call.call == "clCreateBuffer" else limits.memory
    if 0 < limit < size:
        words = f"it asked for a buffer of {format_bytes(size)}; this device allows {format_bytes(limit)}"
        return _Reason(words, less, lambda other: other.limits.max_buffer_size >= size)
    if call.call == "clCreateBuffer" and not size:
        return _Reason(
            "it asked for a buffer of 0 bytes",
            f"Check its input. If that is not empty: {_ITS_OWN_BUG.lower()}",
        )
    if call.error == _NO_ROOM[0]:
        words = f"the device's {format_bytes(limits.memory)} of memory ran out"
        return _Reason(words, f"{less} Other programs may hold some of it.")
    return None


def _image(call: FailedCall, device: UsedDevice, calls: Calls) -> _Reason | None:
    if "image_format" not in call.arguments:
        return None
    (order, data_type), size = call.arguments["image_format"], call.arguments["image_size"]
    if not device.limits.has_images:
        return _Reason(
            "it asked for an image, and this device has none",
            "Use another driver for this card.",
            lambda other: other.limits.has_images,
        )
    if "FORMAT" in call.error:
        name = symbols.CHANNEL_ORDERS.get(order, hex(order))
        name += f" {symbols.CHANNEL_TYPES.get(data_type, hex(data_type))}"
        fix = "Give the program data in another pixel format. `clprobe info` lists those of the device."
        return _Reason(f"it asked for an image of {name}, which this device does not have", fix)
    most = device.limits.max_image_size
    if call.error == "CL_INVALID_IMAGE_SIZE" and any(
        part > limit for part, limit in zip(size, most, strict=False)
    ):
        return _Reason(
            f"it asked for an image of {_shape(size)} pixels; this device allows {_shape(most)}",
            "Give the program smaller images.",
        )
    return None


def _wrong_use(call: FailedCall, device: UsedDevice, calls: Calls) -> _Reason | None:
    if call.error == "CL_INVALID_KERNEL_NAME":
        return _Reason(f"it asked for kernel `{call.kernel}`, which the driver did not find", _ITS_OWN_BUG)
    if call.error == "CL_INVALID_KERNEL_ARGS":
        return _Reason(f"kernel `{call.kernel}` was launched before all its arguments were set", _ITS_OWN_BUG)
    if call.call == "clSetKernelArg":
        (index,), (size,) = call.arguments["index"], call.arguments["size"]
        return _Reason(
            f"kernel `{call.kernel}` does not take {size:,} bytes with that value as argument {index}",
            _ITS_OWN_BUG,
        )
    if call.error == "CL_INVALID_BINARY":
        return _Reason(
            "it loaded a binary that is not for this driver",
            "Delete the program's cache of compiled kernels.",
        )
    return None


def _kernel_fault(call: FailedCall, device: UsedDevice, calls: Calls) -> _Reason | None:
    if call.error not in _AFTER_A_FAULT or not calls.unfinished:
        return None
    kernels = kernel_names(calls.unfinished)
    words = f"the device failed while it ran {kernels}, most likely through an access out of bounds"
    return _Reason(words, RERUN_ON_OCLGRIND.prose)


def kernel_names(names: Sequence[str]) -> str:
    """The last ones, as they were launched last."""
    listed = ", ".join(f"`{name}`" for name in names[-3:]) + (
        f" and {len(names) - 3:,} more" if names[3:] else ""
    )
    return f"kernel{'s' * (len(names) > 1)} {listed}"
