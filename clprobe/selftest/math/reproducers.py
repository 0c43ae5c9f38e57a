"""A failed call by itself, as a probe file and for a C program."""

from collections.abc import Sequence
from typing import NamedTuple

from clprobe.compiler.probes import probe
from clprobe.selftest.math.calls import EXTENSIONS, CallTest, Case, Miss, padded, pragmas
from clprobe.selftest.math.scalars import FLOAT, HALF, INT, Scalar
from clprobe.selftest.reproducer import Array, Reproducer


class Saved(NamedTuple):
    probe: str
    reproducer: Reproducer


def of_miss(call: CallTest, cases: Sequence[Case], miss: Miss, options: str) -> Saved:
    lane = miss.case_index % call.width
    vector = cases[miss.case_index - lane : miss.case_index - lane + call.width]
    result = _on_the_host(call.result)
    word = result if result.size >= INT.size else INT  # a probe's output has no narrower type
    value = f"r.s{lane:x}" if call.width > 1 else "r"

    # An allowed result becomes the expected one, so that only a wrong result shows.
    shown = (
        f"out[0] = {miss.condition.format(r=value)} ? {word.literal(miss.expected)} : ({word.name}){value};"
    )
    inputs, offsets = _probe_input(call, vector)
    text = probe.file_text(
        _kernel(
            call, f"global const uint *in, global {word.name} *out", [*call.declarations(offsets, "0"), shown]
        ),
        description=f"{call.name} must give what the specification allows",
        input=inputs,
        expect=[float(miss.expected) if word.code in "fd" else miss.expected],
        needs=options.split(),
    )
    lines = [*_loads(call, "0"), f"out[0] = {value};"]
    expected = Array("expected", result.code, [miss.expected])
    return Saved(
        text, _reproducer(call, vector, options, lines, expected, miss.condition.format(r="found[i]"))
    )


def of_fault(call: CallTest, cases: Sequence[Case], options: str) -> Saved:
    """They pass where the call can be built and run on all these cases."""

    def loop(declarations: Sequence[str]) -> list[str]:
        body = [*declarations, f"volatile {call.type_name(call.result)} kept = r;"]
        head = f"for (int i = 0; i < {len(cases) // call.width}; i++) {{"
        return [head, *(f"    {line}" for line in body), "}", "out[0] = 1;"]

    inputs, offsets = _probe_input(call, cases)
    text = probe.file_text(
        _kernel(call, "global const uint *in, global int *out", loop(call.declarations(offsets, "i"))),
        description=f"{call.name} must build and run",
        input=inputs,
        expect=[1],
        needs=options.split(),
    )
    return Saved(
        text, _reproducer(call, cases, options, loop(_loads(call, "i")), Array("expected", INT.code, [1]))
    )


def _on_the_host(scalar: Scalar) -> Scalar:
    """C has no half, and a float holds each one exactly."""
    return FLOAT if scalar is HALF else scalar


def _kernel(call: CallTest, parameters: str, lines: Sequence[str]) -> str:
    head = f"{pragmas([call])}kernel void probe({parameters})"
    return "\n".join([head, "{", *(f"    {line}" for line in lines), "}\n"])


def _probe_input(call: CallTest, cases: Sequence[Case]) -> tuple[bytes, range]:
    """With the offset at which each argument starts."""
    columns = zip(call.arguments.values(), zip(*cases, strict=True), strict=True)
    packed = [scalar.pack(column) for scalar, column in columns]
    stride = max(len(padded(data, 4)) for data in packed)
    return b"".join(padded(data, stride) for data in packed), range(0, stride * len(packed), stride)


def _loads(call: CallTest, index: str) -> list[str]:
    """As `declarations`, but from a buffer for each argument."""
    lines = []
    for name, scalar in call.arguments.items():
        kind = call.type_name(scalar)
        load = f"vload{call.width}({index}, {name}_in)" if call.width > 1 else f"{name}_in[{index}]"
        lines.append(
            f"{kind} {name} = convert_{kind}({load});" if scalar is HALF else f"{kind} {name} = {load};"
        )
    return [*lines, *call.computation]


def _reproducer(
    call: CallTest,
    cases: Sequence[Case],
    options: str,
    lines: Sequence[str],
    expected: Array,
    condition: str = "",
) -> Reproducer:
    types = {name: _on_the_host(scalar) for name, scalar in call.arguments.items()}
    result = _on_the_host(call.result) if condition else INT
    parameters = [
        *(f"global const {scalar.name} *{name}_in" for name, scalar in types.items()),
        f"global {result.name} *out",
    ]
    columns = zip(types.items(), zip(*cases, strict=True), strict=True)
    return Reproducer(
        source=_kernel(call, ", ".join(parameters), lines),
        options=options,
        extension=next((EXTENSIONS[name] for name in call.type_names if name in EXTENSIONS), ""),
        inputs=[Array(name, scalar.code, column) for (name, scalar), column in columns],
        expected=expected,
        condition=condition,
    )
