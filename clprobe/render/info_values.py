"""Properties' values and image formats, as people read them."""

from collections.abc import Iterator
from typing import Any

from clprobe.common.text import format_bytes
from clprobe.devices.info import IMAGE_FORMATS, Details, ImageFormats
from clprobe.devices.properties import Property
from clprobe.render.document import Block, Cell, Line, Span, Table
from clprobe.render.info_data import plain_value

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


def cell(row: Property, details: Details, exact_sizes: bool) -> Cell:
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
        return [Line(" ".join(map(plain_value, entry.values()))) for entry in value]
    return ", ".join(map(_word, value)) if value[0].startswith("CL_") else [Line(entry) for entry in value]


def _word(symbol: str) -> str:
    """CL_FP_ROUND_TO_ZERO as "round to zero"."""
    family = next(prefix for prefix in _FAMILIES if symbol.startswith(prefix))
    return symbol.removeprefix(family).lower().replace("_", " ")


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
            by_types.setdefault(" ".join(data_type.removeprefix("CL_") for data_type in types), []).append(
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
