"""The fixes that several findings share, for the distribution at hand."""

from typing import TYPE_CHECKING

from clprobe.common.fixes import Fix, Install, MoveFile, Run, SetVariable, do, run
from clprobe.doctor import packages
from clprobe.host import registry
from clprobe.host.registry import Registration

if TYPE_CHECKING:  # a healthy run should not pay for importing it
    from clprobe.host.machine import Host

RUN_THE_DOCTOR = run("clprobe", "doctor", remark="looks for the cause")
REPORT_THE_BUG = Fix("This is a bug in clprobe; please report it.")
RAISE_THE_DEADLINE = Fix("Raise --deadline.")
CONDA_BRIDGE = do(Install("conda", ("ocl-icd-system",)))  # lets conda's loader see the system's drivers

# What each vendor's kernel modules call themselves in the kernel's log.
_KERNEL_WORDS = {
    "nvidia": ("nvrm", "nvidia"),
    "amd": ("amdgpu", "kfd"),
    "intel": ("i915", " xe "),
    "arm": ("mali", "panfrost"),
}


def install(need: str, host: "Host", otherwise: str, remark: str = "") -> Fix:
    """`otherwise` is the advice where no package is known."""
    names = packages.names(need, host.distribution)
    return do(Install(host.distribution.family, names), remark=remark) if names else Fix(otherwise)


def cpu_runtime(host: "Host") -> Fix:
    return install(
        "pocl", host, "Install your GPU vendor's OpenCL driver, or PoCL for a CPU device.", "for a CPU device"
    )


def rusticl(host: "Host", mesa_drivers: str, otherwise: str) -> Fix:
    fix = install("rusticl", host, otherwise)
    return do(*fix.steps, SetVariable("RUSTICL_ENABLE", mesa_drivers)) if fix.steps and mesa_drivers else fix


def unregister(host: "Host", registration: Registration, remark: str = "") -> Fix:
    source = registration.source
    if registration.is_file:
        return do(MoveFile(source, f"{source}.disabled"), remark=remark)
    others = host.environment.get(source, "").split(":")
    if registration.library in others:
        others.remove(registration.library)
    keeps_others = source == registry.FILENAMES and any(others)
    return do(SetVariable(source, ":".join(others) if keeps_others else None), remark=remark)


def read_kernel_log(vendor: str, remark: str) -> Fix:
    return search_kernel_log(*_KERNEL_WORDS.get(vendor, ("gpu", "drm")), remark=remark)


def search_kernel_log(*words: str, remark: str) -> Fix:
    return do(Run(("dmesg",), as_root=True, only_lines_with=words), remark=remark)
