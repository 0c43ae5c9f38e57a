"""What a machine tells before any driver is loaded. What a system does not have stays empty."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from clprobe.host.hardware import Gpu
from clprobe.host.nodes import ClosedNode
from clprobe.host.registry import Registration
from clprobe.host.system import Distribution, System


@dataclass(frozen=True, kw_only=True)
class Host:
    os_name: str  # as in `systems`
    system: System
    distribution: Distribution = field(default_factory=lambda: Distribution("", ""))
    tight_ulimits: tuple[str, ...] = ()
    has_linker: bool = True
    conda_folders: tuple[str, ...] = ()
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
    nodes: tuple[str, ...] = ()
    closed_nodes: tuple[ClosedNode, ...] = ()
    nvidia_module: str = ""
    is_wsl: bool = False
    wsl_vendors: tuple[str, ...] = ()  # whose Windows drivers it mounts
    gpus_without_opencl: tuple[str, ...] = ()  # the kernel drivers of those on the chip that no driver serves

    @property
    def environment(self) -> Mapping[str, str]:
        return self.system.variables
