"""What a failed build means, and how to repeat it."""

import os
import re
from collections.abc import Sequence

from clprobe.common.fixes import Fix, run
from clprobe.common.problems import Problem
from clprobe.common.text import parse_version, shortened
from clprobe.compiler import buildlog
from clprobe.program.calls import Calls, RecordedBuild, UsedDevice
from clprobe.program.reach.records import WorkingDevice
from clprobe.program.rules import needs
from clprobe.program.rules.reasons import UNKNOWN_DEVICE, Reason
from clprobe.worker.faults import LOG_QUOTE

_MOST_ERROR_LINES = 3
_MAIN = "kernel"
_PLAIN_FOLDERS = (
    "Name each -I folder without quotes or spaces, as some drivers take neither. If it still fails: "
)
_NOT_FOUND = re.compile(r"""['"]([^'"]+)['"] file not found|cannot open (?:source )?file ['"]([^'"]+)""")


def of_build(build: RecordedBuild, calls: Calls, others: Sequence[WorkingDevice]) -> Problem:
    device = calls.device(build.device) or UNKNOWN_DEVICE
    errors, words = _read(build)
    evidence = tuple(errors[:_MOST_ERROR_LINES])
    if len(errors) > _MOST_ERROR_LINES:
        evidence += (f"and {len(errors) - _MOST_ERROR_LINES:,} more",)
    message = f"a build failed on {device.name} ({build.error})"
    if reason := _why_unbuilt(build, device, words):
        return Problem(
            "program-build-failed",
            "error",
            f"{message}: {reason.words}",
            reason.fix_on(device, others),
            evidence,
        )
    return Problem("program-build-failed", "error", message, repeating(build, device), evidence)


def _read(build: RecordedBuild) -> tuple[list[str], str]:
    """The errors as they are shown, and all the words in which to look for their reason."""
    log = buildlog.rename(build.log, [buildlog.Part(_MAIN)])
    errors = [found for found in buildlog.diagnostics(log) if found.severity == "error"]
    lines = []
    for error in errors:
        file = "" if error.file in (None, _MAIN) else f" of {os.path.basename(error.file or '')}"
        lines.append(f"line {error.line}{file}: {error.message}" if error.line else LOG_QUOTE + error.message)
    if not errors:  # a linker's words have no usual form, and come after any warnings
        said = buildlog.without_source(buildlog.without_chatter(log) or log).strip().splitlines()
        lines = [LOG_QUOTE + line.strip() for line in said[-_MOST_ERROR_LINES:]]
    return list(map(shortened, lines)), " ".join(error.message for error in errors) or log


def errors_of(build: RecordedBuild) -> list[str]:
    """The compiler's errors with their lines, and with no line of the source."""
    return _read(build)[0]


def repeating(build: RecordedBuild, device: UsedDevice) -> Fix:
    if build.headers or not build.source:
        return Fix(
            "Tell the program's authors. It builds from a binary, from parts, or with headers in memory."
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


def _why_unbuilt(build: RecordedBuild, device: UsedDevice, errors: str) -> Reason | None:
    standard, version = re.findall(r"-cl-std=CL([\d.]+)", build.options), device.features.version
    if standard and version and (asked := parse_version(standard[-1])) and asked > version:
        words = f"it asks for OpenCL C {standard[-1]}; this device has OpenCL {needs.dotted(version)}"
        return needs.at_least(asked, words)
    odd_folders = _PLAIN_FOLDERS if build.has_odd_folders else ""
    if build.has_refused_options:
        fix = "Make the program leave that option out, or give it a device whose driver has it."
        if not build.options.strip():
            return Reason("the driver refuses an option from one of its variables", "Correct that variable.")
        return Reason(f"the driver refuses one of the options {build.options}", odd_folders + fix)
    if build.error == "CL_OUT_OF_HOST_MEMORY":
        return Reason(
            "the driver says that the host's memory ran out", "Close other programs, or raise its limit."
        )
    if re.search(r"\bdouble\d*\b|fp64", errors) and not device.limits.has_fp64:
        return needs.lacking("the source", needs.DOUBLES)
    if re.search(r"image[123]d_|(read|write|get)_image|sampler_t", errors) and not device.limits.has_images:
        return needs.lacking("the source", needs.IMAGES)
    named = re.findall(r"\bcl_(?:khr|ext|amd|nv|intel|arm)_\w+", errors)
    named += ["cl_khr_fp16"] if re.search(r"'(__\w+ )?half\d*'", errors) else []
    if absent := next((name for name in named if name not in device.features.extensions), None):
        fix = "Switch off the program's feature that needs it."
        return needs.lacking(
            "the source", Reason(absent, fix, lambda other: absent in other.device.extensions)
        )
    if "__generic" in errors and "-cl-std" not in build.options:  # without that option, it must be 1.x
        fix = "Add -cl-std=CL1.2 to the program's build options."
        return Reason("the driver takes the source for OpenCL C 2.0 or later, which was not asked for", fix)
    if missing := _NOT_FOUND.search(errors):
        fix = (
            f"Install that file, or correct the program's -I folders. Relative ones start at {build.folder}."
        )
        return Reason(f"the compiler cannot find {missing[1] or missing[2]}", odd_folders + fix)
    return None
