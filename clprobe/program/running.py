"""`doctor -- PROGRAM` and `doctor --pid`, from start to findings."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from clprobe.common.problems import Problem
from clprobe.devices.selection import Selector
from clprobe.doctor.examination import InSession, Report
from clprobe.host.processes import Command, Watcher
from clprobe.program import ending, saved_kernels
from clprobe.program.reach import examination, noted
from clprobe.program.reach.examination import Subject
from clprobe.program.recorder import recording
from clprobe.program.recorder.errors import NotRecorded
from clprobe.program.recorder.reading import Recorded
from clprobe.program.records import Program
from clprobe.program.reruns import same_input, trying
from clprobe.program.reruns.runner import Runner
from clprobe.program.rules import diagnosis


class Launch(NamedTuple):
    command: Command
    shown_words: Sequence[str]
    kernels_folder: Path | None
    may_rerun: bool


class Examined(NamedTuple):
    report: Report
    program: Program
    problems: Sequence[Problem]
    signal: int = 0  # that clprobe got meanwhile, and must end by


def look_at(watcher: Watcher, pid: int, in_session: InSession, selector: Selector) -> Examined:
    watched = watcher.look_at(pid)
    subject = examination.subject_of(watcher, watched, ())
    end = ending.of(watched, subject.process, subject.reach.name, None)
    report, tested = examination.examine(watcher, subject, end, in_session, selector)
    program = Program(
        command=(), ending=end, reach=subject.reach, tested=tested, why_unrecorded="clprobe did not start it"
    )
    return Examined(report, program, diagnosis.diagnose(program))


def run(watcher: Watcher, launch: Launch, in_session: InSession, selector: Selector) -> Examined:
    with ExitStack() as stack:
        recorder, command, why_unrecorded = None, launch.command, ""
        try:
            if not watcher.can_record:
                raise NotRecorded("the recorder is for Linux")
            opened = stack.enter_context(recording.opened())
            recorder, command = opened, opened.start(command)
        except NotRecorded as error:
            why_unrecorded = str(error)
        given_input = stack.enter_context(same_input.watched()) if launch.may_rerun else None
        watched = watcher.run(command)
        recorded = recorder.read(watched.ended_at) if recorder else Recorded()
        watched, calls, unsaved = noted.with_notes(watched, recorded), recorded.calls, list[Problem]()
        if calls and launch.kernels_folder:
            calls, unsaved = saved_kernels.save(calls, launch.kernels_folder)
        subject = examination.subject_of(watcher, watched, launch.shown_words)
        end = ending.of(watched, subject.process, subject.reach.name, calls)
        report, tested = examination.examine(watcher, subject, end, in_session, selector)
        program = Program(
            command=tuple(launch.shown_words),
            ending=end,
            reach=subject.reach,
            tested=tested,
            calls=calls,
            why_unrecorded=why_unrecorded or _why_unrecorded(subject, recorded),
        )
        signal = watched.signal
        if given_input and end.is_failure and not (watched.was_interrupted or signal):
            runner = Runner(watcher, launch.command, recorder, given_input, program)
            program, signal = replace(program, reruns=trying.run(runner, program, report)), runner.signal
    return Examined(report, program, [*diagnosis.diagnose(program), *unsaved], signal)


def _why_unrecorded(subject: Subject, recorded: Recorded) -> str:
    reach, process = subject.reach, subject.process
    if reach.is_another_users:
        return "it runs as another user, who cannot write to the record"
    if reach.sandbox:
        return "its sandbox keeps the recorder out"
    if recorded.stepped_aside_for and not process.found:
        return f"the recorder would disturb {recorded.stepped_aside_for}"
    if process.environment is not None and "LD_AUDIT" not in process.environment:
        return "its launcher removed LD_AUDIT"
    return "it was not seen to open a driver"
