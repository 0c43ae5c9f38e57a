"""What every image test is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clprobe.common.text import Version
from clprobe.selftest.images.formats import Format
from clprobe.snapshots.failures import HowFailed
from clprobe.worker.replies import Image, ImageRun

IMAGE_2D = 0x10F1
IMAGE_3D = 0x10F2
HEAD = "kernel void probe(global const uint *in, global uint *out"
# By the suffix of read_image, how a kernel stores what it has read.
COLOURS = {
    "f": Format("CL_RGBA", "CL_FLOAT"),
    "i": Format("CL_RGBA", "CL_SIGNED_INT32"),
    "ui": Format("CL_RGBA", "CL_UNSIGNED_INT32"),
}
NO_INPUT = bytes(4)  # a buffer cannot be empty
NEAREST = "const sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;"


class Pixel(NamedTuple):
    """The result of one work-item, with a value for each channel."""

    subject: str  # the words before a wrong result
    expected: Sequence[float]
    least: Sequence[float]
    most: Sequence[float]

    @classmethod
    def within(cls, subject: str, expected: Sequence[float], slack: float = 0) -> "Pixel":
        least, most = ([value + step for value in expected] for step in (-slack, slack))
        return cls(subject, expected, least, most)

    def wrong_channels(self, actual: Sequence[float]) -> int:
        bounded = zip(self.least, actual, self.most, strict=True)
        return sum(not least <= value <= most for least, value, most in bounded)


class Wrong(NamedTuple):
    first: int  # the number of that pixel
    message: str
    how: HowFailed


@dataclass(frozen=True, kw_only=True)
class ImageTest:
    name: str
    family: str
    rule: str = "OpenCL C: Image Read and Write Functions"
    source: str  # tests with the same source share one build
    run: Callable[[], ImageRun]
    input_code: str = "I"  # struct's, for the values in the kernel's input buffer
    pixels: Callable[[], Sequence[Pixel]]
    result: Format  # of the image that it writes, or else of its output buffer
    probe: Callable[[int], str] | None = None  # a probe file for the pixel of that number
    # It runs if the device advertises this format for this use.
    format: Format
    kind: int = IMAGE_2D
    is_output: bool = False
    since: Version = (1, 0)
    extension: str = ""

    def judge(self, output: bytes) -> Wrong | None:
        pixels, actual = self.pixels(), self.result.unpack(output)
        counts = [pixel.wrong_channels(found) for pixel, found in zip(pixels, actual, strict=True)]
        if not any(counts):
            return None
        first = next(index for index, count in enumerate(counts) if count)
        message = (
            f"{pixels[first].subject} {listed(actual[first])}, expected {listed(pixels[first].expected)}"
        )
        return Wrong(first, message, HowFailed("wrong-result", sum(counts), sum(map(len, actual))))


def image_of(
    format: Format, size: tuple[int, int, int], pixels: bytes, kind: int = IMAGE_2D, is_output: bool = False
) -> Image:
    return Image(kind=kind, format=format.codes, size=size, pixels=pixels, is_output=is_output)


def run_of(
    inputs: bytes, images: list[Image], work_items: int, sampler: tuple[bool, int, int] | None = None
) -> ImageRun:
    """Each work-item has four words of output."""
    return ImageRun(
        inputs=inputs, output_size=16 * work_items, images=images, sampler=sampler, work_items=work_items
    )


def listed(values: Sequence[float]) -> str:
    texts = (str(value) if isinstance(value, int) else f"{value:.5g}" for value in values)
    return f"({', '.join(texts)})"
