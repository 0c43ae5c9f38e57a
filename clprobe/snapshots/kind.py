"""What a kind of snapshot is, and what it says of a device. `kinds` lists them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from clprobe.devices.model import platform_key
from clprobe.snapshots.matching import Model, Slots

Snapshot = Mapping[str, Any]
Key = tuple[str, ...]  # a path such as ("NVIDIA CUDA", "device 0", "CL_DRIVER_VERSION")
Entries = Iterator[tuple[Key, Any]]

# Keys that start with this repeat others, and are dropped, unless some snapshot has several devices.
EACH_DEVICE = "all devices"


@dataclass(frozen=True)
class Maybe:
    """In a shape: the key may be missing or null."""

    shape: Any


@dataclass(frozen=True)
class Recorded:
    """One device of a snapshot, with all that a machine can be held to."""

    device: Mapping[str, Any]  # as the JSON has it
    platform_vendor: str = ""  # only `info` records it
    extensions: frozenset[str] = frozenset()  # with the OpenCL C features
    probes: Mapping[str, str] = field(default_factory=dict)  # name -> what it needs, of those that were yes
    figures: Mapping[str, float] = field(default_factory=dict)  # by measure

    @property
    def model(self) -> Model:
        return Model(platform_key(self.device["platform"], self.device.get("bundled")), self.device["name"])

    @property
    def place(self) -> str:
        return str(self.device.get("pci_address") or self.device["id"])


@dataclass(frozen=True, kw_only=True)
class Kind:
    command: str  # which writes it
    shape: Mapping[str, Any]  # the keys and types that the two functions rely on
    entries: Callable[[Snapshot, Slots], Entries]  # what `diff` compares for equality
    devices: Callable[[Snapshot], Iterator[Recorded]]
    lists_every_device: bool = False  # else it may be of one card in eight
    has_figures: bool = False  # those are never equal, and `diff` compares them by their size
