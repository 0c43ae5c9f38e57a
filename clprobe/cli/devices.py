import click

from clprobe.cli.options import Common, device_options
from clprobe.cli.run import running
from clprobe.commands import choice
from clprobe.devices import selection
from clprobe.devices.model import devices_of
from clprobe.render.devices import listing


@click.command(
    "devices",
    epilog="""\b
Examples:
  clprobe devices
  clprobe devices --type gpu --json""",
)
@device_options
def command(common: Common) -> None:
    """List the platforms and their devices, and mark the one that other commands would take."""
    with running(common, platforms=[], default=None) as run:
        try:
            platforms = choice.platforms(run.session, common.selector)
        except choice.NoDevice as absence:
            run.fields.update(platforms=absence.platforms)
            run.show(listing(absence.platforms, None))
            raise
        run.session.dismiss_idle()
        default = selection.best(devices_of(platforms), common.selector.prefer_vendor)
        run.fields.update(platforms=platforms, default=default.id)
        run.show(listing(platforms, default))
