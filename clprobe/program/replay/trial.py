"""Replays one launch until it is clear what can be said of it."""

import math
import threading
from contextlib import nullcontext
from functools import partial
from typing import Literal

from clprobe.common.fixes import NO_FIX, Fix, setting
from clprobe.common.text import format_bytes
from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.doctor.trying import is_no_luck
from clprobe.host.caches import POCL_PLATFORM
from clprobe.program.replay import checker, judging, sources
from clprobe.program.replay.devices import Devices
from clprobe.program.replay.records import Check, Evidence, Outcome, Reference, Replay, SavedLaunch, Variation
from clprobe.worker.faults import Fault
from clprobe.worker.launches import Conditions, Difference, Launch, Replayed, State

LAUNCH_S, CHECKER_S, CHECKER_BEFORE_BLAME_S = 20, 5, 30
_USUAL = Conditions(filler=0, refills=None, nudges=False, seconds=LAUNCH_S)
_OTHER_FILLER: Conditions = {**_USUAL, "filler": 0x3F}
_REPEATS = 3
_GROUP_SIZES = 64, 16, 4, 1  # small, as the references must take it too
_UNOPTIMISED = "-cl-opt-disable"
# By the start of the platform's name. Each is offered only if it cures the launch.
_CURES = {
    POCL_PLATFORM: {"POCL_EXTRA_BUILD_FLAGS": _UNOPTIMISED},
    "AMD": {"AMD_OCL_BUILD_OPTIONS_APPEND": _UNOPTIMISED},
    "Clover": {"CLOVER_EXTRA_BUILD_OPTIONS": _UNOPTIMISED},
    "Intel(R) OpenCL Graphics": {"NEOReadDebugKeys": "1", "InjectApiBuildOptions": _UNOPTIMISED},
    "Intel": {"CL_CONFIG_USE_VECTORIZER": "False"},
}
_checking = threading.Lock()  # so that the checker's memory is needed only once


class Trial:
    def __init__(self, saved: SavedLaunch, devices: Devices, own: Device, lane: int) -> None:
        self.evidence = Evidence(has_crashed=saved.has_crashed)
        self.replays: list[Replay] = []
        self._saved, self.launch, self._devices, self._lane = saved, saved.launch, devices, lane
        self._connect = partial(devices.connection, folder=saved.build.folder)
        self._own = self._connect(own, lane)
        self._fault: Fault | None = None  # of the last replay

    def run(self, has_program_failed: bool) -> None:
        """Raises Fault if a comparison cannot be made."""
        evidence, saved = self.evidence, self._saved
        if first := self._replay(self._own, "alone", beside=saved.after):
            evidence.after, evidence.overrun = first["after"], first["overrun"]
            evidence.from_saved = (
                saved.after and self._own.compare(self.launch, saved.after, first["after"])
            ) or None
            evidence.nans = self._own.new_nans(self.launch, first["after"])
            self._vary(first["after"])
        elif (
            self._fault
            and self._fault.phase == "run"
            and self._fault.is_conclusive
            and (saved.has_crashed or self._fault.kind != "hung")
        ):
            evidence.crash_alone = self._fault.detail
        else:
            evidence.obstacle = self.replays[-1].detail
            return
        self._ask_references()
        used = {reference.name for reference in evidence.references}
        others = [
            device.extensions for device in self._devices.references(saved.device) if name_of(device) in used
        ]
        evidence.doubt = sources.doubt(saved.code, self._own.device.extensions, others)
        differences = judging.difference_of(evidence), evidence.variation and evidence.variation.difference
        if any(one and self.launch["memories"][one["memory"]]["may_hold_structs"] for one in differences):
            evidence.firm_doubt = "that buffer may hold structs, whose padding is not defined"
        if has_program_failed or judging.needs_checker(evidence):
            evidence.check = self._check(CHECKER_BEFORE_BLAME_S if evidence.agreeing else CHECKER_S)

    def _replay(
        self,
        connection: Connection,
        change: str,
        launch: Launch | None = None,
        conditions: Conditions = _USUAL,
        beside: State | None = None,
    ) -> Replayed | None:
        name, beside, self._fault = name_of(connection.device), beside or self.evidence.after, None
        try:
            replayed = connection.replay(launch or self.launch, conditions, str(self._saved.folder)).value
        except Fault as fault:
            self._fault, has_crashed = fault, fault.phase == "run" and fault.kind != "hung"
            outcome: Outcome = "crashed" if has_crashed else "not-run"
            self.replays.append(Replay(name, change, outcome, fault.told_of("the driver")))
            return None
        if not beside or beside == replayed["after"]:
            self.replays.append(Replay(name, change, "same" if beside else "ran"))
        elif difference := self._own.compare(self.launch, beside, replayed["after"]):
            self.replays.append(Replay(name, change, "differs", judging.size_of(difference)))
        else:
            self.replays.append(Replay(name, change, "close"))
        return replayed

    def _vary(self, usual: State) -> None:
        """On its own device."""
        launch = self.launch
        self._try("filler", "with other bytes in local memory and around its buffers", launch, _OTHER_FILLER)
        if any(memory["is_unwritten"] for memory in launch["memories"]):
            refilled: Conditions = {**_USUAL, "refills": usual}
            self._try("unwritten", "with other bytes in buffers that nothing wrote", launch, refilled)
        if not launch["group"] and sources.depends_on_group(self._saved.code):
            # Each driver would choose another size, so from here on all get the same one.
            for group in (checker.group_for(launch, most) for most in _GROUP_SIZES):
                sized: Launch = {**launch, "group": group}
                if replayed := self._try("group", f"in groups of {math.prod(group)}", sized, _USUAL):
                    self.launch, self.evidence.after = sized, replayed["after"]
                    break

    def _try(
        self,
        cause: Literal["run", "filler", "unwritten", "group"],
        change: str,
        launch: Launch,
        conditions: Conditions,
    ) -> Replayed | None:
        evidence = self.evidence
        changed = partial(self._replay, self._own, change, launch, conditions)
        if evidence.variation or not evidence.after or not (other := changed()):
            return None
        evidence.overrun = evidence.overrun or other["overrun"]
        if difference := self._own.compare(self.launch, other["after"], evidence.after):
            turns = [
                (partial(self._replay, self._own, "again"), evidence.after),
                (changed, other["after"]),
            ] * 2
            is_steady = cause != "run" and all(
                (again := replay()) and again["after"] == after for replay, after in turns
            )
            evidence.variation = Variation(cause if is_steady else "run", difference)
        return other

    def _ask_references(self) -> None:
        """Until one of another driver agrees with the launch, or two agree against it."""
        evidence, launch = self.evidence, self.launch
        others = [
            self._connect(device, self._lane) for device in self._devices.references(self._saved.device)
        ]
        elsewhere: Launch = {**launch, "options": sources.for_other_drivers(launch["options"])}
        unoptimised: Launch = {**launch, "options": launch["options"] + b" " + _UNOPTIMISED.encode()}
        while others and not self._ask(others[0], elsewhere):
            del others[0]
        if judging.is_confirmed(evidence):
            return
        if others and self._is_sensitive(others[0], elsewhere, evidence.references[0]):
            evidence.is_sensitive = True
            return
        if self._ask(self._own, unoptimised) and not others:
            evidence.is_sensitive = self._is_sensitive(self._own, unoptimised, evidence.references[0])
        for other in others[1:]:
            if not (evidence.agreeing or judging.is_confirmed(evidence)):
                self._ask(other, elsewhere)
        for _ in range(_REPEATS if any(reference.difference for reference in evidence.references) else 0):
            self._try("run", "again", launch, _USUAL)

    def _ask(self, connection: Connection, launch: Launch) -> bool:
        evidence, is_own = self.evidence, connection is self._own
        change = f"with {_UNOPTIMISED}" if is_own else "as a reference"
        if not (replayed := self._replay(connection, change, launch)):
            return False
        after, device = replayed["after"], connection.device
        difference = (evidence.after and self._own.compare(launch, evidence.after, after)) or None
        new = Reference(
            _UNOPTIMISED if is_own else name_of(device),
            after,
            difference,
            is_own,
            device.is_real_gpu,
            bool(replayed["overrun"]),
        )
        against = [other for other in (*evidence.references, new) if other.difference or evidence.crash_alone]
        if new in against:
            same = (other for other in against[:-1] if not self._own.compare(launch, other.after, after))
            evidence.agreeing = next(((other, new) for other in same), evidence.agreeing)
        evidence.references.append(new)
        return True

    def _is_sensitive(self, connection: Connection, launch: Launch, reference: Reference) -> bool:
        """Whether other rounding alone moves the reference about as far as the launch is from it."""
        if launch["is_exact"] or not (seen := reference.difference):
            return False
        unfused: Launch = {**launch, "source": b"#pragma OPENCL FP_CONTRACT OFF\n" + launch["source"]}
        relaxed: Launch = {**launch, "options": launch["options"] + b" -cl-fast-relaxed-math"}
        for change, other, nudges in (
            ("with other last bits", unfused, True),
            ("with fast math", relaxed, False),
        ):
            replayed = self._replay(connection, change, other, {**_USUAL, "nudges": nudges}, reference.after)
            if replayed and self._is_explained(reference, replayed["after"]):
                return True
            if replayed and _is_as_far(self._own.compare(launch, replayed["after"], reference.after), seen):
                self.evidence.firm_doubt = "some of its results depend on rounding"
        return False

    def _is_explained(self, reference: Reference, moved: State) -> bool:
        """Each memory must move for itself, or noise in one would excuse a fault in another."""
        right = reference.after

        def difference_in(index: int, state: State) -> Difference | None:
            return self._own.compare(self.launch, (*right[:index], state[index], *right[index + 1 :]), right)

        for index in range(len(right)):
            if seen := difference_in(index, self.evidence.after or right):
                factor = 3 if judging.is_gross(seen, is_exact=False) else 10
                if not _is_as_far(difference_in(index, moved), seen, factor):
                    return False
        return True

    def _check(self, seconds: float) -> Check:
        """Its check for unset values often errs, so that runs only where something must be explained."""
        evidence, size = self.evidence, sum(memory["size"] for memory in self.launch["memories"])
        if not (device := self._devices.checker):
            return Check(gap="Oclgrind is not installed")
        needed = size * checker.RACE_CHECK_COST
        has_room = needed <= checker.MEMORY_ALLOWED
        sized = self.launch if math.prod(self.launch["group"] or ()) > 1 else self._saved.launch
        launch: Launch = {**sized, "group": checker.group_for(sized)}
        launch["options"] = sources.for_other_drivers(launch["options"])
        with _checking if needed > checker.MEMORY_ALLOWED // 16 else nullcontext():
            races = {"OCLGRIND_DATA_RACES": "1"} if has_room else {}
            check = self._simulate(
                device, f"for {'races and ' * has_room}bad accesses", launch, seconds, races
            )
            if check.is_clean and (evidence.variation or evidence.agreeing):
                launch["source"] = checker.WITHOUT_POINTERS + launch["source"]
                launch["options"] += b" " + _UNOPTIMISED.encode()  # optimised code moves unset values about
                check = self._simulate(device, "for unset values", launch, seconds, checker.FOR_UNSET_VALUES)
        too_large = f"{format_bytes(size)} are too much for Oclgrind's check for races"
        return check if has_room else check._replace(gap=check.gap or too_large)

    def _simulate(
        self, device: Device, change: str, launch: Launch, seconds: float, settings: dict[str, str]
    ) -> Check:
        """In a new child, as Oclgrind stops reporting after some errors."""
        connection, gap = self._connect(device, self._saved.number, **settings), ""
        try:
            conditions: Conditions = {**_USUAL, "filler": None, "seconds": seconds}
            printed = connection.replay(launch, conditions, str(self._saved.folder)).printed
        except Fault as fault:
            printed = fault.printed
            gap = (
                f"Oclgrind needs over {seconds:.0f} s for it"
                if fault.kind == "hung"
                else fault.told_of("Oclgrind")
            )
        connection.vacate()
        bug = checker.bug_in(printed, launch)
        if not bug and not gap and ("\tKernel:" in printed or "OCLGRIND FATAL" in printed):
            gap = "Oclgrind could not simulate all of it"
        outcome: Outcome = "not-run" if gap and not bug else "ran"
        self.replays.append(Replay("Oclgrind", change, outcome, bug.fault if bug else gap))
        return Check(bug, gap)

    def cure(self) -> Fix:
        """A variable of the driver with which the launch is right, if there is one."""
        device, right = self._own.device, self.evidence.agreeing[0].after
        settings = next((cure for start, cure in _CURES.items() if device.platform.startswith(start)), {})

        def is_right(connection: Connection) -> bool:
            try:
                after = connection.replay(self.launch, _USUAL, str(self._saved.folder)).value["after"]
                return not connection.compare(self.launch, after, right)
            except Fault:
                return False

        cured = partial(is_right, self._connect(device, self._lane, **settings))
        if settings and cured() and is_no_luck(cured, partial(is_right, self._own)):
            return setting(settings, remark="kernels may get slower")
        return NO_FIX


def _is_as_far(moved: Difference | None, seen: Difference, factor: int = 10) -> bool:
    return bool(moved and 10 * moved["amount"] >= seen["amount"] and factor * moved["wrong"] >= seen["wrong"])


def name_of(device: Device) -> str:
    return f"{device.platform}{' (bundled)' * device.bundled}"
