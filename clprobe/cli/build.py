import sys
from pathlib import Path
from typing import Any

import click

from clprobe.cli import reports
from clprobe.cli.command import subcommand
from clprobe.cli.options import (
    FILE,
    Common,
    all_devices_option,
    compiler_options,
    device_options,
    distinct_outputs,
    file_option,
    files_option,
    folder_option,
    names_option,
    takes_stdout,
)
from clprobe.cli.reports import ReportingCommand, junit_option
from clprobe.cli.run import emit, run
from clprobe.commands import build
from clprobe.common.files import is_stdout, refuse_unwritable
from clprobe.compiler.build.job import prepare
from clprobe.render import build as render
from clprobe.render import streams


@subcommand(
    "clprobe build kernels/*.cl -I include -D TILE=16",
    "clprobe build fft.cl --flags-file flags.txt --kernel fft_radix2 -o fft.bin",
    "clprobe build --all-devices --quiet --include common.cl kernels/*.cl",
    cls=ReportingCommand,
)
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=FILE)
@click.option("--join", is_flag=True, help="Build the files as one program, in order.")
@files_option("--include", "preludes", help="Put this before each program. Repeatable.")
@click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a macro. Repeatable.")
@folder_option("-I", "include_folders", multiple=True, help="Look for includes here too. Repeatable.")
@compiler_options(help="Compiler options, passed on as given. Repeatable.")
@files_option("--flags-file", "flags_files", help="Read options, such as autoconf's output. Repeatable.")
@names_option("--kernel", "required_kernels", help="Fail unless this kernel exists. Repeatable.")
@file_option("-o", "--output", help="Save the program binary; - is stdout.")
@folder_option("--cache-dir", "cache_folder", help="Keep binaries and their logs here.")
@file_option("--depfile", help="Write dependencies for Make.")
@junit_option
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("-q", "--quiet", is_flag=True, help="Show only failures and warnings.")
@all_devices_option
@device_options
def command(
    common: Common,
    paths: tuple[Path, ...],
    output: Path | None,
    depfile: Path | None,
    junit: Path | None,
    strict: bool,
    quiet: bool,
    all_devices: bool,
    **settings: Any,
) -> int:
    """Compile kernel files for a device, print the build log, and describe each kernel.

    A file may be OpenCL C, also inside a C++ string, SPIR-V, or a binary saved by -o. - is stdin.
    """
    outputs = distinct_outputs(output, depfile, junit)
    to_stderr = takes_stdout(common.as_json, *outputs)
    if is_stdout(output) and streams.is_terminal(sys.stdout):
        raise click.UsageError("A program binary is not written to a terminal.")
    if output and all_devices:
        raise click.UsageError("-o saves the binary of one device, so it excludes --all-devices.")
    job = prepare(paths, wants_binary=bool(output), lists_inputs=bool(depfile), is_strict=strict, **settings)
    job.protect_inputs(outputs)
    refuse_unwritable(junit)
    rules = render.depfile(output or depfile, job.inputs().files) if depfile else b""
    with streams.progress(None) as update:
        outcome = run(
            common,
            lambda session: build.run(
                session, common.selector, job, all_devices, lambda name: update(name, 0)
            ),
            build.Builds(),
            reports_on_signal=True,
        )
    builds = outcome.result
    if depfile and outcome.ok:
        outcome = reports.write(outcome, [(depfile, rules)], make_folder=False)
    if output and outcome.ok and builds.binary:
        outcome = reports.write(outcome, [(output, builds.binary)], make_folder=False)
    if junit:
        outcome = reports.write(outcome, [(junit, render.junit(builds, outcome.problems, strict))])
    view = render.BuildView(
        all_devices=all_devices, quiet=quiet, verbose=common.verbose, uses_cache=bool(job.cache_folder)
    )
    closing = render.closing(builds, outcome.problems)
    return emit(outcome, common.as_json, render.report(builds, view), closing=closing, to_stderr=to_stderr)
