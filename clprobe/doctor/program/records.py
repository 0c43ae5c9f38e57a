"""What is known of the user's own program."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from clprobe.common.problems import INTERNAL

Ending = Literal["running", "exited", "crashed", "killed", "interrupted"]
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
class Node:
    path: str
    group: str
    can_open: bool | None  # by its mode. None where an access list decides
    user_is_member: bool = field(default=False, metadata=INTERNAL)  # by now, though the process may not be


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
    missing_loaders: tuple[str, ...] = ()  # the names that it asked for in vain
    drivers: tuple[ProgramDriver, ...] = ()
    nodes: tuple[Node, ...] | None = None
    platforms: tuple[Listed, ...] | None = None  # that its loader gives in its surroundings, in that order
    differences: tuple[str, ...] = ()  # from this shell
    unseen: tuple[str, ...] = ()
    command: tuple[str, ...] = field(default=(), metadata=INTERNAL)  # where clprobe started it
    changed: tuple[str, ...] = field(default=(), metadata=INTERNAL)  # the variables among the differences
    loader_error: str = field(default="", metadata=INTERNAL)
    is_user_service: bool = field(default=False, metadata=INTERNAL)
    is_windows_service: bool = field(default=False, metadata=INTERNAL)
    is_another_users: bool = field(default=False, metadata=INTERNAL)
    has_own_loader: bool = field(default=False, metadata=INTERNAL)
    libraries_are_known: bool = field(default=False, metadata=INTERNAL)

    @property
    def uses_pyopencl(self) -> bool:
        """The wheel, which has a loader and may have a runtime of its own."""
        return any(folder in (self.loader or "") for folder in ("/pyopencl/.libs/", "\\pyopencl.libs\\"))

    @property
    def has_failed(self) -> bool:
        return self.ending in ("crashed", "killed") or (self.ending == "exited" and self.status != 0)

    @property
    def end(self) -> str:
        """In words. It is the end of the command that clprobe started, which may be a launcher."""
        words = {
            "running": "is still running",
            "exited": f"exited with status {self.status}",
            "crashed": f"crashed ({self.signal})",
            "killed": f"was killed ({self.signal})",
            "interrupted": "was interrupted",
        }[self.ending]
        return f"{self.command[0] if self.command else self.name} {words}"
