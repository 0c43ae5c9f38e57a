"""The types of generated kernels. A value is an int, or a list of the values of its parts."""

from dataclasses import dataclass
from typing import Any

from clprobe.selftest.math.scalars import INTEGERS, Integer

Value = Any
UINT = INTEGERS["uint"]
UCHAR = INTEGERS["uchar"]


@dataclass(frozen=True)
class Vector:
    element: Integer  # unsigned, so that nothing overflows
    length: int

    @property
    def name(self) -> str:
        return f"{self.element.name}{self.length}"


@dataclass(frozen=True)
class Array:
    element: Integer
    length: int


@dataclass(frozen=True)
class Struct:
    name: str
    members: tuple["Type", ...]  # called m0, m1 and so on

    def definition(self) -> str:
        members = " ".join(f"{declared(kind, f'm{index}')};" for index, kind in enumerate(self.members))
        return f"typedef struct {{ {members} }} {self.name};"


@dataclass(frozen=True)
class Union:
    """A word, and the same bytes as smaller pieces. Its value is the word."""

    piece: Integer

    @property
    def name(self) -> str:
        return f"Word_of_{self.piece.name}"

    @property
    def length(self) -> int:
        return UINT.size // self.piece.size

    def definition(self) -> str:
        return f"typedef union {{ uint word; {self.piece.name} pieces[{self.length}]; }} {self.name};"


Type = Integer | Vector | Array | Struct | Union


def declared(kind: Type, name: str) -> str:
    return f"{kind.element.name} {name}[{kind.length}]" if isinstance(kind, Array) else f"{kind.name} {name}"


def initial(kind: Type, start: int) -> tuple[str, Value]:
    """An initializer whose numbers count up from `start`, and its value."""
    if isinstance(kind, Integer):
        return str(start), start
    if isinstance(kind, Union):
        return f"{{{start}}}", start
    parts = kind.members if isinstance(kind, Struct) else (kind.element,) * kind.length
    texts, values = zip(*(initial(part, start + index) for index, part in enumerate(parts)), strict=True)
    listed = ", ".join(texts)
    return f"({kind.name})({listed})" if isinstance(kind, Vector) else f"{{{listed}}}", list(values)


def copied(value: Value) -> Value:
    return [copied(part) for part in value] if isinstance(value, list) else value
