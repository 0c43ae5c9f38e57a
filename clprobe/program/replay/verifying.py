"""`--verify`: has launches saved, and replays them side by side."""

import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue

import psutil

from clprobe.common.grouping import grouped
from clprobe.devices.fanout import cores, side_by_side
from clprobe.devices.model import Device
from clprobe.host import caches
from clprobe.host.processes import Command
from clprobe.program.calls import Calls
from clprobe.program.recorder.errors import NotRecorded
from clprobe.program.recorder.reading import Recorded
from clprobe.program.recorder.recording import Recording
from clprobe.program.replay import judging, rebuilding, saved
from clprobe.program.replay.devices import Devices
from clprobe.program.replay.records import Evidence, JudgedLaunch, Rebuilt, SavedLaunch, Verification
from clprobe.program.replay.trial import Trial
from clprobe.selftest import known_faults
from clprobe.worker.faults import Fault
from clprobe.worker.session import Session

Progress = Callable[[str, int], None]  # what is under way, and how many steps are done
# Runs work in a session of its own, and shows its progress through so many steps.
WithProgress = Callable[[Callable[[Session, Progress], None], int], None]

REPLAYS_S = 300  # for all together
_MOST_LANES = 12
_MEMORY_OF_A_LANE = 3 << 29  # for contexts, compilers and copies of a launch's memory
_PROGRAMS_CACHES = {"PYOPENCL_NO_CACHE": "1", "OPENCV_OPENCL_CACHE_ENABLE": "0"}


class Verifier:
    """For one run of the program."""

    def __init__(self, recording: Recording, with_progress: WithProgress, is_rerun: bool = False) -> None:
        """Raises NotRecorded. A rerun changes only variables that are about OpenCL."""
        self.signal: int | None = None  # if the replays were interrupted; 0 for Ctrl-C
        self._recording, self._with_progress = recording, with_progress
        try:
            self._folder = Path(recording.new_folder())
            arranged = caches.arrange(recording.new_folder, fresh=True, rescue=True)
            self.caches = {caches.POCL_CACHE: str(arranged.pocl_folder), **arranged.environment}
            self.caches |= _PROGRAMS_CACHES | ({} if is_rerun else {"XDG_CACHE_HOME": recording.new_folder()})
        except OSError as error:
            raise NotRecorded(f"the launches have no folder: {error.strerror}") from None

    def start(self, command: Command) -> Command:
        """With empty caches, or the program might load binaries, whose sources are not seen."""
        return self._recording.start(
            command._replace(variables={**command.variables, **self.caches}), save_folder=self._folder
        )

    def verify(
        self, recorded: Recorded, variables: Mapping[str, str | None], folder: str, has_failed: bool
    ) -> Verification:
        """The `variables` and the `folder` are the program's. What is known stays if a signal comes."""
        calls = recorded.calls or Calls()
        builds = saved.Builds(calls, self._recording.new_folder)
        launches = list(saved.read_all(self._folder, recorded, builds)) if self._folder.exists() else []
        failed = [build for build in calls.builds if build.source and (build.error or not build.has_ended)]
        judged: dict[int, JudgedLaunch] = {}
        rebuilt: list[Rebuilt | None] = [None]

        def work(session: Session, progress: Progress) -> None:
            progress("Loading the drivers for the replays", 0)
            devices = Devices(session, {**self.caches, **variables}, folder)
            if failed and (used := calls.device(failed[-1].device)):
                progress("Building the source again", 0)
                build, options, *_ = builds.of_job(failed[-1].job)
                rebuilt[0] = rebuilding.run(build, options, used, devices)
            _replay_all(launches, devices, has_failed, judged, progress)

        try:
            if launches or failed:
                self._with_progress(work, len(launches))
        except KeyboardInterrupt as interruption:
            self.signal = next(iter(interruption.args), 0)
        return Verification(
            launches=tuple(
                judged.get(one.number) or _unchecked(one, "the replays were stopped before it was judged")
                for one in launches
            ),
            unsaved=grouped((why, kernel) for kernel, why in recorded.unsaved),
            launch_count=max(sum(kernel.launches for kernel in calls.kernels), len(launches)),
            rebuilt=rebuilt[0],
            was_interrupted=self.signal is not None,
        )


def _replay_all(
    launches: Sequence[SavedLaunch],
    devices: Devices,
    has_failed: bool,
    judged: dict[int, JudgedLaunch],
    progress: Progress,
) -> None:
    """Launches of one build stay in one lane. One that crashed comes first, then each kernel's first."""
    end, turns = time.monotonic() + REPLAYS_S, count()
    batches = grouped(((not one.has_crashed, one.turn > 1, one.build.job), one) for one in launches)
    waiting: SimpleQueue[list[SavedLaunch]] = SimpleQueue()
    for key in sorted(batches, key=lambda key: key[:2]):
        waiting.put(batches[key])
    owns = {launch.device.library + launch.device.name: devices.own(launch.device) for launch in launches}

    def serve(lane: int) -> None:
        while True:
            try:
                batch = waiting.get_nowait()
            except Empty:
                return
            for launch in (launch for launch in batch if time.monotonic() < end):
                progress(f"Replaying {launch.launch['kernel']}", next(turns))
                own = owns[launch.device.library + launch.device.name]
                judged[launch.number] = _judged(launch, devices, own, lane, has_failed)

    room = min([psutil.virtual_memory().available, *(launch.device.limits.memory for launch in launches)])
    side_by_side(
        devices.session,
        serve,
        range(max(min(cores(), _MOST_LANES, room // _MEMORY_OF_A_LANE, len(batches)), 1)),
    )


def _judged(
    launch: SavedLaunch, devices: Devices, own: Device | None, lane: int, has_failed: bool
) -> JudgedLaunch:
    if not own:
        return _unchecked(launch, "clprobe could not open its device")
    trial = Trial(launch, devices, own, lane)
    evidence = trial.evidence
    try:
        trial.run(has_failed)
    except Fault as fault:
        evidence.obstacle = fault.told_of("the comparison")
    doubt = judging.doubt_of(evidence, launch.launch, launch.code, own.is_real_gpu)
    verdict = judging.verdict(evidence, launch.launch["is_exact"], doubt, has_failed)
    if launch.unsaved_input and verdict not in ("agrees", "repeats"):
        return _unchecked(launch, launch.unsaved_input)
    bug = evidence.check.bug if evidence.check else None
    result = replace(
        _unchecked(launch._replace(launch=trial.launch) if judging.difference_of(evidence) else launch, ""),
        verdict=verdict,
        replays=tuple(trial.replays),
        bug=bug,
        evidence=replace(evidence, doubt=doubt),
    )
    if verdict == "driver-fault":
        return replace(result, cure=trial.cure(), known_fault=_known_fault(own, launch.code))
    if verdict in ("agrees", "repeats", "unchecked"):
        shutil.rmtree(launch.folder, ignore_errors=True)
    return result


def _unchecked(launch: SavedLaunch, why: str) -> JudgedLaunch:
    return JudgedLaunch(
        kernel=launch.launch["kernel"],
        turn=launch.turn,
        device=launch.device.name,
        verdict="unchecked",
        saved=launch,
        evidence=Evidence(obstacle=why),
    )


def _known_fault(device: Device, code: str) -> str:
    """Of this version of the driver, in a feature that the source uses."""
    for driver in (driver for driver in known_faults.drivers() if driver.runs(device)):
        for row in driver.faults:
            features = {test.partition("_")[0] for test in row.tests if " " not in test}  # not of built-ins
            if not row.is_corner and any(f"{feature}(" in code for feature in features):
                return f"{driver.name} has a known fault: {row.fault[0].lower()}{row.fault[1:]}"
    return ""
