"""Tells when devices of different platforms are one piece of hardware."""

from collections.abc import Iterable

from clprobe.devices.model import Device


def group(devices: Iterable[Device]) -> list[list[Device]]:
    """One list for each physical device. In doubt devices are merged, so a count is never too high."""
    groups: list[list[Device]] = []
    # Those that can be told apart go first, and the others join them.
    for device in sorted(devices, key=lambda device: not (device.pci_address or device.uuid)):
        for members in groups:
            if all(_may_be_same(device, other) for other in members):
                members.append(device)
                break
        else:
            groups.append([device])
    return groups


def proven_same(one: Device, other: Device) -> bool:
    if one.pci_address and other.pci_address:
        return one.pci_address == other.pci_address
    return bool(one.uuid and one.uuid.strip("0-") and one.uuid == other.uuid)


def _may_be_same(one: Device, other: Device) -> bool:
    if one.platform_index == other.platform_index:
        return False
    if "cpu" in one.types or "cpu" in other.types:
        return "cpu" in one.types and "cpu" in other.types
    if proven_same(one, other):
        return True
    if (one.pci_address and other.pci_address) or (one.uuid and other.uuid):
        return False
    return one.type == other.type and (one.maker or one.name) == (other.maker or other.name)
