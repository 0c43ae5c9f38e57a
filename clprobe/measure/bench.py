"""The measures that show a degraded device."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.measure import room
from clprobe.worker.client import Cancelled
from clprobe.worker.faults import Fault

_LATENCY_NOISE_US = 10  # about what waking a host thread costs, on a core that has gone to sleep


@dataclass(frozen=True)
class Measure:
    key: str
    label: str
    unit: str
    scale: float

    @property
    def is_a_time(self) -> bool:
        return self.unit == "us"

    def is_worse(self, figure: float, reference: float, tolerance: float) -> bool:
        """By more than the tolerance, which is in percent."""
        if self.is_a_time:
            return figure > reference + max(reference * tolerance / 100, _LATENCY_NOISE_US)
        return figure < reference * (1 - tolerance / 100)


MEASURES = {
    "memory": Measure("memory_gb_s", "Memory bandwidth", "GB/s", 1e-9),
    "fp32": Measure("fp32_gflops", "fp32 peak", "GFLOPS", 1e-9),
    "fp64": Measure("fp64_gflops", "fp64 peak", "GFLOPS", 1e-9),
    "to_device": Measure("to_device_gb_s", "Transfer to device", "GB/s", 1e-9),
    "from_device": Measure("from_device_gb_s", "Transfer from device", "GB/s", 1e-9),
    "launch": Measure("launch_us", "Launch latency", "us", 1e6),
}

_GPU_BUFFER = 2 << 30
_CPU_BUFFER = 512 << 20
_TRANSFER_BUFFER = 64 << 20
_MOST_OF_THE_FREE = 0.75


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
    failures: dict[str, Fault | str]  # a fault, or what the device got wrong
    unsupported: tuple[str, ...]
    interrupted: Sequence[str] = ()  # the measures that a signal kept from ending
    limits: Mapping[str, float] = field(default_factory=dict)  # of the hardware, where they are known

    @property
    def ok(self) -> bool:
        return not self.failures and not self.interrupted


def run(
    connection: Connection, names: Sequence[str], on_measure: Callable[[str], None] = lambda name: None
) -> Result:
    device = connection.device
    figures: dict[str, Figure] = {}
    failures: dict[str, Fault | str] = {}
    unsupported = ("fp64",) if "fp64" in names and "cl_khr_fp64" not in device.extensions else ()
    supported = [name for name in names if name not in unsupported]
    for index, name in enumerate(supported):
        on_measure(name)
        try:
            measured = connection.measure(name, buffer_size(connection, name)).value
        except Cancelled:
            return Result(device, figures, failures, unsupported, supported[index:])
        except Fault as fault:
            failures[name] = fault
            if fault.kind == "hung":
                break  # each further measure would cost a timeout
            continue
        if "wrong" in measured:
            failures[name] = f"computed incorrectly: {measured['wrong']}"
        else:
            samples = [sample * MEASURES[name].scale for sample in measured["samples"]]
            low, median, high = statistics.quantiles(samples)
            figures[name] = Figure(median, low, high, len(samples), measured.get("width"))
    return Result(device, figures, failures, unsupported)


def buffer_size(connection: Connection, name: str) -> int:
    """Well past the caches, yet leaving most of the memory to whoever else uses it."""
    shares_host = room.uses_host_memory(connection)
    wanted = _TRANSFER_BUFFER
    if name == "memory":
        # Drivers under-report caches: an H100 gives 4 MiB for its 50.
        cache: int = connection.value("CL_DEVICE_GLOBAL_MEM_CACHE_SIZE") or 0
        wanted = max(8 * cache, _CPU_BUFFER if shares_host else _GPU_BUFFER)
        if free := room.free_memory(connection, room.card_with_context(connection)):
            wanted = min(wanted, max(int(free * _MOST_OF_THE_FREE), room.SMALLEST_LIMIT))
    if shares_host or name != "memory":
        wanted = min(wanted, room.free_host_memory() // 4)
    return min(wanted, room.largest_buffer(connection, share=4))
