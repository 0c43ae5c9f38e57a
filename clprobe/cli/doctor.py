import click

from clprobe.cli.options import Common, device_options
from clprobe.cli.run import emit, run
from clprobe.doctor.report import Report, examine
from clprobe.render import streams
from clprobe.render.doctor import report


@click.command(
    "doctor",
    epilog="""\b
Examples:
  clprobe doctor
  clprobe doctor --json > report.json""",
)
@device_options
def command(common: Common) -> int:
    """Say why a device is missing or broken, and how to fix it. Changes nothing on the machine."""
    with streams.progress(None) as update:
        update("Trying each driver", 0)
        outcome = run(common, lambda session: examine(session, common.selector), Report())
    return emit(outcome, common.as_json, report(outcome.result, outcome.problems), shows_problems=False)
