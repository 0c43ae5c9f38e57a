"""The fixes that several findings share, for the distribution at hand."""

import os

from clprobe.common.fixes import (
    Fix,
    Install,
    MoveFile,
    RemoveAppPackage,
    Run,
    SetRegistryValue,
    SetVariable,
    do,
    run,
)
from clprobe.doctor.fixes import packages
from clprobe.host.records import Host, Registration
from clprobe.host.variables import FILENAMES

INTELS_OWN = (
    "Install Intel's compute runtime from Intel's own releases, as your distribution has no known package."
)
REINSTALL_THE_GRAPHICS_DRIVER = Fix("Install the graphics driver again, from the site of the card's vendor.")
LEAVE_THE_SERVICE = Fix(
    "Run it as a user who is logged in, and not as a service. Or update the graphics driver."
)
CONDA_BRIDGE = do(Install("conda", ("ocl-icd-system",)))  # lets conda's loader see the system's drivers


def install(need: str, host: Host, otherwise: str, remark: str = "") -> Fix:
    """`otherwise` is the advice where no package is known."""
    names = packages.names(need, host.distribution)
    return do(Install(host.distribution.family, names), remark=remark) if names else Fix(otherwise)


def rusticl(host: Host, mesa_drivers: str, otherwise: str) -> Fix:
    fix = install("rusticl", host, otherwise)
    return do(*fix.steps, SetVariable("RUSTICL_ENABLE", mesa_drivers)) if fix.steps and mesa_drivers else fix


def unregister(host: Host, registration: Registration, remark: str = "") -> Fix:
    source = registration.source
    if registration.is_file:
        return do(MoveFile(source, f"{source}.disabled"), remark=remark)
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


def _remove_value(registration: Registration, remark: str) -> Fix:
    # Windows PowerShell would not pass such a name to a program as it is.
    if '"' in registration.library or registration.library.endswith("\\"):
        return Fix(f"In regedit, delete that value from {registration.source}.")
    return do(SetRegistryValue(registration.source, registration.library, None), remark=remark)


def search_kernel_log(*words: str, remark: str) -> Fix:
    return do(Run(("dmesg",), as_root=True, only_lines_with=words), remark=remark)
