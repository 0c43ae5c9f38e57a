"""What a failed call means. The first rule that has a reason is taken."""

from collections.abc import Sequence

from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem
from clprobe.common.text import counted
from clprobe.program import signatures
from clprobe.program.calls import Calls, FailedCall, ReleasedUse
from clprobe.program.reach.records import WorkingDevice
from clprobe.program.rules import images, launches, memory, needs
from clprobe.program.rules.fixes import RERUN
from clprobe.program.rules.reasons import ITS_OWN_BUG, UNKNOWN_DEVICE, Failure, Reason, with_article


def _binary(failure: Failure) -> Reason | None:
    words = "it loaded a binary that is not for this driver"
    fix = "Delete the program's cache of compiled kernels."
    return Reason(words, fix) if failure.call.error == "CL_INVALID_BINARY" else None


def _null_pointer(failure: Failure) -> Reason | None:
    call = failure.call
    null = next((name for name in _NEVER_NULL if name in call.null_arguments), None)
    if null and call.error == "CL_INVALID_VALUE":
        return Reason(f"{call.call} was given a null pointer as `{null}`")
    return None


_NEVER_NULL = ("ptr", "dst_ptr", "src_ptr", "pattern", "fill_color", "origin", "region")
_RULES = (
    needs.of_call,
    _binary,
    launches.kernel_name,
    launches.local_memory,
    launches.argument,
    launches.work_group,
    images.not_made,
    images.bad_region,
    memory.bad_range,
    _null_pointer,
    memory.too_large,
    memory.ran_out,
    launches.while_it_ran,
)


def of_call(call: FailedCall, calls: Calls, others: Sequence[WorkingDevice]) -> Problem:
    device = calls.device(call.device) or UNKNOWN_DEVICE
    failure = f"{call.call} gave {call.error}" + (f" on {device.name}" if call.device is not None else "")
    failure += f", {call.count:,} times" if call.count > 1 else ""
    if reason := next(filter(None, (rule(Failure(call, device, calls)) for rule in _RULES)), None):
        return Problem(
            "program-call-failed", "error", reason.words, reason.fix_on(device, others), (failure,)
        )
    failure += f", for kernel `{call.kernel}`" if call.kernel else ""
    return Problem("program-call-failed", "error", failure, RERUN)


def is_refusal_of(use: ReleasedUse, call: FailedCall) -> bool:
    """A driver may take a released object as a kernel's argument, and refuse the launch."""
    names = {"buffer": "MEM_OBJECT", "image": "MEM_OBJECT", "pipe": "MEM_OBJECT", "queue": "COMMAND_QUEUE"}
    names_its_kind = (
        call.error.removesuffix("_WAIT_LIST") == f"CL_INVALID_{names.get(use.kind, use.kind.upper())}"
    )
    if call.released == use:
        return use.is_certain or names_its_kind
    return names_its_kind and use.argument is not None and use.kernel == call.kernel and use.time < call.time


def of_released(use: ReleasedUse, calls: Calls) -> Problem:
    what = "shared memory" if use.kind == "svm" else with_article(use.kind)
    what = f"kernel `{use.kernel}`" if use.kind == "kernel" and use.kernel else what
    what += f" of {counted(use.size, 'byte')}" if use.size else ""
    fix = ITS_OWN_BUG
    if not use.is_certain:
        fix = f"Make the program keep the {use.kind}. Drivers differ in how long it lives."
    where = f"in {use.call}"
    if use.argument is not None:
        where += f", as {signatures.argument_words(calls, use.kernel, use.argument, use.argument_count)}"
    return Problem("program-used-released", "error", f"it used {what} after releasing it, {where}", Fix(fix))
