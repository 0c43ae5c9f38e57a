"""What to do about a problem: words for people, and steps that can be tried and written for a shell."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count


class Step:
    """One thing to do. Each shell has its own words for it."""


@dataclass(frozen=True)
class SetVariable(Step):
    name: str
    value: str | None  # None removes it


@dataclass(frozen=True)
class SetToNewFolder(Step):
    """Sets a variable to a new, empty temporary folder."""

    name: str


@dataclass(frozen=True)
class MoveFile(Step):
    source: str
    target: str
    keeps_target: bool = False  # then nothing happens if the target exists


@dataclass(frozen=True)
class WriteFile(Step):
    """Replaces a system file with one line."""

    path: str
    line: str
    makes_folder: bool = False


@dataclass(frozen=True)
class Install(Step):
    family: str  # of distributions, or conda
    packages: tuple[str, ...]


@dataclass(frozen=True)
class JoinGroup(Step):
    group: str
    user: str = ""  # empty: whoever takes the step


@dataclass(frozen=True)
class Run(Step):
    words: tuple[str, ...]
    as_root: bool = False
    only_lines_with: tuple[str, ...] = ()  # of its output, in any letter case


@dataclass(frozen=True)
class RunWithDrivers(Step):
    """Runs a command that finds only these drivers."""

    libraries: tuple[str, ...]
    words: tuple[str, ...]


@dataclass(frozen=True)
class SetRegistryValue(Step):
    key: str
    name: str
    number: int | None  # None removes it


@dataclass(frozen=True)
class RemoveAppPackage(Step):
    name: str


@dataclass(frozen=True)
class Fix:
    prose: str = ""  # whole sentences; or, beside steps, a short remark on them
    steps: tuple[Step, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.prose or self.steps)


def disable(path: str) -> MoveFile:
    """An earlier copy stays."""
    names = (f"{path}{f'.{number}' * (number > 1)}.disabled" for number in count(1))
    return MoveFile(path, next(name for name in names if not os.path.lexists(name)))


def do(*steps: Step, remark: str = "") -> Fix:
    return Fix(remark, steps)


def setting(values: Mapping[str, str | None], remark: str = "") -> Fix:
    return do(*(SetVariable(name, value) for name, value in values.items()), remark=remark)


def run(*words: str, remark: str = "", as_root: bool = False) -> Fix:
    return do(Run(words, as_root), remark=remark)


NO_FIX = Fix()
RUN_THE_DOCTOR = run("clprobe", "doctor", remark="looks for the cause")
REPORT_THE_BUG = Fix("This is a bug in clprobe; please report it.")
RAISE_THE_DEADLINE = Fix("Raise --deadline.")


def variables_in(fix: Fix) -> set[str]:
    return {step.name for step in fix.steps if isinstance(step, SetVariable | SetToNewFolder)}
