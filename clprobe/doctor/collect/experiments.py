"""Tries a driver that fails or offers nothing again, with one thing changed. A new experiment is one row."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from clprobe.common.fixes import (
    Fix,
    SetToNewFolder,
    SetVariable,
    do,
)
from clprobe.devices import fanout
from clprobe.devices.connection import Connection
from clprobe.devices.inventory import Driver, load_driver, target_of
from clprobe.devices.model import Device
from clprobe.doctor.collect import linker_trace
from clprobe.doctor.facts import Attempt, Study
from clprobe.host import machine, variables
from clprobe.measure import vecadd
from clprobe.worker.session import Session

_MOST_ENTRIES = 8  # of a list such as LD_LIBRARY_PATH, to leave out one at a time


@dataclass(frozen=True)
class Patient:
    driver: Driver
    vendors: frozenset[str]  # whose cards it may be for
    healthy: tuple[Device, ...]  # those of its devices that have not failed
    mesa_drivers: str  # what RUSTICL_ENABLE would have to name; empty if this is not rusticl
    environment: Mapping[str, str]


@dataclass(frozen=True)
class Experiment:
    finding: str  # the problem's id, if it helps
    changes: Callable[[Patient], Iterator[Fix]]  # the smallest first; none if it does not apply


def _setting(values: Mapping[str, str | None]) -> Fix:
    return do(*(SetVariable(name, value) for name, value in values.items()))


def _unset(*names: str) -> Fix:
    return _setting(dict.fromkeys(names))


def _without(*names: str) -> Callable[[Patient], Iterator[Fix]]:
    def changes(patient: Patient) -> Iterator[Fix]:
        yield from (_unset(name) for name in names if name in patient.environment)

    return changes


def _without_entries(name: str, separators: str = ":") -> Callable[[Patient], Iterator[Fix]]:
    def changes(patient: Patient) -> Iterator[Fix]:
        entries = [entry for entry in re.split(f"[{separators}]", patient.environment.get(name, "")) if entry]
        distinct = list(dict.fromkeys(entries))
        for left_out in distinct[:_MOST_ENTRIES] if len(distinct) > 1 else ():
            yield do(SetVariable(name, ":".join(entry for entry in entries if entry != left_out)))
        if entries:
            yield _unset(name)

    return changes


def _with(vendor: str, **change: str) -> Callable[[Patient], Iterator[Fix]]:
    def changes(patient: Patient) -> Iterator[Fix]:
        if vendor in patient.vendors and not change.items() <= patient.environment.items():
            yield _setting(change)

    return changes


def _hiding_variables(patient: Patient) -> list[str]:
    # Where some devices show, the rest may be another job's, and must not be touched.
    if patient.driver.devices:
        return []
    names = (name for name, vendor in variables.HIDING.items() if not vendor or vendor in patient.vendors)
    return [name for name in names if name in patient.environment]


def _unhidden(patient: Patient) -> Iterator[Fix]:
    return map(_unset, _hiding_variables(patient))


def _rusticl_enabled(patient: Patient) -> Iterator[Fix]:
    if patient.mesa_drivers and patient.environment.get("RUSTICL_ENABLE") != patient.mesa_drivers:
        yield do(SetVariable("RUSTICL_ENABLE", patient.mesa_drivers))


def _new_folder(name: str, *vendors: str) -> Callable[[Patient], Iterator[Fix]]:
    def changes(patient: Patient) -> Iterator[Fix]:
        is_concerned = not vendors or not patient.vendors.isdisjoint(vendors) or name in patient.environment
        if is_concerned and not patient.driver.defect and not patient.mesa_drivers:
            yield do(SetToNewFolder(name))

    return changes


def _clean_surroundings(patient: Patient) -> Iterator[Fix]:
    """For two causes at once."""
    names = [
        name for name in ("OPENCL_LAYERS", "LD_PRELOAD", "LD_LIBRARY_PATH") if patient.environment.get(name)
    ]
    names += _hiding_variables(patient)
    if len(names) > 1:
        yield _unset(*names)


EXPERIMENTS = (
    Experiment("layer-broken", _without_entries("OPENCL_LAYERS")),
    Experiment("library-shadowed", _without_entries("LD_PRELOAD", ": ")),
    Experiment("library-shadowed", _without_entries("LD_LIBRARY_PATH")),
    Experiment("devices-hidden", _unhidden),
    Experiment("variable-harmful", _without(*variables.OVERRIDING)),
    Experiment("rusticl-disabled", _rusticl_enabled),
    Experiment("variable-needed", _with("amd", ROC_ENABLE_PRE_VEGA="1")),
    Experiment("variable-needed", _with("amd", HSA_ENABLE_SDMA="0")),
    # Intel's runtimes from before Linux 6.8 misread the size of the GPU's address space there.
    Experiment("variable-needed", _with("intel", NEOReadDebugKeys="1", OverrideGpuAddressSpace="48")),
    Experiment("pocl-cache-unusable", _new_folder("POCL_CACHE_DIR", "")),
    Experiment("cache-unusable", _new_folder("CUDA_CACHE_PATH", "nvidia")),
    Experiment("cache-unusable", _new_folder("XDG_CACHE_HOME", "amd", "intel")),
    Experiment("variable-harmful", _without("TMPDIR")),
    Experiment("variable-harmful", _clean_surroundings),
)


def study(session: Session, patient: Patient, settings: Mapping[str, str], root: Path) -> Study:
    """`settings` are those with which the driver failed."""

    def attempt(planned: tuple[str, Fix]) -> Attempt:
        finding, fix = planned
        changed: dict[str, str | None] = dict(settings)
        try:
            for step in fix.steps:
                if isinstance(step, SetVariable):
                    changed[step.name] = step.value
                elif isinstance(step, SetToNewFolder):
                    changed[step.name] = session.scratch_folder()
        except OSError:
            return Attempt(finding, fix, "")
        return Attempt(finding, fix, _gain(session, patient, changed))

    # The first changes nothing that matters to a driver. It is the control, and shows what the linker does.
    trace: Path | None = None
    with suppress(OSError):
        trace = Path(session.scratch_folder(), "linker")
    plan: list[tuple[str, Fix]] = [("", _setting(linker_trace.tracing(trace) if trace else {}))]
    plan += [(row.finding, change) for row in EXPERIMENTS for change in row.changes(patient)]
    control, *attempts = fanout.side_by_side(session, attempt, plan)
    missing = linker_trace.missing(trace) if trace else None
    if missing and not any(attempt.gained for attempt in (control, *attempts)):
        paths = _with_their_folders(patient, missing, root)
        attempts += fanout.side_by_side(session, attempt, [("library-off-path", change) for change in paths])
    return Study(patient.driver.name, tuple(attempts), bool(control.gained), missing)


def _with_their_folders(patient: Patient, libraries: Sequence[str], root: Path) -> Iterator[Fix]:
    path = patient.environment.get("LD_LIBRARY_PATH", "")
    beside = os.path.dirname(patient.driver.registration.library)
    for folder in machine.folders_holding(libraries, root, [beside] if beside else []):
        yield do(SetVariable("LD_LIBRARY_PATH", f"{path}:{folder}" if path else folder))


def _gain(session: Session, patient: Patient, settings: Mapping[str, str | None]) -> str:
    registration = patient.driver.registration
    driver = load_driver(session, registration, target_of(registration, settings, is_experiment=True))
    new = driver.devices
    for known in patient.healthy:
        if same := [device for device in new if device.route.identity == known.route.identity]:
            new.remove(
                next((device for device in same if device.route.address == known.route.address), same[0])
            )
    if driver.fault or not new:
        return ""
    return (new[0].name or "a device") if works(session, new[0]) else ""


def works(session: Session, device: Device) -> bool:
    connection = Connection(session, device)
    is_ok = vecadd.smoke_test(connection).ok
    connection.release()
    return is_ok
