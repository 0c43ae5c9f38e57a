"""The GPUs on the PCI bus, as Linux lists them whether or not a driver serves them."""

import os
from dataclasses import dataclass
from pathlib import Path

from clprobe.host import vendors
from clprobe.host.registry import files_in

_DISPLAY, _ACCELERATOR = 0x03, 0x12
# ATI's ES1000 and Rage XL: plain display chips on server boards.
_DISPLAY_ONLY = {(0x1002, 0x515E), (0x1002, 0x4752)}


@dataclass(frozen=True)
class Gpu:
    pci_address: str
    vendor: str
    pci_id: str
    kernel_driver: str

    @property
    def title(self) -> str:
        maker = vendors.named(self.vendor)
        return f"{maker.title if maker else self.vendor} GPU {self.pci_id} at {self.pci_address}"

    @property
    def is_passed_through(self) -> bool:
        return self.kernel_driver in ("vfio-pci", "pci-stub")


def gpus(root: Path) -> list[Gpu]:
    found = []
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
        if not maker or (vendor, model) in _DISPLAY_ONLY or os.path.lexists(folder / "physfn"):
            continue
        # AMD's Instinct cards are classed as accelerators; Intel's accelerators are not GPUs.
        if kind == _DISPLAY or maker.key == "amd":
            link = folder / "driver"
            bound = link.readlink().name if link.is_symlink() else ""
            found.append(Gpu(folder.name, maker.key, f"{vendor:04x}:{model:04x}", bound))
    return found


def wsl_has_nvidia(root: Path) -> bool:
    """WSL keeps the GPU off the PCI bus, but mounts the Windows driver's CUDA library."""
    return os.path.exists(root / "usr/lib/wsl/lib/libcuda.so.1")
