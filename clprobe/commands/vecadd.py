from clprobe.commands import choice
from clprobe.devices import fanout
from clprobe.devices.selection import Selector
from clprobe.doctor import explain
from clprobe.doctor.trying import Work
from clprobe.measure import vecadd
from clprobe.worker.session import Session


def run(
    session: Session, selector: Selector, settings: vecadd.Settings, all_devices: bool
) -> list[vecadd.Result]:
    chosen = choice.require(session, selector)
    devices = chosen.best_or_all(all_devices)
    fanout.on_devices(
        session, lambda device: vecadd.refuse_past_limits(device, settings), devices, fanout.by_driver
    )
    results = fanout.on_devices(
        session, lambda device: vecadd.run(device, settings), devices, fanout.one_by_one
    )
    failed = [(result.device, result.failure) for result in results if result.failure]
    is_large = settings.size > vecadd.DEFAULT_SIZE
    work = Work(
        "the vector add", lambda connection, _: vecadd.run(connection, settings).ok, is_heavy=is_large
    )
    session.report(*explain.failures(session, chosen.inventory, failed, work))
    return results
