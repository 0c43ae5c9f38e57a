"""Reads and writes a 2D image of each format."""

from collections.abc import Iterator, Sequence
from functools import partial

from clprobe.compiler.probes import probe
from clprobe.selftest.images.formats import Codes, Format, every_format
from clprobe.selftest.images.records import (
    COLOURS,
    HEAD,
    NEAREST,
    NO_INPUT,
    ImageTest,
    Pixel,
    image_of,
    listed,
    run_of,
)
from clprobe.worker.replies import ImageRun

_WIDTH = 8
_PIXELS = 2 * _WIDTH
_TYPES = {"f": "float", "i": "int", "ui": "uint"}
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
            pixels=partial(_read, format),
            result=COLOURS[format.suffix],
            probe=partial(_probe_file, format),
            format=format,
            extension=depth,
        )
        yield ImageTest(
            name=f"write_image {format.name}",
            family=f"write_image{format.suffix}",
            source=_writing(format),
            run=partial(_run, format, is_output=True),
            input_code=COLOURS[format.suffix].word,
            pixels=partial(_stored, format),
            result=format,
            format=format,
            is_output=True,
            extension="cl_khr_srgb_image_writes" if format.is_srgb else depth,
        )


def _head(format: Format, access: str) -> str:
    if format.order == "CL_DEPTH":
        return f"#pragma OPENCL EXTENSION {_DEPTH_IMAGES} : enable\n{HEAD}, {access} image2d_depth_t image)"
    return f"{HEAD}, {access} image2d_t image)"


def _reading(format: Format, first: str, coordinates: str, *last: str) -> str:
    read = f"read_image{format.suffix}(image, nearest, {coordinates})"
    if format.order == "CL_DEPTH":
        read = f"(float4)({read}, 0, 0, 1)"
    lines = [NEAREST, first, f"{_TYPES[format.suffix]}4 pixel = {read};", *last]
    return "".join([_head(format, "read_only"), "\n{\n", *(f"    {line}\n" for line in lines if line), "}\n"])


def _writing(format: Format) -> str:
    value = f"as_{_TYPES[format.suffix]}4(vload4(i, in)){'.x' if format.order == 'CL_DEPTH' else ''}"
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
    inputs = b"".join(map(COLOURS[format.suffix].pack, _written(format)))
    return run_of(inputs if is_output else NO_INPUT, [image], _PIXELS)


def _read(format: Format) -> list[Pixel]:
    # Far more than the specification allows, and far less than a program would notice.
    slack = (1 if format.is_srgb else 0.25) if format.is_normalized else 0

    def pixel(codes: Codes) -> Pixel:
        colours = (format.colour([code + step for code in codes]) for step in (0, -slack, slack))
        return Pixel(f"the pixel {listed(codes)} was read as", *colours)

    return list(map(pixel, format.samples(_PIXELS)))


def _stored(format: Format) -> list[Pixel]:
    slack = 1 if format.is_normalized else 0  # the embedded profile may round towards zero
    return [
        Pixel.within(f"the colour {listed(colour)} was stored as", codes, slack)
        for colour, codes in zip(_written(format), format.samples(_PIXELS), strict=True)
    ]


def _probe_file(format: Format, number: int) -> str:
    """A channel that is close enough becomes the expected value, so that only a wrong one shows."""
    kind, pixel = _TYPES[format.suffix], _read(format)[number]
    expected = list(map(float if kind == "float" else int, pixel.expected))

    def vector(values: Sequence[float]) -> str:
        literals = (f"{float(value)!r}f" if kind == "float" else str(value) for value in values)
        return f"({kind}4)({', '.join(literals)})"

    is_allowed = f"int4 is_allowed = pixel >= {vector(pixel.least)} && pixel <= {vector(pixel.most)};"
    store = f"vstore4(select(pixel, {vector(expected)}, is_allowed), 0, out);"
    kernel = _reading(format, "", "(int2)(0, 0)", is_allowed, store).replace("uint *out", f"{kind} *out")
    name, codes = f"{format.order} {format.data_type}", format.samples(_PIXELS)[number]
    description = f"{name} must be read as the specification says"
    return probe.file_text(
        kernel, description=description, image_format=name, input=format.pack(codes), expect=expected
    )
