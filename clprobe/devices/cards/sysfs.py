"""A card's files in /sys, as the sources for AMD and Intel read them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from clprobe.common.text import from_driver
from clprobe.devices.cards.state import CardState
from clprobe.devices.model import Device


@dataclass(frozen=True)
class Files:
    contents: Mapping[str, bytes]  # by the path below the card's folder

    def texts(self, *patterns: str) -> dict[str, str]:
        return {
            name: from_driver(data).strip()
            for pattern in patterns
            for name, data in self.contents.items()
            if fnmatchcase(name, pattern)
        }

    def numbers(self, *patterns: str) -> dict[str, int]:
        texts = self.texts(*patterns).items()
        return {name: int(text) for name, text in texts if re.fullmatch(r"-?[0-9]{1,20}", text)}

    def number(self, *patterns: str) -> int | None:
        """From the first file that holds one."""
        return next(iter(self.numbers(*patterns).values()), None)

    def scaled(self, divisor: float, *patterns: str) -> float | None:
        """From the first file that holds more than 0, which stands for "none"."""
        return next((number / divisor for number in self.numbers(*patterns).values() if number > 0), None)


@dataclass(frozen=True)
class Source:
    sensors: tuple[str, ...]  # patterns of the files that are read often
    others: tuple[str, ...]
    state: Callable[[Device, Files], CardState]


def whole(number: float | None) -> int | None:
    return None if number is None else round(number)
