"""What the files and the environment of a Linux machine tell, before any driver is loaded."""

import os
import re
import shutil
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from clprobe.host import icd_files, ulimits, vendors
from clprobe.host.files import files_in, text_of
from clprobe.host.linux import distribution, hardware, nodes
from clprobe.host.records import Host, Registration
from clprobe.host.variables import VENDORS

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


def inspect(root: Path, unloadable: Iterable[str]) -> Host:
    search = icd_files.of_pyopencl()
    setting, system_folder = search.setting(os.environ), root / icd_files.SYSTEM_FOLDER
    is_folder = os.path.isdir(setting) or not os.environ.get(VENDORS)
    prefixes = {root / "usr/local", Path(sys.prefix), Path(os.environ.get("CONDA_PREFIX") or sys.prefix)}
    others = {os.path.realpath(prefix / icd_files.SYSTEM_FOLDER) for prefix in prefixes}
    others |= {os.path.realpath(root / folder) for folder in _OTHER_ICD_FOLDERS}
    others -= {os.path.realpath(setting), os.path.realpath(system_folder)}
    diverted = os.path.realpath(setting) != os.path.realpath(system_folder)
    node_files = nodes.of_gpus(root)
    module = text_of(root / "sys/module/nvidia/version") or text_of(root / "proc/driver/nvidia/version")
    return Host(
        os_name="linux",
        uses_ld_so=True,
        system=distribution.describe(root),
        tight_ulimits=tuple(ulimits.tight()),
        known_libraries=_known_libraries(root),
        distribution=distribution.distribution(root),
        has_linker=shutil.which("ld", path=os.environ.get("PATH", "")) is not None,
        conda_folders=tuple(str(prefix) for prefix in prefixes if os.path.isdir(prefix / "conda-meta")),
        flatpak_id=distribution.flatpak_id(root),
        setting=setting,
        system_folder=system_folder,
        setting_is_folder=is_folder,
        misnamed=_misnamed(setting),
        overridden=tuple(search.read_folder(system_folder)) if diverted else (),
        elsewhere=tuple(icd for folder in sorted(others) for icd in search.read_folder(Path(folder))),
        foreign={
            name: architecture for name in unloadable if (architecture := _foreign_architecture(root, name))
        },
        gpus=tuple(hardware.gpus(root)),
        sees_bus=hardware.sees_bus(root),
        node_vendors={path.name: nodes.vendor_of(root, path.name) for path in node_files},
        nodes=tuple(path.name for path in node_files),
        closed_nodes=tuple(closed for path in node_files if (closed := nodes.closed(root, path))),
        nvidia_module=next(iter(re.findall(r"\b\d{3,}\.\d+(?:\.\d+)?\b", module)), ""),
        is_wsl="microsoft" in text_of(root / "proc/version").lower() or os.path.exists(root / "dev/dxg"),
        wsl_vendors=hardware.wsl_vendors(root),
        gpus_without_opencl=hardware.without_opencl(root),
    )


def _misnamed(folder: Path) -> tuple[Registration, ...]:
    # Files renamed to switch a driver off, and package managers' leftovers, are no mistakes.
    deliberate = re.compile(r"(~|\.(bak|old|orig|off|disabled?|dpkg-\w+|rpm\w+|pac\w+))$", re.IGNORECASE)
    strays = [path for path in files_in(folder) if path.suffix != ".icd" and not deliberate.search(path.name)]
    read = (icd_files.of_pyopencl().read_icd(path) for path in strays if os.path.isfile(path))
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
