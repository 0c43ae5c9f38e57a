"""Asks for properties through ctypes, and returns only the bytes that the driver really wrote."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

from clprobe.worker.child import loader
from clprobe.worker.child.channel import Refused, check, step
from clprobe.worker.frames import REPLY_LIMIT
from clprobe.worker.status import status_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_UNSET = c_size_t(-1).value
_FIRST_GUESS = 4096
_FILLS = (b"\xa5", b"\x5a")
_FIRST_DEVICE_CODE = 0x1000
_LISTS_OF_POINTERS = (0x12B9, 0x12BA)  # CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS, CL_DEVICE_SPIRV_EXTENSIONS

selected: tuple[int, ...] = ()  # the address of the platform or device that requests concern


def select(address: tuple[int, ...], identity: tuple[tuple[int, bytes], ...]) -> None:
    """Find a platform or device by its properties, as a driver need not list in the same order twice."""
    global selected
    for candidate in _candidates(address):
        step("list", "finding its device")
        if all(_property(candidate, code) == value for code, value in identity):
            selected = candidate
            return
    raise Refused("it no longer lists what it listed before")


def _candidates(address: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """All addresses of the same kind, that one first."""

    def starting_with(first: int, count: int) -> list[int]:
        return sorted(range(count), key=lambda index: index != first)

    for platform in starting_with(address[0], len(loader.platforms())):
        if len(address) == 1:
            yield (platform,)
        else:
            for device in starting_with(address[1], len(loader.devices(platform))):
                yield platform, device


def count_devices() -> int:
    return len(loader.devices(selected[0]))


def properties(wanted: list[tuple[str, int]]) -> Iterator[tuple[str, bytes | str]]:
    """For each property in turn, its bytes or the reason why there are none."""
    for name, code in wanted:
        step("list", f"reading {name}")
        yield name, _property(selected, code)


def _property(address: tuple[int, ...], code: int) -> bytes | str:
    try:
        if code < _FIRST_DEVICE_CODE or len(address) == 1:
            return read(loader.api().clGetPlatformInfo, loader.handle(address[:1]), code)
        value = read(loader.api().clGetDeviceInfo, loader.handle(address), code)
        return _strings_behind(value) if code in _LISTS_OF_POINTERS else value
    except Refused as error:
        return str(error)


def _strings_behind(pointers: bytes) -> bytes:
    names = (ctypes.c_char_p * (len(pointers) // ctypes.sizeof(c_void_p))).from_buffer_copy(pointers)
    return b" ".join(filter(None, names))


def read(function: Any, *leading: object) -> bytes:
    """The value behind any `clGet*Info` function, given the arguments before the size."""
    # A buffer comes first: minimal drivers write through the null pointer of a size query.
    capacity = _FIRST_GUESS
    status, size, data = _ask(function, leading, capacity, _FILLS[0])
    if status or capacity < size < _UNSET:
        needed = c_size_t(_UNSET)
        if function(*leading, c_size_t(0), None, byref(needed)) or needed.value == _UNSET:
            raise Refused(status_name(status) if status else "the driver gave no size")
        capacity = needed.value
        if capacity > REPLY_LIMIT:
            raise Refused(f"the value is larger than the limit of {REPLY_LIMIT >> 20} MiB")
        status, size, data = _ask(function, leading, capacity, _FILLS[0])
        if status:
            raise Refused(status_name(status))
    if size == 0 or (size <= capacity and data[size - 1 : size] != _FILLS[0]):
        return data[:size]
    # The size is missing or doubtful. Two different fills show how far the driver wrote.
    again = _ask(function, leading, capacity, _FILLS[1])[2]
    written = max(len(data.rstrip(_FILLS[0])), len(again.rstrip(_FILLS[1])))
    if not written:
        raise Refused("the driver reported success but wrote no value")
    return data[: min(written, size)]


def _ask(function: Any, leading: tuple[object, ...], capacity: int, fill: bytes) -> tuple[int, int, bytes]:
    buffer, size = ctypes.create_string_buffer(fill * capacity, capacity), c_size_t(_UNSET)
    status = function(*leading, c_size_t(capacity), buffer, byref(size))
    return status, size.value, buffer.raw


def image_formats(wanted: list[tuple[int, int]]) -> list[list[int]]:
    """For each (memory flags, image type): channel orders and data types, interleaved."""
    api, device, status = loader.api(), loader.handle(selected), c_int(0)
    step("context", "creating a context")
    api.clCreateContext.restype = c_void_p
    settings = (c_void_p * 3)(0x1084, loader.handle(selected[:1]).value, 0)  # CL_CONTEXT_PLATFORM
    context = c_void_p(api.clCreateContext(settings, 1, byref(device), None, None, byref(status)))
    check(status.value, "clCreateContext")
    step("list", "listing image formats")
    try:
        return [formats(context, c_uint64(flags), kind) for flags, kind in wanted]
    finally:
        api.clReleaseContext(context)


def formats(*query: object) -> list[int]:
    function, count = loader.api().clGetSupportedImageFormats, c_uint(0)
    check(function(*query, 0, None, byref(count)), "clGetSupportedImageFormats")
    if count.value * 8 > REPLY_LIMIT:
        raise Refused(f"clGetSupportedImageFormats: it claims {count.value} formats")
    pairs = (c_uint * (2 * count.value))()
    if count.value:
        check(function(*query, count, pairs, None), "clGetSupportedImageFormats")
    return list(pairs)
