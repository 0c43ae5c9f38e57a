"""What the rules for failed calls and builds share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from clprobe.common.fixes import Fix
from clprobe.doctor.facts import Limits
from clprobe.program.calls import Calls, FailedCall, UsedDevice
from clprobe.program.reach.records import WorkingDevice

ITS_OWN_BUG = "This is a bug in the program: tell its authors."
UNKNOWN_DEVICE = UsedDevice(name="its device", platform="", type="", library="", limits=Limits())


class Failure(NamedTuple):
    call: FailedCall
    device: UsedDevice
    calls: Calls


class Reason(NamedTuple):
    words: str
    fix: str = ITS_OWN_BUG
    suits: Callable[[WorkingDevice], bool] | None = None  # whether another device would do

    def fix_on(self, device: UsedDevice, others: Sequence[WorkingDevice]) -> Fix:
        for other in (other.device for other in others if self.suits and self.suits(other)):
            if (other.name, other.platform) != (device.name, device.platform):
                return Fix(
                    f"{self.fix} Or tell it to use {other.name} on {other.platform}, which can do that."
                )
        return Fix(self.fix)


def shape(sizes: Sequence[int]) -> str:
    return " x ".join(f"{size:,}" for size in sizes if size)


def kernel_names(names: Sequence[str]) -> str:
    """The last ones, as they were launched last."""
    more = f" and {len(names) - 3:,} more" if names[3:] else ""
    return f"kernel{'s' * (len(names) > 1)} {', '.join(f'`{name}`' for name in names[-3:])}{more}"


def with_article(words: str) -> str:
    return f"{'an' if words[0] in 'aeio' else 'a'} {words}"
