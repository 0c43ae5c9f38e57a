"""The one shape in which every command reports trouble."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["error", "warning"]

# Field metadata: keeps a dataclass field out of the JSON output.
INTERNAL = {"internal": True}


@dataclass(frozen=True)
class Problem:
    id: str
    severity: Severity
    message: str
    fix: str = ""
    evidence: tuple[str, ...] = ()
    # The GPU vendor concerned, which lets a cause be matched with its symptom.
    vendor: str = field(default="", metadata=INTERNAL)


def has_error(problems: Iterable[Problem]) -> bool:
    return any(problem.severity == "error" for problem in problems)


class Failure(Exception):
    """Ends a command whose error has been reported already."""


class InputError(Exception):
    """Wrong usage or an unusable file: exit status 2."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.fix = fix


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence with the closest known words, or nothing."""
    import difflib

    spellings = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), spellings, n=3)
    return f"Did you mean {' or '.join(spellings[name] for name in close)}? " if close else ""
