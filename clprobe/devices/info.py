"""Gathers the properties and image formats that `info` shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from clprobe.common.problems import Failure, InputError, Problem, suggestion
from clprobe.devices import symbols
from clprobe.devices.model import Device, Platform
from clprobe.devices.properties import DEVICE, PLATFORM
from clprobe.devices.reader import Reader
from clprobe.worker.client import Session
from clprobe.worker.faults import DriverFault

IMAGE_FORMATS = "IMAGE_FORMATS"
# image type -> access -> channel order -> data types
ImageFormats = dict[str, dict[str, dict[str, list[str]]]]

_IMAGE_TYPES = {
    "1d": (0x10F4, (1, 2)),
    "1d_buffer": (0x10F6, (1, 2)),
    "1d_array": (0x10F5, (1, 2)),
    "2d": (0x10F1, (1, 0)),
    "2d_array": (0x10F3, (1, 2)),
    "3d": (0x10F2, (1, 0)),
}
_ACCESS = {"read": 1 << 2, "write": 1 << 1, "read_write": 1 << 12}


@dataclass(frozen=True)
class Details:
    properties: dict[str, Any]
    errors: dict[str, str]
    image_formats: ImageFormats = field(default_factory=dict)


def matching(parts: Sequence[str]) -> set[str]:
    """The property names that contain one of the parts; all of them if there is none."""
    known = [*PLATFORM, *DEVICE, IMAGE_FORMATS]
    names = set() if parts else set(known)
    for part in parts:
        found = [name for name in known if part.strip().casefold() in name.casefold()]
        if not found:
            raise _unknown(part)
        names.update(found)
    return names


def resolve(word: str) -> str:
    """The one property that a full name, a name without its prefix, or a part of one stands for."""
    found = sorted(matching([word]) - {IMAGE_FORMATS})
    for prefix in ("", "CL_DEVICE_", "CL_"):
        if exact := [name for name in found if name.casefold() == (prefix + word.strip()).casefold()]:
            return exact[0]
    if len(found) > 1:
        shown = ", ".join(found[:8]) + (", ..." if len(found) > 8 else "")
        raise InputError(f"{word!r} is part of {len(found)} property names: {shown}", "Give the whole name.")
    if not found:
        raise _unknown(word)
    return found[0]


def _unknown(word: str) -> InputError:
    short = [name.removeprefix("CL_DEVICE_") for name in DEVICE]
    close = suggestion(word, [*PLATFORM, *DEVICE] if word.upper().startswith("CL_") else short)
    return InputError(f"no property is called {word!r}", f"{close}`clprobe info --raw` shows the names.")


def gather(session: Session, platforms: Sequence[Platform], names: set[str]) -> dict[Reader, Details]:
    """The details of each platform and device, under its reader. Drivers are asked side by side."""

    def of_driver(driver: str) -> dict[Reader, Details]:
        found = {}
        own = [platform for platform in platforms if platform.driver == driver]
        for platform in own:
            found[platform.reader] = _details(platform.reader, names)
            for device in platform.devices:
                found[device.reader] = _with_images(device, names)
        own[0].reader.worker.dismiss()
        return found

    session.dismiss_idle(keep=[platform.reader.worker for platform in platforms])
    parts = session.map(of_driver, {platform.driver for platform in platforms})
    return {reader: details for part in parts for reader, details in part.items()}


def value_of(device: Device, found: Iterable[Details], name: str) -> Any:
    """The value among the details of the device and its platform."""
    reason = "it applies only with " + (PLATFORM | DEVICE)[name].gate.replace(" | ", " or ")
    for details in found:
        if name in details.properties:
            return details.properties[name]
        reason = details.errors.get(name, reason)
    raise Failure(Problem("property-unavailable", "error", f"{device.title} has no {name}: {reason}"))


def _details(reader: Reader, names: set[str]) -> Details:
    wanted = [name for name in reader.table if name in names]
    reader.read(wanted)
    return Details(
        {name: reader.values[name] for name in wanted if name in reader.values},
        {name: reader.errors[name] for name in wanted if name in reader.errors},
    )


def _with_images(device: Device, names: set[str]) -> Details:
    details = _details(device.reader, names)
    if IMAGE_FORMATS not in names or not device.get("CL_DEVICE_IMAGE_SUPPORT"):
        return details
    try:
        return Details(details.properties, details.errors, _image_formats(device))
    except DriverFault as fault:
        if fault.kind != "failed":
            device.worker.session.report(fault.problem("warning"))
        return Details(details.properties, {**details.errors, IMAGE_FORMATS: f"the driver {fault.reason}"})


def _image_formats(device: Device) -> ImageFormats:
    uses = [
        (kind, access)
        for kind, (_, since) in _IMAGE_TYPES.items()
        if (device.opencl_version or (1, 0)) >= since
        for access in _ACCESS
        if access != "read_write" or device.get("CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS")
    ]
    wanted = [(_ACCESS[access], _IMAGE_TYPES[kind][0]) for kind, access in uses]
    answers = device.worker.call("queries.image_formats", address=device.address, wanted=wanted)
    formats: ImageFormats = {}
    for (kind, access), codes in zip(uses, answers, strict=True):
        orders = formats.setdefault(kind, {}).setdefault(access, {})
        for order, data_type in sorted(set(zip(codes[::2], codes[1::2], strict=True))):
            listed = orders.setdefault(symbols.CHANNEL_ORDERS.get(order, hex(order)), [])
            listed.append(symbols.CHANNEL_TYPES.get(data_type, hex(data_type)))
    return formats
