"""What all subcommands share: the layout of --help, and compiler options written as a compiler takes them."""

import inspect
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import click

_COMPILER_OPTION = re.compile(r"-(?:cl-[\w=.+-]+|w|W[\w=-]+)")


class SharedOption(click.Option):
    """Is listed under a heading of its own, after the command's options."""

    def __init__(self, *arguments: Any, heading: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.heading = heading
        self.show_envvar = True


class FlushEpilog(click.Command):
    """click would indent the epilog, as if it were part of the last section."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.epilog:
            formatter.write_paragraph()
            formatter.write_text(inspect.cleandoc(self.epilog))


class Command(FlushEpilog):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                is_help = "--help" in parameter.opts
                heading = "General" if is_help else getattr(parameter, "heading", "Options")
                # click adds the range of a number, as in [1<=x<=2147483647].
                words = re.sub(r"\s+\[[^]]*x[<>]=[^]]*\]$", "", record[1])
                sections.setdefault(heading, []).append((record[0], words))
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records, col_max=26)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if any(parameter.name == "options" for parameter in self.params):
            args = self._with_compiler_options(args)
        return super().parse_args(ctx, args)

    def _with_compiler_options(self, args: list[str]) -> list[str]:
        """`-cl-std=CL2.0` becomes `--options=-cl-std=CL2.0`, unless it is another option's value."""
        options = (parameter for parameter in self.params if isinstance(parameter, click.Option))
        taking_a_value = {name for option in options if not option.is_flag for name in option.opts}
        end = args.index("--") if "--" in args else len(args)
        rewritten = list(args)
        for index, (before, word) in enumerate(pairwise(["", *args[:end]])):
            if _COMPILER_OPTION.fullmatch(word) and before not in taking_a_value:
                rewritten[index] = f"--options={word}"
        return rewritten


def subcommand(
    *examples: str, cls: type[Command] = Command, **settings: Any
) -> Callable[[Callable[..., int]], Command]:
    """As `click.command`, with the examples at the end of --help. `main` gives it its name."""
    return click.command(cls=cls, epilog="\b\nExamples:\n  " + "\n  ".join(examples), **settings)
