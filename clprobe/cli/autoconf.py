import sys
from itertools import count
from pathlib import Path

import click

from clprobe.cli.options import FILE, FOLDER, Common, device_options, probe_dir_option
from clprobe.cli.run import finish, running
from clprobe.commands import choice
from clprobe.common.files import write_atomically
from clprobe.common.problems import has_error
from clprobe.compiler.probes import autoconf, catalogue
from clprobe.compiler.probes.probe import MACRO
from clprobe.compiler.probes.trial import Answer
from clprobe.render import compiler as render
from clprobe.render import macros, streams
from clprobe.render.devices import heading


def _prefix(text: str) -> str:
    if text and not MACRO.fullmatch(text):
        raise ValueError(f"{text!r} cannot start a macro name")
    return text


@click.command(
    "autoconf",
    epilog="""\b
Examples:
  clprobe autoconf > flags.txt
  clprobe autoconf --all-probes --options=-cl-std=CL3.0 --format header -o config.h
  clprobe autoconf --probe fp64 --probe HAVE_SUBGROUPS --format cmake
  clprobe autoconf --probe-dir my-probes --format defines""",
)
@click.option("--all-probes", is_flag=True, help="Run the whole catalogue.")
@click.option(
    "--probe", "picked", multiple=True, metavar="NAME", help="Run this probe, by name or macro. Repeatable."
)
@probe_dir_option
@click.option("--list", "only_list", is_flag=True, help="Show the catalogue without touching a driver.")
@click.option("--options", default="", metavar="TEXT", help="Compiler options to probe under.")
@click.option(
    "--format",
    "form",
    type=click.Choice(list(macros.FORMATS), case_sensitive=False),
    default="flags",
    show_default=True,
    help="How to print the answers.",
)
@click.option("--prefix", type=_prefix, default="", metavar="TEXT", help="Put this before each macro name.")
@click.option(
    "-o",
    "--output",
    type=FILE,
    metavar="FILE",
    help="Write here, atomically; an unchanged file keeps its time.",
)
@click.option(
    "--log-dir",
    type=FOLDER,
    metavar="DIR",
    help=f"Where the logs go (default {autoconf.DEFAULT_LOG_FOLDER}).",
)
@click.option("--no-logs", is_flag=True, help="Write no logs.")
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 64),
    metavar="N",
    help="Probes to run at once (default by cores and probes).",
)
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
) -> None:
    """Test what a device's compiler supports, and print the answers as compiler flags.

    Yes means that a probe builds, runs and gives the right value. By default the five
    Cactus feature tests run, followed by your own from --probe-dir.
    """
    known = catalogue.load(probe_dirs)
    probes = known.pick(picked, prefix)
    if all_probes or not probes:
        probes = known.all if all_probes or only_list else known.default
    if only_list:
        if not common.as_json:
            streams.show(render.catalogue(probes, prefix))
        finish(
            common.as_json,
            {"device": None, "options": options, "flags": "", "probes": [], "catalogue": probes},
            [],
        )
    log_folder = None if no_logs else log_dir or autoconf.DEFAULT_LOG_FOLDER
    plan = autoconf.Plan(
        known.baseline, probes, options, jobs, prefix, log_folder, bool(log_dir), form == "flags"
    )
    with running(common, device=None, options=options, flags="", probes=[]) as run:
        device = choice.best(run.session, common.selector)
        streams.show([heading(device)], stderr=True)
        with streams.progress(len(probes)) as update:
            done = count(1)

            def announce(answer: Answer) -> None:
                streams.show([render.answer(answer)], stderr=True)
                update("", next(done))

            found = autoconf.configure(device, plan, announce)
        run.report(found.problems)
        run.fields.update(device=device, probes=found.answers)
        if has_error(found.problems):
            return
        run.fields.update(flags=macros.formatted(found.answers, "defines" if form == "defines" else "flags"))
        text = macros.formatted(found.answers, form)
        if output and str(output) != "-":
            write_atomically(output, text.encode())
        elif not common.as_json:
            streams.write(text.removesuffix("\n") + "\n" if streams.is_terminal(sys.stdout) else text)
