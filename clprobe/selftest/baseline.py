"""Compares self-tests with an earlier run, so that only what is new fails."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from clprobe.common.fixes import Fix
from clprobe.common.problems import InputError, Problem
from clprobe.common.text import counted
from clprobe.devices.model import Device
from clprobe.selftest.records import Change, Outcome, Result, Test, TestKey
from clprobe.selftest.suites import SUITES
from clprobe.snapshots import reading
from clprobe.snapshots.kind import Recorded, Snapshot
from clprobe.snapshots.kinds import KINDS
from clprobe.snapshots.matching import DeviceKey, renamings

_RAN = ("passed", "failed")
_HINT = "Write it with `clprobe selftest --json`."


@dataclass(frozen=True)
class EarlierTests:
    path: Path
    seed: int
    devices: Sequence[Recorded]

    @property
    def ran(self) -> set[TestKey]:
        return {
            key for recorded in self.devices for key, outcome in recorded.tests.items() if outcome in _RAN
        }

    def of(self, device: Device, among: Sequence[Device]) -> Recorded | None:
        """The card at the same address, or else the first of that model."""
        present = [DeviceKey.of(vars(other)) for other in among]
        model = DeviceKey.of(vars(device)).model
        model = renamings([recorded.key for recorded in self.devices], present).get(model, model)
        equals = [recorded for recorded in self.devices if recorded.model == model]
        here = [recorded for recorded in equals if recorded.location == (device.pci_address or device.id)]
        return next(iter(here or equals), None)


def read(path: Path) -> EarlierTests:
    return of_snapshot(path, reading.read_one(path))


def of_snapshot(path: Path, snapshot: Snapshot) -> EarlierTests:
    kind = KINDS[snapshot["command"]]
    if not kind.has_tests:
        raise InputError(f"the baseline {path} is from {kind.command}, and has no self-tests", _HINT)
    earlier = EarlierTests(path, snapshot["seed"], list(kind.devices(snapshot)))
    outcomes = {outcome for recorded in earlier.devices for outcome in recorded.tests.values()}
    if unknown := outcomes - set(get_args(Outcome)):  # it would turn new failures into warnings
        raise InputError(f"the baseline {path} has a test with the unknown outcome {min(unknown)!r}", _HINT)
    if not earlier.ran:
        raise InputError(f"the baseline {path} has no test that ran", _HINT)
    return earlier


def compared(earlier: EarlierTests, results: Sequence[Result]) -> Iterator[Result]:
    """A device that the baseline lacks is judged by the specification alone."""
    for result in results:
        if recorded := earlier.of(result.device, [other.device for other in results]):
            tests = [_compared(test, recorded.tests.get(test.key)) for test in result.tests]
            result = Result(result.device, all(test.ok for test in tests), tests)
        yield result


def _compared(test: Test, before: str | None) -> Test:
    if test.if_hung and change(test.if_hung, before) == "known":  # slow or hung, it is no worse than before
        test = test.if_hung
    return replace(test, change=change(test, before))


def change(test: Test, before: str | None) -> Change | None:
    if test.outcome == "passed":
        return "fixed" if before == "failed" else None
    if test.outcome == "skipped":
        return "lost" if before == "passed" else None
    if test.outcome == "undecided":
        return None
    if before == "passed" or SUITES[test.suite].judges == "hardware":
        return "new"
    return "known" if before == "failed" else "untested"


def warnings(results: Sequence[Result]) -> Iterator[Problem]:
    for result in results:
        if untested := sum(test.change == "untested" for test in result.tests):
            message = (
                f"{result.device.located} failed {counted(untested, 'test')} that the baseline did not run"
            )
            yield Problem(
                "selftest-untested", "warning", message, Fix("Look at them, and then take a new baseline.")
            )
