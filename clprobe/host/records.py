"""What a machine tells before any driver is loaded. What a system does not have stays empty."""

import platform
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from clprobe.host import variables, vendors

# Where it is, if that is no file or variable: the wheel of the extra `cpu`, or on Windows a value under
# Vendors, an adapter's key or Microsoft's compatibility pack. "unknown": only the loader told of it.
# "loader": there is no library to name, and the loader serves in its place.
RegistrationKind = Literal["", "value", "adapter", "pack", "wheel", "unknown", "loader"]


@dataclass(frozen=True)
class Registration:
    source: str  # an .icd file, a registry key, or the variable that names the library
    library: str
    bundled: bool = False
    defect: str = ""  # why loaders skip the file: icd-unreadable, icd-empty, icd-malformed or wrong-type
    detail: str = ""
    error_number: int | None = None  # of a file that cannot be read
    has_extra_lines: bool = False  # ocl-icd ignores them; the Khronos loader takes them for the name
    has_other_text: bool = False  # which a fix must not lose
    kind: RegistrationKind = ""

    @property
    def is_file(self) -> bool:
        return not self.kind and self.source not in (variables.FILENAMES, variables.VENDORS, "")

    @property
    def name(self) -> str:
        return self.source if self.is_file else self.library


DISABLED = 22  # problem codes
NEEDS_RESTART = 14


@dataclass(frozen=True)
class Gpu:
    pci_address: str  # empty, as is the id, for one that is not on the PCI bus
    vendor: str
    pci_id: str
    kernel_driver: str
    # Only Windows tells these.
    name: str = ""
    driver_version: str = ""
    problem_code: int = 0  # as Device Manager shows it
    has_opencl_driver: bool | None = None  # whether its own driver names one

    @property
    def maker_title(self) -> str:
        maker = vendors.named(self.vendor)
        return maker.title if maker else self.vendor

    @property
    def title(self) -> str:
        where = f"{self.pci_id} at {self.pci_address}" if self.pci_address else f"({self.kernel_driver})"
        return self.name or f"{self.maker_title} GPU {where}"

    @property
    def driver_title(self) -> str:
        return f"kernel driver {self.kernel_driver or 'none'} {self.driver_version}".strip()

    @property
    def is_integrated(self) -> bool:
        if self.vendor == "amd":  # its processors' GPUs have ids of their own range
            return re.match("1002:(1|9[6-9])", self.pci_id) is not None
        return not self.pci_address or (self.vendor, self.pci_address) == ("intel", "0000:00:02.0")

    @property
    def is_set_aside(self) -> bool:
        """On purpose: passed to a virtual machine, or disabled."""
        return self.kernel_driver in ("vfio-pci", "pci-stub") or self.problem_code == DISABLED


@dataclass(frozen=True)
class ClosedNode:
    """A GPU's device file that this user cannot open."""

    path: str
    vendor: str
    mode: str
    group: str
    group_may_open: bool
    mode_allows: bool  # then a container or job scheduler withholds it


@dataclass(frozen=True)
class Link:
    width: int  # now. An idle link may drop lanes and speed by design
    full_width: int  # the most that the card and every bridge above it can do
    gigatransfers: float  # likewise
    is_at_full_speed: bool = False

    @property
    def gb_s(self) -> float:
        """In one direction, at the full width."""
        payload = 8 / 10 if self.gigatransfers <= 5 else 128 / 130
        return self.gigatransfers * payload * self.full_width / 8


@dataclass(frozen=True)
class System:
    os: str
    kernel: str
    architecture: str
    container: str | None
    python: str
    variables: Mapping[str, str]


class Distribution(NamedTuple):
    name: str
    family: str  # debian, fedora, arch, conda or nothing
    release: str = ""  # the code name of the Debian or Ubuntu that it is built on


def describe_system(name: str, container: str | None = None) -> System:
    return System(
        os=name,
        kernel=f"{platform.system()} {platform.release()}",
        architecture=platform.machine(),
        container=container,
        python=platform.python_version(),
        variables=variables.listed(),
    )


@dataclass(frozen=True, kw_only=True)
class Host:
    os_name: str  # chooses the advice
    system: System
    distribution: Distribution = field(default_factory=lambda: Distribution("", ""))
    tight_ulimits: tuple[str, ...] = ()
    uses_ld_so: bool = False  # then LD_PRELOAD, the linker's trace and their like apply
    has_linker: bool = True
    conda_folders: tuple[str, ...] = ()
    flatpak_id: str = ""  # of the app that we run in
    is_service: bool = False  # on Windows, where services have a session of their own
    is_elevated: bool = False  # likewise, where the loader then ignores its variables

    setting: Path = Path()  # what the loader reads
    system_folder: Path = Path()
    setting_is_folder: bool = True
    known_libraries: tuple[str, ...] = ()  # drivers that may be installed
    misnamed: tuple[Registration, ...] = ()
    disabled: tuple[Registration, ...] = ()
    overridden: tuple[Registration, ...] = ()  # in the system's folder, while a variable points elsewhere
    elsewhere: tuple[Registration, ...] = ()
    # Of the libraries that do not load: the architecture that each is for, or the file that is missing.
    foreign: Mapping[str, str] = field(default_factory=dict)
    lacking: Mapping[str, str] = field(default_factory=dict)

    gpus: tuple[Gpu, ...] = ()
    lists_gpus: bool = True  # else there may be some all the same
    sees_bus: bool = True  # some sandboxes show no PCI device at all
    nodes: tuple[str, ...] = ()
    node_vendors: Mapping[str, str | None] = field(default_factory=dict)  # None: no OpenCL driver uses it
    closed_nodes: tuple[ClosedNode, ...] = ()
    nvidia_module: str = ""
    is_wsl: bool = False
    wsl_vendors: tuple[str, ...] = ()  # whose Windows drivers it mounts
    gpus_without_opencl: tuple[str, ...] = ()  # the kernel drivers of those on the chip that no driver serves

    @property
    def environment(self) -> Mapping[str, str]:
        return self.system.variables
