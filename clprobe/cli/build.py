from pathlib import Path
from typing import Any

import click

from clprobe.cli.options import FILE, FOLDER, Common, device_options
from clprobe.cli.run import running
from clprobe.commands import choice
from clprobe.compiler.build import builder as build
from clprobe.render.compiler import built
from clprobe.render.devices import heading


@click.command(
    "build",
    epilog="""\b
Examples:
  clprobe build kernels/*.cl -I include -D TILE=16
  clprobe build fft.cl --flags-file flags.txt --kernel fft_radix2 -o fft.bin
  clprobe build kernels/*.cl --cache-dir .clcache""",
)
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=FILE)
@click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a macro. Repeatable.")
@click.option(
    "-I",
    "include_folders",
    type=FOLDER,
    multiple=True,
    metavar="DIR",
    help="Look for includes here too. Repeatable.",
)
@click.option("--options", default="", metavar="TEXT", help="Compiler options, passed on as given.")
@click.option(
    "--flags-file",
    "flags_files",
    type=FILE,
    multiple=True,
    metavar="FILE",
    help="Read options, such as autoconf's output. Repeatable.",
)
@click.option(
    "--kernel",
    "required_kernels",
    multiple=True,
    metavar="NAME",
    help="Fail unless this kernel exists. Repeatable.",
)
@click.option("-o", "--output", type=FILE, metavar="FILE", help="Save the program binary.")
@click.option(
    "--cache-dir", "cache_folder", type=FOLDER, metavar="DIR", help="Keep binaries and their logs here."
)
@device_options
def command(common: Common, paths: tuple[Path, ...], **settings: Any) -> None:
    """Compile kernel files for a device, print the build log, and describe each kernel."""
    job = build.prepare(paths, **settings)
    results: list[build.Built] = []
    with running(common, device=None, files=results) as run:
        device = choice.best(run.session, common.selector, fresh=True)
        run.fields.update(device=device)
        run.show([heading(device)])
        builder = build.Builder(device, job)
        for path in paths:
            results.append(builder.build(path))
            run.show(built(results[-1], uses_cache=bool(job.cache_folder)))
        run.report(builder.finish(results))
