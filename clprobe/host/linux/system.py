"""Linux and its like: drivers are registered in .icd files, and variables choose among them."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from clprobe.host import cpu_extra, icd_files
from clprobe.host.files import system_root
from clprobe.host.records import Gpu, Host, Registration
from clprobe.host.variables import FILENAMES, VENDORS

assert sys.platform != "win32"

if TYPE_CHECKING:
    from clprobe.host.processes import Watcher

SHELL = "sh"
LOADER = "libOpenCL.so.1"
MAY_MISS_DRIVERS = False


def registrations(variables: Mapping[str, str]) -> list[Registration]:
    search = icd_files.of_pyopencl()
    found = search.registrations(variables)
    return found if search.names_one_driver(variables) else cpu_extra.added_to(found, variables)


def showing_only(libraries: Sequence[str], new_folder: Callable[[], str] | None) -> dict[str, str | None]:
    if not new_folder:
        # ocl-icd takes a library in the first variable, the Khronos loader only in the second.
        return dict.fromkeys((VENDORS, FILENAMES), libraries[0])
    folder = Path(new_folder())
    for index, library in enumerate(libraries):
        (folder / f"{index}.icd").write_text(library, errors="surrogateescape")
    return {VENDORS: str(folder), FILENAMES: None}


def gpus() -> list[Gpu]:
    from clprobe.host.linux import hardware

    return hardware.gpus(system_root())


def inspect(unloadable: Iterable[str]) -> Host:
    from clprobe.host.linux import inspection

    return inspection.inspect(system_root(), unloadable)


def is_administrator() -> bool:
    return os.geteuid() == 0


def watcher() -> "Watcher":
    from clprobe.host.linux import imitation, processes, watching
    from clprobe.host.processes import Watcher

    return Watcher(
        watching.run,
        watching.look_at,
        processes.ourselves,
        imitation.files_of,
        imitation.of,
        imitation.run_as,
    )
