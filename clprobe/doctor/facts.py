"""Everything that the findings are drawn from, and the experiments that collect it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from clprobe.devices import fanout, inventory, physical
from clprobe.devices.inventory import Driver, Inventory
from clprobe.devices.model import Device
from clprobe.doctor import loaders, together
from clprobe.doctor.loaders import Loader
from clprobe.doctor.together import Clash
from clprobe.host import machine as host_facts
from clprobe.host import registry, vendors
from clprobe.host.hardware import Gpu
from clprobe.host.machine import Host
from clprobe.host.registry import Registration
from clprobe.measure import vecadd
from clprobe.worker.session import Session


@dataclass(frozen=True)
class Facts:
    host: Host
    inventory: Inventory
    unregistered: tuple[Driver, ...] = ()  # libraries that no loader reads, as they behaved when tried
    trials: tuple[vecadd.Result, ...] = ()
    loader: Loader = field(default_factory=Loader)
    system_loader: Loader | None = None
    clash: Clash | None = None

    def gpu_devices(self, vendor: str = "") -> list[Device]:
        gpus = [device for device in self.inventory.devices if device.is_real_gpu]
        return [gpu for gpu in gpus if not vendor or (gpu.maker and gpu.maker.key == vendor)]

    def unserved(self, vendor: str) -> list[Gpu]:
        """The vendor's cards without a device. Counts decide, as virtual machines change addresses."""
        cards = [gpu for gpu in self.host.gpus if gpu.vendor == vendor]
        devices = self.gpu_devices(vendor)
        # The partitions of one card share its address.
        served = {group[0].pci_address or group[0].id for group in physical.group(devices)}
        if len(served) >= len(cards):
            return []
        return [gpu for gpu in cards if gpu.pci_address not in served][: len(cards) - len(served)]


def of_listing(found: Inventory) -> Facts:
    """The facts that need no further child."""
    unloadable = [driver.registration.library for driver in found.drivers if driver.defect == "unloadable"]
    return Facts(host_facts.inspect(registry.system_root(), unloadable), found)


def with_unregistered(session: Session, facts: Facts) -> Facts:
    host, drivers = facts.host, facts.inventory.drivers
    if not registry.SEPARABLE:
        return facts
    named = [
        replace(each, defect="")
        for each in (*host.misnamed, *host.overridden, *host.elsewhere)
        if each.library
    ]
    stems = {vendors.library_stem(each.library) for each in (*named, *(d.registration for d in drivers))}
    named += [
        Registration("", each.name)
        for each in vendors.LIBRARIES
        if vendors.library_stem(each.name) not in stems
    ]
    registered = {driver.registration.library for driver in drivers}
    candidates = [each for each in named if each.library not in registered]
    environment = facts.inventory.caches.environment

    def load(registration: Registration) -> Driver:
        return inventory.load(
            session, registration, inventory.target_of(registration, environment, is_trial=True)
        )

    tried = fanout.side_by_side(session, load, candidates)
    paths = {"", *(driver.path for driver in drivers)}
    new = {driver.path: driver for driver in reversed(tried) if driver.path not in paths}
    return replace(facts, unregistered=tuple(reversed(new.values())))


def collect(session: Session, found: Inventory, devices: Sequence[Device]) -> Facts:
    facts = with_unregistered(session, of_listing(found))
    trials = tuple(fanout.on_devices(session, vecadd.smoke_test, devices, fanout.by_driver))
    troubled = {result.device.driver for result in trials if not result.ok} | {
        fault.driver for fault in session.settle()
    }
    sound = [d for d in found.drivers if d.platforms and not d.is_broken and d.name not in troubled]
    all_load = all(driver in sound or not (driver.fault or driver.platforms) for driver in found.drivers)
    environment = found.caches.environment
    loader = loaders.describe(session, None)
    system = loaders.describe(session, loaders.SYSTEM_LOADER) if registry.SEPARABLE else None
    clash = together.find_clash(session, sound, devices, environment)
    # It loads every driver, so a known fault would only be met a second time.
    if system and not system.error and all_load and not clash:
        system = loaders.with_platforms(session, system, environment)
    return replace(facts, trials=trials, loader=loader, system_loader=system, clash=clash)
