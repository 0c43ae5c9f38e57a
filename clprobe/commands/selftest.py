from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from clprobe.commands import choice
from clprobe.common.fixes import Fix
from clprobe.common.problems import InputError, Problem
from clprobe.common.text import counted
from clprobe.devices.cards.watch import CardHistory, Watch
from clprobe.devices.model import Device
from clprobe.devices.selection import Selector
from clprobe.doctor import selftests
from clprobe.doctor.rules import card_health
from clprobe.selftest import running
from clprobe.selftest.baseline import EarlierTests
from clprobe.selftest.records import Progress, Result, Settings
from clprobe.worker.session import Session

_BAD_HARDWARE = Fix("Do not use this device. Undo any overclocking and check its cooling; else replace it.")
_BAD_DRIVER = Fix(
    "Avoid what failed, or try another version of the driver. "
    "--save-probes writes reports for the vendor, and --baseline accepts the failures of an earlier run."
)
_WORSE_DRIVER = Fix("Go back to the earlier driver, or take a new baseline to accept these.")


@dataclass(frozen=True)
class Selftests:
    seed: int
    results: Sequence[Result] = ()
    cards: Sequence[CardHistory] = ()


def run(
    session: Session,
    selector: Selector,
    settings: Settings,
    earlier: EarlierTests | None,
    all_devices: bool,
    progress: Progress,
) -> Selftests:
    chosen = choice.require(session, selector, with_cards=True)
    devices = chosen.best_or_all(all_devices)
    if earlier:
        session.report(*_not_in_baseline(earlier, devices))
    with Watch(session, devices) as watch:
        plan = running.plan(session, chosen.inventory, devices, watch, settings, progress)
        results, problems = selftests.run(session, chosen.inventory, plan, devices, earlier)
        cards = watch.finish()
    session.report(*(findings := card_health.of_all(cards)), *problems)
    for result in results:
        session.report(*_verdict(result))
    bad_cards = {problem.device for problem in findings if problem.severity == "error"}
    results = [replace(result, ok=False) if result.device.id in bad_cards else result for result in results]
    return Selftests(settings.seed, results, cards)


def _not_in_baseline(earlier: EarlierTests, devices: Sequence[Device]) -> Iterator[Problem]:
    unknown = [device for device in devices if not earlier.of(device, devices)]
    message = (
        f"the baseline {earlier.path} has no device like {', '.join(device.title for device in unknown)}"
    )
    if len(unknown) == len(devices):
        models = ", ".join(dict.fromkeys(recorded.model.name for recorded in earlier.devices))
        raise InputError(message, f"It is of {models}. Choose that device, or take a baseline on this one.")
    if unknown:
        yield Problem("not-in-baseline", "warning", f"{message}, so every failure there counts")


def _verdict(result: Result) -> Iterator[Problem]:
    failed = [test for test in result.tests if not test.ok and test.outcome != "undecided"]
    undecided = [test for test in result.tests if test.outcome == "undecided"]
    is_bad_hardware = any(test.impact == "hardware" for test in failed)
    if failed:
        fix, verb = _BAD_DRIVER, "failed"
        if is_bad_hardware:
            fix = _BAD_HARDWARE
        elif any(test.change for test in failed):
            fix, verb = _WORSE_DRIVER, "is worse than the baseline in"
        message = f"{result.device.located} {verb} {counted(len(failed), 'test')}"
        yield Problem("selftest-failed", "error", message, fix)
    # A compiler that builds nothing has its own error, and needs no second one.
    builds_nothing = all(
        test.outcome == "skipped" or (test.fault and test.fault.phase == "build") for test in result.tests
    )
    if undecided and (failed or not builds_nothing) and not is_bad_hardware:  # that stops the other tests
        message = f"{counted(len(undecided), 'test')} could not be run on {result.device.located}"
        yield Problem("selftest-undecided", "error", message)
