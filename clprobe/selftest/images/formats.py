"""What the bytes of a pixel mean. A pixel's *codes* are the numbers that are stored, one for each channel."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from random import Random

from clprobe.devices import symbols

# The channels in memory. "i" is given as all four, and "l" as the three colours.
_ORDERS = {
    "CL_R": "r", "CL_A": "a", "CL_RG": "rg", "CL_RA": "ra", "CL_RGBA": "rgba", "CL_BGRA": "bgra",
    "CL_ARGB": "argb", "CL_ABGR": "abgr", "CL_INTENSITY": "i", "CL_LUMINANCE": "l", "CL_DEPTH": "r",
    "CL_sRGBA": "rgba", "CL_sBGRA": "bgra", "CL_RGB": "rgb", "CL_RGBx": "rgb",
}  # fmt: skip
# struct's code for a channel.
_PLAIN_TYPES = {
    "CL_UNORM_INT8": "B", "CL_UNORM_INT16": "H", "CL_SNORM_INT8": "b", "CL_SNORM_INT16": "h",
    "CL_UNSIGNED_INT8": "B", "CL_UNSIGNED_INT16": "H", "CL_UNSIGNED_INT32": "I",
    "CL_SIGNED_INT8": "b", "CL_SIGNED_INT16": "h", "CL_SIGNED_INT32": "i",
    "CL_HALF_FLOAT": "e", "CL_FLOAT": "f",
}  # fmt: skip
# struct's code for the whole pixel, and the bits of each channel from the top down.
_PACKED_TYPES = {
    "CL_UNORM_SHORT_565": ("H", (5, 6, 5)),
    "CL_UNORM_SHORT_555": ("H", (5, 5, 5)),
    "CL_UNORM_INT_101010": ("I", (10, 10, 10)),
    "CL_UNORM_INT_101010_2": ("I", (10, 10, 10, 2)),
}
_CODES = {name: code for code, name in (symbols.CHANNEL_ORDERS | symbols.CHANNEL_TYPES).items()}

Codes = Sequence[float]


@dataclass(frozen=True)
class Format:
    order: str
    data_type: str

    @property
    def name(self) -> str:
        return f"{self.order[3:]} {self.data_type[3:]}".lower()

    @property
    def codes(self) -> tuple[int, int]:
        return _CODES[self.order], _CODES[self.data_type]

    @property
    def channels(self) -> str:
        return _ORDERS[self.order]

    @property
    def suffix(self) -> str:
        """Of the built-ins that read and write it."""
        return "ui" if "UNSIGNED" in self.data_type else "i" if "SIGNED" in self.data_type else "f"

    @property
    def is_normalized(self) -> bool:
        return "NORM" in self.data_type

    @property
    def is_srgb(self) -> bool:
        return self.order.startswith("CL_s")

    @property
    def word(self) -> str:
        """struct's code for a channel, or for the whole pixel if that is packed."""
        return _PACKED_TYPES[self.data_type][0] if self.packing else _PLAIN_TYPES[self.data_type]

    @property
    def packing(self) -> tuple[int, ...]:
        return _PACKED_TYPES[self.data_type][1] if self.data_type in _PACKED_TYPES else ()

    def limits(self, channel: int) -> tuple[int, int]:
        """Of the codes of an integer type. Of the two codes that mean -1.0, the lower is left out."""
        if self.packing:
            return 0, 2 ** self.packing[channel] - 1
        bits = 8 * struct.calcsize(f"={self.word}")
        if self.word.isupper():
            return 0, 2**bits - 1
        highest = 2 ** (bits - 1) - 1
        return -highest if self.is_normalized else -highest - 1, highest

    def samples(self, count: int) -> list[Codes]:
        """Pixels with random codes, and at the end the lowest and the highest."""
        random, channels = Random(self.name), range(len(self.channels))
        if "FLOAT" in self.data_type:  # exact as halves too; a depth is from 0 to 1
            least = 0 if self.order == "CL_DEPTH" else -1024
            return [[random.randint(least, 1024) / 1024 for _ in channels] for _ in range(count)]
        limits = [self.limits(channel) for channel in channels]
        pixels = [[random.randint(*bounds) for bounds in limits] for _ in range(count - 2)]
        return [*pixels, *zip(*limits, strict=True)]

    def pack(self, codes: Codes) -> bytes:
        if not self.packing:
            return struct.pack(f"={len(codes)}{self.word}", *codes)
        word = sum(int(code) << sum(self.packing[index + 1 :]) for index, code in enumerate(codes))
        return struct.pack(f"={self.word}", word)

    def unpack(self, pixels: bytes) -> list[Codes]:
        if not (widths := self.packing):
            return list(struct.iter_unpack(f"={len(self.channels)}{self.word}", pixels))
        return [
            [(word >> sum(widths[index + 1 :])) % 2**width for index, width in enumerate(widths)]
            for (word,) in struct.iter_unpack(f"={self.word}", pixels)
        ]

    def colour(self, codes: Codes) -> list[float]:
        """What a kernel reads: red, green, blue and alpha. A missing colour is 0, and a missing alpha 1."""
        colour: dict[str, float] = {"r": 0, "g": 0, "b": 0, "a": 1}
        for index, (channel, value) in enumerate(zip(self.channels, codes, strict=True)):
            if self.is_normalized:
                value /= self.limits(index)[1]
            if self.is_srgb and channel != "a":
                value = value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4
            colour.update(dict.fromkeys({"i": "rgba", "l": "rgb"}.get(channel, channel), value))
        return list(colour.values())


@cache
def every_format() -> list[Format]:
    """All that OpenCL C defines with a plain layout."""
    real = [name for name in _PLAIN_TYPES if "NORM" in name or "FLOAT" in name]
    types = {
        **dict.fromkeys(("CL_R", "CL_A", "CL_RG", "CL_RA"), tuple(_PLAIN_TYPES)),
        "CL_RGBA": (*_PLAIN_TYPES, "CL_UNORM_INT_101010_2"),
        **dict.fromkeys(
            ("CL_BGRA", "CL_ARGB", "CL_ABGR"), tuple(name for name in _PLAIN_TYPES if name.endswith("8"))
        ),
        **dict.fromkeys(("CL_INTENSITY", "CL_LUMINANCE"), tuple(real)),
        **dict.fromkeys(("CL_RGB", "CL_RGBx"), tuple(_PACKED_TYPES)[:3]),
        **dict.fromkeys(("CL_sRGBA", "CL_sBGRA"), ("CL_UNORM_INT8",)),
        "CL_DEPTH": ("CL_UNORM_INT16", "CL_FLOAT"),
    }
    return [Format(order, data_type) for order, data_types in types.items() for data_type in data_types]
