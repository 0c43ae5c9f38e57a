"""What `info --json` wrote."""

from collections import Counter
from collections.abc import Iterator

from clprobe.devices.info import IMAGE_FORMATS
from clprobe.devices.model import platform_key
from clprobe.snapshots.kind import Entries, Key, Kind, Recorded, Snapshot
from clprobe.snapshots.matching import Slots

_DETAILS = {"name": str, "properties": dict, "errors": dict}


def _entries(snapshot: Snapshot, slots: Slots) -> Entries:
    # By name, not index: losing one platform renumbers the others.
    seen: Counter[str] = Counter()
    for platform in snapshot["platforms"]:
        name = platform_key(platform["name"], platform.get("bundled"))
        seen[name] += 1
        name += f" #{seen[name]}" if seen[name] > 1 else ""
        yield (name,), name
        yield from _details((name,), platform)
        devices = platform["devices"]
        numbers = slots.assign(name, [(device["name"], device.get("pci_address")) for device in devices])
        for slot, device in zip(numbers, devices, strict=True):
            path = name, f"device {slot}"
            # This key says only that the device is there, so a renamed one keeps its first name.
            yield path, slots.first_name(name, slot)
            yield (*path, "CL_DEVICE_NAME"), device["name"]
            yield from _details(path, device)


def _details(path: Key, owner: Snapshot) -> Entries:
    for name, value in owner["properties"].items():
        yield (*path, name), value
    for name, reason in owner["errors"].items():
        yield (*path, name), f"error: {reason}"
    if formats := owner.get("image_formats"):
        yield (*path, IMAGE_FORMATS), formats


def _devices(snapshot: Snapshot) -> Iterator[Recorded]:
    for platform in snapshot["platforms"]:
        for device in platform["devices"]:
            properties = device["properties"]
            features = (feature["name"] for feature in properties.get("CL_DEVICE_OPENCL_C_FEATURES", ()))
            extensions = frozenset(map(str, (*properties.get("CL_DEVICE_EXTENSIONS", ()), *features)))
            yield Recorded(device, platform.get("vendor", ""), extensions)


KIND = Kind(
    command="info",
    shape={"platforms": [{**_DETAILS, "devices": [_DETAILS]}]},
    entries=_entries,
    devices=_devices,
    lists_every_device=True,
)
