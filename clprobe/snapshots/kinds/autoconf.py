"""What `autoconf --json` wrote."""

from collections.abc import Iterator

from clprobe.snapshots.kind import EACH_DEVICE, Entries, Key, Kind, Maybe, Recorded, Snapshot
from clprobe.snapshots.matching import Slots

_DEVICE_KEYS = ("name", "vendor", "type", "platform", "version", "driver_version")
_DEVICE = {"name": str, "platform": str}
_PROBES = [{"name": str, "macro": str, "outcome": str}]


def _entries(snapshot: Snapshot, slots: Slots) -> Entries:
    yield ("options",), snapshot.get("options")
    for key in _DEVICE_KEYS:
        yield ("device", key), (snapshot["device"] or {}).get(key)
    yield from _answers((), snapshot)
    # Above are only the best device and the weakest answers. Under --all-devices, much hides behind those.
    results = _results(snapshot)
    models = [
        (str(Recorded(result["device"]).model), result["device"].get("pci_address")) for result in results
    ]
    for slot, result in zip(slots.assign(EACH_DEVICE, models), results, strict=True):
        path = EACH_DEVICE, f"device {slot}"
        yield path, slots.first_name(EACH_DEVICE, slot)
        for key in _DEVICE_KEYS:
            yield (*path, key), result["device"].get(key)
        yield from _answers(path, result)


def _answers(path: Key, owner: Snapshot) -> Entries:
    for probe in owner["probes"]:
        needs = f" with {probe['needs']}" if probe.get("needs") else ""
        yield (*path, probe["macro"]), probe["outcome"] + needs


def _results(snapshot: Snapshot) -> list[Snapshot]:
    results = snapshot.get("results") or [snapshot]  # older ones have none
    return [result for result in results if result["device"]]


def _devices(snapshot: Snapshot) -> Iterator[Recorded]:
    for result in _results(snapshot):
        passed = {
            probe["name"]: probe.get("needs") or "" for probe in result["probes"] if probe["outcome"] == "yes"
        }
        yield Recorded(result["device"], probes=passed)


KIND = Kind(
    command="autoconf",
    shape={
        "device": Maybe(_DEVICE),
        "probes": _PROBES,
        "results": Maybe([{"device": _DEVICE, "probes": _PROBES}]),
    },
    entries=_entries,
    devices=_devices,
)
