"""Adds what a driver printed to the finding about it. Often that is the only clue to the cause."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from clprobe.common.problems import Problem
from clprobe.devices.inventory import Driver
from clprobe.doctor.facts import Facts
from clprobe.measure.vecadd import WrongResult
from clprobe.worker.faults import Fault, quoted


def added(facts: Facts, findings: Sequence[Problem]) -> list[Problem]:
    """Each quote goes to the first finding that it concerns, which is the cause if one is known."""
    findings = list(findings)
    for printed, indices in _quotes(facts, findings):
        shown = {line for index in indices for line in findings[index].evidence}
        if indices and (lines := [line for line in quoted(printed) if line not in shown]):
            first = findings[indices[0]]
            findings[indices[0]] = replace(first, evidence=(*first.evidence, *lines))
    return findings


def _quotes(facts: Facts, findings: Sequence[Problem]) -> Iterator[tuple[str, list[int]]]:
    for failure in facts.failures:
        if isinstance(failure.cause, Fault | WrongResult):
            indices = [index for index, problem in enumerate(findings) if problem.device == failure.device.id]
            yield failure.cause.printed, indices
    for driver in facts.all_drivers:
        if driver.printed and not driver.duplicate_of:
            about_it = [index for index, problem in enumerate(findings) if _is_about(driver, problem)]
            about_its_cards = [
                index for index, problem in enumerate(findings) if _lacks_card(driver, problem)
            ]
            yield driver.printed, about_it or about_its_cards


def _is_about(driver: Driver, problem: Problem) -> bool:
    return not {driver.name, driver.registration.library}.isdisjoint([*problem.drivers, *problem.files])


def _lacks_card(driver: Driver, problem: Problem) -> bool:
    return problem.id == "gpu-unserved" and (driver.is_mesa or driver.vendor == problem.vendor)
