import click

from clprobe.cli.options import Common, device_options
from clprobe.cli.run import running
from clprobe.commands import choice
from clprobe.devices import info
from clprobe.render import info as render
from clprobe.render.document import Line


@click.command(
    "info",
    epilog="""\b
Examples:
  clprobe info --type gpu
  clprobe info --prop mem_size --prop version
  clprobe info --raw | grep FP_CONFIG
  clprobe info --get CL_DEVICE_GLOBAL_MEM_SIZE
  clprobe info --json > snapshot.json""",
)
@click.option("--raw", is_flag=True, help="CL_* names and plain values, one a line.")
@click.option(
    "--prop",
    "parts",
    multiple=True,
    metavar="NAME",
    help="Only properties with this in their name. Repeatable.",
)
@click.option("--get", metavar="NAME", help="Print just this value, for the best device.")
@device_options
def command(common: Common, raw: bool, parts: tuple[str, ...], get: str | None) -> None:
    """Show every property of each platform and device, and the supported image formats."""
    if get is not None and parts:
        raise click.UsageError("--get and --prop exclude each other.")
    if get is not None:
        _print_one(common, info.resolve(get))
    names = info.matching(parts)
    with running(common, platforms=[]) as run:
        platforms = choice.platforms(run.session, common.selector)
        found = info.gather(run.session, platforms, names)
        run.fields.update(platforms=render.as_json(platforms, found))
        run.show(render.raw(platforms, found) if raw else render.sections(platforms, found, titled=not parts))


def _print_one(common: Common, name: str) -> None:
    with running(common, platforms=[]) as run:
        platform, device = choice.best_with_platform(run.session, common.selector)
        found = info.gather(run.session, [platform], {name})
        run.fields.update(platforms=render.as_json([platform], found))
        run.show([Line(render.plain_value(info.value_of(device, found.values(), name)))])
