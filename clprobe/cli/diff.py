import io
import sys
from pathlib import Path

import click

from clprobe.cli.command import subcommand
from clprobe.cli.options import FILE, file_option, json_option, tolerance_option
from clprobe.cli.run import Outcome, emit
from clprobe.render.diff import report
from clprobe.snapshots import diff, reading


@subcommand(
    "clprobe diff before.json after.json",
    "clush -w 'node[01-64]' clprobe info --json 2>&1 | clprobe diff -",
    "clprobe diff nodes/*.json --ignore CL_DEVICE_GLOBAL_MEM_SIZE",
)
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=FILE)
@click.option(
    "--ignore",
    multiple=True,
    metavar="KEY",
    help="Also ignore keys with this in them; * and ? work. Repeatable.",
)
@click.option(
    "--expect",
    type=click.IntRange(1),
    metavar="N",
    help="Fail unless exactly this many nodes are heard from.",
)
@file_option("--baseline", help="Compare with this snapshot, not the majority.")
@tolerance_option
@json_option
def command(
    paths: tuple[Path, ...],
    ignore: tuple[str, ...],
    expect: int | None,
    baseline: Path | None,
    tolerance: float,
    as_json: bool,
) -> int:
    """Compare snapshots made by `info`, `autoconf`, `bench` or `selftest` with --json.

    Exit 1 means that they differ.
    `-` reads one snapshot a line from stdin, also behind the labels of clush, pdsh and srun.
    """
    if not all(pattern.strip() for pattern in ignore):
        raise click.UsageError("--ignore is empty, which would ignore everything.")
    nodes = reading.read(paths, sys.stdin.buffer if sys.stdin else io.BytesIO())
    reference = reading.Node("", str(baseline), reading.read_one(baseline)) if baseline else None
    comparison = diff.compare(nodes, ignore, expect, reference, tolerance)
    return emit(Outcome(comparison, comparison.problems), as_json, report(comparison))
