from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from clprobe.check.baseline import expectations_here
from clprobe.check.records import Baseline, Expectation
from clprobe.commands import choice
from clprobe.common.fixes import Fix
from clprobe.common.problems import Failure, InputError, Problem
from clprobe.common.text import counted
from clprobe.devices.cards.watch import CardHistory, Watch
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device
from clprobe.devices.selection import Selector
from clprobe.doctor import selftests
from clprobe.doctor.rules import card_health
from clprobe.selftest import running
from clprobe.selftest.baseline import EarlierTests, unknown_device
from clprobe.selftest.records import Result, Settings
from clprobe.snapshots.kind import Place, at
from clprobe.worker.session import Session

_BAD_HARDWARE = Fix("Do not use this device. Undo any overclocking and check its cooling; else replace it.")
_BAD_DRIVER = Fix(
    "Avoid what failed, or try another version of the driver. "
    "--save-probes writes reports for the vendor, and --baseline accepts the failures of an earlier run."
)
_LOST_DEVICE = Fix("`clprobe doctor` looks for the cause. If it was removed on purpose, take a new baseline.")
_WORSE_DRIVER = Fix("Go back to the earlier driver, or take a new baseline to accept these.")
_SAME_DRIVER = Fix("The driver's version is the same. Look at its build, its libraries and its settings.")


@dataclass(frozen=True)
class Selftests:
    seed: int
    results: Sequence[Result] = ()
    cards: Sequence[CardHistory] = ()


def run(
    session: Session,
    selector: Selector,
    settings: Settings,
    baseline: Baseline | None,
    all_devices: bool,
) -> Selftests:
    chosen = choice.require(session, selector, with_cards=True)
    devices = chosen.best_or_all(all_devices)
    earlier = baseline.tests if baseline else None
    if baseline and earlier:
        known = [device for device in chosen.devices if earlier.of(device, chosen.devices)]
        if len(earlier.devices) > 1:  # or a fault of the second would pass
            devices = list(dict.fromkeys([*devices, *known]))
        elif len(devices) == 1 and devices[0] in known:
            own = [device for device in known if at(Place.of(device), earlier.devices)]
            devices = own[:1] or devices
        _compare_devices(session, baseline, earlier, selector, chosen, devices)
    with Watch(session, devices) as watch:
        plan = running.plan(session, chosen.inventory, devices, watch, settings)
        results, problems = selftests.run(session, chosen.inventory, plan, devices, earlier)
        cards = watch.finish()
    session.report(*(findings := card_health.of_all(cards)), *problems)
    for result in results:
        session.report(*_verdict(result))
    bad_cards = {problem.device for problem in findings if problem.severity == "error"}
    results = [replace(result, ok=False) if result.device.id in bad_cards else result for result in results]
    return Selftests(settings.seed, results, cards)


def _compare_devices(
    session: Session,
    baseline: Baseline,
    earlier: EarlierTests,
    selector: Selector,
    chosen: choice.ChosenDevices,
    devices: Sequence[Device],
) -> None:
    """Ends the command if none of the devices is in the baseline."""
    expectations = expectations_here(baseline, selector, chosen.inventory.platforms)
    session.report(*(missing := list(_missing(baseline.path, expectations, chosen.inventory))))
    unknown = [device for device in devices if not earlier.of(device, devices)]
    if len(unknown) == len(devices):
        if missing and _has_lost_it(earlier, chosen):
            raise Failure
        titles = ", ".join(device.title for device in unknown)
        message = f"the baseline {baseline.path} has no device like {titles}"
        models = ", ".join(dict.fromkeys(recorded.model.name for recorded in earlier.devices))
        fix = f"It is of {models}. Choose that device, or ask `clprobe doctor` why it is missing."
        raise InputError(message, f"{fix} On another machine, take a baseline there.")
    session.report(*(unknown_device(earlier, device) for device in unknown))


def _missing(path: Path, expectations: Sequence[Expectation], inventory: Inventory) -> Iterator[Problem]:
    for expectation in expectations:
        count = sum(map(expectation.concerns, inventory.devices))
        if count < expectation.count:
            model = expectation.model
            message = f"the baseline {path} has {expectation.count}x {model.name} on {model.platform}"
            yield Problem(
                "baseline-device-missing", "error", f"{message}, and {count} can be found", _LOST_DEVICE
            )


def _has_lost_it(earlier: EarlierTests, chosen: choice.ChosenDevices) -> bool:
    """With sound drivers and another device of its type, the baseline is rather of another machine."""
    types = {recorded.device.get("type") for recorded in earlier.devices}
    is_broken = any(driver.is_broken for driver in chosen.inventory.drivers)
    return is_broken or types.isdisjoint(device.type for device in chosen.devices)


def _verdict(result: Result) -> Iterator[Problem]:
    failed = [test for test in result.tests if not test.ok and test.outcome != "undecided"]
    undecided = [test for test in result.tests if test.outcome == "undecided" and not test.interrupted]
    is_bad_hardware = any(test.impact == "hardware" for test in failed)
    if failed:
        fix, verb = _BAD_DRIVER, "failed"
        if is_bad_hardware:
            fix = _BAD_HARDWARE
        elif any(test.change for test in failed):
            is_same = result.baseline_driver_version == result.device.driver_version
            fix, verb = _SAME_DRIVER if is_same else _WORSE_DRIVER, "is worse than the baseline in"
        message = f"{result.device.located} {verb} {counted(len(failed), 'test')}"
        yield Problem("selftest-failed", "error", message, fix)
    # A compiler that builds nothing has its own error, and needs no second one.
    builds_nothing = all(
        test.outcome == "skipped" or (test.fault and test.fault.phase == "build") for test in result.tests
    )
    if undecided and (failed or not builds_nothing) and not is_bad_hardware:  # that stops the other tests
        message = f"{counted(len(undecided), 'test')} could not be run on {result.device.located}"
        yield Problem("selftest-undecided", "error", message)
