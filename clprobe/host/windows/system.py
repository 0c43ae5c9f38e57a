"""Windows: drivers are registered in the registry, in the places that Khronos's loader reads."""

import ctypes
import os
import re
import sys
import sysconfig
import winreg
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

assert sys.platform == "win32"

from clprobe.host import vendors
from clprobe.host.records import NEEDS_RESTART, Gpu, Host, Registration
from clprobe.host.variables import FILENAMES
from clprobe.host.windows import devices

NAME = "windows"
SHELL = "powershell"
LOADER = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "OpenCL.dll")
MAY_MISS_DRIVERS = True  # such as the host's driver in a virtual machine

_VENDORS = r"SOFTWARE\Khronos\OpenCL\Vendors"
_PACKAGES = (
    r"Software\Classes\Local Settings\Software\Microsoft\Windows\CurrentVersion\AppModel\Repository\Packages"
)
_PACK = re.compile(r"Microsoft\.D3DMappingLayers_([\d.]+)_.*_8wekyb3d8bbwe", re.IGNORECASE)
_DRIVER_VALUE = "OpenCLDriverName" if sys.maxsize > 1 << 32 else "OpenCLDriverNameWow"
_PACK_FOLDERS = {"win-amd64": "x64", "win-arm64": "arm64", "win32": "x86"}
_TYPES = {winreg.REG_SZ: "REG_SZ", winreg.REG_BINARY: "REG_BINARY", winreg.REG_QWORD: "REG_QWORD"}

Values = dict[str, tuple[Any, int]]  # by name: the data and its type


def registrations(variables: Mapping[str, str]) -> list[Registration]:
    named = variables.get(FILENAMES, "").split(os.pathsep)
    own = {icd.library.lower(): icd for icd in (*_of_adapters(), *_of_the_pack())}
    # Equal cards share one DLL, and drivers often enter it under Vendors as well.
    found = [*own.values(), *(icd for icd in _of_vendors() if icd.library.lower() not in own)]
    found += [Registration(FILENAMES, library) for library in named if library]
    bundled = _bundled_library() if variables.get("CLPROBE_BUNDLED") != "0" else None
    if bundled and bundled.lower() not in {icd.library.lower() for icd in found}:
        found.append(Registration("intel-opencl-rt", bundled, bundled=True, kind="wheel"))
    return found


def _bundled_library() -> str | None:
    """The `cpu` extra brings Intel's runtime, which registers nothing."""
    folders = sysconfig.get_path("data"), sysconfig.get_path("data", "nt_user")
    libraries = (os.path.join(folder, "Library", "bin", "intelocl64.dll") for folder in folders)
    return next(filter(os.path.isfile, libraries), None)


def _values(key: str, root: int = winreg.HKEY_LOCAL_MACHINE) -> Values:
    values: Values = {}
    with suppress(OSError), winreg.OpenKey(root, key) as opened:
        for place in range(winreg.QueryInfoKey(opened)[1]):
            name, data, kind = winreg.EnumValue(opened, place)
            values[name] = data, kind
    return values


def _text(values: Values, name: str) -> str:
    """Of a list of strings, the first."""
    data = next((data for own, (data, _) in values.items() if own.lower() == name.lower()), "")
    text = data[0] if isinstance(data, list) and data else data
    return text if isinstance(text, str) else ""


@cache
def _adapters() -> list[devices.PresentDevice]:
    return list(devices.of_class(devices.DISPLAY_ADAPTERS))


def _of_adapters() -> Iterator[Registration]:
    for device in (*_adapters(), *devices.of_class(devices.SOFTWARE_COMPONENTS)):
        library = device.driver_key and _text(_values(device.driver_key), _DRIVER_VALUE)
        if library and device.problem_code != NEEDS_RESTART:
            yield Registration(device.name or "a display adapter", library, kind="adapter")


def _of_the_pack() -> Iterator[Registration]:
    versions = {}
    with suppress(OSError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, _PACKAGES) as packages:
        for place in range(winreg.QueryInfoKey(packages)[0]):
            if match := _PACK.fullmatch(winreg.EnumKey(packages, place)):
                folder = _text(
                    _values(rf"{_PACKAGES}\{match[0]}", winreg.HKEY_CURRENT_USER), "PackageRootFolder"
                )
                library = os.path.join(
                    folder, _PACK_FOLDERS.get(sysconfig.get_platform(), ""), "OpenCLOn12.dll"
                )
                if os.path.isfile(library):
                    versions[tuple(map(int, re.findall(r"\d+", match[1])))] = library
    if versions:
        yield Registration("Microsoft's compatibility pack", versions[max(versions)], kind="pack")


def _in_vendors(library: str) -> Registration:
    return Registration(rf"HKLM\{_VENDORS}", library, kind="value")


def _of_vendors() -> Iterator[Registration]:
    values = _values(_VENDORS)
    for place, (library, (data, kind)) in enumerate(values.items()):
        if kind == winreg.REG_DWORD:
            yield from [] if data else [_in_vendors(library)]
            continue
        detail = _TYPES.get(kind, f"type {kind}")
        # The loader has room for 4 bytes, and takes a longer value for the end of the key.
        is_long = kind == winreg.REG_QWORD or len(data or "") + isinstance(data, str) > 4
        if is_long and (later := list(values)[place + 1 :]):
            detail += f". Loaders stop reading there, and so also miss {', '.join(later)}"
        elif not library:
            continue  # the key's own value, which harms nothing
        yield replace(_in_vendors(library), defect="wrong-type", detail=detail)


def showing_only(libraries: Sequence[str], new_folder: Callable[[], str] | None) -> dict[str, str | None]:
    return {}  # the child asks each library itself


def gpus() -> list[Gpu]:
    cards = []
    for adapter in _adapters():
        ids = re.search(r"VEN_(\w{4})&DEV_(\w{4})", adapter.hardware_id)
        is_on_pci = bool(ids) and adapter.hardware_id.startswith("PCI")
        maker = vendors.identify(pci_id=int(ids[1], 16)) if ids and is_on_pci else None
        maker = maker or (vendors.named("qualcomm") if "QCOM" in adapter.hardware_id else None)
        if maker:  # the others only drive a screen, as those of virtual machines and remote desktops
            values = _values(adapter.driver_key) if adapter.driver_key else {}
            cards.append(
                Gpu(
                    adapter.pci_address,
                    maker.key,
                    f"{ids[1]}:{ids[2]}".lower() if ids and is_on_pci else "",
                    adapter.service,
                    name=adapter.name,
                    driver_version=_text(values, "DriverVersion"),
                    problem_code=adapter.problem_code,
                    has_opencl_driver=bool(_text(values, _DRIVER_VALUE)),
                )
            )
    return cards


def _beside_graphics_drivers() -> Iterator[str]:
    """An OpenCL driver lies beside the card's Direct3D driver, even if nothing registers it."""
    for adapter in _adapters():
        folder = (
            os.path.dirname(_text(_values(adapter.driver_key), "UserModeDriverName"))
            if adapter.driver_key
            else ""
        )
        paths = (os.path.join(folder, library.name) for library in vendors.WINDOWS_LIBRARIES if folder)
        yield from filter(os.path.isfile, paths)


def inspect(unloadable: Iterable[str]) -> Host:
    import platform

    from clprobe.host import records
    from clprobe.host.windows import dlls

    libraries = list(unloadable)
    values = _values(_VENDORS).items()
    return Host(
        os_name="windows",
        system=records.describe_system(f"Windows {platform.version()}"),
        is_service=is_service(os.getpid()),
        is_elevated=is_administrator(),
        setting=Path(rf"HKLM\{_VENDORS}"),
        known_libraries=tuple(dict.fromkeys(_beside_graphics_drivers())),
        disabled=tuple(
            _in_vendors(name) for name, (data, kind) in values if kind == winreg.REG_DWORD and data
        ),
        foreign={name: found for name in libraries if (found := dlls.foreign_architecture(name))},
        lacking={name: found for name in libraries if (found := dlls.missing_file(name))},
        gpus=tuple(gpus()),
    )


def is_administrator() -> bool:
    return bool(ctypes.WinDLL("shell32").IsUserAnAdmin())


def is_service(pid: int) -> bool:
    session = ctypes.c_ulong(1)
    return (
        bool(ctypes.WinDLL("kernel32").ProcessIdToSessionId(pid, ctypes.byref(session))) and not session.value
    )
