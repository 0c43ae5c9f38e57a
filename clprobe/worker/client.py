"""Sends timed requests to the driver in one child."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from queue import Empty
from typing import Any, Generic

from clprobe.common.files import working_folder_exists
from clprobe.common.text import from_driver
from clprobe.host.variables import changed
from clprobe.worker import frames
from clprobe.worker.clock import Clock
from clprobe.worker.faults import Fault, Kind, Phase, describe_end
from clprobe.worker.operations import Request, Value
from clprobe.worker.process import Child

Trace = Callable[[str], None]
Variables = tuple[tuple[str, str | None], ...]  # a variable set to None is removed

_CHILD_SETTINGS = {
    "PYOPENCL_NO_CACHE": "1",  # its cache loses logs and hides crashes
    "PYOPENCL_HOME": os.devnull,  # the wheel's loader adds drivers from there; older ones crash without it
    "OPENBLAS_NUM_THREADS": "1",  # numpy would start a thread for each core
    "OCL_ICD_PLATFORM_SORT": "none",  # sorting lists devices before we can name that step
}
# A child uses one queue. NVIDIA would prepare eight, and makes and frees contexts one after the other.
_LEAN = {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}


class Cancelled(Exception):
    """Unwinds a thread whose session was interrupted or aborted."""


@dataclass(frozen=True)
class Target:
    """What a child is to load, and in what environment."""

    name: str
    libraries: tuple[str, ...] = ()
    settings: Variables = ()
    loader: str | None = None  # None: the one that pyopencl links
    folder: str | None = None  # to work in, where the driver must be kept out of the user's
    users_folder: str | None = None  # how the driver is then to spell that one
    is_experiment: bool = False  # then its faults are not this machine's problems
    repetition: int = 0  # keeps the repetitions of one experiment from sharing a child
    shares_child: bool = False  # one child serves all its devices
    is_observer: bool = False  # it only reads cards' states, and lives on while other work is tried alone


@dataclass(frozen=True)
class Route:
    """The way to a driver, or to one of its platforms or devices."""

    target: Target
    address: tuple[int, ...] = ()  # (platform,) or (platform, device), as the driver first counted them
    identity: tuple[tuple[int, bytes], ...] = ()  # property codes and values, by which a new child knows it


@dataclass(frozen=True)
class Reply(Generic[Value]):
    value: Value
    printed: str  # by the driver, during the request
    log: str  # of the build, if there was one


class Worker:
    def __init__(self, target: Target, clock: Clock, trace: Trace | None, is_further: bool) -> None:
        """`is_further`: another child has the device already."""
        self.target = target
        self.selected: Route | None = None  # what the child's functions work on
        self.holds: Route | None = None  # the device on which it has a context
        self.is_aborted = False
        self._clock, self._trace = clock, trace
        self._phase: Phase = "start"
        self._step, self._step_began, self._log = "starting", time.monotonic(), ""
        environment = changed(
            {**(_LEAN if is_further else {}), **os.environ}, {**_CHILD_SETTINGS, **dict(target.settings)}
        )
        try:
            self.child = Child(environment, target.folder, partial(self._note, " printed") if trace else None)
        except (OSError, RuntimeError) as error:  # the latter for a thread
            detail = f"no process could be started: {getattr(error, 'strerror', error)}"
            raise Fault("starved", target.name, self._phase, self._step, detail) from None
        here = os.getcwd() if target.folder and working_folder_exists() else None
        self.child.send(
            (target.libraries, target.loader, here if target.users_folder is None else target.users_folder)
        )

    def call(self, request: Request[Value], on_item: Callable[[Any], None] | None = None) -> Reply[Value]:
        if self._is_cancelled:
            raise Cancelled
        self._step_began, self._log = time.monotonic(), ""
        if self._phase in ("build", "run"):  # the request before this one has ended well
            self._phase, self._step = "context", "getting ready"
        self.child.send(request.message)
        while True:
            kind, value = self._receive()
            if kind == "step":
                self._begin(*value)
            elif kind == "log":
                self._log += from_driver(value)
            elif kind == "item" and on_item:
                on_item(value)
            elif kind == "fault":
                raise self._fault(*value)
            elif kind == "done":
                return Reply(value, self.child.take_output(), self._log)

    def dismiss(self) -> None:
        """Let the child exit while we work on."""
        self._begin("exit", "exiting")
        self.child.send(frames.EXIT)

    def await_exit(self) -> Fault | None:
        status = self.child.wait(self._clock.seconds_left(self._step_began))
        if status == 0 or self.child.was_killed_by_us:
            return None
        kind, detail = describe_end(status) if status else self._clock.describe_silence(self._step_began)
        return self._end(kind, detail)

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()

    def interrupt(self) -> None:
        """Takes no lock, as a signal handler calls it."""
        if self._is_cancelled:
            self.child.kill()
        self.child.replies.put(("interrupted", None))  # a child that is stuck in the kernel may never go

    @property
    def _is_cancelled(self) -> bool:
        """After a signal, an observer still has to tell what the cards counted."""
        return self.is_aborted or (bool(self._clock.interrupted_by) and not self.target.is_observer)

    def _begin(self, phase: Phase, step: str) -> None:
        self._phase, self._step, self._step_began = phase, step, time.monotonic()
        self._note("", step)

    def _note(self, what: str, text: str) -> None:
        if self._trace:
            self._trace(f"{self.target.name}{what}: {text}")

    def _receive(self) -> tuple[str, Any]:
        try:
            kind, value = self.child.replies.get(timeout=self._clock.seconds_left(self._step_began))
        except Empty:
            kind, value = "silence", None
        if self._is_cancelled:
            raise Cancelled
        if kind == "silence":
            raise self._end(*self._clock.describe_silence(self._step_began))
        if kind == "gone":
            raise self._end(*describe_end(self.child.wait()))
        if kind == "unreadable":
            raise self._end("failed", value)
        if self._clock.expired:
            raise self._end("deadline", "the deadline passed")
        return kind, value

    def _end(self, kind: Kind, detail: str) -> Fault:
        self.kill()
        if self._phase == "start" and kind != "deadline":
            kind = "starved"  # only Python was at work
        return self._fault(kind, detail)

    def _fault(self, kind: Kind, detail: str, call: str = "", status: int = 0) -> Fault:
        printed = self.child.take_output()
        return Fault(
            kind,
            self.target.name,
            self._phase,
            self._step,
            detail,
            call=call,
            status=status,
            printed=printed,
            log=self._log,
        )
