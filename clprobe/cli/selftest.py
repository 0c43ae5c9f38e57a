from dataclasses import replace
from itertools import chain
from pathlib import Path

import click

from clprobe.check.baseline import read as read_baseline
from clprobe.cli import reports, selftest_options
from clprobe.cli.command import subcommand
from clprobe.cli.options import (
    Common,
    all_devices_option,
    device_options,
    file_option,
    folder_option,
    names_option,
    probe_dir_option,
    takes_stdout,
)
from clprobe.cli.reports import ReportingCommand, junit_option
from clprobe.cli.run import Outcome, emit, run, show_problems
from clprobe.commands import selftest
from clprobe.common.files import refuse_overwriting, refuse_unwritable, refuse_unwritable_folder
from clprobe.common.text import counted
from clprobe.compiler.probes import catalogue as probe_catalogue
from clprobe.render import cards, saved_probes, streams
from clprobe.render import selftest as render
from clprobe.render.document import Line
from clprobe.selftest.baseline import left_out
from clprobe.selftest.records import Amount, Settings
from clprobe.selftest.suites import SUITES


@subcommand(
    "clprobe selftest",
    "clprobe selftest --only memory,stress --duration 300 --all-devices",
    "clprobe selftest --only erfc --save-probes faults",
    "clprobe selftest --json > before.json",
    "clprobe selftest --baseline before.json --skip '* double*'",
    cls=ReportingCommand,
)
@names_option(
    "--only",
    metavar="NAMES",
    help=f"Suites ({', '.join(SUITES)}), tests or built-ins; * is any text. Repeatable.",
)
@names_option("--skip", metavar="NAMES", help="Leave these out. Repeatable.")
@file_option("--baseline", help="Fail only on what is new or worse since this run of selftest --json.")
@probe_dir_option
@click.option("--list", "only_list", is_flag=True, help="Show the tests without touching a driver.")
@selftest_options.memory_and_duration
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63),
    metavar="N",
    help="For other random values and kernels (default 0).",
)
@folder_option("--save-probes", help="Write a probe and a C program for each fault.")
@junit_option
@all_devices_option
@device_options
def command(
    common: Common,
    only: tuple[str, ...],
    skip: tuple[str, ...],
    baseline: Path | None,
    probe_dirs: tuple[Path, ...],
    only_list: bool,
    memory: Amount | None,
    duration: float | None,
    seed: int | None,
    save_probes: Path | None,
    junit: Path | None,
    all_devices: bool,
) -> int:
    """Test a device's memory, built-in functions, language constructs, images and random kernels.

    All suites but stress, the burn-in, run by default.
    """
    known = probe_catalogue.load(probe_dirs) if probe_dirs else probe_catalogue.Catalogue((), ())
    before = read_baseline(baseline, common.selector, known, must_have_tests=True) if baseline else None
    earlier = before.tests if before else None
    if earlier and seed not in (None, earlier.seed):
        raise click.UsageError(f"--seed {seed} contradicts the baseline, whose seed is {earlier.seed}.")
    seed = earlier.seed if earlier else seed or 0
    refuse_overwriting(junit, [*known.files(), *filter(None, [baseline])])
    words = only or (tuple(SUITES) if only_list else ())
    given = Settings(memory=memory, seed=seed, probes=known.from_user, alert=show_problems)
    settings = selftest_options.settings(
        words, given, duration, earlier, skip, asked_for=["probes", *["memory"] * bool(memory)]
    )
    if only_list:
        catalogue = [
            {"suite": suite, "name": name} for suite, names in settings.names.items() for name in names
        ]
        fields: dict[str, object] = {"seed": seed, "results": [], "cards": [], "catalogue": catalogue}
        return emit(Outcome(catalogue), common.as_json, render.catalogue(settings.names), fields=fields)
    to_stderr = takes_stdout(common.as_json, junit)
    refuse_unwritable(junit)
    refuse_unwritable_folder(save_probes)
    with streams.progress(None) as update:
        settings = replace(settings, progress=lambda doing: update(doing, 0))
        outcome = run(
            common,
            lambda session: selftest.run(session, common.selector, settings, before, all_devices),
            selftest.Selftests(seed),
            tests_kernels=True,
            reports_on_signal=True,
        )
    results = outcome.result.results
    remarks = []
    if left_out(settings) and results:
        remarks.append(Line(f"This run {left_out(settings)}; name them with --only to run them."))
    if save_probes and (saved := list(saved_probes.files(results, save_probes))):
        outcome = reports.write(outcome, saved)
        if outcome.status != 2:
            remarks.append(Line(f"Wrote {counted(len(saved), 'file')} to {save_probes}"))
    if junit:
        outcome = reports.write(outcome, [(junit, render.junit(results, outcome.problems))])
    closing = render.closing(results, outcome.problems)
    blocks = chain(*(render.report(result, outcome.result.cards) for result in results), remarks)
    fields = {
        "seed": seed,
        "left_out": settings.left_out,
        "results": results,
        "cards": cards.as_data(outcome.result.cards),
    }
    return emit(outcome, common.as_json, blocks, fields=fields, closing=closing, to_stderr=to_stderr)
