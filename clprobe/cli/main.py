"""The `clprobe` command. A subcommand's code is imported only when it is used, to keep --help quick."""

import gc
import io
import signal
import sys
from importlib import import_module

import click

from clprobe import __version__
from clprobe.cli import signals
from clprobe.cli.command import FlushEpilog

_JOBS = {
    "See what is there": {
        "devices": "List the platforms and their devices.",
        "info": "Show every property of each device.",
    },
    "Find out what is wrong": {
        "doctor": "Say why a device is missing or broken, and try fixes.",
        "vecadd": "Check that a device adds two vectors correctly.",
        "selftest": "Test the memory and the compiler, or burn a card in.",
    },
    "Write kernels": {
        "build": "Compile kernel files, and describe their kernels.",
        "autoconf": "Test what the compiler supports, and print flags.",
    },
    "Look after machines": {
        "check": "Pass or fail a machine against requirements, for CI.",
        "bench": "Measure bandwidth, peak arithmetic and latency.",
        "diff": "Compare snapshots of machines.",
    },
}
_COMMANDS = {name: summary for commands in _JOBS.values() for name, summary in commands.items()}
# What other tools call them.
_GUESSES = {
    "list": "devices",
    "ls": "devices",
    "test": "selftest",
    "compile": "build",
    "benchmark": "bench",
    "help": "--help",
}


class _LazyGroup(FlushEpilog, click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"clprobe.cli.{cmd_name}").command
        command.name, command.short_help = cmd_name, _COMMANDS[cmd_name]
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first = args[0] if args and not ctx.resilient_parsing else ""
        if first in ("-l", "--list"):  # as for clinfo
            args = ["devices", *args[1:]]
        elif first.startswith("-") and first not in (*ctx.help_option_names, "--version", "--"):
            name = next((word for word in args if word in _COMMANDS), "info")
            example = " ".join(["clprobe", name, *(word for word in args if word != name)])
            ctx.fail(f"Options go after a command, as in `{example}`.")
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from clprobe.common.problems import suggestion

            guess = _GUESSES.get(args[0])
            hint = f"Did you mean {guess}?" if guess else suggestion(args[0], _COMMANDS)
            ctx.fail(f"No such command {args[0]!r}. {hint}".strip())
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            for job, commands in _JOBS.items():
                formatter.write_text(job)
                with formatter.indentation():
                    formatter.write_dl([(name.ljust(8), summary) for name, summary in commands.items()])


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Examples:
  clprobe devices
  clprobe doctor
  clprobe doctor -- ./my-program
  clprobe vecadd --type gpu
  clprobe autoconf > flags.txt

Exit status: 0 healthy, 1 a negative verdict, 2 wrong usage or a file that cannot be read or written.

\b
Shell completion (likewise zsh and fish):
  eval "$(_CLPROBE_COMPLETE=bash_source clprobe)"
""",
)
@click.version_option(__version__, prog_name="clprobe", message="%(prog)s %(version)s")
def clprobe() -> None:
    """Tells what your OpenCL devices are, whether they work, what their compilers support,
    and why one is missing."""


def main() -> None:
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = "utf-8" if sys.platform == "win32" else None  # as in files that clprobe writes
            stream.reconfigure(encoding=encoding, errors="backslashreplace", newline="\n")
    ignored = signals.prepare()
    try:
        sys.exit(clprobe.main(prog_name="clprobe", standalone_mode=False, obj=ignored))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.Abort as interruption:
        cause = interruption.__cause__
        signals.die_of(
            cause.args[0] if isinstance(cause, KeyboardInterrupt) and cause.args else signal.SIGINT
        )
    except Exception as error:
        from clprobe.cli.errors import explain

        sys.exit(explain(error))
    finally:
        gc.freeze()  # spares the collection at exit
