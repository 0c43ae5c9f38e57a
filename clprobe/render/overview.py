"""`info` on a terminal, where saying each thing once matters more than a fixed form."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from clprobe.devices.info import Details
from clprobe.devices.model import Device, Platform
from clprobe.devices.properties import DEVICE, DEVICE_SECTIONS, PLATFORM_SECTIONS, Property
from clprobe.render import info
from clprobe.render.devices import heading, platform_heading
from clprobe.render.document import Block, Cell, Line, Span, Table

_WIDTHS = "Vector widths"
_TYPES = ("char", "short", "int", "long", "half", "float", "double")
# A plain list, and the one that says the same with versions.
_VERSIONED = {
    "CL_PLATFORM_EXTENSIONS": "CL_PLATFORM_EXTENSIONS_WITH_VERSION",
    "CL_DEVICE_EXTENSIONS": "CL_DEVICE_EXTENSIONS_WITH_VERSION",
    "CL_DEVICE_BUILT_IN_KERNELS": "CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION",
}


def sections(platforms: Sequence[Platform], found: info.Found, titled: bool) -> Iterator[Block]:
    for place, platform in enumerate(platforms):
        if place:
            yield Line()
        yield platform_heading(platform)
        own = found[platform]
        if any(_extensions(found[device]) >= _extensions(own) for device in platform.devices):
            own = _without(own, {"CL_PLATFORM_EXTENSIONS", "CL_PLATFORM_EXTENSIONS_WITH_VERSION"})
        yield from _sections(PLATFORM_SECTIONS, own, titled=False)
        if not platform.devices:
            yield Line(Span("  no devices", "quiet"))
        for name in dict.fromkeys(device.name for device in platform.devices):
            if titled:
                yield Line()
            yield from _equal_cards(
                [device for device in platform.devices if device.name == name], found, titled
            )


def _extensions(details: Details) -> set[str]:
    properties = details.properties
    return {*properties.get("CL_PLATFORM_EXTENSIONS", ()), *properties.get("CL_DEVICE_EXTENSIONS", ())}


def _equal_cards(devices: Sequence[Device], found: info.Found, titled: bool) -> Iterator[Block]:
    first = found[devices[0]]
    differing = [
        name
        for name in DEVICE
        if any(_state(found[device], name) != _state(first, name) for device in devices)
    ]
    yield heading(*devices)
    yield from _sections(DEVICE_SECTIONS, _without(first, set(differing)), titled)
    yield from info.image_formats(first)
    for device in devices[1:]:
        if found[device].image_formats != first.image_formats:
            yield Line(Span(f"  On {device.id}", "title"))
            yield from info.image_formats(found[device])
    if differing:
        yield Line(Span("  What differs", "title"))
    for name in differing:
        yield Line(f"    {DEVICE[name].label}")
        yield Table([[Span(each.id, "id"), _cell(DEVICE[name], found[each])] for each in devices], indent=6)


def _state(details: Details, name: str) -> tuple[object, str | None]:
    return details.properties.get(name), details.errors.get(name)


def _without(details: Details, names: set[str]) -> Details:
    properties = {name: value for name, value in details.properties.items() if name not in names}
    return replace(
        details,
        properties=properties,
        errors={name: why for name, why in details.errors.items() if name not in names},
    )


def _sections(table: Mapping[str, Sequence[Property]], details: Details, titled: bool) -> Iterator[Block]:
    merged = {
        versioned
        for plain, versioned in _VERSIONED.items()
        if {plain, versioned} <= details.properties.keys()
    }
    for title, members in table.items():
        shown = [
            row for row in members if _state(details, row.name) != (None, None) and row.name not in merged
        ]
        if shown and titled:
            yield Line(Span(f"  {title}", "title"))
        if title == _WIDTHS and shown and not any(row.name in details.errors for row in shown):
            yield _widths(details)
        elif title == "Extensions" and titled:  # the names are too long for the column of values
            yield Table([[_cell(row, details)] for row in shown], indent=4)
        else:
            yield Table(
                [[row.label, _cell(row, details)] for row in shown], indent=4, first_width=info.LABEL_WIDTH
            )


def _cell(row: Property, details: Details) -> Cell:
    if _state(details, row.name) == (None, None):
        return Span("does not apply", "quiet")
    versions = {
        each["name"]: each["version"] for each in details.properties.get(_VERSIONED.get(row.name, ""), ())
    }
    if versions and row.name in details.properties:
        names = dict.fromkeys([*details.properties[row.name], *versions])
        return [Line(name, Span(f" {versions.get(name, '')}", "quiet")) for name in names]
    return info.cell(row, details, exact_sizes=False)


def _widths(details: Details) -> Table:
    rows: list[list[Cell]] = [["", *(Span(name, "quiet") for name in _TYPES)]]
    for kind in ("Preferred", "Native"):
        names = (f"CL_DEVICE_{kind.upper()}_VECTOR_WIDTH_{name.upper()}" for name in _TYPES)
        rows.append([kind, *(str(details.properties.get(name, "-")) for name in names)])
    return Table(rows, indent=4, right_aligned=range(1, len(_TYPES) + 1))
