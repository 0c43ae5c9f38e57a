"""What is known of one card at one moment, whoever made it. None means unknown."""

from dataclasses import dataclass, field
from typing import Literal

from clprobe.common.problems import INTERNAL
from clprobe.common.text import format_bytes
from clprobe.host.records import Link

ComputeMode = Literal["default", "exclusive", "prohibited"]
RecoveryAction = Literal["none", "reset", "restart", "other"]  # restart is of the machine
Slowdown = Literal["heat", "power-brake", "power-limit"]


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
    # The sensors, which are also read during the work.
    is_lost: bool = False
    is_idle: bool | None = None
    temperature: int | None = None
    power_w: float | None = None
    energy_j: float | None = field(default=None, metadata=INTERNAL)  # used so far, if no power is reported
    clock_mhz: int | None = None
    slowdowns: tuple[Slowdown, ...] = ()
    link: Link | None = None
    xids: tuple[int, ...] = ()  # NVIDIA's error events, since clprobe started

    memory: int | None = None
    free_memory: int | None = None
    users: tuple[User, ...] = ()  # the largest first
    compute_mode: ComputeMode = "default"
    is_partitioned: bool = False  # then the rest is of the whole card, and not of this device
    is_integrated: bool = False  # its memory is the host's
    drives_display: bool = False

    memory_limit_gb_s: float | None = None
    fp32_limit_gflops: float | None = None
    power_limit_w: float | None = None
    default_power_limit_w: float | None = None

    # The errors are counted since the kernel module was loaded.
    uncorrected_errors: int | None = None
    corrected_errors: int | None = None
    remapped_rows: int | None = None  # or retired pages, in the card's whole life
    repair_pending: bool = False
    repair_failed: bool = False
    is_worn_out: bool = False  # it has retired as much memory as its vendor allows
    recovery_action: RecoveryAction | None = None  # what its driver asks for
    link_replays: int | None = None
    link_errors: int | None = None
    fatal_link_errors: int | None = None
    uncorrected_link_errors: int | None = None  # to the host or to other cards


COUNTERS = {
    "uncorrected_errors": "uncorrected memory error",
    "corrected_errors": "corrected memory error",
    "remapped_rows": "remapped row",
    "link_replays": "PCIe replay",
    "link_errors": "corrected PCIe error",
    "fatal_link_errors": "fatal PCIe error",
    "uncorrected_link_errors": "uncorrected link error",
}
