"""Tells a GPU that shares the host's memory from a card."""

from clprobe.devices.cards import amd
from clprobe.devices.model import Device
from clprobe.host import vendors

_INTELS_OWN_PLACE = "0000:00:02.0"


def is_integrated(device: Device) -> bool:
    flags = "CL_DEVICE_HOST_UNIFIED_MEMORY", "CL_DEVICE_INTEGRATED_MEMORY_NV"
    vendor = device.gpu_vendor
    return (
        any(map(device.properties.get, flags))
        or vendor in vendors.ON_CHIP
        or (vendor == "amd" and amd.is_apu(device))
        or (vendor == "intel" and device.pci_address == _INTELS_OWN_PLACE)
    )
