"""What reruns are asked to change, and what they show."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from clprobe.common.fixes import NO_FIX, Fix
from clprobe.common.problems import INTERNAL
from clprobe.doctor.trying import RUNS

# "no-kernel": it ended well, but no longer used OpenCL, as many programs do on finding no device.
Outcome = Literal["worked", "failed", "no-kernel", "stopped"]


class Change(NamedTuple):
    kind: Literal[
        "nothing", "saving", "recorder", "variable", "launcher", "cache", "optimiser", "card", "device"
    ]
    words: str  # follow "it works"
    fix: Fix = NO_FIX


UNCHANGED = Change("nothing", "with no change")


@dataclass(frozen=True)
class Run:
    change: str
    outcome: Outcome


@dataclass(frozen=True)
class Help:
    """A change with which the program worked."""

    kind: str = field(metadata=INTERNAL)
    change: str
    fix: Fix = field(metadata=INTERNAL)
    runs: int  # with it, and as many without

    @property
    def is_tried(self) -> bool:
        return self.runs >= RUNS


@dataclass(frozen=True)
class Simulation:
    """What Oclgrind found in the saved launches."""

    fault: str | None = None
    kernel: str | None = None
    line: int | None = None
    is_clean: bool = False  # it ran them all, and found nothing


@dataclass(frozen=True, kw_only=True)
class Reruns:
    runs: tuple[Run, ...] = ()
    helped: Help | None = None
    useless: tuple[str, ...] = ()
    simulation: Simulation | None = None
    is_intermittent: bool = False
    is_repeatable: bool = True  # else it went another way, or its input cannot be given again
    is_complete: bool = True
    has_useless_cure: bool = field(default=False, metadata=INTERNAL)  # it mends a launch, but not the program
