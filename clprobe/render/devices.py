"""`devices`, and the line with which other commands name theirs."""

from collections.abc import Iterable, Iterator, Sequence

from clprobe.common.grouping import grouped
from clprobe.common.text import counted, format_bytes
from clprobe.devices.model import Device, Platform, platform_key
from clprobe.render.document import Block, Cell, Line, Span, Table

MISSING_SINCE_BASELINE = "A device of the baseline is missing."


def heading(device: Device, *equals: Device) -> Line:
    where = f"  {device.kind} on {platform_key(device.platform, device.bundled)}"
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
        model = device.platform, device.name
        versions = {other.driver_version for other in devices if (other.platform, other.name) == model}
        driver = f", driver {device.driver_version}" if len(versions) > 1 else ""
        yield Line(*heading(device).spans, Span(driver, "quiet"))


def copies(origins: Iterable[tuple[Device, str | None]]) -> Iterator[Line]:
    """Says whose results the devices show that were not asked themselves."""
    for origin, ids in grouped((origin, device.id) for device, origin in origins if origin).items():
        remark = (
            f"{', '.join(ids)}: ran a trivial kernel; the other results are copied from the equal {origin}"
        )
        yield Line(Span(remark, "quiet"))


def platform_heading(platform: Platform) -> Line:
    driver = Span("" if platform.bundled else f"  {platform.driver}", "quiet")
    return Line("Platform ", Span(str(platform.index), "id"), "  ", Span(platform.title, "title"), driver)


def listing(platforms: Sequence[Platform], default: str | None) -> Iterator[Block]:
    for platform in platforms:
        yield platform_heading(platform)
        yield Table([_row(device, device.id == default) for device in platform.devices], indent=2)
        if not platform.devices:
            yield Line(Span("  no devices", "quiet"))


def _row(device: Device, is_default: bool) -> list[Cell]:
    version, count = device.opencl_version, device.compute_units
    opencl = "OpenCL {}.{}".format(*version) if version else "OpenCL version unknown"
    units = "compute units unknown" if count is None else counted(count, "compute unit")
    memory = "memory unknown" if device.memory is None else format_bytes(device.memory)
    software = f"{device.vendor or 'vendor unknown'}, {opencl}, driver {device.driver_version or 'unknown'}"
    name = Line(Span(device.name or "(no name)", "title"), Span("  (default)" if is_default else "", "good"))
    hardware = Line(f"{'/'.join(device.real_types) or device.kind}, {units}, {memory}")
    return [Span(device.id, "id"), [name, hardware, Line(Span(software, "quiet"))]]
