from collections.abc import Callable, Sequence
from dataclasses import dataclass

from clprobe.commands import choice
from clprobe.devices import fanout
from clprobe.devices.selection import Selector
from clprobe.doctor import explain
from clprobe.measure import bench
from clprobe.worker.session import Session


@dataclass(frozen=True)
class Measurements:
    results: Sequence[bench.Result] = ()


def run(
    session: Session,
    selector: Selector,
    names: Sequence[str],
    all_devices: bool,
    on_measure: Callable[[str], None],
) -> Measurements:
    chosen = choice.require(session, selector)
    # One by one, as all cards share the host's memory and cores.
    results = fanout.on_devices(
        session,
        lambda device: bench.run(device, names, on_measure),
        chosen.best_or_all(all_devices),
        fanout.one_by_one,
    )
    failed = [(result.device, failure) for result in results for failure in result.failures.values()]
    session.report(*explain.failures(session, chosen.inventory, failed))
    return Measurements(results)
