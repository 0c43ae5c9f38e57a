"""What `selftest --json` wrote."""

from collections import defaultdict
from collections.abc import Iterator

from clprobe.snapshots.kind import Entries, Kind, Recorded, Snapshot
from clprobe.snapshots.matching import Slots

HARDWARE_SUITES = ("memory", "stress")
_TESTS = [{"suite": str, "name": str, "outcome": str}]


def _entries(snapshot: Snapshot, slots: Slots) -> Entries:
    yield ("seed",), snapshot["seed"]
    by_platform = defaultdict(list)
    for recorded in _devices(snapshot):
        by_platform[recorded.model.platform].append(recorded)
    for platform, devices in by_platform.items():
        numbers = slots.assign(platform, [device.model.name for device in devices])
        for slot, recorded in zip(numbers, devices, strict=True):
            path = platform, f"device {slot}"
            yield path, slots.first_name(platform, slot)
            for (suite, name), outcome in recorded.tests.items():
                yield (*path, f"{suite}: {name}"), outcome


def _devices(snapshot: Snapshot) -> Iterator[Recorded]:
    for result in snapshot["results"]:
        tests = {(test["suite"], test["name"]): test["outcome"] for test in result["tests"]}
        yield Recorded(result["device"], tests=tests)


def _errors(snapshot: Snapshot) -> list[str]:
    """A driver's faults are outcomes to compare. Bad hardware is bad even if every node has it."""
    errors = [problem for problem in snapshot["problems"] if problem["severity"] == "error"]
    messages = [problem["message"] for problem in errors if problem["id"] != "selftest-failed"]
    for recorded in _devices(snapshot):
        for (suite, name), outcome in recorded.tests.items():
            if outcome == "failed" and suite in HARDWARE_SUITES:
                messages.append(f"{recorded.location} failed {suite}: {name}")
    return messages if snapshot["results"] or messages else ["it ran no test"]


KIND = Kind(
    command="selftest",
    shape={"seed": int, "results": [{"device": {"id": str, "name": str, "platform": str}, "tests": _TESTS}]},
    entries=_entries,
    devices=_devices,
    errors=_errors,
    has_tests=True,
)
