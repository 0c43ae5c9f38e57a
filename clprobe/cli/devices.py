from clprobe.cli.command import subcommand
from clprobe.cli.options import Common, device_options
from clprobe.cli.run import emit, run
from clprobe.commands import devices
from clprobe.render.devices import listing


@subcommand(
    "clprobe devices",
    "clprobe devices --type gpu --json",
)
@device_options
def command(common: Common) -> int:
    """List the platforms and their devices, and mark the one that other commands would take."""
    outcome = run(common, lambda session: devices.run(session, common.selector), devices.Listing())
    return emit(outcome, common.as_json, listing(outcome.result.platforms, outcome.result.default))
