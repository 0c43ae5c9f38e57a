"""Compares `bench` snapshots: two card by card, and more against the median of each model."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clprobe.measure.bench import MEASURES
from clprobe.snapshots.kind import Recorded


class Card(NamedTuple):
    model: str
    place: str  # its PCI address, or else its id
    figures: Mapping[str, float]


@dataclass(frozen=True)
class Speed:
    host: str
    model: str
    place: str
    figure: str  # its key in bench's JSON
    reference: float
    value: float
    change_percent: float
    differs: bool  # by more than the tolerance


def card_of(recorded: Recorded) -> Card:
    return Card(str(recorded.model), recorded.place, recorded.figures)


def changes(before: Sequence[Card], host: str, after: Sequence[Card], tolerance: float) -> Iterator[Speed]:
    """Every figure, against the card at the same place or else the median of its model."""
    medians, same = _medians([before]), {(card.model, card.place): card.figures for card in before}
    for card in after:
        for name, value in card.figures.items():
            if reference := same.get((card.model, card.place), {}).get(name) or medians.get(
                (card.model, name)
            ):
                measure = MEASURES[name]
                differs = measure.is_worse(value, reference, tolerance) or measure.is_worse(
                    reference, value, tolerance
                )
                yield _speed(host, card, name, reference, differs)


def outliers(
    nodes: Mapping[str, Sequence[Card]], baseline: Sequence[Card] | None, tolerance: float
) -> Iterator[Speed]:
    medians = _medians(list(nodes.values()) if baseline is None else [baseline])
    for host, cards in nodes.items():
        for card in cards:
            for name, value in card.figures.items():
                reference = medians.get((card.model, name))
                if reference and MEASURES[name].is_worse(value, reference, tolerance):
                    yield _speed(host, card, name, reference, differs=True)


def _medians(nodes: Sequence[Sequence[Card]]) -> dict[tuple[str, str], float]:
    values = defaultdict(list)
    for card in (card for cards in nodes for card in cards):
        for name, value in card.figures.items():
            values[card.model, name].append(value)
    return {key: statistics.median(own) for key, own in values.items()}


def _speed(host: str, card: Card, name: str, reference: float, differs: bool) -> Speed:
    value = card.figures[name]
    return Speed(
        host,
        card.model,
        card.place,
        MEASURES[name].key,
        reference,
        value,
        100 * (value / reference - 1),
        differs,
    )
