"""Which GPUs without a device should have one. A container or a job also sees cards that it was not given."""

import re

from clprobe.doctor.facts import Facts
from clprobe.host import variables, vendors
from clprobe.host.records import Gpu, Host

# These hold only the device files of their own cards. One that they cannot open was given, and is lost.
_OWN_DEVICE_FILES = ("docker", "podman", "kubernetes")


def lost(facts: Facts, vendor: str) -> list[Gpu]:
    """The vendor's cards without a working device, unless all that were given have one."""
    given, served = counts(facts, vendor)
    return [card for card in facts.unserved(vendor) if not card.is_set_aside and served < given]


def counts(facts: Facts, vendor: str) -> tuple[int, int]:
    """How many of the vendor's cards were given, and how many have a working device."""
    cards = [card for card in facts.host.gpus if card.vendor == vendor and not card.is_set_aside]
    unserved = [card for card in facts.unserved(vendor) if not card.is_set_aside]
    served = len(cards) - len(unserved)
    given = min(len(cards), _by_variables(facts.host, vendor, len(cards)))
    files = _usable_files(facts.host, vendor)
    # Outside a container, a card also lacks its file if its kernel driver has failed.
    has_only_some_files = _files(facts.host, vendor) and all(card.kernel_driver for card in unserved)
    if facts.host.system.container or has_only_some_files:
        given = min(given, len(files))
    return given, served


def is_idle(facts: Facts, card: Gpu) -> bool:
    """Many owners of a card never install a driver for the GPU in their processor."""
    return card.is_integrated and bool(facts.gpu_devices())


def signs_off_the_bus(facts: Facts, vendor: vendors.Vendor) -> str:
    """Words for a GPU that has no device, where the PCI bus does not show it; else nothing."""
    host = facts.host
    if facts.gpu_devices(vendor.key) or any(card.vendor == vendor.key for card in host.gpus):
        return ""
    if not _by_variables(host, vendor.key, 1):
        return ""
    if vendor.key in host.wsl_vendors:
        return f"{vendor.title} GPU"
    if vendor.key == "nvidia" and (files := _usable_files(host, vendor.key)):
        return f"{vendor.title} GPU of /dev/{files[0]}"
    failed = [
        driver.name for driver in facts.inventory.drivers if driver.fault and driver.vendor == vendor.key
    ]
    return f"{vendor.title} GPU of {failed[0]}" if failed and not host.sees_bus else ""


def _by_variables(host: Host, vendor: str, cards: int) -> int:
    """How many cards the variables leave."""
    counts = [cards]
    for name, value in variables.hiding(host.environment).items():
        if variables.HIDING[name] == vendor:
            # An entry is an index, which may name a tile too, or a UUID.
            entries = {entry.strip().partition(".")[0] for entry in value.split(",")}
            indices = set(map(str, range(cards)))
            named = sum(entry in indices or entry.startswith(("GPU-", "MIG-")) for entry in entries)
            # Any other value that names no card is a mistake, such as "all".
            counts += [named] if named or value.strip() in variables.MEAN_NO_CARD else []
    return min(counts)


def _files(host: Host, vendor: str) -> list[str]:
    """One for each card."""
    pattern = {"nvidia": r"nvidia\d+", "arm": r"mali\d*|renderD\d+"}.get(vendor, r"renderD\d+")
    named = (name for name in host.nodes if re.fullmatch(pattern, name))
    return [name for name in named if host.node_vendors.get(name, "") in ("", vendor)]


def _usable_files(host: Host, vendor: str) -> list[str]:
    withheld = [node.path.rpartition("/")[2] for node in host.closed_nodes if node.mode_allows]
    is_given_anyway = host.system.container in _OWN_DEVICE_FILES
    return [name for name in _files(host, vendor) if is_given_anyway or name not in withheld]
