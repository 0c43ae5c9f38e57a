"""The one shape in which every command reports trouble."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal

from clprobe.common.findings import FINDINGS
from clprobe.common.fixes import NO_FIX, Fix
from clprobe.common.grouping import grouped

Severity = Literal["error", "warning"]

# Field metadata: keeps a dataclass field out of the JSON output.
INTERNAL = {"internal": True}


@dataclass(frozen=True)
class Problem:
    id: str
    severity: Severity
    message: str
    fix: Fix = NO_FIX
    evidence: tuple[str, ...] = ()
    _: KW_ONLY
    verified: bool = False  # the fix was tried, and the work then passed every time
    allowed: bool = False  # by `check --allow`
    # What it concerns, which lets a symptom be matched with its cause.
    vendor: str = field(default="", metadata=INTERNAL)
    drivers: tuple[str, ...] = field(default=(), metadata=INTERNAL)
    files: tuple[str, ...] = field(default=(), metadata=INTERNAL)  # of drivers, further ones too
    device: str = field(default="", metadata=INTERNAL)
    cards: tuple[str, ...] = field(default=(), metadata=INTERNAL)  # the addresses of those with no device
    is_symptom: bool = field(default=False, metadata=INTERNAL)
    cause: "Problem | None" = field(default=None, metadata=INTERNAL)  # the first of its chain, once known

    def __post_init__(self) -> None:
        if self.id not in FINDINGS:
            raise ValueError(f"the table of findings has no {self.id!r}")

    @property
    def root(self) -> tuple[str, str]:
        """The same for a cause and for all its symptoms."""
        first = self.cause if self.is_symptom and self.cause else self
        return first.id, first.message

    def following(self, cause: "Problem") -> "Problem":
        """As its symptom."""
        return replace(
            self, fix=cause.fix, verified=cause.verified, is_symptom=True, cause=cause.cause or cause
        )


def by_cause(problems: Iterable[Problem]) -> list[list[Problem]]:
    """Each cause, followed by its symptoms."""
    causes_first = sorted(problems, key=lambda problem: problem.is_symptom and problem.cause is not None)
    return list(grouped((problem.root, problem) for problem in causes_first).values())


def with_causes_as_errors(problems: Sequence[Problem]) -> list[Problem]:
    """What lies behind an error is an error itself."""
    roots = {problem.root for problem in problems if problem.severity == "error"}
    return [
        replace(problem, severity="error") if (problem.id, problem.message) in roots else problem
        for problem in problems
    ]


def has_error(problems: Iterable[Problem]) -> bool:
    return any(problem.severity == "error" for problem in problems)


def has_id(problems: Iterable[Problem], id: str) -> bool:
    return any(problem.id == id for problem in problems)


class Failure(Exception):
    """Ends a command whose error has been reported already."""


class InputError(Exception):
    """Wrong usage or an unusable file: exit status 2."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.fix = Fix(fix)


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence with the closest known words, or nothing."""
    import difflib

    spellings = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), spellings, n=3)
    return f"Did you mean {' or '.join(spellings[name] for name in close)}? " if close else ""
