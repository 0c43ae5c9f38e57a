"""How the program ended."""

import signal
from dataclasses import dataclass, replace
from typing import Literal

from clprobe.host.processes import Process, Watched
from clprobe.program.calls import Calls
from clprobe.worker.faults import describe_end

_CRASHES = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE")
_SENT_TO_STOP = ("SIGTERM", "SIGKILL", "SIGINT", "SIGHUP", "SIGQUIT", "SIGPIPE")
_SHELL_ADDS = 128  # to the number of the signal that ended its command
_CONTROL_C_EXIT = 0xC000013A
_HUNG_S = 1  # in one call, when Ctrl-C came


@dataclass(frozen=True, kw_only=True)
class Ending:
    subject: str  # the program's name, or "the command" if the end is its launcher's
    kind: Literal["running", "exited", "crashed", "killed", "interrupted", "stopped"] = "running"
    status: int | None = None
    signal: str | None = None
    seconds: float = 0
    was_stopped: bool = False  # it would not have ended by itself
    crashed_in: str = ""  # a library
    was_cut_short: bool = False  # behind a launcher

    @property
    def is_failure(self) -> bool:
        return self.was_stopped or self.kind in ("crashed", "killed") or bool(self.status)

    def __str__(self) -> str:
        words = {
            "running": "is still running",
            "exited": f"exited with status {self.status}",
            "crashed": f"crashed ({self.signal})",
            "killed": f"was killed ({self.signal})",
            "interrupted": "was interrupted",
            "stopped": f"was stopped after {self.seconds:.0f} s",
        }
        return f"{self.subject} {words[self.kind]}"


def of(watched: Watched, process: Process, name: str, calls: Calls | None) -> Ending:
    """The end of the command, unless the program, which is `process`, has outlived it and that tells more."""
    is_hung = calls is not None and any((call.seconds or 0) > _HUNG_S for call in calls.in_progress)
    ending = Ending(
        subject=name,
        seconds=watched.seconds,
        crashed_in=process.crashed_in,
        was_cut_short=process.was_cut_short and process.status is None,
    )
    if watched.was_stopped:
        return replace(ending, kind="interrupted" if watched.was_interrupted else "stopped", was_stopped=True)
    ended = _telling_process(watched, process)
    status, subject = ended.status, name if ended is process else "the command"
    is_passed_on = ended is not process or len(watched.processes) > 1
    if status and is_passed_on and describe_end(_SHELL_ADDS - status)[1] in (*_CRASHES, "SIGINT"):
        status = _SHELL_ADDS - status
    kind, words = describe_end(status) if status else ("exited", "")
    if kind == "crashed" and status != _CONTROL_C_EXIT and (words in _CRASHES or (status or 0) > 0):
        return replace(
            ending, kind="crashed", signal=words, subject=name if process.was_cut_short else subject
        )
    if watched.was_interrupted or words == "SIGINT":
        return replace(ending, kind="interrupted", was_stopped=is_hung)
    if status is None:
        return replace(ending, subject=subject)
    if status < 0:
        return replace(ending, subject=subject, kind="killed", signal=words)
    return replace(ending, subject=subject, kind="exited", status=status)


def _telling_process(watched: Watched, process: Process) -> Process:
    first = watched.processes[0]
    if first.status == 0 and was_told_to_stop(process) and not (watched.was_interrupted or watched.signal):
        return first
    has_outlived = process.is_running or process.status is not None
    return (
        process if process.status or (has_outlived and first.status in (None, 0, -signal.SIGINT)) else first
    )


def was_told_to_stop(process: Process) -> bool:
    """As a test script stops its server. One that handles the signal often passes it on as shells do."""
    status = process.status or 0
    number = -status if status < 0 else status - _SHELL_ADDS
    return number > 0 and describe_end(-number)[1] in _SENT_TO_STOP
