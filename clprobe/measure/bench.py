"""The measures that show a degraded device."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from clprobe.common.problems import Problem
from clprobe.devices.model import Device
from clprobe.doctor.remedies import device_failure
from clprobe.measure import vecadd
from clprobe.worker.faults import DriverFault


@dataclass(frozen=True)
class Measure:
    key: str
    label: str
    unit: str
    scale: float


MEASURES = {
    "memory": Measure("memory_gb_s", "Memory bandwidth", "GB/s", 1e-9),
    "fp32": Measure("fp32_gflops", "fp32 peak", "GFLOPS", 1e-9),
    "fp64": Measure("fp64_gflops", "fp64 peak", "GFLOPS", 1e-9),
    "to_device": Measure("to_device_gb_s", "Transfer to device", "GB/s", 1e-9),
    "from_device": Measure("from_device_gb_s", "Transfer from device", "GB/s", 1e-9),
    "launch": Measure("launch_us", "Launch latency", "us", 1e6),
}

_GPU_BUFFER, _CPU_BUFFER, _TRANSFER_BUFFER = 2 << 30, 512 << 20, 64 << 20


@dataclass(frozen=True)
class Figure:
    median: float
    low: float  # the quartiles
    high: float
    samples: int
    width: int | None


@dataclass(frozen=True)
class Result:
    device: Device
    figures: dict[str, Figure]
    failures: dict[str, Problem]
    unsupported: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not self.failures


def run(
    device: Device,
    names: Sequence[str],
    on_measure: Callable[[str], None] | None = None,
) -> Result:
    worker = device.worker
    figures, failures = {}, {}
    has_fp64 = "cl_khr_fp64" in device.extensions
    unsupported = tuple(name for name in names if name == "fp64" and not has_fp64)
    for name in (name for name in names if name not in unsupported):
        if on_measure:
            on_measure(name)
        settings: dict[str, Any] = {"size": _buffer_size(device, name), "is_cpu": "cpu" in device.types}
        try:
            reply = worker.call("bench.measure", address=device.address, name=name, **settings)
        except DriverFault as fault:
            worker.discard()
            failures[name] = device_failure(device, fault)
            if fault.kind == "hung":
                break  # each further measure would cost a timeout
            continue
        if "wrong" in reply:
            failures[name] = vecadd.wrong_result(f"{device.title} computed wrongly: {reply['wrong']}")
        else:
            low, median, high = (
                each * MEASURES[name].scale for each in statistics.quantiles(reply["samples"])
            )
            figures[name] = Figure(median, low, high, len(reply["samples"]), reply.get("width"))
    return Result(device, figures, failures, unsupported)


def _buffer_size(device: Device, name: str) -> int:
    """Well past the caches, yet leaving most of the memory to whoever else uses it."""
    shares_host = vecadd.uses_host_memory(device)
    # Drivers under-report caches: an H100 gives 4 MiB for its 50.
    cache = device.get("CL_DEVICE_GLOBAL_MEM_CACHE_SIZE") or 0
    wanted = (
        max(8 * cache, _CPU_BUFFER if shares_host else _GPU_BUFFER) if name == "memory" else _TRANSFER_BUFFER
    )
    limits = [wanted, device.get("CL_DEVICE_MAX_MEM_ALLOC_SIZE"), (device.memory or 0) // 4]
    if shares_host or name != "memory":
        limits.append(vecadd.free_host_memory() // 4)
    return int(min(limit for limit in limits if limit))
