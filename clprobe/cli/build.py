import sys
from pathlib import Path
from typing import Any

import click

from clprobe.cli.options import (
    FILE,
    FOLDER,
    Common,
    compiler_options,
    device_options,
    output_option,
    takes_stdout,
)
from clprobe.cli.run import emit, run
from clprobe.commands import build
from clprobe.common.files import write_atomically
from clprobe.compiler.build.job import prepare
from clprobe.render import streams
from clprobe.render.compiler import builds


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
@compiler_options("Compiler options, passed on as given. Repeatable.")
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
@output_option("Save the program binary; - is stdout.")
@click.option(
    "--cache-dir", "cache_folder", type=FOLDER, metavar="DIR", help="Keep binaries and their logs here."
)
@device_options
def command(common: Common, paths: tuple[Path, ...], output: Path | None, **settings: Any) -> int:
    """Compile kernel files for a device, print the build log, and describe each kernel."""
    to_stderr = takes_stdout(common.as_json, output)
    if to_stderr and streams.is_terminal(sys.stdout):
        raise click.UsageError("A program binary is not written to a terminal.")
    job = prepare(paths, output=output, **settings)
    with streams.progress(None) as update:
        outcome = run(
            common,
            lambda session: build.run(session, common.selector, job, lambda name: update(name, 0)),
            build.Builds(),
        )
    if output and outcome.ok and outcome.result.binary:
        write_atomically(output, outcome.result.binary)
    return emit(outcome, common.as_json, builds(outcome.result, bool(job.cache_folder)), to_stderr=to_stderr)
