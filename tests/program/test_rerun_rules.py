"""Which reruns are made, and what is concluded from them. A table stands for the program."""

from dataclasses import replace
from itertools import cycle
from types import SimpleNamespace

import pytest
from program.programs import KERNEL, ON_CARD, program

from clprobe.common.problems import Problem
from clprobe.doctor.examination import Report
from clprobe.host.processes import Command, Process, Watched
from clprobe.program.recorder.reading import Recorded
from clprobe.program.reruns import changes, runner, trying
from clprobe.program.reruns.records import UNCHANGED, Reruns
from clprobe.program.rules import reruns

CALLS = replace(ON_CARD, kernels=(KERNEL,))
FAILED = program(CALLS, 1)


def runner_of(run, calls=CALLS, same_input=lambda: 0, first=FAILED):
    watcher = SimpleNamespace(run=run, ourselves=lambda: Process(pid=1, environment={"OUT": "real"}))
    recording = SimpleNamespace(
        start=lambda command, _, forced: command._replace(variables={"RECORDED": "", **command.variables}),
        read=lambda _: Recorded(calls),
    )
    command = Command(("env", "OUT=/dev/null", "app"), "stdout", (), lambda _: None)
    return runner.Runner(watcher, command, recording, same_input, first)


def ended(*statuses, **how):
    return Watched([Process(pid=2, status=status) for status in statuses], **how)


@pytest.fixture
def rerun():
    return lambda run, first=FAILED, **how: trying.run(
        runner_of(run, first=first, **how), first, Report(), lambda: None
    )


@pytest.mark.parametrize(
    ("watched", "calls", "outcome"),
    [
        (ended(0), CALLS, "worked"),
        (ended(1), CALLS, "failed"),
        (ended(0, -11), CALLS, "failed"),
        (ended(0, -15), CALLS, "worked"),
        (ended(0), ON_CARD, "no-kernel"),
        (ended(0), None, "no-kernel"),
        (ended(None, was_stopped=True), CALLS, "stopped"),
    ],
)
def test_what_counts_as_working(watched, calls, outcome):
    assert runner_of(lambda _: watched, calls).run(UNCHANGED) == outcome


def test_a_change_is_tried_only_after_six_runs_with_it_and_six_without(rerun):
    found = rerun(lambda command: ended(int("POCL_CACHE_DIR" not in command.variables)))
    outcomes = [(run.change, run.outcome) for run in found.runs]
    assert found.helped.is_tried and found.useless == ("without clprobe's recorder",)
    assert (
        outcomes.count(("with empty caches", "worked")) == outcomes.count(("with no change", "failed")) == 6
    )


@pytest.mark.parametrize("statuses", [[0], [1, 0, 1, 0, 0], [1, 0, 0], [1, 0, 1, 1], [1, 0] * 5 + [1, 1]])
def test_luck_is_no_fix(rerun, statuses):
    turns = iter(statuses)
    found = rerun(lambda _: ended(next(turns)))
    assert found.is_intermittent and not found.helped


def test_a_change_that_was_cut_short_is_not_tried(rerun):
    turns = cycle([ended(1), ended(0), ended(1, signal=1)])
    found = rerun(lambda _: next(turns))
    problem = reruns.diagnose(found)
    assert not (found.is_complete or problem.verified) and problem.message.startswith("it may work")


def test_every_rerun_has_the_same_words_and_input_and_no_other_variable(rerun):
    commands = []
    first = program(
        CALLS,
        1,
        reach={"changed": ("OUT", "TMPDIR", "XDG_CACHE_HOME", "POCL_DEVICES", "CUDA_VISIBLE_DEVICES")},
    )
    rerun(lambda command: commands.append(command) or ended(1), first, same_input=lambda: 7)
    assert {(command.words, command.input, command.output) for command in commands} == {
        (("env", "OUT=/dev/null", "app"), 7, "none")
    }
    assert changes.launchers_variables(first) == ["POCL_DEVICES"]
    assert "POCL_DEVICES" in commands[-1].variables and not any(
        {"OUT", "XDG_CACHE_HOME"} & set(one.variables) for one in commands
    )


def test_without_its_input_it_is_not_run_again(rerun):
    assert rerun(None, same_input=lambda: None) == Reruns(is_repeatable=False)


def test_changes_with_the_same_words_are_listed_once():
    failed = Problem("program-failed", "error", "it failed")
    (told,) = reruns.with_what_was_tried([failed], Reruns(useless=("with A", "with A", "with B")))
    assert told.evidence[0] == "it also fails with A, with B"
