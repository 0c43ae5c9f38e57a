import re
from pathlib import Path

import click

from clprobe.check import gate as check
from clprobe.cli.options import FILE, Common, device_options, positive, probe_dir_option, size
from clprobe.cli.run import running
from clprobe.common.files import write_atomically
from clprobe.common.text import Version
from clprobe.compiler.probes import catalogue
from clprobe.render import check as render
from clprobe.render.document import Line


def _version(text: str) -> Version:
    if not (match := re.fullmatch(r"(\d{1,3})(?:\.(\d{1,3}))?", text.strip())):
        raise ValueError(f"{text!r} is not a version such as 3.0")
    return int(match[1]), int(match[2] or 0)


@click.command(
    "check",
    epilog="""\b
Examples:
  clprobe check --type gpu --min-devices 8 --min-memory 16GiB
  clprobe check --require-feature HAVE_FP64 --junit opencl.xml
  clush -b -w 'node[01-64]' clprobe check --type gpu --brief --deadline 4""",
)
@click.option(
    "--min-devices",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    metavar="N",
    help="Physical devices: one under two platforms counts once.",
)
@click.option("--min-memory", type=size, metavar="SIZE", help="Memory of each device, such as 16GiB or 80GB.")
@click.option("--min-version", type=_version, metavar="X.Y", help="OpenCL version of each device.")
@click.option(
    "--require-extension",
    "extensions",
    multiple=True,
    metavar="NAME",
    help="Each device must advertise it. Repeatable.",
)
@click.option(
    "--require-feature",
    "features",
    multiple=True,
    metavar="MACRO",
    help="This probe must pass on each device. Repeatable.",
)
@probe_dir_option
@click.option(
    "--min-bandwidth", type=positive, metavar="GB_PER_S", help="Measured memory bandwidth of each device."
)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--junit", type=FILE, metavar="FILE", help="Write JUnit XML, on failure too.")
@click.option("--brief", is_flag=True, help="Print one line that is the same on equal machines.")
@click.option(
    "--deadline", type=positive, metavar="S", help="Fail rather than run longer than this many seconds."
)
@device_options
def command(
    common: Common,
    min_devices: int,
    min_memory: int | None,
    min_version: Version | None,
    extensions: tuple[str, ...],
    features: tuple[str, ...],
    probe_dirs: tuple[Path, ...],
    min_bandwidth: float | None,
    strict: bool,
    junit: Path | None,
    brief: bool,
    deadline: float | None,
) -> None:
    """Run the vector add on every matching device, and test the requirements given."""
    if brief and common.as_json:
        raise click.UsageError("--brief and --json exclude each other.")
    probes = catalogue.load(probe_dirs).pick(features) if features else ()
    needs = check.Requirements(
        min_devices, min_memory, min_version, extensions, probes, min_bandwidth, strict
    )
    with running(common, deadline, checks=[], devices=[]) as run:
        devices, checks = check.run(run.session, common.selector, needs)
        problems = run.session.problems
        run.fields.update(checks=checks, devices=devices)
        run.show([Line(render.brief(checks, devices, problems))] if brief else render.report(checks, devices))
        run.prints_problems = not brief or common.verbose
        if junit:
            write_atomically(junit, render.junit(checks, devices, problems), make_folder=True)
