"""Reads and writes a 2D image of each format."""

import struct
from collections.abc import Iterator
from functools import partial

from clprobe.compiler.probes import probe
from clprobe.selftest.images.formats import Codes, Format, every_format
from clprobe.selftest.images.records import (
    HEAD,
    NEAREST,
    ImageTest,
    Wrong,
    image_of,
    listed,
    run_of,
)
from clprobe.worker.replies import ImageRun

_WIDTH = 8
_PIXELS = 2 * _WIDTH
_TYPES = {"f": ("float", "f"), "i": ("int", "i"), "ui": ("uint", "I")}  # C's name and struct's code
_COORDINATES = f"(int2)(i % {_WIDTH}, i / {_WIDTH})"
_DEPTH_IMAGES = "cl_khr_depth_images"


def tests() -> Iterator[ImageTest]:
    for format in every_format():
        depth = _DEPTH_IMAGES if format.order == "CL_DEPTH" else ""
        yield ImageTest(
            name=f"read_image {format.name}",
            family=f"read_image{format.suffix}",
            source=_reading(
                format, "int i = get_global_id(0);", _COORDINATES, "vstore4(as_uint4(pixel), i, out);"
            ),
            run=partial(_run, format, is_output=False),
            judge=partial(_judge_read, format),
            format=format,
            extension=depth,
        )
        yield ImageTest(
            name=f"write_image {format.name}",
            family=f"write_image{format.suffix}",
            source=_writing(format),
            run=partial(_run, format, is_output=True),
            judge=partial(_judge_written, format),
            format=format,
            is_output=True,
            extension="cl_khr_srgb_image_writes" if format.is_srgb else depth,
        )


def _head(format: Format, access: str) -> str:
    if format.order == "CL_DEPTH":
        return f"#pragma OPENCL EXTENSION {_DEPTH_IMAGES} : enable\n{HEAD}, {access} image2d_depth_t image)"
    return f"{HEAD}, {access} image2d_t image)"


def _reading(format: Format, first: str, coordinates: str, last: str) -> str:
    read = f"read_image{format.suffix}(image, nearest, {coordinates})"
    if format.order == "CL_DEPTH":
        read = f"(float4)({read}, 0, 0, 1)"
    lines = [NEAREST, first, f"{_TYPES[format.suffix][0]}4 pixel = {read};", last]
    return "".join([_head(format, "read_only"), "\n{\n", *(f"    {line}\n" for line in lines if line), "}\n"])


def _writing(format: Format) -> str:
    value = f"as_{_TYPES[format.suffix][0]}4(vload4(i, in)){'.x' if format.order == 'CL_DEPTH' else ''}"
    write = f"write_image{format.suffix}(image, {_COORDINATES}, {value});"
    return f"{_head(format, 'write_only')} {{ int i = get_global_id(0); {write} }}"


def _written(format: Format) -> list[list[float]]:
    """The last colour is beyond the highest code where that is possible, and must be cut down to it."""
    colours = [format.colour(codes) for codes in format.samples(_PIXELS)]
    if "FLOAT" not in format.data_type and "32" not in format.data_type:
        colours[-1] = [value + 2 for value in colours[-1]]
    return colours


def _run(format: Format, is_output: bool) -> ImageRun:
    pixels = b"".join(map(format.pack, format.samples(_PIXELS)))
    if is_output:
        pixels = bytes(byte ^ 0x55 for byte in pixels)  # so that writing nothing cannot pass
    image = image_of(format, (_WIDTH, _PIXELS // _WIDTH, 1), pixels, is_output=is_output)
    inputs = b"".join(struct.pack(f"=4{_TYPES[format.suffix][1]}", *colour) for colour in _written(format))
    return run_of(inputs, [image], _PIXELS)


def _judge_read(format: Format, output: bytes) -> Wrong | None:
    colours = struct.iter_unpack(f"=4{_TYPES[format.suffix][1]}", output)
    for codes, actual in zip(format.samples(_PIXELS), colours, strict=True):
        # Far more than the specification allows, and far less than a program would notice.
        slack = (1 if format.is_srgb else 0.25) if format.is_normalized else 0
        low, high = (format.colour([code + step for code in codes]) for step in (-slack, slack))
        if not all(least <= value <= most for least, value, most in zip(low, actual, high, strict=True)):
            wanted = format.colour(codes)
            message = f"the pixel {listed(codes)} was read as {listed(actual)}, expected {listed(wanted)}"
            return Wrong(message, _reproducer(format, codes, low, high))
    return None


def _judge_written(format: Format, pixels: bytes) -> Wrong | None:
    slack = 1 if format.is_normalized else 0  # the embedded profile may round towards zero
    for colour, wanted, actual in zip(
        _written(format), format.samples(_PIXELS), format.unpack(pixels), strict=True
    ):
        if not all(abs(code - other) <= slack for code, other in zip(wanted, actual, strict=True)):
            return Wrong(
                f"the colour {listed(colour)} was stored as {listed(actual)}, expected {listed(wanted)}"
            )
    return None


def _reproducer(format: Format, codes: Codes, low: list[float], high: list[float]) -> str:
    kind = _TYPES[format.suffix][0]

    def vector(values: list[float]) -> str:
        literals = (f"{float(value)!r}f" if kind == "float" else str(value) for value in values)
        return f"({kind}4)({', '.join(literals)})"

    least, most = vector(low), vector(high)
    kernel = _reading(format, "", "(int2)(0, 0)", f"out[0] = all(pixel >= {least} && pixel <= {most});")
    name = f"{format.order} {format.data_type}"
    description = f"{name} is read as the specification says"
    return probe.file_text(
        kernel, description=description, image_format=name, input=format.pack(codes), expect=[1]
    )
