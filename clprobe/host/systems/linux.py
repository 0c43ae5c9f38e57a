"""Linux and its like: drivers are registered in .icd files, and variables choose among them."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from clprobe.host import hardware, registry
from clprobe.host.hardware import Gpu
from clprobe.host.registry import Registration

if TYPE_CHECKING:
    from clprobe.host.description import Host

assert sys.platform != "win32"

NAME = "linux"
SHELL = "sh"
LOADER = "libOpenCL.so.1"
MAY_MISS_DRIVERS = False


def registrations(variables: Mapping[str, str]) -> list[Registration]:
    return registry.registrations(variables)


def showing_only(libraries: Sequence[str], new_folder: Callable[[], str] | None) -> dict[str, str | None]:
    if not new_folder:
        # ocl-icd takes a library in the first variable, the Khronos loader only in the second.
        return dict.fromkeys((registry.VENDORS, registry.FILENAMES), libraries[0])
    folder = Path(new_folder())
    for place, library in enumerate(libraries):
        (folder / f"{place}.icd").write_text(library, errors="surrogateescape")
    return {registry.VENDORS: str(folder), registry.FILENAMES: None}


def gpus() -> list[Gpu]:
    return hardware.gpus(registry.system_root())


def inspect(unloadable: Iterable[str]) -> "Host":
    from clprobe.host import machine

    return machine.inspect(registry.system_root(), unloadable)


def is_administrator() -> bool:
    return os.geteuid() == 0
