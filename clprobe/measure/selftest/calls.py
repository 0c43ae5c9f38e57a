"""A test of one expression on many arguments, and the OpenCL C that runs it."""

import json
import struct
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

from clprobe.common.text import Version
from clprobe.devices.connection import Connection
from clprobe.measure.selftest.scalars import DOUBLE, Scalar

Case = tuple[Any, ...]  # one value for each argument

_DOUBLES = "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n"
_KERNEL = "kernel void probe(global const uint *in, global uint *out)"
_ALIGNMENT = 32  # of the widest vector


@dataclass(frozen=True)
class Traits:
    """What the specification lets this device leave out."""

    version: Version = (3, 0)
    has_doubles: bool = True
    has_longs: bool = True
    is_embedded: bool = False
    flushes_denormals: bool = False  # these three concern floats alone
    has_infinities: bool = True
    rounds_to_nearest: bool = True
    is_simulator: bool = False

    @classmethod
    def of(cls, connection: Connection) -> "Traits":
        device, floats = connection.device, connection.value("CL_DEVICE_SINGLE_FP_CONFIG") or ()
        is_embedded = connection.value("CL_DEVICE_PROFILE") == "EMBEDDED_PROFILE"
        return cls(
            version=device.opencl_version or (1, 0),
            has_doubles="cl_khr_fp64" in device.extensions,
            has_longs=not is_embedded or "cles_khr_int64" in device.extensions,
            is_embedded=is_embedded,
            flushes_denormals="CL_FP_DENORM" not in floats,
            has_infinities=not is_embedded or "CL_FP_INF_NAN" in floats,
            rounds_to_nearest=not is_embedded or "CL_FP_ROUND_TO_NEAREST" in floats,
            is_simulator=device.is_simulator,
        )


class Miss(NamedTuple):
    """The worst of the wrong results."""

    place: int
    wrong: int  # how many there are
    allowed: str  # in words
    condition: str  # in C, of the result `r`


@dataclass(frozen=True, kw_only=True)
class Call(ABC):
    name: str
    expression: str
    arguments: Mapping[str, Scalar]
    result: Scalar
    width: int = 1
    locals: str = ""  # declarations that the expression needs
    since: Version = (1, 1)

    @abstractmethod
    def cases(self, traits: Traits, random: Random) -> list[Case]:
        """Only those whose result the specification defines."""

    @abstractmethod
    def judge(self, cases: Sequence[Case], results: Sequence[Any], traits: Traits) -> Miss | None: ...

    def skipped_for(self, traits: Traits) -> str:
        names = {scalar.name for scalar in (self.result, *self.arguments.values())}
        if "double" in names and not traits.has_doubles:
            return "the device has no double precision"
        if names & {"long", "ulong"} and not traits.has_longs:
            return "the device has no 64-bit integers"
        return "it needs OpenCL {}.{}".format(*self.since) if traits.version < self.since else ""

    def options(self, traits: Traits) -> str:
        """Without an option, a compiler takes OpenCL C 1.x."""
        return f"-cl-std=CL{min(traits.version[0], 3)}.0" if self.since >= (2, 0) else ""

    def type_name(self, scalar: Scalar) -> str:
        return f"{scalar.name}{self.width if self.width > 1 else ''}"

    def declarations(self, offsets: Sequence[int], index: str) -> list[str]:
        """They leave the result in `r`."""
        lines = []
        for (name, scalar), offset in zip(self.arguments.items(), offsets, strict=True):
            kind = self.type_name(scalar)
            lines.append(f"{kind} {name} = ((global const {kind} *)(in + {offset // 4}))[{index}];")
        return [*lines, *filter(None, [self.locals]), f"{self.type_name(self.result)} r = {self.expression};"]

    def describe(self, case: Case, result: Any, miss: Miss, total: int) -> str:
        values = (
            f"{name} = {scalar.shown(value)}"
            for (name, scalar), value in zip(self.arguments.items(), case, strict=True)
        )
        call = f"{self.expression} with {', '.join(values)}"
        share = f"{miss.wrong:,} of {total:,} values wrong"
        return f"{call} gave {self.result.shown(result)}; allowed is {miss.allowed} ({share})"


@dataclass(frozen=True)
class Batch:
    """Many calls as one kernel, since a build costs far more than a call."""

    source: str
    inputs: bytes
    outputs: list[slice]  # of the output buffer, for each call
    work_items: int


def batch(calls: Sequence[tuple[Call, Sequence[Case]]]) -> Batch:
    inputs, outputs, blocks, end = bytearray(), [], [], 0
    for call, cases in calls:
        offsets = []
        for scalar, column in zip(call.arguments.values(), zip(*cases, strict=True), strict=True):
            offsets.append(len(inputs))
            inputs += _padded(scalar.pack(column), _ALIGNMENT)
        size = len(cases) * call.result.size
        outputs.append(slice(end, end + size))
        store = f"((global {call.type_name(call.result)} *)(out + {end // 4}))[i] = r;"
        blocks.append(
            f"if (i < {len(cases) // call.width}) {{ {' '.join(call.declarations(offsets, 'i'))} {store} }}\n"
        )
        end += size + -size % _ALIGNMENT
    head = _KERNEL + "\n{\nuint i = get_global_id(0);\n"
    work_items = max(len(cases) // call.width for call, cases in calls)
    return Batch(f"{_DOUBLES}{head}{''.join(blocks)}}}\n", bytes(inputs), outputs, work_items)


def reproducer(call: Call, cases: Sequence[Case], miss: Miss | None, message: str, options: str) -> str:
    """A probe that says yes where the call gives what is allowed; without a miss, where it runs at all."""
    first = miss.place - miss.place % call.width if miss else 0
    columns = zip(*cases[first : first + call.width], strict=True)
    packed = [scalar.pack(column) for scalar, column in zip(call.arguments.values(), columns, strict=True)]
    stride = max(4, *map(len, packed))
    words = [
        f"0x{word:08X}"
        for (word,) in struct.iter_unpack("=I", b"".join(_padded(data, stride) for data in packed))
    ]
    lines = call.declarations(range(0, stride * len(packed), stride), "0")
    lane = f"r.s{miss.place % call.width if miss else 0}" if call.width > 1 else "r"
    lines.append(
        f"out[0] = {miss.condition.format(r=lane)};"
        if miss
        else f"out[0] = {lane} != 0 ? in[0] == {words[0]}U : 1;"
    )
    header = [
        f'description = "{call.name} gives what the specification allows"',
        f"input = [{', '.join(words)}]",
        "expect = [1]",
    ]
    header += [f"needs = {json.dumps([options])}"] if options else []
    doubles = _DOUBLES if DOUBLE in (call.result, *call.arguments.values()) else ""
    body = "".join(f"    {line}\n" for line in lines)
    comment = "\n".join(header)
    return f"/* clprobe\n{comment}\n*/\n// {message}.\n{doubles}{_KERNEL}\n{{\n{body}}}\n"


def _padded(data: bytes, multiple: int) -> bytes:
    return data + bytes(-len(data) % multiple)
