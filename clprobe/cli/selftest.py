from pathlib import Path

import click

from clprobe.cli import selftest_options
from clprobe.cli.options import FOLDER, Common, all_devices_option, device_options, listed, takes_stdout
from clprobe.cli.reports import ReportingCommand, junit_option
from clprobe.cli.run import Outcome, emit, run
from clprobe.commands import selftest
from clprobe.common.files import write_atomically
from clprobe.measure.selftest.records import Amount
from clprobe.measure.selftest.suites import SUITES
from clprobe.render import selftest as render
from clprobe.render import streams


@click.command(
    "selftest",
    cls=ReportingCommand,
    epilog="""\b
Examples:
  clprobe selftest
  clprobe selftest --only memory,stress --duration 300 --all-devices
  clprobe selftest --only erfc --save-probes faults""",
)
@click.option(
    "--only",
    multiple=True,
    callback=listed,
    metavar="NAMES",
    help=f"Suites ({', '.join(SUITES)}), tests or built-ins. Repeatable.",
)
@click.option("--list", "only_list", is_flag=True, help="Show the tests without touching a driver.")
@selftest_options.memory_and_duration
@click.option(
    "--seed", type=click.IntRange(0, 2**63), default=0, metavar="N", help="For other random values."
)
@click.option("--save-probes", type=FOLDER, metavar="DIR", help="Write a probe file for each fault.")
@junit_option
@all_devices_option
@device_options
def command(
    common: Common,
    only: tuple[str, ...],
    only_list: bool,
    memory: Amount | None,
    duration: float | None,
    seed: int,
    save_probes: Path | None,
    junit: Path | None,
    all_devices: bool,
) -> int:
    """Test a device's memory, its built-in functions and the language.

    All suites but stress run by default.
    """
    settings = selftest_options.settings(only or (tuple(SUITES) if only_list else ()), memory, duration, seed)
    if only_list:
        catalogue = [
            {"suite": suite, "name": name} for suite, names in settings.names.items() for name in names
        ]
        fields = {"seed": seed, "results": [], "catalogue": catalogue}
        return emit(Outcome(catalogue), common.as_json, render.catalogue(settings.names), fields=fields)
    to_stderr = takes_stdout(common.as_json, junit)
    with streams.progress(None) as update:
        outcome = run(
            common,
            lambda session: selftest.run(
                session, common.selector, settings, all_devices, lambda doing: update(doing, 0)
            ),
            selftest.Selftests(seed),
            tests_kernels=True,
        )
    results = outcome.result.results
    for path, text in render.probe_files(results, save_probes) if save_probes else ():
        write_atomically(path, text.encode(), make_folder=True)
    if junit:
        write_atomically(junit, render.junit(results, outcome.problems), make_folder=True)
    closing = render.closing(results, outcome.ok)
    blocks = (block for result in results for block in render.report(result))
    return emit(outcome, common.as_json, blocks, closing=closing, to_stderr=to_stderr)
