"""Compares self-tests with an earlier run, so that only what is new fails."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from clprobe.common.fixes import Fix
from clprobe.common.grouping import grouped
from clprobe.common.problems import InputError, Problem
from clprobe.common.text import counted, first_few
from clprobe.devices.model import Device
from clprobe.host.caches import POCL_PLATFORM
from clprobe.selftest.records import Change, Outcome, Result, Settings, Test, TestKey, keys_of
from clprobe.selftest.suites import SUITES
from clprobe.snapshots.kind import Place, Recorded, Snapshot, earlier_card
from clprobe.snapshots.kinds import KINDS
from clprobe.snapshots.matching import DeviceKey, renamings

_MOST_NAMES = 5
_RAN = ("passed", "failed")
_SHORT_NAMES = {POCL_PLATFORM: "PoCL", "NVIDIA CUDA": "NVIDIA", "AMD Accelerated Parallel Processing": "AMD"}
_HINT = "Write it with `clprobe selftest --json`."


@dataclass(frozen=True)
class EarlierTests:
    path: Path
    seed: int
    devices: Sequence[Recorded]

    @property
    def ran(self) -> set[TestKey]:
        return {key for recorded in self.devices for key in _ran_on(recorded)}

    def limit(self, settings: Settings, asked_for: Collection[TestKey]) -> Settings:
        """To the baseline's tests, so that those of a newer clprobe break no gate."""
        listed = {*asked_for, *(key for recorded in self.devices for key in recorded.tests)}
        names = {
            suite: kept
            for suite, tests in settings.names.items()
            if (kept := [name for name in tests if (suite, name) in listed])
        }
        if not names:
            raise InputError(f"the baseline {self.path} has none of the tests that are left to run")
        return replace(settings, names=names, left_out=len(keys_of(settings.names) - listed))

    def refuse_unknown_tests(self, suites: Sequence[str], settings: Settings) -> None:
        """A test that cannot be found would be left out in silence."""
        known = {(suite, name) for suite in suites for name in SUITES[suite].tests(settings)}
        unknown = sorted(key for key in self.ran - known if key[0] in suites)
        if not unknown:
            return
        names = first_few([f"{suite}: {name}" for suite, name in unknown], _MOST_NAMES)
        fix = "Use the clprobe that wrote it, or take a new baseline."
        if all(suite == "probes" for suite, _ in unknown):
            fix = "Name their folder with --probe-dir. If they were removed on purpose, take a new baseline."
        raise InputError(f"the baseline {self.path} ran tests that cannot be found: {names}", fix)

    def of(self, device: Device, among: Sequence[Device]) -> Recorded | None:
        present = [DeviceKey.of(vars(other)) for other in among]
        model = DeviceKey.of(vars(device)).model
        model = renamings([recorded.key for recorded in self.devices], present).get(model, model)
        equals = [recorded for recorded in self.devices if recorded.model == model]
        return earlier_card(equals, Place.of(device)) if equals else None


def _ran_on(recorded: Recorded) -> set[TestKey]:
    return {key for key, outcome in recorded.tests.items() if outcome in _RAN}


def of_snapshot(path: Path, snapshot: Snapshot) -> EarlierTests:
    kind = KINDS[snapshot["command"]]
    if not kind.has_tests:
        raise InputError(f"the baseline {path} is from {kind.command}, and has no self-tests", _HINT)
    if any(problem["id"] == "interrupted" for problem in snapshot["problems"]):
        raise InputError(f"the baseline {path} is of a run that was interrupted", "Take it again.")
    earlier = EarlierTests(path, snapshot["seed"], list(kind.devices(snapshot)))
    outcomes = {outcome for recorded in earlier.devices for outcome in recorded.tests.values()}
    if unknown := outcomes - set(get_args(Outcome)):
        raise InputError(f"the baseline {path} has a test with the unknown outcome {min(unknown)!r}", _HINT)
    if not earlier.ran:
        raise InputError(f"the baseline {path} has no test that ran", _HINT)
    return earlier


def compared(earlier: EarlierTests, results: Sequence[Result]) -> Iterator[Result]:
    """Where the baseline lacks the device, or all its tests of the driver, it accepts no failure."""
    for result in results:
        recorded = earlier.of(result.device, [other.device for other in results])
        of_the_driver = {test.key for test in result.tests if SUITES[test.suite].judges == "driver"}
        if recorded and (not of_the_driver or of_the_driver & _ran_on(recorded)):
            tests = [_compared(test, recorded) for test in result.tests]
            version = str(recorded.device["driver_version"])
            result = Result(result.device, all(test.ok for test in tests), tests, version)
        yield result


def _compared(test: Test, recorded: Recorded) -> Test:
    before, failure = recorded.tests.get(test.key), recorded.failures.get(test.key)
    suspected = test.suspected
    if suspected and suspected.how and failure and failure.kind == suspected.how.kind:
        test = suspected  # whatever is to blame, it is no worse than before
    if test.how and failure and test.how.is_worse_than(failure):
        return replace(test, change="new", worse_than=failure)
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


def warnings(earlier: EarlierTests, results: Sequence[Result]) -> Iterator[Problem]:
    for result in results:
        if not earlier.of(result.device, [other.device for other in results]):
            if not result.ok:
                yield unknown_device(earlier, result.device)
        elif result.baseline_driver_version is None:
            yield _not_in(earlier, f"ran none of these tests on {result.device.title}")
        if untested := sum(test.change == "untested" for test in result.tests):
            message = (
                f"{result.device.located} failed {counted(untested, 'test')} that the baseline did not run"
            )
            yield Problem(
                "selftest-untested", "warning", message, Fix("Look at them, and then take a new baseline.")
            )


def left_out(settings: Settings) -> str:
    counts = {"of the baseline": settings.passed_over, "that the baseline lacks": settings.left_out}
    phrases = [f"{counted(count, 'test')} {words}" for words, count in counts.items() if count]
    return f"left out {' and '.join(phrases)}" if phrases else ""


def unknown_device(earlier: EarlierTests, device: Device) -> Problem:
    return _not_in(earlier, f"has no device like {device.title}")


def _not_in(earlier: EarlierTests, lack: str) -> Problem:
    message = f"the baseline {earlier.path} {lack}, so every failure there counts"
    return Problem("not-in-baseline", "warning", message)


def summary(results: Sequence[Result], ok: bool) -> list[str]:
    """For a last line: a sentence for each driver that was compared. `ok` is the whole run's verdict."""
    if any(test.impact == "hardware" for result in results for test in result.tests):
        return []  # that is no news of a driver
    by_driver = grouped(
        ((result.device.platform, result.device.driver_version, result.baseline_driver_version), result)
        for result in results
        if result.baseline_driver_version is not None
    )
    sentences = []
    for equals in by_driver.values():
        tests = [test for result in equals for test in result.tests]
        # "No new failure" must not be said of a run that fails.
        if ok or any(test.change in ("new", "lost", "untested") for test in tests):
            words = news(equals[0], tests)
            sentences.append(f"{words[0].upper()}{words[1:]}.")
    return sentences


def news(result: Result, tests: Sequence[Test]) -> str:
    """Such as "2 new failures since PoCL 3.1 (now 7.1)", of these of the result's tests."""
    changes = Counter(test.change for test in tests)
    phrases = {
        "new": counted(changes["new"], "new failure"),
        "untested": counted(changes["untested"], "possibly new failure"),
        "lost": f"{counted(changes['lost'], 'test')} lost",
    }
    words = " and ".join(phrase for change, phrase in phrases.items() if change in changes)
    if not changes["new"] and not changes["untested"]:
        words = f"no new failure, but {words}" if words else "no new failure"
    platform = result.device.platform
    versions = [
        text.removeprefix(f"{platform} ")
        for text in (result.baseline_driver_version or "", result.device.driver_version)
    ]
    # PoCL adds its build, as in "3.1+debian".
    releases = [version.partition("+")[0] for version in versions]
    before, now = releases if len(set(releases)) == len(set(versions)) else versions
    driver = f"{_SHORT_NAMES.get(platform, platform)} {before}".strip()
    if now == before:
        return f"{words} since {driver} (the same version)"
    return f"{words} since {driver} (now {now})"
