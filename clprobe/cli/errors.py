"""Exceptions that end a command, in the same shape as its other errors."""

import click

from clprobe.common.problems import InputError, Problem
from clprobe.render import streams
from clprobe.render.problems import problem


def explain(error: Exception) -> int:
    """Prints the error and returns the exit status."""
    if isinstance(error, InputError):
        found, status = Problem("bad-input", "error", str(error), error.fix), 2
    elif isinstance(error, click.ClickException):
        context = getattr(error, "ctx", None)
        fix = f"See `{context.command_path if context else 'clprobe'} --help`."
        found, status = Problem("bad-usage", "error", error.format_message(), fix), 2
    else:
        found, status = unexpected(error), 1
    streams.show(problem(found), stderr=True)
    return status


def unexpected(error: Exception) -> Problem:
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    message = f"{type(error).__name__}: {error}"
    return Problem(
        "internal-error",
        "error",
        message,
        "This is a bug in clprobe; please report it.",
        (f"{place.filename}:{place.lineno}",),
    )
