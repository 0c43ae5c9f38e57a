"""Runs the experiments on one driver, and repeats a change that helped until luck is no explanation."""

import itertools
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from clprobe.common.fixes import NO_FIX, Fix, SetToNewFolder
from clprobe.devices import fanout
from clprobe.devices.connection import Connection
from clprobe.devices.inventory import load_driver, target_of
from clprobe.devices.model import Device
from clprobe.doctor.collect import experiments, fix_steps
from clprobe.doctor.collect.experiments import EXPERIMENTS, Patient
from clprobe.doctor.collect.fix_steps import Settings
from clprobe.doctor.facts import RUNS, Attempt, Study
from clprobe.doctor.work import Work
from clprobe.host import caches
from clprobe.host.linux import linker_trace
from clprobe.worker.session import Session

_LANES = 4  # for repetitions; each needs a context on the device
_repetitions = itertools.count(1)


@dataclass(frozen=True)
class Subject:
    """A driver under study."""

    session: Session
    patient: Patient
    work: Work
    settings: Settings  # those with which it failed

    @property
    def lanes(self) -> int:
        return 1 if self.work.is_heavy else _LANES

    def run(self, fix: Fix, with_empty_caches: bool) -> str:
        """In new processes. Gives the name of a device that then does the work, or nothing."""
        settings = self.settings
        if with_empty_caches:
            was_rescued = caches.POCL_CACHE in settings
            settings = caches.arrange(self.session.scratch_folder, fresh=True, rescue=was_rescued).environment
        try:
            settings = fix_steps.settings_after(self.session, fix, settings)
        except OSError:
            return ""
        registration = self.patient.driver.registration
        target = replace(target_of(registration, settings, is_experiment=True), repetition=next(_repetitions))
        driver = load_driver(self.session, registration, target)
        gained = "" if driver.fault else self._do_work(_without(driver.devices, self.patient.healthy))
        self.session.dismiss(lambda worker: worker.target == target)
        return gained

    def _do_work(self, devices: Sequence[Device]) -> str:
        """Every device that failed must pass. Where none was listed, one new device will do."""
        originals = self.patient.failed or devices[:1]
        if not originals or len(devices) < len(originals):
            return ""
        for device, original in zip(devices, originals, strict=False):
            connection = Connection(self.session, device)
            passes = self.work.passes(connection, original)
            connection.release()
            if not passes:
                return ""
        return devices[0].name or "a device"


def study(subject: Subject, root: Path) -> Study:
    patient = subject.patient
    # The control changes nothing that matters to a driver, and shows what the linker does.
    trace: Path | None = None
    with suppress(OSError):
        trace = Path(subject.session.scratch_folder(), "linker") if patient.is_on_linux else None
    control = experiments.setting(linker_trace.tracing(trace)) if trace else NO_FIX
    rows = [row for row in EXPERIMENTS if row.is_for_any_system or patient.is_on_linux]
    planned = [(row.finding, fix) for row in rows for fix in row.changes(patient)]
    runs = [partial(subject.run, control, False), *(partial(_run_with, subject, fix) for _, fix in planned)]
    unchanged, *gains = _side_by_side(subject, runs)
    attempts = [Attempt(finding, fix, gain) for (finding, fix), gain in zip(planned, gains, strict=True)]
    missing = linker_trace.missing(trace) if trace else None
    if missing and not unchanged and not any(gains):
        for fix in experiments.with_their_folders(patient, missing, root):
            attempts.append(Attempt("library-off-path", fix, _run_with(subject, fix)))
    hopeful = [attempt for attempt in attempts if attempt.gained and not unchanged]
    cure = next((attempt for attempt in hopeful if _is_no_luck(subject, attempt.fix)), None)
    return Study(patient.driver.name, subject.work.name, tuple(attempts), cure, bool(unchanged), missing)


def _run_with(subject: Subject, fix: Fix) -> str:
    return subject.run(fix, with_empty_caches=not _is_about_a_cache(fix))


def _is_about_a_cache(fix: Fix) -> bool:
    """Other fixes are tried with empty caches, or one run could pass on what another has built."""
    return any(isinstance(step, SetToNewFolder) for step in fix.steps)


def _is_no_luck(subject: Subject, fix: Fix) -> bool:
    """Runs with and without the fix take turns, as a fault may also end by itself."""

    def fails_without() -> bool:
        return not subject.run(NO_FIX, with_empty_caches=not _is_about_a_cache(fix))

    return all_hold(subject, [fails_without, lambda: bool(_run_with(subject, fix))] * (RUNS - 1))


def all_hold(subject: Subject, claims: Sequence[Callable[[], bool]]) -> bool:
    refuted = threading.Event()

    def test(claim: Callable[[], bool]) -> None:
        if not refuted.is_set() and not claim():
            refuted.set()

    fanout.side_by_side(subject.session, test, claims, subject.lanes)
    return not refuted.is_set()


def _side_by_side(subject: Subject, runs: Sequence[Callable[[], str]]) -> list[str]:
    return fanout.side_by_side(subject.session, lambda run: run(), runs, 1 if subject.work.is_heavy else None)


def _without(devices: Sequence[Device], known: Sequence[Device]) -> list[Device]:
    """Equal cards may have nothing to tell them apart but their place in the list."""
    rest = list(devices)
    for other in known:
        same = [device for device in rest if device.route.identity == other.route.identity]
        if same:
            rest.remove(
                next((device for device in same if device.route.address == other.route.address), same[0])
            )
    return rest
