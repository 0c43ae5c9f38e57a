"""Holds this machine to what `info`, `autoconf` or `bench` wrote on a good one."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from clprobe.check.records import Check, Expectation, compared
from clprobe.common.fixes import Fix
from clprobe.common.problems import InputError, Problem
from clprobe.common.text import counted
from clprobe.compiler.probes.catalogue import Catalogue
from clprobe.devices import selection
from clprobe.devices.model import Device, Platform, devices_of
from clprobe.devices.selection import Selector
from clprobe.snapshots import reading
from clprobe.snapshots.kind import Recorded
from clprobe.snapshots.kinds import KINDS
from clprobe.snapshots.matching import Model
from clprobe.worker.client import Route, Target


def read(path: Path, selector: Selector, probes: Catalogue) -> list[Expectation]:
    """One for each kind of device in the file that the selector covers."""
    snapshot = reading.read_one(path)
    if errors := [problem["message"] for problem in snapshot["problems"] if problem["severity"] == "error"]:
        raise InputError(
            f"the baseline {path} is of a run that failed: {errors[0]}", "Take it on a good machine."
        )
    try:
        by_model: dict[Model, list[Recorded]] = defaultdict(list)
        for recorded in KINDS[snapshot["command"]].devices(snapshot):
            if _is_covered(recorded, selector):
                by_model[recorded.model].append(recorded)
        expectations = [_expectation(snapshot, own, selector, probes) for own in by_model.values()]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"the baseline {path} is no whole snapshot: {type(error).__name__} at {error}"
        ) from None
    if not expectations:
        raise InputError(
            f"the baseline {path} has no device{f' that matches {selector}' if selector.narrows else ''}"
        )
    return expectations


def _is_covered(recorded: Recorded, selector: Selector) -> bool:
    """Ids and addresses belong to one machine, so only the kind of device is matched."""
    facts, route = recorded.device, Route(Target("baseline"))
    values = {
        "CL_DEVICE_VENDOR": facts["vendor"],
        "CL_DEVICE_TYPE": [f"CL_DEVICE_TYPE_{kind.upper()}" for kind in facts["types"]],
    }
    device = Device.described(facts["id"], facts["platform"], False, route, values, {})
    platform = Platform(
        index=device.platform_index,
        name=device.platform,
        vendor="",
        version="",
        driver="",
        bundled=False,
        devices=(device,),
        route=route,
    )
    return bool(devices_of(selection.select([platform], replace(selector, devices=(), assignment=None))))


def _expectation(
    snapshot: dict[str, Any], own: Sequence[Recorded], selector: Selector, probes: Catalogue
) -> Expectation:
    first = own[0]
    measured = dict.fromkeys(name for recorded in own for name in recorded.figures)
    is_picked = bool(selector.devices or selector.assignment)
    return Expectation(
        model=first.model,
        count=0 if is_picked else len(own),
        is_exact_count=KINDS[snapshot["command"]].lists_every_device and not is_picked,
        driver_version=str(first.device["driver_version"]),
        memory=min(int(recorded.device["memory"] or 0) for recorded in own),
        extensions=frozenset.intersection(*(frozenset(map(str, recorded.extensions)) for recorded in own)),
        probes=probes.pick(list(first.probes)),
        options=str(snapshot.get("options", "")),
        needing_options=frozenset(name for name, needs in first.probes.items() if needs),
        figures={
            name: statistics.median(recorded.figures[name] for recorded in own if name in recorded.figures)
            for name in measured
        },
    )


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
            yield Problem("driver-differs", "warning", message, Fix("If that is meant, take a new baseline."))
