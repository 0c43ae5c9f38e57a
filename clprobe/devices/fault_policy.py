"""The fault policy: which child gets a request, when it is replaced, and what is tried again."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

from clprobe.devices.model import Device
from clprobe.worker.client import Reply, Route, Worker
from clprobe.worker.faults import Blame, Fault, shortage_in
from clprobe.worker.operations import Request, Value, child, request
from clprobe.worker.session import Session, SharedLock
from clprobe.worker.status import NO_MEMORY

# Either is in a new child, with no other child on the device or with none at all.
Retry = Literal["alone on the device", "alone on the host"]


def retry_for(fault: Fault, *, is_judging: bool, tests_kernels: bool) -> Retry | None:
    """`is_judging`: a program would get the blame, but other work may be the cause."""
    if fault.may_be_the_hosts:
        return None if is_unforgivable(fault, tests_kernels) else "alone on the host"
    if is_judging and fault.is_conclusive and not fault.is_reasoned_verdict:
        return "alone on the device"
    return None


def is_unforgivable(fault: Fault, tests_kernels: bool) -> bool:
    """Whether the request has failed, whatever a second try does."""
    return tests_kernels and fault.phase == "run"


def with_shortage(fault: Fault, source: bytes) -> Fault:
    """A driver that has run out of something may refuse a program or crash. Only its messages show why."""
    shortage = shortage_in(f"{fault.detail}\n{fault.log}\n{fault.printed}", source)
    if not shortage or fault.blame in (Blame.DEADLINE, Blame.BUG):
        return fault
    if fault.kind == "rejected":
        return replace(fault, kind="starved", detail=shortage.phrase, shortage=shortage)
    return replace(fault, shortage=shortage)  # words are evidence, and never cancel a crash or an error


class FaultPolicy:
    """Carries requests along one route. Threads may share it: each request has a child to itself.

    A child is kept after an answer or a verdict, and replaced after any other fault. Every fault is either
    raised or noted in the session. After the host's trouble, the route keeps to one request at a time. That
    is also how a device that admits only one process is served.
    """

    def __init__(self, session: Session, route: Route, device: Device | None = None) -> None:
        self._session, self._route, self._device = session, route, device
        self._requests = SharedLock()

    def ask(
        self, asked: Request[Value], uses_context: bool = True, on_item: Callable[[Any], None] | None = None
    ) -> Reply[Value]:
        """After the host's trouble, the items start again from the first."""
        return self._carry(lambda worker: self._call(worker, asked, uses_context, on_item))

    def judge(self, asked: Request[Value], source: bytes) -> Reply[Value]:
        """For a request whose failure counts against `source`."""
        return self._carry(lambda worker: self._call(worker, asked, True, source=source), is_judging=True)

    def observe(self, asked: Request[Value]) -> Reply[Value]:
        """For a look at the cards, which waits for no other request and is not tried again."""
        with self._session.observer(self._route) as worker:
            return self._call(worker, asked, uses_context=False)

    def vacate(self) -> None:
        """Return once no child of ours holds any of the device's memory."""
        self.release()
        self._session.clear(self._holds_device)

    def release(self) -> None:
        """Let the children that have the device exit."""
        self._session.dismiss(self._holds_device)

    def note(self, fault: Fault) -> None:
        self._session.note(self._route.target, fault)

    def _holds_device(self, worker: Worker) -> bool:
        return worker.holds == self._route

    def _carry(self, call: Callable[[Worker], Reply[Value]], is_judging: bool = False) -> Reply[Value]:
        tests_kernels = self._session.tests_kernels
        earlier: list[Fault] = []
        retries: list[Retry | None] = [None]
        while True:
            try:
                with self._turn(retries[-1]) as worker:
                    rivals = self._session.holders(self._route) - {worker}
                    reply = call(worker)
                break
            except Fault as fault:
                retry = retry_for(fault, is_judging=is_judging, tests_kernels=tests_kernels)
                if retry in retries:
                    for other in earlier:
                        if not other.is_like(fault):
                            self.note(other)
                    raise
                retries.append(retry)
                # A device that admits one process is right to refuse a second child of ours.
                if not (fault.kind == "busy" and rivals | self._session.holders(self._route) - {worker}):
                    earlier.append(fault)
        for absorbed in [replace(fault, was_absorbed=True) for fault in earlier]:
            if is_unforgivable(absorbed, tests_kernels):
                raise absorbed
            self.note(absorbed)
        return reply

    @contextmanager
    def _turn(self, retry: Retry | None) -> Iterator[Worker]:
        session = self._session
        if retry is None:
            with self._requests.shared(), session.requests.shared():
                yield session.take(self._route)
        elif retry == "alone on the device":
            with self._requests.alone(), session.requests.shared():
                session.clear(self._holds_device)
                yield session.start(self._route.target)
        else:
            self._requests.narrow()
            with self._requests.shared(), session.requests.alone():
                session.clear(lambda worker: not worker.target.is_observer)
                yield session.start(self._route.target)

    def _call(
        self,
        worker: Worker,
        asked: Request[Value],
        uses_context: bool,
        on_item: Callable[[Any], None] | None = None,
        source: bytes = b"",
    ) -> Reply[Value]:
        route = self._route
        if uses_context and not route.target.shares_child:
            worker.holds = route
        try:
            if route.address and worker.selected != route:
                worker.call(request(child.queries.select, route.address, route.identity))
                worker.selected = route
            reply = worker.call(asked, on_item)
        except Fault as fault:
            fault = replace(with_shortage(fault, source), device=self._device.located if self._device else "")
            if (
                fault.kind == "busy" and self._device and self._device.type == "cpu"
            ):  # which no process can hold
                fault = replace(fault, kind="starved" if fault.status in NO_MEMORY else "failed")
            if fault.blame is Blame.VERDICT:
                self._session.give_back(worker)
            else:
                worker.kill()  # a failed kernel can poison its context
            raise fault from None
        self._session.give_back(worker)
        return reply
