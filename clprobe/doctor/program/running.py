"""`doctor -- PROGRAM` and `doctor --pid`, from start to findings."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from clprobe.common.problems import Problem
from clprobe.devices.selection import Selector
from clprobe.doctor.examination import InSession, Report
from clprobe.doctor.fixes import advice
from clprobe.doctor.program import description, examination, rules, saved_kernels
from clprobe.doctor.program.calls import Calls
from clprobe.doctor.program.recording import NotRecorded, Recorder
from clprobe.doctor.program.records import Program
from clprobe.doctor.program.reruns import Experiments
from clprobe.host.processes import Command, Process, Watcher

_HUNG_S = 1  # in one call, when Ctrl-C came


class Launch(NamedTuple):
    command: Command
    shown_words: Sequence[str]
    kernels_folder: Path | None
    may_rerun: bool


def look_at(
    watcher: Watcher, pid: int, in_session: InSession, selector: Selector
) -> tuple[Report, list[Problem]]:
    report, facts = examination.examine(watcher, watcher.look_at(pid), (), in_session, selector)
    program = _with_calls(facts.program, None, "clprobe did not start it")
    return replace(report, program=program), rules.diagnose(replace(facts, program=program))


def run(
    watcher: Watcher, launch: Launch, in_session: InSession, selector: Selector
) -> tuple[Report, list[Problem]]:
    with ExitStack() as stack:
        recorder, why_not, command = None, "", launch.command
        try:
            if not watcher.removing_later:
                raise NotRecorded("the recorder is for Linux")
            recorder = Recorder()
            stack.enter_context(watcher.removing_later(recorder.folder))
            command = command._replace(variables=recorder.variables(os.environ.get("LD_AUDIT", "")))
        except NotRecorded as error:
            why_not = str(error)
        watched = watcher.run(command)
        calls = recorder.read(watched.ended_at) if recorder else None
        if calls and launch.kernels_folder:
            calls = saved_kernels.save(calls, launch.kernels_folder)
        report, facts = examination.examine(watcher, watched, launch.shown_words, in_session, selector)
        process = description.main_process(watched)
        program = _with_calls(facts.program, calls, why_not or _why_unrecorded(facts.program, process))
        if launch.may_rerun and program.has_failed and not (watched.was_interrupted or watched.signal):
            can_hide = advice.on(facts.host).can_hide_drivers
            experiments = Experiments(watcher, launch.command, recorder, program, process, report, can_hide)
            program = replace(program, reruns=experiments.run())
    report = replace(report, program=program, ending_signal=watched.signal)
    return report, rules.diagnose(replace(facts, program=program))


def _why_unrecorded(program: Program, process: Process) -> str:
    if program.is_another_users:
        return "it runs as another user, who cannot write to the record"
    if program.sandbox:
        return "its sandbox keeps the recorder out"
    if process.environment is not None and "LD_AUDIT" not in process.environment:
        return "its launcher removed LD_AUDIT"
    return "it was not seen to open a driver"


def _with_calls(program: Program, calls: Calls | None, why_not: str) -> Program:
    if not calls:
        return replace(program, unseen=(*program.unseen, f"its OpenCL calls, as {why_not}"))
    is_hung = program.ending == "interrupted" and any(
        (call.seconds or 0) > _HUNG_S for call in calls.in_progress
    )
    unseen = () if calls.is_complete else ("some of its calls, as the record was full",)
    return replace(
        program, calls=calls, was_stopped=program.was_stopped or is_hung, unseen=(*program.unseen, *unseen)
    )
