"""Plans the chosen suites for each device, and runs them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, groupby
from typing import NamedTuple

from clprobe.common.problems import Problem
from clprobe.compiler.probes.twins import EMPTY_KERNEL
from clprobe.devices import fanout
from clprobe.devices.cards.watch import Watch
from clprobe.devices.connection import Connection
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device
from clprobe.host import ulimits
from clprobe.selftest import known_faults, verdicts
from clprobe.selftest.records import Result, Settings, Test, TestKey, undecided, unfinished
from clprobe.selftest.suite import Job, Situation, Suite
from clprobe.selftest.suites import SUITES
from clprobe.worker.client import Cancelled
from clprobe.worker.faults import Fault
from clprobe.worker.session import Session

_MOST_LANES = 16  # NVIDIA makes their contexts one by one, so more would come too late
_MEMORY_PER_LANE = 1 << 30
_JOBS_PER_LANE = 3  # a further child costs about as much to start


class Task(NamedTuple):
    suite: Suite
    job: Job


class Plan(NamedTuple):
    situations: Mapping[Device, Situation]
    tasks: Mapping[Device, Sequence[Task]]
    skipped: Mapping[Device, Sequence[Test]]
    settings: Settings


def plan(
    session: Session, inventory: Inventory, devices: Sequence[Device], watch: Watch, settings: Settings
) -> Plan:
    """Refuses what a device cannot do, such as too large a size, before any work starts."""
    sizes = {device: len(platform.devices) for platform in inventory.platforms for device in platform.devices}

    situations: dict[Device, Situation] = {}
    skipped: dict[Device, list[Test]] = {}

    def tasks_of(connection: Connection) -> list[Task]:
        device = connection.device
        situation = situations[device] = Situation(
            connection=connection, watch=watch, platform_size=sizes[device], settings=settings
        )
        chosen = [(SUITES[name], tests) for name, tests in settings.names.items()]
        parts = [(suite, part) for suite, tests in chosen for part in suite.plan(situation, tests)]
        skipped[device] = [part for _, part in parts if isinstance(part, Test)]
        return [Task(suite, part) for suite, part in parts if not isinstance(part, Test)]

    tasks = fanout.on_devices(session, tasks_of, devices, fanout.by_driver)
    return Plan(situations, dict(zip(devices, tasks, strict=True)), skipped, settings)


def run(session: Session, planned: Plan, devices: Sequence[Device]) -> list[Result]:
    unusable: dict[Device, Fault] = {}
    runner = _TaskRunner(planned.settings, sum(len(planned.tasks[device]) for device in devices))
    timeout = session.clock.timeout  # an interruption shortens it
    memory_limit = ulimits.on_memory()

    def first(connection: Connection) -> list[Test]:
        tasks = planned.tasks[connection.device]
        if tasks and (fault := _cannot_build(connection)):
            unusable[connection.device] = fault
            return []
        tasks = [task for task in tasks if task.suite.runs != "last"]
        return runner.run(connection, tasks, fanout.cores() // len(devices))

    def last(connection: Connection) -> list[Test]:
        if connection.device in unusable:
            return []
        tasks = [task for task in planned.tasks[connection.device] if task.suite.runs == "last"]
        return runner.run(connection, tasks, 1)

    def not_run(device: Device, key: TestKey) -> Test:
        return undecided(*key, unusable[device]) if device in unusable else unfinished(*key)

    early = fanout.on_devices(session, first, devices, fanout.by_hardware)
    session.settle()  # a device may admit only one process
    late = fanout.on_devices(session, last, devices, fanout.one_by_one)
    order = [(suite, name) for suite, names in planned.settings.names.items() for name in names]
    results = []
    for device, early_tests, late_tests in zip(devices, early, late, strict=True):
        done = {test.key: test for test in (*planned.skipped[device], *early_tests, *late_tests)}
        tests = [
            known_faults.marked(done[key], device) if key in done else not_run(device, key) for key in order
        ]
        tests = [verdicts.allowing_for_slowness(test, timeout) for test in tests]
        tests = [verdicts.allowing_for_limit(test, memory_limit) for test in tests]
        results.append(Result(device, all(test.ok for test in tests), tests))
    return results


def _cannot_build(connection: Connection) -> Fault | None:
    """A compiler that builds nothing is one fault, and not one for each test."""
    try:
        with suppress(Cancelled):
            connection.build("a trivial kernel", EMPTY_KERNEL.encode(), "")
    except Fault as fault:
        return fault
    return None


def passes_again(planned: Plan, device: Device, test: Test, connection: Connection) -> bool:
    """Runs one of the device's tests on another connection."""
    situation = replace(planned.situations[device], connection=connection)
    jobs = [part for part in SUITES[test.suite].plan(situation, [test.name]) if not isinstance(part, Test)]
    return bool(jobs) and all(again.outcome == "passed" for job in jobs for again in job(connection))


class _TaskRunner:
    def __init__(self, settings: Settings, task_count: int) -> None:
        self._progress, self._alert = settings.progress, settings.alert
        self._tasks_left = count(task_count - 1, -1)  # of all devices

    def run(self, connection: Connection, tasks: Sequence[Task], cores: int) -> list[Test]:
        """Lacks the tests that an interruption has kept from ending."""
        # Each child needs memory for its context, and must not make a small card refuse another's launch.
        if connection.device.is_real_gpu:
            cores = min(cores, (connection.device.memory or 0) // _MEMORY_PER_LANE)

        def do(index: int) -> Sequence[Test]:
            self._progress(f"{tasks[index].suite.name}, step {index + 1} of {len(tasks)}")
            return self._run_one(connection, tasks[index])

        tests: list[Test] = []
        for runs, group in groupby(range(len(tasks)), lambda index: tasks[index].suite.runs):
            indices = list(group)
            lanes = min(cores, _MOST_LANES, len(indices) // _JOBS_PER_LANE) if runs == "side-by-side" else 1
            for done in fanout.side_by_side(connection.session, do, indices, max(lanes, 1)):
                tests += done
        return tests

    def _run_one(self, connection: Connection, task: Task) -> Sequence[Test]:
        if connection.session.is_interrupted:
            return []
        try:
            tests = task.job(connection)
        except Cancelled:
            return []
        if next(self._tasks_left) and self._alert:  # the rest may take hours
            self._alert(
                [_bad_hardware(connection.device, test) for test in tests if test.impact == "hardware"]
            )
        return tests


def _bad_hardware(device: Device, test: Test) -> Problem:
    message = f"bad hardware: {device.located} failed {test.suite}: {test.message}"
    return Problem(
        "selftest-failed",
        "error",
        message,
        evidence=("the other tests go on; Ctrl-C prints the results so far",),
    )
