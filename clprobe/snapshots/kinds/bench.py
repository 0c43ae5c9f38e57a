"""What `bench --json` wrote."""

from collections import Counter
from collections.abc import Iterator

from clprobe.measure.bench import MEASURES
from clprobe.snapshots.kind import Entries, Kind, Recorded, Snapshot
from clprobe.snapshots.matching import Slots

_FIGURES = {measure.key: float | int | None for measure in MEASURES.values()}


def _entries(snapshot: Snapshot, slots: Slots) -> Entries:
    counts = Counter(map(str, slots.first_models([recorded.key for recorded in _devices(snapshot)])))
    yield ("devices",), ", ".join(f"{count}x {model}" for model, count in sorted(counts.items()))


def _devices(snapshot: Snapshot) -> Iterator[Recorded]:
    for result in snapshot["results"]:
        values = {name: result.get(measure.key) for name, measure in MEASURES.items()}
        figures = {name: value for name, value in values.items() if value and 1e-9 < value < 1e15}
        yield Recorded(result["device"], figures=figures)


KIND = Kind(
    command="bench",
    shape={"results": [{"device": {"id": str, "name": str, "platform": str}, **_FIGURES}]},
    entries=_entries,
    devices=_devices,
    has_figures=True,
)
