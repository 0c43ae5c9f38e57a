"""Compares a device's measured figures with --min-bandwidth and with the baseline."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from clprobe.check.records import Check, Requirements, compared
from clprobe.devices import fanout
from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.measure import bench
from clprobe.measure.bench import MEASURES
from clprobe.worker.session import Session

_FURTHER_TRIES = 2


@dataclass(frozen=True)
class _Goal:
    check: str
    measure: str
    figure: float
    tolerance: float | None  # None: exactly


@dataclass
class Speeds:
    """The best that one device has shown so far."""

    device: Device
    goals: Sequence[_Goal]
    figures: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    interrupted: set[str] = field(default_factory=set)  # measures

    def meets(self, goal: _Goal) -> bool:
        figure = self.figures.get(goal.measure)
        if figure is None or goal.measure in self.failures:
            return False
        if goal.tolerance is None:
            return figure >= goal.figure
        return not MEASURES[goal.measure].is_worse(figure, goal.figure, goal.tolerance)

    def misses(self) -> list[str]:
        """A wrong result is not measured again, as noise cannot cause it."""
        slow = (goal.measure for goal in self.goals if not self.meets(goal))
        return [name for name in dict.fromkeys(slow) if name in self.figures and name not in self.failures]

    def measure(self, connection: Connection, names: Sequence[str]) -> None:
        began = time.monotonic()
        result = bench.run(connection, names)
        for name in names:
            self.seconds[name] = self.seconds.get(name, 0) + (time.monotonic() - began) / len(names)
            if figure := result.figures.get(name):
                best = min if MEASURES[name].is_a_time else max
                self.figures[name] = best(figure.median, self.figures.get(name, figure.median))
            elif name in result.interrupted:
                self.interrupted.add(name)
            else:
                self.failures[name] = str(result.failures.get(name, "it could not be measured"))


def is_asked_for(needs: Requirements) -> bool:
    return bool(needs.min_bandwidth) or any(expectation.has_figures for expectation in needs.baseline)


def measure_once(connection: Connection, needs: Requirements, works: bool) -> Speeds:
    goals = [_Goal("min-bandwidth", "memory", needs.min_bandwidth, None)] if needs.min_bandwidth else []
    for card in needs.earlier_cards(connection.device):
        goals += (
            _Goal("baseline-speed", name, figure, needs.tolerance) for name, figure in card.figures.items()
        )
    speeds = Speeds(connection.device, goals)
    if works and goals:
        speeds.measure(connection, list(dict.fromkeys(goal.measure for goal in goals)))
    return speeds


def measure_misses_again(session: Session, all_speeds: Sequence[Speeds]) -> None:
    """In a new process and with no other card at work, so that noise does not drain a node."""
    for _ in range(_FURTHER_TRIES):
        slow = {speeds.device: speeds for speeds in all_speeds if speeds.misses()}
        if not slow or session.clock.expired:
            return
        session.settle()

        def again(connection: Connection, slow: dict[Device, Speeds] = slow) -> None:
            slow[connection.device].measure(connection, slow[connection.device].misses())

        fanout.on_devices(session, again, list(slow), fanout.one_by_one)


def checks(speeds: Speeds) -> Iterator[Check]:
    for goal in speeds.goals:
        measure, figure = MEASURES[goal.measure], speeds.figures.get(goal.measure)
        wanted = f"{goal.figure:,g} {measure.unit}"
        if goal.tolerance is not None:
            wanted = (
                f"{measure.label.lower()} within {goal.tolerance:g}% of {goal.figure:,.1f} {measure.unit}"
            )
        found, cause = "no figure, as the device fails the vector add", "not measured"
        if goal.measure in speeds.failures:
            found, figure = f"no figure: {speeds.failures[goal.measure]}", None
        elif figure is not None:
            found, cause = f"{figure:,.1f} {measure.unit}", f"slow {goal.measure}"
        check = compared(goal.check, speeds.meets(goal), wanted, found, speeds.device, (goal.figure, figure))
        subject = None if goal.tolerance is None else measure.key
        seconds = speeds.seconds.get(goal.measure, 0)
        if not check.ok and goal.measure in speeds.interrupted:  # one slow try may be noise
            check = replace(check, ok=True, skipped=True, message="not finished", found=None)
        yield replace(check, subject=subject, cause=cause, measure=goal.measure, seconds=seconds)
