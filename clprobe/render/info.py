"""`info` with labels, by section."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from clprobe.common.grouping import grouped
from clprobe.common.text import format_bytes
from clprobe.devices import symbols
from clprobe.devices.info import IMAGE_FORMATS, Details, ImageFormats
from clprobe.devices.model import Device, Platform
from clprobe.devices.properties import (
    DEVICE,
    DEVICE_SECTIONS,
    EXTENSIONS_SECTION,
    PLATFORM_SECTIONS,
    WIDTHS_SECTION,
    Property,
)
from clprobe.render.devices import heading, platform_heading
from clprobe.render.document import Block, Cell, Line, Span, Table
from clprobe.render.info_data import Described

_LABEL_WIDTH = 36
_VECTOR_TYPES = ("char", "short", "int", "long", "half", "float", "double")
# A plain list, and the one that says the same with versions.
_VERSIONED = {
    "CL_PLATFORM_EXTENSIONS": "CL_PLATFORM_EXTENSIONS_WITH_VERSION",
    "CL_DEVICE_EXTENSIONS": "CL_DEVICE_EXTENSIONS_WITH_VERSION",
    "CL_DEVICE_BUILT_IN_KERNELS": "CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION",
}
_FAMILIES = (
    "CL_DEVICE_TYPE_",
    "CL_DEVICE_ATOMIC_",
    "CL_DEVICE_SVM_",
    "CL_DEVICE_KERNEL_CLOCK_",
    "CL_DEVICE_PARTITION_",
    "CL_DEVICE_AFFINITY_DOMAIN_",
    "CL_DEVICE_FEATURE_FLAG_",
    "CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_",
    "CL_DEVICE_",
    "CL_SEMAPHORE_TYPE_",
    "CL_QUEUE_CAPABILITY_",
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


class InfoView(NamedTuple):
    has_titles: bool
    # On a terminal each thing is said once. A pipe gets one row for each property, which grep can find.
    is_compact: bool


def report(platforms: Sequence[Platform], described: Described, view: InfoView) -> Iterator[Block]:
    for index, platform in enumerate(platforms):
        if index:
            yield Line()
        yield platform_heading(platform)
        details = described[platform]
        is_repeated = any(
            _extensions(described[device]) >= _extensions(details) for device in platform.devices
        )
        if view.is_compact and is_repeated:
            details = _without(details, ["CL_PLATFORM_EXTENSIONS", "CL_PLATFORM_EXTENSIONS_WITH_VERSION"])
        yield from _sections(PLATFORM_SECTIONS, details, view._replace(has_titles=False))
        if not platform.devices:
            yield Line(Span("  no devices", "quiet"))
        groups = grouped((each.name if view.is_compact else each.id, each) for each in platform.devices)
        for devices in groups.values():
            if view.has_titles:
                yield Line()
            yield from _equal_devices(devices, described, view)


def _extensions(details: Details) -> set[str]:
    properties = details.properties
    return {*properties.get("CL_PLATFORM_EXTENSIONS", ()), *properties.get("CL_DEVICE_EXTENSIONS", ())}


def _equal_devices(devices: Sequence[Device], described: Described, view: InfoView) -> Iterator[Block]:
    first = described[devices[0]]
    differing = [
        name
        for name in DEVICE
        if any(_answer(described[device], name) != _answer(first, name) for device in devices)
    ]
    yield heading(*devices)
    yield from _sections(DEVICE_SECTIONS, _without(first, differing), view)
    yield from _image_formats(first)
    for device in devices[1:]:
        if described[device].image_formats != first.image_formats:
            yield Line(Span(f"  On {device.id}", "title"))
            yield from _image_formats(described[device])
    if differing:
        yield Line(Span("  What differs", "title"))
    for name in differing:
        yield Line(f"    {DEVICE[name].label}")
        cells = [[Span(device.id, "id"), _cell(DEVICE[name], described[device], view)] for device in devices]
        yield Table(cells, indent=6)


def _answer(details: Details, name: str) -> tuple[object, str | None]:
    return details.properties.get(name), details.errors.get(name)


def _was_asked(details: Details, name: str) -> bool:
    return name in details.properties or name in details.errors


def _without(details: Details, names: Sequence[str]) -> Details:
    return replace(
        details,
        properties={name: value for name, value in details.properties.items() if name not in names},
        errors={name: reason for name, reason in details.errors.items() if name not in names},
    )


def _sections(table: Mapping[str, Sequence[Property]], details: Details, view: InfoView) -> Iterator[Block]:
    merged = {
        versioned
        for plain, versioned in _VERSIONED.items()
        if view.is_compact and {plain, versioned} <= details.properties.keys()
    }
    for title, members in table.items():
        rows = [row for row in members if _was_asked(details, row.name) and row.name not in merged]
        if not rows:
            continue
        if view.has_titles:
            yield Line(Span(f"  {title}", "title"))
        has_errors = any(row.name in details.errors for row in rows)
        if view.is_compact and title == WIDTHS_SECTION and not has_errors:
            yield _widths(details)
        elif view.is_compact and title == EXTENSIONS_SECTION and view.has_titles:
            # They are too long for a second column.
            yield Table([[_cell(row, details, view)] for row in rows], indent=4)
        else:
            labelled = [[row.label, _cell(row, details, view)] for row in rows]
            yield Table(labelled, indent=4, first_width=_LABEL_WIDTH)


def _cell(row: Property, details: Details, view: InfoView) -> Cell:
    if not _was_asked(details, row.name):
        return Span("does not apply", "quiet")
    versioned = details.properties.get(_VERSIONED.get(row.name, ""), ())
    if view.is_compact and versioned and row.name in details.properties:
        versions = {entry["name"]: entry["version"] for entry in versioned}
        names = dict.fromkeys([*details.properties[row.name], *versions])
        return [Line(name, Span(f" {versions.get(name, '')}", "quiet")) for name in names]
    return _value_cell(row, details, exact_sizes=not view.is_compact)


def _widths(details: Details) -> Table:
    rows: list[list[Cell]] = [["", *(Span(name, "quiet") for name in _VECTOR_TYPES)]]
    for kind in ("Preferred", "Native"):
        names = (f"CL_DEVICE_{kind.upper()}_VECTOR_WIDTH_{name.upper()}" for name in _VECTOR_TYPES)
        rows.append([kind, *(str(details.properties.get(name, "-")) for name in names)])
    return Table(rows, indent=4, right_aligned=range(1, len(_VECTOR_TYPES) + 1))


def _value_cell(row: Property, details: Details, exact_sizes: bool) -> Cell:
    if row.name in details.errors:
        return Span(f"error: {details.errors[row.name]}", "warn")
    value = details.properties[row.name]
    if value in ("", []):
        return Span("none", "quiet")
    if not isinstance(value, list):
        return _word(value) if row.name.endswith("_TYPE") else _shown(value, row.unit, exact_sizes)
    if isinstance(value[0], int):
        return ", ".join(_shown(entry, row.unit, exact_sizes) for entry in value)
    if isinstance(value[0], dict):
        return [Line(_entry(entry)) for entry in value]
    return ", ".join(map(_word, value)) if value[0].startswith("CL_") else [Line(entry) for entry in value]


def _entry(entry: dict[str, Any]) -> str:
    if "count" in entry:  # a family of queues, which can do everything unless it lists what
        abilities = ", ".join(map(_word, entry["capabilities"])) or "every command"
        return f"{entry['count']}x {entry['name']}: {', '.join(map(_word, entry['properties']))}; {abilities}"
    return " ".join(
        ", ".join(map(_word, part)) if isinstance(part, list) else str(part) for part in entry.values()
    )


def _word(symbol: str) -> str:
    """CL_FP_ROUND_TO_ZERO as "round to zero"."""
    family = next(prefix for prefix in _FAMILIES if symbol.startswith(prefix))
    return (
        re.sub("_(KHR|EXT|INTEL|AMD|ARM|NV|QCOM)$", "", symbol.removeprefix(family)).lower().replace("_", " ")
    )


def _shown(value: Any, unit: str, exact_sizes: bool) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if unit == "B":
        return format_bytes(value) + (f" ({value} bytes)" if exact_sizes and value >= 1 << 20 else "")
    if unit == "ip":  # Intel's older runtimes pack it in another way
        if value >> 22:
            return f"{value >> 22}.{value >> 14 & 0xFF}.{value & 0x3F}"
        return f"{value >> 16}.{value >> 8 & 0xFF}"
    if unit == "interop":
        return symbols.INTEROPS.get(value, hex(value))
    if unit == "hex":
        return hex(value)
    return f"{value} {unit}".rstrip()


def _image_formats(details: Details) -> Iterator[Block]:
    if details.image_formats or IMAGE_FORMATS in details.errors:
        yield Line(Span("  Image formats", "title"))
    if reason := details.errors.get(IMAGE_FORMATS):
        yield Line(Span(f"    error: {reason}", "warn"))
    for uses, orders in _format_sets(details.image_formats):
        yield Table([[Span(uses, "id")]], indent=4)
        by_types = grouped(
            (" ".join(types).replace("CL_", ""), order.removeprefix("CL_")) for order, types in orders.items()
        )
        yield Table([[" ".join(names), types] for types, names in by_types.items()] or [["none"]], indent=6)


def _format_sets(formats: ImageFormats) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """Most devices offer one set of formats for many uses, so each set is shown once."""
    uses: dict[str, dict[str, list[str]]] = {}
    sets = {}
    for kind, by_access in formats.items():
        for access, orders in by_access.items():
            sets[repr(orders)] = orders
            uses.setdefault(repr(orders), {}).setdefault(access, []).append(kind)
    for key, kinds_of in uses.items():
        accesses = grouped((", ".join(kinds), access) for access, kinds in kinds_of.items())
        title = "; ".join(f"{kinds} ({', '.join(names)})" for kinds, names in accesses.items())
        yield title, sets[key]
