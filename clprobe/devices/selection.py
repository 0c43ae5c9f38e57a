"""Which devices the selection options mean, and which of them is the best."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from clprobe.common.text import folded
from clprobe.devices.decoders import pci_address
from clprobe.devices.model import TYPES, Device, Platform, devices_of
from clprobe.host import vendors

_ID = re.compile(r"(\d{1,9}):(\d{1,9})", re.ASCII)
_PCI = re.compile(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{1,2}):([0-9a-f]{1,2})\.([0-7])")
_UUID = re.compile(r"(?:gpu)?([0-9a-f]{32})")


@dataclass(frozen=True)
class BoincAssignment:
    """The device that BOINC gave a task. Its GPU is counted within a platform or else within a vendor."""

    gpu_type: str
    index_in_platform: int = -1
    index_in_vendor: int = -1


@dataclass(frozen=True, kw_only=True)
class Selector:
    """A device must match every option that is given, and any one of that option's values."""

    platforms: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    vendors: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    preferred_vendors: tuple[str, ...] = ()
    assignment: BoincAssignment | None = None

    @property
    def narrows_devices(self) -> bool:
        return bool(self.types or self.vendors or self.devices or self.assignment)

    @property
    def narrows(self) -> bool:
        return bool(self.platforms) or self.narrows_devices

    @property
    def is_by_number_alone(self) -> bool:
        """Numbers move up when a driver is missing from the listing."""
        words = (*self.platforms, *self.devices)
        are_numbers = all(map(_is_number, words))
        return bool(words) and are_numbers and not (self.types or self.vendors or self.assignment)

    def without_numbers(self) -> "Selector":
        """For a driver that is not listed yet, and so may get any number."""
        return replace(
            self,
            platforms=() if any(map(_is_number, self.platforms)) else self.platforms,
            devices=() if any(map(_is_number, self.devices)) else self.devices,
        )

    def excludes_vendor(self, key: str) -> bool:
        """Whether some option names only other vendors."""
        assigned = (self.assignment.gpu_type,) if self.assignment else ()
        for words in (self.vendors, self.platforms, assigned):
            named = [vendors.named(word) for word in words]
            if key and named and all(vendor and vendor.key != key for vendor in named):
                return True
        return False

    def alternatives(self) -> list["Selector"]:
        """One selector for each value of a repeated option. Each must find a device."""
        named = []
        for option in ("platforms", "types", "vendors", "devices"):
            values = getattr(self, option)
            if len(values) > 1:
                for value in values:
                    only: dict[str, Any] = {option: (value,)}
                    named.append(replace(self, **only))
        return named or [self]

    def __str__(self) -> str:
        given = {
            "platform": self.platforms,
            "type": self.types,
            "vendor": self.vendors,
            "device": self.devices,
        }
        parts = [f"--{option} {value}" for option, values in given.items() for value in values]
        if task := self.assignment:
            index = task.index_in_platform if task.index_in_platform >= 0 else task.index_in_vendor
            parts.append(f"BOINC's {task.gpu_type} GPU {index}" if task.gpu_type else "BOINC's CPU task")
        return " ".join(parts)


def select(platforms: Sequence[Platform], selector: Selector) -> list[Platform]:
    """The matching platforms, holding only their matching devices."""
    if selector.platforms:
        words = map(folded, selector.platforms)
        named = [platform for word in words for platform in _platforms_called(platforms, word)]
        platforms = [platform for platform in platforms if platform in named]
    if not selector.narrows_devices:
        return list(platforms)
    devices = devices_of(platforms)
    if selector.assignment:
        devices = _assigned(devices, selector.assignment)
    if selector.types:
        devices = [device for device in devices if set(selector.types) & set(device.real_types)]
    if selector.vendors:
        devices = [device for device in devices if any(_made_by(device, name) for name in selector.vendors)]
    if selector.devices:
        devices = [device for wanted in selector.devices for device in _named(devices, folded(wanted))]
    kept = set(devices)
    narrowed = (
        replace(platform, devices=tuple(filter(kept.__contains__, platform.devices)))
        for platform in platforms
    )
    return [platform for platform in narrowed if platform.devices]


def best(devices: Sequence[Device], preferred_vendors: Sequence[str] = ()) -> Device:
    def rank(device: Device) -> tuple[bool, bool, list[bool], int, bool]:
        passed_over = [not _made_by(device, name) for name in preferred_vendors]
        kind = TYPES.index(device.type) if device.types else len(TYPES)
        # AMD and Intel make CPUs too, and a preference for them must not put one in the place of a GPU.
        return device.is_simulator, not device.is_real_gpu, passed_over, kind, device.bundled

    return min(devices, key=rank)


def _index(text: str, count: int) -> int | None:
    """A number is an index, except that `4090` is more likely part of a name. `1` never is."""
    if not re.fullmatch(r"\d{1,9}", text, re.ASCII):
        return None
    return int(text) if int(text) < max(count, 100) else None


def _is_number(word: str) -> bool:
    return bool(_ID.fullmatch(word)) or _index(word, 0) is not None


def _platforms_called(platforms: Sequence[Platform], wanted: str) -> list[Platform]:
    if (index := _index(wanted, len(platforms))) is not None:
        return [platform for platform in platforms if platform.index == index]
    # People also know a platform by its project or vendor: PoCL's name is "Portable Computing Language".
    by_name = [platform for platform in platforms if wanted in folded(platform.name)]
    return by_name or [
        platform for platform in platforms if wanted in re.findall(r"\w+", folded(platform.vendor))
    ]


def _made_by(device: Device, wanted: str) -> bool:
    known = vendors.named(wanted)
    return device.maker == known if known else folded(wanted) in folded(device.vendor)


def _named(devices: list[Device], wanted: str) -> list[Device]:
    if match := _ID.fullmatch(wanted):
        return [device for device in devices if device.id == f"{int(match[1])}:{int(match[2])}"]
    if (index := _index(wanted, len(devices))) is not None:
        return devices[index : index + 1]
    if match := _PCI.fullmatch(wanted):
        address = pci_address(*(int(part, 16) for part in match.groups("0")))
        return [device for device in devices if device.pci_address == address]
    if match := _UUID.fullmatch(wanted.replace("-", "")):
        return [device for device in devices if (device.uuid or "").replace("-", "") == match[1]]
    return [device for device in devices if _is_called(device, wanted)]


def _is_called(device: Device, wanted: str) -> bool:
    # AMD's device name is the chip, such as gfx1100; people know the board's.
    board = device.properties.get("CL_DEVICE_BOARD_NAME_AMD", "")
    return wanted in folded(device.name) or wanted in folded(board)


def _assigned(devices: list[Device], task: BoincAssignment) -> list[Device]:
    if not task.gpu_type:
        return [device for device in devices if device.type == "cpu"]
    gpus = [device for device in devices if "gpu" in device.real_types]
    # For other vendors' GPUs, BOINC puts the device's name in the type.
    by_name = not vendors.named(task.gpu_type)
    fitting = [
        gpu
        for gpu in gpus
        if _made_by(gpu, task.gpu_type) or (by_name and _is_called(gpu, folded(task.gpu_type)))
    ]
    if task.index_in_platform < 0:
        return fitting[task.index_in_vendor : task.index_in_vendor + 1]
    for gpu in fitting:
        on_its_platform = [other for other in gpus if other.platform_index == gpu.platform_index]
        if on_its_platform.index(gpu) == task.index_in_platform:
            return [gpu]
    return []
