"""What the rules about a program work on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from clprobe.common.problems import Problem
from clprobe.doctor.facts import Loader
from clprobe.doctor.program.failed_calls import WorkingDevice
from clprobe.doctor.program.records import Listed, Program
from clprobe.host.processes import DeviceFile
from clprobe.host.records import Host


class ShellDriver(NamedTuple):
    library: str
    has_gpu: bool
    vendor: str


@dataclass(frozen=True, kw_only=True)
class ProgramAndShell:
    program: Program
    host: Host  # as this shell has it
    problems: tuple[Problem, ...] = ()  # of the usual rules
    system_loader: Loader | None = None
    shell_platforms: tuple[Listed, ...] | None = None
    shell_drivers: tuple[ShellDriver, ...] = ()  # that work; given only where its platforms are not known
    shell_nodes: tuple[DeviceFile, ...] = ()
    # The shell's values of the variables that do. Empty: the system's loader does. None: nothing does.
    brings_devices_back: Mapping[str, str | None] | None = None
    only_the_program_loads: tuple[str, ...] = ()  # drivers, as through its RPATH
    helper_error: str = ""
    working: tuple[WorkingDevice, ...] = ()
    ran_as_its_user: bool = True
    loader_is_condas: bool = False
