from collections.abc import Callable, Sequence
from typing import Any

import click

from clprobe.cli.command import Command
from clprobe.cli.options import Common, device_options
from clprobe.cli.run import Outcome, emit, run
from clprobe.commands import doctor
from clprobe.common.problems import Problem
from clprobe.host import processes
from clprobe.render import markdown, streams
from clprobe.render.doctor import closing, report
from clprobe.render.document import Line, Span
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
    if program and pid:
        raise click.UsageError("--pid and a PROGRAM exclude each other.")

    def in_session(work: Callable[[Session], Any], empty: Any) -> tuple[Any, Sequence[Problem]]:
        with streams.progress(None) as update:
            update("Trying each driver", 0)
            outcome = run(common, work, empty)
        return outcome.result, outcome.problems

    def notify(words: str) -> None:
        streams.show([Line(Span(words, "quiet"))], stderr=True)

    ignored_signals = click.get_current_context().obj or ()
    launch = processes.Command(program, common.as_json or as_markdown, ignored_signals, notify)
    examination, problems = doctor.run(in_session, common.selector, launch if program else pid, as_markdown)
    outcome = Outcome(examination, problems)
    if as_markdown:
        return emit(outcome, False, markdown.report(examination, problems), shows_problems=False)
    text = report(examination, problems)
    return emit(outcome, common.as_json, text, closing=closing(problems), shows_problems=False)
