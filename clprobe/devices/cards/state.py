"""What is known of one card at one moment, whoever made it. None means unknown."""

from dataclasses import dataclass
from typing import Literal

from clprobe.common.text import format_bytes
from clprobe.host.pcie import Link


@dataclass(frozen=True)
class User:
    """A process that computes on the card."""

    pid: int
    name: str  # empty for one in another container
    memory: int | None

    def __str__(self) -> str:
        memory = f", {format_bytes(self.memory)}" if self.memory else ""
        return f"{self.name or 'a process'} (pid {self.pid}{memory})"


@dataclass(frozen=True, kw_only=True)
class CardState:
    memory: int | None = None
    free_memory: int | None = None
    users: tuple[User, ...] = ()  # the largest first
    compute_mode: Literal["default", "exclusive", "prohibited"] = "default"
    is_partitioned: bool = False  # then the rest is of the whole card, and not of this device
    drives_display: bool = False
    link: Link | None = None
    memory_limit_gb_s: float | None = None
    fp32_limit_gflops: float | None = None
    temperature: int | None = None
    slowdowns: tuple[str, ...] = ()  # what slows it now, in words
    power_limit_w: float | None = None
    default_power_limit_w: float | None = None
    uncorrected_errors: int | None = None  # since the kernel module was loaded
    repair_pending: bool = False
    repair_failed: bool = False
