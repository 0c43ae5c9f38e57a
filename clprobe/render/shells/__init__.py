"""Writes a fix for this system's shell."""

from typing import Protocol

from clprobe.common.fixes import Fix, Step
from clprobe.host.operating_system import OS
from clprobe.render.shells import powershell, sh


class Shell(Protocol):
    CONTINUATION: str  # ends a line that goes on

    def command(self, step: Step, is_administrator: bool) -> str: ...

    def remark(self, fix: Fix) -> str: ...


CURRENT: Shell = powershell if OS.SHELL == "powershell" else sh


def one_line(fix: Fix, shell: Shell = CURRENT) -> str:
    """As the JSON has it."""
    return "  # ".join(filter(None, [commands(fix, shell), shell.remark(fix)]))


def commands(fix: Fix, shell: Shell = CURRENT) -> str:
    return "; ".join(shell.command(step, OS.is_administrator()) for step in fix.steps)
