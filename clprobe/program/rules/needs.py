"""The device lacks what the program needs: known from a failed call, or likely from its last queries."""

from collections.abc import Sequence

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem
from clprobe.common.text import Version, format_bytes, parse_version
from clprobe.devices.properties import DEVICE
from clprobe.program.calls import Calls, Question, UsedDevice
from clprobe.program.reach.records import WorkingDevice
from clprobe.program.recorder.api import BY_NAME
from clprobe.program.recorder.constants import CONSTANTS, NEEDS, Need
from clprobe.program.rules.memory import LESS_DATA
from clprobe.program.rules.reasons import UNKNOWN_DEVICE, Failure, Reason

_LAST_QUESTIONS = 3
_NEED_OF = {CONSTANTS[name]: need for name, need in NEEDS.items()}
_ANOTHER = "Try a later or another driver for this card."
# OpenCL 3.0 made these optional. A device without one answers CL_INVALID_OPERATION.
_OPTIONAL = {
    "clCreatePipe": "pipes",
    "clCreateProgramWithIL": "programs in SPIR-V",
    "clSetDefaultDeviceCommandQueue": "queues on the device",
}

DOUBLES = Reason(
    "fp64",
    "Set the program to single precision, if it has such a setting.",
    lambda other: other.limits.has_fp64,
)
IMAGES = Reason("images", _ANOTHER, lambda other: other.limits.has_images)
SVM = Reason(
    "shared virtual memory (SVM)", f"Switch SVM off in the program, if it has such a setting. {_ANOTHER}"
)


def lacking(subject: str, need: Reason) -> Reason:
    return need._replace(words=f"{subject} needs {need.words}, which this device lacks")


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def at_least(version: Version, words: str) -> Reason:
    return Reason(words, _ANOTHER, lambda other: (parse_version(other.device.version) or (0, 0)) >= version)


def of_call(failure: Failure) -> Reason | None:
    call, device, _ = failure
    version, since = device.features.version, parse_version(BY_NAME[call.call].since)
    if not version or not since:
        return None
    if "SVM" in call.call and not device.features.has_svm:
        return lacking("it", SVM)
    if ("Image" in call.call or "Sampler" in call.call) and not device.limits.has_images:
        return lacking("it", IMAGES)
    if call.error == "CL_INVALID_OPERATION" and version < since:
        return at_least(since, f"{call.call} needs OpenCL {dotted(since)}; this device has {dotted(version)}")
    if call.error == "CL_INVALID_OPERATION" and call.call in _OPTIONAL:
        return lacking("it", Reason(_OPTIONAL[call.call], _ANOTHER))
    return None


def of_last_questions(calls: Calls, others: Sequence[WorkingDevice]) -> Problem | None:
    """For a program that has given up."""
    last = [question for question in calls.questions if question.followed_by in range(_LAST_QUESTIONS)]
    for question in reversed(last):
        need, device = _need(question), question.device
        asked = [other.device for other in calls.questions if _need(other) == need and other.device]
        reasons = [_lack(need, one, question.followed_by == 0) for one in asked if need]
        if device and reasons and all(reasons) and (reason := reasons[asked.index(device)]):
            message = f"it most likely gave up because {device.name} {reason.words}"
            evidence = (f"one of the last things that it asked for was {_name(question)}",)
            return Problem("program-device-lacks", "error", message, reason.fix_on(device, others), evidence)
    if last and last[-1].error and last[-1].followed_by == 0:
        return _failed_query(last[-1])
    return None


def _need(question: Question) -> Need | None:
    return _NEED_OF.get(question.code) if question.call == "clGetDeviceInfo" else None


def _name(question: Question) -> str:
    names = {code: name for name, code in CONSTANTS.items()} | {
        known.code: known.name for known in DEVICE.values()
    }
    return names.get(question.code, f"the property {question.code:#06x}")


def _lack(need: Need, device: UsedDevice, is_very_last: bool) -> Reason | None:
    """Its words follow the device's name. All devices have limits, so those count only as the very last."""
    limits, features = device.limits, device.features
    if need in ("doubles", "extension") and not limits.has_fp64:
        return DOUBLES._replace(words="lacks fp64" + ", or another extension" * (need == "extension"))
    if need == "svm" and not features.has_svm:
        return SVM._replace(words=f"lacks {SVM.words}")
    if need == "images" and not limits.has_images:
        return IMAGES._replace(words="lacks images")
    if need == "version" and features.version and features.version < (2, 0):
        return at_least((2, 0), f"has only OpenCL {dotted(features.version)}")
    if need == "c_version" and features.c_version and features.c_version < (2, 0) and is_very_last:
        return Reason(f"has only OpenCL C {dotted(features.c_version)}", _ANOTHER)
    if need == "buffer" and is_very_last:
        words = f"allows buffers of only {format_bytes(limits.max_buffer_size)}"
        return Reason(words, LESS_DATA)
    if need == "memory" and is_very_last:
        return Reason(f"has only {format_bytes(limits.memory)} of memory", LESS_DATA)
    return None


def _failed_query(question: Question) -> Problem:
    device = question.device or UNKNOWN_DEVICE
    message = f"its last call failed: {question.call} gave {question.error}"
    message += f" for {_name(question)}" if question.code else ""
    fix = "Read the program's own messages. If it gave up for this, tell its authors."
    if question.error == "CL_INVALID_VALUE" and question.room:
        message += f", with room for {question.room:,} bytes"
        fix = f"Tell the program's authors: that room is too small, or {device.name} lacks that property."
        if question.device and question.code == CONSTANTS["CL_DEVICE_NAME"]:  # every device has one
            fix = "Tell the program's authors: that room is too small for the device's name."
    elif question.error == "CL_PROFILING_INFO_NOT_AVAILABLE":
        fix = "Tell the program's authors: its queue has no profiling, or the command had not ended."
    return Problem("program-call-failed", "error", message, Fix(fix))
