"""Runs the experiments on one driver, and repeats a change that helped until luck is no explanation."""

import itertools
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from clprobe.common.fixes import NO_FIX, Fix, SetToNewFolder, setting
from clprobe.devices import fanout
from clprobe.devices.connection import Connection
from clprobe.devices.inventory import load_driver, target_of
from clprobe.devices.model import Device
from clprobe.doctor.collect import experiments, fix_steps
from clprobe.doctor.collect.experiments import FailingDriver, Settings
from clprobe.doctor.facts import Attempt, DriverExperiments
from clprobe.doctor.trying import Work, is_no_luck
from clprobe.host import caches
from clprobe.host.linux import linker_trace
from clprobe.host.variables import changed
from clprobe.worker.session import Session

_LANES = 4  # for repetitions; each needs a context on the device
_repetitions = itertools.count(1)


@dataclass(frozen=True)
class Experimenter:
    session: Session
    failing: FailingDriver
    work: Work
    settings: Settings  # those with which it failed

    def try_everything(self) -> DriverExperiments:
        failing = self.failing
        # The control changes nothing that matters to a driver, and shows what the linker does.
        trace: Path | None = None
        with suppress(OSError):
            trace = Path(self.session.scratch_folder(), "linker") if failing.uses_ld_so else None
        control = setting({"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(trace)}) if trace else NO_FIX
        planned = experiments.planned(failing)
        runs = [partial(self.run, control, False), *(partial(self._run_with, fix) for _, fix in planned)]
        lanes = 1 if self.work.is_heavy else None
        unchanged, *gains = fanout.side_by_side(self.session, lambda run: run(), runs, lanes)
        attempts = [Attempt(finding, fix, gain) for (finding, fix), gain in zip(planned, gains, strict=True)]
        missing = linker_trace.missing(trace) if trace else None
        if missing and not unchanged and not any(gains):
            for fix in experiments.with_their_folders(failing, list(missing)):
                attempts.append(Attempt("library-off-path", fix, self._run_with(fix)))
        if not unchanged and not any(attempt.gained for attempt in attempts):
            attempts += self._as_in_the_shell()
        hopeful = [attempt for attempt in attempts if attempt.gained and not unchanged]
        proven = next((attempt for attempt in hopeful if self._is_no_luck(attempt.fix)), None)
        return DriverExperiments(
            failing.driver.name, self.work.name, tuple(attempts), proven, bool(unchanged), missing
        )

    def run(self, fix: Fix, with_empty_caches: bool) -> str:
        """In new processes. Gives the name of a device that then does the work, or nothing."""
        try:
            changes = fix_steps.settings_after(self.session.scratch_folder, fix)
        except OSError:
            return ""
        settings = {**self.settings, **changes}
        if with_empty_caches:
            was_rescued, environment = caches.POCL_CACHE in self.settings, changed(os.environ, changes)
            settings = {
                **changes,
                **caches.arrange(self.session.scratch_folder, True, was_rescued, environment).environment,
            }
        registration = self.failing.driver.registration
        target = replace(target_of(registration, settings, is_experiment=True), repetition=next(_repetitions))
        driver = load_driver(self.session, registration, target)
        gained = "" if driver.fault else self._do_work(_without(driver.devices, self.failing.healthy))
        self.session.dismiss(lambda worker: worker.target == target)
        return gained

    def _do_work(self, devices: Sequence[Device]) -> str:
        """Every device that failed must pass. Where none was listed, one new device will do."""
        originals = self.failing.failed or devices[:1]
        left, name = list(devices), ""
        for original in originals:
            if not (device := next((device for device in left if _is_same_hardware(device, original)), None)):
                return ""
            left.remove(device)
            connection = Connection(self.session, device)
            passes = self.work.passes(connection, original)
            connection.release()
            if not passes:
                return ""
            name = name or device.name or "a device"
        return name

    def _as_in_the_shell(self) -> list[Attempt]:
        def helps(changes: Settings) -> bool:
            return bool(self._run_with(setting(changes)))

        fix = setting(experiments.fewest_changes(self.failing.shell_values, helps))
        return [Attempt("variable-differs", fix, self._run_with(fix))] if fix else []

    def _run_with(self, fix: Fix) -> str:
        return self.run(fix, with_empty_caches=not _is_about_a_cache(fix))

    def _is_no_luck(self, fix: Fix) -> bool:
        def passes(change: Fix) -> bool:
            return bool(self.run(change, with_empty_caches=not _is_about_a_cache(fix)))

        return is_no_luck(partial(passes, fix), partial(passes, NO_FIX), self.all_hold)

    def all_hold(self, claims: Sequence[Callable[[], bool]]) -> bool:
        refuted = threading.Event()

        def test(claim: Callable[[], bool]) -> None:
            if not refuted.is_set() and not claim():
                refuted.set()

        fanout.side_by_side(self.session, test, claims, 1 if self.work.is_heavy else _LANES)
        return not refuted.is_set()


def _is_same_hardware(one: Device, other: Device) -> bool:
    """A variable may change a device's name, as HSA_OVERRIDE_GFX_VERSION does."""
    is_elsewhere = one.pci_address and other.pci_address and one.pci_address != other.pci_address
    return (one.types, one.vendor) == (other.types, other.vendor) and not is_elsewhere


def _is_about_a_cache(fix: Fix) -> bool:
    """Other fixes are tried with empty caches, or one run could pass on what another has built."""
    return any(isinstance(step, SetToNewFolder) for step in fix.steps)


def _without(devices: Sequence[Device], known: Sequence[Device]) -> list[Device]:
    """Equal cards may have nothing to tell them apart but their position in the list."""
    rest = list(devices)
    for other in known:
        same = [device for device in rest if device.route.identity == other.route.identity]
        if same:
            rest.remove(
                next((device for device in same if device.route.address == other.route.address), same[0])
            )
    return rest
