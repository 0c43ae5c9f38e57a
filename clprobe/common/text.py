"""Sizes, versions, counts and outside text, as people write and read them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

Version = tuple[int, int]

_SIZE = re.compile(r"(\d{1,30})(?:\.(\d{1,30}))?\s*(?:([kmgt])(i?))?(b?)", re.IGNORECASE | re.ASCII)
_UNITS = {
    f"{prefix}{end}": base**power
    for power, prefix in enumerate("KMGT", 1)
    for end, base in (("iB", 1024), ("B", 1000))
}
# Control characters, line separators, direction overrides, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Size(NamedTuple):
    bytes: int
    unit: str = ""  # the user's, such as GB; empty for a plain number


def parse_size(text: str) -> Size:
    """`64M` and `16GiB` count in 1024s, `16GB` in 1000s."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 1000, 64M or 1.5GiB")
    whole, fraction, prefix, binary, byte = match.groups("")
    if fraction and not prefix:
        raise ValueError(f"{text!r} is not a whole number")
    unit = prefix.upper() + ("B" if byte and not binary else "iB") if prefix else ""
    return Size(int(int(whole + fraction) * _UNITS.get(unit, 1) // 10 ** len(fraction)), unit)


def format_bytes(size: int, unit: str = "") -> str:
    unit = unit or ("B", "KiB", "MiB", "GiB", "TiB")[min(max(size.bit_length() - 1, 0) // 10, 4)]
    value = size / _UNITS.get(unit, 1)
    return f"{value:.4g} {unit}" if value < 10_000 else f"{value:,.0f} {unit}"


def parse_version(text: str) -> Version | None:
    """The first `major.minor` in the text: not every driver puts "OpenCL" before it."""
    match = re.search(r"(\d{1,9})\.(\d{1,9})", text)
    return (int(match[1]), int(match[2])) if match else None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def ordinal(index: int) -> str:
    """For a place in another program's list, whose numbers would be taken for clprobe's own."""
    number = index + 1
    return f"{number}{'th' if 10 < number % 100 < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def first_few(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def shortened(line: str, most: int = 300) -> str:
    """It is cut between words, as a report could not hide a part of a name."""
    return line if len(line) <= most else re.sub(r"[\w.@-]*$", "", line[: most - 4]) + " ..."


def folded(words: str) -> str:
    return " ".join(words.casefold().split())


def from_driver(data: bytes) -> str:
    return data.decode("utf-8", "backslashreplace")


def visible(text: str) -> str:
    """The text on one line, with whatever a terminal or a parser would act on spelled out."""
    return _UNSAFE.sub(_spell, text)


def _spell(match: re.Match[str]) -> str:
    code = ord(match[0])
    if 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code & 0xFF:02x}"
    return ascii(match[0])[1:-1]
