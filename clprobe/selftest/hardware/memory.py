"""The `memory` suite: patterns over as much memory as can be had."""

from collections.abc import Sequence

from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.selftest import verdicts
from clprobe.selftest.hardware import coverage
from clprobe.selftest.records import Settings, Test
from clprobe.selftest.suite import Job, Situation, Suite
from clprobe.worker.faults import Fault
from clprobe.worker.replies import MemoryScan

NAME = "patterns"


def _plan(situation: Situation, names: Sequence[str]) -> list[Job]:
    coverage.refuse_too_much(situation.connection, situation.card, situation.settings)
    return [lambda connection: [_run(connection, situation.settings)]]


def _run(connection: Connection, settings: Settings) -> Test:
    try:
        aimed = coverage.aim_now(connection, settings)
        scan = connection.scan_memory(aimed.size, aimed.buffer_size, settings.seed).value
    except Fault as fault:
        return verdicts.of_fault(connection, "memory", NAME, fault)
    return judged(connection.device, aimed, scan)


def judged(device: Device, aimed: coverage.Aim, scan: MemoryScan) -> Test:
    covered, rate = scan["covered"], scan["bytes_per_s"] / 1e9
    errors = sum(bad["count"] for bad in scan["bad"])
    figures = {**aimed.figures(covered), "bandwidth_gb_s": rate, "errors": errors}
    extent = coverage.extent(device, figures)
    if wrong := coverage.wrong_words(scan["bad"]) if scan["bad"] else scan["flaw"]:
        return Test("memory", NAME, "failed", f"{wrong}; covered {extent}", figures, impact="hardware")
    if shortfall := coverage.shortfall(device, aimed, covered):
        return Test("memory", NAME, "undecided", shortfall, figures)
    message = f"covered {extent} in {scan['passes']} passes at {rate:,.{0 if rate > 10 else 3}f} GB/s"
    return Test("memory", NAME, "passed", message, figures)


SUITE = Suite(name="memory", tests=lambda settings: [NAME], plan=_plan, runs="alone", judges="hardware")
