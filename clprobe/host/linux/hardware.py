"""The GPUs that Linux lists, whether or not an OpenCL driver serves them."""

import os
from pathlib import Path

from clprobe.host import vendors
from clprobe.host.files import files_in, link_of, text_of
from clprobe.host.records import Gpu

_DISPLAY = 0x03
_ACCELERATOR = 0x12
# ATI's ES1000 and Rage XL: plain display chips on server boards.
_DISPLAY_ONLY = {(0x1002, 0x515E), (0x1002, 0x4752)}
# GPUs on the processor's own chip: the vendor of each kernel driver, and the files of those without DRM.
_ON_CHIP = {
    **dict.fromkeys(("mali", "panfrost", "panthor"), "arm"),
    **dict.fromkeys(("kgsl", "msm", "msm_dpu", "msm_mdp", "adreno"), "qualcomm"),
    "asahi": "apple",
    "v3d": "broadcom",
}
# These have a render node, and are no GPU.
_NO_GPU = ("", "vgem", "faux_driver", "virtio-mmio", "virtio_gpu", "exynos-drm", "omapdrm")
_ON_CHIP_FILES = {
    "dev/mali0": "mali",
    "dev/mali": "mali",
    "sys/class/misc/mali0": "mali",
    "dev/kgsl-3d0": "kgsl",
}


def gpus(root: Path) -> list[Gpu]:
    return _on_the_pci_bus(root) + _on_chip(root)


def sees_bus(root: Path) -> bool:
    return bool(files_in(root / "sys/bus/pci/devices"))


def _on_the_pci_bus(root: Path) -> list[Gpu]:
    cards = []
    for folder in files_in(root / "sys/bus/pci/devices"):
        try:
            kind = int((folder / "class").read_bytes(), 16) >> 16
            if kind not in (_DISPLAY, _ACCELERATOR):
                continue
            vendor, model = (int((folder / name).read_bytes(), 16) for name in ("vendor", "device"))
        except (OSError, ValueError):
            continue
        # Other vendors' adapters (ASPEED, Matrox, virtual machines') only drive a screen.
        maker = vendors.identify(pci_id=vendor)
        is_virtual_function = os.path.lexists(folder / "physfn")
        if not maker or maker.key == "broadcom" or (vendor, model) in _DISPLAY_ONLY or is_virtual_function:
            continue
        # AMD's Instinct cards are classed as accelerators; Intel's accelerators are not GPUs.
        if kind == _DISPLAY or maker.key == "amd":
            cards.append(Gpu(folder.name, maker.key, f"{vendor:04x}:{model:04x}", _bound_driver(folder)))
    return cards


def _on_chip(root: Path) -> list[Gpu]:
    drivers = [driver for name, driver in _ON_CHIP_FILES.items() if os.path.exists(root / name)]
    drivers += [_bound_driver(node / "device") for node in files_in(root / "sys/class/drm")]
    drivers += [
        _bound_driver(node) for node in files_in(root / "sys/bus/platform/devices") if "gpu" in node.name
    ]
    return [Gpu("", _ON_CHIP[driver], "", driver) for driver in drivers if driver in _ON_CHIP][:1]


def without_opencl(root: Path) -> tuple[str, ...]:
    """The kernel drivers of the other GPUs off the PCI bus, for which clprobe knows of no OpenCL driver."""
    devices = [
        node / "device" for node in files_in(root / "sys/class/drm") if node.name.startswith("renderD")
    ]
    drivers = (_bound_driver(device) for device in devices if not os.path.exists(device / "vendor"))
    return tuple(driver for driver in dict.fromkeys(drivers) if driver not in (*_ON_CHIP, *_NO_GPU))


def _bound_driver(folder: Path) -> str:
    return Path(link_of(folder / "driver")).name


def with_domain(root: Path, address: str) -> str | None:
    """AMD's topology gives no PCI domain. None if several cards fit."""
    bus_address = address.partition(":")[2]
    cards = [
        gpu.pci_address
        for gpu in gpus(root)
        if gpu.vendor == "amd" and gpu.pci_address.endswith(f":{bus_address}")
    ]
    return None if len(cards) > 1 else next(iter(cards), address)


def wsl_vendors(root: Path) -> tuple[str, ...]:
    """WSL keeps GPUs off the PCI bus, but mounts files of their Windows drivers."""
    signs = {"nvidia": "lib/libcuda.so.1", "intel": "drivers/iigd_dch*"}
    return tuple(vendor for vendor, pattern in signs.items() if any((root / "usr/lib/wsl").glob(pattern)))


def drives_display(root: Path, address: str | None) -> bool:
    connectors = (root / "sys/bus/pci/devices" / address).glob("drm/card*/card*-*/enabled") if address else ()
    return any(text_of(connector) == "enabled" for connector in connectors)
