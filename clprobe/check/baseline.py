"""Holds the machine as a whole to a baseline: which devices it has, and their drivers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from clprobe.check.records import Check, Expectation, compared
from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem
from clprobe.common.text import counted
from clprobe.devices.model import Device


def of_machine(expectations: Sequence[Expectation], devices: Sequence[Device]) -> Iterator[Check]:
    for expectation in expectations:
        count = sum(map(expectation.concerns, devices))
        if expectation.count:
            ok = count == expectation.count if expectation.is_exact_count else count >= expectation.count
            check = compared(
                "baseline-devices",
                ok,
                f"{expectation.count}x {expectation.model.name}",
                str(count),
                numbers=(expectation.count, count),
            )
            yield replace(
                check, subject=expectation.model.name, cause=f"found {count} of {expectation.count}"
            )
    if not any(expectation.count for expectation in expectations):  # single devices were picked
        for device in devices:
            if expectations and not any(expectation.concerns(device) for expectation in expectations):
                yield compared("baseline-devices", False, expectations[0].model.name, device.name, device)


def driver_changes(expectations: Sequence[Expectation], devices: Sequence[Device]) -> Iterator[Problem]:
    for expectation in expectations:
        versions = [device.driver_version for device in devices if expectation.concerns(device)]
        for version in set(versions) - {expectation.driver_version}:
            subject = counted(versions.count(version), "device")
            message = f"{expectation.model.name} has driver {version} on {subject}"
            message += f", and {expectation.driver_version} in the baseline"
            yield Problem(
                "driver-differs", "warning", message, Fix("If that is intended, take a new baseline.")
            )
