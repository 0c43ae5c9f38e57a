"""Which devices the selection options mean, and which of them is the best."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from clprobe.devices.decoders import pci_address
from clprobe.devices.model import TYPES, Device, Platform, devices_of
from clprobe.host import vendors

_ID = re.compile(r"(\d{1,9}):(\d{1,9})", re.ASCII)
_PCI = re.compile(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{1,2}):([0-9a-f]{1,2})\.([0-7])")
_UUID = re.compile(r"(?:gpu)?([0-9a-f]{32})")


@dataclass(frozen=True)
class Assignment:
    """The device that BOINC gave a task. Its GPU is counted within a platform or else within a vendor."""

    gpu_type: str
    index_in_platform: int = -1
    index_in_vendor: int = -1


@dataclass(frozen=True)
class Selector:
    platform: str | None = None
    type: str | None = None
    vendor: str | None = None
    device: str | None = None
    prefer_vendor: str | None = None
    assignment: Assignment | None = None

    @property
    def narrows_devices(self) -> bool:
        return bool(self.type or self.vendor or self.device or self.assignment)

    @property
    def narrows(self) -> bool:
        return bool(self.platform) or self.narrows_devices

    def __str__(self) -> str:
        given = {"platform": self.platform, "type": self.type, "vendor": self.vendor, "device": self.device}
        parts = [f"--{option} {value}" for option, value in given.items() if value]
        if task := self.assignment:
            index = task.index_in_platform if task.index_in_platform >= 0 else task.index_in_vendor
            parts.append(f"BOINC's {task.gpu_type} GPU {index}" if task.gpu_type else "BOINC's CPU task")
        return " ".join(parts)


def select(platforms: Sequence[Platform], selector: Selector) -> list[Platform]:
    """The matching platforms, holding only their matching devices."""
    if selector.platform:
        wanted = _folded(selector.platform)
        index = _index(wanted, len(platforms))
        platforms = [
            p for p in platforms if (wanted in _folded(p.name) if index is None else p.index == index)
        ]
    if not selector.narrows_devices:
        return list(platforms)
    devices = devices_of(platforms)
    if selector.assignment:
        devices = _assigned(devices, selector.assignment)
    if selector.type:
        devices = [device for device in devices if selector.type in device.types]
    if selector.vendor:
        devices = [device for device in devices if _made_by(device, selector.vendor)]
    if selector.device:
        devices = _named(devices, _folded(selector.device))
    kept = set(devices)
    narrowed = (replace(p, devices=tuple(each for each in p.devices if each in kept)) for p in platforms)
    return [platform for platform in narrowed if platform.devices]


def best(devices: Sequence[Device], prefer_vendor: str | None = None) -> Device:
    def rank(device: Device) -> tuple[bool, int, bool, bool]:
        passed_over = not (prefer_vendor and _made_by(device, prefer_vendor))
        kind = TYPES.index(device.type) if device.types else len(TYPES)
        # A device that claims several types is a simulator, such as Oclgrind.
        return passed_over, kind, len(device.types) > 1, device.bundled

    return min(devices, key=rank)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _index(text: str, count: int) -> int | None:
    """A number is an index, except that `4090` is more likely part of a name. `1` never is."""
    if not re.fullmatch(r"\d{1,9}", text, re.ASCII):
        return None
    return int(text) if int(text) < max(count, 100) else None


def _made_by(device: Device, wanted: str) -> bool:
    known = vendors.named(wanted)
    return device.maker == known if known else _folded(wanted) in _folded(device.vendor)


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
    board = device.reader.values.get("CL_DEVICE_BOARD_NAME_AMD", "")
    return wanted in _folded(device.name) or wanted in _folded(board)


def _assigned(devices: list[Device], task: Assignment) -> list[Device]:
    if not task.gpu_type:
        return [device for device in devices if device.type == "cpu"]
    gpus = [device for device in devices if "gpu" in device.types]
    # For other vendors' GPUs, BOINC puts the device's name in the type.
    by_name = not vendors.named(task.gpu_type)
    fitting = [
        gpu
        for gpu in gpus
        if _made_by(gpu, task.gpu_type) or (by_name and _is_called(gpu, _folded(task.gpu_type)))
    ]
    if task.index_in_platform < 0:
        return fitting[task.index_in_vendor : task.index_in_vendor + 1]
    for gpu in fitting:
        if [each for each in gpus if each.platform_index == gpu.platform_index].index(
            gpu
        ) == task.index_in_platform:
            return [gpu]
    return []
