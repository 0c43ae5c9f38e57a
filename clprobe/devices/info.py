"""Gathers the properties and image formats that `info` shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from clprobe.common.problems import InputError, suggestion
from clprobe.devices import fanout, symbols
from clprobe.devices.connection import Connection, DriverConnection
from clprobe.devices.model import Device, Platform, devices_of
from clprobe.devices.properties import DEVICE, PLATFORM
from clprobe.devices.reader import Reader
from clprobe.worker.faults import Fault
from clprobe.worker.session import Session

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
        matches = [name for name in known if _as_a_name(part) in name.casefold()]
        if not matches:
            raise _unknown(part)
        names.update(matches)
    return names


def _as_a_name(words: str) -> str:
    return "_".join(words.casefold().replace("-", " ").split())


def resolve(word: str) -> str:
    """The one property that a full name, a name without its prefix, or a part of one stands for."""
    matches = sorted(matching([word]) - {IMAGE_FORMATS})
    for prefix in ("", "CL_DEVICE_", "CL_"):
        if exact := [name for name in matches if name.casefold() == prefix.casefold() + _as_a_name(word)]:
            return exact[0]
    if len(matches) > 1:
        shown = ", ".join(matches[:8]) + (", ..." if len(matches) > 8 else "")
        raise InputError(
            f"{word!r} is part of {len(matches)} property names: {shown}", "Give the whole name."
        )
    if not matches:
        raise _unknown(word)
    return matches[0]


def _unknown(word: str) -> InputError:
    short = [name.removeprefix("CL_DEVICE_") for name in DEVICE]
    close = suggestion(word, [*PLATFORM, *DEVICE] if word.upper().startswith("CL_") else short)
    return InputError(f"no property is called {word!r}", f"{close}`clprobe info --raw` shows the names.")


def gather(
    session: Session, platforms: Sequence[Platform], names: set[str]
) -> dict[Platform | Device, Details]:
    def of_platform(platform: Platform) -> Details:
        wanted = [name for name in PLATFORM if name in names]
        return _details(DriverConnection(session, platform.route).reader, wanted)

    described: dict[Platform | Device, Details] = {platform: of_platform(platform) for platform in platforms}
    devices = devices_of(platforms)
    details = fanout.on_devices(session, partial(_of_device, names), devices, fanout.by_driver)
    described.update(zip(devices, details, strict=True))
    return described


def condition(name: str) -> str:
    """Why a property was not asked for."""
    return "it applies only with " + (PLATFORM | DEVICE)[name].condition.replace(" | ", " or ")


def _details(reader: Reader, wanted: list[str]) -> Details:
    reader.read(wanted)
    return Details(
        {name: reader.values[name] for name in wanted if name in reader.values},
        {name: reader.errors[name] for name in wanted if name in reader.errors},
    )


def _of_device(names: set[str], connection: Connection) -> Details:
    details = _details(connection.reader, [name for name in DEVICE if name in names])
    if IMAGE_FORMATS not in names or not connection.value("CL_DEVICE_IMAGE_SUPPORT"):
        return details
    try:
        return Details(details.properties, details.errors, _image_formats(connection))
    except Fault as fault:
        if fault.kind != "failed":
            connection.note(fault)
        return Details(details.properties, {**details.errors, IMAGE_FORMATS: fault.told_of("the driver")})


def _image_formats(connection: Connection) -> ImageFormats:
    uses = [
        (kind, access)
        for kind, (_, since) in _IMAGE_TYPES.items()
        if (connection.device.opencl_version or (1, 0)) >= since
        for access in _ACCESS
        if access != "read_write" or connection.value("CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS")
    ]
    wanted = [(_ACCESS[access], _IMAGE_TYPES[kind][0]) for kind, access in uses]
    answers = connection.image_formats(wanted).value
    formats: ImageFormats = {}
    for (kind, access), codes in zip(uses, answers, strict=True):
        orders = formats.setdefault(kind, {}).setdefault(access, {})
        for order, data_type in sorted(set(zip(codes[::2], codes[1::2], strict=True))):
            listed = orders.setdefault(symbols.CHANNEL_ORDERS.get(order, hex(order)), [])
            listed.append(symbols.CHANNEL_TYPES.get(data_type, hex(data_type)))
    return formats
