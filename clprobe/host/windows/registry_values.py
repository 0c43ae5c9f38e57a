"""What the registry's values mean to Khronos's loader. These functions call nothing, so they run anywhere."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from clprobe.host.records import Registration

VENDORS_KEY = r"SOFTWARE\Khronos\OpenCL\Vendors"
REG_SZ, REG_BINARY, REG_DWORD, REG_QWORD = 1, 3, 4, 11
_TYPES = {REG_SZ: "REG_SZ", REG_BINARY: "REG_BINARY", REG_QWORD: "REG_QWORD"}
Values = dict[str, tuple[Any, int]]  # by name: the data and its type


def text(values: Values, name: str) -> str:
    """Of a list of strings, the first."""
    data = next((data for spelled, (data, _) in values.items() if spelled.lower() == name.lower()), "")
    first = data[0] if isinstance(data, list) and data else data
    return first if isinstance(first, str) else ""


def registered(vendors: Values) -> Iterator[Registration]:
    for index, (library, (data, kind)) in enumerate(vendors.items()):
        if kind == REG_DWORD:
            yield from [] if data else [_in_vendors(library)]
            continue
        detail = _TYPES.get(kind, f"type {kind}")
        # The loader has room for 4 bytes, and takes a longer value for the end of the key.
        is_long = kind == REG_QWORD or len(data or "") + isinstance(data, str) > 4
        if is_long and (later := list(vendors)[index + 1 :]):
            detail += f". Loaders stop reading there, and so also miss {', '.join(later)}"
        elif not library:
            continue  # the key's own value, which harms nothing
        yield replace(_in_vendors(library), defect="wrong-type", detail=detail)


def disabled(vendors: Values) -> Iterator[Registration]:
    return (_in_vendors(library) for library, (data, kind) in vendors.items() if kind == REG_DWORD and data)


def _in_vendors(library: str) -> Registration:
    return Registration(rf"HKLM\{VENDORS_KEY}", library, kind="value")
