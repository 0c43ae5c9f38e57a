"""Tells which device of one snapshot is which device of another, for `selftest`, `check` and `diff`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from clprobe.devices.model import platform_key
from clprobe.snapshots.failures import HowFailed

# The parts of a device's name that tell of the driver, and change with its version.
_DRIVERS_WORDS = re.compile(
    r"^(?:pthread|basic|cpu-minimal|cpu)-(?:[a-z][a-z0-9_]*-)*"  # PoCL: its threads, and LLVM's CPU
    r"|\([^()]*\b(?:LLVM|DRM) [^()]*\)"  # Mesa
    r"|\[0x[0-9a-f]{4}\]"  # Intel
    r"|^NVIDIA "
    r"|(?::(?:xnack|sramecc)[+-])+$"  # ROCm
)
_CHIP_NUMBER = re.compile(r"\[0x[0-9a-f]{4}\]")
_MEMORY_SHARE = 0.95


class Model(NamedTuple):
    """Ids and addresses belong to one machine, so equal machines share only this."""

    platform: str
    name: str

    def __str__(self) -> str:
        return f"{self.platform}/{self.name}"


class DeviceKey(NamedTuple):
    """All by which a device can be recognised after a driver update."""

    model: Model
    facts: Mapping[str, Any]  # the device as the JSON has it

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> "DeviceKey":
        return cls(Model(platform_key(facts["platform"], facts.get("bundled")), facts["name"]), facts)


def renamings(before: Sequence[DeviceKey], after: Sequence[DeviceKey]) -> dict[Model, Model]:
    """The old model for each new one that has only changed its name."""
    old_models, new_models = ({device.model for device in devices} for devices in (before, after))
    gone, renamed = [device for device in before if device.model not in new_models], dict[Model, Model]()
    for new in (device for device in after if device.model not in old_models):
        free = (old for old in gone if old.model not in renamed.values())
        if new.model not in renamed and (old := next((old for old in free if _is_renamed(old, new)), None)):
            renamed[new.model] = old.model
    return renamed


def _is_renamed(old: DeviceKey, new: DeviceKey) -> bool:
    def agree(*keys: str) -> bool:
        return all(old.facts.get(key) == new.facts.get(key) for key in keys)

    names, is_cpu = (old.model.name, new.model.name), new.facts.get("type") == "cpu"
    if old.model.platform != new.model.platform or len(set(_CHIP_NUMBER.findall("".join(names)))) > 1:
        return False
    if len({_DRIVERS_WORDS.sub("", name).strip() for name in names}) == 1:
        # Different chips may share a plain name, such as "AMD Radeon Graphics".
        return (
            is_cpu or agree("compute_units") or (agree("pci_address") and bool(new.facts.get("pci_address")))
        )
    # Any other name must come with another driver, on hardware that looks the same. A CPU's memory varies.
    memories = [device.facts.get("memory") or 0 for device in (old, new)]
    has_same_memory = is_cpu or min(memories) >= _MEMORY_SHARE * max(memories)
    return not agree("driver_version") and agree("type", "compute_units", "pci_address") and has_same_memory


class Slots:
    """Gives the devices of each platform numbers that stay the same from one snapshot to the next."""

    def __init__(self) -> None:
        self._firsts: dict[str, list[tuple[str, str | None]]] = defaultdict(list)
        self._seen: list[DeviceKey] = []  # the cards of each model, from the first snapshot with it
        self._first_models: dict[Model, Model] = {}
        # For each test in a slot, the different ways in which it has failed so far.
        self.failures: dict[tuple[str, ...], list[HowFailed]] = defaultdict(list)

    def first_models(self, devices: Sequence[DeviceKey]) -> list[Model]:
        """Each device's model, under the name that it had in the first snapshot with it."""
        if new := [device for device in devices if device.model not in self._first_models]:
            renamed = renamings(self._seen, devices)
            self._first_models |= {device.model: renamed.get(device.model, device.model) for device in new}
            self._seen += [device for device in new if device.model not in renamed]
        return [self._first_models[device.model] for device in devices]

    def assign(self, platform: str, devices: Sequence[tuple[str, str | None]]) -> list[int]:
        """`devices` are names and PCI addresses.

        A device takes the slot of the earlier one with its name and address, else of one with its name.
        The rest, perhaps renamed, fill the gaps.
        """
        firsts = self._firsts[platform]
        free, slots = list(range(len(firsts))), dict[int, int]()
        for parts in (2, 1, 0):  # that must agree
            for index, device in enumerate(devices):
                fitting = (slot for slot in free if firsts[slot][:parts] == device[:parts])
                if index not in slots and (slot := next(fitting, None)) is not None:
                    slots[index] = slot
                    free.remove(slot)
        for index, device in enumerate(devices):
            if index not in slots:
                slots[index] = len(firsts)
                firsts.append(device)
        return [slots[index] for index in range(len(devices))]

    def count(self, platform: str) -> int:
        return len(self._firsts[platform])

    def first_name(self, platform: str, slot: int) -> str:
        return self._firsts[platform][slot][0]
