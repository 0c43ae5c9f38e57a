"""Turns a driver's bytes into the values that JSON shows. Bytes that make no sense raise ValueError."""

import struct
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from clprobe.common.text import from_driver
from clprobe.devices import symbols

Decoder = Callable[[bytes], Any]


def text(data: bytes) -> str:
    return from_driver(data.partition(b"\0")[0]).strip()


def words(data: bytes) -> list[str]:
    return text(data).split()


def semicolon_list(data: bytes) -> list[str]:
    return [name.strip() for name in text(data).split(";") if name.strip()]


def number(data: bytes) -> int:
    # Any width: minimal drivers write four bytes into a size_t.
    if not 0 < len(data) <= 8:
        raise ValueError(f"the driver wrote {len(data)} bytes for a number")
    return int.from_bytes(data, sys.byteorder)


def signed(data: bytes) -> int:
    return int(_one("i", data)[0])


def boolean(data: bytes) -> bool:
    return bool(number(data))


def version(data: bytes) -> str:
    return _dotted(number(data))


def _dotted(packed: int) -> str:
    return f"{packed >> 22}.{packed >> 12 & 0x3FF}.{packed & 0xFFF}"


def _records(layout: str, data: bytes) -> list[tuple[Any, ...]]:
    if len(data) % struct.calcsize(layout):
        raise ValueError(f"the driver wrote {len(data)} bytes, which is not a whole number of entries")
    return list(struct.iter_unpack(layout, data))


def _one(layout: str, data: bytes) -> tuple[Any, ...]:
    if len(data) != struct.calcsize(layout):
        raise ValueError(f"the driver wrote {len(data)} bytes in place of {struct.calcsize(layout)}")
    return struct.unpack(layout, data)


def numbers(layout: str) -> Decoder:
    return lambda data: [value for (value,) in _records(layout, data)]


def kibibytes(data: bytes) -> list[int]:
    return [value * 1024 for (value,) in _records("N", data)]


def named_versions(data: bytes) -> list[dict[str, str]]:
    return [{"name": text(name), "version": _dotted(packed)} for packed, name in _records("I64s", data)]


def uuid(data: bytes) -> str:
    return "-".join(part.hex() for part in _one("4s2s2s2s6s", data))


def luid(data: bytes) -> str:
    return "-".join(part.hex() for part in _one("2s6s", data))


def pci_address(domain: int, bus: int, device: int, function: int) -> str:
    return f"{domain:04x}:{bus:02x}:{device:02x}.{function:x}"


def pci(data: bytes) -> str:
    return pci_address(*_one("4I", data))


def amd_topology(data: bytes) -> str:
    kind, *address = _one("I17x3B", data)
    if kind != 1:
        raise ValueError(f"topology type {kind} is not PCIe")
    return pci_address(0, *address)


@dataclass(frozen=True)
class Named:
    """Gives numbers their names. One without a name is shown in base 16."""

    names: Mapping[int, str]

    def name(self, code: int) -> str:
        return self.names.get(code, hex(code))


class Bits(Named):
    def __call__(self, data: bytes) -> list[str]:
        return self.of(number(data))

    def of(self, value: int) -> list[str]:
        return [self.name(1 << bit) for bit in range(value.bit_length()) if value >> bit & 1]


class Choice(Named):
    def __call__(self, data: bytes) -> str:
        return self.name(number(data))


@dataclass(frozen=True)
class Choices(Named):
    """A list of codes, where 0 stands for none."""

    layout: str

    def __call__(self, data: bytes) -> list[str]:
        return [self.name(code) for (code,) in _records(self.layout, data) if code]


def dot_product_acceleration(data: bytes) -> list[str]:
    kinds = ["signed", "unsigned", "mixed_signedness"]
    kinds += [f"accumulating_saturating_{kind}" for kind in kinds]
    return [kind for kind, present in zip(kinds, _one("6I", data), strict=True) if present]


def queue_families(data: bytes) -> list[dict[str, Any]]:
    return [
        {
            "name": text(name),
            "count": count,
            "properties": Bits(symbols.QUEUE).of(properties),
            "capabilities": Bits(symbols.INTEL_QUEUE_CAPABILITIES).of(capabilities),
        }
        for properties, capabilities, count, name in _records("QQI64s0Q", data)
    ]


def svm_types(data: bytes) -> list[dict[str, Any]]:
    entries = enumerate(_records("Q", data))
    return [{"index": index, "capabilities": Bits(symbols.SVM_TYPE).of(bits)} for index, (bits,) in entries]
