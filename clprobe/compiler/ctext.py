"""Just enough reading of OpenCL C: comments, directives, and the wrappers that make it a C++ string."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from clprobe.common.files import to_bytes

_COMMENT_OR_LITERAL = re.compile(
    r"(?P<comment>//(?:\\\n|[^\n])*+|/\*.*?(?:\*/|\Z))"
    # As clang reads them: a quote that is not closed, and a message, run to the end of the line.
    r"""|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
    r"|^[ \t]*+#[ \t]*+(?:warning|error)\b(?:\\\n|[^\n])*+",
    re.DOTALL | re.MULTILINE,
)
_DIRECTIVE = re.compile(
    r"^[ \t\f\v]*+(?:#|%:)(?:[ \t]|\\\n)*+((?:\w|\\\n)*+)((?:\\\n|[^\n])*+)", re.MULTILINE
)
_RAW_OPENING = re.compile(r'(?:\s|//[^\n]*+|/\*.*?\*/)*+(?:u8)?R"(?P<delimiter>[^\s()\\]{0,16})\(', re.DOTALL)
_WRAPPER = re.compile(r"\s*+(MSTRINGIFY\s*+\()")


class Directive(NamedTuple):
    name: str
    rest: str
    start: int  # of `rest` in the source


def _blanked(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def without_comments(source: str, literals_too: bool = False) -> str:
    """The source with spaces in their place, so that every offset and line number stays."""
    return _COMMENT_OR_LITERAL.sub(
        lambda match: _blanked(match[0]) if literals_too or match["comment"] else match[0], source
    )


def comments(source: str) -> Iterator[re.Match[str]]:
    return (match for match in _COMMENT_OR_LITERAL.finditer(source) if match["comment"])


def directives(source: str) -> Iterator[Directive]:
    for match in _DIRECTIVE.finditer(without_comments(source)):
        yield Directive(match[1].replace("\\\n", ""), match[2], match.start(2))


def unwrap(source: str) -> str:
    """Strip the wrapper from a source that one encloses, keeping every line and column. Raises ValueError."""
    return _without_raw_strings(source) or _without_stringify(source)


def _without_raw_strings(source: str) -> str:
    """Nothing, unless the source starts with a raw string."""
    parts, position = [], 0
    while opening := _RAW_OPENING.match(source, position):
        closing = f'){opening["delimiter"]}"'
        end = source.find(closing, opening.end())
        if end < 0:
            raise ValueError(f"a raw string is not closed with {closing}")
        parts += [_blanked(opening[0]), source[opening.end() : end], _blanked(closing)]
        position = end + len(closing)
    if parts and without_comments(source[position:]).strip("; ,\t\n"):
        line = source.count("\n", 0, position) + 1
        raise ValueError(f"something other than a raw string follows the one that ends at line {line}")
    return "".join(parts) + _blanked(source[position:]) if parts else ""


def _without_stringify(source: str) -> str:
    if "MSTRINGIFY" not in source:
        return source
    code = without_comments(source, literals_too=True)
    opening = _WRAPPER.match(code)
    closed = code.rstrip().removesuffix(";").rstrip()
    if not opening or not closed.endswith(")"):
        return source
    (start, inside), end = opening.span(1), len(closed) - 1
    # Bullet writes "\n#pragma ... \n" to get line breaks into the string that the macro makes.
    body = list(source[inside:end])
    for escape in re.finditer(r"\\n", code[inside:end]):
        body[escape.start() : escape.end()] = "  "
    return source[:start] + _blanked(source[start:inside]) + "".join(body) + _blanked(source[end:])


def string_literal(text: str | bytes) -> str:
    data = to_bytes(text) if isinstance(text, str) else text
    named = {b"\n": b"\\n", b'"': b'\\"', b"\\": b"\\\\"}
    unsafe = rb'[^ -~]|["\\]|\?(?=\?)|(?<=\?)\?'  # two question marks may start a trigraph
    escaped = re.sub(unsafe, lambda match: named.get(match[0], b"\\%03o" % match[0][0]), data)
    return f'"{escaped.decode()}"'


def without_directives(code: str) -> str:
    return re.sub(r"(?m)^[ \t]*#(?:.*\\\r?\n)*.*", "", code)
