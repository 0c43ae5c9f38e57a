"""What only calls to Windows tell: the devices that it has now, and what kind of process one is.

The registry alone also keeps the devices that were taken out long ago.
"""

import ctypes
import sys
import uuid
from collections.abc import Iterator
from ctypes import byref, wintypes
from typing import NamedTuple

from clprobe.host.records import NEEDS_RESTART

assert sys.platform == "win32"

DISPLAY_ADAPTERS = "4d36e968-e325-11ce-bfc1-08002be10318"
SOFTWARE_COMPONENTS = "5c4c3332-344d-483c-8739-259e934c9cc8"

_PRESENT = 0x2
_RESTART_FLAG = 0x100  # DN_NEED_RESTART: the device runs, but with its old driver
_DESCRIPTION, _HARDWARE_ID, _SERVICE, _DRIVER, _BUS, _ADDRESS = 0x0, 0x1, 0x4, 0x9, 0x15, 0x1C

_setup = ctypes.WinDLL("setupapi")
_setup.SetupDiGetClassDevsW.restype = wintypes.HANDLE


class _Entry(ctypes.Structure):  # SP_DEVINFO_DATA
    _fields_ = (
        ("size", wintypes.DWORD),
        ("class_id", ctypes.c_byte * 16),
        ("node", wintypes.DWORD),
        ("reserved", ctypes.c_size_t),
    )


class PresentDevice(NamedTuple):
    name: str
    hardware_id: str
    service: str
    driver_key: str  # below HKEY_LOCAL_MACHINE; empty if it has no driver
    pci_address: str
    problem_code: int


def of_class(class_id: str) -> Iterator[PresentDevice]:
    devices = wintypes.HANDLE(_setup.SetupDiGetClassDevsW(uuid.UUID(class_id).bytes_le, None, None, _PRESENT))
    entry, index = _Entry(size=ctypes.sizeof(_Entry)), 0
    try:
        while _setup.SetupDiEnumDeviceInfo(devices, index, byref(entry)):
            yield _described(devices, entry)
            index += 1
    finally:
        _setup.SetupDiDestroyDeviceInfoList(devices)


def _described(devices: wintypes.HANDLE, entry: _Entry) -> PresentDevice:
    def read(code: int, value: ctypes.Array[ctypes.c_wchar] | wintypes.DWORD) -> bool:
        room = ctypes.sizeof(value)
        return bool(
            _setup.SetupDiGetDeviceRegistryPropertyW(
                devices, byref(entry), code, None, byref(value), room, None
            )
        )

    def text(code: int) -> str:
        value = ctypes.create_unicode_buffer(4096)
        return value.value if read(code, value) else ""

    bus, address, flags, problem = (wintypes.DWORD() for _ in range(4))
    is_on_pci = text(_HARDWARE_ID).upper().startswith("PCI") and read(_BUS, bus) and read(_ADDRESS, address)
    slot, function = divmod(address.value, 1 << 16)
    ctypes.WinDLL("cfgmgr32").CM_Get_DevNode_Status(byref(flags), byref(problem), entry.node, 0)
    return PresentDevice(
        name=text(_DESCRIPTION),
        hardware_id=text(_HARDWARE_ID).upper(),
        service=text(_SERVICE),
        driver_key=text(_DRIVER) and rf"SYSTEM\CurrentControlSet\Control\Class\{text(_DRIVER)}",
        pci_address=f"0000:{bus.value:02x}:{slot:02x}.{function}" if is_on_pci else "",
        problem_code=problem.value or (NEEDS_RESTART if flags.value & _RESTART_FLAG else 0),
    )


def is_administrator() -> bool:
    return bool(ctypes.WinDLL("shell32").IsUserAnAdmin())


def is_service(pid: int) -> bool:
    session = ctypes.c_ulong(1)
    return (
        bool(ctypes.WinDLL("kernel32").ProcessIdToSessionId(pid, ctypes.byref(session))) and not session.value
    )
