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
    faults: list[KnownFault]
    # Regular expressions for the start of the platform's name, the driver's version and the device's name.
    platform: str
    version: str
    device: str = ""

    def runs(self, device: Device) -> bool:
        patterns = self.platform, self.version, self.device
        return all(map(re.match, patterns, (device.platform, device.driver_version, device.name)))


@cache
def drivers() -> list[KnownDriver]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [
        KnownDriver(name, [KnownFault(name, **row) for row in entry.pop("faults")], **entry)
        for name, entry in table.items()
    ]


def marked(test: Test, device: Device) -> Test:
    """A known fault never changes an outcome. It only tells the owner that the machine is not to blame."""
    if test.outcome != "failed":
        return test
    rows = (row for driver in drivers() if driver.runs(device) for row in driver.faults)
    matching = (row for row in rows if any(fnmatchcase(test.name, pattern) for pattern in row.tests))
    return replace(test, known=next(matching, None))
