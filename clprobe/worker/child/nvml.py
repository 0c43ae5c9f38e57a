"""Asks NVIDIA's management library about its cards. It is a driver like any other, and may be missing."""

from collections.abc import Callable
from typing import Any

import pynvml as nv

from clprobe.worker.child.channel import Refused, step
from clprobe.worker.replies import CardProcess, NvmlCard


def cards() -> list[NvmlCard]:
    step("load", "starting NVML")
    try:
        nv.nvmlInit()
        count = nv.nvmlDeviceGetCount()
    except nv.NVMLError as error:
        raise Refused(f"NVML: error {error.value}") from None
    step("list", "reading the state of the cards")
    handles = (_ask(nv.nvmlDeviceGetHandleByIndex, index) for index in range(count))
    return [_describe(handle) for handle in handles if handle]


def _ask(function: Callable[..., Any], *arguments: object) -> Any:
    """None where the card, the driver or this user cannot tell."""
    try:
        return function(*arguments)
    except nv.NVMLError:
        return None


def _describe(card: object) -> NvmlCard:
    pci, memory = _ask(nv.nvmlDeviceGetPciInfo, card), _ask(nv.nvmlDeviceGetMemoryInfo, card)
    reasons = _ask(nv.nvmlDeviceGetCurrentClocksThrottleReasons, card) or 0
    remapped = _ask(nv.nvmlDeviceGetRemappedRows, card) or (0, 0, 0, 0)
    return {
        "pci_address": f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}.0" if pci else None,
        "uuid": (_ask(nv.nvmlDeviceGetUUID, card) or "").removeprefix("GPU-"),
        "memory": memory.total if memory else None,
        "free_memory": memory.free if memory else None,
        "processes": list(map(_process, _ask(nv.nvmlDeviceGetComputeRunningProcesses, card) or ())),
        "compute_mode": _ask(nv.nvmlDeviceGetComputeMode, card),
        "is_partitioned": bool((_ask(nv.nvmlDeviceGetMigMode, card) or [0])[0]),
        "drives_display": bool(_ask(nv.nvmlDeviceGetDisplayActive, card)),
        "bus_bits": _ask(nv.nvmlDeviceGetMemoryBusWidth, card),
        "memory_mhz": _ask(nv.nvmlDeviceGetMaxClockInfo, card, nv.NVML_CLOCK_MEM),
        "cores": _ask(nv.nvmlDeviceGetNumGpuCores, card),
        "core_mhz": _ask(nv.nvmlDeviceGetMaxClockInfo, card, nv.NVML_CLOCK_SM),
        "temperature": _ask(nv.nvmlDeviceGetTemperature, card, nv.NVML_TEMPERATURE_GPU),
        "clock_reasons": reasons,
        "power_limit_mw": _ask(nv.nvmlDeviceGetEnforcedPowerLimit, card),
        "default_power_limit_mw": _ask(nv.nvmlDeviceGetPowerManagementDefaultLimit, card),
        "uncorrected_errors": _ask(
            nv.nvmlDeviceGetTotalEccErrors, card, nv.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, nv.NVML_VOLATILE_ECC
        ),
        "repair_pending": bool(remapped[2] or _ask(nv.nvmlDeviceGetRetiredPagesPendingStatus, card)),
        "repair_failed": bool(remapped[3]),
    }


def _process(process: Any) -> CardProcess:
    try:
        name = _ask(nv.nvmlSystemGetProcessName, process.pid) or ""
    except UnicodeDecodeError:
        name = ""
    # A title may hold the whole command line, secrets included.
    return {
        "pid": process.pid,
        "name": name.split(" ")[0].rpartition("/")[2],
        "memory": process.usedGpuMemory,
    }
