"""Asks NVIDIA's management library about its cards. It is a driver like any other, and may be missing."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import pynvml as nv

from clprobe.worker.child.channel import Refused, step
from clprobe.worker.replies import CardProcess, NvmlCard, NvmlSensors

_MOST_EVENTS = 1000  # in one request, as a broken card can send them without end
# As numbers, since an old nvidia-ml-py may lack their names.
_RECOVERY_ACTION_FIELD = 230
_RESET_ACTION = 1
# pynvml raises the second, which has no code, where the driver lacks a versioned function.
_NO_ANSWER = (nv.NVMLError, nv.NVMLLibraryMismatchError)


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
    except _NO_ANSWER:
        return None


def _code(error: Exception) -> int:
    return int(getattr(error, "value", nv.NVML_ERROR_FUNCTION_NOT_FOUND))


def _gives_unknown_error(function: Callable[..., Any], *arguments: object) -> bool:
    try:
        function(*arguments)
    except _NO_ANSWER as error:
        return bool(_code(error) == nv.NVML_ERROR_UNKNOWN)
    return False


def _uuid(text: str | None) -> str:
    return (text or "").removeprefix("GPU-")


class _Card:
    """It keeps its address, which NVML no longer gives once the card is lost."""

    def __init__(self, index: int, events: object) -> None:
        self.xids: set[int] = set()
        self._index = index
        self._errors: set[int] = set()  # that NVML has answered with
        self._handle = self._call(nv.nvmlDeviceGetHandleByIndex, index)
        self.uuid = _uuid(self._ask(nv.nvmlDeviceGetUUID))
        pci = self._ask(nv.nvmlDeviceGetPciInfo)
        self._address = f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}.0" if pci else None
        if events:
            self._ask(nv.nvmlDeviceRegisterEvents, nv.nvmlEventTypeXidCriticalError, events)

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(*arguments)
        except _NO_ANSWER as error:
            self._errors.add(_code(error))
            return None

    def _is_lost(self) -> bool:
        """Off the bus, a card often gives only "unknown error". A sound one may too, for some sensors."""
        if nv.NVML_ERROR_GPU_IS_LOST in self._errors:
            return True
        if not self._handle:
            return bool(self._errors & {nv.NVML_ERROR_UNKNOWN, nv.NVML_ERROR_RESET_REQUIRED})
        questions = nv.nvmlDeviceGetMemoryInfo, nv.nvmlDeviceGetPerformanceState, nv.nvmlDeviceGetPowerUsage
        return nv.NVML_ERROR_UNKNOWN in self._errors and (
            _gives_unknown_error(nv.nvmlDeviceGetHandleByIndex, self._index)
            or all(_gives_unknown_error(question, self._handle) for question in questions)
        )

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
            "is_lost": self._is_lost(),
        }

    def describe(self) -> NvmlCard:
        ask = self._ask
        memory, remapped = ask(nv.nvmlDeviceGetMemoryInfo), ask(nv.nvmlDeviceGetRemappedRows)
        corrected_rows, uncorrected_rows, is_pending, has_failed = remapped or (0, 0, 0, 0)
        pages = self._field(nv.NVML_FI_DEV_RETIRED_SBE), self._field(nv.NVML_FI_DEV_RETIRED_DBE)
        is_unrepairable = getattr(nv, "nvmlDeviceGetUnrepairableMemoryFlag_v1", None)
        return {
            "memory": memory.total if memory else None,
            "free_memory": memory.free if memory else None,
            "processes": self._processes(),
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
            "uncorrected_rows": uncorrected_rows,
            "retired_pages": None if pages == (None, None) else sum(filter(None, pages)),
            "repair_pending": bool(is_pending or ask(nv.nvmlDeviceGetRetiredPagesPendingStatus)),
            "repair_failed": bool(has_failed or (is_unrepairable and ask(is_unrepairable))),
            "link_replays": ask(nv.nvmlDeviceGetPcieReplayCounter),
            "link_errors": self._field(nv.NVML_FI_DEV_PCIE_COUNT_CORRECTABLE_ERRORS),
            "fatal_link_errors": self._field(nv.NVML_FI_DEV_PCIE_COUNT_FATAL_ERROR),
            "recovery_action": self._recovery_action(),
            **self.sensors(),  # last, as any of the others may find the card lost
        }

    def _field(self, number: int) -> int | None:
        """One at a time, so that a field which the driver does not know costs no other."""
        fields = self._ask(nv.nvmlDeviceGetFieldValues, [number])
        return _count(fields[0]) if fields else None

    def _recovery_action(self) -> int | None:
        """A driver without the field asks for a reset with an error code."""
        action = self._field(_RECOVERY_ACTION_FIELD)
        return _RESET_ACTION if action is None and nv.NVML_ERROR_RESET_REQUIRED in self._errors else action

    def _processes(self) -> list[CardProcess]:
        """Windows lists every desktop program as one that both computes and draws, with no memory figure."""
        computing = self._ask(nv.nvmlDeviceGetComputeRunningProcesses) or ()
        drawing = self._ask(nv.nvmlDeviceGetGraphicsRunningProcesses) or ()
        desktop = {process.pid for process in drawing if process.usedGpuMemory is None}
        return [_process(process) for process in computing if process.pid not in desktop]

    def _memory_errors(self, kind: int) -> Any:
        return self._ask(nv.nvmlDeviceGetTotalEccErrors, kind, nv.NVML_VOLATILE_ECC)


def _count(field: Any) -> int | None:
    if field.nvmlReturn != nv.NVML_SUCCESS:
        return None
    return int(
        field.value.uiVal if field.valueType == nv.NVML_VALUE_TYPE_UNSIGNED_INT else field.value.ullVal
    )


def _process(process: Any) -> CardProcess:
    try:
        name = _ask(nv.nvmlSystemGetProcessName, process.pid) or ""
    except UnicodeDecodeError:
        name = ""
    # A title may hold the whole command line, secrets included. A Windows path may hold spaces.
    on_windows = re.match(r"([a-z]:)?\\.*?\.exe\b", name, re.IGNORECASE)
    path = on_windows[0] if on_windows else name.split(" ")[0]
    return {"pid": process.pid, "name": re.split(r"[/\\]", path)[-1], "memory": process.usedGpuMemory}
