"""The CI gate: every matching device must work and meet every requirement."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from clprobe.commands import choice
from clprobe.common.problems import Problem
from clprobe.common.text import Version, counted, format_bytes
from clprobe.compiler.probes import trial
from clprobe.compiler.probes.probe import Probe
from clprobe.devices import physical
from clprobe.devices.model import Device
from clprobe.devices.selection import Selector
from clprobe.measure import bench, vecadd
from clprobe.worker.client import Session


@dataclass(frozen=True)
class Requirements:
    min_devices: int = 1
    min_memory: int | None = None
    min_version: Version | None = None
    extensions: Sequence[str] = ()
    features: Sequence[Probe] = ()
    min_bandwidth: float | None = None
    strict: bool = False


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    message: str
    device: str | None = None
    subject: str | None = None  # the extension or feature


def _compared(name: str, ok: bool, wanted: str, found: str, device: Device | None = None) -> Check:
    subject = wanted if name.startswith("require-") else None
    return Check(name, ok, f"wanted {wanted}, found {found}", device.id if device else None, subject)


def run(session: Session, selector: Selector, needs: Requirements) -> tuple[list[Device], list[Check]]:
    """The matching devices and every check. If one fails, the session holds an error."""
    try:
        devices = choice.devices(session, selector)
    except choice.NoDevice as absence:
        devices = []
        session.report(absence.problem)
    groups = physical.group(devices)
    found = str(len(groups)) + (f" (listed {len(devices)} times)" if len(devices) > len(groups) else "")
    enough = _compared(
        "min-devices", len(groups) >= needs.min_devices, counted(needs.min_devices, "device"), found
    )
    checks = [enough, *_of_devices(session, devices, groups, needs)]
    session.settle()
    checks += _in_hindsight(session, needs.strict)
    if failed := [check for check in checks if not check.ok]:
        names = ", ".join(dict.fromkeys(check.name for check in failed))
        session.report(Problem("check-failed", "error", f"{counted(len(failed), 'check')} failed: {names}"))
    return devices, checks


def _of_devices(
    session: Session, devices: list[Device], groups: list[list[Device]], needs: Requirements
) -> list[Check]:
    # A worker serves one thread, so devices that share a driver each get their own.
    shared = [device.worker for device in devices]
    own = [
        device.in_worker(device.worker.sibling()) if device.worker in shared[:place] else device
        for place, device in enumerate(devices)
    ]
    session.dismiss_idle(keep=shared)
    # Two platforms must not time the same hardware at once.
    turns = {device.id: lock for group in groups for lock in [threading.Lock()] for device in group}

    def examine(device: Device) -> list[Check]:
        with turns[device.id] if needs.min_bandwidth else nullcontext():
            checks = _of_device(device, needs)
        device.worker.dismiss()
        return checks

    return [check for checks in session.map(examine, own) for check in checks]


def _of_device(device: Device, needs: Requirements) -> list[Check]:
    if device.worker.session.expired:
        return [Check("vecadd", False, "not tried, as the deadline had passed", device.id)]
    result = vecadd.run(device, vecadd.fitted(device))
    if result.problem:
        device.worker.session.report(result.problem)
    message = result.problem.message if result.problem else f"added {result.elements:,} floats correctly"
    checks = [Check("vecadd", result.ok, message, device.id)]
    if needs.min_memory is not None:
        wanted, found = format_bytes(needs.min_memory), format_bytes(device.memory or 0)
        if wanted == found and device.memory != needs.min_memory:
            wanted, found = f"{needs.min_memory:,} B", f"{device.memory:,} B"
        ok = (device.memory or 0) >= needs.min_memory
        checks.append(_compared("min-memory", ok, wanted, found if device.memory else "no figure", device))
    if needs.min_version:
        version = device.opencl_version
        found = "{}.{}".format(*version) if version else "no version"
        ok = version is not None and version >= needs.min_version
        checks.append(_compared("min-version", ok, "OpenCL {}.{}".format(*needs.min_version), found, device))
    offered = {name.casefold() for name in device.extensions}
    for name in needs.extensions:
        ok = name.strip().casefold() in offered
        checks.append(_compared("require-extension", ok, name, "it" if ok else "it missing", device))
    checks += [_feature(device, probe, result.ok) for probe in needs.features]
    if needs.min_bandwidth is not None:
        checks.append(_bandwidth(device, needs.min_bandwidth, result.ok))
    return checks


_UNTRIED = "nothing, as the device fails the vector add"


def _feature(device: Device, probe: Probe, works: bool) -> Check:
    if not works:
        return _compared("require-feature", False, probe.macro, _UNTRIED, device)
    answer = trial.ask(device, probe, "")
    found = f"it working{f' with {answer.needs}' if answer.needs else ''}"
    if not answer.supported:
        found = f"{answer.outcome}: {answer.detail}"
    return _compared("require-feature", answer.supported, probe.macro, found, device)


def _bandwidth(device: Device, wanted: float, works: bool) -> Check:
    ok, found = False, _UNTRIED
    if works:
        result = bench.run(device, ["memory"])
        if figure := result.figures.get("memory"):
            ok, found = figure.median >= wanted, f"{figure.median:,.1f} GB/s"
        else:
            found = f"no figure: {result.failures['memory'].message}"
    return _compared("min-bandwidth", ok, f"{wanted:,g} GB/s", found, device)


def _in_hindsight(session: Session, strict: bool) -> list[Check]:
    """The checks that can be made only once every driver has exited."""
    checks = []
    if session.expired:
        checks.append(Check("deadline", False, "the deadline passed before every driver had finished"))
    if strict:
        warnings = [problem.id for problem in session.problems if problem.severity == "warning"]
        found = f"{len(warnings)} ({', '.join(dict.fromkeys(warnings))})" if warnings else "none"
        checks.append(_compared("strict", not warnings, "no warnings", found))
    return checks
