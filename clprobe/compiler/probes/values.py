"""A probe's inputs and expected outputs as bytes, and the comparison with what came back."""

import math
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass

Number = int | float

_SIGNATURE = re.compile(r"\bprobe\s*\(([^,()]{0,200}),([^,()]{0,200})")
_WIDE_TYPE = re.compile(r"\b(?:u?(long)|(double))\d*\b")
_SIGNED_TYPE = re.compile(r"(?<!unsigned )\b(?:int|long)\d*\b")


@dataclass(frozen=True)
class Layout:
    """One way to lay out the header's numbers."""

    input: bytes
    expect: bytes
    codes: str  # struct's, for each expected value

    def mismatches(self, output: bytes, ulp: float, in_hex: bool) -> list[str]:
        """Each wrong value in words."""
        expected, actual = (struct.unpack_from(f"={self.codes}", data) for data in (self.expect, output))
        return [
            f"out[{index}] is {_shown(code, got, in_hex)}, expected {_shown(code, wanted, in_hex)}"
            for index, (code, wanted, got) in enumerate(zip(self.codes, expected, actual, strict=True))
            if not _agree(code, wanted, got, ulp)
        ]


def _shown(code: str, value: Number, in_hex: bool) -> str:
    if code in "fd":
        return f"{value:.9g}" if code == "f" else str(value)
    return f"{value % 256 ** struct.calcsize(code):#x}" if in_hex else str(value)


def layouts(inputs: Sequence[Number], expect: Sequence[Number], code: str) -> tuple[Layout, ...]:
    """The kernel's arguments say which numbers are 64 bits wide. Raises ValueError for one that does not fit.

    Format 1 knew only 32-bit words, so a pair of them may stand for a `long` or `double`. Where the numbers
    can be read in both ways, both are tried.
    """
    signature = _SIGNATURE.search(code)
    input_type, output_type = map(_wide_type, signature.groups()) if signature else ("", "")
    is_signed = bool(signature and _SIGNED_TYPE.search(signature[2]))
    wide = _layout(inputs, input_type, expect, output_type, is_signed)
    arguments = (inputs, input_type), (expect, output_type)
    lists = [values for values, wide_type in arguments if wide_type and list(values) != [0]]
    if lists and all(len(values) % 2 == 0 and all(map(_is_a_word, values)) for values in lists):
        return wide, _layout(inputs, "", expect, "", is_signed)
    return (wide,)


def _wide_type(parameter: str) -> str:
    match = _WIDE_TYPE.search(parameter)
    return (match[1] or match[2]) if match else ""


def _is_a_word(value: Number) -> bool:
    return isinstance(value, int) and -(2**31) <= value < 2**32


def _layout(
    inputs: Sequence[Number], input_type: str, expect: Sequence[Number], output_type: str, is_signed: bool
) -> Layout:
    packed_inputs = _packed("input", inputs, input_type, is_signed=False)[1]
    codes, packed = _packed("expect", expect, output_type, is_signed)
    return Layout(packed_inputs, packed, codes)


def _packed(key: str, values: Sequence[Number], wide_type: str, is_signed: bool) -> tuple[str, bytes]:
    """`is_signed` changes no byte, but a wrong value is then shown as the kernel meant it."""

    def code(value: Number) -> str:
        if isinstance(value, float) or wide_type == "double":
            return "d" if wide_type else "f"
        signed, limit = ("q", 2**63) if wide_type else ("i", 2**31)
        return signed if value < 0 or (is_signed and value < limit) else signed.upper()

    codes = "".join(map(code, values))
    try:
        return codes, struct.pack(f"={codes}", *values)
    except (struct.error, OverflowError):
        rule = "64 bits" if wide_type else "32 bits, unless the kernel's argument points to long or double"
        raise ValueError(f"each number in `{key}` must fit {rule}") from None


def _agree(code: str, wanted: Number, got: Number, ulp: float) -> bool:
    if code not in "fd":
        return wanted == got
    if math.isnan(wanted) or math.isnan(got):
        return math.isnan(wanted) and math.isnan(got)
    if not ulp or math.isinf(wanted):
        return wanted == got and math.copysign(1, wanted) == math.copysign(1, got)
    spacing = math.ulp(wanted) if code == "d" else max(math.ulp(wanted) * 2**29, 2**-149)
    return abs(got - wanted) <= ulp * spacing
