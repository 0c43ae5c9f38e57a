"""A failed self-test as a C program that needs only OpenCL. Its fixed text is in reproducer.c."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from string import Template

from clprobe.compiler import standalone
from clprobe.compiler.ctext import string_literal
from clprobe.devices import symbols
from clprobe.devices.model import Device
from clprobe.selftest.math.scalars import DOUBLE, FLOAT, INTEGERS
from clprobe.selftest.reproducer import UNUSED, Array, Reproducer
from clprobe.snapshots.failures import FailureKind
from clprobe.worker.replies import UNWRITTEN, Image

_RUN_S = 30
_SCALARS = {scalar.code: scalar for scalar in (*INTEGERS.values(), FLOAT, DOUBLE)}
_ADDRESSING = dict(enumerate(("NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"), 0x1130))
_FILTERS = dict(enumerate(("NEAREST", "LINEAR"), 0x1140))


def program(case: Reproducer, device: Device, kind: FailureKind, report: Iterable[str]) -> str:
    """`report` are harmless lines for the opening comment."""
    given = [*case.inputs, *(pixels for image, pixels in case.images if not image["is_output"])]
    arrays = [*given, case.expected, *(case.bounds or ())]
    condition = "found[i] >= least[i] && found[i] <= most[i]" if case.bounds else "found[i] == expected[i]"
    format, printed_type = _format(case.expected)
    text = Template(Path(__file__).with_suffix(".c").read_text("utf-8")).substitute(
        report="\n".join(f" * {line}" for line in report),
        source=_indented(map(string_literal, textwrap.dedent(case.source).strip().splitlines(keepends=True))),
        arrays="\n".join([*map(_definition, arrays), *_results(case)]),
        start=standalone.start(
            device.platform, device.name, device.id.partition(":")[2], kind != "wrong-result"
        ),
        requirements=_indented(_requirements(case)),
        print_inputs=_indented(_print(array) for array in given if array.name != UNUSED),
        options=string_literal(case.options),
        run_seconds=_RUN_S,
        argument_count=len(case.inputs) + 1 + len(case.images),
        create_arguments=_indented(_arguments(case)),
        before_launch=_indented(_before_launch(case)),
        items=case.work_items * case.work_groups,
        group=case.work_items,
        read_result=_indented(_read_result(case)),
        condition=case.condition or condition,
        format=format,
        type=printed_type,
        check_text=_indented(_check_text(case)),
    )
    return text.replace("\n\0", "")


def _indented(lines: Iterable[str]) -> str:
    """With no lines, a mark that takes its own line away."""
    return "\n".join(f"    {line}" for line in lines) or "\0"


def _literal(array: Array, value: float) -> str:
    scalar = _SCALARS[array.code]
    if array.are_bit_patterns:
        return hex(int(value))
    if array.code not in "fd" or not math.isfinite(value):
        return scalar.literal(value)
    decimal = scalar.shown(FLOAT.nearest(value) if scalar is FLOAT else value)
    return decimal + ("" if re.search("[.e]", decimal) else ".0") + ("f" if scalar is FLOAT else "")


def _definition(array: Array) -> str:
    values = ", ".join(_literal(array, value) for value in array.values)
    text = f"static cl_{_SCALARS[array.code].name} {array.name}[] = {{{values}}};"
    return textwrap.fill(text, 110, subsequent_indent="    ", break_on_hyphens=False)


def _format(array: Array) -> tuple[str, str]:
    """Of printf, with the type that it takes."""
    if array.code in "fd":
        return "%.9g" if array.code == "f" else "%.17g", "double"
    if array.code.islower():
        return "%lld", "long long"
    return "%#llx" if array.are_bit_patterns else "%llu", "unsigned long long"


def _print(array: Array) -> str:
    return 'PRINT({}, "{}", {});'.format(array.name, *_format(array))


def _results(case: Reproducer) -> Iterator[str]:
    kind, count = f"cl_{_SCALARS[case.expected.code].name}", len(case.expected.values)
    yield f"static {kind} found[{count}];"
    if case.packing:
        yield f"static {kind} packed[{count // len(case.packing)}];"


def _requirements(case: Reproducer) -> Iterator[str]:
    if case.extension:
        yield "clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof text, text, NULL);"
        yield f"if (!strstr(text, {string_literal(case.extension)}))"
        yield f"    finish(2, {string_literal(f'NOT TESTED: the device lacks {case.extension}')});"


def _arguments(case: Reproducer) -> Iterator[str]:
    result = "packed" if case.packing else "found"
    yield f"memset({result}, 0x{UNWRITTEN:X}, sizeof {result});"
    for index, name in enumerate([*(array.name for array in case.inputs), result]):
        yield f"arguments[{index}] = clCreateBuffer(context, copy, sizeof {name}, {name}, &error);"
        yield 'check(error, "clCreateBuffer");'
    if case.images:
        order, data_type = case.images[0][0]["format"]
        # The headers of OpenCL 1.2 lack some of these names.
        names = f"{symbols.CHANNEL_ORDERS[order]}, {symbols.CHANNEL_TYPES[data_type]}"
        yield f"cl_image_format format = {{0x{order:X}, 0x{data_type:X}}}; /* {names} */"
    for index, (image, pixels) in enumerate(case.images, len(case.inputs) + 1):
        yield from _image(f"arguments[{index}]", image, result if image["is_output"] else pixels.name)


def _image(variable: str, image: Image, pixels: str) -> Iterator[str]:
    """With the calls and the description that the test used."""
    kind = symbols.IMAGE_TYPES[image["kind"]].removeprefix("CL_MEM_OBJECT_IMAGE")
    width, height, depth = image["size"]
    access = "CL_MEM_WRITE_ONLY" if image["is_output"] else "CL_MEM_READ_ONLY"
    call, arguments = "clCreateImage", f"{access} | copy, &format, &description, {pixels}"
    if kind in ("2D", "3D"):
        sizes = f"{width}, {height}, 0" if kind == "2D" else f"{width}, {height}, {depth}, 0, 0"
        call, arguments = f"clCreateImage{kind}", f"{access} | copy, &format, {sizes}, {pixels}"
    else:
        fields = f".image_type = CL_MEM_OBJECT_IMAGE{kind}, .image_width = {width}"
        yield f"cl_image_desc description = {{{fields}}};"
    if kind == "1D_BUFFER":
        yield f"description.buffer = clCreateBuffer(context, copy, sizeof {pixels}, {pixels}, NULL);"
        arguments = f"{access}, &format, &description, NULL"
    elif call == "clCreateImage":
        layers = height if kind == "1D_ARRAY" else depth
        yield f"description.image_height = {height}, description.image_array_size = {layers};"
    yield f"{variable} = {call}(context, {arguments}, &error);"
    yield f'check(error, "{call}");'


def _before_launch(case: Reproducer) -> Iterator[str]:
    if case.sampler:
        is_normalized, addressing, filtering = case.sampler
        modes = f"CL_ADDRESS_{_ADDRESSING[addressing]}, CL_FILTER_{_FILTERS[filtering]}"
        normalized = "CL_TRUE" if is_normalized else "CL_FALSE"
        yield f"cl_sampler sampler = clCreateSampler(context, {normalized}, {modes}, &error);"
        yield 'check(error, "clCreateSampler");'
        yield 'check(clSetKernelArg(kernel, COUNT(arguments), sizeof sampler, &sampler), "clSetKernelArg");'
    if case.prints:
        yield "int printed[2]; /* what the kernel prints goes into a pipe */"
        yield "screen = dup(1);"
        yield "if (pipe(printed) || dup2(printed[1], 1) < 0)"
        yield '    finish(2, "NOT TESTED: the output cannot be read");'


def _read_result(case: Reproducer) -> Iterator[str]:
    result = "packed" if case.packing else "found"
    if case.prints:
        yield "putchar(0), dup2(screen, 1);"
    if case.images and case.images[0][0]["is_output"]:
        yield "size_t origin[3] = {{0}}, region[3] = {{{}, {}, {}}};".format(*case.images[0][0]["size"])
        call = "clEnqueueReadImage"
        place = f"arguments[{len(case.inputs) + 1}], CL_TRUE, origin, region, 0, 0"
    else:
        call, place = "clEnqueueReadBuffer", f"arguments[{len(case.inputs)}], CL_TRUE, 0, sizeof found"
    yield f"error = {call}(queue, {place}, {result}, 0, NULL, NULL);"
    yield f'check(error, "{call}");'
    yield from _unpacking(case.packing)
    yield _print(case.expected)
    yield _print(case.expected._replace(name="found"))


def _unpacking(widths: Sequence[int]) -> Iterator[str]:
    for index, width in enumerate(widths):
        shift = sum(widths[index + 1 :])
        yield "for (size_t i = 0; i < COUNT(packed); i++)"
        yield f"    found[{len(widths)} * i + {index}] = packed[i] >> {shift} & {2**width - 1};"


def _check_text(case: Reproducer) -> Iterator[str]:
    if case.prints:
        yield "if (read(printed[0], text, sizeof text) < 0)"
        yield '    finish(2, "NOT TESTED: the output cannot be read");'
        yield f'printf("expected text: %s\\nfound text: %s\\n", {string_literal(case.prints)}, text);'
        yield f"if (!strstr(text, {string_literal(case.prints)}))"
        yield '    finish(1, "FAULT: the kernel printed a wrong text");'
