"""`doctor`'s report."""

import os
from collections.abc import Iterator, Sequence

from clprobe.common.problems import Problem, has_error
from clprobe.common.text import counted
from clprobe.doctor.loaders import Loader
from clprobe.doctor.report import DriverState, Report
from clprobe.render.document import Block, Cell, Line, Span, Style, Table, verdict
from clprobe.render.problems import problem

_STYLES: dict[str, Style] = {"ok": "good", "no-devices": "quiet", "duplicate": "warn", "no-platform": "warn"}


def report(found: Report, findings: Sequence[Problem]) -> Iterator[Block]:
    loaders: list[list[Cell]] = [["clprobe", _loader(found.loader)]] if found.loader else []
    if found.system_loader:
        loaders.append(["system", _loader(found.system_loader)])
    devices: list[list[Cell]] = [
        [
            verdict(result.ok),
            Line(Span(result.device.id, "id"), result.device.title.removeprefix(result.device.id)),
        ]
        for result in found.results
    ]
    for title, rows in (
        ("Loaders", loaders),
        ("Drivers", list(map(_driver, found.drivers))),
        ("Devices", devices),
    ):
        yield Line(Span(title, "title"))
        yield Table(rows or [["none", ""]], indent=2, first_width=11)
    offered = set()
    for finding in sorted(findings, key=lambda each: each.severity != "error"):
        yield Line()
        yield from problem(finding, with_fix=finding.fix not in offered)  # symptoms repeat their cause's
        offered.add(finding.fix)
    errors = sum(finding.severity == "error" for finding in findings)
    tally = f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}"
    yield Line()
    yield Line(verdict(not has_error(findings)), f"  {tally}")


def _loader(loader: Loader) -> Cell:
    if not loader.path and loader.error:
        return Span("none", "warn")
    origin = "pyopencl's own" if f"{os.sep}pyopencl{os.sep}" in loader.path else loader.path
    return Line(f"{loader.name or 'unnamed loader'} {loader.version}".strip(), Span(f"  {origin}", "quiet"))


def _driver(driver: DriverState) -> list[Cell]:
    state = Span(driver.state.replace("-", " "), _STYLES.get(driver.state, "bad"))
    source, library = (
        ("bundled", os.path.basename(driver.library)) if driver.bundled else (driver.source, driver.library)
    )
    return [state, Line(source, Span(f"  {library}", "quiet"))]
