"""`check --prometheus`, for node_exporter's textfile collector."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from clprobe.commands.check import Verdict
from clprobe.common.problems import Problem, has_error
from clprobe.common.text import visible
from clprobe.devices.cards.state import COUNTERS
from clprobe.devices.cards.watch import CardHistory
from clprobe.measure.bench import MEASURES

# Prometheus wants base units.
_FIGURES = {
    "memory": "memory_bandwidth_bytes_per_second",
    "fp32": "fp32_operations_per_second",
    "fp64": "fp64_operations_per_second",
    "to_device": "transfer_to_device_bytes_per_second",
    "from_device": "transfer_from_device_bytes_per_second",
    "launch": "launch_latency_seconds",
}
_DEVICE_LABELS = ("device", "model", "pci_address")
_NO_DEVICE = ("", "", "")
_OF_CARDS: dict[str, tuple[str, Callable[[CardHistory], float | None]]] = {
    **{name: (f"Each {noun} so far.", attrgetter(f"after.{name}")) for name, noun in COUNTERS.items()},
    "peak_temperature_celsius": ("The highest during the run.", attrgetter("peak_temperature")),
    "peak_power_watts": ("The highest during the run.", attrgetter("peak_power_w")),
    "free_memory_bytes": ("Before the run.", attrgetter("before.free_memory")),
}


def of_check(result: Verdict, problems: Sequence[Problem]) -> bytes:
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry = CollectorRegistry()

    def gauge(name: str, help: str, *labels: str) -> Gauge:
        return Gauge(name, help, labels, namespace="clprobe", registry=registry)

    gauge("check_success", "Whether the machine passed.").set(bool(result.checks) and not has_error(problems))
    gauge("check_warnings", "How many warnings there were.").set(
        sum(problem.severity == "warning" for problem in problems)
    )
    gauge("check_timestamp_seconds", "When the run ended.").set_to_current_time()
    gauge("check_duration_seconds", "How long it took.").set(result.seconds)
    passed = gauge("check_passed", "Whether one check passed.", "check", "subject", *_DEVICE_LABELS)
    measured = {check.measure for check in result.checks if check.found is not None}
    figures = {
        name: gauge(_FIGURES[name], f"{row.label}.", *_DEVICE_LABELS)
        for name, row in MEASURES.items()
        if name in measured
    }
    labels = {
        device.id: (device.id, visible(device.name), device.pci_address or "") for device in result.devices
    }
    skipped = gauge("check_skipped", "A check that tested nothing.", "check", "subject", *_DEVICE_LABELS)
    for check in sorted(result.checks, key=lambda check: not check.ok):  # of two alike, the failure is kept
        device = labels.get(check.device or "", _NO_DEVICE)
        outcome = skipped if check.skipped else passed
        outcome.labels(check.name, visible(check.subject or ""), *device).set(check.ok)
        if check.measure and check.found is not None and not check.skipped:
            figures[check.measure].labels(*device).set(check.found / MEASURES[check.measure].scale)
    reported = gauge("problem", "How often it was reported.", "id", "severity", "allowed", *_DEVICE_LABELS)
    for problem in problems:
        device = labels.get(problem.device, _NO_DEVICE)
        reported.labels(problem.id, problem.severity, str(problem.allowed).lower(), *device).inc()
    for name, (help, read) in _OF_CARDS.items():
        of_cards = gauge(f"card_{name}", help, *_DEVICE_LABELS)
        for card in result.cards:
            if (value := read(card)) is not None:
                of_cards.labels(*labels[card.device.id]).set(value)
    return generate_latest(registry)
