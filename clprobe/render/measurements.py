"""`vecadd` and `bench`."""

from collections.abc import Iterator
from typing import Any

from clprobe.common.text import counted
from clprobe.measure import bench, vecadd
from clprobe.render.devices import heading
from clprobe.render.document import Block, Cell, Line, Span, Table, verdict


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{_figure(seconds * 1e3)} ms"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def vecadd_result(result: vecadd.Result) -> Iterator[Block]:
    yield heading(result.device)
    work = f"{counted(result.elements, 'float')}, width {result.width}"
    work += f", local size {result.local_size}" if result.local_size else ""
    work += ", from its binary" if result.from_binary else ""
    if result.mismatches:
        work += f": {result.mismatches:,} mismatch{'' if result.mismatches == 1 else 'es'}"
    yield Line("  ", verdict(result.ok), f"  {work}")
    for mismatch in result.first_mismatches:
        yield Line("  c[{index}] is {found}, expected {expected} ({inputs} inputs)".format_map(mismatch))
    if result.build_s and result.transfer_s and result.kernel_s and result.bandwidth_gb_s:
        times = f"build {_duration(result.build_s)}, transfers {_duration(result.transfer_s)}"
        bandwidth = Span(f"{_figure(result.bandwidth_gb_s)} GB/s", "title")
        yield Line(f"  {times}, kernel {_duration(result.kernel_s)}, ", bandwidth)


def bench_result(result: bench.Result) -> Iterator[Block]:
    yield heading(result.device)
    rows: list[list[Cell]] = []
    for name, measure in bench.MEASURES.items():
        if figure := result.figures.get(name):
            spread = f"{_figure(figure.low)} to {_figure(figure.high)}"
            spread += f", width {figure.width}" if figure.width else ""
            limit = result.limits.get(name)
            share = f"{figure.median / limit:.0%} of {_figure(limit)}" if limit else ""
            median = Span(_figure(figure.median), "title")
            rows.append([measure.label, median, measure.unit, Span(spread, "quiet"), share])
        elif name in result.failures:
            rows.append([measure.label, verdict(False), "", "", ""])
        elif name in (*result.unsupported, *result.interrupted):
            reason = "not finished" if name in result.interrupted else "not supported"
            rows.append([measure.label, "-", "", Span(reason, "quiet"), ""])
    titles = "", "median", "", "middle half", "of its limit" if result.limits else ""
    yield Table([[Span(title, "quiet") for title in titles], *rows], indent=2, right_aligned=[1])


def bench_json(result: bench.Result) -> dict[str, Any]:
    figures = {measure.key: result.figures.get(name) for name, measure in bench.MEASURES.items()}
    return {
        "device": result.device,
        "ok": result.ok,
        **{key: figure and figure.median for key, figure in figures.items()},
        "spread": {key: figure for key, figure in figures.items() if figure},
        "limits": {bench.MEASURES[name].key: limit for name, limit in result.limits.items()},
        "failed": [bench.MEASURES[name].key for name in result.failures],
        "interrupted": [bench.MEASURES[name].key for name in result.interrupted],
    }
