"""Platforms and devices, as plain data. Text that the driver withheld is empty, and such a number None."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from clprobe.common.problems import INTERNAL
from clprobe.common.text import parse_version
from clprobe.devices.decoders import pci_address
from clprobe.host import vendors
from clprobe.host.files import system_root
from clprobe.worker.client import Route

TYPES = ("gpu", "accelerator", "cpu", "custom")  # the best first

PLATFORM_BASICS = ("CL_PLATFORM_NAME", "CL_PLATFORM_VENDOR", "CL_PLATFORM_VERSION")
_NVIDIA_PCI = ("CL_DEVICE_PCI_DOMAIN_ID_NV", "CL_DEVICE_PCI_BUS_ID_NV", "CL_DEVICE_PCI_SLOT_ID_NV")
_FIELDS = {
    "name": "CL_DEVICE_NAME",
    "vendor": "CL_DEVICE_VENDOR",
    "version": "CL_DEVICE_VERSION",
    "driver_version": "CL_DRIVER_VERSION",
    "compute_units": "CL_DEVICE_MAX_COMPUTE_UNITS",
    "memory": "CL_DEVICE_GLOBAL_MEM_SIZE",
    "uuid": "CL_DEVICE_UUID_KHR",
}
DEVICE_BASICS = (
    *_FIELDS.values(),
    *_NVIDIA_PCI,
    "CL_DEVICE_TYPE",
    "CL_DEVICE_VENDOR_ID",
    "CL_DEVICE_EXTENSIONS",
    "CL_DEVICE_PCI_BUS_INFO_KHR",
    "CL_DEVICE_TOPOLOGY_AMD",
    "CL_DEVICE_BOARD_NAME_AMD",
    "CL_DEVICE_COMPILER_AVAILABLE",
    "CL_DEVICE_HOST_UNIFIED_MEMORY",
    "CL_DEVICE_INTEGRATED_MEMORY_NV",
)
# What tells a platform or device from the others of its driver.
IDENTIFYING = (
    "CL_PLATFORM_NAME",
    "CL_PLATFORM_VERSION",
    "CL_DEVICE_NAME",
    "CL_DEVICE_TYPE",
    "CL_DEVICE_UUID_KHR",
    "CL_DEVICE_PCI_BUS_INFO_KHR",
    "CL_DEVICE_TOPOLOGY_AMD",
    *_NVIDIA_PCI,
)


@dataclass(frozen=True, kw_only=True)
class Device:
    id: str
    name: str = ""
    vendor: str = ""
    type: str
    types: tuple[str, ...]
    platform: str
    version: str = ""
    driver_version: str = ""
    compute_units: int | None = None
    memory: int | None = None
    uuid: str | None = None
    pci_address: str | None
    bundled: bool
    route: Route = field(metadata=INTERNAL)
    # Those of DEVICE_BASICS. A connection reads the rest.
    properties: Mapping[str, Any] = field(compare=False, metadata=INTERNAL)
    property_errors: Mapping[str, str] = field(compare=False, metadata=INTERNAL)

    @classmethod
    def described(
        cls,
        id: str,
        platform: str,
        bundled: bool,
        route: Route,
        values: Mapping[str, Any],
        errors: Mapping[str, str],
    ) -> "Device":
        kinds = values.get("CL_DEVICE_TYPE", ())
        types = tuple(kind for kind in TYPES if f"CL_DEVICE_TYPE_{kind.upper()}" in kinds)
        if values.get("CL_DEVICE_NAME") == vendors.SOFTWARE_ADAPTER:  # it may claim to be a GPU
            types = ("cpu",)
        return cls(
            id=id,
            type=types[0] if types else "unknown",
            types=types,
            platform=platform,
            pci_address=_pci_address(values),
            bundled=bundled,
            route=route,
            properties=values,
            property_errors=errors,
            **{key: values[name] for key, name in _FIELDS.items() if name in values},
        )

    @property
    def driver(self) -> str:
        return self.route.target.name

    @property
    def platform_index(self) -> int:
        return int(self.id.partition(":")[0])

    @property
    def title(self) -> str:
        return f"{self.id} {self.name or '(no name)'}{' (bundled)' if self.bundled else ''}"

    @property
    def lasting_title(self) -> str:
        """For names that a CI server tracks, as a driver update may rename the device."""
        return f"{self.id} of {platform_key(self.platform, self.bundled)}"

    @property
    def located(self) -> str:
        """The title for a failure, which tells whoever goes to the machine which card to pull."""
        return f"{self.title} at {self.pci_address}" if self.pci_address else self.title

    @property
    def kind(self) -> str:
        """Its type, for people."""
        return "simulator" if self.is_simulator else self.type

    @property
    def is_real_gpu(self) -> bool:
        """A simulator such as Oclgrind claims every type."""
        return "gpu" in self.types and "cpu" not in self.types

    @property
    def is_simulator(self) -> bool:
        return len(self.types) > 2

    @property
    def real_types(self) -> tuple[str, ...]:
        return () if self.is_simulator else self.types

    @property
    def maker(self) -> vendors.Vendor | None:
        return vendors.identify(self.vendor, self.properties.get("CL_DEVICE_VENDOR_ID"))

    @property
    def gpu_vendor(self) -> str:
        """The vendor's key; empty for a device that is no GPU."""
        return self.maker.key if self.maker and self.is_real_gpu else ""

    @property
    def opencl_version(self) -> tuple[int, int] | None:
        return parse_version(self.version)

    @property
    def extensions(self) -> list[str]:
        return list(self.properties.get("CL_DEVICE_EXTENSIONS", ()))


@dataclass(frozen=True, kw_only=True)
class Platform:
    index: int
    name: str
    vendor: str
    version: str
    driver: str
    bundled: bool
    devices: tuple[Device, ...]
    route: Route = field(metadata=INTERNAL)

    @property
    def key(self) -> str:
        return platform_key(self.name, self.bundled)

    @property
    def title(self) -> str:
        return platform_key(self.name or "(no name)", self.bundled)


def platform_key(name: str, bundled: bool | None) -> str:
    """What a platform is matched by across machines: a wheel's driver has the installed one's name."""
    return name + (" (bundled)" if bundled else "")


def devices_of(platforms: Iterable[Platform]) -> list[Device]:
    return [device for platform in platforms for device in platform.devices]


def _pci_address(values: Mapping[str, Any]) -> str | None:
    domain, bus, slot = (values.get(name) for name in _NVIDIA_PCI)
    if address := values.get("CL_DEVICE_PCI_BUS_INFO_KHR"):
        return str(address)
    if address := values.get("CL_DEVICE_TOPOLOGY_AMD"):
        from clprobe.host.linux import hardware

        return hardware.with_domain(system_root(), address)
    return None if bus is None or slot is None else pci_address(domain or 0, bus, slot, 0)
