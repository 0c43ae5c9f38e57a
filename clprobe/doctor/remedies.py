"""Commands to paste, for the distribution at hand."""

import shlex
from typing import TYPE_CHECKING

from clprobe.host import registry
from clprobe.host.registry import Registration

if TYPE_CHECKING:  # a healthy run should not pay for importing it
    from clprobe.host.machine import Host

_INSTALLERS = {
    "debian": "apt install",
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


def command(*words: object) -> str:
    return shlex.join(map(str, words))


def install(need: str, family: str, as_root: str, otherwise: str) -> str:
    """The command that installs it, or `otherwise` where no package is known."""
    package = _PACKAGES.get(need, {}).get(family)
    return f"{'' if family == 'conda' else as_root}{_INSTALLERS[family]} {package}" if package else otherwise


def unregister(host: "Host", registration: Registration) -> str:
    if registration.is_file:
        return host.sudo + command("mv", "--", registration.source, f"{registration.source}.disabled")
    others = host.environment.get(registration.source, "").split(":")
    if registration.library in others:
        others.remove(registration.library)
    if registration.source == registry.FILENAMES and any(others):
        return f"export {registration.source}={command(':'.join(others))}"
    return f"unset {registration.source}"
