"""What `selftest --json` wrote."""

from collections.abc import Iterator
from typing import get_args

from clprobe.common.grouping import grouped
from clprobe.snapshots.failures import FailureKind, HowFailed, how_it_failed
from clprobe.snapshots.kind import Entries, Kind, Maybe, Recorded, Snapshot
from clprobe.snapshots.matching import Slots

HARDWARE_SUITES = ("memory", "stress")
_HOW = {"kind": get_args(FailureKind), "wrong": Maybe(int), "total": Maybe(int), "ulp": Maybe(int | float)}
_TESTS = [{"suite": str, "name": str, "outcome": str, "how": Maybe(_HOW)}]


def _entries(snapshot: Snapshot, slots: Slots) -> Entries:
    yield ("seed",), snapshot["seed"]
    devices = list(_devices(snapshot))
    pairs = zip(slots.first_models([each.key for each in devices]), devices, strict=True)
    by_platform = grouped((model.platform, (model.name, recorded)) for model, recorded in pairs)
    for platform, named in by_platform.items():
        numbers = slots.assign(platform, [(name, recorded.place.address) for name, recorded in named])
        for slot, (model_name, recorded) in zip(numbers, named, strict=True):
            path = platform, f"device {slot}"
            yield path, slots.first_name(platform, slot)
            yield (*path, "model"), model_name
            for (suite, name), outcome in recorded.tests.items():
                key = *path, f"{suite}: {name}"
                how = recorded.failures.get((suite, name))
                yield key, _failed(how, slots.failures[key]) if how else outcome


def _failed(how: HowFailed, seen: list[HowFailed]) -> str:
    """The same words for failures of which neither is worse than the other."""
    alike = next((old for old in seen if not how.is_worse_than(old) and not old.is_worse_than(how)), None)
    if not alike:
        seen.append(alike := how)
    return "failed" if alike is seen[0] else f"failed with {alike}, instead of {seen[0]}"


def _devices(snapshot: Snapshot) -> Iterator[Recorded]:
    for result in snapshot["results"]:
        tests = {(test["suite"], test["name"]): test for test in result["tests"]}
        outcomes = {key: test["outcome"] for key, test in tests.items()}
        failures = {key: how_it_failed(test) for key, test in tests.items() if test["outcome"] == "failed"}
        yield Recorded(result["device"], tests=outcomes, failures=failures)


def _errors(snapshot: Snapshot) -> list[str]:
    """A driver's faults are outcomes to compare. Bad hardware is bad even if every node has it."""
    errors = [problem for problem in snapshot["problems"] if problem["severity"] == "error"]
    messages = [problem["message"] for problem in errors if problem["id"] != "selftest-failed"]
    for recorded in _devices(snapshot):
        for (suite, name), outcome in recorded.tests.items():
            if outcome == "failed" and suite in HARDWARE_SUITES:
                messages.append(f"{recorded.place} failed {suite}: {name}")
    return messages if snapshot["results"] or messages else ["it ran no test"]


KIND = Kind(
    command="selftest",
    shape={"seed": int, "results": [{"device": {"id": str, "name": str, "platform": str}, "tests": _TESTS}]},
    entries=_entries,
    devices=_devices,
    errors=_errors,
    has_tests=True,
)
