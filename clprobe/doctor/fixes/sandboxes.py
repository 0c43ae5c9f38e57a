"""Rewrites fixes for sandboxes, where their steps cannot be taken."""

from typing import TypeGuard

from clprobe.common.fixes import Fix, Install, MoveFile, Run, WriteFile, run

# Sandboxes whose system folders are read-only, and which do not see the host's drivers.
_SEALED = {"flatpak": "Flatpak", "snap": "Snap"}


def is_sealed(container: str | None) -> TypeGuard[str]:
    return container in _SEALED


def possible_in(container: str | None, fix: Fix, vendor: str) -> Fix:
    if not is_sealed(container):
        return fix
    if any(isinstance(step, Install | MoveFile | WriteFile) for step in fix.steps):
        return driver_for(container, vendor)
    if any(isinstance(step, Run) and step.as_root for step in fix.steps):
        return Fix(f"That cannot be fixed inside a {_SEALED[container]}: run `clprobe doctor` on the host.")
    return fix


def driver_for(container: str, vendor: str) -> Fix:
    """How a sandbox gets a driver for this vendor's cards."""
    outside = "use a build of the program that is not sandboxed"
    if container == "flatpak" and vendor == "nvidia":
        return Fix(
            "On the host, run `flatpak update`. It installs the org.freedesktop.Platform.GL.nvidia extension "
            "for the host's driver version."
        )
    if container == "flatpak":
        no_rocm = ", and none has ROCm" if vendor == "amd" else ""
        return Fix(f"A Flatpak has only the OpenCL drivers of its runtime{no_rocm}: {outside}.")
    if container == "snap" and vendor == "nvidia":
        return Fix(
            f"On the host, see in `snap connections` that its opengl interface is connected. Or {outside}."
        )
    if container == "snap":
        return Fix(f"A Snap has only the OpenCL drivers that it was built with: {outside}.")
    return Fix("Give the sandbox the host's /etc/OpenCL/vendors, and the libraries that those files name.")


def device_file_for(container: str, flatpak_id: str, path: str) -> Fix:
    """Without an app's id, the command would open the devices to every Flatpak."""
    if container == "snap":
        return Fix("On the host, see in `snap connections` that its opengl interface is connected.")
    devices = "all" if path == "/dev/kfd" else "dri"
    if not flatpak_id:
        return Fix(f"In the permissions of this Flatpak, allow the devices `{devices}`.")
    words = "flatpak", "override", "--user", f"--device={devices}", flatpak_id
    return run(*words, remark="on the host; then start the app again")
