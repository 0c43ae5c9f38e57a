"""`devices`, and the line with which other commands name theirs."""

from collections.abc import Iterable, Iterator, Sequence

from clprobe.common.text import counted, format_bytes
from clprobe.devices.model import Device, Platform
from clprobe.render.document import Block, Cell, Line, Span, Table


def heading(device: Device, *equals: Device) -> Line:
    where = f"  {device.type} on {device.platform}{' (bundled)' if device.bundled else ''}"
    return Line(
        "Devices " if equals else "Device ",
        Span(", ".join(equal.id for equal in (device, *equals)), "id"),
        "  ",
        Span(device.name or "(no name)", "title"),
        Span(where, "quiet"),
    )


def headings(devices: Sequence[Device]) -> Iterator[Line]:
    """Devices that only their driver's version tells apart are shown with it."""
    for device in devices:
        namesakes = (
            other for other in devices if (other.platform, other.name) == (device.platform, device.name)
        )
        is_ambiguous = any(other.driver_version != device.driver_version for other in namesakes)
        yield Line(
            *heading(device).spans, Span(f", driver {device.driver_version}" if is_ambiguous else "", "quiet")
        )


def copies(origins: Iterable[tuple[Device, str | None]]) -> Iterator[Line]:
    """Says whose results the devices show that were not asked themselves."""
    by_origin: dict[str, list[str]] = {}
    for device, origin in origins:
        if origin:
            by_origin.setdefault(origin, []).append(device.id)
    for origin, ids in by_origin.items():
        yield Line(
            Span(
                f"{', '.join(ids)}: ran a trivial kernel; the other results are those of the equal {origin}",
                "quiet",
            )
        )


def platform_heading(platform: Platform) -> Line:
    return Line(
        "Platform ",
        Span(str(platform.index), "id"),
        "  ",
        Span(platform.title, "title"),
        Span("" if platform.bundled else f"  {platform.driver}", "quiet"),
    )


def listing(platforms: Sequence[Platform], default: str | None) -> Iterator[Block]:
    for platform in platforms:
        yield platform_heading(platform)
        yield Table([_row(device, device.id == default) for device in platform.devices], indent=2)
        if not platform.devices:
            yield Line(Span("  no devices", "quiet"))


def _row(device: Device, is_default: bool) -> list[Cell]:
    version = (
        "OpenCL {}.{}".format(*device.opencl_version) if device.opencl_version else "OpenCL version unknown"
    )
    units = (
        "compute units unknown"
        if device.compute_units is None
        else counted(device.compute_units, "compute unit")
    )
    memory = "memory unknown" if device.memory is None else format_bytes(device.memory)
    software = f"{device.vendor or 'vendor unknown'}, {version}, driver {device.driver_version or 'unknown'}"
    return [
        Span(device.id, "id"),
        [
            Line(
                Span(device.name or "(no name)", "title"), Span("  (default)" if is_default else "", "good")
            ),
            Line(f"{'/'.join(device.types) or device.type}, {units}, {memory}"),
            Line(Span(software, "quiet")),
        ],
    ]
