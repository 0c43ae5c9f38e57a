"""Runs the user's command again, always with its own launcher and input."""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack

from clprobe.doctor.collect import fix_steps
from clprobe.host.processes import Command, Watcher
from clprobe.program import ending
from clprobe.program.recorder.errors import NotRecorded
from clprobe.program.recorder.reading import Recorded
from clprobe.program.recorder.recording import Recording
from clprobe.program.records import Program
from clprobe.program.reruns.records import Change, Outcome, Run
from clprobe.program.reruns.same_input import SameInput

ALLOWED_S = 120  # for all runs together
_SLOWDOWN, _EXTRA_S = 5, 10  # a run may take this many times as long as the first, and then some


class Stop(Exception):
    """No further run can be made: the time is over, or a signal has come."""


class NoInput(Exception):
    """The first run has used up its input."""


class Runner:
    def __init__(
        self,
        watcher: Watcher,
        command: Command,
        recording: Recording | None,
        same_input: SameInput,
        first: Program,
    ) -> None:
        self.runs: list[Run] = []
        self.recorded = Recorded()  # of the last run
        self.signal = 0  # that clprobe must end by
        self.shell = watcher.ourselves().environment or {}
        self.is_recorded = recording is not None
        self._watcher, self._command, self._recording = watcher, command, recording
        self._same_input, self._first = same_input, first
        self._end = time.monotonic() + ALLOWED_S

    def allow_more(self, seconds: float) -> None:
        self._end += seconds

    def run(self, change: Change, start: Callable[[Command], Command] | None = None) -> Outcome:
        """`start` adds the recorder in another way than the usual, and the run may then be slow."""
        if (given_input := self._same_input()) is None:
            raise NoInput
        if not self.runs:
            self._command.notify(f"clprobe runs the program again with changes, for up to {ALLOWED_S} s.")
        left, took = self._end - time.monotonic(), self._first.ending.seconds
        needed = self._command.deadline or (left / 2 if start else _SLOWDOWN * took + _EXTRA_S)
        if left < took:
            raise Stop
        recording = None if change.kind == "recorder" else self._recording
        with ExitStack() as stack:

            def new_folder(parent: str | None = None) -> str:
                return stack.enter_context(
                    tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
                )

            try:
                variables = fix_steps.settings_after(new_folder, change.fix)
                command = self._command._replace(
                    variables=variables, output="none", input=given_input, deadline=min(left, needed)
                )
                if start:
                    command = start(command)
                elif recording:
                    forced = variables if change.kind == "launcher" else None
                    command = recording.start(command, change.kind == "optimiser", forced)
            except (OSError, NotRecorded):
                raise Stop from None
            watched = self._watcher.run(command)
        self.signal = watched.signal
        if watched.was_interrupted or watched.signal or (watched.was_stopped and left < needed):
            self.runs.append(Run(change.words, "stopped"))
            raise Stop
        self.recorded = recording.read(watched.ended_at) if recording else Recorded()
        calls = self.recorded.calls
        first, *others = watched.processes
        outcome: Outcome = "worked"
        if watched.was_stopped:
            outcome = "stopped"
        elif first.status or any(other.status and not ending.was_told_to_stop(other) for other in others):
            outcome = "failed"
        elif recording and self._first.calls and self._first.calls.devices:
            outcome = "worked" if calls and calls.working_devices else "no-kernel"
        self.runs.append(Run(change.words, outcome))
        return outcome
