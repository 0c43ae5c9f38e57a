"""What a program could reach, and how the machine behaves in its environment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from clprobe.common.problems import Problem
from clprobe.devices.model import Device
from clprobe.doctor.facts import Limits, Listed, Loader
from clprobe.host.processes import DeviceFile
from clprobe.host.records import Host

# "failed": it asked for the library and did not get it.
Loading = Literal["loaded", "failed", "not-loaded", "unknown"]


@dataclass(frozen=True)
class ProgramDriver:
    source: str  # its registration; empty if the program found it in another way
    library: str
    state: Loading


@dataclass(frozen=True, kw_only=True)
class Reach:
    """As it was seen from outside. None means unknown."""

    name: str  # of the process that used OpenCL, which a launcher may have started
    pid: int
    user: str | None = None
    groups: tuple[str, ...] = ()
    is_another_users: bool = False
    variables: Mapping[str, str] | None = None
    changed: tuple[str, ...] = ()  # the names of all variables that differ from this shell's
    ulimits: tuple[str, ...] = ()
    sandbox: str | None = None  # flatpak, docker and so on, or "unknown"
    flatpak_id: str = ""
    service: str | None = None  # its systemd unit
    is_user_service: bool = False
    is_windows_service: bool = False
    libraries: tuple[str, ...] | None = None
    loader: str | None = None
    missing_loaders: tuple[str, ...] = ()  # the names that it could not find
    drivers: tuple[ProgramDriver, ...] = ()
    nodes: tuple[DeviceFile, ...] | None = None
    differences: tuple[str, ...] = ()  # from this shell
    other_environments: tuple[str, ...] = ()  # in words
    unseen: tuple[str, ...] = ()
    may_be_missed: bool = False  # if it was not seen to use OpenCL

    def drivers_in(self, *states: Loading) -> list[ProgramDriver]:
        return [driver for driver in self.drivers if driver.state in states]

    @property
    def uses_pyopencl(self) -> bool:
        """The wheel, which has a loader and may have a runtime of its own."""
        return any(folder in (self.loader or "") for folder in ("/pyopencl/.libs/", "\\pyopencl.libs\\"))


class WorkingDevice(NamedTuple):
    """One of this machine's, which has passed the vector add."""

    device: Device
    limits: Limits


class ShellDriver(NamedTuple):
    library: str
    has_gpu: bool
    vendor: str


class Shadowing(NamedTuple):
    """A library of the program that takes the place of one that a driver needs."""

    driver: ProgramDriver
    file: str
    error: str  # the linker's words


@dataclass(frozen=True, kw_only=True)
class Tested:
    """What clprobe's own children found."""

    host: Host  # as this shell has it
    problems: tuple[Problem, ...] = ()  # of the usual rules
    working: tuple[WorkingDevice, ...] = ()
    platforms: tuple[Listed, ...] | None = None  # that its loader gives in its environment, in that order
    system_loader: Loader | None = None
    has_own_loader: bool = False
    loader_is_condas: bool = False
    loader_error: str = ""  # where its loader lacks a function
    shadowings: tuple[Shadowing, ...] = ()
    shell_platforms: tuple[Listed, ...] | None = None
    shell_drivers: tuple[ShellDriver, ...] = ()  # that work; given only where its platforms are not known
    shell_nodes: tuple[DeviceFile, ...] = ()
    # The shell's values of the variables that do. Empty: the system's loader does. None: nothing does.
    brings_devices_back: Mapping[str, str | None] | None = None
    only_the_program_loads: tuple[str, ...] = ()  # drivers, as through its RPATH
    helper_error: str = ""
    ran_as_its_user: bool = True
    unseen: tuple[str, ...] = ()


def devices_in(platforms: Sequence[Listed] | None) -> set[str]:
    return {f"{device} on {platform.name}" for platform in platforms or () for device in platform.devices}


def has_gpu(platforms: Sequence[Listed] | None) -> bool:
    return any(platform.has_gpu for platform in platforms or ())
