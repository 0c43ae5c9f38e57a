"""What `autoconf --json` wrote."""

from collections.abc import Iterator

from clprobe.snapshots.kind import Entries, Kind, Recorded, Snapshot
from clprobe.snapshots.matching import Slots

_DEVICE_KEYS = ("name", "vendor", "type", "platform", "version", "driver_version")


def _entries(snapshot: Snapshot, slots: Slots) -> Entries:
    yield ("options",), snapshot.get("options")
    for key in _DEVICE_KEYS:
        yield ("device", key), (snapshot["device"] or {}).get(key)
    for probe in snapshot["probes"]:
        yield (probe["macro"],), probe["outcome"] + (f" with {probe['needs']}" if probe.get("needs") else "")


def _devices(snapshot: Snapshot) -> Iterator[Recorded]:
    for result in snapshot.get("results") or [snapshot]:  # older ones have no results
        passed = {
            probe["name"]: probe.get("needs") or "" for probe in result["probes"] if probe["outcome"] == "yes"
        }
        if result["device"]:
            yield Recorded(result["device"], probes=passed)


KIND = Kind(
    command="autoconf",
    shape={"device": dict | None, "probes": [{"macro": str, "outcome": str}]},
    entries=_entries,
    devices=_devices,
)
