"""What `check` is asked for, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass

from clprobe.common.text import Version
from clprobe.compiler.probes.probe import Probe
from clprobe.devices.model import Device
from clprobe.measure.selftest.records import Settings


@dataclass(frozen=True, kw_only=True)
class Requirements:
    min_devices: int = 1
    min_memory: int | None = None
    min_version: Version | None = None
    extensions: Sequence[str] = ()
    features: Sequence[Probe] = ()
    min_bandwidth: float | None = None
    selftest: Settings | None = None
    strict: bool = False


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    message: str
    device: str | None = None
    subject: str | None = None  # the extension, feature or suite


def compared(name: str, ok: bool, wanted: str, found: str, device: Device | None = None) -> Check:
    subject = wanted if name.startswith("require-") else None
    return Check(name, ok, f"wanted {wanted}, found {found}", device.id if device else None, subject)
