"""`check --prometheus`, for node_exporter's textfile collector."""

from collections.abc import Sequence

from clprobe.commands.check import Verdict
from clprobe.common.problems import Problem, has_error
from clprobe.common.text import visible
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
    made = [check for check in result.checks if not check.skipped]
    for check in sorted(made, key=lambda check: not check.ok):  # of two alike, the failure is kept
        own = labels[check.device] if check.device else ("", "", "")
        passed.labels(check.name, visible(check.subject or ""), *own).set(check.ok)
        if check.measure and check.found is not None:
            figures[check.measure].labels(*own).set(check.found / MEASURES[check.measure].scale)
    return generate_latest(registry)
