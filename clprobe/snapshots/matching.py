"""Tells which device of one snapshot is which device of another."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple


class Model(NamedTuple):
    """Ids and addresses belong to one machine, so equal machines share only this."""

    platform: str
    name: str

    def __str__(self) -> str:
        return f"{self.platform}/{self.name}"


class Slots:
    """Gives the devices of each platform numbers that stay the same from one snapshot to the next."""

    def __init__(self) -> None:
        self._first_names: dict[str, list[str]] = defaultdict(list)

    def assign(self, platform: str, names: Sequence[str]) -> list[int]:
        """A device takes the slot of an earlier one of its name. The rest, perhaps renamed, fill the gaps."""
        first_names = self._first_names[platform]
        free: dict[str, list[int]] = defaultdict(list)
        for slot, name in enumerate(first_names):
            free[name].append(slot)
        slots = {index: free[name].pop(0) for index, name in enumerate(names) if free[name]}
        gaps = sorted(slot for unused in free.values() for slot in unused)
        for index, name in enumerate(names):
            if index in slots:
                continue
            if not gaps:
                gaps.append(len(first_names))
                first_names.append(name)
            slots[index] = gaps.pop(0)
        return [slots[index] for index in range(len(names))]

    def count(self, platform: str) -> int:
        return len(self._first_names[platform])

    def first_name(self, platform: str, slot: int) -> str:
        return self._first_names[platform][slot]
