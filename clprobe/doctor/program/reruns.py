"""`--rerun`: runs a program that failed again, with one change at a time. Its exit status is the judge."""

import glob
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from clprobe.common.fixes import NO_FIX, Fix, RunWithDrivers, SetToNewFolder, SetVariable, do, variables_in
from clprobe.doctor.collect import fix_steps
from clprobe.doctor.collect.experiments import fewest_changes, setting
from clprobe.doctor.examination import Report
from clprobe.doctor.facts import RUNS
from clprobe.doctor.program import description
from clprobe.doctor.program.calls import Calls
from clprobe.doctor.program.recording import Recorder
from clprobe.doctor.program.records import Program, Rerun, Reruns, Simulation
from clprobe.host.files import text_of
from clprobe.host.processes import Command, Process, Watcher

ALLOWED_S = 120  # for all runs together
_CACHES = do(*map(SetToNewFolder, ("POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME")))
_CHOOSING = {"nvidia": "CUDA_VISIBLE_DEVICES", "amd": "ROCR_VISIBLE_DEVICES", "intel": "ZE_AFFINITY_MASK"}
_OCLGRIND_FAULT = re.compile(
    r"^(?P<what>Invalid (?:read|write)|[\w-]+ data race|Work-group divergence).*\n"
    r"(?:\t.*\n)*?\tKernel: +(?P<kernel>\w+)\n(?:(?:\t.*\n)*?\tAt line (?P<line>\d+))?",
    re.MULTILINE,
)


class Change(NamedTuple):
    kind: Literal["nothing", "recorder", "variable", "cache", "optimiser", "card", "device"]
    words: str  # follow "it works"
    fix: Fix = NO_FIX


_UNCHANGED = Change("nothing", "")


class _OutOfTime(Exception):
    """Or the user has pressed Ctrl-C."""


@dataclass
class Experiments:
    watcher: Watcher
    command: Command
    recorder: Recorder | None
    program: Program
    process: Process
    report: Report
    can_hide_drivers: bool
    # Of the last run.
    _calls: Calls | None = None
    _has_ended_well: bool = False

    def run(self) -> Reruns:
        self._end = time.monotonic() + ALLOWED_S
        self.command.notify(f"clprobe runs the program again with changes, for up to {ALLOWED_S} s.")
        reruns = Reruns()
        try:
            if self._works(_UNCHANGED):
                return Reruns(is_intermittent=True)
            if self._has_ended_well or _outline(self._calls) != _outline(self.program.calls):
                return Reruns(is_repeatable=False)
            # First, as a kernel's own bug is the cause, whatever change may hide it.
            reruns = Reruns(simulation=self._simulate())
            if reruns.simulation and reruns.simulation.fault:
                return reruns
            for change in self._changes():
                if self._works(change):
                    return self._repeat(reruns, change)
                reruns = replace(reruns, useless=(*reruns.useless, change.words))
        except _OutOfTime:
            return replace(reruns, is_complete=False)
        return reruns

    def _repeat(self, reruns: Reruns, change: Change) -> Reruns:
        """With and without it in turn, for as long as there is time."""
        runs = 1
        with suppress(_OutOfTime):
            while runs < RUNS:
                if self._works(_UNCHANGED) or not self._works(change):
                    return replace(reruns, is_intermittent=True)
                runs += 1
        return replace(reruns, helped=Rerun(change.kind, change.words, change.fix, runs))

    def _changes(self) -> Iterator[Change]:
        """The smallest first."""
        if self.recorder:
            yield Change("recorder", "without clprobe's recorder", do(SetVariable("CLPROBE_RECORD", "0")))
        yield Change("cache", "with empty caches", _CACHES)
        for fix in self.report.changes_to_try:
            yield Change("variable", f"with another {' and '.join(sorted(variables_in(fix)))}", fix)
        if self.recorder and self.program.calls and self.program.calls.builds:
            yield Change("optimiser", "with -cl-opt-disable", _CACHES)
        for vendor, name in _CHOOSING.items():
            cards = [result.device for result in self.report.results if result.device.gpu_vendor == vendor]
            # Where the variable is set, the other cards may be another job's.
            for index, card in enumerate(cards if len(cards) > 1 and name not in os.environ else ()):
                yield Change("card", f"on {card.located} alone", do(SetVariable(name, str(index))))
        libraries = [
            driver.library
            for driver in self.report.drivers
            if driver.state not in ("duplicate", "no-devices")
        ]
        for library in libraries if len(libraries) > 1 and self.can_hide_drivers else ():
            yield self._with_drivers(f"without {library}", [other for other in libraries if other != library])
        for library in libraries if len(libraries) > 2 and self.can_hide_drivers else ():
            yield self._with_drivers(f"with {library} alone", [library])
        # Last, and only once the others have failed: finding it takes runs, and drops the launcher.
        if change := self._launchers_variables():
            yield change

    def _with_drivers(self, words: str, libraries: Sequence[str]) -> Change:
        return Change("device", words, do(RunWithDrivers(tuple(libraries), self.program.command)))

    def _launchers_variables(self) -> Change | None:
        """A launcher would set them again, so from here on the program is started without it."""
        process, ours = self.process, self.watcher.ourselves().environment or {}
        if not (self.program.changed and process.words) or process.root or self.program.is_another_users:
            return None
        theirs = {name: (process.environment or {}).get(name) for name in self.program.changed}
        folder = description.working_folder(process)
        self.command = self.command._replace(words=process.words, variables=theirs, folder=folder)
        if self._works(_UNCHANGED):
            return None
        shells = {name: ours.get(name) for name in theirs}
        needed = fewest_changes(shells, lambda changes: self._works(Change("variable", "", setting(changes))))
        return (
            Change("variable", f"with this shell's {' and '.join(needed)}", setting(needed))
            if needed
            else None
        )

    def _works(self, change: Change, more: Mapping[str, str] | None = None, slowdown: float = 5) -> bool:
        """It must also still use OpenCL: many programs end well on finding no device."""
        left, needed = (
            self._end - time.monotonic(),
            self.command.deadline or slowdown * self.program.seconds + 10,
        )
        if left < self.program.seconds:
            raise _OutOfTime
        with ExitStack() as stack:

            def new_folder(parent: str | None = None) -> str:
                return stack.enter_context(
                    tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
                )

            changes = {
                **self.command.variables,
                **fix_steps.settings_after(new_folder, change.fix),
                **(more or {}),
            }
            recorder = None if change.kind == "recorder" else self.recorder
            if recorder:
                recorder.start(switches_optimiser_off=change.kind == "optimiser")
                changes |= recorder.variables(os.environ.get("LD_AUDIT", ""))
            watched = self.watcher.run(
                self.command._replace(variables=changes, output="none", deadline=min(left, needed))
            )
        if watched.was_interrupted or watched.signal or (watched.was_stopped and left < needed):
            raise _OutOfTime
        self._calls, before = recorder.read(watched.ended_at) if recorder else None, self.program.calls
        self._has_ended_well = not (
            watched.was_stopped or any(process.status for process in watched.processes)
        )
        must_launch = recorder and before and before.devices
        return self._has_ended_well and (not must_launch or bool(self._calls and self._calls.working_devices))

    def _simulate(self) -> Simulation | None:
        calls = self.program.calls
        if (
            not (library := _oclgrind())
            or not self.recorder
            or not calls
            or not (calls.kernels or calls.builds)
        ):
            return None
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "log")
            checks = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_LOG": str(log), "OCLGRIND_MAX_ERRORS": "10"}
            everything, self._end = self._end, (time.monotonic() + self._end) / 2  # it is slow
            try:
                passed = self._works(self._with_drivers("", [library]), checks, slowdown=ALLOWED_S)
            except _OutOfTime:
                passed = False
                if time.monotonic() < self._end - self.program.seconds:
                    raise  # it was Ctrl-C
            finally:
                self._end = everything
            text = text_of(log) + "\n"
        simulated = self._calls
        ran = {kernel.name for kernel in simulated.kernels if kernel.launches} if simulated else set()
        is_on_oclgrind = bool(
            simulated and all(device.platform == "Oclgrind" for device in simulated.working_devices)
        )
        has_run_all = is_on_oclgrind and ran >= {kernel.name for kernel in calls.kernels}
        return simulation_of(text, passed and has_run_all)


def _outline(calls: Calls | None) -> tuple[bool, bool]:
    """How far a run came: to a launch, and to a failed build."""
    return (bool(calls.kernels), any(build.error for build in calls.builds)) if calls else (False, False)


def simulation_of(log: str, passed: bool) -> Simulation:
    if fault := _OCLGRIND_FAULT.search(log):
        return Simulation(
            fault["what"].lower(), fault["kernel"], int(fault["line"]) if fault["line"] else None
        )
    return Simulation(is_clean=passed and not log.strip())


def _oclgrind() -> str | None:
    program = shutil.which("oclgrind")
    prefix = glob.escape(str(Path(program).resolve().parent.parent)) if program else ""
    patterns = (f"{prefix}/lib*/{folder}liboclgrind-rt-icd.so" for folder in ("", "oclgrind/", "*/oclgrind/"))
    return next((path for pattern in patterns if prefix for path in glob.glob(pattern)), None)
