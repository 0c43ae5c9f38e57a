"""What is known of the user's own program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from clprobe.common.fixes import Fix
from clprobe.common.problems import INTERNAL
from clprobe.doctor.program.calls import Calls
from clprobe.host.processes import DeviceFile

Ending = Literal["running", "exited", "crashed", "killed", "interrupted", "stopped"]
# "failed": it asked for the library and did not get it.
Loading = Literal["loaded", "failed", "not-loaded", "unknown"]


@dataclass(frozen=True)
class Listed:
    """A platform, as a loader lists it."""

    name: str
    devices: tuple[str, ...]
    has_gpu: bool


@dataclass(frozen=True)
class ProgramDriver:
    source: str  # its registration; empty if the program found it in another way
    library: str
    state: Loading


@dataclass(frozen=True)
class Rerun:
    """A change with which the program worked."""

    kind: str = field(metadata=INTERNAL)
    change: str
    fix: Fix = field(metadata=INTERNAL)
    runs: int  # with it, and as many without


@dataclass(frozen=True)
class Simulation:
    """The run under Oclgrind."""

    fault: str | None = None
    kernel: str | None = None
    line: int | None = None
    is_clean: bool = False  # it ran all the kernels, found nothing, and ended well


@dataclass(frozen=True, kw_only=True)
class Reruns:
    helped: Rerun | None = None
    useless: tuple[str, ...] = ()
    simulation: Simulation | None = None
    is_intermittent: bool = False
    is_repeatable: bool = True  # else it went another way without its input
    is_complete: bool = True


@dataclass(frozen=True, kw_only=True)
class Program:
    name: str  # of the process that used OpenCL, which a launcher may have started
    pid: int
    ending: Ending = "running"
    status: int | None = None
    signal: str | None = None
    user: str | None = None
    groups: tuple[str, ...] = ()
    variables: Mapping[str, str] | None = None
    sandbox: str | None = None  # flatpak, docker and so on, or "unknown"
    service: str | None = None  # its systemd unit
    loader: str | None = None
    missing_loaders: tuple[str, ...] = ()  # the names that it could not find
    drivers: tuple[ProgramDriver, ...] = ()
    nodes: tuple[DeviceFile, ...] | None = None
    platforms: tuple[Listed, ...] | None = None  # that its loader gives in its environment, in that order
    differences: tuple[str, ...] = ()  # from this shell
    unseen: tuple[str, ...] = ()
    calls: Calls | None = None
    reruns: Reruns | None = None
    seconds: float = field(default=0, metadata=INTERNAL)
    was_stopped: bool = field(default=False, metadata=INTERNAL)  # it would not have ended by itself
    crashed_in: str = field(default="", metadata=INTERNAL)  # a DLL
    # For each driver that it could not load: the file at fault, and the linker's words.
    load_errors: Mapping[str, tuple[str, str]] = field(default_factory=dict, metadata=INTERNAL)
    command: tuple[str, ...] = field(default=(), metadata=INTERNAL)  # where clprobe started it
    changed: tuple[str, ...] = field(default=(), metadata=INTERNAL)  # the variables among the differences
    is_ending_its_own: bool = field(default=True, metadata=INTERNAL)  # else it is a launcher's
    ulimits: tuple[str, ...] = field(default=(), metadata=INTERNAL)
    other_environments: tuple[str, ...] = field(default=(), metadata=INTERNAL)  # in words
    was_cut_short: bool = field(default=False, metadata=INTERNAL)  # behind a launcher
    flatpak_id: str = field(default="", metadata=INTERNAL)
    loader_error: str = field(default="", metadata=INTERNAL)
    is_user_service: bool = field(default=False, metadata=INTERNAL)
    is_windows_service: bool = field(default=False, metadata=INTERNAL)
    is_another_users: bool = field(default=False, metadata=INTERNAL)
    has_own_loader: bool = field(default=False, metadata=INTERNAL)
    libraries_are_known: bool = field(default=False, metadata=INTERNAL)
    may_be_missed: bool = field(default=False, metadata=INTERNAL)  # if it was not seen to use OpenCL

    def drivers_in(self, *states: Loading) -> list[ProgramDriver]:
        return [driver for driver in self.drivers if driver.state in states]

    @property
    def uses_pyopencl(self) -> bool:
        """The wheel, which has a loader and may have a runtime of its own."""
        return any(folder in (self.loader or "") for folder in ("/pyopencl/.libs/", "\\pyopencl.libs\\"))

    @property
    def has_failed(self) -> bool:
        return (
            self.was_stopped
            or self.ending in ("crashed", "killed")
            or (self.ending == "exited" and self.status != 0)
        )

    @property
    def end(self) -> str:
        words = {
            "running": "is still running",
            "exited": f"exited with status {self.status}",
            "crashed": f"crashed ({self.signal})" + (f" in {self.crashed_in}" if self.crashed_in else ""),
            "killed": f"was killed ({self.signal})",
            "interrupted": "was interrupted",
            "stopped": f"was stopped after {self.seconds:.0f} s",
        }[self.ending]
        return f"{self.name if self.is_ending_its_own else 'the command'} {words}"


def devices_in(platforms: Sequence[Listed] | None) -> set[str]:
    return {f"{device} on {platform.name}" for platform in platforms or () for device in platform.devices}


def has_gpu(platforms: Sequence[Listed] | None) -> bool:
    return any(platform.has_gpu for platform in platforms or ())
