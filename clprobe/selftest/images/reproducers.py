"""An image test by itself, for a C program."""

from itertools import chain

from clprobe.selftest.images.formats import Format
from clprobe.selftest.images.records import NO_INPUT, ImageTest
from clprobe.selftest.reproducer import UNUSED, Array, Reproducer


def of(test: ImageTest) -> Reproducer:
    run = test.run()
    names = ["pixels"] if len(run["images"]) == 1 else [f"pixels_{letter}" for letter in "abc"]
    expected, bounds = _expected(test)
    return Reproducer(
        source=test.source,
        extension=test.extension,
        inputs=[
            Array.of_bytes(UNUSED if run["inputs"] == NO_INPUT else "input", test.input_code, run["inputs"])
        ],
        images=[
            (image, _stored(name, test.format, image["pixels"]))
            for name, image in zip(names, run["images"], strict=True)
        ],
        sampler=run["sampler"],
        work_groups=run["work_items"],
        expected=expected,
        packing=test.result.packing,
        bounds=bounds,
    )


def _stored(name: str, format: Format, data: bytes) -> Array:
    """C has no half, so those are given by their bits."""
    is_half = format.word == "e"
    return Array.of_bytes(name, "H" if is_half else format.word, data, is_half or bool(format.packing))


def _expected(test: ImageTest) -> tuple[Array, tuple[Array, Array] | None]:
    result = test.result
    expected, least, most = (list(chain(*column)) for column in list(zip(*test.pixels(), strict=True))[1:])
    if least == most and not result.packing:
        return _stored("expected", result, result.pack(expected)), None
    if result.word != "f":  # a bound must fit the type
        limits = [result.limits(index % len(result.channels)) for index in range(len(expected))]
        least = [max(value, lowest - (lowest < 0)) for value, (lowest, _) in zip(least, limits, strict=True)]
        most = [min(value, highest) for value, (_, highest) in zip(most, limits, strict=True)]
    bounds = Array("least", result.word, least), Array("most", result.word, most)
    return Array("expected", result.word, expected), bounds
