"""Exceptions that end a command, in the same shape as its other errors."""

import errno

import click

from clprobe.common.files import is_closed_pipe, working_folder_exists
from clprobe.common.fixes import REPORT_THE_BUG, Fix
from clprobe.common.problems import InputError, Problem
from clprobe.doctor.rules import faults
from clprobe.host import ulimits
from clprobe.render import streams
from clprobe.render.problems import problem
from clprobe.worker.faults import shortage_in


def explain(error: Exception) -> int:
    """Prints the error and returns the exit status."""
    if isinstance(error, OSError) and is_closed_pipe(error) and not error.filename:
        streams.abandon_stdout(error)
        return 0  # only click's own output, such as --help, comes here
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EIO) and not error.filename:
        error = streams.abandon_stdout(error)  # click's own output, such as --help
    if isinstance(error, InputError):
        explained, status = Problem("bad-input", "error", str(error), error.fix), 2
    elif isinstance(error, click.ClickException):
        context = getattr(error, "ctx", None)
        fix = f"See `{context.command_path if context else 'clprobe'} --help`."
        explained, status = Problem("bad-usage", "error", error.format_message(), Fix(fix)), 2
    else:
        explained, status = unexpected(error), 1
    streams.show(problem(explained), stderr=True)
    return status


def unexpected(error: BaseException) -> Problem:
    message = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, FileNotFoundError) and not working_folder_exists():
        return Problem(
            "host-trouble", "error", "the working folder has been deleted", Fix("cd to one that exists.")
        )
    shortage = shortage_in(message)
    if shortage or isinstance(error, MemoryError) or "can't start new thread" in message:
        fix = faults.for_shortage(shortage, ulimits.tight())
        return Problem("host-trouble", "error", f"the host ran out of resources for clprobe ({message})", fix)
    import traceback

    place = tuple(
        f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)[-1:]
    )
    return Problem("internal-error", "error", message, REPORT_THE_BUG, place)
