"""A whole generated kernel: its source, and the answer that it must give."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from clprobe.selftest.generated.expressions import GROUP, ID, Cell, Expression, Variable
from clprobe.selftest.generated.interpreter import Item, Undefined, WorkGroup
from clprobe.selftest.generated.statements import INDENT, Block, Function, indented, run_block
from clprobe.selftest.generated.types import Struct, Union, declared, initial
from clprobe.selftest.math.scalars import Integer

LOCAL_ARRAY = "s"
GLOBAL_ARRAY = "g"  # lies behind the inputs, in their buffer


@dataclass(frozen=True)
class Kernel:
    size: int  # of a work-group
    groups: int
    inputs: tuple[int, ...]
    variables: tuple[Variable, ...]  # only those in use are declared
    body: Block
    outputs: tuple[Expression, ...]  # each work-item writes these uints at the end

    @cached_property
    def nodes(self) -> list[object]:
        """All that it is made of. A node comes after its parts."""
        return _walk((self.body, self.outputs), [])

    @property
    def input_words(self) -> list[int]:
        cells = self.size * self.groups if GLOBAL_ARRAY in self._arrays else 0
        return [*self.inputs, *range(cells)]

    def answer(self) -> list[int]:
        """Raises Undefined for a kernel that has none."""
        words: list[int] = []
        for number in range(self.groups):
            cells = {(GLOBAL_ARRAY, id): number * self.size + id for id in range(self.size)}
            group = WorkGroup(self.size, self.inputs, cells)
            items = [Item(id, group, {ID.name: id, GROUP.name: number}) for id in range(self.size)]
            for start, variable in enumerate(self.variables):
                for item in items:
                    variable.store(item, self._initial_values[start])
            run_block(self.body, items)
            if any(item.jump for item in items):
                raise Undefined("a jump is outside any loop")
            words += (output.value(item) for item in items for output in self.outputs)
        return words

    @cached_property
    def source(self) -> str:
        types = dict.fromkeys(node for node in self.nodes if isinstance(node, Struct | Union))
        functions = {node.name: node for node in self.nodes if isinstance(node, Function)}
        lines = [kind.definition() for kind in types]
        lines += (line for function in functions.values() for line in function.lines())
        lines += ["kernel void probe(global uint *in, global uint *out)", "{"]
        lines += (INDENT + line for line in self._declarations())
        lines += indented(self.body)
        for number, output in enumerate(self.outputs):
            offset = f" * {len(self.outputs)} + {number}" if len(self.outputs) > 1 else ""
            lines.append(f"{INDENT}out[get_global_id(0){offset}] = {output.code()};")
        fence = "CLK_LOCAL_MEM_FENCE" + (" | CLK_GLOBAL_MEM_FENCE" if GLOBAL_ARRAY in self._arrays else "")
        return re.sub(r"\bFENCE\b", fence, "\n".join([*lines, "}\n"])).replace("SIZE", str(self.size))

    @cached_property
    def _initial_values(self) -> list[Any]:
        return [initial(variable.type, start)[1] for start, variable in enumerate(self.variables)]

    @cached_property
    def _arrays(self) -> set[str]:
        return {node.array for node in self.nodes if isinstance(node, Cell)}

    def _declarations(self) -> Iterator[str]:
        used = {node.name for node in self.nodes if isinstance(node, Variable)}
        if LOCAL_ARRAY in self._arrays:
            yield f"local uint {LOCAL_ARRAY}[SIZE];"
        if GLOBAL_ARRAY in self._arrays:
            yield f"global uint *{GLOBAL_ARRAY} = in + {len(self.inputs)} + get_group_id(0) * SIZE;"
        if ID.name in used or self._arrays:
            yield f"uint {ID.name} = get_local_id(0);"
        if GROUP.name in used:
            yield f"uint {GROUP.name} = get_group_id(0);"
        for start, variable in enumerate(self.variables):
            if variable.name in used:
                yield f"{declared(variable.type, variable.name)} = {initial(variable.type, start)[0]};"


def parts_of(node: Any) -> Iterator[tuple[str, Any]]:
    return ((field.name, getattr(node, field.name)) for field in fields(node))


def _walk(node: object, found: list[object]) -> list[object]:
    if type(node) is tuple:
        for part in node:
            _walk(part, found)
    elif (names := getattr(node, "__dataclass_fields__", None)) is not None:
        for name in () if isinstance(node, Integer) else names:
            _walk(getattr(node, name), found)
        found.append(node)
    return found
