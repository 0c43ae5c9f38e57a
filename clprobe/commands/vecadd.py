from collections.abc import Sequence
from dataclasses import dataclass

from clprobe.commands import choice
from clprobe.devices import fanout
from clprobe.devices.selection import Selector
from clprobe.doctor import explain
from clprobe.measure import vecadd
from clprobe.worker.session import Session


@dataclass(frozen=True)
class Additions:
    results: Sequence[vecadd.Result] = ()


def run(session: Session, selector: Selector, settings: vecadd.Settings, all_devices: bool) -> Additions:
    chosen = choice.require(session, selector)
    devices = chosen.best_or_all(all_devices)
    fanout.on_devices(
        session, lambda device: vecadd.refuse_past_limits(device, settings), devices, fanout.by_driver
    )
    results = fanout.on_devices(
        session, lambda device: vecadd.run(device, settings), devices, fanout.one_by_one
    )
    failed = [(result.device, result.failure) for result in results if result.failure]
    session.report(*explain.failures(session, chosen.inventory, failed))
    return Additions(results)
