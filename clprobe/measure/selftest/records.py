"""What a self-test is asked for, and what it gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from clprobe.common.problems import INTERNAL
from clprobe.devices.model import Device
from clprobe.worker.faults import Fault

Outcome = Literal["passed", "failed", "skipped", "undecided"]
Progress = Callable[[str], None]

DEFAULT_DURATION_S = 60.0


class Amount(NamedTuple):
    """Of memory: one of the two."""

    size: int | None = None
    percent: float | None = None  # of what is free


@dataclass(frozen=True, kw_only=True)
class Settings:
    names: Mapping[str, Sequence[str]]  # suite -> the tests of it to run
    memory: Amount | None = None
    duration: float = DEFAULT_DURATION_S
    seed: int = 0


@dataclass(frozen=True)
class Test:
    suite: str
    name: str
    outcome: Outcome
    message: str = ""
    figures: Mapping[str, float] = field(default_factory=dict)
    rates: Sequence[float] = ()  # over time
    reproducer: str = field(default="", metadata=INTERNAL)  # a probe file
    fault: Fault | None = field(default=None, metadata=INTERNAL)  # that made it fail, or left it undecided

    @property
    def ok(self) -> bool:
        return self.outcome in ("passed", "skipped")


@dataclass(frozen=True)
class Result:
    device: Device
    ok: bool
    tests: Sequence[Test]


def undecided(suite: str, name: str, fault: Fault) -> Test:
    return Test(suite, name, "undecided", str(fault), fault=fault)
