"""The faults that particular versions of drivers are known to have. The rows are in known_faults.toml."""

import re
import tomllib
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

from clprobe.devices.model import Device
from clprobe.selftest.records import KnownFault, Test


class KnownDriver(NamedTuple):
    name: str
    # Regular expressions for the start of the platform's name, the driver's version and the device's name.
    platform: str
    version: str
    device: str
    faults: list[KnownFault]

    def runs(self, device: Device) -> bool:
        pairs = (
            (self.platform, device.platform),
            (self.version, device.driver_version),
            (self.device, device.name),
        )
        return all(re.match(pattern, text) for pattern, text in pairs)


@cache
def drivers() -> list[KnownDriver]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [
        KnownDriver(
            name,
            own["platform"],
            own["version"],
            own.get("device", ""),
            [KnownFault(name, **row) for row in own["faults"]],
        )
        for name, own in table.items()
    ]


def marked(test: Test, device: Device) -> Test:
    """A known fault never changes an outcome. It only tells the owner that the machine is not to blame."""
    if test.outcome != "failed":
        return test
    rows = (row for driver in drivers() if driver.runs(device) for row in driver.faults)
    return replace(
        test,
        known=next((row for row in rows if any(fnmatchcase(test.name, name) for name in row.tests)), None),
    )
