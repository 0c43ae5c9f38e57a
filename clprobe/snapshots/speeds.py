"""Compares the figures of `bench` snapshots."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from clprobe.common.grouping import grouped
from clprobe.measure.bench import MEASURES
from clprobe.snapshots.kind import Card, Place, Recorded, earlier_figures, medians
from clprobe.snapshots.matching import Slots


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
        Card(str(model), recorded.place, recorded.figures)
        for model, recorded in zip(models, devices, strict=True)
    ]


def compare(hosts: Sequence[HostCards], has_baseline: bool, tolerance: float) -> Iterator[Speed | Gap]:
    """Of two hosts, every figure. Of more, only those that differ.

    The reference is the first host if it is the baseline or one of two. Otherwise it is the median of all
    cards of that model.
    """
    is_pair = len(hosts) == 2
    has_reference, first = has_baseline or is_pair, _by_model(hosts[:1])
    usual = {model: medians(cards) for model, cards in _by_model(hosts).items()}

    @cache
    def expected_of(model: str, place: Place) -> Mapping[str, float]:
        return earlier_figures(first.get(model, []), place) if has_reference else usual[model]

    judged = hosts[1:] if has_reference else hosts
    for host in judged:
        for card in host.cards:
            expected = expected_of(card.model, card.place)
            for name in card.figures:
                if name in expected:
                    speed = _speed(host.name, card, name, expected[name], tolerance)
                    if speed.differs or is_pair:
                        yield speed
    # A baseline says which figures count. Without one, any host may be the one that lacks a figure.
    for host in judged if has_baseline else hosts:
        for card in host.cards:
            wanted = expected_of(card.model, card.place) if has_baseline else usual[card.model]
            for name, reference in wanted.items():
                if name not in card.figures:
                    yield Gap(host.name, card.model, str(card.place), MEASURES[name].key, reference)


def _by_model(hosts: Sequence[HostCards]) -> Mapping[str, list[Card]]:
    return grouped((card.model, card) for host in hosts for card in host.cards)


def _speed(host: str, card: Card, name: str, reference: float, tolerance: float) -> Speed:
    measure, value = MEASURES[name], card.figures[name]
    differs = measure.is_worse(value, reference, tolerance) or measure.is_worse(reference, value, tolerance)
    return Speed(
        host,
        card.model,
        str(card.place),
        measure.key,
        reference,
        value,
        100 * (value / reference - 1),
        differs,
    )
