import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from clprobe.check.records import Requirements
from clprobe.cli import reports, selftest_options
from clprobe.cli.command import subcommand
from clprobe.cli.options import (
    Common,
    device_options,
    distinct_outputs,
    file_option,
    files_option,
    listed,
    names_option,
    positive,
    probe_dir_option,
    size_with_unit,
    takes_stdout,
    tolerance_option,
)
from clprobe.cli.reports import ReportingCommand, junit_option
from clprobe.cli.run import emit, run, show_problems
from clprobe.commands import check
from clprobe.common import findings
from clprobe.common.files import refuse_overwriting, refuse_unwritable
from clprobe.common.problems import suggestion
from clprobe.common.text import Size, Version
from clprobe.compiler.probes import catalogue
from clprobe.render import cards, metrics, streams
from clprobe.render import check as render
from clprobe.render.document import Line
from clprobe.selftest.records import Amount, Settings

# A minimum may be repeated. The highest one counts, so that all of them hold.
_minimum_option = partial(
    click.option, multiple=True, callback=lambda context, option, values: max(values, default=None)
)


def _version(text: str) -> Version:
    if not (match := re.fullmatch(r"(\d{1,3})(?:\.(\d{1,3}))?", text.strip())):
        raise ValueError(f"{text!r} is not a version such as 3.0")
    return int(match[1]), int(match[2] or 0)


def _memory(text: str) -> Size:
    if not (size := size_with_unit(text)).unit and size.bytes < 1 << 20:
        raise ValueError(f"every device has {size.bytes:,} bytes. Add a unit, as in {size.bytes}GiB")
    return size


def _problem_ids(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    ids = tuple(name.casefold() for name in listed(context, option, values))
    for name in (name for name in ids if name not in findings.ALLOWABLE):
        if name in findings.FINDINGS:
            why = findings.UNALLOWABLE.get(name, "it is not about the machine that `check` tests")
            raise click.BadParameter(f"{name} cannot be allowed: {why}")
        hint = (
            suggestion(name, findings.ALLOWABLE) or "Give the id in brackets, as in warning[device-shared]."
        )
        raise click.BadParameter(f"check has no problem called {name!r}. {hint}".strip())
    return ids


@subcommand(
    "clprobe check --type gpu --min-devices 8 --min-memory 16GiB",
    "clprobe check --require-feature HAVE_FP64 --junit opencl.xml",
    "clprobe check --baseline good-bench.json --prometheus gpu.prom",
    "clprobe check --type gpu --strict --allow device-busy,device-shared",
    "clush -b -w 'node[01-64]' clprobe check --type gpu --brief --deadline 4",
    cls=ReportingCommand,
)
@_minimum_option(
    "--min-devices",
    type=click.IntRange(1),
    metavar="N",
    help="Minimum number of physical devices (default 1).",
)
@_minimum_option(
    "--min-memory", type=_memory, metavar="SIZE", help="Memory of each device, such as 16GiB or 80GB."
)
@_minimum_option("--min-version", type=_version, metavar="X.Y", help="OpenCL version of each device.")
@names_option("--require-extension", "extensions", help="Each device must advertise it. Repeatable.")
@names_option(
    "--require-feature", "features", metavar="MACRO", help="This probe must pass on each device. Repeatable."
)
@probe_dir_option
@_minimum_option(
    "--min-bandwidth", type=positive, metavar="GB_PER_S", help="Measured memory bandwidth of each device."
)
@files_option(
    "--baseline",
    "baselines",
    help="Match what info, autoconf, bench or selftest wrote with --json. Repeatable.",
)
@tolerance_option
@names_option("--selftest", metavar="SUITES", help="These self-tests must pass, such as memory,stress.")
@selftest_options.memory_and_duration
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option(
    "--allow",
    multiple=True,
    callback=_problem_ids,
    metavar="ID",
    help="Show this problem, such as device-busy, but do not fail on it. Repeatable.",
)
@junit_option
@file_option("--prometheus", help="Write metrics for node_exporter, on failure too.")
@click.option("--brief", is_flag=True, help="Print one line that is the same on equal machines.")
@click.option(
    "--deadline", type=positive, metavar="S", help="Fail rather than run longer than this many seconds."
)
@device_options
def command(
    common: Common,
    min_devices: int | None,
    features: tuple[str, ...],
    probe_dirs: tuple[Path, ...],
    baselines: tuple[Path, ...],
    prometheus: Path | None,
    selftest: tuple[str, ...],
    memory: Amount | None,
    duration: float | None,
    allow: tuple[str, ...],
    junit: Path | None,
    brief: bool,
    deadline: float | None,
    **requirements: Any,  # those that need no further work
) -> int:
    """Run the vector add on every matching device, read its error counters, and test the requirements."""
    if brief and common.as_json:
        raise click.UsageError("--brief and --json exclude each other.")
    outputs = distinct_outputs(junit, prometheus)
    to_stderr = takes_stdout(common.as_json, *outputs)
    known = catalogue.load(probe_dirs) if features or probe_dirs or baselines else catalogue.Catalogue((), ())
    for output in outputs:
        refuse_overwriting(output, [*known.files(), *baselines])
        refuse_unwritable(output)
    snapshots = []
    for path in baselines:
        from clprobe.check import baseline  # plain `check` should not pay for the snapshot reader

        snapshots.append(baseline.read(path, common.selector, known))
    with_tests = [snapshot.tests for snapshot in snapshots if snapshot.tests]
    if len(with_tests) > 1:
        raise click.UsageError("Only one --baseline can be from selftest.")
    earlier = with_tests[0] if with_tests else None
    if (memory or duration) and not selftest and not earlier:
        raise click.UsageError("--memory and --duration go with --selftest.")
    tests = None
    if selftest or earlier:
        given = Settings(
            memory=memory,
            seed=earlier.seed if earlier else 0,
            probes=known.from_user,
            may_skip_busy="device-busy" in allow,
            alert=None if brief else show_problems,
        )
        # A further requirement must not take away those of the baseline.
        words, added = ((), selftest) if earlier else (selftest, ())
        tests = selftest_options.settings(words, given, duration, earlier, added=added)
    with streams.progress(None, is_wanted=bool(tests)) as update:
        needs = Requirements(
            min_devices=min_devices or 1,
            features=known.pick(features),
            selftest=tests and replace(tests, progress=lambda doing: update(doing, 0)),
            earlier_tests=earlier,
            allowed=allow,
            **requirements,
        )
        outcome = run(
            common,
            lambda session: check.run(session, common.selector, needs, snapshots),
            check.Verdict(),
            tests_kernels=True,
            deadline=deadline,
            reports_on_signal=True,
        )
    verdict = outcome.result
    if junit:
        outcome = reports.write(outcome, [(junit, render.junit(verdict, outcome.problems))])
    if prometheus:
        outcome = reports.write(outcome, [(prometheus, metrics.of_check(verdict, outcome.problems))])
    text = [Line(render.brief(verdict, outcome.problems), verbatim=True)] if brief else render.report(verdict)
    return emit(
        outcome,
        common.as_json,
        text,
        fields={"checks": verdict.checks, "devices": verdict.devices, "cards": cards.as_data(verdict.cards)},
        closing=None if brief else render.closing(verdict, outcome.problems),
        shows_problems=not brief or common.verbose,
        to_stderr=to_stderr,
    )
