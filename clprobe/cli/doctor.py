import sys
from collections.abc import Callable, Sequence
from typing import Any

import click

from clprobe.cli.command import Command
from clprobe.cli.options import Common, device_options
from clprobe.cli.run import Outcome, emit, run
from clprobe.common.problems import Problem
from clprobe.doctor.examination import Report, examine
from clprobe.host.operating_system import OS
from clprobe.render import markdown, streams
from clprobe.render.doctor import closing, report
from clprobe.worker.session import Session


@click.command(
    "doctor",
    cls=Command,
    context_settings={"allow_interspersed_args": False},
    epilog="""\b
Examples:
  clprobe doctor
  clprobe doctor -- hashcat -I
  clprobe doctor --pid 1234
  clprobe doctor --report > report.md""",
)
@click.argument("program", nargs=-1, type=click.UNPROCESSED, metavar="[-- PROGRAM [ARGS]]")
@click.option(
    "--pid",
    type=click.IntRange(1, 2**31 - 1),
    metavar="N",
    help="Look at this running process, without disturbing it.",
)
@click.option("--report", "as_markdown", is_flag=True, help="Print Markdown to paste into a bug report.")
@device_options
def command(common: Common, program: tuple[str, ...], pid: int | None, as_markdown: bool) -> int:
    """Say why a device is missing or broken, and how to fix it. Changes nothing on the machine.

    With a PROGRAM, run it once, and say what it sees.
    """
    if as_markdown and common.as_json:
        raise click.UsageError("--report and --json exclude each other.")
    if program or pid:
        outcome = _examine_program(common, program, pid, as_markdown)
    else:
        with streams.progress(None) as update:
            update("Trying each driver", 0)
            outcome = run(common, lambda session: examine(session, common.selector), Report())
    examination, problems = outcome.result, outcome.problems
    if as_markdown:
        return emit(outcome, False, markdown.report(examination, problems), shows_problems=False)
    return emit(
        outcome,
        common.as_json,
        report(examination, problems),
        closing=closing(problems),
        shows_problems=False,
    )


def _examine_program(
    common: Common, words: tuple[str, ...], pid: int | None, as_markdown: bool
) -> Outcome[Report]:
    if words and pid:
        raise click.UsageError("--pid and a PROGRAM exclude each other.")
    if OS.NAME == "macos":
        raise click.UsageError("Watching a program works only on Linux and Windows.")
    from clprobe.doctor.program.examination import Subject

    if sys.platform == "win32":
        from clprobe.doctor.program import windows as this_system
    else:
        from clprobe.doctor.program import linux as this_system

    def in_session(work: Callable[[Session], Any], empty: Any) -> tuple[Any, Sequence[Problem]]:
        with streams.progress(None) as update:
            update("Trying each driver", 0)
            outcome = run(common, work, empty)
        return outcome.result, outcome.problems

    shown = (words[0], "ARGS") if as_markdown and len(words) > 1 else words
    subject = Subject(words, pid, shown, output_to_stderr=common.as_json or as_markdown)
    return Outcome(*this_system.examine(in_session, common.selector, subject))
