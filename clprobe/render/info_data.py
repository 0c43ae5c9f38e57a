"""`info` for programs: plain values, one a line, and JSON."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from clprobe.devices.info import IMAGE_FORMATS, Details
from clprobe.devices.model import Device, Platform
from clprobe.devices.properties import DEVICE, PLATFORM
from clprobe.render.document import Block, Line
from clprobe.render.json_output import fields_of

Described = Mapping[Platform | Device, Details]


def plain_value(value: Any) -> str:
    if isinstance(value, bool):
        return "CL_TRUE" if value else "CL_FALSE"
    if isinstance(value, dict):
        return ":".join(",".join(part) if isinstance(part, list) else str(part) for part in value.values())
    return " ".join(map(plain_value, value)) if isinstance(value, list) else str(value)


def as_json(platforms: Sequence[Platform], described: Described) -> list[dict[str, Any]]:
    return [
        {
            **fields_of(platform),
            "properties": described[platform].properties,
            "errors": described[platform].errors,
            "devices": [{**fields_of(device), **fields_of(described[device])} for device in platform.devices],
        }
        for platform in platforms
    ]


def raw(platforms: Sequence[Platform], described: Described) -> Iterator[Block]:
    for platform in platforms:
        owners = [(str(platform.index), described[platform])]
        owners += ((device.id, described[device]) for device in platform.devices)
        for owner, details in owners:
            for name in (*PLATFORM, *DEVICE, IMAGE_FORMATS):
                if name in details.properties:
                    yield Line(f"{owner} {name} {plain_value(details.properties[name])}".rstrip())
                elif name in details.errors:
                    yield Line(f"{owner} {name} <error: {details.errors[name]}>")
            for kind, by_access in details.image_formats.items():
                for access, orders in by_access.items():
                    formats = " ".join(
                        f"{order}/{data_type}" for order, types in orders.items() for data_type in types
                    )
                    yield Line(f"{owner} {IMAGE_FORMATS}_{kind.upper()}_{access.upper()} {formats}".rstrip())
