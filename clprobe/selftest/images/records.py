"""What every image test is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clprobe.common.text import Version
from clprobe.selftest.images.formats import Format
from clprobe.worker.replies import Image, ImageRun

IMAGE_2D = 0x10F1
IMAGE_3D = 0x10F2
HEAD = "kernel void probe(global const uint *in, global uint *out"
NEAREST = "const sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;"


class Wrong(NamedTuple):
    message: str
    reproducer: str = ""


@dataclass(frozen=True, kw_only=True)
class ImageTest:
    name: str
    family: str
    rule: str = "OpenCL C: Image Read and Write Functions"
    source: str  # tests with the same source share one build
    run: Callable[[], ImageRun]
    judge: Callable[[bytes], Wrong | None]
    # It runs if the device advertises this format for this use.
    format: Format
    kind: int = IMAGE_2D
    is_output: bool = False
    since: Version = (1, 0)
    extension: str = ""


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
