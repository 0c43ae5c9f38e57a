import click

from clprobe.cli.options import Common, all_devices_option, device_options
from clprobe.cli.run import running
from clprobe.commands import choice
from clprobe.common.problems import suggestion
from clprobe.measure import bench
from clprobe.render import streams
from clprobe.render.measurements import bench_json, bench_result


def _measures(text: str) -> list[str]:
    known = {name: [name] for name in bench.MEASURES} | {"transfer": ["to_device", "from_device"]}
    known |= {measure.key: [name] for name, measure in bench.MEASURES.items()}
    words = [word.strip().lower().replace("-", "_") for word in text.split(",")]
    for word in words:
        if word not in known:
            hint = f"{suggestion(word, bench.MEASURES)}Measures: {', '.join(bench.MEASURES)}"
            raise ValueError(f"no measure is called {word!r}. {hint}")
    return [name for word in words for name in known[word]]


@click.command(
    "bench",
    epilog="""\b
Examples:
  clprobe bench
  clprobe bench --only memory,fp32 --all-devices --json""",
)
@click.option(
    "--only",
    type=_measures,
    multiple=True,
    metavar="NAMES",
    help=f"Some of {', '.join(bench.MEASURES)}; transfer is both directions. Repeatable.",
)
@all_devices_option
@device_options
def command(common: Common, only: tuple[list[str], ...], all_devices: bool) -> None:
    """Measure memory bandwidth, peak arithmetic, transfers and launch latency, checking every result."""
    names = [name for name in bench.MEASURES if not only or any(name in each for each in only)]
    results: list[object] = []
    with running(common, results=results) as run:
        for device in choice.best_or_all(run.session, common.selector, all_devices):
            with streams.progress(len(names)) as update:
                result = bench.run(
                    device, names, lambda name: update(bench.MEASURES[name].label, names.index(name))
                )
            results.append(bench_json(result))
            run.report(result.failures.values())
            run.show(bench_result(result))
