"""Runs the self-tests for `selftest` and for `check`, and has their faults and slowdowns explained."""

from collections.abc import Iterator, Mapping, Sequence

from clprobe.check.records import Check
from clprobe.common.problems import Problem
from clprobe.devices.cards import sources
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device
from clprobe.doctor import explain
from clprobe.doctor.conclude import card_health
from clprobe.measure.selftest import stress, suites
from clprobe.measure.selftest.records import Progress, Settings
from clprobe.worker.session import Session


def run(
    session: Session,
    found: Inventory,
    devices: Sequence[Device],
    sizes: Mapping[Device, int],
    settings: Settings,
    progress: Progress,
) -> list[suites.Result]:
    siblings = {device: len(platform.devices) for platform in found.platforms for device in platform.devices}
    results = suites.run(session, devices, siblings, sizes, settings, progress)
    session.report(*_throttling(session, results))
    faults = {result.device: test.fault for result in results for test in result.tests if test.fault}
    session.report(*explain.failures(session, found, list(faults.items())))
    return results


def _throttling(session: Session, results: Sequence[suites.Result]) -> Iterator[Problem]:
    for result in results:
        lost = max((stress.slowdown(test.rates) for test in result.tests), default=0)
        if lost:
            yield card_health.throttling(
                result.device, sources.read(session, [result.device])[result.device], lost
            )


def checks(result: suites.Result) -> Iterator[Check]:
    """One for each suite."""
    for suite in dict.fromkeys(test.suite for test in result.tests):
        tests = [test for test in result.tests if test.suite == suite]
        bad = [test for test in tests if not test.ok]
        message = f"{sum(test.outcome == 'passed' for test in tests):,} of {len(tests):,} tests passed"
        if bad:
            message += f"; {bad[0].name} {bad[0].outcome}: {bad[0].message}"
        elif suite in ("memory", "stress"):
            message = "; ".join(test.message for test in tests)
        yield Check(
            "selftest",
            not bad,
            message,
            result.device.id,
            subject=suite,
            cause=f"{suite} {bad[0].outcome}" if bad else "",
        )
