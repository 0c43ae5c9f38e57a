import click

from clprobe.cli.command import subcommand
from clprobe.cli.options import Common, all_devices_option, device_options
from clprobe.cli.run import emit, run
from clprobe.commands import bench
from clprobe.common.problems import suggestion
from clprobe.measure.bench import MEASURES
from clprobe.render import cards, streams
from clprobe.render.measurements import bench_json, bench_result


def _measures(text: str) -> list[str]:
    known = {name: [name] for name in MEASURES} | {"transfer": ["to_device", "from_device"]}
    known |= {measure.key: [name] for name, measure in MEASURES.items()}
    words = [word.strip().lower().replace("-", "_") for word in text.split(",")]
    for word in words:
        if word not in known:
            hint = f"{suggestion(word, MEASURES)}Measures: {', '.join(MEASURES)}"
            raise ValueError(f"no measure is called {word!r}. {hint}")
    return [name for word in words for name in known[word]]


@subcommand(
    "clprobe bench",
    "clprobe bench --only memory,fp32 --all-devices --json",
)
@click.option(
    "--only",
    type=_measures,
    multiple=True,
    metavar="NAMES",
    help=f"Some of {', '.join(MEASURES)}; transfer is both directions. Repeatable.",
)
@all_devices_option
@device_options
def command(common: Common, only: tuple[list[str], ...], all_devices: bool) -> int:
    """Measure memory bandwidth, peak arithmetic, transfers and launch latency, checking every result."""
    names = [name for name in MEASURES if not only or any(name in group for group in only)]
    with streams.progress(len(names)) as update:

        def on_measure(name: str) -> None:
            update(MEASURES[name].label, names.index(name))

        outcome = run(
            common,
            lambda session: bench.run(session, common.selector, names, all_devices, on_measure),
            bench.Measurements(),
            tests_kernels=True,
            reports_on_signal=True,
        )
    results = outcome.result.results
    text = (block for result in results for block in bench_result(result))
    fields = {"results": list(map(bench_json, results)), "cards": cards.as_data(outcome.result.cards)}
    return emit(outcome, common.as_json, text, fields=fields)
