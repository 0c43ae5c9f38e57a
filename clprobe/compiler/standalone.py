"""The start of every C program that shows a fault without clprobe. Its fixed text is in standalone.c."""

from pathlib import Path
from string import Template

from clprobe.compiler.ctext import string_literal

# Ten times the default timeout, and far above what the slowest known compiler needs for one test.
HUNG_BUILD_S = 300


def start(platform: str, device: str, place: str = "", is_error_the_fault: bool = False) -> str:
    """`place` is the device's number in its platform. Any other failed call means that it lacks something."""
    return Template(Path(__file__).with_suffix(".c").read_text("utf-8")).substitute(
        platform=string_literal(platform),
        device=string_literal(device),
        is_in_place=f"d == {place}" if place else "1",
        on_error='1, "FAULT: a call failed"' if is_error_the_fault else '2, "NOT TESTED: a call failed"',
        build_seconds=HUNG_BUILD_S,
    )
