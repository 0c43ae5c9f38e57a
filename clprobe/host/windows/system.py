"""Windows: drivers are registered in the registry, in the places that Khronos's loader reads."""

import os
import re
import sys
import sysconfig
import winreg
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

assert sys.platform == "win32"

from typing import TYPE_CHECKING

from clprobe.host import cpu_extra, vendors
from clprobe.host.records import NEEDS_RESTART, Gpu, Host, Registration
from clprobe.host.variables import FILENAMES
from clprobe.host.windows import devices, registry_values
from clprobe.host.windows.devices import is_administrator as is_administrator
from clprobe.host.windows.devices import is_service
from clprobe.host.windows.registry_values import VENDORS_KEY, Values

if TYPE_CHECKING:
    from clprobe.host.processes import Watcher

SHELL = "powershell"
LOADER = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "OpenCL.dll")
MAY_MISS_DRIVERS = True  # such as the host's driver in a virtual machine

_PACKAGES = (
    r"Software\Classes\Local Settings\Software\Microsoft\Windows\CurrentVersion\AppModel\Repository\Packages"
)
_PACK = re.compile(r"Microsoft\.D3DMappingLayers_([\d.]+)_.*_8wekyb3d8bbwe", re.IGNORECASE)
_DRIVER_VALUE = "OpenCLDriverName" if sys.maxsize > 1 << 32 else "OpenCLDriverNameWow"
_PACK_FOLDERS = {"win-amd64": "x64", "win-arm64": "arm64", "win32": "x86"}


def registrations(variables: Mapping[str, str]) -> list[Registration]:
    named = variables.get(FILENAMES, "").split(os.pathsep)
    of_cards = {icd.library.lower(): icd for icd in (*_of_adapters(), *_of_the_pack())}
    in_vendors = registry_values.registered(_values(VENDORS_KEY))
    # Equal cards share one DLL, and drivers often enter it under Vendors as well.
    found = [*of_cards.values(), *(icd for icd in in_vendors if icd.library.lower() not in of_cards)]
    found += [Registration(FILENAMES, library) for library in named if library]
    return cpu_extra.added_to(found, variables)


def _values(key: str, root: int = winreg.HKEY_LOCAL_MACHINE) -> Values:
    values: Values = {}
    with suppress(OSError), winreg.OpenKey(root, key) as opened:
        for index in range(winreg.QueryInfoKey(opened)[1]):
            name, data, kind = winreg.EnumValue(opened, index)
            values[name] = data, kind
    return values


def _driver_value(device: devices.PresentDevice, name: str) -> str:
    return registry_values.text(_values(device.driver_key), name) if device.driver_key else ""


@cache
def _adapters() -> list[devices.PresentDevice]:
    return list(devices.of_class(devices.DISPLAY_ADAPTERS))


def _of_adapters() -> Iterator[Registration]:
    for device in (*_adapters(), *devices.of_class(devices.SOFTWARE_COMPONENTS)):
        library = _driver_value(device, _DRIVER_VALUE)
        if library and device.problem_code != NEEDS_RESTART:
            yield Registration(device.name or "a display adapter", library, kind="adapter")


def _of_the_pack() -> Iterator[Registration]:
    versions = {}
    with suppress(OSError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, _PACKAGES) as packages:
        for index in range(winreg.QueryInfoKey(packages)[0]):
            if match := _PACK.fullmatch(winreg.EnumKey(packages, index)):
                folder = registry_values.text(
                    _values(rf"{_PACKAGES}\{match[0]}", winreg.HKEY_CURRENT_USER), "PackageRootFolder"
                )
                library = os.path.join(
                    folder, _PACK_FOLDERS.get(sysconfig.get_platform(), ""), "OpenCLOn12.dll"
                )
                if os.path.isfile(library):
                    versions[tuple(map(int, re.findall(r"\d+", match[1])))] = library
    if versions:
        yield Registration("Microsoft's compatibility pack", versions[max(versions)], kind="pack")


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
            cards.append(
                Gpu(
                    adapter.pci_address,
                    maker.key,
                    f"{ids[1]}:{ids[2]}".lower() if ids and is_on_pci else "",
                    adapter.service,
                    name=adapter.name,
                    driver_version=_driver_value(adapter, "DriverVersion"),
                    problem_code=adapter.problem_code,
                    has_opencl_driver=bool(_driver_value(adapter, _DRIVER_VALUE)),
                )
            )
    return cards


def _beside_graphics_drivers() -> Iterator[str]:
    """An OpenCL driver lies beside the card's Direct3D driver, even if nothing registers it."""
    for adapter in _adapters():
        folder = os.path.dirname(_driver_value(adapter, "UserModeDriverName"))
        paths = (os.path.join(folder, library.name) for library in vendors.WINDOWS_LIBRARIES if folder)
        yield from filter(os.path.isfile, paths)


def inspect(unloadable: Iterable[str]) -> Host:
    import platform

    from clprobe.host import records
    from clprobe.host.windows import dlls

    libraries = list(unloadable)
    return Host(
        os_name="windows",
        system=records.describe_system(f"Windows {platform.version()}"),
        is_service=is_service(os.getpid()),
        is_elevated=is_administrator(),
        setting=Path(rf"HKLM\{VENDORS_KEY}"),
        known_libraries=tuple(dict.fromkeys(_beside_graphics_drivers())),
        disabled=tuple(registry_values.disabled(_values(VENDORS_KEY))),
        foreign={name: found for name in libraries if (found := dlls.foreign_architecture(name))},
        lacking={name: found for name in libraries if (found := dlls.missing_file(name))},
        gpus=tuple(gpus()),
    )


def watcher() -> "Watcher":
    from clprobe.host.processes import FoundFiles, Watcher
    from clprobe.host.windows import watching

    def files_of(process: object, variables: Mapping[str, str], *_: object) -> FoundFiles:
        return FoundFiles(registrations({**variables, "CLPROBE_BUNDLED": "0"}))

    return Watcher(
        watching.run, watching.look_at, watching.ourselves, files_of, watching.imitation, watching.run_as
    )
