"""Loads the drivers and the ICD loader, and hands out platform and device handles."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import byref, c_char_p, c_size_t, c_uint, c_uint64, c_void_p

from clprobe.worker.child import libraries
from clprobe.worker.child.channel import Refused, check, step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from clprobe.worker.replies import Loaded, LoaderFacts

_ALL_TYPES = c_uint64(0xFFFFFFFF)
_NONE_FOUND = (-1, -1001)  # CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR
_MOST_HANDLES = 4096
_ICD2_TAG = int.from_bytes(b"OPENCL31")
_LOADER_VERSION = 2  # CL_ICDL_VERSION
_LOADER_NAME = 3  # CL_ICDL_NAME


class _State:
    libraries: tuple[str, ...] = ()
    loader_path: str | None = None
    users_folder: str | None = None
    api: ctypes.CDLL | None = None
    platforms: list[int] | None = None


_opened: list[tuple[int | None, str]] = []
_devices: dict[int, list[int]] = {}


def configure(drivers: tuple[str, ...], loader_path: str | None, users_folder: str | None) -> None:
    _State.libraries, _State.loader_path, _State.users_folder = drivers, loader_path, users_folder


def users_folder() -> str:
    """The working folder of the command, if this child works in another."""
    return _State.users_folder or ""


def api() -> ctypes.CDLL:
    if _State.api is None:
        step("load", "loading the OpenCL loader")
        try:
            _State.api = ctypes.CDLL(_State.loader_path or _pyopencl_loader())
        except OSError as error:
            raise Refused(str(error)) from None
    return _State.api


def _pyopencl_loader() -> str:
    """The loader that pyopencl links, so that handles from here are good there."""
    package = next(
        (path for entry in sys.path if os.path.isdir(path := os.path.join(entry, "pyopencl"))), None
    )
    if not package:
        raise Refused("pyopencl is not installed")
    if sys.platform == "win32":
        return _file_in(f"{package}.libs", "opencl", ".dll") or "OpenCL.dll"  # the wheel has its own
    # Symbols looked up in its extension module come from that loader.
    return _file_in(package, "_cl.", ".so") or package


def _file_in(folder: str, start: str, end: str) -> str:
    names = os.listdir(folder) if os.path.isdir(folder) else ()
    matching = [name for name in names if name.lower().startswith(start) and name.endswith(end)]
    return os.path.join(folder, matching[0]) if matching else ""


def platforms() -> list[int]:
    if _State.platforms is None:
        library = api()
        for name in _State.libraries:
            step("load", "loading its library" if len(_State.libraries) == 1 else f"loading {name}")
            _opened.append(libraries.load(name))
        step("list", "listing its platforms")
        if sys.platform == "win32" and _State.libraries:
            _State.platforms = [platform for opened, _ in _opened for platform in _driver_platforms(opened)]
        else:
            _State.platforms = _handles("clGetPlatformIDs", library.clGetPlatformIDs)
    return _State.platforms


def _driver_platforms(library: int | None) -> list[int]:
    """Windows's loader cannot be shown one driver, so the driver is asked. Its other calls only pass on."""
    entry = libraries.symbol(library, b"clGetExtensionFunctionAddress") if library else None
    if not (address := _extension(entry, b"clIcdGetPlatformIDsKHR")):
        return []
    listed = _handles(
        "clIcdGetPlatformIDsKHR", ctypes.CFUNCTYPE(ctypes.c_int, c_uint, c_void_p, c_void_p)(address)
    )
    for platform in listed:
        table = c_void_p.from_address(platform).value or 0
        tag, second_entry = (c_void_p * 2).from_address(table)
        if tag != _ICD2_TAG:
            continue
        # Under cl_khr_icd 2 the loader follows a pointer that it has set itself.
        if second_entry and (setter := _extension(entry, b"clIcdSetPlatformDispatchDataKHR")):
            ctypes.CFUNCTYPE(ctypes.c_int, c_void_p, c_void_p)(setter)(platform, table)
        else:  # it has no table for older loaders, so the loader must start after all
            _handles("clGetPlatformIDs", api().clGetPlatformIDs)
    return listed


def devices(platform: int) -> list[int]:
    if platform not in _devices:
        owner = handle((platform,))
        step("list", "listing its devices")
        _devices[platform] = _handles("clGetDeviceIDs", api().clGetDeviceIDs, owner, _ALL_TYPES)
    return _devices[platform]


def handle(address: tuple[int, ...]) -> c_void_p:
    """The platform at `(platform,)` or the device at `(platform, device)`."""
    handles = platforms() if len(address) == 1 else devices(address[0])
    return c_void_p(handles[address[-1]])


def _handles(call: str, function: Callable[..., int], *leading: object) -> list[int]:
    count = c_uint(0)
    status = function(*leading, c_uint(0), None, byref(count))
    if status in _NONE_FOUND or not (status or count.value):
        return []
    check(status, call)
    if count.value > _MOST_HANDLES:
        raise Refused(f"{call}: it claims {count.value} entries")
    handles = (c_void_p * count.value)()
    check(function(*leading, count, handles, None), call)
    listed = [entry for entry in handles if entry]
    # A library of ours is named in two variables, to suit every loader, and some loaders read both.
    return list(dict.fromkeys(listed)) if _State.libraries else listed


def load() -> Loaded:
    """Load the driver, and report why a loader would skip it, as loaders do so silently."""
    count = len(platforms())
    opened, error = _opened[0] if _opened else (None, "")
    entry = libraries.symbol(opened, b"clGetExtensionFunctionAddress") if opened else None
    facts: Loaded = {
        "platforms": count,
        "path": libraries.file_of(entry) if entry else "",
        "defect": "",
        "detail": "",
    }
    if count or not _opened:
        return facts
    if not opened:
        return {**facts, "defect": "unloadable", "detail": error}
    if libraries.symbol(opened, b"clIcdGetPlatformIDsKHR") or _extension(entry, b"clIcdGetPlatformIDsKHR"):
        return facts
    is_loader = entry and libraries.symbol(opened, b"clGetPlatformIDs")
    return {**facts, "defect": "loader" if is_loader else "no-icd"}


def describe() -> LoaderFacts:
    """The loader's file, and its name and version where it tells them."""
    entry = ctypes.cast(api().clGetExtensionFunctionAddress, c_void_p).value
    path = libraries.file_of(entry) if entry else ""
    if sys.platform == "win32":  # there the question would start every driver
        return {"path": path, "name": "ICD loader", "version": "", "has_plain_name": None}
    address = _extension(entry, b"clGetICDLoaderInfoOCLICD")

    def ask(code: int) -> str:
        text = ctypes.create_string_buffer(256)
        signature = ctypes.CFUNCTYPE(ctypes.c_int, c_uint, c_size_t, c_void_p, c_void_p)
        answered = address and signature(address)(code, len(text), text, None) == 0
        return os.fsdecode(text.value) if answered else ""

    has_plain_name = bool(libraries.load("libOpenCL.so")[0]) if _State.loader_path else None
    return {
        "path": path,
        "name": ask(_LOADER_NAME),
        "version": ask(_LOADER_VERSION),
        "has_plain_name": has_plain_name,
    }


def _extension(entry: int | None, name: bytes) -> int | None:
    return ctypes.CFUNCTYPE(c_void_p, c_char_p)(entry)(name) if entry else None
