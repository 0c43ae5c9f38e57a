"""What the files and the environment of a machine tell, before any driver is loaded."""

import os
import re
import shutil
import stat
import struct
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from clprobe.host import hardware, registry, system, ulimits, vendors
from clprobe.host.registry import Registration

_LIBRARY_FOLDERS = ("usr/lib", "usr/lib32", "usr/lib64", "usr/lib/*-linux-*")
# Where vendors and container runtimes put libraries without telling the linker.
_VENDOR_FOLDERS = (
    "opt/rocm*/lib",
    "opt/rocm*/opencl/lib",
    "opt/amdgpu*/lib/*-linux-*",
    "opt/intel/oneapi/*/latest/lib",
    "run/opengl-driver/lib",
    "usr/lib/*-linux-*/mali",
    "usr/lib/*-linux-*/nvidia/current",
    "usr/lib/wsl/lib",
    "usr/local/lib",
    "usr/local/nvidia/lib64",
)
_OTHER_ICD_FOLDERS = (
    "run/opengl-driver/etc/OpenCL/vendors",
    "usr/share/OpenCL/vendors",
    "opt/rocm/etc/OpenCL/vendors",
)
_MACHINES = {3: "x86", 8: "MIPS", 21: "POWER", 40: "Arm", 62: "x86-64", 183: "Arm", 243: "RISC-V"}


@dataclass(frozen=True)
class ClosedNode:
    """A GPU's device file that this user cannot open."""

    path: str
    vendor: str
    mode: str
    group: str
    group_may_open: bool
    mode_allows: bool  # then a container or job scheduler withholds it


@dataclass(frozen=True)
class Host:
    system: system.System
    tight_ulimits: tuple[str, ...]
    known_libraries: tuple[str, ...]  # drivers that may be installed
    family: str
    has_linker: bool
    conda_folders: tuple[str, ...]
    setting: Path  # what the loader reads
    system_folder: Path
    setting_is_folder: bool
    misnamed: tuple[Registration, ...]
    overridden: tuple[Registration, ...]  # in the system's folder, while a variable points elsewhere
    elsewhere: tuple[Registration, ...]
    foreign: Mapping[str, str]  # library -> the architecture that it is for
    gpus: tuple[hardware.Gpu, ...]
    nodes: tuple[str, ...]
    closed_nodes: tuple[ClosedNode, ...]
    nvidia_module: str
    is_wsl: bool
    wsl_has_nvidia: bool

    @property
    def environment(self) -> Mapping[str, str]:
        return self.system.variables


def inspect(root: Path, unloadable: Iterable[str]) -> Host:
    setting, system_folder = registry.vendors_setting(), root / registry.SYSTEM_FOLDER
    is_folder = os.path.isdir(setting) or not os.environ.get(registry.VENDORS)
    prefixes = {root / "usr/local", Path(sys.prefix), Path(os.environ.get("CONDA_PREFIX") or sys.prefix)}
    others = {os.path.realpath(prefix / registry.SYSTEM_FOLDER) for prefix in prefixes}
    others |= {os.path.realpath(root / folder) for folder in _OTHER_ICD_FOLDERS}
    others -= {os.path.realpath(setting), os.path.realpath(system_folder)}
    diverted = os.path.realpath(setting) != os.path.realpath(system_folder)
    nodes = [
        path
        for pattern in ("kfd", "dri/renderD*", "nvidia*", "mali*")
        for path in sorted(root.glob(f"dev/{pattern}"))
    ]
    nodes = [
        path for path in nodes if re.fullmatch(r"kfd|mali\d*|renderD\d+|nvidia(\d+|ctl|-uvm)", path.name)
    ]
    module = hardware.text_of(root / "sys/module/nvidia/version") or hardware.text_of(
        root / "proc/driver/nvidia/version"
    )
    return Host(
        system=system.describe(root),
        tight_ulimits=tuple(ulimits.tight()),
        known_libraries=_known_libraries(root),
        family=system.distribution(root).family,
        has_linker=shutil.which("ld") is not None,
        conda_folders=tuple(str(prefix) for prefix in prefixes if os.path.isdir(prefix / "conda-meta")),
        setting=setting,
        system_folder=system_folder,
        setting_is_folder=is_folder,
        misnamed=_misnamed(setting),
        overridden=tuple(registry.read_folder(system_folder)) if diverted else (),
        elsewhere=tuple(icd for folder in sorted(others) for icd in registry.read_folder(Path(folder))),
        foreign={
            name: architecture for name in unloadable if (architecture := _foreign_architecture(root, name))
        },
        gpus=tuple(hardware.gpus(root)),
        nodes=tuple(path.name for path in nodes),
        closed_nodes=tuple(closed for path in nodes if (closed := _closed(root, path))),
        nvidia_module=next(iter(re.findall(r"\b\d{3,}\.\d+(?:\.\d+)?\b", module)), ""),
        is_wsl="microsoft" in hardware.text_of(root / "proc/version").lower()
        or os.path.exists(root / "dev/dxg"),
        wsl_has_nvidia=hardware.wsl_has_nvidia(root),
    )


def _misnamed(folder: Path) -> tuple[Registration, ...]:
    # Files renamed to switch a driver off, and package managers' leftovers, are no mistakes.
    deliberate = re.compile(r"(~|\.(bak|old|orig|off|disabled?|dpkg-\w+|rpm\w+|pac\w+))$", re.IGNORECASE)
    strays = [
        path
        for path in registry.files_in(folder)
        if path.suffix != ".icd" and not deliberate.search(path.name)
    ]
    read = (registry.read_icd(path) for path in strays if os.path.isfile(path))
    return tuple(icd for icd in read if re.search(r"\.so(\.[\d.]+)?$", icd.library))


def _library_folders(root: Path) -> list[Path]:
    folders = [Path(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    return folders + [folder for pattern in _LIBRARY_FOLDERS for folder in root.glob(pattern)]


def _vendor_folders(root: Path) -> list[Path]:
    return [folder for pattern in _VENDOR_FOLDERS for folder in sorted(root.glob(pattern))]


def folders_holding(libraries: Iterable[str], root: Path, further: Iterable[str]) -> list[str]:
    """Those of the vendors' folders, and of the further ones, that have one of the libraries."""
    names = [os.path.basename(library) for library in libraries]
    folders = [*map(Path, further), *_vendor_folders(root)]
    return [str(folder) for folder in folders if any(os.path.isfile(folder / name) for name in names)]


def _known_libraries(root: Path) -> tuple[str, ...]:
    """The drivers to try. Each costs a child, so most are tried only where their file is seen."""
    libraries, searched, unlisted = [], _library_folders(root), _vendor_folders(root)
    for library in vendors.LIBRARIES:
        name = library.name
        if "/" in name:
            libraries += [name] if os.path.isfile(root / name.lstrip("/")) else []
            continue
        # A common one may be anywhere in the linker's cache, which belongs to this machine alone.
        is_common = library.vendor not in vendors.ON_CHIP
        if is_common and (root == Path("/") or any(os.path.isfile(folder / name) for folder in searched)):
            libraries.append(name)
        folders = unlisted if is_common else [*searched, *unlisted]
        libraries += [str(folder / name) for folder in folders if os.path.isfile(folder / name)][:1]
    return tuple(libraries)


def _foreign_architecture(root: Path, library: str) -> str:
    folders = _library_folders(root)
    candidates = [Path(library)] if "/" in library else [folder / library for folder in folders]
    architectures = [architecture for architecture in map(_architecture, candidates) if architecture]
    return (
        architectures[0] if architectures and _architecture(Path(sys.executable)) not in architectures else ""
    )


def _architecture(path: Path) -> str:
    with suppress(OSError, struct.error), path.open("rb") as file:
        magic, width, order, machine = struct.unpack("4sBB12x2s", file.read(20))
        if magic == b"\x7fELF":
            code = int.from_bytes(machine, "big" if order == 2 else "little")
            return f"{32 * width}-bit {_MACHINES.get(code, f'machine type {code}')}"
    return ""


def _closed(root: Path, path: Path) -> ClosedNode | None:
    if sys.platform == "win32" or os.access(path, os.R_OK | os.W_OK) or not os.path.exists(path):
        return None
    vendor = {"kfd": "amd", "mal": "arm"}.get(path.name[:3], "nvidia")
    if path.name.startswith("renderD"):
        pci_id = hardware.text_of(root / "sys/class/drm" / path.name / "device/vendor")
        vendor = next((maker.key for maker in vendors.VENDORS if f"{maker.pci_id:#06x}" == pci_id), "")
        if vendor == "nvidia":
            return None  # NVIDIA's OpenCL does not use it
    status = path.stat()
    try:
        group = path.group()
    except KeyError:
        group = str(status.st_gid)
    group_may_open = status.st_mode & 0o060 == 0o060
    is_member = status.st_gid in (os.getegid(), *os.getgroups())
    allows = status.st_mode & 0o006 == 0o006 or (group_may_open and is_member)
    return ClosedNode(
        f"/{path.relative_to(root)}", vendor, stat.filemode(status.st_mode), group, group_may_open, allows
    )
