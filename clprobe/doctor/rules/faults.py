"""What a fault means, as far as the fault itself tells."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from clprobe.common.fixes import NO_FIX, RAISE_THE_DEADLINE, REPORT_THE_BUG, Fix
from clprobe.common.problems import Problem, Severity
from clprobe.common.text import shortened
from clprobe.devices.model import Device
from clprobe.doctor.fixes import remedies
from clprobe.host.caches import POCL_PLATFORM
from clprobe.host.records import Host
from clprobe.measure.room import ImpossibleClaim
from clprobe.worker.faults import LOG_QUOTE, Blame, Fault, Shortage
from clprobe.worker.status import COMPILER_NOT_AVAILABLE, INVALID_OPTIONS, NO_MEMORY

_POCL_TOO_OLD = Fix("Install PoCL 5 or later, from your distribution or from conda-forge.")
_OTHER_LIBCLC = Fix(
    "libclc 22 has this fault. Update your distribution's libclc, go back to an earlier one, "
    "or install Mesa's own from gitlab.freedesktop.org/karolherbst/mesa-libclc."
)
_ANOTHER_PROCESS = Fix(
    "Look for another process that has filled the device's memory or holds it in exclusive mode."
)
_DO_NOT_USE = Fix("Do not use this device. `clprobe selftest` tells bad memory from a bad compiler.")


def of_fault(fault: Fault, tight_ulimits: Sequence[str], severity: Severity = "error") -> Problem:
    """The fix is left empty where only experiments could tell."""
    message, evidence = str(fault), fault.quoted
    if fault.kind == "bug":
        return Problem("internal-error", "error", message, REPORT_THE_BUG)
    if fault.kind == "deadline":
        return Problem("deadline-passed", severity, message, RAISE_THE_DEADLINE)
    if fault.kind == "busy":
        return Problem("device-busy", severity, message, _ANOTHER_PROCESS, evidence, is_symptom=True)
    if fault.kind in ("starved", "killed"):
        fix = for_shortage(fault.shortage, tight_ulimits, fault)
        return Problem("host-trouble", severity, message, fix, evidence, is_symptom=True)
    name = f"driver-{fault.kind}" if fault.is_death else "driver-failed"
    if fault.phase == "exit":
        name += "-at-exit"
    if fault.kind == "hung":
        evidence += ("if it is only slow, raise --timeout",)
    # A crash beside such words may have another cause, so the fix needs more than the words.
    is_short = fault.shortage and (fault.shortage.resource == "disk" or tight_ulimits)
    fix = for_shortage(fault.shortage, tight_ulimits) if is_short else NO_FIX
    return Problem(name, severity, message, fix, evidence, drivers=(fault.driver,), is_symptom=True)


def of_incident(fault: Fault, tight_ulimits: Sequence[str], variables: Mapping[str, str]) -> Problem:
    """A fault that cost no result."""
    problem = of_fault(fault, tight_ulimits, "warning")
    suspects = [name for name in ("OPENCL_LAYERS", "LD_PRELOAD") if variables.get(name)]
    suspects += (f"`{limit}`" for limit in tight_ulimits)
    fix = "If other programs fail in the same way, report it to the driver's vendor."
    if suspects:
        fix = f"See whether it also happens without {' and '.join(suspects)}."
    message = f"{fault.device}: {problem.message}" if fault.device else problem.message
    return replace(problem, message=message, fix=problem.fix or Fix(fix))


def for_shortage(shortage: Shortage | None, tight_ulimits: Sequence[str], fault: Fault | None = None) -> Fix:
    """The fix where the host has run out of something."""
    if shortage and shortage.resource == "disk":
        return Fix("Free some disk space where the driver keeps its cache and temporary files.")
    if tight_ulimits:
        return Fix(f"Run it without {' and '.join(f'`{limit}`' for limit in tight_ulimits)}.")
    if fault and fault.kind == "killed":
        return Fix(
            "Find out what killed it. Often that is the kernel, when the host or this job is out of memory."
        )
    if fault and fault.phase == "start":
        return Fix("Check that `python -c 'import pyopencl'` works in clprobe's environment.")
    return Fix("Free some of the host's memory, or raise the limits of this container or job.")


def of_failure(device: Device, failure: Fault | str, host: Host) -> Problem:
    """A fault while working on a device, or the words for what it got wrong."""
    if isinstance(failure, ImpossibleClaim):
        fix = Fix("The driver reports a wrong limit. Try another version of it.")
        problem = Problem("device-failed", "error", f"{device.located} {failure}", fix, is_symptom=True)
    elif isinstance(failure, str):
        problem = Problem(
            "wrong-result", "error", f"{device.located} {failure}", _DO_NOT_USE, is_symptom=True
        )
    else:
        problem = _of_device_fault(device, failure, host)
    return replace(problem, vendor=device.gpu_vendor, drivers=(device.driver,), device=device.id)


def _of_device_fault(device: Device, fault: Fault, host: Host) -> Problem:
    problem = of_fault(fault, host.tight_ulimits)
    lines = fault.log.strip().splitlines()[:3] if fault.phase == "build" else []
    log = tuple(LOG_QUOTE + shortened(line) for line in lines)
    problem = replace(
        problem, message=f"{device.located}: {problem.message}", evidence=log + problem.evidence
    )
    is_out_of_memory = fault.kind == "starved" and fault.status in NO_MEMORY and fault.phase != "build"
    if is_out_of_memory and device.is_real_gpu:
        message = f"{device.located} is out of memory: {fault}"
        return replace(problem, id="device-busy", message=message, fix=_ANOTHER_PROCESS)
    if fault.blame not in (Blame.VERDICT, Blame.DRIVER) or fault.kind == "hung":
        return problem
    # A compiler that refuses options, or that writes a log, is there.
    has_compiler = fault.status in INVALID_OPTIONS or (
        fault.log.strip() and fault.status != COMPILER_NOT_AVAILABLE
    )
    if device.properties.get("CL_DEVICE_COMPILER_AVAILABLE") is False and not has_compiler:
        fix = Fix("Install the vendor's full runtime, with its compiler.")
        message = f"{device.located} has no compiler: {fault}"
        return replace(problem, id="no-compiler", message=message, fix=fix, is_symptom=False)
    if _is_older_than_processor(device, fault):
        message = f"{device.located} builds no kernel, as this PoCL's compiler does not know this processor"
        fix = remedies.remove_wheel(device.driver) if device.bundled else _POCL_TOO_OLD
        return replace(problem, id="device-failed", message=message, fix=fix, is_symptom=False)
    if device.platform == "rusticl" and "nir_shader not fully linked" in fault.log:
        message = (
            f"{device.located} builds no kernel that calls sin or fma, as Mesa cannot link them from libclc"
        )
        return replace(problem, id="built-ins-missing", message=message, fix=_OTHER_LIBCLC, is_symptom=False)
    if not fault.shortage and _lacks_linker(device, fault.printed + fault.log, host):
        message = f"{device.located} needs ld and the C libraries to link: {fault}"
        fix = remedies.install("linker", host, "Install binutils and gcc.")
        return replace(problem, id="no-linker", message=message, fix=fix, is_symptom=False)
    return problem if fault.is_death else replace(problem, id="device-failed")


def _is_older_than_processor(device: Device, fault: Fault) -> bool:
    """LLVM calls an unknown processor "generic". PoCL before 5 takes that as its target, which fails."""
    return device.platform == POCL_PLATFORM and "unknown target CPU 'generic'" in fault.log


def _lacks_linker(device: Device, printed: str, host: Host) -> bool:
    # Distributions' PoCL may call the linker by its full path; that of pyopencl[pocl] searches PATH.
    lacks_ld = not host.has_linker and (device.bundled or "linker command failed" in printed)
    return device.platform == POCL_PLATFORM and (lacks_ld or "cannot find -l" in printed)
