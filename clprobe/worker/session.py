"""Owns every child of one command. Leaving the `with` block ends them all."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Self

from clprobe.common.problems import Problem
from clprobe.worker.client import Cancelled, Route, Target, Trace, Worker
from clprobe.worker.clock import Clock
from clprobe.worker.faults import Blame, Fault

Which = Callable[[Worker], bool]

_RELEASE_S = 5.0  # a GPU's driver may take seconds to free what a killed process held
_LAST_LOOK_S = 5.0  # at the cards, after a signal that SIGKILL may soon follow


class SharedLock:
    """Lets requests run side by side, or one of them alone."""

    def __init__(self) -> None:
        self._width = math.inf
        self._running = 0
        self._closed = False
        self._changed = threading.Condition()

    def narrow(self) -> None:
        """From now on, one at a time."""
        self._width = 1

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._closed and self._running < self._width)
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._closed)
            self._closed = True
            self._changed.wait_for(lambda: self._running == 0)
        try:
            yield
        finally:
            with self._changed:
                self._closed = False
                self._changed.notify_all()


class Session:
    def __init__(self, clock: Clock, trace: Trace | None = None, tests_kernels: bool = False) -> None:
        """`tests_kernels`: the verdict is on kernels, so a failed one counts even if a retry passes."""
        self.tests_kernels = tests_kernels
        self.clock = clock
        self.requests = SharedLock()
        self.problems: list[Problem] = []
        self._trace = trace
        self._incidents: list[tuple[Target, Fault]] = []
        self._started: list[Worker] = []
        self._idle: list[Worker] = []
        self._leaving: list[Worker] = []
        self.allowed: Collection[str] = ()  # the ids of problems that are to fail nothing
        self._observer_locks: defaultdict[Target, threading.Lock] = defaultdict(threading.Lock)
        self._observer_faults: dict[Target, Fault] = {}
        self.aborted_by: BaseException | None = None  # the first error that ended all work
        self._lock = threading.Lock()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._cleanup:
            self.abort(Cancelled())

    def report(self, *problems: Problem) -> None:
        with self._lock:
            for problem in problems:
                if problem.id in self.allowed:
                    problem = replace(problem, severity="warning", allowed=True)
                if problem not in self.problems:
                    self.problems.append(problem)

    def scratch_folder(self, parent: str | None = None) -> str:
        """A new folder that goes with the session. Raises OSError where none can be made."""
        import tempfile

        folder = tempfile.TemporaryDirectory(prefix="clprobe-", dir=parent, ignore_cleanup_errors=True)
        return self._cleanup.enter_context(folder)

    def take(self, route: Route) -> Worker:
        """An idle worker that has the device or none; else a new one."""
        with self._lock:
            for holds in (route, None):
                for worker in self._idle:
                    if worker.target == route.target and worker.holds == holds:
                        self._idle.remove(worker)
                        return worker
        return self.start(route.target, is_further=bool(self.holders(route)))

    @contextmanager
    def observer(self, route: Route) -> Iterator[Worker]:
        """Always the same child, as it collects events. One that has failed is not started again."""
        with self._observer_locks[route.target]:
            if earlier := self._observer_faults.get(route.target):
                raise earlier
            try:
                yield self.take(route)
            except Fault as fault:
                self._observer_faults[route.target] = fault
                raise

    def start(self, target: Target, is_further: bool = False) -> Worker:
        if self.clock.expired:
            raise Fault("deadline", target.name, "start", "starting", "the deadline passed")
        with self._lock:
            if self.aborted_by or (self.is_interrupted and not target.is_observer):
                raise Cancelled
            self._started.append(worker := Worker(target, self.clock, self._trace, is_further))
        return worker

    def holders(self, route: Route) -> set[Worker]:
        """The living children that have the device, or are asking for it."""
        with self._lock:
            return {worker for worker in self._started if worker.holds == route and worker.child.is_alive}

    def give_back(self, worker: Worker) -> None:
        with self._lock:
            self._idle.append(worker)

    def dismiss(self, which: Which) -> None:
        """Let these idle children exit while we work on."""
        for worker in self._remove(self._idle, which):
            worker.dismiss()
            with self._lock:
                self._leaving.append(worker)

    def clear(self, which: Which) -> None:
        """Return once these children, none of them at work, have gone and hold nothing any more."""
        self._await_exits(which)
        self._remove(self._idle, which)
        self._kill([worker for worker in list(self._started) if which(worker)], _RELEASE_S)

    def note(self, target: Target, fault: Fault) -> None:
        """Keep a fault that cost no result, for `settle` to return."""
        if fault.blame is Blame.DEADLINE:
            return  # that is reported once, and no driver caused it
        with self._lock:
            self._incidents.append((target, fault))

    def settle(self, experiment: Target | None = None) -> list[Fault]:
        """Wait for the children to exit, where drivers crash and hang too, and give the noted faults.

        That covers the machine's own drivers, or else the one experiment.
        """

        def concerns(target: Target) -> bool:
            return target == experiment if experiment else not target.is_experiment

        self.dismiss(lambda worker: concerns(worker.target))
        self._await_exits(lambda worker: concerns(worker.target))
        return [fault for target, fault in self._incidents if concerns(target)]

    def interrupt(self, signal_number: int) -> None:
        """From now on, requests to drivers raise Cancelled. Takes no lock, as a signal handler calls it."""
        self.clock.interrupted_by = signal_number
        self.clock.timeout = min(self.clock.timeout, _LAST_LOOK_S)
        for worker in list(self._started):
            worker.interrupt()

    @property
    def is_interrupted(self) -> bool:
        return bool(self.clock.interrupted_by)

    def abort(self, error: BaseException) -> None:
        """From now on, all requests raise Cancelled."""
        with self._lock:
            self.aborted_by = self.aborted_by or error
        for worker in self._started:
            worker.is_aborted = True
        self._kill(self._started, 0.5)

    def _await_exits(self, which: Which) -> None:
        for worker in self._remove(self._leaving, which):
            fault = worker.await_exit()
            if fault and (fault.is_death or fault.kind == "killed"):
                self.note(worker.target, fault)

    def _remove(self, workers: list[Worker], which: Which) -> list[Worker]:
        with self._lock:
            removed = list(filter(which, workers))
            workers[:] = [worker for worker in workers if worker not in removed]
        return removed

    @staticmethod
    def _kill(workers: list[Worker], seconds: float) -> None:
        for worker in workers:
            worker.child.kill()
        give_up = time.monotonic() + seconds
        for worker in workers:
            worker.child.wait(max(give_up - time.monotonic(), 0))
