import sys
from itertools import count
from pathlib import Path

import click

from clprobe.cli.command import subcommand
from clprobe.cli.options import (
    Common,
    all_devices_option,
    compiler_options,
    device_options,
    file_option,
    folder_option,
    names_option,
    probe_dir_option,
    takes_stdout,
)
from clprobe.cli.run import Outcome, emit, run
from clprobe.commands import autoconf
from clprobe.common.files import is_stdout, refuse_overwriting, write_atomically
from clprobe.compiler.probes import catalogue
from clprobe.compiler.probes.autoconf import DEFAULT_LOG_FOLDER, ProbePlan
from clprobe.compiler.probes.probe import MACRO
from clprobe.compiler.probes.trial import Answer
from clprobe.devices.model import Device
from clprobe.render import autoconf as render
from clprobe.render import streams
from clprobe.render.devices import heading


def _prefix(text: str) -> str:
    if text and not MACRO.fullmatch(text):
        raise ValueError(f"{text!r} cannot start a macro name")
    return text


@subcommand(
    "clprobe autoconf > flags.txt",
    "clprobe autoconf --all-probes --options=-cl-std=CL3.0 --format header -o config.h",
    "clprobe autoconf --probe fp64 --probe HAVE_SUBGROUPS --format cmake",
    "clprobe autoconf --probe-dir my-probes --format defines",
)
@click.option("--all-probes", is_flag=True, help="Run the whole catalogue.")
@names_option("--probe", "picked", help="Run this probe, by name or macro. Repeatable.")
@probe_dir_option
@click.option("--list", "only_list", is_flag=True, help="Show the catalogue without touching a driver.")
@compiler_options(help="Compiler options to probe under. Repeatable.")
@click.option(
    "--format",
    "form",
    type=click.Choice(list(render.FORMATS), case_sensitive=False),
    default="flags",
    show_default=True,
    help="How to print the answers.",
)
@click.option("--prefix", type=_prefix, default="", metavar="TEXT", help="Put this before each macro name.")
@file_option("-o", "--output", help="Write here, atomically; an unchanged file keeps its time.")
@folder_option("--log-dir", help=f"Where the logs go (default {DEFAULT_LOG_FOLDER}).")
@click.option("--no-logs", is_flag=True, help="Write no logs.")
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 64),
    metavar="N",
    help="Probes to run at once (default by cores and probes).",
)
@all_devices_option
@device_options
def command(
    common: Common,
    all_probes: bool,
    picked: tuple[str, ...],
    probe_dirs: tuple[Path, ...],
    only_list: bool,
    options: str,
    form: str,
    prefix: str,
    output: Path | None,
    log_dir: Path | None,
    no_logs: bool,
    jobs: int | None,
    all_devices: bool,
) -> int:
    """Test what a device's compiler supports, and print the answers as compiler flags.

    Yes means that a probe builds, runs and gives the right value. By default five basic
    probes run, followed by your own from --probe-dir.
    """
    takes_stdout(common.as_json, output)
    if only_list and output:
        raise click.UsageError("--list and -o exclude each other.")
    known = catalogue.load(probe_dirs)
    probes = known.pick(picked, prefix)
    if all_probes or not probes:
        probes = known.all if all_probes or only_list else known.default
    fields: dict[str, object] = {"device": None, "options": options, "flags": "", "probes": [], "results": []}
    if only_list:
        fields["catalogue"] = probes
        return emit(Outcome(probes), common.as_json, render.catalogue(probes, prefix), fields=fields)
    refuse_overwriting(output, known.files(options))
    plan = ProbePlan(
        probes=probes,
        options=options,
        jobs=jobs,
        prefix=prefix,
        log_folder=None if no_logs else log_dir or DEFAULT_LOG_FOLDER,
        logs_required=bool(log_dir),
        emits_undefines=form == "flags",
    )
    outcome = _probe(common, plan, all_devices)
    answers = outcome.result.probes
    fields.update(device=outcome.result.device, probes=answers, results=outcome.result.results)
    if outcome.ok:
        if all_devices:
            streams.show(render.disagreements(outcome.result), stderr=True)
        fields.update(flags=render.formatted(answers, "defines" if form == "defines" else "flags"))
        text = render.formatted(answers, form)
        if output and not is_stdout(output):
            write_atomically(output, text.encode())
        elif not common.as_json:
            streams.write(text.removesuffix("\n") + "\n" if streams.is_terminal(sys.stdout) else text)
    return emit(outcome, common.as_json, [], fields=fields)


def _probe(common: Common, plan: ProbePlan, all_devices: bool) -> Outcome[autoconf.Answers]:
    done = count(1)
    with streams.progress(None if all_devices else len(plan.probes)) as update:

        def announce(news: Device | Answer) -> None:
            if isinstance(news, Device):
                streams.show([heading(news)], stderr=True)
                return
            update(news.macro if all_devices else "", next(done))
            if not all_devices:
                streams.show([render.answer(news)], stderr=True)

        return run(
            common,
            lambda session: autoconf.run(session, common.selector, plan, all_devices, announce),
            autoconf.Answers(),
        )
