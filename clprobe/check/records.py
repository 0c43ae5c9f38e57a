"""What `check` is asked for, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from clprobe.common.problems import INTERNAL, Problem
from clprobe.common.text import Size, Version
from clprobe.compiler.probes.probe import Probe
from clprobe.devices.model import Device, platform_key
from clprobe.selftest.records import Result, Settings
from clprobe.snapshots.kind import Place, Recorded, earlier_card
from clprobe.snapshots.matching import Model

if TYPE_CHECKING:  # plain `check` should not pay for the self-tests' tables
    from clprobe.selftest.baseline import EarlierTests


@dataclass(frozen=True, kw_only=True)
class Expectation:
    """What a baseline says of one model of device."""

    model: Model
    cards: Sequence[Recorded]
    is_on_named_platform: bool  # by --platform, judged by the snapshot alone
    is_picked: bool  # the options name single devices
    count: int  # that the options select in the baseline
    is_exact_count: bool
    driver_version: str
    probes: Mapping[str, Probe]  # that passed on any of the cards, by their names there
    options: str  # under which they passed

    @property
    def has_figures(self) -> bool:
        return any(card.figures for card in self.cards)

    def concerns(self, device: Device) -> bool:
        return self.model == (platform_key(device.platform, device.bundled), device.name)


@dataclass(frozen=True)
class Baseline:
    path: Path
    expectations: Sequence[Expectation]
    is_of_figures: bool
    doubts: Sequence[Problem]
    tests: "EarlierTests | None" = None


@dataclass(frozen=True, kw_only=True)
class Requirements:
    min_devices: int = 1
    min_memory: Size | None = None
    min_version: Version | None = None
    extensions: Sequence[str] = ()
    features: Sequence[Probe] = ()
    min_bandwidth: float | None = None
    baseline: Sequence[Expectation] = ()
    tolerance: float  # in percent
    selftest: Settings | None = None
    earlier_tests: "EarlierTests | None" = None
    strict: bool = False
    allowed: Sequence[str] = ()  # ids of problems

    def expected_of(self, device: Device) -> list[Expectation]:
        return [expectation for expectation in self.baseline if expectation.concerns(device)]

    def earlier_cards(self, device: Device) -> list[Recorded]:
        """One for each baseline that has its model."""
        return [earlier_card(expectation.cards, Place.of(device)) for expectation in self.expected_of(device)]


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    message: str
    device: str | None = None
    subject: str | None = None  # the extension, feature, figure or suite
    wanted: float | None = None
    found: float | None = None
    skipped: bool = False  # nothing was tested; it is `ok`, as it fails nothing
    # Of a failure, in a few words that are the same on machines that fail alike.
    cause: str = field(default="", metadata=INTERNAL)
    problem: str = field(default="", metadata=INTERNAL)  # the id of the problem that it only follows from
    tested: Result | None = field(default=None, metadata=INTERNAL)  # all self-tests of its device
    measure: str = field(default="", metadata=INTERNAL)  # of `bench`, if `found` is its figure
    seconds: float = field(default=0, metadata=INTERNAL)


def compared(
    name: str,
    ok: bool,
    wanted: str,
    found: str,
    device: Device | None = None,
    numbers: tuple[float | None, float | None] = (None, None),
    cause: str | None = None,
) -> Check:
    message, device_id = f"wanted {wanted}, found {found}", device.id if device else None
    return Check(
        name, ok, message, device_id, None, *numbers, cause=f"found {found}" if cause is None else cause
    )
