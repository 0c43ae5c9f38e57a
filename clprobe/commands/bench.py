from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from clprobe.commands import choice
from clprobe.common.problems import Problem
from clprobe.devices import fanout
from clprobe.devices.cards.watch import CardHistory, Watch
from clprobe.devices.selection import Selector
from clprobe.doctor import explain
from clprobe.doctor.rules import card_health
from clprobe.doctor.trying import Work
from clprobe.measure import bench, hardware_limits
from clprobe.worker.session import Session


@dataclass(frozen=True)
class Measurements:
    results: Sequence[bench.Result] = ()
    cards: Sequence[CardHistory] = ()


def run(
    session: Session,
    selector: Selector,
    names: Sequence[str],
    all_devices: bool,
    on_measure: Callable[[str], None],
) -> Measurements:
    chosen = choice.require(session, selector, with_cards=True)
    devices = chosen.best_or_all(all_devices)
    with Watch(session, devices) as watch:
        # One by one, as all cards share the host's memory and cores.
        measured = fanout.on_devices(
            session, lambda connection: bench.run(connection, names, on_measure), devices, fanout.one_by_one
        )
        cards = watch.finish()
    results = [
        replace(result, limits=hardware_limits.of(watch.before[result.device], result.figures))
        for result in measured
    ]
    suspects = [problem for card in cards for problem in _findings(card)]
    session.report(*suspects)
    for card in cards:
        session.report(*card_health.slowness(results[devices.index(card.device)], card, suspects))

    failed = [(result.device, failure) for result in results for failure in result.failures.values()]
    failed_measures = {result.device: list(result.failures) for result in results}
    work = Work(
        "the measures that failed",
        lambda connection, device: bench.run(connection, failed_measures[device]).ok,
        is_heavy=True,
    )
    session.report(*explain.failures(session, chosen.inventory, failed, work))
    return Measurements(results, cards)


def _findings(card: CardHistory) -> Iterator[Problem]:
    """Errors from before the run do not spoil its figures."""
    counters = {"memory-errors": "uncorrected_errors", "link-errors": "uncorrected_link_errors"}
    for problem in card_health.of_all([card]):
        is_old = problem.id in counters and not card.rise(counters[problem.id])
        yield replace(problem, severity="warning") if is_old else problem
