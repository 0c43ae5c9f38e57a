import sys
from collections.abc import Iterable
from functools import partial

import click

from clprobe.cli.command import subcommand
from clprobe.cli.options import Common, device_options, names_option
from clprobe.cli.run import emit, run
from clprobe.commands import info
from clprobe.devices.info import matching, resolve
from clprobe.render import info as render
from clprobe.render import info_data, streams
from clprobe.render.document import Block, Line


@subcommand(
    "clprobe info --type gpu",
    "clprobe info --prop mem_size --prop version",
    "clprobe info --raw | grep FP_CONFIG",
    "clprobe info --get CL_DEVICE_GLOBAL_MEM_SIZE",
    "clprobe info --json > snapshot.json",
)
@click.option("--raw", is_flag=True, help="CL_* names and plain values, one a line.")
@names_option("--prop", "parts", help="Only properties with this in their name. Repeatable.")
@click.option(
    "--get", multiple=True, metavar="NAME", help="Print just this value, for the best device. Repeatable."
)
@device_options
def command(common: Common, raw: bool, parts: tuple[str, ...], get: tuple[str, ...]) -> int:
    """Show every property of each platform and device, and the supported image formats."""
    if get and parts:
        raise click.UsageError("--get and --prop exclude each other.")
    if get:
        work = partial(info.get, selector=common.selector, names=list(map(resolve, get)))
    else:
        work = partial(info.run, selector=common.selector, names=matching(parts))
    outcome = run(common, work, info.Description())
    platforms, details = outcome.result.platforms, outcome.result.details
    view = render.InfoView(has_titles=not parts, is_compact=streams.is_terminal(sys.stdout))
    if get:
        text: Iterable[Block] = [Line(info_data.plain_value(value)) for value in outcome.result.values]
    else:
        text = info_data.raw(platforms, details) if raw else render.report(platforms, details, view)
    return emit(outcome, common.as_json, text, fields={"platforms": info_data.as_json(platforms, details)})
