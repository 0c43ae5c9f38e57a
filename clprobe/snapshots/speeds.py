"""Compares the figures of `bench` snapshots."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clprobe.measure.bench import MEASURES
from clprobe.snapshots.kind import Recorded
from clprobe.snapshots.matching import Slots


class Card(NamedTuple):
    model: str
    location: str  # its PCI address, or else its id
    figures: Mapping[str, float]


class HostCards(NamedTuple):
    name: str
    cards: Sequence[Card]


@dataclass(frozen=True)
class Speed:
    host: str
    model: str
    place: str
    figure: str  # its key in bench's JSON
    reference: float
    value: float
    change_percent: float
    differs: bool  # by more than the tolerance, in either direction


@dataclass(frozen=True)
class Gap:
    """A figure that others have, and this card has not."""

    host: str
    model: str
    place: str
    figure: str
    reference: float


def cards_of(devices: Sequence[Recorded], slots: Slots) -> list[Card]:
    models = slots.first_models([recorded.key for recorded in devices])
    return [
        Card(str(model), recorded.location, recorded.figures)
        for model, recorded in zip(models, devices, strict=True)
    ]


def compare(hosts: Sequence[HostCards], has_baseline: bool, tolerance: float) -> Iterator[Speed | Gap]:
    """Of two hosts, every figure. Of more, only those that differ.

    The reference is the first host if it is the baseline or one of two: its card at the same address, or else
    the median of its cards of that model. Otherwise it is the median of all cards of that model.
    """
    is_pair = len(hosts) == 2
    references, judged = (hosts[:1], hosts[1:]) if has_baseline or is_pair else ((), hosts)
    medians = _medians(references or hosts)
    by_location = {(card.model, card.location): card.figures for host in references for card in host.cards}
    for host in judged:
        for card in host.cards:
            expected = {**medians[card.model], **by_location.get((card.model, card.location), {})}
            for name in card.figures:
                if name in expected:
                    speed = _speed(host.name, card, name, expected[name], tolerance)
                    if speed.differs or is_pair:
                        yield speed
    # A baseline says which figures count. Without one, any host may be the one that lacks a figure.
    yield from _gaps(judged, medians) if has_baseline else _gaps(hosts, _medians(hosts))


def _gaps(hosts: Sequence[HostCards], medians: Mapping[str, Mapping[str, float]]) -> Iterator[Gap]:
    for host in hosts:
        for card in host.cards:
            for name, reference in medians[card.model].items():
                if name not in card.figures:
                    yield Gap(host.name, card.model, card.location, MEASURES[name].key, reference)


def _medians(hosts: Sequence[HostCards]) -> Mapping[str, Mapping[str, float]]:
    """By model and measure; empty for any other model."""
    values = defaultdict(list)
    for card in (card for host in hosts for card in host.cards):
        for name, value in card.figures.items():
            values[card.model, name].append(value)
    medians: dict[str, dict[str, float]] = defaultdict(dict)
    for (model, name), figures in values.items():
        medians[model][name] = statistics.median(figures)
    return medians


def _speed(host: str, card: Card, name: str, reference: float, tolerance: float) -> Speed:
    measure, value = MEASURES[name], card.figures[name]
    differs = measure.is_worse(value, reference, tolerance) or measure.is_worse(reference, value, tolerance)
    return Speed(
        host, card.model, card.location, measure.key, reference, value, 100 * (value / reference - 1), differs
    )
