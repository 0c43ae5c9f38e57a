"""Compiler options from the command line and from flags files."""

import re
from collections.abc import Sequence
from pathlib import Path

from clprobe.common.files import read_text
from clprobe.common.problems import InputError

# Quotes stay in a word, as it is the driver that interprets them.
_WORD = re.compile(r'(?:"[^"\n]*"|\S)+')
_WITH_VALUE = ("-D", "-U", "-I")
_DEFINE = re.compile(r"([A-Za-z_]\w*(?:\([\w,. ]*\))?)(?:=([^\n\r]*))?", re.ASCII)
_PLAIN = re.compile(r"[\w=.,+*/()<>|&~^%!?:-]+", re.ASCII)


def split(options: str) -> list[str]:
    """The options one by one, with `-D X` joined to `-DX`."""
    words = iter(_WORD.findall(options))
    return [word + next(words, "") if word in _WITH_VALUE else word for word in words]


def with_values(options: str) -> list[str]:
    """As `split`, but each option keeps the words that follow it, as in "-x clc++"."""
    joined: list[str] = []
    for word in split(options):
        joined.append(word if word.startswith("-") or not joined else f"{joined.pop()} {word}")
    return joined


def parse_flags(text: str) -> list[str]:
    """A flags file's options. Raises ValueError on other text."""
    flags = split("\n".join(line for line in text.split("\n") if not line.lstrip().startswith("#")))
    for before, flag in zip(["", *flags], flags, strict=False):
        # Other options may take a value of their own, as in "-x clc++".
        if not flag.startswith("-") and (not before.startswith("-") or before.startswith(_WITH_VALUE)):
            raise ValueError(f"{flag[:40]!r} is not a compiler option")
        if flag in _WITH_VALUE:
            raise ValueError(f"{flag} has no value")
    return flags


def without_undefines(flags: Sequence[str]) -> list[str]:
    """Carries out each -U here, since PoCL and Intel refuse the option."""
    kept, undefined = [], set()
    for flag in reversed(flags):
        if flag.startswith("-U"):
            undefined.add(flag[2:])
        elif not (flag.startswith("-D") and re.split(r"[=(]", flag[2:])[0] in undefined):
            kept.append(flag)
    return kept[::-1]


def read_flags(paths: Sequence[Path]) -> list[str]:
    flags = []
    for path in paths:
        try:
            flags += parse_flags(read_text(path))
        except ValueError as error:
            fix = "Write it with `clprobe autoconf --format flags` or `--format defines`."
            raise InputError(f"flags file {path}: {error}", fix) from None
    return without_undefines(flags)


def definitions(defines: Sequence[str]) -> tuple[list[str], list[str]]:
    """Options for the plain definitions, and #define lines for the rest.

    No quoting of spaces and quotes works on every driver, so those definitions go into the source.
    """
    options, lines = [], []
    for define in {
        re.split(r"[=(]", define)[0]: define for define in defines
    }.values():  # the last one counts
        match = _DEFINE.fullmatch(define)
        if not match or define.endswith("\\"):
            raise InputError(f"-D {define!r} is not NAME or NAME=VALUE on one line")
        if _PLAIN.fullmatch(define):
            options.append(f"-D{define}")
        else:
            lines.append(f"#define {match[1]} {1 if match[2] is None else match[2]}")
    return options, lines
