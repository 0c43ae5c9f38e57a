from collections.abc import Sequence
from dataclasses import dataclass

from clprobe.check import selftests
from clprobe.commands import choice
from clprobe.common.fixes import Fix
from clprobe.common.problems import Problem
from clprobe.common.text import counted
from clprobe.devices.selection import Selector
from clprobe.measure.selftest import suites
from clprobe.measure.selftest.records import Progress, Settings
from clprobe.worker.session import Session


@dataclass(frozen=True)
class Selftests:
    seed: int
    results: Sequence[suites.Result] = ()


def run(
    session: Session, selector: Selector, settings: Settings, all_devices: bool, progress: Progress
) -> Selftests:
    chosen = choice.require(session, selector)
    devices = chosen.best_or_all(all_devices)
    sizes = suites.memory_sizes(session, devices, settings)
    results = selftests.run(session, chosen.inventory, devices, sizes, settings, progress)
    for result in results:
        failed = [test for test in result.tests if test.outcome == "failed"]
        undecided = sum(test.outcome == "undecided" for test in result.tests)
        if failed:
            fix = "Avoid what failed, or try another version of the driver. --save-probes writes reproducers."
            if any(test.suite in ("memory", "stress") for test in failed):
                fix = "Do not use this device. Undo any overclocking and check its cooling; else replace it."
            message = f"{result.device.located} failed {counted(len(failed), 'test')}"
            session.report(Problem("selftest-failed", "error", message, Fix(fix)))
        if undecided:
            message = f"{counted(undecided, 'test')} could not be run on {result.device.located}"
            session.report(Problem("selftest-undecided", "error", message))
    return Selftests(settings.seed, results)
