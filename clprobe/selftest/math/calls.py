"""A test of one expression on many arguments, and the OpenCL C that runs it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from clprobe.common.text import Version
from clprobe.devices.connection import Connection
from clprobe.selftest.math.scalars import Scalar
from clprobe.selftest.records import Impact
from clprobe.worker.replies import CALL_GROUP, CallsRun

Case = tuple[Any, ...]  # one value for each argument

EXTENSIONS = {"double": "cl_khr_fp64", "half": "cl_khr_fp16"}
_KERNEL = "kernel void probe(global const uint *in, global uint *out, uint first_call)"
_ALIGNMENT = 128  # of the widest vector


@dataclass(frozen=True)
class Traits:
    """What the specification lets this device leave out."""

    version: Version = (3, 0)
    has_doubles: bool = True
    has_halves: bool = True
    has_longs: bool = True
    is_embedded: bool = False
    flushes_denormals: bool = False  # these three concern floats alone
    has_infinities: bool = True
    rounds_to_nearest: bool = True
    halves_flush_denormals: bool = False
    halves_round_to_nearest: bool = True
    is_simulator: bool = False

    @property
    def for_halves(self) -> "Traits":
        return replace(
            self,
            flushes_denormals=self.halves_flush_denormals,
            rounds_to_nearest=self.halves_round_to_nearest,
        )

    @classmethod
    def of(cls, connection: Connection) -> "Traits":
        device, floats = connection.device, connection.value("CL_DEVICE_SINGLE_FP_CONFIG") or ()
        is_embedded = connection.value("CL_DEVICE_PROFILE") == "EMBEDDED_PROFILE"
        halves = connection.value("CL_DEVICE_HALF_FP_CONFIG") or ()
        return cls(
            version=device.opencl_version or (1, 0),
            has_doubles="cl_khr_fp64" in device.extensions,
            has_halves="cl_khr_fp16" in device.extensions,
            halves_flush_denormals="CL_FP_DENORM" not in halves,
            halves_round_to_nearest="CL_FP_ROUND_TO_NEAREST" in halves,
            has_longs=not is_embedded or "cles_khr_int64" in device.extensions,
            is_embedded=is_embedded,
            flushes_denormals="CL_FP_DENORM" not in floats,
            has_infinities=not is_embedded or "CL_FP_INF_NAN" in floats,
            rounds_to_nearest=not is_embedded or "CL_FP_ROUND_TO_NEAREST" in floats,
            is_simulator=device.is_simulator,
        )


class Miss(NamedTuple):
    """The most ordinary of the wrong results."""

    case_index: int
    wrong: int  # how many there are
    allowed: str  # in words
    condition: str  # in C, of the result `r`
    impact: Impact
    rule: str
    expected: Any  # the best result
    ulp: float | None = None  # the largest error of them all


@dataclass(frozen=True, kw_only=True)
class CallTest(ABC):
    name: str
    family: str  # its calls at other types and widths often fail for the same reason
    expression: str
    arguments: Mapping[str, Scalar]
    result: Scalar
    width: int = 1
    locals: str = ""  # declarations that the expression needs
    since: Version = (1, 1)
    program: str = ""  # one that is slow to build shares a program only with those of the same word here
    build_cost: int = 1  # a rough guess, only to start the slowest programs first

    @abstractmethod
    def cases(self, traits: Traits, seed: int) -> list[Case]:
        """Seeded by name too, so that one test alone meets the same values."""

    @abstractmethod
    def judge(self, cases: Sequence[Case], results: Sequence[Any], traits: Traits) -> Miss | None: ...

    def remark(self, cases: Sequence[Case], results: Sequence[Any]) -> str:
        """On results that pass."""
        return ""

    @property
    def type_names(self) -> set[str]:
        return {scalar.name for scalar in (self.result, *self.arguments.values())}

    def skipped_for(self, traits: Traits) -> str:
        names = self.type_names
        if "half" in names and not traits.has_halves:
            return "the device has no half precision"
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
            kind, start = self.type_name(scalar), f"(in + {offset // 4})"
            load = f"((global const {kind} *){start})[{index}]"
            if self.width == 3:  # in an array, those take the room of four
                load = f"vload3({index}, (global const {scalar.name} *){start})"
            lines.append(f"{kind} {name} = {load};")
        return [*lines, *self.computation]

    @property
    def computation(self) -> list[str]:
        return [*filter(None, [self.locals]), f"{self.type_name(self.result)} r = {self.expression};"]

    def describe(self, cases: Sequence[Case], results: Sequence[Any], miss: Miss) -> str:
        lane = miss.case_index % self.width
        # The other lanes may be the cause, but a long vector would bury the one that is wrong.
        is_whole = 1 < self.width <= 4 and len(self.arguments) == 1
        shown = (
            cases[miss.case_index - lane : miss.case_index - lane + self.width]
            if is_whole
            else [cases[miss.case_index]]
        )
        values = []
        for (name, scalar), column in zip(self.arguments.items(), zip(*shown, strict=True), strict=True):
            listed = ", ".join(map(scalar.shown, column))
            values.append(f"{name} = ({listed})" if is_whole else f"{name} = {listed}")
        actual = self.result.shown(results[miss.case_index]) + (f" in lane {lane}" if self.width > 1 else "")
        share = f"{miss.wrong:,} of {len(cases):,} values wrong"
        return (
            f"{self.expression} with {', '.join(values)} gave {actual}; allowed is {miss.allowed} ({share})"
        )


@dataclass(frozen=True)
class Batch:
    """Many calls as one kernel, since a build costs far more than a call."""

    source: str
    run: CallsRun
    outputs: list[slice]  # of the output buffer, for each call


def batch(calls: Sequence[tuple[CallTest, Sequence[Case]]]) -> Batch:
    inputs, outputs, blocks, end = bytearray(), [], [], 0
    for number, (call, cases) in enumerate(calls):
        offsets = []
        for scalar, column in zip(call.arguments.values(), zip(*cases, strict=True), strict=True):
            offsets.append(len(inputs))
            inputs += padded(scalar.pack(column), _ALIGNMENT)
        size = len(cases) * call.result.size
        outputs.append(slice(end, end + size))
        store = f"((global {call.type_name(call.result)} *)(out + {end // 4}))[i] = r;"
        if call.width == 3:
            store = f"vstore3(r, i, (global {call.result.name} *)(out + {end // 4}));"
        is_due = f"call == {number} && i < {len(cases) // call.width}"
        blocks.append(f"if ({is_due}) {{ {' '.join(call.declarations(offsets, 'i'))} {store} }}\n")
        end += size + -size % _ALIGNMENT
    most = max(len(cases) // call.width for call, cases in calls)
    work_items = most + -most % CALL_GROUP
    head = f"{pragmas(call for call, _ in calls)}{_KERNEL}\n{{\n"
    head += (
        f"uint call = first_call + get_global_id(0) / {work_items}, i = get_global_id(0) % {work_items};\n"
    )
    run: CallsRun = {
        "count": len(calls),
        "inputs": bytes(inputs),
        "output_size": outputs[-1].stop,
        "work_items": work_items,
    }
    return Batch(f"{head}{''.join(blocks)}}}\n", run, outputs)


def pragmas(calls: Iterable[CallTest]) -> str:
    names = {name for call in calls for name in call.type_names}
    return "".join(
        f"#pragma OPENCL EXTENSION {extension} : enable\n"
        for name, extension in EXTENSIONS.items()
        if name in names
    )


def padded(data: bytes, multiple: int) -> bytes:
    return data + bytes(-len(data) % multiple)
