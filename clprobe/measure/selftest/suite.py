"""What a suite is. `suites.py` lists them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from clprobe.devices.cards.state import CardState
from clprobe.devices.connection import Connection
from clprobe.measure.selftest.records import Progress, Settings, Test

Job = Callable[[Connection], Sequence[Test]]


@dataclass(frozen=True, kw_only=True)
class Situation:
    """What a suite can know of a device before any work starts."""

    connection: Connection  # only to read properties: a job gets its own
    card: CardState
    platform_size: int  # how many devices its platform has
    settings: Settings
    progress: Progress


@dataclass(frozen=True, kw_only=True)
class Suite:
    name: str
    tests: Callable[[], Sequence[str]]
    # The jobs that run these tests. It raises InputError for what the device cannot do.
    plan: Callable[[Situation, Sequence[str]], Iterable[Job]]
    # alone: nothing else runs on the device. side-by-side: its jobs share the device.
    # last: nothing else runs on any device.
    runs: Literal["alone", "side-by-side", "last"]
    judges: Literal["hardware", "driver"]
    is_default: bool = True


def known_already(*tests: Test) -> Job:
    """For tests whose outcome needs no work, such as skipped ones."""
    return lambda connection: tests
