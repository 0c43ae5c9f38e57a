import click

from clprobe.cli.options import Common, all_devices_option, device_options, size
from clprobe.cli.run import running
from clprobe.commands import choice
from clprobe.measure import vecadd
from clprobe.render.measurements import vecadd_result


@click.command(
    "vecadd",
    epilog="""\b
Examples:
  clprobe vecadd --type gpu
  clprobe vecadd --size 64M --width 4 --all-devices""",
)
@click.option(
    "--size",
    type=size,
    default=vecadd.DEFAULT_SIZE,
    show_default=True,
    metavar="N",
    help="Floats in each vector; K, M and G count in 1024s.",
)
@click.option(
    "--width",
    type=click.Choice([1, 2, 4, 8, 16]),
    default=vecadd.DEFAULT_WIDTH,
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
def command(
    common: Common, size: int, width: int, local_size: int | None, from_binary: bool, all_devices: bool
) -> None:
    """Add two vectors on a device and compare every element: first constants, then random values."""
    settings = vecadd.Settings(size, width, local_size, from_binary)
    results: list[vecadd.Result] = []
    with running(common, results=results) as run:
        devices = choice.best_or_all(run.session, common.selector, all_devices)
        for device in devices:
            vecadd.refuse_past_limits(device, settings)
        for device in devices:
            results.append(result := vecadd.run(device, settings))
            run.report([result.problem])
            run.show(vecadd_result(result))
