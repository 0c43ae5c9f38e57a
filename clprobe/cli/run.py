"""What every command does around its one call: the session, the output and the exit status.

What a healthy run does not need is imported where it is used.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import click

from clprobe.cli import signals
from clprobe.cli.options import Common
from clprobe.common.problems import Failure, InputError, Problem, has_error, has_id
from clprobe.doctor import explain
from clprobe.render import streams
from clprobe.render.document import Block, Closing, Line, Span
from clprobe.worker.client import Cancelled
from clprobe.worker.clock import Clock
from clprobe.worker.faults import signal_name
from clprobe.worker.session import Session

Result = TypeVar("Result")


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """The exit status, the text and the JSON all come from this."""

    result: Result
    problems: Sequence[Problem] = ()

    @property
    def ok(self) -> bool:
        return not has_error(self.problems)

    @property
    def status(self) -> int:
        if has_id(self.problems, "bad-input"):  # an output could not be written
            return 2
        return 0 if self.ok else 1


def run(
    common: Common,
    work: Callable[[Session], Result],
    empty: Result,
    *,
    tests_kernels: bool = False,
    deadline: float | None = None,
    reports_on_signal: bool = False,
) -> Outcome[Result]:
    """`empty` stands for the result if the work ends early, so that the JSON has its keys even then."""
    clock = Clock(common.timeout, deadline)
    with Session(clock, partial(_trace, clock) if common.verbose else None, tests_kernels) as session:
        if reports_on_signal:
            click.get_current_context().with_resource(signals.deferred(session.interrupt))
        result = _finished(session, work, empty)
        session.report(*explain.incidents(session))
        if session.is_interrupted:
            message = f"{signal_name(clock.interrupted_by)} stopped the run, so the results are not complete"
            session.report(Problem("interrupted", "error", message))
    if session.is_interrupted:
        streams.replace_closed_pipes()
    return Outcome(result, session.problems)


def _finished(session: Session, work: Callable[[Session], Result], empty: Result) -> Result:
    """The work's result. If it did not reach its end, the session has an error, or was interrupted."""
    try:
        result = work(session)
        if not session.aborted_by:
            return result
    except Failure as failure:
        if has_error(session.problems):
            return empty
        session.abort(failure)
    except Cancelled as cancelled:
        if session.is_interrupted:
            return empty
        session.abort(cancelled)
    except Exception as error:
        session.abort(error)
    # The first error is the cause. Other threads only saw their work cancelled, and may have gone on.
    if isinstance(session.aborted_by, InputError):
        raise session.aborted_by
    from clprobe.cli import errors

    session.report(errors.unexpected(session.aborted_by or Cancelled()))
    return empty


def emit(
    outcome: Outcome[Result],
    as_json: bool,
    text: Iterable[Block],
    *,
    fields: Mapping[str, object] | None = None,
    closing: Closing | None = None,
    shows_problems: bool = True,
    to_stderr: bool = False,
) -> int:
    """Prints the JSON or the text, and gives the exit status. `to_stderr` is for when a file took stdout."""
    problems = outcome.problems
    if as_json:
        from clprobe.render import json_output

        command = str(click.get_current_context().info_name)
        fields = json_output.fields_of(outcome.result) if fields is None else fields
        streams.write(json_output.dump(command, problems, fields, streams.is_terminal(sys.stdout)))
        show_problems(problems)
        return outcome.status
    if closing and streams.is_terminal(sys.stderr if to_stderr else sys.stdout):
        problems = [problem for problem in problems if problem.id != closing.replaces]
    streams.show(text, stderr=to_stderr)
    show_problems([problem for problem in problems if shows_problems or problem.id == "bad-input"])
    streams.show([closing.line] if closing else [], stderr=to_stderr)
    return outcome.status


def show_problems(problems: Sequence[Problem]) -> None:
    if problems:
        from clprobe.render.problems import problems as lines

        streams.show(lines(problems), stderr=True)


def _trace(clock: Clock, text: str) -> None:
    streams.show([Line(Span(f"{clock.elapsed:7.3f} s  {text}", "quiet"))], stderr=True)
