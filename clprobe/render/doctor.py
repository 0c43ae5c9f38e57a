"""`doctor`'s report."""

import os
import re
from collections.abc import Iterator, Sequence

from clprobe import __version__
from clprobe.common.problems import Problem, by_cause
from clprobe.common.text import counted
from clprobe.doctor.examination import DriverState, Report
from clprobe.doctor.facts import Loader
from clprobe.host.records import Gpu, System
from clprobe.render.document import Block, Cell, Closing, Line, Span, Style, Table, verdict
from clprobe.render.problems import problems as problem_lines

_STYLES: dict[str, Style] = {"ok": "good", "no-devices": "quiet", "duplicate": "warn", "no-platform": "warn"}


def report(examination: Report, problems: Sequence[Problem]) -> Iterator[Block]:
    devices: list[list[Cell]] = []
    for result in examination.results:
        device = result.device
        name = device.title.removeprefix(device.id)
        version = Span(f"  driver {device.driver_version}", "quiet")
        devices.append([verdict(result.ok), Line(Span(device.id, "id"), name, version)])
    sections = {
        "System": system_rows(examination.system),
        "Loaders": loader_rows(examination),
        "Drivers": list(map(driver_row, examination.drivers)),
        **({"Cards": list(map(card_row, examination.gpus))} if examination.gpus else {}),
        "Devices": devices,
    }
    for title, rows in sections.items():
        yield Line(Span(title, "title"))
        yield Table(rows or [["none", ""]], indent=2, first_width=11)
    if examination.remarks:
        yield Line(Span("Remarks", "title"))
        yield Table([[remark] for remark in examination.remarks], indent=2)
    yield from problem_lines(problems, are_spaced=True)
    yield Line()


def closing(problems: Sequence[Problem], remark: str = "") -> Closing:
    causes = [group[0] for group in by_cause(problems)]
    count = sum(cause.severity == "error" for cause in causes)
    words = f"{counted(count, 'error')}, {counted(len(causes) - count, 'warning')}"
    return Closing(Line(verdict(not count), f"  {words}", f"; {remark}" if remark else ""))


def system_rows(system: System | None) -> list[list[Cell]]:
    if not system:
        return []
    inside = f", in {system.container}" if system.container else ""
    return [
        ["OS", f"{system.os}, {system.kernel}, {system.architecture}{inside}"],
        ["clprobe", f"{__version__} on Python {system.python}"],
    ]


def card_row(gpu: Gpu) -> list[Cell]:
    problem = f", problem code {gpu.problem_code}" if gpu.problem_code else ""
    return [Line(gpu.title, Span(f"  {gpu.driver_title}{problem}", "quiet"))]


def loader_rows(examination: Report, with_platforms: bool = True) -> list[list[Cell]]:
    loaders = {"clprobe": examination.loader, "system": examination.system_loader}
    rows: list[list[Cell]] = [[name, _loader(loader)] for name, loader in loaders.items() if loader]
    if with_platforms and (system := examination.system_loader) and system.platforms:
        rows.append(
            ["other programs see", Line(", ".join(system.platforms), Span("  in this order", "quiet"))]
        )
    return rows


def _loader(loader: Loader) -> Cell:
    if not loader.path and loader.error:
        return Span("none", "warn")
    origin = "pyopencl's own" if re.search(r"[/\\]pyopencl(\.libs)?[/\\]", loader.path) else loader.path
    return Line(f"{loader.name or 'unnamed loader'} {loader.version}".strip(), Span(f"  {origin}", "quiet"))


def driver_row(driver: DriverState) -> list[Cell]:
    state = Span(driver.state.replace("-", " "), _STYLES.get(driver.state, "bad"))
    source, library = (
        ("bundled", os.path.basename(driver.library)) if driver.bundled else (driver.source, driver.library)
    )
    return [state, Line(source, Span(f"  {library}", "quiet"))]
