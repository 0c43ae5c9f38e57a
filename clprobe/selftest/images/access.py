"""Which pixel a kernel gets: addressing modes, filters, the kinds of image, and a choice among images."""

import math
import struct
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from random import Random
from typing import NamedTuple

from clprobe.selftest.images.formats import Format
from clprobe.selftest.images.records import (
    COLOURS,
    HEAD,
    IMAGE_2D,
    IMAGE_3D,
    NEAREST,
    NO_INPUT,
    ImageTest,
    Pixel,
    image_of,
    listed,
    run_of,
)
from clprobe.worker.replies import ImageRun

_BYTES = Format("CL_RGBA", "CL_UNORM_INT8")
_WORDS = COLOURS["ui"]
_ADDRESSING = {
    "none": 0x1130,
    "clamp_to_edge": 0x1131,
    "clamp": 0x1132,
    "repeat": 0x1133,
    "mirrored_repeat": 0x1134,
}
_FILTERS = {"nearest": 0x1140, "linear": 0x1141}
_SIDE = 4
_POINTS = 48
_FILTER_SLACK = 0.02  # hardware has weights of 8 bits, and the specification gives a filter no accuracy


class _Shape(NamedTuple):
    kind: int
    size: tuple[int, int, int]
    coordinates: str  # of pixel i


_SHAPES = {
    "1d": _Shape(0x10F4, (24, 1, 1), "i"),
    "1d_buffer": _Shape(0x10F6, (24, 1, 1), "i"),
    "1d_array": _Shape(0x10F5, (8, 3, 1), "(int2)(i % 8, i / 8)"),
    "2d_array": _Shape(0x10F3, (4, 3, 2), "(int4)(i % 4, i / 4 % 3, i / 12, 0)"),
    "3d": _Shape(IMAGE_3D, (4, 3, 2), "(int4)(i % 4, i / 4 % 3, i / 12, 0)"),
}
_SHAPE_PIXELS = 24
# Work-item i reads its pixel from the image with the number in[i].
_CHOICES = {
    "branches": "if (in[i] == 0) pixel = READ(a); else if (in[i] == 1) pixel = READ(b);"
    " else pixel = READ(c);",
    "switch": "switch (in[i]) { case 0: pixel = READ(a); break; case 1: pixel = READ(b); break;"
    " default: pixel = READ(c); }",
    "calls": "pixel = in[i] == 2 ? first(c, a, 1, i) : first(a, b, in[i] == 0, i);",
}


def tests() -> Iterator[ImageTest]:
    for mode, filter, dimensions in product(_ADDRESSING, _FILTERS, (2, 3)):
        # The two repeating modes need normalized coordinates.
        for is_normalized in (True,) if "repeat" in mode else (False, True):
            yield _sampling(mode, filter, dimensions, is_normalized)
    for name, is_output in product(_SHAPES, (False, True)):
        yield _of_shape(name, is_output)
    yield from map(_choosing, _CHOICES)


def _sampling(mode: str, filter: str, dimensions: int, is_normalized: bool) -> ImageTest:
    name = f"sampler {mode} {filter} {dimensions}d{' normalized' if is_normalized else ''}"
    kind, swizzle = (IMAGE_2D, ".xy") if dimensions == 2 else (IMAGE_3D, "")
    read = f"read_imagef(image, sampler, as_float4(vload4(i, in)){swizzle})"

    def points() -> list[list[float]]:
        """In pixels, and far from every border between two, where rounding is free."""
        random = Random(name)
        inside, around = (1, _SIDE - 2), (-_SIDE - 1, 2 * _SIDE)
        reaches = [inside if mode == "none" or index % 4 == 0 else around for index in range(_POINTS)]
        return [
            [random.randint(*reach) + random.choice((0.25, 0.75)) for _ in range(dimensions)]
            for reach in reaches
        ]

    def run() -> ImageRun:
        pixels = b"".join(map(_BYTES.pack, _BYTES.samples(_SIDE**dimensions)))
        size = _SIDE, _SIDE, _SIDE if dimensions == 3 else 1
        scale = _SIDE if is_normalized else 1
        inputs = b"".join(
            struct.pack("=4f", *(x / scale for x in point), *[0] * (4 - dimensions)) for point in points()
        )
        sampler = is_normalized, _ADDRESSING[mode], _FILTERS[filter]
        return run_of(inputs, [image_of(_BYTES, size, pixels, kind)], _POINTS, sampler)

    def pixels() -> list[Pixel]:
        colours = [_BYTES.colour(codes) for codes in _BYTES.samples(_SIDE**dimensions)]
        where = f"in an image with {_SIDE} pixels on each side"
        return [
            Pixel.within(
                f"at {listed(point)} {where}, it read", sampled(colours, point, mode, filter), _FILTER_SLACK
            )
            for point in points()
        ]

    body = f"int i = get_global_id(0); vstore4(as_uint4({read}), i, out);"
    return ImageTest(
        name=name,
        family=f"sampler {filter}",
        rule="OpenCL C: Image Addressing and Filtering",
        source=f"{HEAD}, read_only image{dimensions}d_t image, sampler_t sampler) {{ {body} }}",
        run=run,
        input_code="f",
        pixels=pixels,
        result=COLOURS["f"],
        format=_BYTES,
        kind=kind,
        since=(1, 1),
    )


def sampled(
    colours: Sequence[Sequence[float]], point: Sequence[float], mode: str, filter: str
) -> list[float]:
    """From an image with `_SIDE` pixels in each dimension, whose border is all 0."""
    result = [0.0] * 4
    for corner in product(*(_neighbours(x, filter) for x in point)):
        indices = [_addressed(index, mode) for index, _ in corner]
        if all(0 <= index < _SIDE for index in indices):
            colour = colours[sum(index * _SIDE**axis for axis, index in enumerate(indices))]
            weight = math.prod(share for _, share in corner)
            result = [total + weight * value for total, value in zip(result, colour, strict=True)]
    return result


def _neighbours(x: float, filter: str) -> list[tuple[int, float]]:
    if filter == "nearest":
        return [(math.floor(x), 1)]
    left, share = divmod(x - 0.5, 1)
    return [(int(left), 1 - share), (int(left) + 1, share)]


def _addressed(index: int, mode: str) -> int:
    if mode == "repeat":
        return index % _SIDE
    if mode == "mirrored_repeat":
        return min(index % (2 * _SIDE), (-index - 1) % (2 * _SIDE))
    return min(max(index, 0), _SIDE - 1) if mode == "clamp_to_edge" else index


def _counting(start: int, pixels: int) -> bytes:
    return struct.pack(f"={4 * pixels}I", *range(start, start + 4 * pixels))


def _exactly(wanted: bytes) -> list[Pixel]:
    return [Pixel.within(f"pixel {index} is", words) for index, words in enumerate(_WORDS.unpack(wanted))]


def _of_shape(name: str, is_output: bool) -> ImageTest:
    shape, wanted = _SHAPES[name], _counting(1, _SHAPE_PIXELS)
    sampler = "nearest, " if name == "3d" else ""  # reading without one came with the other kinds
    access = "read_only"
    body = f"{NEAREST} vstore4(read_imageui(image, {sampler}{shape.coordinates}), i, out);"
    if is_output:
        access, body = "write_only", f"write_imageui(image, {shape.coordinates}, vload4(i, in));"
    extension = "cl_khr_3d_image_writes" if name == "3d" and is_output else ""
    pragma = f"#pragma OPENCL EXTENSION {extension} : enable\n" if extension else ""
    pixels = bytes(len(wanted)) if is_output else wanted
    image = image_of(_WORDS, shape.size, pixels, shape.kind, is_output)
    return ImageTest(
        name=f"image {name} {'write' if is_output else 'read'}",
        family=f"image {name}",
        source=f"{pragma}{HEAD}, {access} image{name}_t image) {{ int i = get_global_id(0); {body} }}",
        run=partial(run_of, wanted if is_output else NO_INPUT, [image], _SHAPE_PIXELS),
        pixels=partial(_exactly, wanted),
        result=_WORDS,
        format=_WORDS,
        kind=shape.kind,
        is_output=is_output,
        since=(1, 0) if name == "3d" else (1, 2),
        extension=extension,
    )


def _choosing(name: str) -> ImageTest:
    numbers = [index * index // 3 % 3 for index in range(_SHAPE_PIXELS)]
    size = _SHAPE_PIXELS, 1, 1
    images = [image_of(_WORDS, size, _counting(1000 * number, _SHAPE_PIXELS)) for number in range(3)]
    wanted = b"".join(_counting(1000 * number + 4 * index, 1) for index, number in enumerate(numbers))
    source = f"""\
        {NEAREST}
        #define READ(image) read_imageui(image, nearest, (int2)(i, 0))
        uint4 first(read_only image2d_t a, read_only image2d_t b, int is_first, int i)
        {{
            return is_first ? READ(a) : READ(b);
        }}
        {HEAD}, read_only image2d_t a, read_only image2d_t b, read_only image2d_t c)
        {{
            int i = get_global_id(0);
            uint4 pixel;
            {_CHOICES[name]}
            vstore4(pixel, i, out);
        }}"""
    return ImageTest(
        name=f"image choice {name}",
        family="image choice",
        source=source,
        run=partial(run_of, struct.pack(f"={_SHAPE_PIXELS}I", *numbers), images, _SHAPE_PIXELS),
        pixels=partial(_exactly, wanted),
        result=_WORDS,
        format=_WORDS,
    )
