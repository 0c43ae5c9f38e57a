"""Sizes, versions, counts and outside text, as people write and read them."""

import re

Version = tuple[int, int]

_SIZE = re.compile(r"(\d{1,30})(?:\.(\d{1,30}))?\s*(?:([kmgt])(i?))?(b?)", re.IGNORECASE | re.ASCII)
# Control characters, line separators, direction overrides, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def parse_size(text: str) -> int:
    """`64M` and `16GiB` count in 1024s, `16GB` in 1000s."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 1000, 64M or 1.5GiB")
    whole, fraction, prefix, binary, byte = match.groups("")
    if fraction and not prefix:
        raise ValueError(f"{text!r} is not a whole number")
    base = 1000 if byte and not binary else 1024
    scale = base ** ("kmgt".index(prefix.lower()) + 1) if prefix else 1
    return int(int(whole + fraction) * scale // 10 ** len(fraction))


def format_bytes(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 4)
    return f"{size / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def parse_version(text: str) -> Version | None:
    """The first `major.minor` in the text: not every driver puts "OpenCL" before it."""
    match = re.search(r"(\d{1,9})\.(\d{1,9})", text)
    return (int(match[1]), int(match[2])) if match else None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
