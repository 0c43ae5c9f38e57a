"""What a kind of snapshot is, and what it says of a device. `kinds` lists them."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from clprobe.common.findings import SPOILING
from clprobe.common.fixes import Fix
from clprobe.common.grouping import grouped
from clprobe.common.problems import Problem
from clprobe.devices.model import Device
from clprobe.snapshots.failures import HowFailed
from clprobe.snapshots.matching import DeviceKey, Model, Slots

Snapshot = Mapping[str, Any]
Key = tuple[str, ...]  # a path such as ("NVIDIA CUDA", "device 0", "CL_DRIVER_VERSION")
Entries = Iterator[tuple[Key, Any]]

# Keys that start with this repeat others, and are dropped, unless some snapshot has several devices.
EACH_DEVICE = "all devices"


@dataclass(frozen=True)
class Maybe:
    """In a shape: the key may be missing or null."""

    shape: Any


class Place(NamedTuple):
    address: str | None
    id: str

    @classmethod
    def of(cls, device: Device) -> "Place":
        return cls(device.pci_address, device.id)

    def __str__(self) -> str:
        return self.address or self.id

    @property
    def number(self) -> str:
        """Within its platform, whose own number changes when another driver comes or goes."""
        return self.id.rpartition(":")[2]


@dataclass(frozen=True)
class Recorded:
    """One device of a snapshot, with all that a baseline can require."""

    device: Mapping[str, Any]  # as the JSON has it
    platform_vendor: str = ""  # only `info` records it
    extensions: frozenset[str] = frozenset()  # with the OpenCL C features
    probes: Mapping[str, str] = field(default_factory=dict)  # name -> what it needs, of those that were yes
    figures: Mapping[str, float] = field(default_factory=dict)  # by measure
    tests: Mapping[tuple[str, str], str] = field(default_factory=dict)  # suite and name -> outcome
    failures: Mapping[tuple[str, str], HowFailed] = field(default_factory=dict)  # of the tests that failed

    @property
    def model(self) -> Model:
        return self.key.model

    @property
    def key(self) -> DeviceKey:
        return DeviceKey.of(self.device)

    @property
    def place(self) -> Place:
        return Place(self.device.get("pci_address"), str(self.device["id"]))


class Card(NamedTuple):
    """The little that `diff` keeps of each device, as it may read thousands."""

    model: str
    place: Place
    figures: Mapping[str, float]


Located = TypeVar("Located", Recorded, Card)


def at(place: Place, cards: Sequence[Located]) -> Sequence[Located]:
    """The number tells apart the partitions of a card, and cards with no address."""
    there = [card for card in cards if card.place.address == place.address]
    return [card for card in there if card.place.number == place.number] or (there if place.address else [])


def _counterparts(of_its_model: Sequence[Located], place: Place) -> Sequence[Located]:
    """A card is held to the earlier card in its place. If there is none, it is held to all of its model."""
    return at(place, of_its_model) or of_its_model


def earlier_figures(of_its_model: Sequence[Located], place: Place) -> dict[str, float]:
    """A figure that its counterpart lacks is still expected, if another card had it."""
    return medians(of_its_model) | medians(_counterparts(of_its_model, place))


def medians(cards: Iterable[Located]) -> dict[str, float]:
    values = grouped(figure for card in cards for figure in card.figures.items())
    return {name: statistics.median(figures) for name, figures in values.items()}


def earlier_card(of_its_model: Sequence[Recorded], place: Place) -> Recorded:
    """What the card at `place` is held to. Of several counterparts, that is what all of them had."""
    cards = _counterparts(of_its_model, place)
    tests, failures = dict[tuple[str, str], str](), dict[tuple[str, str], HowFailed]()
    for card in cards:
        for key, outcome in card.tests.items():
            if outcome == "passed" or tests.get(key, "failed") == "failed":
                tests[key] = outcome
        for key, how in card.failures.items():
            if key not in failures or failures[key].is_worse_than(how):
                failures[key] = how
    return Recorded(
        {**cards[0].device, "memory": min(int(card.device["memory"] or 0) for card in cards)},
        extensions=frozenset.intersection(*(card.extensions for card in cards)),
        probes={
            name: needs
            for name, needs in cards[0].probes.items()
            if all(name in card.probes for card in cards)
        },
        figures=earlier_figures(of_its_model, place),
        tests=tests,
        failures={key: how for key, how in failures.items() if tests[key] == "failed"},
    )


def reported_errors(snapshot: Snapshot) -> list[str]:
    return [problem["message"] for problem in snapshot["problems"] if problem["severity"] == "error"]


def doubts(name: object, snapshot: Snapshot) -> Iterator[Problem]:
    """A warning if the snapshot is not fit to be a baseline."""
    spoiling = [problem for problem in snapshot["problems"] if problem["id"] in SPOILING]
    if spoiling:
        yield Problem(
            "baseline-doubtful",
            "warning",
            f"the baseline {name} may be too easy to pass, as it was taken with these problems",
            Fix("Take it again on a healthy machine that does no other work."),
            tuple(f"{problem['id']}: {problem['message']}" for problem in spoiling),
        )


@dataclass(frozen=True, kw_only=True)
class Kind:
    command: str  # which writes it
    shape: Mapping[str, Any]  # the keys and types that the two functions rely on
    entries: Callable[[Snapshot, Slots], Entries]  # what `diff` compares for equality
    devices: Callable[[Snapshot], Iterator[Recorded]]
    errors: Callable[[Snapshot], list[str]] = reported_errors  # why `diff` counts the node as failed
    has_tests: bool = False  # then it can be a baseline although its run failed
    lists_every_device: bool = False  # else it may be of one card in eight
    has_figures: bool = False  # those are never equal, and `diff` compares them by their size
