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
from clprobe.snapshots.failures import HowFailed


class KnownDriver(NamedTuple):
    name: str
    faults: list[KnownFault]
    # Regular expressions for the start of the platform's name, the driver's version and the device's name.
    platform: str
    version: str
    device: str = ""

    def runs_in_some_version(self, device: Device) -> bool:
        return bool(re.match(self.platform, device.platform) and re.match(self.device, device.name))

    def runs(self, device: Device) -> bool:
        return self.runs_in_some_version(device) and bool(re.match(self.version, device.driver_version))


@cache
def drivers() -> list[KnownDriver]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [
        KnownDriver(name, [KnownFault(name, **row) for row in entry.pop("faults")], **entry)
        for name, entry in table.items()
    ]


def marked(test: Test, device: Device) -> Test:
    """A known fault never changes an outcome. It only tells the owner that the machine is not to blame."""
    if not test.how:
        return test
    others = []
    for driver in drivers():
        row = next((row for row in driver.faults if _describes(row, test.name, test.how)), None)
        if row and driver.runs(device):
            return replace(test, known=row)
        if row and driver.runs_in_some_version(device):
            others.append(driver.name)
    return replace(test, also_seen=others)


def _describes(row: KnownFault, name: str, how: HowFailed) -> bool:
    if how.kind not in row.kinds or not any(fnmatchcase(name, pattern) for pattern in row.tests):
        return False
    has_more = (how.wrong or 0) > row.share * (how.total or 0)
    is_further_off = (how.ulp or 0) > row.ulp or (row.is_corner and not how.is_corner)
    return not has_more and not is_further_off
