"""The fixes that several findings share, for the distribution at hand."""

from typing import TYPE_CHECKING

from clprobe.common.fixes import Fix, Install, MoveFile, Run, SetVariable, do, run
from clprobe.host import registry
from clprobe.host.registry import Registration

if TYPE_CHECKING:  # a healthy run should not pay for importing it
    from clprobe.host.machine import Host

RUN_THE_DOCTOR = run("clprobe", "doctor", remark="looks for the cause")
REPORT_THE_BUG = Fix("This is a bug in clprobe; please report it.")
RAISE_THE_DEADLINE = Fix("Raise --deadline.")
CONDA_BRIDGE = do(Install("conda", ("ocl-icd-system",)))  # lets conda's loader see the system's drivers

# Only names that were confirmed. NVIDIA's depend on the driver's version and repository.
_PACKAGES = {
    "pocl": {"debian": "pocl-opencl-icd", "fedora": "pocl", "arch": "pocl", "conda": "pocl"},
    # The bundled PoCL links each kernel against libgcc and libc.
    "linker": {"debian": "binutils gcc libc6-dev", "fedora": "binutils gcc", "arch": "binutils gcc"},
    "loader": {"debian": "ocl-icd-libopencl1", "fedora": "ocl-icd", "arch": "ocl-icd", "conda": "ocl-icd"},
    "intel": {
        "debian": "intel-opencl-icd",
        "fedora": "intel-compute-runtime",
        "arch": "intel-compute-runtime",
    },
    "amd": {"debian": "mesa-opencl-icd", "fedora": "rocm-opencl", "arch": "rocm-opencl-runtime"},
    "nvidia": {"arch": "opencl-nvidia"},
}
# What each vendor's kernel modules call themselves in the kernel's log.
_KERNEL_WORDS = {
    "nvidia": ("nvrm", "nvidia"),
    "amd": ("amdgpu", "kfd"),
    "intel": ("i915", " xe "),
    "arm": ("mali", "panfrost"),
}


def install(need: str, family: str, otherwise: str, remark: str = "") -> Fix:
    """`otherwise` is the advice where no package is known."""
    packages = _PACKAGES.get(need, {}).get(family)
    return do(Install(family, tuple(packages.split())), remark=remark) if packages else Fix(otherwise)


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
