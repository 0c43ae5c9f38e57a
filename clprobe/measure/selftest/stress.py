"""The `stress` suite: `bench`'s verified kernels in turn, for as long as was asked."""

import statistics
from collections.abc import Sequence

from clprobe.devices.connection import Connection
from clprobe.measure import bench
from clprobe.measure.selftest import verdicts
from clprobe.measure.selftest.records import Progress, Test
from clprobe.measure.selftest.suite import Job, Situation, Suite
from clprobe.worker.faults import Fault
from clprobe.worker.replies import Slice

LOADS = {"arithmetic": "fp32", "traffic": "memory"}  # test -> bench's measure

_FEWEST_SLICES = 8  # to tell a trend from noise
_SLOWDOWN = 0.15


def _plan(situation: Situation, names: Sequence[str]) -> list[Job]:
    return [lambda connection: run(connection, names, situation.settings.duration, situation.progress)]


def run(connection: Connection, names: Sequence[str], duration: float, progress: Progress) -> list[Test]:
    measures = [LOADS[name] for name in names]
    rates: dict[str, list[float]] = {measure: [] for measure in measures}
    wrong: dict[str, str] = {}

    def keep(done: Slice) -> None:
        measure = bench.MEASURES[done["measure"]]
        if done["wrong"]:
            wrong[done["measure"]] = f"after {done['elapsed_s']:.1f} s, {done['wrong']}"
        else:
            rates[done["measure"]].append(done["rate"] * measure.scale)
            progress(f"stress, {done['elapsed_s']:.0f} of {duration:g} s")

    try:
        connection.stress(measures, bench.buffer_size(connection, "memory"), duration, keep)
    except Fault as fault:
        return [verdicts.of_fault(connection, "stress", name, fault) for name in names]
    tests = []
    for name, measure in zip(names, measures, strict=True):
        own, row = rates[measure], bench.MEASURES[measure]
        if measure in wrong:
            tests.append(Test("stress", name, "failed", wrong[measure], rates=own, impact="hardware"))
        elif wrong:
            tests.append(
                Test("stress", name, "undecided", "it was stopped by the other load's failure", rates=own)
            )
        else:
            median = statistics.median(own)
            message = f"{median:,.{0 if median > 100 else 3}f} {row.unit} for {duration:g} s"
            tests.append(Test("stress", name, "passed", message, {row.key: median}, own))
    return tests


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
