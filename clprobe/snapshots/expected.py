"""What a snapshot says of each of its devices, for holding others to it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from clprobe.devices.model import platform_key
from clprobe.measure.bench import MEASURES

Kind = tuple[str, str]  # platform and device name


@dataclass(frozen=True)
class Recorded:
    device: Mapping[str, Any]  # as the JSON has it
    extensions: frozenset[str] = frozenset()  # with the OpenCL C features
    probes: Mapping[str, str] = field(default_factory=dict)  # name -> what it needs, of those that were yes
    figures: Mapping[str, float] = field(default_factory=dict)  # by measure

    @property
    def kind(self) -> Kind:
        return platform_key(self.device["platform"], self.device.get("bundled")), self.device["name"]

    @property
    def place(self) -> str:
        return str(self.device.get("pci_address") or self.device["id"])


def devices_in(snapshot: Mapping[str, Any]) -> Iterator[Recorded]:
    if snapshot["command"] == "bench":
        for result in snapshot["results"]:
            figures = {name: result.get(measure.key) for name, measure in MEASURES.items()}
            yield Recorded(
                result["device"],
                figures={name: value for name, value in figures.items() if value and 1e-9 < value < 1e15},
            )
    elif snapshot["command"] == "autoconf":
        for result in snapshot.get("results") or [snapshot]:  # older ones have no results
            passed = {
                each["name"]: each.get("needs") or "" for each in result["probes"] if each["outcome"] == "yes"
            }
            if result["device"]:
                yield Recorded(result["device"], probes=passed)
    else:
        for device in (device for platform in snapshot["platforms"] for device in platform["devices"]):
            properties = device["properties"]
            features = (feature["name"] for feature in properties.get("CL_DEVICE_OPENCL_C_FEATURES", ()))
            yield Recorded(device, frozenset((*properties.get("CL_DEVICE_EXTENSIONS", ()), *features)))
