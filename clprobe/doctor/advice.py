"""What a fault means, as far as the fault itself tells."""

import shutil

from clprobe.common.problems import Problem, Severity
from clprobe.devices.model import Device
from clprobe.doctor import remedies
from clprobe.host import limits, system
from clprobe.host.caches import POCL_PLATFORM
from clprobe.host.registry import system_root
from clprobe.worker.faults import EXIT_STEP, Blame, Fault

REPORT_THE_BUG = "This is a bug in clprobe; please report it."


def of_fault(fault: Fault, severity: Severity = "error") -> Problem:
    message, evidence = str(fault), fault.last_words
    if fault.kind == "bug":
        return Problem("internal-error", "error", f"{fault.detail}, while {fault.step}", REPORT_THE_BUG)
    if fault.kind == "deadline":
        return Problem("deadline-passed", severity, message, "Raise --deadline.")
    if fault.kind == "busy":
        fix = "Look for another process that has filled the device's memory or holds it in exclusive mode."
        return Problem("device-busy", severity, message, fix, evidence)
    if fault.kind == "starved":
        return shortage(message, severity, evidence)
    if fault.kind != "hung" and limits.address_space():  # drivers that run out of it just crash
        return shortage(message, severity, evidence)
    fix = "Update or reinstall that driver, or remove its registration."
    if fault.kind == "hung":
        fix = "Raise --timeout if the driver is only slow; else update it or remove its registration."
    kind = fault.kind if fault.is_death else "failed"
    return Problem(
        f"driver-{kind}{'-at-exit' if fault.step == EXIT_STEP else ''}", severity, message, fix, evidence
    )


def shortage(message: str, severity: Severity = "error", evidence: tuple[str, ...] = ()) -> Problem:
    """The host has run out of something. The words of the message tell of what."""
    if "No space left" in message or "quota" in message:
        fix = "Free some disk space where the driver keeps its cache and temporary files."
    elif "ImportError" in message and not limits.address_space():
        fix = "Check that `python -c 'import pyopencl'` works in clprobe's environment."
    elif tight := limits.tight():
        fix = f"Run it without the limit {' and '.join(f'`{limit}`' for limit in tight)}."
    else:
        fix = "Free some of the host's memory, or raise the limits of this container or job."
    return Problem("host-trouble", severity, message, fix, evidence)


def of_failure(device: Device, failure: Fault | str) -> Problem:
    """A fault while working on a device, or the words for what it got wrong."""
    if isinstance(failure, str):
        fix = "Do not use this device. Update its driver; if that does not help, test the hardware."
        return Problem("wrong-result", "error", f"{device.title} {failure}", fix)
    problem = of_fault(failure)
    name, why, fix = problem.id, "", problem.fix
    family = system.distribution(system_root()).family
    if failure.blame in (Blame.VERDICT, Blame.DRIVER) and failure.kind != "hung":
        if device.properties.get("CL_DEVICE_COMPILER_AVAILABLE") is False:
            name, why = "no-compiler", " has no compiler"
            fix = "Install the vendor's full runtime, with its compiler, or choose another device."
        elif _lacks_linker(device, failure.printed + failure.log):
            name, why = "no-linker", " needs ld and the C libraries to link"
            fix = remedies.install("linker", family, system.sudo(), "Install binutils and gcc.")
        elif name == "driver-failed":
            name = "device-failed"
    log = tuple(line[:300] for line in failure.log.strip().splitlines()[:3])
    return Problem(name, "error", f"{device.title}{why}: {problem.message}", fix, log + problem.evidence)


def _lacks_linker(device: Device, printed: str) -> bool:
    # Distributions' PoCL may call the linker by its full path; the bundled one searches PATH.
    lacks_ld = not shutil.which("ld") and (device.bundled or "linker command failed" in printed)
    return device.platform == POCL_PLATFORM and (lacks_ld or "cannot find -l" in printed)
