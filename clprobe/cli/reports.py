"""Report files. An old report of success must not remain after a run that is refused or killed."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from clprobe.cli.command import Command
from clprobe.cli.options import file_option
from clprobe.cli.run import Outcome, Result
from clprobe.common.files import is_stream, read_bytes, write_atomically
from clprobe.common.problems import InputError, Problem
from clprobe.render import junit

junit_option = file_option("--junit", help="Write JUnit XML, on failure too.")


class ReportingCommand(Command):
    """Marks the last report as unfinished before anything else can go wrong, a mistyped option included."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing and not set(args) & set(ctx.help_option_names):
            ctx.meta.update(junit=list(_values("--junit", args)), metrics=list(_values("--prometheus", args)))
            # Metrics are not marked in advance, as a scrape during a good run would raise an alarm.
            _mark_junit(ctx, b"<testsuite")
        with _failing_reports(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _failing_reports(ctx):
            return super().invoke(ctx)


def write(
    outcome: Outcome[Result], files: Iterable[tuple[Path, bytes]], make_folder: bool = True
) -> Outcome[Result]:
    """A file that cannot be written becomes a problem, so that the results are still printed."""
    try:
        for path, data in files:
            write_atomically(path, data, make_folder)
    except InputError as error:
        _fail_reports(click.get_current_context())
        return replace(outcome, problems=[*outcome.problems, Problem("bad-input", "error", str(error))])
    return outcome


@contextmanager
def _failing_reports(context: click.Context) -> Iterator[None]:
    try:
        yield
    except BaseException:
        _fail_reports(context)
        raise


def _fail_reports(context: click.Context) -> None:
    """Also where one report was written, and then another output could not be."""
    _mark_junit(context, junit.GREEN)
    for path in context.meta.get("metrics", ()):
        if _holds(path, b"clprobe_check") or not (os.path.lexists(path) or is_stream(path)):
            from clprobe.commands.check import Verdict
            from clprobe.render import metrics

            _replace_by_any_means(path, metrics.of_check(Verdict(), []))


def _mark_junit(context: click.Context, mark: bytes) -> None:
    for path in context.meta.get("junit", ()):
        if _holds(path, mark):
            _replace_by_any_means(path, junit.unfinished(str(context.command.name)))


def _replace_by_any_means(path: Path, data: bytes) -> None:
    """A full disk has no room for a second file. Overwriting the old one at least removes its verdict."""
    try:
        write_atomically(path, data)
    except InputError:
        with suppress(OSError), path.open("r+b") as file:
            file.truncate()
            file.write(data)


def _values(option: str, args: Sequence[str]) -> Iterator[Path]:
    for before, word in zip(["", *args], args, strict=False):
        if before == option:
            yield Path(word)
        elif word.startswith(f"{option}="):
            yield Path(word.partition("=")[2])


def _holds(path: Path, mark: bytes) -> bool:
    """Any other file may be an input that was named by mistake."""
    with suppress(InputError):
        return os.path.isfile(path) and not is_stream(path) and mark in read_bytes(path)[:500]
    return False
