"""`doctor -- PROGRAM` and `doctor --pid`, from start to findings."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from signal import SIGINT
from typing import NamedTuple

from clprobe.common.problems import Problem
from clprobe.devices.selection import Selector
from clprobe.doctor.examination import InSession, Report
from clprobe.host.operating_system import OS
from clprobe.host.processes import Command, Watcher
from clprobe.host.variables import matters_only_to_opencl
from clprobe.program import ending, saved_kernels
from clprobe.program.reach import examination, noted
from clprobe.program.reach.examination import Subject
from clprobe.program.reach.records import Tested
from clprobe.program.recorder import recording
from clprobe.program.recorder.errors import NotRecorded
from clprobe.program.recorder.reading import Recorded
from clprobe.program.recorder.recording import Recording
from clprobe.program.records import Program
from clprobe.program.replay import proof
from clprobe.program.replay.records import Verification
from clprobe.program.replay.verifying import Verifier, WithProgress
from clprobe.program.reruns import same_input, trying
from clprobe.program.reruns.records import Change
from clprobe.program.reruns.runner import Runner, Stop
from clprobe.program.rules import diagnosis


class Launch(NamedTuple):
    command: Command
    shown_words: Sequence[str]
    kernels_folder: Path | None
    may_rerun: bool
    is_to_be_verified: bool
    with_progress: WithProgress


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
        recorder, verifier, command, why_unrecorded = None, None, launch.command, ""
        try:
            opened = stack.enter_context(recording.opened())
            saving = Verifier(opened, launch.with_progress) if launch.is_to_be_verified else None
            recorder, verifier, command = opened, saving, (saving or opened).start(command)
        except NotRecorded as error:
            why_unrecorded = str(error)
        given_input = stack.enter_context(same_input.watched()) if launch.may_rerun else None
        watched = watcher.run(command)
        recorded = recorder.read(watched.ended_at) if recorder else Recorded()
        watched, calls, unsaved = noted.with_notes(watched, recorded), recorded.calls, list[Problem]()
        if calls and launch.kernels_folder:
            calls, unsaved = saved_kernels.save(calls, launch.kernels_folder)
        subject = examination.subject_of(
            watcher, watched, launch.shown_words, verifier.caches if verifier else {}
        )
        subject = replace(subject, is_driver_chosen=diagnosis.is_driver_chosen(subject.reach, calls))
        end = ending.of(watched, subject.process, subject.reach.name, calls)
        signal = watched.signal
        try:
            report, tested = examination.examine(watcher, subject, end, in_session, selector)
        except KeyboardInterrupt as interruption:  # the program's run cannot be had again
            signal = next(iter(interruption.args), SIGINT)
            stopped = Problem(
                "interrupted", "error", "a signal stopped the run before the drivers were tested"
            )
            report, tested = Report(), Tested(host=OS.inspect(()), problems=(stopped,))
        program = Program(
            command=tuple(launch.shown_words),
            ending=end,
            reach=subject.reach,
            tested=tested,
            calls=calls,
            why_unrecorded=why_unrecorded or _why_unrecorded(subject, recorded),
            is_to_be_verified=launch.is_to_be_verified,
        )
        is_stopped = bool(signal)
        if verifier and not is_stopped:
            program = replace(program, verification=_verified(verifier, recorded, subject, end.is_failure))
            signal, is_stopped = verifier.signal or 0, verifier.signal is not None
        if given_input and end.is_failure and not (watched.was_interrupted or is_stopped):
            runner = Runner(watcher, launch.command, recorder, given_input, program)
            program, signal = _with_reruns(program, report, subject, runner, recorder, launch), runner.signal
        if program.verification and launch.kernels_folder:
            verification, unwritten = proof.save(program.verification, launch.kernels_folder)
            program, unsaved = replace(program, verification=verification), [*unsaved, *unwritten]
    return Examined(report, program, [*diagnosis.diagnose(program), *unsaved], signal)


def _verified(verifier: Verifier, recorded: Recorded, subject: Subject, has_failed: bool) -> Verification:
    theirs = subject.process.environment or {}
    variables = {name: theirs.get(name) for name in subject.reach.changed if matters_only_to_opencl(name)}
    return verifier.verify(recorded, variables, subject.folder, has_failed)


def _with_reruns(
    program: Program,
    report: Report,
    subject: Subject,
    runner: Runner,
    recorder: Recording | None,
    launch: Launch,
) -> Program:
    verification = program.verification

    def verify() -> Verification | None:
        nonlocal verification
        if recorder and program.calls and program.calls.builds and not verification:
            try:
                verifier = Verifier(recorder, launch.with_progress, is_rerun=True)
            except NotRecorded:
                return None
            runner.run(Change("saving", "with its launches saved, and empty caches"), verifier.start)
            began = time.monotonic()
            verification = _verified(verifier, runner.recorded, subject, has_failed=True)
            runner.allow_more(time.monotonic() - began)
            if verifier.signal is not None:
                runner.signal = verifier.signal
                raise Stop
        return verification

    reruns = trying.run(runner, program, report, verify)
    return replace(program, reruns=reruns, verification=verification)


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
