"""What every command does around its own work: the session, the output and the exit status."""

import signal
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import click

from clprobe.cli import errors
from clprobe.cli.options import Common
from clprobe.common.problems import Failure, InputError, Problem, has_error
from clprobe.render import json_output, streams
from clprobe.render.document import Block, Line, Span
from clprobe.render.problems import problems as problem_lines
from clprobe.worker.client import Session


class Run:
    def __init__(self, session: Session, as_json: bool, fields: dict[str, object]) -> None:
        self.session = session
        self.as_json = as_json
        self.fields = fields  # for --json
        self.prints_problems = True

    def show(self, blocks: Iterable[Block]) -> None:
        if not self.as_json:
            streams.show(blocks)

    def report(self, problems: Iterable[Problem | None]) -> None:
        for problem in filter(None, problems):
            self.session.report(problem)


@contextmanager
def running(common: Common, deadline: float | None = None, **empty: object) -> Iterator[Run]:
    """`empty` holds the command's JSON keys as they stand if it fails early."""
    signal.signal(signal.SIGTERM, _interrupt)
    session = Session(common.timeout, deadline, partial(_trace, time.monotonic()) if common.verbose else None)
    run = Run(session, common.as_json, empty)
    try:
        with session:
            yield run
    except Failure as failure:
        session.report(failure.problem)
    except (InputError, click.ClickException):
        raise
    except Exception as error:  # even then, the JSON stays valid
        session.report(errors.unexpected(error))
    finish(common.as_json, run.fields, session.problems, run.prints_problems or common.as_json)


def finish(
    as_json: bool, fields: dict[str, object], problems: Sequence[Problem], prints_problems: bool = True
) -> None:
    context = click.get_current_context()
    if as_json:
        streams.write(
            json_output.dump(str(context.info_name), problems, fields, streams.is_terminal(sys.stdout))
        )
    if prints_problems:
        streams.show(problem_lines(problems), stderr=True)
    context.exit(1 if has_error(problems) else 0)


def _interrupt(number: int, frame: object) -> None:
    raise KeyboardInterrupt(number)


def _trace(began: float, text: str) -> None:
    streams.show([Line(Span(f"{time.monotonic() - began:7.3f} s  {text}", "quiet"))], stderr=True)
