"""Workers, which put timed requests to a driver, and the session that owns them."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from queue import Empty
from typing import Any, Self, TypeVar

from clprobe.common.problems import Failure, Problem
from clprobe.worker.faults import EXIT_STEP, DriverFault, Kind, describe_end
from clprobe.worker.process import Child

Item = TypeVar("Item")
Result = TypeVar("Result")

_CHILD_SETTINGS = {
    "PYOPENCL_NO_CACHE": "1",  # its cache loses logs and hides crashes
    "PYOPENCL_HOME": os.devnull,  # the wheel's loader adds drivers from there; older ones crash without it
    "OPENBLAS_NUM_THREADS": "1",  # numpy would start a thread for each core
    "OCL_ICD_PLATFORM_SORT": "none",  # sorting lists devices before we can name that step
}


@dataclass(frozen=True)
class Target:
    """What a child is to load. A variable set to None is removed from its environment."""

    name: str
    libraries: tuple[str, ...] = ()
    environment: Mapping[str, str | None] = field(default_factory=dict)
    loader: str | None = None  # None: the one that pyopencl links


class Cancelled(Exception):
    """Unwinds a thread whose session was aborted."""


class Session:
    """Every child of one command. Leaving the `with` block ends them all."""

    def __init__(
        self, timeout: float, deadline: float | None = None, trace: Callable[[str], None] | None = None
    ) -> None:
        self.timeout = timeout
        self.trace = trace
        self.problems: list[Problem] = []
        self._deadline = None if deadline is None else time.monotonic() + deadline
        self._workers: list[Worker] = []
        self._children: list[Child] = []
        self._aborted = False
        self._lock = threading.Lock()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._cleanup:
            try:
                if error is None or isinstance(error, Failure):
                    self.settle()
            finally:
                self._abort()

    def worker(self, target: Target) -> "Worker":
        self._workers.append(worker := Worker(self, target))
        return worker

    def aside(self) -> "Session":
        """A session with the same limits, whose problems are its own."""
        left = None if self._deadline is None else self._deadline - time.monotonic()
        return Session(self.timeout, left, self.trace)

    @property
    def faulty(self) -> set["Worker"]:
        """The workers that have lost a child."""
        return {worker for worker in self._workers if worker.has_lost_a_child}

    def report(self, problem: Problem) -> None:
        with self._lock:
            if problem not in self.problems:
                self.problems.append(problem)

    def dismiss_idle(self, keep: Iterable["Worker"] = ()) -> None:
        """Let the other children exit while we work on."""
        kept = set(keep)
        for worker in self._workers:
            if worker not in kept:
                worker.dismiss()

    def settle(self) -> None:
        """See every child through its exit, where drivers crash and hang too."""
        self.dismiss_idle()
        for worker in self._workers:
            if fault := worker.await_exit():
                self.report(fault.problem("warning"))

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], jobs: int | None = None
    ) -> list[Result]:
        """The results in the order of the items, computed side by side."""
        items = list(items)
        if len(items) < 2:
            return [function(item) for item in items]
        with ThreadPoolExecutor(jobs or len(items)) as pool:
            try:
                return list(pool.map(function, items))
            except BaseException:
                self._abort()  # or the pool would wait for a hanging driver
                raise

    def scratch_folder(self) -> str:
        """A new folder that goes with the session. Raises OSError where none can be made."""
        import tempfile

        folder = tempfile.TemporaryDirectory(prefix="clprobe-", ignore_cleanup_errors=True)
        return self._cleanup.enter_context(folder)

    @property
    def expired(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline

    def patience(self, since: float) -> float:
        """The seconds left to a step that began at `since`."""
        end = min(since + self.timeout, self._deadline or float("inf"))
        return max(end - time.monotonic(), 0)

    def spawn(self, target: Target) -> Child:
        settings = {**os.environ, **_CHILD_SETTINGS, **target.environment}
        environment = {name: value for name, value in settings.items() if value is not None}
        trace = self.trace
        with self._lock:
            if self._aborted:
                raise Cancelled
            child = Child(environment, trace and (lambda line: trace(f"{target.name} printed: {line}")))
            self._children.append(child)
        child.send((target.libraries, target.loader))
        return child

    def _abort(self) -> None:
        with self._lock:
            self._aborted = True
        for child in self._children:
            child.kill()
        give_up = time.monotonic() + 0.5
        for child in self._children:
            child.wait(max(give_up - time.monotonic(), 0))


class Worker:
    """A driver in a child process. After a crash, the next request starts a new child."""

    def __init__(self, session: Session, target: Target) -> None:
        self.session = session
        self.target = target
        self.output = ""  # what the driver printed during the last request
        self.has_lost_a_child = False
        self._child: Child | None = None
        self._leaving: tuple[Child, float] | None = None
        self._step = "starting"

    def sibling(self) -> "Worker":
        return self.session.worker(self.target)

    def call(self, operation: str, on_item: Callable[[Any], None] | None = None, **arguments: object) -> Any:
        """Run `module.function` of the child side; `on_item` gets what it emits on the way."""
        self._step = "starting"
        if self.session.expired:
            raise self._lose("hung", "the deadline passed")
        try:
            child = self._child = self._child or self.session.spawn(self.target)
        except OSError as error:
            raise self._lose("failed", f"no process could be started: {error.strerror}") from None
        child.send((operation, arguments))
        while True:
            kind, value = self._receive(child)
            if kind == "step":
                self._begin(value)
            elif kind == "item":
                if on_item:
                    on_item(value)
            else:
                self.output = child.take_output()
                if kind == "error":
                    raise DriverFault("failed", self.target.name, self._step, value, self.output)
                return value

    def discard(self) -> None:
        """Kill the child, whose state can no longer be trusted."""
        if self._child:
            self._child.kill()
            self._child.wait()
            self._child = None

    def dismiss(self) -> None:
        if self.session.expired:
            self.discard()  # with no time to exit, it would be blamed for hanging
        elif self._child:
            self._child.send(("exit", {}))
            self._leaving, self._child = (self._child, time.monotonic()), None

    def await_exit(self) -> DriverFault | None:
        if not self._leaving:
            return None
        (self._child, since), self._leaving = self._leaving, None
        self._begin(EXIT_STEP)
        status = self._child.wait(self.session.patience(since))
        if status == 0:
            self._child = None
            return None
        return self._give_up() if status is None else self._lose(*describe_end(status))

    def _begin(self, step: str) -> None:
        self._step = step
        if self.session.trace:
            self.session.trace(f"{self.target.name}: {step}")

    def _receive(self, child: Child) -> tuple[str, Any]:
        try:
            kind, value = child.replies.get(timeout=self.session.patience(time.monotonic()))
        except Empty:
            raise self._give_up() from None
        if kind == "gone":
            raise self._lose(*describe_end(child.wait()))
        if kind == "unreadable":
            raise self._lose("failed", value)
        if self.session.expired:
            raise self._give_up()
        return kind, value

    def _give_up(self) -> DriverFault:
        late = "the deadline passed" if self.session.expired else f"no answer in {self.session.timeout:g} s"
        return self._lose("hung", late)

    def _lose(self, kind: Kind, detail: str) -> DriverFault:
        child, self.has_lost_a_child = self._child, True
        self.discard()
        self.output = child.take_output() if child else ""
        return DriverFault(kind, self.target.name, self._step, detail, self.output)
