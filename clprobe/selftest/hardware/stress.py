"""The `stress` suite: a burn-in over the memory that `memory` tests, for as long as was asked."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

from clprobe.devices.cards.watch import evenly_chosen
from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.measure.bench import MEASURES
from clprobe.selftest import verdicts
from clprobe.selftest.hardware import coverage
from clprobe.selftest.records import Test, unfinished
from clprobe.selftest.suite import Job, Situation, Suite
from clprobe.snapshots.failures import HowFailed
from clprobe.worker.client import Cancelled
from clprobe.worker.faults import Fault
from clprobe.worker.replies import Burn, Load, Slice

LOADS: dict[Load, str] = {"arithmetic": "fp32", "doubles": "fp64", "traffic": "memory"}  # as bench's measure
_FEWEST_SLICES = 8  # to tell a trend from noise
_SLOWDOWN = 0.15


def _plan(situation: Situation, names: Sequence[str]) -> Iterator[Job | Test]:
    coverage.refuse_too_much(situation.connection, situation.card, situation.settings)
    loads = [load for load in LOADS if load in names]
    if "doubles" in loads and "cl_khr_fp64" not in situation.connection.device.extensions:
        loads.remove("doubles")
        yield Test("stress", "doubles", "skipped", "no cl_khr_fp64")
    if loads:
        yield lambda connection: _run(connection, loads, situation)


def _run(connection: Connection, loads: list[Load], situation: Situation) -> list[Test]:
    device, settings, clock = connection.device, situation.settings, connection.session.clock
    rates: dict[Load, list[float]] = {load: [] for load in loads}
    elapsed_s = 0.0

    def keep(done: Slice) -> None:
        nonlocal elapsed_s
        elapsed_s = done["elapsed_s"]
        rates[done["load"]].append(done["rate"] * MEASURES[LOADS[done["load"]]].scale)
        card = situation.watch.latest(device)
        doing = f"stress, {elapsed_s:.0f} of {settings.duration:g} s"
        doing += f", {card.temperature} C" if card.temperature else ""
        settings.progress(doing + (f", {card.power_w:.0f} W" if card.power_w else ""))

    connection.vacate()  # the children of earlier suites each hold a context's memory
    try:
        aimed = coverage.aim_now(connection, settings)
        burnt = connection.burn(
            loads, aimed.size, aimed.buffer_size, settings.duration, settings.seed, keep
        ).value
    except Fault as fault:
        failure = verdicts.of_fault(connection, "stress", loads[0], fault)
        return [replace(failure, name=load) for load in loads]
    except Cancelled:
        if not elapsed_s:
            raise
        message = f"it ran for {elapsed_s:.0f} of {settings.duration:g} s, with no error so far"
        tests = [replace(unfinished("stress", load, message), rates=rates[load]) for load in loads]
    else:
        tests, elapsed_s = list(judged(device, aimed, burnt, rates)), burnt["elapsed_s"]
    period = clock.elapsed - elapsed_s, clock.elapsed
    return [replace(test, period=period, rates=evenly_chosen(test.rates)) for test in tests]


def judged(
    device: Device, aimed: coverage.Aim, burnt: Burn, rates: Mapping[Load, Sequence[float]]
) -> Iterator[Test]:
    figures, failure = aimed.figures(burnt["covered"]), _failure(burnt)
    shortfall = coverage.shortfall(device, aimed, burnt["covered"])
    for load, load_rates in rates.items():
        if failure and load == burnt["load"]:
            yield replace(failure, figures=figures, rates=load_rates)
        elif failure:
            yield Test(
                "stress", load, "undecided", "it was stopped by another load's failure", rates=load_rates
            )
        elif shortfall:
            yield Test("stress", load, "undecided", shortfall, figures, load_rates)
        else:
            lasted = {"seconds": burnt["elapsed_s"], "rest_s": burnt["rest_s"]}
            measured = {MEASURES[LOADS[load]].key: statistics.median(load_rates), **figures, **lasted}
            yield Test("stress", load, "passed", median_rate(load, load_rates), measured, load_rates)


def median_rate(load: str, rates: Sequence[float]) -> str:
    median = statistics.median(rates)
    return f"{median:,.{0 if median > 100 else 3}f} {MEASURES[LOADS[cast(Load, load)]].unit}"


def _failure(burnt: Burn) -> Test | None:
    if burnt.get("is_miscompiled"):
        message = "its multiply-adds give the same values each time, but not the correct ones"
        return Test(
            "stress", burnt["load"], "failed", message, impact="ordinary", how=HowFailed("wrong-result")
        )
    wrong = burnt["flaw"]
    if burnt["bad"]:
        wrong = coverage.wrong_words(burnt["bad"])
        wrong += f", in data that was idle for {burnt['rest_s']:.1f} s" if burnt["rest_s"] else ""
    message = f"after {burnt['elapsed_s']:.1f} s, {wrong}"
    return Test("stress", burnt["load"], "failed", message, impact="hardware") if wrong else None


def summary(device: Device, tests: Sequence[Test]) -> str:
    """What all loads share; nothing unless they passed, or ran until a signal came."""
    if stopped := next((test for test in tests if test.interrupted and test.period), None):
        return stopped.message
    figures = next((test.figures for test in tests if "seconds" in test.figures), None)
    if not figures:
        return ""
    extent = coverage.extent(device, figures)
    idle = f"data was checked again after {figures['rest_s']:.1f} s idle"
    return f"{figures['seconds']:.1f} s over {extent}; {idle}"


def slowdown(rates: Sequence[float]) -> float:
    """The share by which the last quarter is slower than the first, where that is more than noise; else 0."""
    if len(rates) < _FEWEST_SLICES:
        return 0
    quarter = len(rates) // 4
    lost = 1 - statistics.median(rates[-quarter:]) / statistics.median(rates[:quarter])
    return lost if lost > _SLOWDOWN else 0


SUITE = Suite(
    name="stress",
    tests=lambda settings: list(LOADS),
    plan=_plan,
    runs="alone",
    judges="hardware",
    is_default=False,
)
