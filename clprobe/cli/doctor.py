import click

from clprobe.cli.options import Common, device_options
from clprobe.cli.run import running
from clprobe.doctor.report import examine
from clprobe.render import streams
from clprobe.render.doctor import report
from clprobe.render.json_output import fields_of


@click.command(
    "doctor",
    epilog="""\b
Examples:
  clprobe doctor
  clprobe doctor --json > report.json""",
)
@device_options
def command(common: Common) -> None:
    """Say why a device is missing or broken, and how to fix it. Changes nothing on the machine."""
    with running(common, loader=None, system_loader=None, drivers=[], gpus=[], results=[]) as run:
        with streams.progress(None) as update:
            update("Trying each driver", 0)
            found = examine(run.session, common.selector)
        run.fields.update(fields_of(found))
        run.show(report(found, run.session.problems))
        run.prints_problems = False  # here they are the result
