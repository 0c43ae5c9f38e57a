"""The drivers' own kernel caches, which PoCL cannot do without and a diagnosis must not trust."""

import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

POCL_PLATFORM = "Portable Computing Language"
POCL_CACHE = "POCL_CACHE_DIR"

_LEAST_ROOM = 2 << 20  # one build writes its preprocessed source, with all of OpenCL's headers
_SWITCHED_OFF = {"AMD_COMGR_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true", "NEO_CACHE_PERSISTENT": "0"}


@dataclass(frozen=True)
class Trouble:
    reason: str
    is_disk_full: bool = False


@dataclass(frozen=True)
class Caches:
    environment: dict[str, str]
    pocl_folder: Path
    pocl_trouble: Trouble | None  # why PoCL cannot use its folder, if it cannot


def arrange(
    new_folder: Callable[[], str], fresh: bool, rescue: bool, variables: Mapping[str, str] = os.environ
) -> Caches:
    """`fresh` keeps old results out. `rescue` gives PoCL a folder where the home has none to offer."""
    folder = _pocl_folder(variables)
    trouble = _trouble(folder)
    replaces = fresh
    if trouble:
        replaces = rescue and POCL_CACHE not in variables
    scratch = _scratch(new_folder) if fresh or replaces else None
    environment = {POCL_CACHE: scratch} if scratch and replaces else {}
    if fresh:
        environment |= _SWITCHED_OFF
        # An empty cache where possible: with none at all, NVIDIA takes 3 s longer to make a context.
        environment |= {"CUDA_CACHE_PATH": scratch} if scratch else {"CUDA_CACHE_DISABLE": "1"}
        if POCL_CACHE not in environment:
            environment["POCL_KERNEL_CACHE"] = "0"
    return Caches(environment, folder, trouble)


def _scratch(new_folder: Callable[[], str]) -> str | None:
    with suppress(OSError):
        folder = new_folder()
        return None if _trouble(Path(folder)) else folder
    return None


def _pocl_folder(variables: Mapping[str, str]) -> Path:
    if chosen := variables.get(POCL_CACHE):
        return Path(chosen).absolute()
    home = variables.get("HOME")
    base = variables.get("XDG_CACHE_HOME") or ("/tmp" if home is None else f"{home}/.cache")
    return Path(base, "pocl", "kcache").absolute()


def _trouble(folder: Path) -> Trouble | None:
    if sys.platform == "win32":
        return None
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        disk = os.statvfs(nearest)
        free_blocks = disk.f_bavail if os.geteuid() else disk.f_bfree
        lacks_room = disk.f_blocks and free_blocks * disk.f_frsize < _LEAST_ROOM
        if lacks_room or (disk.f_files and not disk.f_ffree):
            return Trouble("its disk is full", is_disk_full=True)
        if disk.f_flag & getattr(os, "ST_NOEXEC", 0):
            return Trouble("its file system is mounted noexec")  # PoCL loads compiled kernels from there
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            import tempfile

            tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        return Trouble(str(error.strerror))
    return None
