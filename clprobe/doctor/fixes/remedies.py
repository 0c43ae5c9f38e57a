"""The fixes that several findings share, and what distributions call the packages."""

import os
import re
from collections.abc import Sequence

from clprobe.common.fixes import (
    Fix,
    Install,
    MoveFile,
    RemoveAppPackage,
    Run,
    SetRegistryValue,
    SetVariable,
    WriteFile,
    disable,
    do,
    run,
)
from clprobe.host.records import Distribution, Gpu, Host, Registration
from clprobe.host.variables import FILENAMES

INTELS_OWN = (
    "Install Intel's compute runtime from Intel's own releases, as your distribution has no known package."
)
REINSTALL_THE_GRAPHICS_DRIVER = Fix("Install the graphics driver again, from the site of the card's vendor.")
LEAVE_THE_SERVICE = Fix(
    "Run it as a user who is logged in, and not as a service. Or update the graphics driver."
)
CONDA_BRIDGE = do(Install("conda", ("ocl-icd-system",)))  # lets conda's loader see the system's drivers


# Only names that were confirmed. NVIDIA's depend on the driver's version and repository.
_BY_FAMILY = {
    "pocl": {"debian": "pocl-opencl-icd", "fedora": "pocl", "arch": "pocl", "conda": "pocl"},
    # The PoCL of pyopencl[pocl] links each kernel against libgcc and libc.
    "linker": {"debian": "binutils gcc libc6-dev", "fedora": "binutils gcc", "arch": "binutils gcc"},
    "loader": {"debian": "ocl-icd-libopencl1", "fedora": "ocl-icd", "arch": "ocl-icd", "conda": "ocl-icd"},
    "loader-link": {"debian": "ocl-icd-opencl-dev", "fedora": "ocl-icd-devel", "arch": "ocl-icd"},
    "intel": {
        "debian": "intel-opencl-icd",
        "fedora": "intel-compute-runtime",
        "arch": "intel-compute-runtime",
    },
    "rocm": {"fedora": "rocm-opencl", "arch": "rocm-opencl-runtime"},
    "rusticl": {"debian": "mesa-opencl-icd", "fedora": "mesa-libOpenCL", "arch": "opencl-mesa"},
    "nvidia": {"arch": "opencl-nvidia"},
}
# Where a release of Debian or Ubuntu differs, by its code name. Empty: it has no such package.
_BY_RELEASE = {
    "intel": {"trixie": ""},
    "intel-legacy": {
        **dict.fromkeys(("bookworm", "jammy", "noble"), "intel-opencl-icd"),  # from before the split
        **dict.fromkeys(("sid", "questing", "resolute"), "intel-opencl-icd-legacy"),
    },
    "rocm": dict.fromkeys(("trixie", "forky", "sid", "questing", "resolute"), "rocm-opencl-icd"),
    # Their Mesa is from before 23.1, and offers a Radeon only through Clover.
    "rusticl": dict.fromkeys(("bullseye", "bookworm", "focal", "jammy"), ""),
}
# The Intel cards that came out after a release's intel-opencl-icd, by the start of the PCI device id.
_AFTER_2023 = "64|e2|b0|fd|7d41|7d51|7d67|7dd1"  # Lunar Lake, Battlemage, Panther, Wildcat and Arrow Lake
_AFTER_2022 = f"{_AFTER_2023}|7d"  # Meteor Lake
_NEWER_INTEL_CARDS = {"noble": _AFTER_2023, "bookworm": _AFTER_2022, "jammy": f"{_AFTER_2022}|56"}  # Arc A


def package_names(need: str, distribution: Distribution) -> tuple[str, ...]:
    usual = _BY_FAMILY.get(need, {}).get(distribution.family, "")
    return tuple(_BY_RELEASE.get(need, {}).get(distribution.release, usual).split())


def install(need: str, host: Host, otherwise: str, remark: str = "") -> Fix:
    """`otherwise` is the advice where no package is known."""
    names = package_names(need, host.distribution)
    return do(Install(host.distribution.family, names), remark=remark) if names else Fix(otherwise)


def intel_package_is_too_old(host: Host, cards: Sequence[Gpu]) -> bool:
    newer = _NEWER_INTEL_CARDS.get(host.distribution.release)
    return any(newer and re.match(f"8086:({newer})", card.pci_id) for card in cards)


def intel_runtime(host: Host, cards: Sequence[Gpu]) -> Fix:
    if intel_package_is_too_old(host, cards):
        return Fix(
            "Install Intel's compute runtime from Intel's own releases. "
            "Your distribution's package is probably too old for this card."
        )
    return install("intel", host, INTELS_OWN)


def rusticl(host: Host, mesa_drivers: str, otherwise: str) -> Fix:
    fix = install("rusticl", host, otherwise)
    return do(*fix.steps, SetVariable("RUSTICL_ENABLE", mesa_drivers)) if fix.steps and mesa_drivers else fix


def unregister(host: Host, registration: Registration, remark: str = "") -> Fix:
    source = registration.source
    if registration.is_file:
        return do(disable(source), remark=remark)
    if registration.kind == "value":
        return _remove_value(registration, remark)
    if registration.kind == "pack":
        return do(RemoveAppPackage("Microsoft.D3DMappingLayers"), remark="removes the compatibility pack")
    if registration.kind == "wheel":
        return run("pip", "uninstall", source)
    if registration.kind:
        return REINSTALL_THE_GRAPHICS_DRIVER
    others = host.environment.get(source, "").split(os.pathsep)
    if registration.library in others:
        others.remove(registration.library)
    keeps_others = source == FILENAMES and any(others)
    return do(SetVariable(source, os.pathsep.join(others) if keeps_others else None), remark=remark)


def rewrite(icd: Registration, path: str) -> Fix:
    """Leaves only the library's name in the file, which may have got another `path` by then."""
    return do(*[disable(path)] * icd.has_other_text, WriteFile(path, icd.library))


def remove_wheel(driver: str) -> Fix:
    """For a driver that an extra of pyopencl brought, by the name of its library or its .icd file."""
    name = "oclgrind" if "oclgrind" in os.path.basename(driver) else "pocl"
    return run("pip", "uninstall", f"{name}-binary-distribution", remark=f"it came with pyopencl[{name}]")


def only_unregisters(fix: Fix) -> bool:
    return bool(fix.steps) and all(
        (isinstance(step, MoveFile) and not step.keeps_target)
        or (isinstance(step, SetRegistryValue) and step.number is None)
        for step in fix.steps
    )


def _remove_value(registration: Registration, remark: str) -> Fix:
    # Windows PowerShell would not pass such a name to a program as it is.
    if '"' in registration.library or registration.library.endswith("\\"):
        return Fix(f"In regedit, delete that value from {registration.source}.")
    return do(SetRegistryValue(registration.source, registration.library, None), remark=remark)


def search_kernel_log(*words: str, remark: str) -> Fix:
    return do(Run(("dmesg",), as_root=True, only_lines_with=words), remark=remark)
