"""What a self-test is asked for, and what it gives."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from clprobe.common.grouping import grouped
from clprobe.common.problems import INTERNAL, Problem
from clprobe.compiler.probes.probe import Probe
from clprobe.devices.model import Device
from clprobe.selftest.reproducer import Reproducer
from clprobe.snapshots.failures import FailureKind, HowFailed
from clprobe.worker.faults import Fault

Outcome = Literal["passed", "failed", "skipped", "undecided"]
# What a failure means, the worst first: bad hardware, ordinary code that goes wrong, or a corner case.
Impact = Literal["hardware", "ordinary", "corner"]
# Against a baseline. "new": it passed, or failed less badly. "lost": it passed, and is skipped now.
# "untested": it fails, and the baseline did not run it. "known": it fails as before.
Change = Literal["new", "lost", "untested", "known", "fixed"]
TestKey = tuple[str, str]  # suite and name

DEFAULT_DURATION_S = 60.0


class Amount(NamedTuple):
    """Of memory: one of the two."""

    size: int | None = None
    percent: float | None = None  # of what is free


@dataclass(frozen=True, kw_only=True)
class Settings:
    names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # suite -> the tests of it to run
    left_out: int = 0  # default tests that are not among them, as the baseline lacks them
    passed_over: int = 0  # tests of the baseline that the options leave out
    memory: Amount | None = None
    duration: float = DEFAULT_DURATION_S
    seed: int = 0
    probes: Sequence[Probe] = ()  # the user's
    may_skip_busy: bool = False  # then too little free memory is no mistake of the user's
    progress: Callable[[str], None] = lambda doing: None
    alert: Callable[[Sequence[Problem]], None] | None = None  # shows what must not wait for the results


@dataclass(frozen=True)
class KnownFault:
    """A row of known_faults.toml."""

    driver: str
    tests: Sequence[str]  # patterns
    fault: str
    rule: str
    kinds: Sequence[FailureKind] = field(default=("wrong-result",), metadata=INTERNAL)
    share: float = field(default=1, metadata=INTERNAL)
    ulp: float = field(default=math.inf, metadata=INTERNAL)
    is_corner: bool = field(default=False, metadata=INTERNAL)
    hangs_compiler: bool = field(default=False, metadata=INTERNAL)


@dataclass(frozen=True)
class Test:
    suite: str
    name: str
    outcome: Outcome
    message: str = ""
    figures: Mapping[str, float] = field(default_factory=dict)
    rates: Sequence[float] = ()  # over time
    impact: Impact | None = None  # of a failure
    how: HowFailed | None = None  # of a driver's failure
    known: KnownFault | None = None
    also_seen: Sequence[str] = ()  # other versions of the driver that are known to fail like this
    change: Change | None = None
    interrupted: bool = False  # then it is undecided
    worse_than: HowFailed | None = field(default=None, metadata=INTERNAL)  # the baseline's failure
    # Of a load, by the session's clock.
    period: tuple[float, float] | None = field(default=None, metadata=INTERNAL)
    rule: str = field(default="", metadata=INTERNAL)  # of the specification, which the failure breaks
    family: str = field(default="", metadata=INTERNAL)  # failures of one family are shown once
    listing: str = field(default="", metadata=INTERNAL)  # a few lines of code to show with the failure
    probe: str = field(default="", metadata=INTERNAL)  # a probe file that shows the failure
    reproducer: Reproducer | None = field(default=None, metadata=INTERNAL)
    fault: Fault | None = field(default=None, metadata=INTERNAL)  # that made it fail, or left it undecided
    # Of a test that is undecided as a timeout or a ulimit may be to blame: the failure that it is otherwise.
    suspected: "Test | None" = field(default=None, metadata=INTERNAL)

    @property
    def ok(self) -> bool:
        if self.outcome == "failed":
            return self.change == "known"
        return self.outcome != "undecided" and self.change != "lost"

    @property
    def key(self) -> TestKey:
        return self.suite, self.name


@dataclass(frozen=True)
class Result:
    device: Device
    ok: bool
    tests: Sequence[Test]
    baseline_driver_version: str | None = None  # if the tests were compared with a baseline

    def by_suite(self) -> dict[str, list[Test]]:
        return grouped((test.suite, test) for test in self.tests)


def undecided(suite: str, name: str, fault: Fault) -> Test:
    return Test(suite, name, "undecided", str(fault), fault=fault)


def unfinished(suite: str, name: str, message: str = "the run was interrupted") -> Test:
    return Test(suite, name, "undecided", message, interrupted=True)


def urgency(test: Test) -> tuple[bool, bool, int]:
    """Sorts the worst first. A failure says more than the tests that it left undecided."""
    return test.interrupted, test.outcome != "failed", [*get_args(Impact), None].index(test.impact)


def keys_of(names: Mapping[str, Sequence[str]]) -> set[TestKey]:
    return {(suite, name) for suite, tests in names.items() for name in tests}
