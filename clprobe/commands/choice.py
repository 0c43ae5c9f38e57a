"""Finds the devices that a command is to work on."""

from dataclasses import dataclass

from clprobe.common.problems import Failure, InputError, Problem, has_error
from clprobe.devices import selection
from clprobe.devices.inventory import Inventory, take_inventory
from clprobe.devices.model import Device, Platform, devices_of
from clprobe.devices.selection import Selector
from clprobe.doctor import explain
from clprobe.worker.session import Session


@dataclass(frozen=True)
class ChosenDevices:
    inventory: Inventory
    platforms: list[Platform]  # those that match, holding only their matching devices
    best: list[Device]  # the best for each thing that the selector names
    is_complete: bool  # whether each of those has a match

    @property
    def devices(self) -> list[Device]:
        return devices_of(self.platforms)

    def best_or_all(self, all_devices: bool) -> list[Device]:
        return self.devices if all_devices else self.best

    def only(self, command: str, fix: str) -> Device:
        if len(self.best) > 1:
            named = ", ".join(device.title for device in self.best)
            raise InputError(
                f"{command} takes one device, but the options name {len(self.best)}: {named}", fix
            )
        return self.best[0]


def look(
    session: Session, selector: Selector, fresh: bool = False, with_cards: bool = False
) -> ChosenDevices:
    """Reports broken drivers, and an error for whatever was named and has no match."""
    if with_cards:
        from clprobe.devices.cards import sources

        inventory = sources.prepare_during(session, lambda: take_inventory(session, fresh))
    else:
        inventory = take_inventory(session, fresh)
    session.report(*explain.broken_drivers(inventory))
    best, missing = [], []
    for named in selector.alternatives():
        if devices := devices_of(selection.select(inventory.platforms, named)):
            best.append(selection.best(devices, selector.preferred_vendors))
        else:
            missing.append(named)
    if missing:
        session.report(explain.absence(session, inventory, missing[0] if best else selector))
    platforms = selection.select(inventory.platforms, selector)
    return ChosenDevices(inventory, platforms, list(dict.fromkeys(best)), is_complete=not missing)


def require(
    session: Session, selector: Selector, fresh: bool = False, with_cards: bool = False
) -> ChosenDevices:
    """As `look`, for a command that has nothing to do or show without its devices.

    One that tests kernels ends here if it would test a CPU in the place of a GPU.
    """
    chosen = look(session, selector, fresh, with_cards)
    if not chosen.is_complete:
        raise Failure
    from clprobe.doctor import missing_gpus

    inventory, is_verdict = chosen.inventory, session.tests_kernels
    session.report(*missing_gpus.cpu_fallback(session, inventory, selector, chosen.best, is_verdict))
    if has_error(session.problems):
        raise Failure
    if is_verdict:
        session.report(*missing_gpus.lost_cards(inventory, selector, chosen.best, "warning")[1])
    return chosen


def for_compiling(session: Session, chosen: ChosenDevices, command: str, all_devices: bool) -> list[Device]:
    if not all_devices:
        return [chosen.only(command, "Add --all-devices.")]
    if broken := [driver.name for driver in chosen.inventory.drivers if driver.is_broken]:
        message = f"--all-devices skips the devices of these broken drivers: {', '.join(broken)}"
        session.report(Problem("driver-left-out", "warning", message))
    return chosen.devices
