"""The state in which Python runs a generated kernel. It refuses whatever OpenCL leaves undefined."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from clprobe.selftest.generated.types import Value

Access = str  # "read", "write", or the name of an atomic function


class Undefined(Exception):
    """The kernel has a race, or no answer for another reason."""


class WorkGroup:
    """One work-group's shared memory, and who has used each cell since the last barrier."""

    def __init__(self, size: int, inputs: Sequence[int], cells: dict[tuple[str, int], int]) -> None:
        self.size, self.inputs, self._cells = size, inputs, cells
        self._uses: dict[tuple[str, int], set[tuple[int, Access]]] = {}

    def use(self, cell: tuple[str, int], user: int, access: Access) -> None:
        """Work-items may share a cell only to read it, or with one atomic function whose order is free."""
        uses = self._uses.setdefault(cell, set())
        if any(other != user and (access == "write" or access != earlier) for other, earlier in uses):
            raise Undefined(f"a race on {cell}")
        uses.add((user, access))

    def load(self, cell: tuple[str, int]) -> int:
        if cell not in self._cells:
            raise Undefined(f"{cell} is read before it is written")
        return self._cells[cell]

    def store(self, cell: tuple[str, int], value: int) -> None:
        self._cells[cell] = value

    def barrier(self) -> None:
        self._uses.clear()


@dataclass
class Item:
    """A work-item, or its call of a function."""

    id: int
    group: WorkGroup
    variables: dict[str, Value] = field(default_factory=dict)
    jump: Literal["", "break", "continue"] = ""  # that it is taking
