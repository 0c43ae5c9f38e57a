"""Asks NVIDIA's management library about its cards. It is a driver like any other, and may be missing."""

from collections.abc import Callable
from functools import cache
from typing import Any

import pynvml as nv

from clprobe.worker.child.channel import Refused, step
from clprobe.worker.replies import CardProcess, NvmlCard, NvmlSensors

_MOST_EVENTS = 1000  # in one request, as a broken card can send them without end
_LINK_FIELDS = (nv.NVML_FI_DEV_PCIE_COUNT_CORRECTABLE_ERRORS, nv.NVML_FI_DEV_PCIE_COUNT_FATAL_ERROR)


def cards() -> list[NvmlCard]:
    """Empty where NVML is not installed."""
    return [card.describe() for card in _updated()]


def sensors() -> list[NvmlSensors]:
    return [card.sensors() for card in _updated()]


def _updated() -> list["_Card"]:
    opened, events = _open()
    step("list", "reading the state of the cards")
    for _ in range(_MOST_EVENTS):
        if not (event := events and _ask(nv.nvmlEventSetWait_v2, events, 0)):
            break
        uuid = _uuid(_ask(nv.nvmlDeviceGetUUID, event.device))
        for card in opened:
            if card.uuid == uuid:
                card.xids.add(event.eventData)
    return opened


@cache
def _open() -> tuple[list["_Card"], object]:
    """Xid events reach only those who registered for them before."""
    step("load", "starting NVML")
    try:
        nv.nvmlInit()
        count = nv.nvmlDeviceGetCount()
    except nv.NVMLError as error:
        if error.value == nv.NVML_ERROR_LIBRARY_NOT_FOUND:
            return [], None
        raise Refused(str(error)) from None
    events = _ask(nv.nvmlEventSetCreate)
    return [_Card(index, events) for index in range(count)], events


def _ask(function: Callable[..., Any], *arguments: object) -> Any:
    """None where the card, the driver or this user cannot tell."""
    try:
        return function(*arguments)
    except nv.NVMLError:
        return None


def _uuid(text: str | None) -> str:
    return (text or "").removeprefix("GPU-")


class _Card:
    """It keeps its address, which NVML no longer gives once the card is lost."""

    def __init__(self, index: int, events: object) -> None:
        self.xids: set[int] = set()
        self._is_lost = False
        self._handle = self._call(nv.nvmlDeviceGetHandleByIndex, index)
        self.uuid = _uuid(self._ask(nv.nvmlDeviceGetUUID))
        pci = self._ask(nv.nvmlDeviceGetPciInfo)
        self._address = f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}.0" if pci else None
        if events:
            self._ask(nv.nvmlDeviceRegisterEvents, nv.nvmlEventTypeXidCriticalError, events)

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(*arguments)
        except nv.NVMLError as error:
            self._is_lost |= error.value == nv.NVML_ERROR_GPU_IS_LOST
            return None

    def _ask(self, function: Callable[..., Any], *arguments: object) -> Any:
        return self._call(function, self._handle, *arguments) if self._handle else None

    def _ask_either(self, newer: Callable[..., Any], older: str, *arguments: object) -> Any:
        """Old drivers lack the newer function, and NVIDIA is going to remove the older one."""
        answer = self._ask(newer, *arguments)
        return self._ask(getattr(nv, older, newer), *arguments) if answer is None else answer

    def sensors(self) -> NvmlSensors:
        reasons = self._ask_either(
            nv.nvmlDeviceGetCurrentClocksEventReasons, "nvmlDeviceGetCurrentClocksThrottleReasons"
        )
        return {
            "pci_address": self._address,
            "uuid": self.uuid,
            "xids": sorted(self.xids),
            "temperature": self._ask_either(
                nv.nvmlDeviceGetTemperatureV, "nvmlDeviceGetTemperature", nv.NVML_TEMPERATURE_GPU
            ),
            "power_mw": self._ask(nv.nvmlDeviceGetPowerUsage),
            "clock_mhz": self._ask(nv.nvmlDeviceGetClockInfo, nv.NVML_CLOCK_SM),
            "clock_reasons": reasons or 0,
            "performance_state": self._ask(nv.nvmlDeviceGetPerformanceState),
            "is_lost": self._is_lost,
        }

    def describe(self) -> NvmlCard:
        ask = self._ask
        memory, remapped = ask(nv.nvmlDeviceGetMemoryInfo), ask(nv.nvmlDeviceGetRemappedRows)
        corrected_rows, uncorrected_rows, is_pending, has_failed = remapped or (0, 0, 0, 0)
        link_errors, fatal_link_errors = map(
            _count, ask(nv.nvmlDeviceGetFieldValues, _LINK_FIELDS) or (None, None)
        )
        return {
            "memory": memory.total if memory else None,
            "free_memory": memory.free if memory else None,
            "processes": list(map(_process, ask(nv.nvmlDeviceGetComputeRunningProcesses) or ())),
            "compute_mode": ask(nv.nvmlDeviceGetComputeMode),
            "is_partitioned": bool((ask(nv.nvmlDeviceGetMigMode) or [0])[0]),
            "drives_display": bool(ask(nv.nvmlDeviceGetDisplayActive)),
            "bus_bits": ask(nv.nvmlDeviceGetMemoryBusWidth),
            "memory_mhz": ask(nv.nvmlDeviceGetMaxClockInfo, nv.NVML_CLOCK_MEM),
            "cores": ask(nv.nvmlDeviceGetNumGpuCores),
            "core_mhz": ask(nv.nvmlDeviceGetMaxClockInfo, nv.NVML_CLOCK_SM),
            "power_limit_mw": ask(nv.nvmlDeviceGetEnforcedPowerLimit),
            "default_power_limit_mw": ask(nv.nvmlDeviceGetPowerManagementDefaultLimit),
            "uncorrected_errors": self._memory_errors(nv.NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
            "corrected_errors": self._memory_errors(nv.NVML_MEMORY_ERROR_TYPE_CORRECTED),
            "remapped_rows": corrected_rows + uncorrected_rows if remapped else None,
            "repair_pending": bool(is_pending or ask(nv.nvmlDeviceGetRetiredPagesPendingStatus)),
            "repair_failed": bool(has_failed),
            "link_replays": ask(nv.nvmlDeviceGetPcieReplayCounter),
            "link_errors": link_errors,
            "fatal_link_errors": fatal_link_errors,
            **self.sensors(),  # last, as any of the others may find the card lost
        }

    def _memory_errors(self, kind: int) -> Any:
        return self._ask(nv.nvmlDeviceGetTotalEccErrors, kind, nv.NVML_VOLATILE_ECC)


def _count(field: Any) -> int | None:
    if field is None or field.nvmlReturn != nv.NVML_SUCCESS:
        return None
    return int(
        field.value.uiVal if field.valueType == nv.NVML_VALUE_TYPE_UNSIGNED_INT else field.value.ullVal
    )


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
