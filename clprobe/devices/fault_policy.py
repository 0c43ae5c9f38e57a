"""The fault policy: which child gets a request, when it is replaced, and what is tried again."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from clprobe.worker.client import Reply, Route, Worker
from clprobe.worker.faults import Blame, Fault
from clprobe.worker.operations import Request, Value, queries, request
from clprobe.worker.session import Session
from clprobe.worker.shared_lock import SharedLock
from clprobe.worker.shortages import shortage_in

Item = TypeVar("Item")


class FaultPolicy:
    """Carries requests along one route. Threads may share it: each request has a child to itself.

    A child is kept after an answer or a verdict, and replaced after any other fault. The host's trouble is
    tried once more with no other child alive, and the route then keeps to one request at a time. That is also
    how a device that admits only one process is served.
    """

    def __init__(self, session: Session, route: Route) -> None:
        self._session, self._route = session, route
        self._requests = SharedLock()

    def ask(self, asked: Request[Value], uses_context: bool = True) -> Reply[Value]:
        """The driver's own faults are not tried again: one that comes and goes must not pass."""
        return self._survive_trouble(lambda worker: self._call(worker, asked, uses_context))

    def stream(
        self, asked: Request[Iterator[Item]], on_item: Callable[[Item], None], uses_context: bool = True
    ) -> None:
        """After the host's trouble, the items start again from the first."""
        self._survive_trouble(lambda worker: self._call(worker, asked, uses_context, on_item))

    def judge(self, asked: Request[Value], source: bytes) -> Reply[Value]:
        """For a request whose failure will be held against `source`.

        Other work may have left the damage, so only what happens in a new child, alone on the device, counts.
        """

        def call(worker: Worker) -> Reply[Value]:
            return self._call(worker, asked, True, source=source)

        try:
            return self._survive_trouble(call)
        except Fault as fault:
            if fault.is_reasoned_verdict or fault.blame not in (Blame.VERDICT, Blame.DRIVER):
                raise
        with self._requests.alone(), self._session.requests.shared():
            self._session.clear(self._holds_device)
            return call(self._session.start(self._route.target))

    def release(self) -> None:
        """Let the children that have the device exit."""
        self._session.dismiss(self._holds_device)

    def _holds_device(self, worker: Worker) -> bool:
        return worker.holds == self._route

    def _survive_trouble(self, call: Callable[[Worker], Reply[Value]]) -> Reply[Value]:
        session = self._session
        with self._requests.shared():
            try:
                with session.requests.shared():
                    return call(session.take(self._route))
            except Fault as fault:
                if fault.blame is not Blame.HOST:
                    raise
            self._requests.narrow()
            with session.requests.alone():
                session.clear(lambda worker: True)
                return call(session.start(self._route.target))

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
                worker.call(request(queries.select, route.address, route.identity))
                worker.selected = route
            reply = worker.call(asked, on_item)
        except Fault as fault:
            fault = _reblamed(fault, source)
            if fault.blame is Blame.VERDICT:
                self._session.give_back(worker)
            else:
                worker.kill()  # a failed kernel can poison its context
            raise fault from None
        self._session.give_back(worker)
        return reply


def _reblamed(fault: Fault, source: bytes) -> Fault:
    """A driver that has run out of something crashes or refuses the program, and only its words tell."""
    if fault.blame not in (Blame.VERDICT, Blame.DRIVER):
        return replace(fault, shortage=shortage_in(fault.detail))
    shortage = shortage_in(f"{fault.detail}\n{fault.log}\n{fault.printed}", source)
    if shortage:
        return replace(fault, kind="starved", detail=shortage.phrase, shortage=shortage, call="", status=0)
    return fault
