"""All that a C program needs to show one failure. `render/reproducer.py` writes that program."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clprobe.worker.replies import Image

UNUSED = "unused"  # the name of an input that the kernel takes, and does not read


class Array(NamedTuple):
    name: str
    code: str  # struct's, for the type of its values
    values: Sequence[float]
    are_bit_patterns: bool = False

    @classmethod
    def of_bytes(cls, name: str, code: str, data: bytes, are_bit_patterns: bool = False) -> "Array":
        return cls(name, code, [value for (value,) in struct.iter_unpack(f"={code}", data)], are_bit_patterns)


@dataclass(frozen=True, kw_only=True)
class Reproducer:
    """The kernel `probe` takes the inputs, its output, the images, and then the sampler."""

    source: str
    options: str = ""
    extension: str = ""  # that the device must have
    inputs: Sequence[Array]
    images: Sequence[tuple[Image, Array]] = ()  # each with its pixels; one that is written is the result
    sampler: tuple[bool, int, int] | None = None
    work_items: int = 1  # of a group
    work_groups: int = 1

    expected: Array
    packing: Sequence[int] = ()  # where several values share a word of the result: their bits, from the top
    # Which values are correct besides the expected ones. Either will do.
    bounds: tuple[Array, Array] | None = None
    condition: str = ""  # in C, of `found[i]`
    prints: str = ""
