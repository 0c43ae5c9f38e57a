"""Types that are written once, and give both a C declaration and a reader."""

import struct
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

_WORD = struct.Struct("Q")
_SPAN = struct.Struct("II")


class Type(NamedTuple):
    name: str  # in C
    size: int
    read: Callable[[bytes, int], Any]  # from the whole record, at this offset
    suffix: str = ""  # of a field in C, such as [3]
    fields: Mapping[str, "Type"] = {}

    def offset(self, field: str) -> int:
        names = list(self.fields)
        return sum(self.fields[name].size for name in names[: names.index(field)])

    @property
    def declaration(self) -> str:
        fields = "".join(f"    {kind.name} {name}{kind.suffix};\n" for name, kind in self.fields.items())
        check = f'_Static_assert(sizeof({self.name}) == {self.size}, "the reader has another layout");'
        return f"typedef struct {{\n{fields}}} {self.name};\n{check}\n"


def _read_text(record: bytes, offset: int) -> str:
    start, size = _SPAN.unpack_from(record, offset)
    return record[start : start + size].decode("utf-8", "surrogateescape")


WORD = Type("word", 8, lambda record, offset: _WORD.unpack_from(record, offset)[0])
SIGNED = Type("long", 8, lambda record, offset: struct.unpack_from("q", record, offset)[0])
TEXT = Type("Span", _SPAN.size, _read_text)  # it lies in the record's room for texts


def chars(count: int) -> Type:
    return Type(
        "char", count, lambda record, offset: record[offset : offset + count].rstrip(b"\0"), f"[{count}]"
    )


def room(count: int) -> Type:
    """Bytes that are read only through other fields."""
    return Type("char", count, lambda record, offset: None, f"[{count}]")


def array(element: Type, count: int) -> Type:
    def read(record: bytes, offset: int) -> tuple[Any, ...]:
        return tuple(element.read(record, offset + index * element.size) for index in range(count))

    return Type(element.name, count * element.size, read, f"[{count}]")


def table(element: Type, count: int) -> Type:
    """An array whose places are in use where their first word is not 0. They are numbered from 1."""

    def read(record: bytes, offset: int) -> dict[int, Any]:
        places = enumerate(range(offset, offset + count * element.size, element.size), 1)
        return {number: element.read(record, at) for number, at in places if WORD.read(record, at)}

    return array(element, count)._replace(read=read)


def record_of(name: str, /, **fields: Type) -> Type:
    def read(record: bytes, offset: int) -> SimpleNamespace:
        values = {}
        for field, kind in fields.items():
            values[field] = kind.read(record, offset)
            offset += kind.size
        return SimpleNamespace(**values)

    return Type(name, sum(kind.size for kind in fields.values()), read, fields=fields)
