"""Runs work side by side, and gives the results in the order of the items."""

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from clprobe.common.grouping import grouped
from clprobe.devices.connection import Connection
from clprobe.devices.model import Device
from clprobe.worker.session import Session

Item = TypeVar("Item")
Result = TypeVar("Result")
# Given all the devices, tells for each which queue it joins. Those of one queue take turns.
Turns = Callable[[Sequence[Device]], Sequence[Hashable]]


def side_by_side(
    session: Session, work: Callable[[Item], Result], items: Iterable[Item], lanes: int | None = None
) -> list[Result]:
    items = list(items)
    if len(items) < 2 or lanes == 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(lanes or len(items)) as pool:
        try:
            return list(map(_result_of, [pool.submit(work, item) for item in items]))
        except BaseException as error:
            if not session.is_interrupted:
                session.abort(error)  # or the pool would wait for a hanging driver
            pool.shutdown(cancel_futures=True)
            raise


def _result_of(future: Future[Result]) -> Result:
    while not future.done():
        wait([future], timeout=0.2)  # on Windows, Ctrl-C does not end a wait
    return future.result()


def both(session: Session, first: Callable[[], Item], second: Callable[[], Result]) -> tuple[Item, Result]:
    results: list[Any] = side_by_side(session, lambda work: work(), (first, second))
    return results[0], results[1]


def all_at_once(devices: Sequence[Device]) -> Sequence[Hashable]:
    return range(len(devices))


def one_by_one(devices: Sequence[Device]) -> Sequence[Hashable]:
    return [0] * len(devices)


def by_driver(devices: Sequence[Device]) -> Sequence[Hashable]:
    return [device.route.target for device in devices]


def by_hardware(devices: Sequence[Device]) -> Sequence[Hashable]:
    """For timings: two platforms must not use one card at once."""
    from clprobe.devices import physical

    group_of = {device: index for index, group in enumerate(physical.group(devices)) for device in group}
    return [group_of[device] for device in devices]


def on_devices(
    session: Session,
    work: Callable[[Connection], Result],
    devices: Sequence[Device],
    turns: Turns = all_at_once,
    frees: bool = True,
) -> list[Result]:
    """`frees`: each device is freed as soon as its work is done. Drivers with no work exit at once."""
    needed = {device.route.target for device in devices}
    session.dismiss(lambda worker: not worker.target.is_experiment and worker.target not in needed)
    queues = grouped((queue, index) for index, queue in enumerate(turns(devices)))
    results: dict[int, Result] = {}

    def serve(indices: list[int]) -> None:
        for index in indices:
            connection = Connection(session, devices[index])
            results[index] = work(connection)
            if frees:
                connection.release()

    side_by_side(session, serve, queues.values())
    return [results[index] for index in range(len(devices))]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
