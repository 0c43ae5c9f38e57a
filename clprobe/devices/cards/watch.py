"""Reads the cards before, during and after the work."""

import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

from clprobe.common.problems import INTERNAL
from clprobe.devices.cards import sources
from clprobe.devices.cards.state import CardState, Slowdown
from clprobe.devices.model import Device
from clprobe.worker.client import Cancelled
from clprobe.worker.session import Session

Sample = TypeVar("Sample")

_INTERVAL_S = 0.5
_MOST_SAMPLES = 600


def evenly_chosen(samples: Sequence[Sample]) -> Sequence[Sample]:
    """Keeps the JSON small, however long the run."""
    return samples[:: math.ceil(len(samples) / _MOST_SAMPLES) or 1]


@dataclass(frozen=True, slots=True)
class Reading:
    elapsed_s: float  # since the command began
    temperature: int | None
    power_w: float | None
    clock_mhz: int | None


@dataclass
class CardHistory:
    """Of one card."""

    device: Device
    before: CardState
    after: CardState  # the latest state, until the work is done
    readings: list[Reading] = field(default_factory=list)
    slowdowns: list[Slowdown] = field(default_factory=list)  # at any time
    xids: list[int] = field(default_factory=list)
    peak_temperature: int | None = None
    peak_power_w: float | None = None
    lanes_under_load: int | None = field(default=None, metadata=INTERNAL)  # the most

    def add(self, elapsed_s: float, state: CardState) -> None:
        earlier = self.after.energy_j
        if self.readings and earlier and state.energy_j and state.energy_j >= earlier:
            seconds = elapsed_s - self.readings[-1].elapsed_s
            if seconds > _INTERVAL_S / 2:  # the counter moves in steps
                state = replace(state, power_w=(state.energy_j - earlier) / seconds)
        self.after = state
        self.readings.append(Reading(elapsed_s, state.temperature, state.power_w, state.clock_mhz))
        self.slowdowns = sorted({*self.slowdowns, *state.slowdowns})
        self.xids = sorted({*self.xids, *state.xids})
        self.peak_temperature = max(filter(None, (self.peak_temperature, state.temperature)), default=None)
        self.peak_power_w = max(filter(None, (self.peak_power_w, state.power_w)), default=None)
        if state.link and (state.link.is_at_full_speed if state.is_idle is None else not state.is_idle):
            self.lanes_under_load = max(self.lanes_under_load or 0, state.link.width)

    def rise(self, counter: str) -> int:
        before, after = getattr(self.before, counter), getattr(self.after, counter)
        return 0 if before is None or after is None else max(after - before, 0)


class Watch:
    """Start it before any work, so that the cards' users are other programs."""

    def __init__(self, session: Session, devices: Sequence[Device]) -> None:
        self._session = session
        self.before = sources.read(session, devices)
        self._cards = [
            device for device in devices if self.before[device] != CardState() and device.is_real_gpu
        ]
        self._histories = {
            card: CardHistory(card, self.before[card], self.before[card]) for card in self._cards
        }
        self._on_the_bus = set(filter(sources.is_on_the_bus, self._cards))
        self._keep(self.before)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._read_sensors, daemon=True)

    def __enter__(self) -> Self:
        if self._cards:
            with suppress(RuntimeError):  # out of threads; the readings before and after remain
                self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopped.set()

    def latest(self, device: Device) -> CardState:
        return self._histories[device].after if device in self._histories else CardState()

    def finish(self) -> list[CardHistory]:
        """Of the cards of which anything is known."""
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()
        self._session.settle()
        self._keep(sources.read(self._session, self._cards))
        return list(self._histories.values())

    def _read_sensors(self) -> None:
        with suppress(Cancelled):
            while not self._stopped.wait(_INTERVAL_S):
                self._keep(sources.read(self._session, self._cards, only_sensors=True))

    def _keep(self, states: sources.States) -> None:
        for card, history in self._histories.items():
            has_left = card in self._on_the_bus and not sources.is_on_the_bus(card)
            is_lost = has_left or history.after.is_lost or states[card].is_lost
            history.add(self._session.clock.elapsed, replace(states[card], is_lost=is_lost))
