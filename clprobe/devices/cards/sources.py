"""Reads cards' states from whichever source knows them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from clprobe.devices import fanout
from clprobe.devices.cards import nvml
from clprobe.devices.cards.state import CardState
from clprobe.devices.inventory import Inventory
from clprobe.devices.model import Device
from clprobe.host import pcie, registry
from clprobe.worker.replies import NvmlCard
from clprobe.worker.session import Session

States = Mapping[Device, CardState]


def read(session: Session, devices: Sequence[Device]) -> States:
    """Our own children show among a card's users too."""
    return _states(devices, nvml.ask(session) if any(map(nvml.serves, devices)) else [])


def read_during(session: Session, listing: Callable[[], Inventory]) -> tuple[Inventory, States]:
    """As `read` after the listing, but at the same time where possible."""
    if not nvml.is_expected():
        inventory = listing()
        return inventory, read(session, inventory.devices)
    inventory, nvml_cards = fanout.both(session, listing, lambda: nvml.ask(session))
    return inventory, _states(inventory.devices, nvml_cards)


def _states(devices: Sequence[Device], nvml_cards: Sequence[NvmlCard]) -> States:
    root = registry.system_root()
    return {
        device: replace(
            nvml.state_of(device, nvml_cards) or CardState(), link=pcie.link_of(root, device.pci_address)
        )
        for device in devices
    }
