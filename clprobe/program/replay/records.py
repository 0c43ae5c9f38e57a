"""A saved launch, what its replays have shown, and the verdict on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from clprobe.common.fixes import NO_FIX, Fix
from clprobe.common.problems import INTERNAL
from clprobe.program.calls import RecordedBuild, UsedDevice
from clprobe.worker.launches import Difference, Launch, Overrun, State

# "agrees" with a reference; "repeats": no reference could tell; "differs", and nobody is blamed.
Verdict = Literal["agrees", "repeats", "differs", "program-bug", "driver-fault", "unchecked"]
Outcome = Literal["same", "close", "differs", "ran", "crashed", "not-run"]


class SavedLaunch(NamedTuple):
    number: int
    turn: int  # among the launches of its kernel
    device: UsedDevice
    build: RecordedBuild
    launch: Launch
    code: str  # its source and headers, without comments
    folder: Path
    after: State | None  # in the program
    unsaved_input: str  # why a replay may not start from what the launch had
    has_crashed: bool  # there, or the driver gave an error for it


@dataclass(frozen=True)
class Replay:
    device: str
    change: str
    # Beside the first replay, and that one beside the program's own result.
    outcome: Outcome
    detail: str = ""


@dataclass(frozen=True)
class KernelBug:
    """As Oclgrind has found it."""

    fault: str
    line: int | None = None
    file: str | None = None  # None: the source itself
    argument: int | None = None
    work_item: tuple[int, ...] | None = None


class Check(NamedTuple):
    """The run under Oclgrind."""

    bug: KernelBug | None = None
    gap: str = ""  # why it has not checked everything

    @property
    def is_clean(self) -> bool:
        return not self.bug and not self.gap


class Variation(NamedTuple):
    """The result changes on its own device."""

    cause: Literal["run", "filler", "unwritten", "group"]
    difference: Difference


class Reference(NamedTuple):
    name: str
    after: State
    difference: Difference | None  # of the launch's own result from this one
    is_unoptimised: bool = False  # on the launch's own device
    is_gpu: bool = False
    has_overrun: bool = False


@dataclass(kw_only=True)
class Evidence:
    """Filled as the replays go on."""

    obstacle: str = ""  # why it could not be replayed
    has_crashed: bool = False  # in the program
    crash_alone: str = ""
    after: State | None = None  # of the first replay
    overrun: Overrun | None = None
    from_saved: Difference | None = None
    variation: Variation | None = None
    references: list[Reference] = field(default_factory=list)
    agreeing: tuple[Reference, ...] = ()  # two that agree with each other, and not with the launch
    is_sensitive: bool = False  # rounding alone changes a reference as much
    doubt: str = ""  # why sound devices may differ here
    firm_doubt: str = ""  # likewise, but even one device may differ with and without its optimiser
    check: Check | None = None
    nans: tuple[int, int] | None = None  # the memory, and how many


@dataclass(frozen=True, kw_only=True)
class JudgedLaunch:
    kernel: str
    turn: int
    device: str
    verdict: Verdict
    replays: tuple[Replay, ...] = ()
    bug: KernelBug | None = None
    reproducer: str | None = None
    saved: SavedLaunch = field(metadata=INTERNAL)
    evidence: Evidence = field(metadata=INTERNAL)
    cure: Fix = field(default=NO_FIX, metadata=INTERNAL)  # that was tried on the launch
    known_fault: str = field(default="", metadata=INTERNAL)


class Rebuilt(NamedTuple):
    """A source whose build failed or crashed, built again there and by other compilers."""

    verdict: Literal["program-bug", "driver-fault", "unknown"]
    words: str
    quoted: tuple[str, ...] = ()
    builds_on: str = ""


@dataclass(frozen=True, kw_only=True)
class Verification:
    launches: tuple[JudgedLaunch, ...] = ()
    unsaved: Mapping[str, list[str]] = field(default_factory=dict)  # the kernels, by why
    launch_count: int = 0  # of the whole run
    rebuilt: Rebuilt | None = None
    was_interrupted: bool = False

    @property
    def checked(self) -> list[JudgedLaunch]:
        return [launch for launch in self.launches if launch.verdict != "unchecked"]
