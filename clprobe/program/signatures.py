"""Kernels and their parameters, from a source. Drivers tell them only after a build with a special option."""

import re
from functools import lru_cache
from typing import NamedTuple

from clprobe.compiler.ctext import without_comments, without_directives
from clprobe.program.calls import Calls

_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
_BYTES = {"char": 1, "short": 2, "half": 2, "int": 4, "float": 4, "long": 8, "double": 8}
_NUMBER = re.compile(
    rf"(?:(?:const|private|__private|signed|unsigned) )*u?({'|'.join(_BYTES)})(2|3|4|8|16)? \w+"
)
_TYPE = rf"\bu?({'|'.join(_BYTES)})"
_POINTEE = re.compile(rf"{_TYPE}(\d*)\b[^*]*\*")


class Parameter(NamedTuple):
    name: str
    declaration: str

    @property
    def size(self) -> int | None:
        """Of a number or a vector."""
        number = _NUMBER.fullmatch(self.declaration)
        return _BYTES[number[1]] * int((number[2] or "1").replace("3", "4")) if number else None


def padding_in(declaration: str, code: str) -> int:
    """The bytes of the fourth lane, if a pointer leads to vectors of three: by its type, a name or a cast."""
    plain = _POINTEE.search(declaration)
    if plain and plain[2]:
        return _BYTES[plain[1]] if plain[2] == "3" else 0
    triple = re.search(rf"{_TYPE}3\s*\*\s*\)" if plain else rf"{_TYPE}3\b", code)
    return _BYTES[triple[1]] if triple else 0


def may_be_struct(declaration: str, code: str) -> bool:
    """A type of the program's own may be anything."""
    return not _POINTEE.search(declaration) and bool(re.search(r"\b(struct|union)\b", code))


def _code(source: str) -> str:
    return _ATTRIBUTE.sub(" ", without_comments(source, literals_too=True))


def kernels_in(source: str) -> list[str]:
    """Without those that a macro makes."""
    code = without_directives(_code(source))
    return list(
        dict.fromkeys(re.findall(r"\b(?:(?:__)?kernel\s+void|void\s+(?:__)?kernel)\s+(\w+)\s*\(", code))
    )


@lru_cache(maxsize=64)
def parameters_in(source: str, kernel: str) -> list[list[Parameter]]:
    """One list for each definition."""
    if kernel not in source:
        return []
    found = re.findall(rf"\bvoid\s+{re.escape(kernel)}\s*\(([^()#;{{}}]*)\)\s*\{{", _code(source))
    lists = ([" ".join(part.split()) for part in text.split(",")] for text in found)
    return [[Parameter(re.split(r"[ *]", part)[-1], part) for part in parts] for parts in lists]


def parameter(calls: Calls, kernel: str | None, index: int, count: int) -> Parameter | None:
    """None unless all definitions with as many parameters as the driver counts agree."""
    sources = {build.source for build in calls.builds if not build.error}
    lists = (found for source in sources if kernel for found in parameters_in(source, kernel))
    candidates = {found[index] for found in lists if index < count == len(found)}
    only = candidates.pop() if len(candidates) == 1 else None
    return only if only and only.name.isidentifier() and only.name != only.declaration else None


def argument_words(calls: Calls, kernel: str | None, index: int, count: int) -> str:
    known = parameter(calls, kernel, index, count)
    return f"argument {index}{f', `{known.name}`,' if known else ''} of kernel `{kernel}`"
