"""The examination from where the user's program stands, as far as it is the same on every system."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from clprobe.common.findings import DEADLY
from clprobe.common.problems import Problem
from clprobe.devices.selection import Selector
from clprobe.doctor.collect import loaders
from clprobe.doctor.examination import Report, examine
from clprobe.doctor.facts import SYSTEM_LOADER
from clprobe.doctor.program import rules
from clprobe.doctor.program.records import Listed, Program
from clprobe.doctor.program.rules import Retry
from clprobe.host import variables
from clprobe.worker.session import Session

# Runs work in a session of its own, and gives its result with the problems that it reported.
InSession = Callable[[Callable[[Session], Any], Any], tuple[Any, Sequence[Problem]]]


class Subject(NamedTuple):
    """A command to run, or else a process that runs."""

    words: Sequence[str]
    pid: int | None
    shown: Sequence[str]  # the words, as a report may show them
    output_to_stderr: bool


@dataclass(frozen=True)
class Findings:
    report: Report
    problems: Sequence[Problem] = ()
    platforms: tuple[Listed, ...] | None = None
    retries: tuple[Retry, ...] = ()


def examine_and_list(
    session: Session, selector: Selector, program: Program, shell: Mapping[str, str], is_exact: bool
) -> Findings:
    report = examine(session, selector)
    loader = program.loader if program.loader and is_exact else SYSTEM_LOADER
    if any(problem.has(DEADLY) for problem in session.problems):
        return Findings(report)  # a listing would only meet that again
    platforms = listing_through(session, loader, {})
    changes = [
        {name: shell.get(name)}
        for name in program.changed
        if name in (*variables.LOADING, *variables.HARMLESS)
    ]
    if len(changes) > 1:
        changes.append({name: value for change in changes for name, value in change.items()})
    retries = [Retry(change, listing_through(session, loader, change)) for change in changes]
    if (
        report.system_loader
        and report.system_loader.path not in ("", os.path.realpath(loader))
        and program.loader
    ):
        retries.append(Retry({}, listing_through(session, report.system_loader.path, {})))
    return Findings(report, platforms=platforms, retries=tuple(retries))


def listing_through(
    session: Session, loader: str, settings: dict[str, str | None]
) -> tuple[Listed, ...] | None:
    package = os.path.dirname(loader).removesuffix("/.libs")
    # pyopencl tells its loader where the bundled runtime is.
    home = {"PYOPENCL_HOME": package} if package.endswith("/pyopencl") else {}
    target = loaders.as_programs_have_it(loader, {**home, **settings})
    listing = loaders.listing(session, target)
    session.dismiss(lambda worker: worker.target == target)
    return listing


def with_loader(program: Program, system_loader: str) -> Program:
    if not program.loader or os.path.realpath(program.loader) == system_loader:
        return program
    difference = "its loader is not the system's"
    return replace(program, has_own_loader=True, differences=(*program.differences, difference))


def working_drivers(report: Report) -> list[rules.ShellDriver]:
    gpus = {result.device.id for result in report.results if result.ok and result.device.is_real_gpu}
    vendor_of = {result.device.id: result.device.gpu_vendor for result in report.results}
    return [
        rules.ShellDriver(
            driver.source,
            driver.library,
            not gpus.isdisjoint(driver.devices),
            vendor_of.get(driver.devices[0], ""),
        )
        for driver in report.drivers
        if driver.state == "ok" and not driver.bundled
    ]
