"""What one device must meet, except for its speed. A new requirement is one function in `_REQUIREMENTS`."""

import time
from collections.abc import Iterator
from dataclasses import replace

from clprobe.check.records import Check, Expectation, Requirements, compared
from clprobe.common.text import Size, format_bytes
from clprobe.compiler.probes import trial
from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.measure import room
from clprobe.snapshots.kind import Recorded

_MEMORY_DRIFT = 0.01  # drivers differ a little in what they keep for themselves


def of_device(connection: Connection, needs: Requirements, works: bool) -> Iterator[Check]:
    for requirement in _REQUIREMENTS:
        began = time.monotonic()
        for check in requirement(connection, needs, works):
            yield replace(check, seconds=time.monotonic() - began)
            began = time.monotonic()


def _memory(connection: Connection, needs: Requirements, works: bool) -> Iterator[Check]:
    device = connection.device
    if needs.min_memory:
        yield _enough_memory("min-memory", device, needs.min_memory, 0)
    if recorded := max((card.device["memory"] for card in needs.earlier_cards(device)), default=0):
        if "cpu" in device.types:
            yield _share_of_host_memory(device, recorded, needs)
        else:
            yield _enough_memory("baseline-memory", device, Size(recorded), _MEMORY_DRIFT)


def _share_of_host_memory(cpu: Device, recorded: int, needs: Requirements) -> Check:
    """It moves from run to run, and by any amount with the driver's version."""
    check = _enough_memory("baseline-memory", cpu, Size(recorded), needs.tolerance / 100)
    has_too_little = not check.ok and 0 < (cpu.memory or 0) < recorded
    old_versions = {expectation.driver_version for expectation in needs.expected_of(cpu)}
    if has_too_little and cpu.driver_version not in old_versions:
        message = f"{check.message}; a new CPU driver may offer less of the host's memory"
        return replace(check, ok=True, skipped=True, message=message)
    return check


def _enough_memory(name: str, device: Device, size: Size, drift: float) -> Check:
    memory, wanted = device.memory, format_bytes(size.bytes, size.unit)
    if not memory:
        ok, found = False, "no figure"
    elif not room.is_believable(memory):
        ok, found = False, f"a claim of {memory:,} B, which cannot be true"
    else:
        ok, found = memory >= size.bytes * (1 - drift), format_bytes(memory, size.unit)
        if wanted == found and not ok:
            wanted, found = f"{size.bytes:,} B", f"{memory:,} B"
        elif ok and memory < size.bytes and wanted != found:
            wanted += f" or up to {100 * drift:g}% less"
    return compared(name, ok, wanted, found, device, (size.bytes, memory))


def _version(connection: Connection, needs: Requirements, works: bool) -> Iterator[Check]:
    if needs.min_version:
        version, wanted = connection.device.opencl_version, "{}.{}".format(*needs.min_version)
        found = "{}.{}".format(*version) if version else "no version"
        ok = version is not None and version >= needs.min_version
        numbers = float(wanted), float(found) if version else None
        yield compared("min-version", ok, f"OpenCL {wanted}", found, connection.device, numbers)


def _extensions(connection: Connection, needs: Requirements, works: bool) -> Iterator[Check]:
    device = connection.device
    offered = {name.casefold() for name in device.extensions}
    for name in needs.extensions:
        ok = name.casefold() in offered
        message = f"has {name}" if ok else f"lacks {name}"
        yield Check("require-extension", ok, message, device.id, name, cause=f"no {name}")
    if recorded := {name for card in needs.earlier_cards(device) for name in card.extensions}:
        features = {feature["name"] for feature in connection.value("CL_DEVICE_OPENCL_C_FEATURES") or ()}
        lost = sorted(recorded - features - {*device.extensions})
        yield _none_lost("baseline-extensions", device, len(recorded), lost)


def _features(connection: Connection, needs: Requirements, works: bool) -> Iterator[Check]:
    device = connection.device
    for probe in needs.features:
        ok, message = False, f"{probe.macro} was not tried, as the device fails the vector add"
        if works:
            answer = trial.ask(connection, probe, "")
            ok, message = answer.supported, f"{probe.macro} does not work ({answer.outcome}): {answer.detail}"
            if ok:
                message = f"{probe.macro} works" + (f" with {answer.needs}" if answer.needs else "")
        yield Check("require-feature", ok, message, device.id, probe.macro, cause=f"no {probe.macro}")
    for expectation, card in zip(needs.expected_of(device), needs.earlier_cards(device), strict=True):
        if card.probes and works:
            lost = list(_lost_features(connection, expectation, card))
            yield _none_lost("baseline-features", device, len(card.probes), lost)


def _lost_features(connection: Connection, expectation: Expectation, card: Recorded) -> Iterator[str]:
    for name, needed_option in card.probes.items():
        answer = trial.ask(connection, expectation.probes[name], expectation.options)
        still_works = answer.supported if needed_option else answer.holds
        if not still_works:
            why = f"now needs {answer.needs}" if answer.needs else answer.outcome
            yield f"{answer.macro} ({why})"


def _none_lost(name: str, device: Device, wanted: int, lost: list[str]) -> Check:
    names = ", ".join(lost)
    message = f"missing since the baseline: {names}" if lost else f"has all {wanted} of the baseline"
    return Check(name, not lost, message, device.id, None, wanted, wanted - len(lost), cause=f"no {names}")


_REQUIREMENTS = (_memory, _version, _extensions, _features)
