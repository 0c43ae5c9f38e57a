"""What differs between operating systems: one module for each, behind one interface."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from clprobe.host.records import Gpu, Host, Registration

if TYPE_CHECKING:
    from clprobe.host.processes import Watcher


class OperatingSystem(Protocol):
    SHELL: str  # for which fixes are written: sh or powershell
    LOADER: str  # what other programs open; empty where that is also pyopencl's
    MAY_MISS_DRIVERS: bool  # the loader looks in places that clprobe cannot

    def registrations(self, variables: Mapping[str, str]) -> list[Registration]:
        """The drivers that the loader finds under these variables. None is loaded."""

    def showing_only(
        self, libraries: Sequence[str], new_folder: Callable[[], str] | None
    ) -> dict[str, str | None]:
        """The variables for a child that is to see only these drivers. One driver needs no folder."""

    def gpus(self) -> list[Gpu]:
        """Whether or not an OpenCL driver serves them."""

    def inspect(self, unloadable: Iterable[str]) -> Host: ...

    def is_administrator(self) -> bool: ...

    def watcher(self) -> "Watcher | None": ...


if sys.platform == "win32":
    from clprobe.host.windows import system
elif os.uname().sysname == "Darwin":
    from clprobe.host import macos as system
else:
    from clprobe.host.linux import system  # type: ignore[no-redef]

OS: OperatingSystem = system
