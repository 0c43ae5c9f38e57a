"""`info` in a pipe: with labels, raw, and as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from clprobe.common.text import format_bytes
from clprobe.devices.info import IMAGE_FORMATS, Details, ImageFormats
from clprobe.devices.model import Device, Platform
from clprobe.devices.properties import DEVICE, DEVICE_SECTIONS, PLATFORM, PLATFORM_SECTIONS, Property
from clprobe.render.devices import heading, platform_heading
from clprobe.render.document import Block, Cell, Line, Span, Table
from clprobe.render.json_output import fields_of

Found = Mapping[Platform | Device, Details]
LABEL_WIDTH = 36


def plain_value(value: Any) -> str:
    if isinstance(value, bool):
        return "CL_TRUE" if value else "CL_FALSE"
    if isinstance(value, dict):
        return ":".join(",".join(part) if isinstance(part, list) else str(part) for part in value.values())
    return " ".join(map(plain_value, value)) if isinstance(value, list) else str(value)


def as_json(platforms: Sequence[Platform], found: Found) -> list[dict[str, Any]]:
    return [
        {
            **fields_of(platform),
            "properties": found[platform].properties,
            "errors": found[platform].errors,
            "devices": [{**fields_of(device), **fields_of(found[device])} for device in platform.devices],
        }
        for platform in platforms
    ]


def raw(platforms: Sequence[Platform], found: Found) -> Iterator[Block]:
    for platform in platforms:
        owners = [
            (str(platform.index), found[platform]),
            *((each.id, found[each]) for each in platform.devices),
        ]
        for owner, details in owners:
            for name in (*PLATFORM, *DEVICE, IMAGE_FORMATS):
                if name in details.properties:
                    yield Line(f"{owner} {name} {plain_value(details.properties[name])}".rstrip())
                elif name in details.errors:
                    yield Line(f"{owner} {name} <error: {details.errors[name]}>")
            for kind, by_access in details.image_formats.items():
                for access, orders in by_access.items():
                    formats = " ".join(f"{order}/{each}" for order, types in orders.items() for each in types)
                    yield Line(f"{owner} {IMAGE_FORMATS}_{kind.upper()}_{access.upper()} {formats}".rstrip())


def sections(platforms: Sequence[Platform], found: Found, titled: bool) -> Iterator[Block]:
    for place, platform in enumerate(platforms):
        if place:
            yield Line()
        yield platform_heading(platform)
        yield from _sections(PLATFORM_SECTIONS, found[platform], False)
        if not platform.devices:
            yield Line(Span("  no devices", "quiet"))
        for device in platform.devices:
            yield from (Line(), heading(device)) if titled else (heading(device),)
            yield from _sections(DEVICE_SECTIONS, found[device], titled)
            yield from image_formats(found[device])


def _sections(table: Mapping[str, Sequence[Property]], details: Details, titled: bool) -> Iterator[Block]:
    for title, members in table.items():
        rows: list[list[Cell]] = [
            [row.label, cell(row, details)]
            for row in members
            if row.name in details.properties or row.name in details.errors
        ]
        if rows and titled:
            yield Line(Span(f"  {title}", "title"))
        yield Table(rows, indent=4, first_width=LABEL_WIDTH)


def cell(row: Property, details: Details, exact_sizes: bool = True) -> Cell:
    if row.name in details.errors:
        return Span(f"error: {details.errors[row.name]}", "warn")
    value = details.properties[row.name]
    if value in ("", []):
        return Span("none", "quiet")
    if not isinstance(value, list):
        return _word(value) if row.name.endswith("_TYPE") else _shown(value, row.unit, exact_sizes)
    if isinstance(value[0], int):
        return ", ".join(_shown(each, row.unit, exact_sizes) for each in value)
    if isinstance(value[0], dict):
        return [Line(" ".join(map(plain_value, each.values()))) for each in value]
    return ", ".join(map(_word, value)) if value[0].startswith("CL_") else [Line(each) for each in value]


def _word(symbol: str) -> str:
    """CL_FP_ROUND_TO_ZERO as "round to zero"."""
    family = next(each for each in _FAMILIES if symbol.startswith(each))
    return symbol.removeprefix(family).lower().replace("_", " ")


_FAMILIES = (
    "CL_DEVICE_TYPE_",
    "CL_DEVICE_ATOMIC_",
    "CL_DEVICE_SVM_",
    "CL_DEVICE_KERNEL_CLOCK_",
    "CL_DEVICE_PARTITION_",
    "CL_DEVICE_AFFINITY_DOMAIN_",
    "CL_DEVICE_",
    "CL_COMMAND_BUFFER_CAPABILITY_",
    "CL_EXTERNAL_MEMORY_HANDLE_",
    "CL_SEMAPHORE_HANDLE_",
    "CL_COMMAND_BUFFER_PLATFORM_",
    "CL_MEM_ALLOC_",
    "CL_UNIFIED_SHARED_MEMORY_",
    "CL_EXEC_",
    "CL_QUEUE_",
    "CL_FP_",
    "CL_",
    "",
)


def _shown(value: Any, unit: str, exact_sizes: bool) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if unit == "B":
        return format_bytes(value) + (f" ({value} bytes)" if exact_sizes and value >= 1 << 20 else "")
    if unit == "hex":
        return hex(value)
    return f"{value} {unit}".rstrip()


def image_formats(details: Details) -> Iterator[Block]:
    if details.image_formats or IMAGE_FORMATS in details.errors:
        yield Line(Span("  Image formats", "title"))
    if reason := details.errors.get(IMAGE_FORMATS):
        yield Line(Span(f"    error: {reason}", "warn"))
    for uses, orders in _grouped(details.image_formats):
        yield Table([[Span(uses, "id")]], indent=4)
        by_types: dict[str, list[str]] = {}
        for order, types in orders.items():
            by_types.setdefault(" ".join(each.removeprefix("CL_") for each in types), []).append(
                order.removeprefix("CL_")
            )
        yield Table([[" ".join(names), types] for types, names in by_types.items()] or [["none"]], indent=6)


def _grouped(formats: ImageFormats) -> list[tuple[str, dict[str, list[str]]]]:
    """Most devices offer one set of formats for many uses, so each set is shown once."""
    uses: dict[str, dict[str, list[str]]] = {}
    sets = {}
    for kind, by_access in formats.items():
        for access, orders in by_access.items():
            sets[repr(orders)] = orders
            uses.setdefault(repr(orders), {}).setdefault(access, []).append(kind)
    grouped = []
    for key, kinds_of in uses.items():
        accesses: dict[str, list[str]] = {}
        for access, kinds in kinds_of.items():
            accesses.setdefault(", ".join(kinds), []).append(access)
        grouped.append(
            ("; ".join(f"{kinds} ({', '.join(names)})" for kinds, names in accesses.items()), sets[key])
        )
    return grouped
