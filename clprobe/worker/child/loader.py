"""Loads the drivers and the ICD loader, and hands out platform and device handles."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import byref, c_char_p, c_size_t, c_uint, c_uint64, c_void_p

from clprobe.worker.child.channel import Refused, check, libc, step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from clprobe.worker.replies import Loaded, LoaderFacts

_ALL_TYPES = c_uint64(0xFFFFFFFF)
_NONE_FOUND = (-1, -1001)  # CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR
_MOST_HANDLES = 4096
_LOADER_VERSION = 2  # CL_ICDL_VERSION
_LOADER_NAME = 3  # CL_ICDL_NAME


class _State:
    libraries: tuple[str, ...] = ()
    loader_path: str | None = None
    api: ctypes.CDLL | None = None
    platforms: list[int] | None = None


_opened: list[tuple[int | None, str]] = []
_devices: dict[int, list[int]] = {}


def configure(libraries: tuple[str, ...], loader_path: str | None) -> None:
    _State.libraries, _State.loader_path = libraries, loader_path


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
    return next(
        (
            os.path.join(folder, name)
            for name in names
            if name.lower().startswith(start) and name.endswith(end)
        ),
        "",
    )


def platforms() -> list[int]:
    if _State.platforms is None:
        library = api()
        for name in _State.libraries:
            step("load", "loading its library" if len(_State.libraries) == 1 else f"loading {name}")
            _opened.append(_dlopen(name))
        step("list", "listing its platforms")
        _State.platforms = _handles("clGetPlatformIDs", library)
    return _State.platforms


def devices(platform: int) -> list[int]:
    if platform not in _devices:
        owner = handle((platform,))
        step("list", "listing its devices")
        _devices[platform] = _handles("clGetDeviceIDs", api(), owner, _ALL_TYPES)
    return _devices[platform]


def handle(address: tuple[int, ...]) -> c_void_p:
    """The platform at `(platform,)` or the device at `(platform, device)`."""
    handles = platforms() if len(address) == 1 else devices(address[0])
    return c_void_p(handles[address[-1]])


def _handles(call: str, library: ctypes.CDLL, *leading: object) -> list[int]:
    function, count = getattr(library, call), c_uint(0)
    status = function(*leading, 0, None, byref(count))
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
    """Load the driver, and tell what a loader keeps quiet about: why it would be skipped."""
    count = len(platforms())
    opened, error = _opened[0] if _opened else (None, "")
    entry = _symbol(opened, b"clGetExtensionFunctionAddress") if opened else None
    facts: Loaded = {"platforms": count, "path": _file_of(entry) if entry else "", "defect": "", "detail": ""}
    if count or not _opened:
        return facts
    if not opened:
        return {**facts, "defect": "unloadable", "detail": error}
    if _symbol(opened, b"clIcdGetPlatformIDsKHR") or _extension(entry, b"clIcdGetPlatformIDsKHR"):
        return facts
    is_loader = entry and _symbol(opened, b"clGetPlatformIDs")
    return {**facts, "defect": "loader" if is_loader else "no-icd"}


def describe() -> LoaderFacts:
    """The loader's file, and its name and version where it tells them."""
    entry = ctypes.cast(api().clGetExtensionFunctionAddress, c_void_p).value
    address = _extension(entry, b"clGetICDLoaderInfoOCLICD")

    def ask(code: int) -> str:
        text = ctypes.create_string_buffer(256)
        signature = ctypes.CFUNCTYPE(ctypes.c_int, c_uint, c_size_t, c_void_p, c_void_p)
        answered = address and signature(address)(code, len(text), text, None) == 0
        return os.fsdecode(text.value) if answered else ""

    path = _file_of(entry) if entry and sys.platform != "win32" else ""
    has_plain_name = bool(_dlopen("libOpenCL.so")[0]) if _State.loader_path else None
    return {
        "path": path,
        "name": ask(_LOADER_NAME),
        "version": ask(_LOADER_VERSION),
        "has_plain_name": has_plain_name,
    }


def _dlopen(name: str) -> tuple[int | None, str]:
    # Lazily, as loaders do: ctypes.CDLL would refuse a library with an unused undefined symbol.
    dlopen, dlerror = libc.dlopen, libc.dlerror
    dlopen.restype, dlerror.restype = c_void_p, c_char_p
    opened = dlopen(os.fsencode(name), os.RTLD_LAZY)
    return opened, "" if opened else os.fsdecode(dlerror() or b"")


def _symbol(library: int, name: bytes) -> int | None:
    libc.dlsym.restype = c_void_p
    address: int | None = libc.dlsym(c_void_p(library), name)
    return address


def _extension(entry: int | None, name: bytes) -> int | None:
    return ctypes.CFUNCTYPE(c_void_p, c_char_p)(entry)(name) if entry else None


def _file_of(address: int) -> str:
    info = (c_char_p * 4)()  # Dl_info, whose first member is the file name
    is_known = libc.dladdr(c_void_p(address), info)
    return os.path.realpath(os.fsdecode(info[0])) if is_known and info[0] else ""
