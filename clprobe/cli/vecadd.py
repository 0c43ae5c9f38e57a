from typing import Any

import click

from clprobe.cli.command import subcommand
from clprobe.cli.options import Common, all_devices_option, device_options, size
from clprobe.cli.run import emit, run
from clprobe.commands import vecadd
from clprobe.measure.vecadd import DEFAULT_SIZE, DEFAULT_WIDTH, Result, Settings
from clprobe.render.measurements import vecadd_result


@subcommand(
    "clprobe vecadd --type gpu",
    "clprobe vecadd --size 64M --width 4 --all-devices",
)
@click.option(
    "--size",
    type=size,
    default=DEFAULT_SIZE,
    show_default=True,
    metavar="N",
    help="Floats in each vector; K, M and G count in 1024s.",
)
@click.option(
    "--width",
    type=click.Choice([1, 2, 4, 8, 16]),
    default=DEFAULT_WIDTH,
    show_default=True,
    help="Floats for each work-item.",
)
@click.option(
    "--local-size",
    type=size,
    metavar="N",
    help="Work-items in a work-group (default 256, or the most allowed).",
)
@click.option("--from-binary", is_flag=True, help="Run the program as reloaded from its own binary.")
@all_devices_option
@device_options
def command(common: Common, all_devices: bool, **given: Any) -> int:
    """Add two vectors on a device and compare every element: first constants, then random values."""
    settings = Settings(**given)
    outcome = run(
        common,
        lambda session: vecadd.run(session, common.selector, settings, all_devices),
        list[Result](),
        tests_kernels=True,
    )
    text = (block for result in outcome.result for block in vecadd_result(result))
    return emit(outcome, common.as_json, text, fields={"results": outcome.result})
