from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from clprobe.commands import choice
from clprobe.devices import fanout
from clprobe.devices.cards import sources
from clprobe.devices.selection import Selector
from clprobe.doctor import explain
from clprobe.doctor.conclude import card_health
from clprobe.doctor.work import Work
from clprobe.measure import bench, hardware_limits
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
    chosen = choice.require(session, selector, with_cards=True)
    devices, results = chosen.best_or_all(all_devices), []
    suspects = card_health.of_all(devices, chosen.cards)
    session.report(*suspects)
    for device in devices:  # one by one, as all cards share the host's memory and cores
        (result,) = fanout.on_devices(
            session, lambda connection: bench.run(connection, names, on_measure), [device]
        )
        card = sources.read(session, [device])[device]
        known = hardware_limits.of(card, result.figures)
        results.append(replace(result, limits=known))
        session.report(*card_health.slowness(results[-1], card, suspects))
    failed = [(result.device, failure) for result in results for failure in result.failures.values()]
    failed_measures = {result.device: list(result.failures) for result in results}
    work = Work(
        "the measures that failed",
        lambda connection, device: bench.run(connection, failed_measures[device]).ok,
        is_heavy=True,
    )
    session.report(*explain.failures(session, chosen.inventory, failed, work))
    return Measurements(results)
