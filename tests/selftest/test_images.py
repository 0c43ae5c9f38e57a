"""What the image tests expect, against values from the specification."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clprobe.selftest.images import access, pixels
from clprobe.selftest.images.formats import Format, every_format

TESTS = {test.name: test for test in (*pixels.tests(), *access.tests())}


@pytest.mark.parametrize(
    ("order", "data_type", "pixel", "colour"),
    [
        ("CL_R", "CL_UNSIGNED_INT8", b"\x07", [7, 0, 0, 1]),
        ("CL_A", "CL_UNORM_INT8", b"\x33", [0, 0, 0, 0.2]),
        ("CL_RA", "CL_SIGNED_INT8", b"\xff\x02", [-1, 0, 0, 2]),
        ("CL_BGRA", "CL_UNSIGNED_INT8", b"\x01\x02\x03\x04", [3, 2, 1, 4]),
        ("CL_ARGB", "CL_UNSIGNED_INT8", b"\x01\x02\x03\x04", [2, 3, 4, 1]),
        ("CL_INTENSITY", "CL_HALF_FLOAT", b"\x00\x38", [0.5] * 4),
        ("CL_LUMINANCE", "CL_SNORM_INT8", b"\x81", [-1, -1, -1, 1]),
        ("CL_RGB", "CL_UNORM_SHORT_565", b"\xe0\x07", [0, 1, 0, 1]),
        ("CL_RGB", "CL_UNORM_SHORT_555", b"\x00\x7c", [1, 0, 0, 1]),
        ("CL_RGBA", "CL_UNORM_INT_101010_2", b"\x01\x00\xc0\xff", [1, 0, 0, 1 / 3]),
        ("CL_sRGBA", "CL_UNORM_INT8", b"\xbc\x00\xff\x33", [0.5029, 0, 1, 0.2]),
    ],
)
def test_what_a_pixel_means(order, data_type, pixel, colour):
    format = Format(order, data_type)
    assert format.colour(format.unpack(pixel)[0]) == pytest.approx(colour, abs=1e-4)


@given(st.sampled_from(every_format()))
def test_packing_loses_nothing(format):
    samples = [list(codes) for codes in format.samples(16)]
    assert [list(codes) for codes in format.unpack(b"".join(map(format.pack, samples)))] == samples


@pytest.mark.parametrize(
    ("x", "mode", "filter", "red"),
    [
        (2.75, "none", "nearest", 30),
        (2.75, "none", "linear", 32.5),
        (-0.25, "clamp_to_edge", "nearest", 10),
        (-0.25, "clamp", "nearest", 0),
        (-0.25, "clamp", "linear", 2.5),
        (-0.25, "repeat", "nearest", 40),
        (-0.25, "repeat", "linear", 32.5),
        (5.25, "mirrored_repeat", "nearest", 30),
        (-0.25, "mirrored_repeat", "linear", 10),
    ],
)
def test_what_a_sampler_gives(x, mode, filter, red):
    row = [[value, 0, 0, 0] for value in (10, 20, 30, 40)]
    assert access.sampled(row, [x], mode, filter)[0] == red


@pytest.mark.parametrize("name", TESTS)
def test_a_kernel_that_does_nothing_cannot_pass(name):
    run = TESTS[name].run()
    untouched = run["images"][0]["pixels"] if TESTS[name].is_output else b"\xa5" * run["output_size"]
    assert TESTS[name].judge(untouched)


def test_a_missing_alpha_must_be_one():
    test = TESTS["read_image r unsigned_int8"]
    right, wrong = (
        b"".join(struct.pack("=4I", red, 0, 0, alpha) for red in test.run()["images"][0]["pixels"])
        for alpha in (1, 0)
    )
    assert test.judge(right) is None and "0, 0, 0), expected" in test.judge(wrong).message
