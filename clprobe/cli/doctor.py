import click

from clprobe.cli.command import Command
from clprobe.cli.options import Common, device_options
from clprobe.cli.run import emit, run
from clprobe.doctor.examination import Report, examine
from clprobe.render import markdown, streams
from clprobe.render.doctor import closing, report


@click.command(
    "doctor",
    cls=Command,
    epilog="""\b
Examples:
  clprobe doctor
  clprobe doctor --report > report.md""",
)
@click.option("--report", "as_markdown", is_flag=True, help="Print Markdown to paste into a bug report.")
@device_options
def command(common: Common, as_markdown: bool) -> int:
    """Say why a device is missing or broken, and how to fix it. Changes nothing on the machine."""
    if as_markdown and common.as_json:
        raise click.UsageError("--report and --json exclude each other.")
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
