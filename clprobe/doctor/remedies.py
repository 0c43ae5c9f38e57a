"""Commands that install what is missing, for the distribution at hand."""

import os
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from clprobe.common.problems import Problem
from clprobe.devices.model import Device
from clprobe.host.caches import POCL_PLATFORM
from clprobe.host.registry import system_root
from clprobe.worker.faults import DriverFault

_INSTALLERS = {
    "debian": "apt install",
    "ubuntu": "apt install",
    "fedora": "dnf install",
    "arch": "pacman -S",
    "conda": "conda install -c conda-forge",
}
CONDA_BRIDGE = f"{_INSTALLERS['conda']} ocl-icd-system"  # lets conda's loader see the system's drivers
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


def distribution(root: Path) -> str:
    """The family whose package names apply, or nothing."""
    with suppress(OSError):
        lines = (root / "etc/os-release").read_text(errors="replace").splitlines()
        fields = {key: value.strip("\"' ") for key, _, value in (line.partition("=") for line in lines)}
        names = [fields.get("ID", ""), *fields.get("ID_LIKE", "").split()]
        # Enterprise Linux calls itself like Fedora, but lacks these packages.
        if not {"rhel", "centos", "amzn"} & set(names):
            known = next((name for name in names if name in _INSTALLERS), "")
            if known:
                return "debian" if known == "ubuntu" else known
    return "conda" if os.environ.get("CONDA_PREFIX") else ""


def sudo() -> str:
    return "" if sys.platform == "win32" or os.geteuid() == 0 else "sudo "


def command(*words: object) -> str:
    return shlex.join(map(str, words))


def install(need: str, family: str, as_root: str, otherwise: str) -> str:
    """The command that installs it, or `otherwise` where no package is known."""
    package = _PACKAGES.get(need, {}).get(family)
    return f"{'' if family == 'conda' else as_root}{_INSTALLERS[family]} {package}" if package else otherwise


def compile_remedy(device: Device, output: str = "") -> tuple[str, str]:
    """The id of the likeliest reason why a device cannot build kernels, and its fix."""
    family = distribution(system_root())
    if device.get("CL_DEVICE_COMPILER_AVAILABLE") is False:
        return (
            "no-compiler",
            "Install the vendor's full runtime, with its compiler, or choose another device.",
        )
    # Distributions' PoCL may call the linker by its full path; the bundled one searches PATH.
    lacks_ld = not shutil.which("ld") and (device.bundled or "linker command failed" in output)
    if device.platform == POCL_PLATFORM and (lacks_ld or "cannot find -l" in output):
        return "no-linker", install("linker", family, sudo(), "Install binutils and gcc.")
    if device.bundled:
        return "device-failed", install("pocl", family, sudo(), "Install your system's PoCL package.")
    return "device-failed", "Update or reinstall that driver. --verbose shows what it prints."


def device_failure(device: Device, fault: DriverFault) -> Problem:
    """A fault while working on a device, with the likeliest cause."""
    problem = fault.problem("error")
    cause, fix = compile_remedy(device, fault.output)
    if fault.kind == "hung":
        cause, fix = problem.id, problem.fix
    elif fault.kind != "failed" and cause == "device-failed":
        cause = problem.id
    why = {"no-compiler": " has no compiler", "no-linker": " needs ld and the C libraries to link"}
    return Problem(cause, "error", f"{device.title}{why.get(cause, '')}: {fault}", fix, problem.evidence)
