from collections.abc import Sequence
from dataclasses import dataclass

from clprobe.commands import choice
from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem
from clprobe.common.text import counted
from clprobe.devices.selection import Selector
from clprobe.doctor import selftests
from clprobe.measure.selftest import running
from clprobe.measure.selftest.records import Progress, Result, Settings
from clprobe.measure.selftest.suites import SUITES
from clprobe.worker.session import Session


@dataclass(frozen=True)
class Selftests:
    seed: int
    results: Sequence[Result] = ()


def run(
    session: Session, selector: Selector, settings: Settings, all_devices: bool, progress: Progress
) -> Selftests:
    chosen = choice.require(session, selector, with_cards=True)
    devices = chosen.best_or_all(all_devices)
    plan = running.plan(session, chosen.inventory, devices, chosen.cards, settings, progress)
    results = running.run(session, plan, devices)
    session.report(*selftests.problems(session, chosen.inventory, plan, results))
    for result in results:
        failed = [test for test in result.tests if test.outcome == "failed"]
        undecided = sum(test.outcome == "undecided" for test in result.tests)
        if failed:
            fix = "Avoid what failed, or try another version of the driver. --save-probes writes reproducers."
            if any(SUITES[test.suite].judges == "hardware" for test in failed):
                fix = "Do not use this device. Undo any overclocking and check its cooling; else replace it."
            message = f"{result.device.located} failed {counted(len(failed), 'test')}"
            session.report(Problem("selftest-failed", "error", message, Fix(fix)))
        if undecided:
            message = f"{counted(undecided, 'test')} could not be run on {result.device.located}"
            session.report(Problem("selftest-undecided", "error", message))
    return Selftests(settings.seed, results)
