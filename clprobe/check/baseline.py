"""Reads a snapshot as a baseline, and compares the machine's devices and drivers with it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from clprobe.check.records import Baseline, Check, Expectation, compared
from clprobe.common.fixes import Fix
from clprobe.common.grouping import grouped
from clprobe.common.problems import InputError, Problem
from clprobe.common.text import counted
from clprobe.compiler.probes.catalogue import Catalogue
from clprobe.devices import selection
from clprobe.devices.model import Device, Platform, devices_of
from clprobe.devices.selection import Selector
from clprobe.snapshots import reading
from clprobe.snapshots.kind import Place, Recorded, Snapshot, doubts, earlier_card
from clprobe.snapshots.kinds import KINDS
from clprobe.snapshots.matching import DeviceKey, renamings
from clprobe.worker.client import Route, Target


def read(path: Path, selector: Selector, probes: Catalogue, must_have_tests: bool = False) -> Baseline:
    """With one expectation for each model of the selected types and vendors."""
    snapshot = reading.read_one(path)
    kind = KINDS[snapshot["command"]]
    tests = None
    if kind.has_tests or must_have_tests:
        from clprobe.selftest.baseline import of_snapshot  # only this kind needs the tests' tables

        tests = of_snapshot(path, snapshot)
    elif errors := kind.errors(snapshot):
        raise InputError(
            f"the baseline {path} is of a run that failed: {errors[0]}", "Take it on a good machine."
        )
    try:
        devices = list(kind.devices(snapshot))
        matching = _selected(devices, Selector(types=selector.types, vendors=selector.vendors))
        by_model = grouped((recorded.model, recorded) for recorded in matching)
        picked = _selected(devices, selector)
        expectations = [
            _expectation(snapshot, equals, picked, selector, probes) for equals in by_model.values()
        ]
    except KeyError as error:
        raise InputError(f"the baseline {path} lacks the field {error}") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"the baseline {path} has a value of the wrong type ({error})") from None
    baseline = Baseline(path, expectations, kind.has_figures, tuple(doubts(path, snapshot)), tests)
    _refuse_if_empty(baseline, selector)
    return baseline


def expectations_here(
    baseline: Baseline, selector: Selector, listed: Sequence[Platform]
) -> list[Expectation]:
    """For the selected platforms, and under today's names: a driver update may have renamed a device."""
    expectations = _on_platforms(baseline, selector, listed)
    recorded = [card.key for expectation in expectations for card in expectation.cards]
    present = [DeviceKey.of(vars(device)) for device in devices_of(listed)]
    renamed = {old: new for new, old in renamings(recorded, present).items()}
    return [replace(old, model=renamed.get(old.model, old.model)) for old in expectations]


def _on_platforms(baseline: Baseline, selector: Selector, listed: Sequence[Platform]) -> list[Expectation]:
    """Applies --platform. Its words may be known only to this machine, as a snapshot lacks most vendors."""
    chosen = {platform.key for platform in selection.select(listed, Selector(platforms=selector.platforms))}
    kept = [
        expectation
        for expectation in baseline.expectations
        if expectation.is_on_named_platform or expectation.model.platform in chosen
    ]
    if chosen:  # else the machine lacks the platform, and the check fails for that
        _refuse_if_empty(replace(baseline, expectations=kept), selector)
    return kept


def _refuse_if_empty(baseline: Baseline, selector: Selector) -> None:
    if not baseline.expectations:
        matching = f" that matches {selector}" if selector.narrows else ""
        raise InputError(f"the baseline {baseline.path} has no device{matching}")
    if baseline.is_of_figures and not any(expectation.has_figures for expectation in baseline.expectations):
        raise InputError(
            f"the baseline {baseline.path} has no figure: all are null or 0",
            "Take it again with `clprobe bench --json`.",
        )


def _selected(devices: Sequence[Recorded], selector: Selector) -> list[Recorded]:
    """Those that the options would have selected on the baseline's machine."""
    platforms = list(map(_as_platform, devices))
    chosen = devices_of(selection.select(platforms, selector))
    return [
        recorded
        for recorded, platform in zip(devices, platforms, strict=True)
        if platform.devices[0] in chosen
    ]


def _as_platform(recorded: Recorded) -> Platform:
    facts, route = recorded.device, Route(Target("baseline"))
    values = {
        "CL_DEVICE_NAME": facts["name"],
        "CL_DEVICE_VENDOR": facts["vendor"],
        "CL_DEVICE_TYPE": [f"CL_DEVICE_TYPE_{kind.upper()}" for kind in facts["types"]],
        "CL_DEVICE_UUID_KHR": facts.get("uuid"),
        "CL_DEVICE_PCI_BUS_INFO_KHR": facts.get("pci_address"),
    }
    device = Device.described(facts["id"], facts["platform"], False, route, values, {})
    return Platform(
        index=device.platform_index,
        name=device.platform,
        vendor=recorded.platform_vendor,
        version="",
        driver="",
        bundled=False,
        devices=(device,),
        route=route,
    )


def _expectation(
    snapshot: Snapshot,
    equals: Sequence[Recorded],
    picked: Sequence[Recorded],
    selector: Selector,
    probes: Catalogue,
) -> Expectation:
    first = earlier_card(equals, Place(None, ""))  # a value of the wrong type fails here, before any work
    is_picked = bool(selector.devices or selector.assignment)
    return Expectation(
        model=first.model,
        cards=equals,
        is_on_named_platform=bool(_selected(equals[:1], Selector(platforms=selector.platforms))),
        is_picked=is_picked,
        count=sum(recorded.model == first.model for recorded in picked) if is_picked else len(equals),
        is_exact_count=KINDS[snapshot["command"]].lists_every_device and not is_picked,
        driver_version=str(first.device["driver_version"]),
        probes={name: probes.pick([name])[0] for recorded in equals for name in recorded.probes},
        options=str(snapshot.get("options", "")),
    )


def of_machine(
    expectations: Sequence[Expectation], devices: Sequence[Device], listed: Sequence[Device]
) -> Iterator[Check]:
    """`devices` are those of `listed` that the options select."""
    for expectation in expectations:
        name, wanted = expectation.model.name, expectation.count
        count = sum(map(expectation.concerns, listed))
        ok = count == wanted if expectation.is_exact_count else count >= wanted
        if not ok or not expectation.is_picked:
            check = compared("baseline-devices", ok, f"{wanted}x {name}", str(count), numbers=(wanted, count))
            yield replace(check, subject=name, cause=f"found {count} of {wanted}")
    if any(expectation.is_picked for expectation in expectations):
        for device in devices:
            if not any(expectation.concerns(device) for expectation in expectations):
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
