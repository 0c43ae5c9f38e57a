"""The ways in which a request to a driver can fail."""

import signal
from dataclasses import dataclass
from typing import Literal

from clprobe.common.problems import Problem, Severity

Kind = Literal["crashed", "exited", "hung", "failed"]
EXIT_STEP = "exiting"

_FIXES: dict[Kind, str] = {
    "crashed": "Update or reinstall that driver, or remove its registration.",
    "exited": "Update or reinstall that driver, or remove its registration.",
    "hung": "Raise --timeout if the driver is only slow; else update it or remove its registration.",
    "failed": "Run again with --verbose to see what the driver prints.",
}


@dataclass
class DriverFault(Exception):
    """`failed` is an error that the driver returned; the other kinds cost the child its life."""

    kind: Kind
    driver: str
    step: str
    detail: str
    output: str = ""

    @property
    def reason(self) -> str:
        return f"{self.kind} while {self.step} ({self.detail})"

    def __str__(self) -> str:
        return f"driver {self.driver} {self.reason}"

    def problem(self, severity: Severity) -> Problem:
        name = f"driver-{self.kind}{'-at-exit' if self.step == EXIT_STEP else ''}"
        last_words = tuple(line[:300] for line in self.output.strip().splitlines()[-3:])
        return Problem(name, severity, str(self), _FIXES[self.kind], last_words)


def describe_end(status: int | None) -> tuple[Kind, str]:
    if status is None:
        return "crashed", "it closed clprobe's pipe"
    if status < 0:
        names = {member.value: member.name for member in signal.Signals}
        return "crashed", names.get(-status, f"signal {-status}")
    if status >= 0xC0000000:  # how Windows reports an unhandled exception
        return "crashed", f"exception {status:#x}"
    return "exited", f"status {status}"
