from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from clprobe.cli.command import subcommand
from clprobe.cli.options import FOLDER, Common, device_options, positive
from clprobe.cli.run import Outcome, emit, run
from clprobe.common.files import refuse_unwritable_folder
from clprobe.common.problems import InputError, Problem
from clprobe.doctor.examination import Report, examine
from clprobe.host import processes
from clprobe.host.operating_system import OS
from clprobe.render import json_output, streams
from clprobe.render.doctor import closing, report
from clprobe.render.document import Line, Span
from clprobe.worker.session import Session


@subcommand(
    "clprobe doctor",
    "clprobe doctor -- hashcat -I",
    "clprobe doctor --rerun --deadline 60 -- ./my-program",
    "clprobe doctor --verify --save-kernels proof -- ./my-program",
    "clprobe doctor --pid 1234",
    "clprobe doctor --report > report.md",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("program", nargs=-1, type=click.UNPROCESSED, metavar="[-- PROGRAM [ARGS]]")
@click.option(
    "--pid",
    type=click.IntRange(1, 2**31 - 1),
    metavar="N",
    help="Look at this running process, without disturbing it.",
)
@click.option(
    "--deadline", type=positive, metavar="S", help="Stop the PROGRAM after this many seconds, and report."
)
@click.option(
    "--save-kernels",
    type=FOLDER,
    metavar="DIR",
    help="Write each source that the PROGRAM builds, and a C program for a launch that went wrong.",
)
@click.option("--rerun", is_flag=True, help="If the PROGRAM fails, run it again with one change at a time.")
@click.option(
    "--verify", is_flag=True, help="Replay the PROGRAM's launches, to find one that computes wrongly."
)
@click.option("--report", "as_markdown", is_flag=True, help="Print Markdown to paste into a bug report.")
@device_options
def command(
    common: Common,
    program: tuple[str, ...],
    pid: int | None,
    deadline: float | None,
    save_kernels: Path | None,
    rerun: bool,
    verify: bool,
    as_markdown: bool,
) -> int:
    """Say why a device is missing or broken, and how to fix it. Changes nothing on the machine.

    With a PROGRAM, run it once, and say what it loads and what it does with OpenCL.
    """
    if as_markdown and common.as_json:
        raise click.UsageError("--report and --json exclude each other.")
    if program and pid:
        raise click.UsageError("--pid and a PROGRAM exclude each other.")
    if not program and (deadline or save_kernels or rerun or verify):
        raise click.UsageError(
            "--deadline, --save-kernels, --rerun and --verify go with a PROGRAM, after `--`."
        )
    refuse_unwritable_folder(save_kernels)

    failures: list[Problem] = []  # of clprobe itself, during replays

    def in_session(work: Callable[[Session], Any], empty: Any) -> tuple[Any, Sequence[Problem]]:
        with streams.progress(None) as update:
            update("Trying each driver", 0)
            outcome = run(common, work, empty)
        return outcome.result, outcome.problems

    def with_progress(work: Callable[[Session, Callable[[str, int], None]], None], steps: int) -> None:
        with streams.progress(steps) as update:
            outcome = run(common, lambda session: work(session, update), None)
        failures.extend(problem for problem in outcome.problems if problem.severity == "error")

    def notify(words: str) -> None:
        streams.show([Line(Span(words, "quiet"))], stderr=True)

    if not (program or pid):
        examination, problems = in_session(partial(examine, selector=common.selector), Report())
        watched, signal = None, 0
    elif not (watcher := OS.watcher()):
        raise InputError("watching a program works only on Linux and Windows")
    else:
        from clprobe.program import running

        ignored_signals, takes_stdout = click.get_current_context().obj or (), common.as_json or as_markdown
        start = processes.Command(
            program, "stderr" if takes_stdout else "stdout", ignored_signals, notify, deadline
        )
        shown = (program[0], "ARGS") if as_markdown and program[1:] else program
        launch = running.Launch(start, shown, save_kernels, rerun, verify, with_progress)
        watch = partial(running.look_at, watcher, pid) if pid else partial(running.run, watcher, launch)
        examination, watched, problems, signal = watch(in_session, common.selector)
    problems = [*problems, *failures]
    text, last = report(examination, problems), closing(problems)
    fields = {**json_output.fields_of(examination), "program": None}
    if watched:
        from clprobe.render import program_summary
        from clprobe.render.program import json_fields, what_was_checked

        text = program_summary.report(watched, problems)
        last = closing(problems, what_was_checked(watched, problems))
        fields["program"] = json_fields(watched)
    if as_markdown:
        from clprobe.render import markdown

        text = markdown.report(examination, watched, problems)
    outcome = Outcome(examination, problems)
    status = emit(
        outcome,
        common.as_json,
        text,
        fields=fields,
        closing=None if as_markdown else last,
        shows_problems=False,
    )
    if signal:
        raise KeyboardInterrupt(signal)
    return status
