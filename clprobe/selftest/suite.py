"""What a suite is. `suites.py` lists them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from clprobe.devices.cards.state import CardState
from clprobe.devices.cards.watch import Watch
from clprobe.devices.connection import Connection
from clprobe.selftest.records import Settings, Test

Job = Callable[[Connection], Sequence[Test]]


@dataclass(frozen=True, kw_only=True)
class Situation:
    """What a suite can know of a device before any work starts."""

    connection: Connection  # only to read properties: a job gets its own
    watch: Watch
    platform_size: int  # how many devices its platform has
    settings: Settings

    @property
    def card(self) -> CardState:
        return self.watch.before[self.connection.device]


@dataclass(frozen=True, kw_only=True)
class Suite:
    name: str
    tests: Callable[[Settings], Sequence[str]]
    prefix: str = ""  # with which the names of all its tests start
    # Gives the jobs for these tests, and the skipped tests. Raises InputError for what cannot be done.
    plan: Callable[[Situation, Sequence[str]], Iterable[Job | Test]]
    # alone: nothing else runs on the device. side-by-side: its jobs share the device.
    # last: nothing else runs on any device.
    runs: Literal["alone", "side-by-side", "last"] = "side-by-side"
    judges: Literal["hardware", "driver"] = "driver"
    is_default: bool = True
